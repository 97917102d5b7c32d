"""The one way in which a task is completed, whichever front asks."""

from collections.abc import Sequence
from typing import Literal

from datalayer.engine.transaction import Transaction
from datalayer.errors import Held
from datalayer.model.records import Task
from datalayer.model.terms import Terms
from datalayer.tasks.lifecycle import move

MOST_LOGGED = 2000

Authority = Literal["claim", "holder", "force", "none"]
"""What a caller has: the task's `Claim` itself; its token or its holder's name; an explicit force; none of these."""


def held_by_run(tx: Transaction, tasks: Sequence[Task]) -> set[str]:
    """The ids of those whose claim is gated. Their holder checks the work, and then completes them itself."""
    ids = [task.id for task in tasks if task.held]
    claims = tx.rows("SELECT id, terms FROM items WHERE id IN :ids", ids=ids) if ids else []
    return {id for id, terms in claims if Terms.load(terms).gated}


def require_authority(tx: Transaction, tasks: Sequence[Task], authority: Authority) -> None:
    for task_id in () if authority in ("claim", "force") else held_by_run(tx, tasks):
        raise Held(
            f"{task_id} is held by a run, which completes it once its work is checked. "
            f"To overrule that: jetpack done {task_id} --force -r RESULT"
        )


def complete(tx: Transaction, tasks: Sequence[Task], result: str, authority: Authority, by: str | None = None) -> None:
    """`by` is who the task then names as its agent, if that is not to stay as it is."""
    require_authority(tx, tasks, authority)
    # A holder keeps its token, so that it can repeat its own completion. It must not take another's for that.
    values = {} if authority in ("claim", "holder") else {"token": None}
    move(tx, tasks, "completed", summary(result), result=result, **values, **({"assigned_agent": by} if by else {}))


def summary(text: str) -> str:
    """The log need not hold a second copy of a long text that the item keeps."""
    return text if len(text) <= MOST_LOGGED else text[:MOST_LOGGED] + "…"
