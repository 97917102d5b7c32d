"""`Directive`: a task with the fields and status names that laneq shows."""

import json
from datetime import datetime
from typing import TypedDict

from datalayer.model.records import Task
from datalayer.model.transitions import Status

ANONYMOUS = "-"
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


class LaneqFields(TypedDict, total=False):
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


def dump_fields(fields: LaneqFields) -> str:
    return json.dumps({name: value for name, value in fields.items() if value})


def load_fields(stored: str | None) -> LaneqFields:
    fields: LaneqFields = json.loads(stored or "{}")
    return fields


class Directive:
    """Any item, with the values that laneq would show for it."""

    def __init__(self, task: Task, stored: str | None = None, requeued: int = 0) -> None:
        self.task = task
        self.status = STATUS_NAMES[task.status]
        self.priority = PRIORITY_NAMES[task.priority]
        self.requeues = task.attempts + requeued
        fields = load_fields(stored)
        self.imported = fields.get("imported")
        self.done_at = stamp(task.closed_at) if self.status == "done" else fields.get("done_at")
        done_elsewhere = self.done_at != fields.get("done_at")
        saved = {} if done_elsewhere or self.status in ("pending", "taken") else fields
        self.taken_by = saved.get("taken_by")
        self.lease_until = saved.get("lease_until")
        self.not_before = stamp(task.not_before) or saved.get("not_before")
        self.blocked_by = saved.get("blocked_by")
        self.taken_at = saved.get("taken_at")
        if self.status == "taken":
            self.taken_by = task.assigned_agent
            self.lease_until = stamp(task.lease_until)
            self.taken_at = stamp(task.claimed_at)
        elif self.status == "deferred" and task.dependencies:
            self.blocked_by = ",".join(map(number, task.dependencies))
        elif self.status == "dropped":
            self.taken_at = stamp(task.closed_at)
        elif done_elsewhere:
            self.taken_at = stamp(task.claimed_at)
