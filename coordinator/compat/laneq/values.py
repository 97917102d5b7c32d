"""Parses values as laneq does: ids, durations, times and settings."""

import os
import re
from datetime import UTC, datetime, timedelta

from datalayer import Invalid
from datalayer.model import validation

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
SETTINGS = {"LEASE_SECONDS": 1800, "REAP_STALE_SECONDS": 21600, "BACKUP_RETENTION": 5}


def variable(name: str) -> str | None:
    """The environment variable LANEQ_NAME, or else CODEX_Q_NAME, from laneq's former name."""
    return os.environ.get(f"LANEQ_{name}") or os.environ.get(f"CODEX_Q_{name}")


def setting(name: str) -> int:
    try:
        return int(variable(name) or SETTINGS[name])
    except ValueError:
        raise Invalid(f"LANEQ_{name} must be a whole number, not {variable(name)!r:.80}") from None


def item_number(text: str) -> str:
    """Normalise an id to the form printed after "#". Accepts laneq's integers and jetpack's ids, such as bd-0001.2."""
    if re.fullmatch(r"#?(bd-[0-9]+|(bd-)?[0-9]+(\.[0-9]+)+)", text):
        root, dot, rest = text.lstrip("#").removeprefix("bd-").partition(".")
        return f"{int(root)}{dot}{rest}"
    return str(int(text))


def blockers(lists: list[str]) -> list[str]:
    found = set()
    for text in " ".join(lists).replace(",", " ").split():
        try:
            blocker = item_number(text)
        except ValueError:
            blocker = "0"
        if blocker.startswith(("0", "-")):
            raise Invalid(f"invalid dependency id: {text}")
        found.add(blocker)
    return sorted(found, key=lambda blocker: [int(part) for part in blocker.split(".")])


def duration(given: str) -> timedelta:
    """Parse a number with an optional unit, rounded down to whole seconds, at least one.

    Empty means the default lease.
    """
    text = given.strip().lower() or str(setting("LEASE_SECONDS"))
    amount, unit = (text[:-1], UNITS[text[-1]]) if text[-1] in UNITS else (text, 1)
    try:
        span = timedelta(seconds=max(int(float(amount) * unit), 1))
    except (ValueError, OverflowError):
        raise Invalid(f"invalid duration: {given}") from None
    return validation.span(span, "time", timedelta(seconds=1))


def moment(text: str) -> datetime:
    try:
        return datetime.strptime(text, "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=UTC)
    except ValueError:
        raise Invalid("invalid --until; expected UTC timestamp like 2026-06-19T19:00:00Z") from None
