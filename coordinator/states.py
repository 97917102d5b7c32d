"""What a person is told that a task is doing: its status, with those that mean two things told apart."""

from datalayer import Task
from datalayer.transitions import HELD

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


def short(item_id: str) -> str:
    """The form that commands accept too: 1.2 for bd-0001.2."""
    return item_id.removeprefix("bd-").lstrip("0")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
