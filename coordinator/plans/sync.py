"""Writes progress back into plan files."""

import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.plans import files, rereading
from coordinator.plans.derived import link, original, ticks
from coordinator.plans.derived.original import Original
from coordinator.plans.kinship import Kinship
from coordinator.plans.origins import Origin
from datalayer import Invalid, NotFound
from datalayer.engine import location
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.registries import sources
from datalayer.registries.sources import DERIVED, Loaded, Source
from datalayer.tasks import rows
from planloader import Plan, PlanError
from planloader.write.checkboxes import tick


class Synced(NamedTuple):
    plan_id: str
    path: str | None
    ticked: int = 0
    """How many tasks had a box ticked."""
    has_boxes: bool = True
    problem: str | None = None
    """Why the file was left alone."""


def sync(store: Store, plan_id: str | None, *, dry_run: bool) -> list[Synced]:
    file = files.read_file(store, plan_id) if plan_id and _is_file(plan_id) else None

    def chosen(tx: Transaction) -> list[Source]:
        if plan_id is None:
            # A missing file is worth reporting only while its plan is open.
            paths = ((source, path_of(store, source)) for source in sources.select(tx))
            return [it for it, path in paths if path and (path.exists() or not rows.get(tx, it.plan_id).closed)]
        if file:
            known = sources.at(tx, file.repository, file.path)
            named = [known] if known else link.derived_from(tx, file.repository, file.path)
        else:
            named = sources.select(tx, "plan_id = :id", id=rows.get(tx, plan_id).id)
        if named:
            return named
        raise Invalid(f"{plan_id} is not a plan that was loaded from markdown. See: jetpack tree")

    found = store.read(chosen)
    originals = [_sync_original(store, it, dry_run, bool(plan_id)) for it in found if DERIVED in it.settings]
    plans = [_sync_one(store, source, dry_run) for source in found]
    return [*plans, *filter(None, originals)]


def ticked(store: Store, source: Source, content: bytes, except_for: Collection[str]) -> bytes:
    """Another copy of a plan's file, such as a commit's, with the boxes of its completed tasks ticked."""
    plan = rereading.parse_again(store, content, source.settings["reading"], source)
    stored = store.read(lambda tx: sources.loaded(tx, source.plan_id))
    stored = [item._replace(status="ready") if item.id in except_for else item for item in stored]
    return tick(content, [line for index in _finished(plan, stored) for line in plan.items[index].boxes])


def ticked_original(store: Store, source: Source, content: bytes, except_for: Collection[str]) -> bytes:
    """Like `ticked`, for the file that a plan was derived from. Raises `Invalid` if that has changed since."""
    text = Original(content, "it")
    if text.version != source.settings[DERIVED]["version"]:
        raise Invalid("it has changed since the plan was derived from it, or that version is not committed")
    return tick(content, ticks.earned(store, source, text, except_for))


def _sync_original(store: Store, source: Source, dry_run: bool, is_named: bool) -> Synced | None:
    plan = path_of(store, source)
    if not plan:
        return None
    path = (plan.parent / source.settings[DERIVED]["source"]).resolve()
    outcome = Synced(source.plan_id, os.path.relpath(path))
    try:
        while True:
            content = original.read(path, "it")
            text = Original(content, "it")
            lines = ticks.earned(store, source, text)
            if dry_run or not lines:
                break
            is_written = replace(path, content, tick(content, lines))
            if is_written:
                break
        has_boxes = bool(text.boxes or (text.reading and text.reading.has_boxes))
        return outcome._replace(ticked=len(text.tasks_on(lines)) or len(lines), has_boxes=has_boxes)
    except (Invalid, NotFound) as error:
        # People go on editing an original after its plan is finished. That is reported only if the plan is named.
        is_over = not is_named and store.read(lambda tx: _is_over(tx, source))
        return None if is_over else outcome._replace(problem=str(error))
    except OSError as error:
        return outcome._replace(problem=f"cannot write it: {error.strerror}")


def _is_over(tx: Transaction, source: Source) -> bool:
    """Whether the plan is closed, and an earlier sync has ticked all of it."""
    finished = (
        Origin.load(item.origin) for item in sources.loaded(tx, source.plan_id)[1:] if item.status == "completed"
    )
    return rows.get(tx, source.plan_id).closed and all(it.done or it.removed or not it.leaf for it in finished)


