"""A person's approval of a task that waits for one."""

from typing import Literal

from datalayer.engine.transaction import Transaction
from datalayer.errors import IllegalTransition
from datalayer.model import hierarchy
from datalayer.model.records import Attempt, Task
from datalayer.tasks import attempts, completion

Awaited = Literal["gate", "no_change"]


def awaited(task: Task, last: Attempt | None) -> Awaited | None:
    """What an approval would accept. `last` is the task's latest attempt."""
    if task.assignee == "human" and task.status == "ready":
        return "gate"
    parked_by_run = task.status == "needs_human" and last and last.outcome == "asked"
    return "no_change" if parked_by_run and last and last.phase == "screen" else None


def approve(tx: Transaction, task: Task, comment: str | None) -> None:
    hierarchy.require_leaf(task)
    if not (what := awaited(task, next(reversed(attempts.of(tx, task.id)), None))):
        remedy = "Answer it with: jetpack retry {} -r ANSWER" if task.status == "needs_human" else "See: jetpack why {}"
        raise IllegalTransition(f"{task.id} is {task.status}, and waits for no approval. {remedy.format(task.id)}")
    tx.log(task.id, "approved", comment or "")
    result = comment or ("Approved" if what == "gate" else "Accepted, with no change")
    completion.complete(tx, [task], result, "none", tx.actor)
