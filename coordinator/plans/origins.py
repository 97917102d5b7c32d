"""Each item's values at the last load, which let a reload tell changes in the file from edits made elsewhere."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

from datalayer import Task
from datalayer.model import keyed_json, validation
from planloader import PlanItem


class Origin(NamedTuple):
    """Ids inside the plan are stored without the plan's prefix, so they stay valid if the plan gets another id."""

    title: str
    description: int = 0
    """A checksum."""
    priority: str = "medium"
    required_skills: Sequence[str] = []
    estimated_minutes: int | None = None
    files: Sequence[str] = []
    lane: str = "default"
    assignee: str = "any"
    optional: bool = False
    check: str | None = None
    tests: str | None = None
    model: str | None = None
    parent: str = ""
    dependencies: Sequence[str] = []
    leaf: bool = True
    done: bool = False
    key: str | None = None
    number: str | None = None
    removed: bool = False
    source_lines: Sequence[Sequence[int]] = []
    by_outsider: bool = False

    def dump(self) -> str:
        return keyed_json.dump(self)

    @classmethod
    def load(cls, text: str) -> "Origin":
        return cls(**json.loads(text))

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
        task.check,
        task.tests,
        task.model,
        (task.parent_id or "").removeprefix(root),
        [needs[len(root) :] if needs.startswith(inside) else needs for needs in task.dependencies],
        task.claimable,
        item.done,
        item.key,
        item.number,
        source_lines=list(map(list, item.source_lines)),
        by_outsider=item.by_outsider,
    )


def full_id(kept: str, any_id_of_plan: str) -> str:
    return kept if kept.startswith("bd-") else validation.root_of(any_id_of_plan) + kept
