"""Validates the values that callers give. Each validator returns the form that is stored."""

import posixpath
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from datalayer.errors import Invalid, NotFound
from datalayer.model.records import PRIORITIES

MAX_TITLE = 2000
MAX_TEXT_BYTES = 2**20
MAX_DEPTH = 32
MAX_NAME = 200
MAX_COMMAND = 20_000
MAX_NUMBER = 10**9
MAX_SPAN = timedelta(days=3650)

Word = TypeVar("Word", bound=str)

NOT_TEXT = "[\0\ud800-\udfff]"
PRIORITY_ALIASES = {"p0": "critical", "p1": "medium", "p2": "low"}
ASSIGNEES = ("any", "llm", "human")
TESTS = ("change", "first")


def root_id(number: int) -> str:
    return f"bd-{number:04d}"


def root_of(item_id: str) -> str:
    return item_id.partition(".")[0]


def last_number(item_id: str) -> int:
    return int(item_id.rpartition(".")[2].removeprefix("bd-"))


def item_id(value: str) -> str:
    match = re.fullmatch(r"#?(?:bd-)?([0-9]{1,12})((?:\.[0-9]{1,12})*)", str(value).strip(), re.IGNORECASE)
    if not match:
        raise NotFound(f"{value!r:.80} is not an id. Ids look like bd-0001.2 or 1.2; see: jetpack list")
    return root_id(int(match[1])) + match[2]


def item_ids(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(item_id, _listed(values))))


def text(value: str, what: str = "description") -> str:
    if not isinstance(value, str) or "\0" in value or (not value.isascii() and re.search(NOT_TEXT, value)):
        raise Invalid(f"the {what} is not text. Give it as UTF-8, with no NUL characters")
    if len(value.encode()) > MAX_TEXT_BYTES:
        raise Invalid(f"the {what} is over the limit of 1 MB. Put it in a file and name the file")
    return value


def required(value: str, what: str) -> str:
    if not text(value, what).strip():
        raise Invalid(f"the {what} is empty. Give a few words")
    return value


def line(value: str, what: str, limit: int = MAX_NAME) -> str:
    if isinstance(value, str) and len(value) > limit:
        raise Invalid(f"the {what} is over the limit of {limit:,} characters. Shorten it")
    return " ".join(required(value, what).strip().splitlines())


def choice(value: str, what: str, allowed: Iterable[Word]) -> Word:
    chosen = str(value).strip().lower()
    for word in allowed:
        if word == chosen:
            return word
    raise Invalid(f"{value!r:.80} is not a known {what}. Use one of: {', '.join(allowed)}")


def priority(value: str) -> str:
    return choice(PRIORITY_ALIASES.get(str(value).strip().lower(), value), "priority", PRIORITIES)


def skills(values: Iterable[str]) -> list[str]:
    names = [line(name, "skill") for value in _listed(values) for name in value.split(",") if name.strip()]
    return list({name.casefold(): name for name in names}.values())


def skill_key(names: Iterable[str]) -> str:
    """Equal for equal sets of skills, whatever their order and letter case."""
    return ",".join(sorted({name.casefold() for name in names})) if names else ""


def files(paths: Iterable[str]) -> list[str]:
    """Spellings of one path must compare equal, or two agents could hold the same file."""
    named = (line(path, "file name", 500) for path in _listed(paths) if path.strip())
    return list(dict.fromkeys(posixpath.normpath(path.replace("\\", "/")) for path in named))


def command(value: str) -> str:
    """It keeps its lines. Joining them, as a title's are joined, would make it another command."""
    if len(text(value, "check")) > MAX_COMMAND:
        raise Invalid(f"the check is over the limit of {MAX_COMMAND:,} characters. Put it in a script, and name that")
    if not value.strip():
        raise Invalid("the check is empty. Give a command")
    return value.strip().replace("\r\n", "\n")


def model(value: str) -> str:
    name = line(value, "model")
    if name.startswith("-"):  # It is passed to the agent's program, which would take it for an option.
        raise Invalid(f"{name!r:.80} is not the name of a model")
    return name


def number(value: int, what: str, least: int) -> int:
    if not isinstance(value, int) or not least <= value <= MAX_NUMBER:
        raise Invalid(f"the {what} must be a whole number from {least} to {MAX_NUMBER:,}, not {value!r:.80}")
    return value


def span(value: timedelta, what: str, least: timedelta = timedelta(0)) -> timedelta:
    if not isinstance(value, timedelta) or not least <= value <= MAX_SPAN:
        raise Invalid(f"the {what} must be a duration from {least.total_seconds():g} s to {MAX_SPAN.days} days")
    return value


def lease(value: timedelta) -> timedelta:
    return span(value, "lease", timedelta(milliseconds=1))


def moment(value: datetime | timedelta, now: datetime) -> datetime:
    """A duration counts from the store's clock, and a time with no zone is UTC."""
    if not isinstance(value, datetime):
        return now + span(value, "delay")
    if not 1970 < value.year < 9999:
        raise Invalid(f"the year {value.year} is out of range. Give one from 1971 to 9998")
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def _listed(values: Iterable[str]) -> Iterable[str]:
    return [values] if isinstance(values, str) else values


def _or_none(clean: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else clean(value)


EDITABLE: dict[str, Callable[[Any], Any]] = {
    "title": lambda value: line(value, "title", MAX_TITLE),
    "description": text,
    "priority": priority,
    "required_skills": skills,
    "dependencies": item_ids,
    "gates": lambda values: tuple(item_ids(values)),
    "select_values": lambda chosen: {line(name, "select list"): line(chosen[name], "option") for name in chosen},
    "estimated_minutes": _or_none(lambda value: number(value, "estimate", 0)),
    "lane": lambda value: line(value, "lane"),
    "assignee": lambda value: choice(value, "assignee", ASSIGNEES),
    "files": files,
    "optional": bool,
    "check": _or_none(command),
    "tests": _or_none(lambda value: choice(value, "value for tests", TESTS)),
    "model": _or_none(model),
    "project": _or_none(lambda value: line(value, "project")),
    "owner": _or_none(lambda value: line(value, "owner")),
    "max_attempts": _or_none(lambda value: number(value, "cap on attempts", 1)),
}


def clean(values: dict[str, Any]) -> dict[str, Any]:
    return {name: EDITABLE[choice(name, "field", EDITABLE)](value) for name, value in values.items()}
