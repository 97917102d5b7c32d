"""The lifecycle of a leaf, as one table."""

from typing import Literal, get_args

from datalayer.errors import IllegalTransition

Status = Literal[
    "pending",
    "blocked",
    "ready",
    "claimed",
    "in_progress",
    "pending_retry",
    "needs_human",
    "failed",
    "completed",
    "dropped",
]
STATUSES: tuple[Status, ...] = get_args(Status)
HELD: tuple[Status, ...] = ("claimed", "in_progress")
CLOSED: tuple[Status, ...] = ("completed", "dropped")
OPEN = tuple(status for status in STATUSES if status not in CLOSED)
QUEUED: tuple[Status, ...] = ("ready", "blocked")
WAITING: tuple[Status, ...] = ("pending", "pending_retry")
PARKED: tuple[Status, ...] = ("needs_human", "failed")

# A move is named as the event log names it. One that ends in "ready" ends in "blocked" instead while a
# dependency is unmet; from then on `readiness` turns the one into the other.
MOVES: dict[str, tuple[tuple[Status, ...], Status]] = {
    "claimed": (("ready",), "claimed"),
    "claimed_ahead": (("blocked",), "claimed"),
    "started": (HELD, "in_progress"),
    "completed": (OPEN, "completed"),
    "released": (HELD, "ready"),
    "expired": (HELD, "ready"),
    "resumed": (("ready", "failed"), "claimed"),
    "failed": ((*HELD, "ready"), "pending_retry"),
    "exhausted": ((*HELD, *QUEUED, *WAITING), "failed"),
    "asked": (OPEN, "needs_human"),
    "postponed": (OPEN, "pending"),
    "activated": (WAITING, "ready"),
    "retried": ((*WAITING, *PARKED, *CLOSED), "ready"),
    "dropped": (OPEN, "dropped"),
}


def after(move: str, task_id: str, status: Status, blockers: int) -> Status:
    sources, target = MOVES[move]
    if status not in sources:
        raise IllegalTransition(f"{task_id} is {status}, so it cannot be {move}. See: jetpack show {task_id}")
    return "blocked" if target == "ready" and blockers else target


def leads(move: str, status: str, target: str) -> bool:
    return status in MOVES[move][0] and MOVES[move][1] == target
