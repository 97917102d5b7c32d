"""Turns a task into a group and back, and refuses to unblock the dependents of a group whose work is all dropped."""

from datalayer.engine.transaction import Transaction
from datalayer.errors import HasDependents, Held
from datalayer.model.records import Task
from datalayer.model.transitions import CLOSED, PARKED, Status
from datalayer.tasks import ranks, rows

MOST_NAMED = 10


def open_status(blockers: int) -> Status:
    return "blocked" if blockers else "pending"


def make_group(tx: Transaction, parent: Task) -> None:
    """Giving a task a child makes it a group."""
    if parent.held:
        raise Held(f"{parent.id} is held by {parent.assigned_agent}, who alone can add to it, with: jetpack split")
    if parent.pending_change:
        raise Held(f"{parent.id} has a change that waits to be reviewed, landed or reverted. Add to it after that")
    if parent.claimable:
        status = parent.status if parent.closed else open_status(parent.blockers)
        cleared = {"token": None, "not_before": None, "top_when_due": False}
        rows.change(tx, [parent], item_type="group", status=status, leaf_status=parent.status, **cleared)
        tx.log(parent.id, "grouped", "it has subtasks now")


def make_task(tx: Transaction, group: Task, before: Status) -> None:
    """Turn a group whose subtasks are all dropped back into a task. `before` is the status that it had as a task. Its
    schedule is lost, so a task that had one waits in the inbox."""
    if before in (*CLOSED, *PARKED, "pending"):
        status = before
    elif group.blockers:
        status = "blocked"
    else:
        status = "ready"
    closed_at = tx.now if status in CLOSED else None
    rows.change(tx, [group], item_type="task", status=status, closed_at=closed_at, archived=False)
    tx.log(group.id, "ungrouped", "its subtasks were dropped")
    ranks.mark_stale(tx, [group.id])


def allow_ungrouping(tx: Transaction, ids: list[str]) -> None:
    """Let groups that never were tasks become tasks once their subtasks are gone."""
    if ids:
        tx.run("UPDATE items SET leaf_status = 'ready' WHERE id IN :ids AND leaf_status IS NULL", ids=ids)


def open_dependents(tx: Transaction, ids: set[str]) -> list[Task]:
    """The open items that wait on those of `ids` that are dropped."""
    dropped = "SELECT id FROM items WHERE id IN :ids AND status = 'dropped' AND optional = 0"
    where = f"id IN (SELECT item_id FROM edges WHERE needs_id IN ({dropped})) AND closed_at IS NULL ORDER BY seq"
    return rows.select(tx, where, ids=list(ids)) if ids else []


def refuse_release(tx: Transaction, ids: set[str]) -> None:
    """A deferred check on groups that close with all their work dropped. Callers waive it to release dependents."""
    if waiting := open_dependents(tx, ids):
        group = min(ids.intersection(waiting[0].dependencies))
        raise HasDependents(
            f"that would leave only dropped work in {group}, which is needed by {names(waiting)}. "
            "Drop its last task with --release to let them go ahead, or with --cascade to drop them too"
        )


def names(tasks: list[Task]) -> str:
    listed = ", ".join(task.id for task in tasks[:MOST_NAMED])
    return f"{listed}, and more" if len(tasks) > MOST_NAMED else listed
