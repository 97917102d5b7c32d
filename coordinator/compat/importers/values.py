"""Lenient readers for JSON values, whose types vary between versions of a tool and after manual edits."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from datalayer.model import validation


def text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(text, value))
    if isinstance(value, dict):
        return ", ".join(f"{text(key)}: {text(inner)}" for key, inner in value.items())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else re.sub(validation.NOT_TEXT, "\ufffd", str(value)).strip()


def listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value in (None, "") else [value]


def moment(value: Any) -> datetime | None:
    try:
        return validation.moment(datetime.fromisoformat(text(value)), datetime.now(UTC))
    except ValueError:  # Go writes a time that was never set as the year 1.
        return None


def minutes(value: Any) -> int | None:
    with suppress(ValueError):
        number = float(text(value))
        if 0 < number <= validation.MAX_NUMBER:
            return round(number)
    return None


def other_fields(row: dict[str, Any], known: Collection[str]) -> list[str]:
    """A line for each field that nothing else reads, so that one which a newer version adds is not lost."""
    said = ((name, text(value)) for name, value in row.items() if name not in known and value is not False)
    return [f"- {text(name)}: {value}".replace("\n", "\n  ") for name, value in said if value]


def sections(opening: Any, **labelled: Any) -> str:
    parts = [
        f"## {label.replace('_', ' ').capitalize()}\n\n{text(body)}" for label, body in labelled.items() if text(body)
    ]
    return "\n\n".join(filter(None, [text(opening), *parts]))