def _is_file(name: str) -> bool:
    return os.path.isfile(name) or "/" in name or Path(name).suffix[1:].isalpha()


def path_of(store: Store, source: Source) -> Path | None:
    """The path of the plan's file. If its repository has several worktrees, the path is in the current one."""
    if source.path is None:
        return None
    here = location.place(Path.cwd(), store.driver.name)
    if source.repository == here.repository:
        return here.top / source.path
    own = location.home(store.driver.name) if source.repository == location.OWN_REPOSITORY else None
    path = Path(own or source.repository, source.path)
    return path if path.is_absolute() else None


def _sync_one(store: Store, source: Source, dry_run: bool) -> Synced:
    path = path_of(store, source)
    outcome = Synced(source.plan_id, os.path.relpath(path) if path else None)
    if path is None or not path.exists():
        remedy = f"If it has moved, say where with: jetpack load FILE --into {source.plan_id}"
        return outcome._replace(problem=f"the plan has no file here. {remedy}")
    try:
        while True:
            content = files.read_file(store, path).content
            plan = rereading.parse_again(store, content, source.settings["reading"], source)
            stored = store.read(lambda tx: sources.loaded(tx, source.plan_id))
            finished = _finished(plan, stored)
            lines = [line for index in finished for line in plan.items[index].boxes]
            if dry_run or not lines:
                break
            is_written = replace(path.resolve(), content, tick(content, lines))
            if is_written:
                break
    except (NotFound, PlanError) as error:
        return outcome._replace(problem=str(error).splitlines()[0])
    except OSError as error:
        return outcome._replace(problem=f"cannot write it: {error.strerror}")
    leaves = [item for index, item in finished.items() if plan.items[index].kind == "task"]
    if leaves and not dry_run:
        store.write(lambda tx: _remember_ticks(tx, source.plan_id, {item.id for item in leaves}))
    return outcome._replace(ticked=len(leaves), has_boxes=plan.has_boxes)


def _finished(plan: Plan, loaded: list[Loaded]) -> dict[int, Loaded]:
    """The items with a box to tick. The file may have been edited since it was loaded, so they are matched as
    for a reload, and a group that has gained open work is not finished. What a reload would ask about is not ticked."""
    kinship = Kinship(loaded, plan)
    stored, pairs = kinship.stored, kinship.certain_pairs
    finished: dict[int, Loaded] = {}
    unfinished: set[int | None] = set()
    for index, item in reversed(list(enumerate(plan.items))):
        status = stored[pairs[index]].status if index in pairs else None
        if status == "completed" and index not in unfinished and item.boxes:
            finished[index] = stored[pairs[index]]
        if index in unfinished or not (item.done or item.optional or status in ("completed", "dropped")):
            unfinished.add(item.parent)
    return finished


def _remember_ticks(tx: Transaction, plan_id: str, ids: set[str]) -> None:
    """Record the boxes that sync ticked. Otherwise the next load would treat them as the author's ticks, and complete a
    task that has been reopened since."""
    sources.save_reading(tx, plan_id, None)
    ticked = (item for item in sources.loaded(tx, plan_id) if item.id in ids)
    sources.save_origins(tx, {item.id: Origin.load(item.origin)._replace(done=True).dump() for item in ticked})


def replace(path: Path, old: bytes, new: bytes) -> bool:
    """Replace the file atomically, unless it has changed since `old` was read. Returns whether it was replaced."""
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".jetpack-sync-")
    try:
        with open(handle, "wb") as file:
            file.write(new)
            file.flush()
            os.fsync(handle)
        with suppress(PermissionError):  # Keep the file's owner when running as root.
            os.chown(temporary, path.stat().st_uid, path.stat().st_gid)
        shutil.copymode(path, temporary)
        with open(path, "rb", buffering=0) as replaced:
            if replaced.readall() != old or not os.path.samestat(os.fstat(replaced.fileno()), path.stat()):
                return False
            os.replace(temporary, path)
            # An editor may have written to the old file between the comparison and the rename.
            replaced.seek(0)
            saved = replaced.readall()
        if saved != old:
            replace(path, new, saved)
        return saved == old
    finally:
        Path(temporary).unlink(missing_ok=True)
