"""Completes tasks. Every front goes through here, so that all apply the same rules."""

from collections.abc import Sequence
from typing import Literal

from datalayer.engine.transaction import Transaction
from datalayer.errors import Held
from datalayer.model.records import Task
from datalayer.model.terms import Terms
from datalayer.tasks.lifecycle import move

MOST_LOGGED = 2000

Authority = Literal["claim", "holder", "force", "none"]
"""The caller's right to complete. "claim": it has the `Claim` object. "holder": it gave the token or the holder's name.
"force": it asked to override. "none": none of these."""


def held_by_run(tx: Transaction, tasks: Sequence[Task]) -> set[str]:
    """The ids of the tasks with a gated claim or a pending change, whose work a run checks before completing them."""
    ids = [task.id for task in tasks if task.held]
    claims = tx.rows("SELECT id, terms FROM items WHERE id IN :ids", ids=ids) if ids else []
    return {id for id, terms in claims if Terms.load(terms).gated} | {task.id for task in tasks if task.pending_change}


def require_authority(tx: Transaction, tasks: Sequence[Task], authority: Authority) -> None:
    if authority in ("claim", "force"):
        return
    if held := held_by_run(tx, tasks):
        task_id = next(iter(held))
        raise Held(
            f"{task_id} is held by a run, which completes it once its work is checked. "
            f"To overrule that: jetpack done {task_id} --force -r RESULT"
        )


def complete(tx: Transaction, tasks: Sequence[Task], result: str, authority: Authority, by: str | None = None) -> None:
    """Complete the tasks. `by`, if given, replaces their `assigned_agent`."""
    require_authority(tx, tasks, authority)
    # The holder's own completion keeps the token, so that the call can be retried. Any other completion clears it, so
    # that the holder gets `LeaseLost` instead of a false success.
    values: dict[str, str | None] = {} if authority in ("claim", "holder") else {"token": None}
    if by:
        values["assigned_agent"] = by
    move(tx, tasks, "completed", summary(result), result=result, **values)


def summary(text: str) -> str:
    """Truncate a text for the event log. The item keeps the whole text."""
    return text if len(text) <= MOST_LOGGED else text[:MOST_LOGGED] + "…"
