"""What a plan file last said of each item, so that a reload can tell the file's changes from everyone else's."""

import json
from typing import Any, NamedTuple
from zlib import crc32

from datalayer import Task
from datalayer.model import validation
from planloader import PlanItem

_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


class Origin(NamedTuple):
    """Ids inside the plan are kept without the plan's own, so that they survive its renumbering."""

    title: str
    description: int
    """A checksum."""
    priority: str
    required_skills: list[str]
    estimated_minutes: int | None
    files: list[str]
    lane: str
    assignee: str
    optional: bool
    parent: str
    dependencies: list[str]
    leaf: bool
    done: bool
    key: str | None
    number: str | None
    removed: bool = False

    def dump(self) -> str:
        return _encode(self)

    @classmethod
    def load(cls, text: str) -> "Origin":
        return cls(*json.loads(text))

    def edits(self, new: "Origin", task: Task) -> dict[str, Any]:
        """The fields of `task` that the file has changed since this was recorded."""
        return {name: getattr(task, name) for name in FIELDS if getattr(self, name) != getattr(new, name)}


FIELDS = Origin._fields[: Origin._fields.index("parent")]


def checksum(text: str) -> int:
    return crc32(text.encode()) if text else 0


def origin_of(task: Task, item: PlanItem) -> Origin:
    root = task.plan_id or ""
    inside = root + "."
    return Origin(
        item.title,
        checksum(task.description),
        task.priority,
        task.required_skills,
        task.estimated_minutes,
        task.files,
        task.lane,
        task.assignee,
        task.optional,
        (task.parent_id or "").removeprefix(root),
        [needs[len(root) :] if needs.startswith(inside) else needs for needs in task.dependencies],
        task.claimable,
        item.done,
        item.key,
        item.number,
    )


def full_id(kept: str, any_id_of_plan: str) -> str:
    return kept if kept.startswith("bd-") else validation.root_of(any_id_of_plan) + kept
