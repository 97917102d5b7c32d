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
    if status != "pending":
        return "working" if status in HELD else status
    return "ready" if not leaf else "scheduled" if scheduled else "inbox"


def state_of(task: Task) -> str:
    return state(task.status, task.claimable, task.not_before is not None)


def _as_sql() -> str:
    """`state` as an SQL CASE expression."""
    cases = (
        f"WHEN status = '{status}' AND item_type {'=' if leaf else '<>'} 'task'"
        f" AND not_before IS {'NOT NULL' if scheduled else 'NULL'} THEN '{shown}'"
        for status, leaf, scheduled in product(STATUSES, (True, False), (True, False))
        if (shown := state(status, leaf, scheduled)) != status
    )
    return f"CASE {' '.join(cases)} ELSE status END"


STATE_SQL = _as_sql()
