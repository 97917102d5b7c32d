"""What laneq would show for a task."""

import json
from datetime import datetime
from typing import TypedDict

from datalayer.model.records import Task
from datalayer.model.transitions import Status

ANONYMOUS = "-"
ORIGIN = "laneq "
PRIORITY_NAMES = {"critical": "P0", "high": "P0", "medium": "P1", "low": "P2"}
STATUS_NAMES: dict[Status, str] = {
    "ready": "pending",
    "claimed": "taken",
    "in_progress": "taken",
    "pending": "deferred",
    "pending_retry": "deferred",
    "blocked": "deferred",
    "needs_human": "parked",
    "failed": "parked",
    "completed": "done",
    "dropped": "dropped",
}


class Memory(TypedDict, total=False):
    """Values are as laneq prints them. All but the first two are forgotten at the directive's next move."""

    imported: str
    done_at: str | None
    taken_at: str | None
    taken_by: str | None
    lease_until: str | None
    not_before: str | None
    blocked_by: str | None


def stamp(time: datetime | None) -> str | None:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}" if time else None


def number(item_id: str) -> str:
    return item_id.removeprefix("bd-").lstrip("0")


def to_origin(memory: Memory) -> str:
    return ORIGIN + json.dumps({name: value for name, value in memory.items() if value})


def to_memory(origin: str | None) -> Memory:
    memory: Memory = json.loads(origin.removeprefix(ORIGIN)) if origin and origin.startswith(ORIGIN) else {}
    return memory


class Directive:
    """Any item, with the values that laneq would show for it."""

    def __init__(self, task: Task, origin: str | None = None, requeued: int = 0) -> None:
        self.task = task
        self.origin = origin
        self.status = STATUS_NAMES[task.status]
        self.priority = PRIORITY_NAMES[task.priority]
        self.requeues = task.attempts + requeued
        memory = to_memory(origin)
        self.done_at = stamp(task.closed_at) if self.status == "done" else memory.get("done_at")
        done_elsewhere = self.done_at != memory.get("done_at")
        at_rest = {} if done_elsewhere or self.status in ("pending", "taken") else memory
        self.taken_by, self.lease_until = at_rest.get("taken_by"), at_rest.get("lease_until")
        self.not_before = stamp(task.not_before) or at_rest.get("not_before")
        self.blocked_by, self.taken_at = at_rest.get("blocked_by"), at_rest.get("taken_at")
        if self.status == "taken":
            self.taken_by, self.lease_until = task.assigned_agent, stamp(task.lease_until)
            self.taken_at = stamp(task.claimed_at)
        elif self.status == "deferred" and task.dependencies:
            self.blocked_by = ",".join(map(number, task.dependencies))
        elif self.status == "dropped":
            self.taken_at = stamp(task.closed_at)
        elif done_elsewhere:
            self.taken_at = stamp(task.claimed_at)
