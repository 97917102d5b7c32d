"""Durations and times as people write them: 90s, 15m, 1h30m, 2d, 2030-01-31T09:00Z."""

import re
from datetime import datetime, timedelta

from datalayer import Invalid

UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
PART = r"([0-9]{1,8}(?:\.[0-9]{1,6})?) ?([dhms]) ?"


def parse_duration(text: str) -> timedelta:
    normalised = text.strip().lower()
    if not re.fullmatch(f"(?:{PART}){{1,4}}", normalised):
        raise Invalid(f"{text!r:.80} is not a duration. Write it like 90s, 15m, 1h30m or 2d")
    return timedelta(seconds=sum(float(count) * UNIT_SECONDS[unit] for count, unit in re.findall(PART, normalised)))


def parse_time(text: str) -> datetime | timedelta:
    try:
        return datetime.fromisoformat(text.strip().upper())
    except ValueError:
        try:
            return parse_duration(text.removeprefix("+"))
        except Invalid:
            raise Invalid(
                f"{text!r:.80} is not a time. Write it like 2030-01-31T09:00Z, or as a delay like 2h"
            ) from None


def format_minutes(minutes: int) -> str:
    """Such as 30h15m. Days are not used, because readers would take them for working days."""
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,}h{minutes:02d}m" if hours and minutes else f"{hours:,}h" if hours else f"{minutes}m"
