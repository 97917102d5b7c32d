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
    if not hours:
        return f"{minutes}m"
    return f"{hours:,}h{minutes:02d}m" if minutes else f"{hours:,}h"


def parse_moment(text: str, now: datetime, *, past: bool = False) -> datetime:
    """Read anything that `parse_time` does, or a time of day on this machine's clock, such as 07:30 or 7am.

    A time of day means its next occurrence. With `past` it means the last one, and a duration counts backward.
    """
    clock = re.fullmatch(TIME_OF_DAY, text.strip().lower())
    if not clock:
        value = parse_time(text)
        if past and isinstance(value, timedelta):
            return now - validation.span(value, "time")
        return validation.moment(value, now)
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if am_or_pm := clock[4]:
        if not 1 <= hour <= 12:
            raise Invalid(f"{text!r} is not a time of day. Write it like 07:30 or 7:30pm")
        hour %= 12
        if am_or_pm == "pm":
            hour += 12
    # Days are added before the time zone is applied, so the time stays right across a daylight saving change.
    today = now.astimezone().replace(hour=hour, minute=minute, second=second, microsecond=0, tzinfo=None)
    days = [(today + timedelta(days=shift)).astimezone(UTC) for shift in (-1, 0, 1)]
    return max(day for day in days if day <= now) if past else min(day for day in days if day > now)


def format_clock(time: datetime) -> str:
    """On this machine's clock, with the date unless it is today."""
    local = time.astimezone()
    return f"{local:%T %Z}" if local.date() == datetime.now().date() else f"{local:%F %T %Z}"
