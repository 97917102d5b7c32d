"""What a child takes from its parent. A value that the child states always wins."""

from collections.abc import Container, Iterable
from typing import Any

from datalayer.model.records import Task

# A check is not among them: a group's must pass when the group ends, and not after each of its tasks.
ON_ADD = (
    "priority", "required_skills", "lane", "assignee", "project", "owner", "max_attempts", "files", "tests", "model",
)  # fmt: skip
# Subtasks take the place in the queue of the task that they replace.
ON_SPLIT = (*ON_ADD, "placement")
# An estimate set on a group applies to each task in it, as it does on a heading in a plan file.
ON_EDIT = (*ON_ADD, "estimated_minutes")


def inherited(parent: Task, stated: Container[str], fields: Iterable[str] = ON_ADD) -> dict[str, Any]:
    """The values of `fields` for a child that has `stated` some of its own."""
    return {name: getattr(parent, name) for name in fields if name not in stated}


def dump_stated(fields: Container[str]) -> str | None:
    return "\n".join(name for name in ON_EDIT if name in fields) or None


def stated_by(child: Task, parent: Task, stored: str | None) -> set[str]:
    """The fields that a stored child was given when it was made, and those in which it has come to differ."""
    return {
        *(stored or "").split(),
        *(name for name in ON_EDIT if not same(getattr(child, name), getattr(parent, name))),
    }


def same(one: Any, other: Any) -> bool:
    return bool(set(one) == set(other) if isinstance(one, list) else one == other)
