"""The task form: converts a task's fields to form values, and parses them back."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from hashlib import sha256
from math import ceil
from typing import Any

from coordinator.render.durations import format_minutes, parse_duration
from coordinator.render.svg.markup import showable
from coordinator.render.words import short
from datalayer import Invalid, Task
from datalayer.model.states import state_of


def _list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _text_or_none(text: str) -> str | None:
    return text.strip() or None


def _minutes(text: str) -> int | None:
    """Parse an estimate. Units may be words, as in "2 hours and 5 min", and a last number with no unit is minutes."""
    plain = re.sub(
        r"\band\b|,(?= )|(?<=d)ays?|(?<=h)(?:ou)?rs?|(?<=m)in(?:ute)?s?|(?<=s)ec(?:ond)?s?", "", text.lower()
    )
    plain = " ".join(plain.split())
    if not plain:
        return None
    if plain[-1].isdigit():
        plain += "m"
    try:
        return ceil(parse_duration(plain) / timedelta(minutes=1))
    except Invalid:
        raise Invalid(f"the estimate “{text:.80}” is not a duration. Write it like 45, 30 min or 1h30m") from None


READERS: dict[str, Callable[[str], Any]] = {
    "title": str,
    "description": str,
    "priority": str,
    "assignee": str,
    "lane": lambda text: text.strip() or "default",
    "estimated_minutes": _minutes,
    "required_skills": _list,
    "files": _list,
    "dependencies": _list,
    "check": _text_or_none,
    "tests": _text_or_none,
    "model": _text_or_none,
}
LABELS = {name: name for name in READERS} | {
    "estimated_minutes": "estimate",
    "required_skills": "skills",
    "dependencies": "after",
}


def spelt(task: Task) -> dict[str, str]:
    """The task's editable fields as form values."""
    estimate = task.estimated_minutes
    return {name: getattr(task, name) or "" for name in READERS} | {
        "estimated_minutes": "" if estimate is None else format_minutes(estimate).replace(",", ""),
        "required_skills": ", ".join(task.required_skills),
        "files": ", ".join(task.files),
        "dependencies": ", ".join(map(short, task.dependencies)),
    }


def digest(text: str) -> str:
    """A hash of a field's value that ignores what a round trip through a browser changes, such as line endings."""
    return sha256(re.sub("\r\n?", "\n", showable(text)).encode()).hexdigest()[:16]


def version(task: Task) -> str:
    """The item's state, and a hash of what a person reads before acting on it.

    The hash includes the time of the claim, so that a question that is asked again in the same words is a new version.
    """
    state = state_of(task).replace("blocked", "ready")
    weighed = task.title, task.description, task.note, task.result, task.claimed_at, task.pending_change
    return f"{state}-{digest(repr((task.item_type, task.closed_at, *weighed)))}"


def overwritten(form: Mapping[str, str], task: Task) -> dict[str, str]:
    """The present values of the fields that both the user and someone else have changed, and differently."""
    return {
        name: value
        for name, value in spelt(task).items()
        if name in form and len({digest(form[name]), digest(value), form.get(f"was_{name}", digest(value))}) == 3
    }


def changed(form: Mapping[str, str]) -> dict[str, Any]:
    """The parsed fields that the user edited, so that concurrent edits to other fields are not overwritten.

    The form carries the digest of each field's original value as `was_NAME`.
    """
    return {
        name: parse(form[name])
        for name, parse in READERS.items()
        if name in form and digest(form[name]) != form.get(f"was_{name}", digest(""))
    }
