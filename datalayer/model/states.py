"""The state shown to people: the status, with "pending" split three ways and both held statuses as "working"."""

from itertools import product

from datalayer.model.records import Task
from datalayer.model.transitions import HELD, STATUSES

STATES = {
    "completed": "Done",
    "working": "Working",
    "needs_human": "To answer or review",
    "failed": "Failed",
    "pending_retry": "Retrying",
    "ready": "Ready",
    "scheduled": "Scheduled",
    "inbox": "Inbox",
    "blocked": "Blocked",
    "dropped": "Dropped",
}


def state(status: str, leaf: bool, scheduled: bool) -> str:
    if status in HELD:
        return "working"
    if status != "pending":
        return status
    if not leaf:
        return "ready"
    return "scheduled" if scheduled else "inbox"


def state_of(task: Task) -> str:
    return state(task.status, task.claimable, task.not_before is not None)


def _as_sql() -> str:
    """`state` as an SQL CASE expression."""
    cases = []
    for status, leaf, scheduled in product(STATUSES, (True, False), (True, False)):
        shown = state(status, leaf, scheduled)
        if shown != status:
            cases.append(
                f"WHEN status = '{status}' AND item_type {'=' if leaf else '<>'} 'task'"
                f" AND not_before IS {'NOT NULL' if scheduled else 'NULL'} THEN '{shown}'"
            )
    return f"CASE {' '.join(cases)} ELSE status END"


STATE_SQL = _as_sql()
