"""The flags that hold now. Each lasts as long as what it says is true."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from coordinator.reports.work import Records
from datalayer.engine.transaction import Transaction
from datalayer.model import changes as rules
from datalayer.model.changes import Change, Kind, State
from datalayer.model.flags import Flag
from datalayer.queries import listing
from datalayer.tasks import added, flags, review, rows, tests_first

OF_CODE_ON_BRANCH = ("rejected_code", "not_reverted", "check_changed", "tests_removed")
TESTS_WAITING = "tests_waiting"
IDLE = "the agent changed nothing, and did not say that it was done"


class TaskFlag(NamedTuple):
    id: str
    kind: str
    detail: str


def current(
    tx: Transaction,
    root: str | None,
    records: Records,
    awaited: Mapping[str, review.Awaited],
    is_recent: Callable[[datetime | None], bool],
) -> list[TaskFlag]:
    """What waits for a person, and rejected code, are flagged however old they are."""
    where, arguments = listing.scope(tx, root)
    in_scope = f"{rows.about(where)} AND (SELECT status FROM items WHERE items.id = item_id) <> 'dropped'"
    stored = flags.select(tx, in_scope, **arguments)
    rejected = records.rejected()
    shown = {change.id: change for change in _shown(records, {change.task for change in rejected})}
    causes = review.still_rejected(tx, sorted({it.cause for it in stored if it.cause}))
    found = list(of_rejected_code(rejected))
    found += [TaskFlag(it.task, TESTS_WAITING, tests_first.advice(tx, it)) for it in tests_first.waiting(tx, root)]
    for task_id, change_id, cause, flag, raised_at in stored:
        is_mended = flag.kind == "built_on_rejected" and cause and cause not in causes
        if (change_id and change_id not in shown) or is_mended or _is_cleared_away(flag):
            continue
        landed_at = shown[change_id].landed_at if change_id else None
        if is_recent(landed_at or raised_at):
            found.append(TaskFlag(task_id, flag.kind, flag.detail))
    for change in shown.values():
        has_code = bool(rules.on_branch(records.changes[change.task]))
        is_empty = (
            change.kind is Kind.WORK and change.landed_at and not (change.landed_as or has_code or change.tests_first)
        )
        if is_empty and records.tasks[change.task].status == "completed" and is_recent(change.landed_at):
            found.append(TaskFlag(change.task, "no_change", "it was completed without changing a file"))
    found += [TaskFlag(task_id, "no_change", IDLE) for task_id, what in awaited.items() if what == "no_change"]
    # The labels of added tasks come last, so that in a short report they crowd out no warning.
    return sorted(dict.fromkeys(found), key=lambda it: it.kind == added.KIND)


def _is_cleared_away(flag: Flag) -> bool:
    """Whether the user has deleted the folder in which work was kept. One on another machine counts as there."""
    if flag.kind != "work_kept" or not flag.paths:
        return False
    folder = Path(flag.paths[0])
    return not folder.exists() and folder.parents[2].exists()


def _shown(records: Records, with_rejected_code: set[str]) -> Iterator[Change]:
    """The changes whose flags count. A task's later change carries over what is still true of its earlier ones."""
    for task_id, own in records.changes.items():
        landed = rules.last_landed(own)
        if landed and (landed.state in (State.LANDED, State.CARRIED) or rules.on_branch(own)) and not landed.reverted:
            yield landed
        made = [change for change in own if change.is_unlanded_work and change.commit is not None]
        is_open = not records.tasks[task_id].closed
        still_counts = is_open or any(change.state is State.TESTS_WAITING for change in made[-1:])
        if made and still_counts and made[-1].state is not State.REJECTED:
            yield made[-1]
        reverts = [change for change in own if change.kind is Kind.REVERT]
        if task_id in with_rejected_code and reverts and landed and reverts[-1].id > landed.id:
            yield reverts[-1]


def of_rejected_code(rejected: Sequence[Change]) -> Iterator[TaskFlag]:
    for task_id, landed in by_task(rejected).items():
        named = ", ".join(str(change.landed_as)[:7] for change in landed)
        yield TaskFlag(task_id, "rejected_code", f"it was rejected, and is still on {landed[-1].branch}, in {named}")


def by_task(changes: Sequence[Change]) -> dict[str, list[Change]]:
    found: dict[str, list[Change]] = {}
    for change in changes:
        found.setdefault(change.task, []).append(change)
    return found
