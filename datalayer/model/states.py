"""The state that a person is shown: the status, with those that mean two things told apart."""

from datalayer import Task
from datalayer.model.transitions import HELD

STATES = {
    "completed": "Done",
    "working": "Working",
    "needs_human": "Question",
    "failed": "Failed",
    "pending_retry": "Retrying",
    "ready": "Ready",
    "scheduled": "Scheduled",
    "inbox": "Inbox",
    "blocked": "Blocked",
    "dropped": "Dropped",
}


def state(status: str, scheduled: bool) -> str:
    return "working" if status in HELD else status if status != "pending" else "scheduled" if scheduled else "inbox"


def state_of(task: Task) -> str:
    """An open group that waits for nothing counts as ready."""
    if task.status == "pending" and not task.claimable:
        return "ready"
    return state(task.status, task.not_before is not None)
