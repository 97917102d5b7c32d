"""Moves leaves through the transition table, with everything that must change alongside."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.errors import Contended
from datalayer.model import hierarchy, transitions
from datalayer.model.records import Task
from datalayer.model.transitions import CLOSED, HELD, Status
from datalayer.tasks import attempts, placement, ranks, readiness, rows

# The token outlives these moves: a late holder may resume, and a completion may be repeated.
KEEP_TOKEN = frozenset({"claimed", "claimed_ahead", "started", "resumed", "expired", "completed"})
# A pending change outlives these, which only pass the task from one run to another.
KEEP_CHANGE = frozenset({"claimed", "started", "resumed", "expired", "released"})
WITHDRAW = "UPDATE changes SET state = 'unfinished' WHERE item_id IN :ids AND state IN ('proposed', 'approved')"


def move(tx: Transaction, tasks: Sequence[Task], name: str, why: str = "", **values: Any) -> None:
    """The only way in which a leaf changes status, except that `readiness` switches between ready and blocked."""
    by_step: defaultdict[tuple[Status, Status], list[Task]] = defaultdict(list)
    for task in tasks:
        hierarchy.require_leaf(task)
        by_step[task.status, transitions.after(name, task.id, task.status, task.blockers)].append(task)
    if name not in KEEP_TOKEN:
        values.setdefault("token", None)
    if name not in KEEP_CHANGE and any(task.pending_change for task in tasks):
        values.setdefault("pending_change", None)
    for (before, after), moved in by_step.items():
        change(tx, moved, **{**_status_columns(tx, before, after), **values})
        for task in moved:
            tx.log(task.id, name, why, org=task.org)
        if after in HELD and before not in HELD:
            attempts.begin(tx, moved, resumed=name == "resumed")
        elif before in HELD and after not in HELD:
            attempts.end(tx, moved, name, why)
    # Propagate after all statuses are written, because `readiness` may change some of them again.
    for (before, after), moved in by_step.items():
        if before in CLOSED or after in CLOSED:
            _propagate(tx, moved, closed=after in CLOSED)


def change(tx: Transaction, tasks: Sequence[Task], **values: Any) -> None:
    """`rows.change`, which also takes or frees the tasks' files, and withdraws the changes that no longer wait."""
    before = [(task, task.holds_files) for task in tasks if task.files]
    if "pending_change" in values and values["pending_change"] in (None, "revert"):
        _withdraw_changes(tx, tasks)
    rows.change(tx, tasks, **values)
    if freed := [task.id for task, held in before if held and not task.holds_files]:
        tx.run("UPDATE files SET held = 0 WHERE item_id IN :ids", ids=freed)
        tx.frees_files = True
    if taken := [task.id for task, held in before if task.holds_files and not held]:
        if tx.mode == "shared":
            raise Contended  # No index can keep one claim from taking a folder as another takes a file in it.
        tx.run("UPDATE files SET held = 1 WHERE item_id IN :ids", ids=taken)


def _withdraw_changes(tx: Transaction, tasks: Sequence[Task]) -> None:
    if ids := [task.id for task in tasks if task.pending_change]:
        tx.run(WITHDRAW, ids=ids)


def _status_columns(tx: Transaction, before: Status, after: Status) -> dict[str, Any]:
    values: dict[str, Any] = {"status": after}
    if before in HELD and after not in HELD:
        values["lease_until"] = None
    if after not in (*HELD, "completed"):
        values["assigned_agent"] = None
    if before in transitions.WAITING:
        values.update(not_before=None, top_when_due=False)
    if after in CLOSED:
        values["closed_at"] = tx.now
    if before in CLOSED:
        values.update(closed_at=None, archived=False, result=None, commit_id=None)
    return values


def _propagate(tx: Transaction, tasks: Sequence[Task], *, closed: bool) -> None:
    readiness.hold_up(tx, [(task.id, task.parent_id) for task in tasks if not task.optional], -1 if closed else 1)
    # An optional subtask blocks nothing, but dropping or restoring it can turn its parent into a task or a group.
    parents = (task.parent_id for task in tasks if task.optional and task.parent_id and task.status != "completed")
    readiness.shift_open_children(tx, dict.fromkeys(parents, 0))
    if not closed and len(tasks) == 1:
        ranks.refresh(tx, tasks[0])
    # A rank depends on the tasks downstream, so closing a task changes ranks only if it still had blockers.
    elif changed := [task.id for task in tasks if task.blockers or not closed]:
        ranks.mark_stale(tx, changed)


def out_of_attempts(task: Task) -> bool:
    """Whether the attempt that is ending was the last."""
    return task.max_attempts is not None and task.attempts + 1 >= task.max_attempts


def lease_expired(agent: str) -> str:
    return f"the lease of {agent} expired"


def _expire(tx: Transaction) -> None:
    for task in rows.select(tx, "lease_until <= :now ORDER BY lease_until"):
        tx.expired.append(task.id)
        why = lease_expired(str(task.assigned_agent))
        values: dict[str, Any] = {"attempts": task.attempts + 1, "note": why}
        # A task whose change is handed in needs no further attempt, only a run to land it.
        if out_of_attempts(task) and not task.pending_change:
            token = tx.column("SELECT token FROM items WHERE id = :id", id=task.id)[0]
            move(tx, [task], "exhausted", why, token=token, **values)
        else:
            move(tx, [task], "expired", why, **values)


def settle(tx: Transaction) -> None:
    """Expire leases and activate due schedules. These are logged as "jetpack", since any caller may trigger them."""
    caller = tx.actor
    tx.actor = "jetpack"
    _expire(tx)
    # The earliest is placed last, so that it ends up first.
    urgent = rows.select(tx, "not_before <= :now AND top_when_due = 1 ORDER BY not_before DESC, seq DESC")
    for task in urgent:
        placement.to_top(tx, task)
    move(tx, rows.select(tx, "not_before <= :now"), "activated")
    tx.actor = caller
