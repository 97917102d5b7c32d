"""A task's fields as a form holds them, and back."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from hashlib import sha256
from math import ceil
from typing import Any

from coordinator.render.durations import format_minutes, parse_duration
from coordinator.render.svg.markup import showable
from coordinator.render.words import short
from datalayer import Task


def _list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _minutes(text: str) -> int | None:
    return ceil(parse_duration(text) / timedelta(minutes=1)) if text.strip() else None


READERS: dict[str, Callable[[str], Any]] = {
    "title": str,
    "description": str,
    "priority": str,
    "assignee": str,
    "lane": lambda text: text.strip() or "default",
    "estimated_minutes": _minutes,
    "required_skills": _list,
    "files": _list,
    "dependencies": lambda text: text.replace(",", " ").split(),
}


def spelt(task: Task) -> dict[str, str]:
    estimate = task.estimated_minutes
    return {name: getattr(task, name) for name in READERS} | {
        "estimated_minutes": "" if estimate is None else format_minutes(estimate).replace(",", ""),
        "required_skills": ", ".join(task.required_skills),
        "files": ", ".join(task.files),
        "dependencies": ", ".join(map(short, task.dependencies)),
    }


def digest(text: str) -> str:
    """The same for a text as it is stored and as a browser sends it back."""
    return sha256(re.sub("\r\n?", "\n", showable(text)).encode()).hexdigest()[:16]


def changed(form: Mapping[str, str]) -> dict[str, Any]:
    """Only the fields that the person has changed, so that what others have changed meanwhile stays."""
    return {
        name: read(form[name])
        for name, read in READERS.items()
        if name in form and digest(form[name]) != form.get(f"was_{name}", digest(""))
    }
