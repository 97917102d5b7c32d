"""What shows that each task is done: its latest change's verdict and size, and what was last said about it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from coordinator.reports.work import Records
from datalayer.engine.transaction import Transaction
from datalayer.model import changes as rules
from datalayer.model.changes import Change, Size, Verdict
from datalayer.queries import reviews
from datalayer.queries.reviews import Review
from datalayer.tasks import changes, rows

# An agent's words cannot bear on these: they are about who added a task, or about other tasks' work.
NO_DOUBT = ("added_by_agent", "built_on_rejected")


class Shown(NamedTuple):
    verdict: Verdict
    detail: str


class Judged(NamedTuple):
    """A task's latest change."""

    id: str
    title: str
    evidence: Shown | None
    """None if it got no verdict, as in a run with no check."""
    size: Size | None
    """With the task's earlier changes that are still on the branch."""
    landed: bool
    in_doubt: bool
    agent_said: str | None
    review: Review | None
    """The latest, whichever of the task's changes it was about."""


def shown(change: Change | None) -> Shown | None:
    if change is None or change.verdict is None:
        return None
    return Shown(change.verdict, change.shown or "")


def one(tx: Transaction, task_id: str) -> Judged | None:
    """Only the report knows the flags, so `in_doubt` goes by the verdict alone."""
    task = rows.get(tx, task_id)
    records = Records({task.id: task}, {task.id: changes.of(tx, task.id)})
    return judged(records, reviews.latest(tx, "id = :id", id=task.id), ()).get(task.id)


def judged(records: Records, last_reviews: Mapping[str, Review], doubted: Iterable[str]) -> dict[str, Judged]:
    """`doubted` are the tasks that are flagged, or that wait for a person."""
    doubted = set(doubted)
    found = {}
    for task_id, own in records.changes.items():
        task = records.tasks[task_id]
        change = _latest(own)
        if change is None:
            continue
        review = last_reviews.get(task_id)
        found[task_id] = Judged(
            id=task_id,
            title=task.title,
            evidence=shown(change),
            size=_size(dict.fromkeys([*rules.on_branch(own), change])),
            landed=change.landed_at is not None and not change.reverted,
            in_doubt=task_id in doubted or change.verdict is Verdict.TESTS_CHANGED,
            agent_said=change.result,
            review=review,
        )
    return found


def _latest(own: Sequence[Change]) -> Change | None:
    """One whose job is still at work has nothing to show yet."""
    return rules.last_work([change for change in own if change.commit is not None])


def _size(own: Iterable[Change]) -> Size | None:
    sizes = [change.size for change in own if change.size]
    if not sizes:
        return None
    # A later change mostly edits the same files again, so their numbers are not added up.
    return Size(max(it.files for it in sizes), sum(it.added for it in sizes), sum(it.removed for it in sizes))
