"""What shows that each task is done: its latest change's verdict and size, and what was last said about it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.model import changes as rules
from datalayer.model.changes import NO_OUTPUT, Change, Size, Verdict
from datalayer.model.records import Attempt
from datalayer.queries import reviews
from datalayer.queries.reviews import Review
from datalayer.tasks import attempts, changes, rows


class Shown(NamedTuple):
    verdict: Verdict
    detail: str


class Judged(NamedTuple):
    """A task's latest change. In a run without worktrees there is none, and only its agent's words are known."""

    id: str
    title: str
    evidence: Shown | None
    """None if it got no verdict, as in a run with no check."""
    size: Size | None
    """With the task's earlier changes that are still on the branch."""
    landed: bool
    in_doubt: bool
    agent_said: str | None
    """The result that its agent gave, and that agent's last message."""
    review: Review | None
    """The latest, whichever of the task's changes it was about."""


def one(tx: Transaction, task_id: str) -> Judged | None:
    """Only the report knows the flags, so `in_doubt` goes by the verdict alone."""
    task = rows.get(tx, task_id)
    review = reviews.latest(tx, "id = :id", id=task.id).get(task.id)
    return judge(task, changes.of(tx, task.id), attempts.of(tx, task.id), review, is_doubted=False)


def judge(
    task: Task, own: Sequence[Change], tries: Sequence[Attempt], review: Review | None, *, is_doubted: bool
) -> Judged | None:
    """None if there is nothing to tell."""
    # A change whose job is still at work has nothing to show yet.
    change = rules.last_work([it for it in own if it.commit is not None])
    said = _agent_said(change, tries)
    if change is None:
        return Judged(task.id, task.title, None, None, False, is_doubted, said, None) if said else None
    return Judged(
        id=task.id,
        title=task.title,
        evidence=Shown(change.verdict, change.shown or "") if change.verdict else None,
        size=_size(dict.fromkeys([*rules.on_branch(own), change])),
        landed=change.landed_at is not None and not change.reverted,
        in_doubt=is_doubted or change.verdict is Verdict.TESTS_CHANGED,
        agent_said=said,
        review=review,
    )


def _agent_said(change: Change | None, tries: Sequence[Attempt]) -> str | None:
    """What an agent said of earlier work is not passed off as being about this change."""
    since = change.attempt if change else 0
    last = next((it.last_words for it in reversed(tries) if it.last_words and it.number >= since), "").strip()
    result = (change.result or "").strip() if change else ""
    if result == NO_OUTPUT:
        result = ""
    if result in last:
        return last or None
    return result if last in result else f"{result}\n\n{last}"


def _size(own: Iterable[Change]) -> Size | None:
    sizes = [change.size for change in own if change.size]
    if not sizes:
        return None
    # A later change mostly edits the same files again, so their numbers are not added up.
    return Size(max(it.files for it in sizes), sum(it.added for it in sizes), sum(it.removed for it in sizes))
