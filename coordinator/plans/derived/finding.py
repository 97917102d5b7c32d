"""Makes a commission from this machine's files: finds the source, the place for the plan, and any earlier plan."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from coordinator.plans import files, sync
from coordinator.plans.derived import link, original
from coordinator.plans.derived.check import judge
from coordinator.plans.derived.commission import Commission, from_text, text_if_any
from coordinator.plans.derived.earlier import EarlierTask, name_of
from coordinator.plans.derived.original import Original
from coordinator.plans.origins import Origin
from datalayer import Invalid
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model.transitions import HELD
from datalayer.registries import sources
from datalayer.registries.sources import Source
from datalayer.tasks import rows
from planloader import PlanError
from planloader.syntax.derived import own_value, source_of

SUFFIX = ".jetpack.md"


def from_files(
    store: Store, source: str | None, goal: str | None, output: str | None, answer: str | None
) -> Commission:
    """`answer` is a file that is to be checked. It stands for the output, unless that is named."""
    text = None if source is None else original.text_of(original.read(Path(source), source), source)
    named = source_of(text) if text else None
    if named:
        first = os.path.normpath(Path(source or "").parent / named)
        raise Invalid(f"{source} is a derived plan already. To write it again, run: jetpack plan {first}")
    made = from_text(text, source or "", goal)
    known: list[Source] = []
    if source is None:
        usual = Path("-".join(re.findall(r"\w+", made.goal.lower())[:6])[:60] or "plan").with_suffix(SUFFIX)
    else:
        made.source = Path(source)
        place = files.place_of(store, made.source.resolve())
        known, direct = store.read(lambda tx: (link.derived_from(tx, *place), sources.at(tx, *place)))
        if direct and not store.read(lambda tx: rows.get(tx, direct.plan_id)).closed:
            made.replaces = direct.plan_id
        last = sync.path_of(store, known[-1]) if known else None
        usual = Path(os.path.relpath(last)) if last else made.source.with_suffix(SUFFIX)
    made.output = Path(output or answer or usual)
    if made.original and made.source:
        made.original.name = os.path.relpath(made.source.resolve(), made.output.resolve().parent)
    earlier_paths = [made.output]
    if answer and not output:
        earlier_paths.append(usual)
    for path in earlier_paths:
        place = files.place_of(store, path.resolve())
        stored = store.read(lambda tx: sources.at(tx, *place))  # noqa: B023 - it is called at once
        text = text_if_any(path)
        is_ours = made.is_ours(text, path)
        if stored and (stored in known or is_ours):
            made.continues = stored.plan_id
            made.earlier_path = path
        # The file that is being checked cannot be its own earlier plan.
        if is_ours and not (answer and path.resolve() == Path(answer).resolve()):
            made.found_text = text
        if made.continues or made.found_text:
            _take_earlier(store, made, path)
            break
    return made


def _take_earlier(store: Store, made: Commission, path: Path) -> None:
    """Learn the earlier plan from the store, and from the text found at `path` unless that is a refused answer."""
    loaded_text = ""
    if plan_id := made.continues:
        made.earlier = store.read(lambda tx: _loaded_tasks(tx, plan_id))
        loaded_text = store.read(lambda tx: sources.text_of(tx, plan_id)).content or ""
    text = made.found_text
    if text and original.version_of(text) != original.version_of(loaded_text):
        made.is_found_refused = _is_refused(store, replace(made, output=path), text)
    made.earlier_text = loaded_text if made.is_found_refused else text
    known = set(map(name_of, made.earlier))
    with suppress(PlanError):
        written = (EarlierTask(task.key, task.title) for task in files.parse(store, made.earlier_text, {}).leaves)
        made.earlier += [task for task in written if name_of(task) not in known]


def _is_refused(store: Store, made: Commission, text: str) -> bool:
    """One that was written for another version of the source cannot be judged. It gives only its ids and titles."""
    if made.original and own_value(text, "source-version") not in (None, made.original.version):
        return False
    return bool(judge(store, made, text, 1).faults)


def _loaded_tasks(tx: Transaction, plan_id: str) -> list[EarlierTask]:
    old = Original(sources.original(tx, plan_id) or "", "")
    loaded = ((item.status, Origin.load(item.origin)) for item in sources.loaded(tx, plan_id)[1:] if item.line)
    return [
        EarlierTask(
            it.key,
            it.title,
            status == "completed",
            status in HELD,
            frozenset(old.wording(old.numbers(it.source_lines))),
        )
        for status, it in loaded
        if it.leaf
    ]
