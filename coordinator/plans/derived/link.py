"""Ties a derived plan to its original as it is loaded. A copy of the original is kept, for briefs to quote."""

from typing import TYPE_CHECKING, Any, NamedTuple

from coordinator.plans.files import PlanFile, place_of
from coordinator.plans.origins import Origin
from datalayer import Invalid, NotFound
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.registries import sources
from datalayer.registries.sources import DERIVED, Source
from datalayer.tasks import rows
from planloader import Note, Plan
from planloader.syntax.derived import own_value, remarks, split_left_out
from planloader.syntax.text import decode

# `original` imports the plan reader, which is slow to import and not needed to reload an unchanged file.
if TYPE_CHECKING:
    from coordinator.plans.derived.original import Original


class Link(NamedTuple):
    settings: dict[str, Any]
    """The entries to add to the plan's stored settings."""
    text: str | None
    """The original as it was when the plan was derived, if that is known."""


def changed(name: str) -> str:
    return f"{name} has changed since the plan was derived from it"


def link(store: Store, file: PlanFile, plan: Plan, source: Source | None) -> Link:
    """Find and read the original of a derived plan. Problems with it are added to the plan's warnings."""
    from coordinator.plans.derived.original import Original, read

    if not plan.source:
        return Link({}, None)
    if not file.local:  # Whoever sent this text may have no right to the files here.
        plan.warnings.append(Note(0, "this plan came from no file, so its source is neither quoted nor ticked"))
        return Link({}, None)
    text = decode(file.content)
    version = own_value(text, "source-version")
    path = (file.local.parent / plan.source).resolve()
    repository, name = place_of(store, path)
    was = source.settings.get(DERIVED, {}) if source else {}
    kept = store.read(lambda tx: sources.original(tx, source.plan_id)) if source and was.get("path") == name else None
    old = None if kept is None else Original(kept, name)
    try:
        # A plan from someone else could name any file on this machine. A file outside the repository is read only if
        # the plan gives its hash, which shows that the author already had it.
        if file.repository not in ("", repository) and not version:
            raise Invalid(f"{plan.source} is outside the repository, and the plan has no source-version")
        now = Original(read(path, plan.source), plan.source)
    except (Invalid, NotFound) as error:
        plan.warnings.append(Note(0, f"the source is not read: {error}"))
        version = version or was.get("version")
    else:
        if not version:
            is_stale = source and old and _points_at_old_lines(store, source, plan, old, now)
            version = was["version"] if is_stale else now.version
        if version == now.version:
            old = now
        else:
            plan.warnings.append(Note(0, f"{changed(plan.source)}. Bring it up to date with: jetpack plan {name}"))
    left_out = [span for entry in split_left_out(text)[1] for span in entry.source_lines]
    left_out += [span for remark in remarks(text) if remark.kind == "deferred" for span in remark.source_lines]
    said = {"source": plan.source, "repository": repository, "path": name, "version": version, "left_out": left_out}
    plan.warnings += store.read(lambda tx: doubled(tx, repository, name, source and source.plan_id, itself=True))
    return Link({DERIVED: said}, old.text if old and old.version == version else None)


def _points_at_old_lines(store: Store, source: Source, plan: Plan, old: "Original", now: "Original") -> bool:
    """Whether a task cites the same line numbers as before, although the text on them has changed.

    For a plan that has no source-version, this is the sign that it was not updated along with its original.
    """
    origins = (
        Origin.load(item.origin) for item in store.read(lambda tx: sources.loaded(tx, source.plan_id)) if item.line
    )
    before = {(it.key or it.title, tuple(map(tuple, it.source_lines))) for it in origins}
    same = (task.source_lines for task in plan.leaves if (task.key or task.title, task.source_lines) in before)
    return any(old.wording(old.numbers(lines)) != now.wording(now.numbers(lines)) for lines in same)


def derived_from(tx: Transaction, repository: str, path: str | None) -> list[Source]:
    """The plans that were derived from this file and are not dropped."""
    found = ((it, it.settings[DERIVED]) for it in sources.select(tx) if DERIVED in it.settings)
    named = (it for it, said in found if (said["repository"], said["path"]) == (repository, path))
    return [it for it in named if rows.get(tx, it.plan_id).status != "dropped"]


def doubled(tx: Transaction, repository: str, path: str | None, own: str | None, *, itself: bool) -> list[Note]:
    """Warn of other open plans that were derived from this file, and with `itself` of one that was loaded from it."""
    others = {it.plan_id: "was derived from" for it in derived_from(tx, repository, path)}
    direct = sources.at(tx, repository, path) if itself else None
    if direct:
        others[direct.plan_id] = "was loaded from"
    return [
        Note(0, f"{id} {how} {path}, so the same work would be done twice. Keep one, as with: jetpack drop {id}")
        for id, how in others.items()
        if id != own and not rows.get(tx, id).closed
    ]
