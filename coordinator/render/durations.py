"""Durations and times as people write them: 90s, 15m, 1h30m, 2d, 2030-01-31T09:00Z."""

import re
from datetime import UTC, datetime, timedelta

from datalayer import Invalid
from datalayer.model import validation

UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
PART = r"([0-9]{1,8}(?:\.[0-9]{1,6})?) ?([dhms]) ?"
TIME_OF_DAY = r"(?=.*[:m])([01]?[0-9]|2[0-3])(?::([0-5][0-9]))?(?::([0-5][0-9]))? ?([ap]m)?"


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


def parse_moment(text: str, now: datetime, *, past: bool = False) -> datetime:
    """What `parse_time` takes, or a time of day on this machine's clock, such as 07:30 or 7am. It is the next such
    time, or with `past` the last one, and then a duration counts backward."""
    if not (clock := re.fullmatch(TIME_OF_DAY, text.strip().lower())):
        value = parse_time(text)
        return (
            now - validation.span(value, "time")
            if past and isinstance(value, timedelta)
            else validation.moment(value, now)
        )
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if clock[4] and not 1 <= hour <= 12:
        raise Invalid(f"{text!r} is not a time of day. Write it like 07:30 or 7:30pm")
    hour = hour % 12 + 12 * (clock[4] == "pm") if clock[4] else hour
    # With no zone until the end, so that a night on which the clocks change comes out right.
    today = now.astimezone().replace(hour=hour, minute=minute, second=second, microsecond=0, tzinfo=None)
    days = [(today + timedelta(days=shift)).astimezone(UTC) for shift in (-1, 0, 1)]
    return max(day for day in days if day <= now) if past else min(day for day in days if day > now)


def format_clock(time: datetime) -> str:
    """On this machine's clock, with the date unless it is today."""
    local = time.astimezone()
    return f"{local:%T %Z}" if local.date() == datetime.now().date() else f"{local:%F %T %Z}"
