"""Our own markers, such as `[after: users]`, and the values that they take."""

import re
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from fractions import Fraction
from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

from planloader.limits import MAX_ESTIMATE_MINUTES
from planloader.syntax.commands import read_command
from planloader.syntax.derived import FROM, read_lines
from planloader.syntax.inline import excerpt, plain_title, without_code

PRIORITIES = {
    **{name: name for name in ("critical", "high", "medium", "low")},
    **{"p0": "critical", "p1": "medium", "p2": "low"},
}
_NUMBER = r"(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})"
_UNIT = r"(?:s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)"
_DURATION_PART = re.compile(rf"({_NUMBER}) ?({_UNIT})")
_DURATION = re.compile(rf"(?:{_NUMBER} ?{_UNIT} ?){{1,4}}")
_UNIT_MINUTES = {"s": Fraction(1, 60), "m": Fraction(1), "h": Fraction(60), "d": Fraction(24 * 60)}
_LIST_ENTRY = re.compile(r"(?:\\.|[^,，、])++")

# Brackets may nest once, for paths such as app/[id]/page.tsx.
_INSIDE = r"(?:[^\[\]\\]++|\\.)"
_BRACKET = re.compile(rf"\\.|\[ *+([A-Za-z_ -]{{2,20}}+)(?:[:：=]((?:{_INSIDE}|\[{_INSIDE}*+\])*+))?\](?!\()[ \t]*+")
_CHECK = re.compile(r"(?<!\\)\[ *+check *+[:：=]", re.I)
# What begins emphasis or a comment, and the characters that stand in for it. Unicode keeps those for such uses.
_MARKUP, _STAND_INS = "*~<", "\ufdd0\ufdd1\ufdd2"
_HIDE, _REVEAL = str.maketrans(_MARKUP, _STAND_INS), str.maketrans(_STAND_INS, _MARKUP)


@lru_cache(maxsize=1024)
def minutes(value: str) -> int:
    text = value.lower()
    if value[-1:].isdigit() and value.replace(".", "").isdigit():
        text += "m"
    if not _DURATION.fullmatch(text):
        raise ValueError("use a duration such as 90s, 15m, 1h30m or 2d")
    total = ceil(sum(Fraction(count) * _UNIT_MINUTES[unit[0]] for count, unit in _DURATION_PART.findall(text)))
    if total > MAX_ESTIMATE_MINUTES:
        raise ValueError(f"the limit is {MAX_ESTIMATE_MINUTES // (24 * 60)}d")
    return total


def split_list(value: str) -> list[str]:
    return [entry for entry in map(str.strip, _LIST_ENTRY.findall(value)) if entry]


@lru_cache(maxsize=1024)
def _names(value: str) -> tuple[str, ...]:
    if not (names := split_list(value)):
        raise ValueError("name at least one")
    return tuple(dict.fromkeys(plain_title(name.strip("`")) for name in names))


def _choice(choices: dict[str, Any]) -> Callable[[str], Any]:
    def choose(value: str) -> Any:
        if value.lower() not in choices:
            raise ValueError(f"use one of {', '.join(choices)}")
        return choices[value.lower()]

    return choose


_READERS: dict[str, Callable[[str], Any]] = {
    "id": lambda value: plain_title(value).casefold(),
    "after": lambda value: (value,),
    "skills": _names,
    "estimate": minutes,
    "priority": _choice(PRIORITIES),
    "files": _names,
    "assignee": _choice({name: name for name in ("any", "llm", "human")}),
    "lane": plain_title,
    "optional": _choice({"yes": True, "true": True, "no": False, "false": False}),
    "check": read_command,
    "tests": _choice({name: name for name in ("change", "first")}),
    "model": lambda value: plain_title(value.strip("`")),
    "kind": _choice({name: name for name in ("epic", "group")}),
    FROM: read_lines,
}
# A fast path: most lines have a title without brackets, and then markers that are written as the manual does.
_PLAIN_MARKER = rf"\[(?:{'|'.join(_READERS)}): [^\[\]\\`]++\]"
_PLAIN_LINE = re.compile(rf"([^\[\\`]*+)({_PLAIN_MARKER}(?: {_PLAIN_MARKER})*+)")
ABOUT_THE_WORK = frozenset({"check", "tests", "model"})
"""These say how a task is done and judged, and nothing of the plan's shape."""
_SYNONYMS = {"needs": "after", "requires": "after", "est": "estimate", "time": "estimate", "prio": "priority"}


class SplitLine(NamedTuple):
    text: str
    markers: dict[str, Any] | None
    errors: tuple[str, ...]
    warnings: tuple[str, ...]


def hide_commands(text: str) -> str:
    """Keep each `[check: ...]` from being read as markdown, until `reveal_commands`."""
    if not _CHECK.search(text):
        return text
    characters = list(text)
    for bracket in _BRACKET.finditer(without_code(text)):
        if _CHECK.match(bracket[0]):
            span = slice(*bracket.span())
            characters[span] = text[span].translate(_HIDE)
    return "".join(characters)


def reveal_commands(text: str) -> str:
    return text if text.isascii() else text.translate(_REVEAL)


def split_markers(text: str) -> SplitLine:
    """Split the markers off the end of `text`, and read their values."""
    if plain := _PLAIN_LINE.fullmatch(text):
        with suppress(ValueError):  # It is reported below.
            return SplitLine(plain[1].rstrip(), _plain_markers(plain[2]), (), ())
    errors, warnings = [], []
    masked = without_code(text)
    brackets = [found for found in _BRACKET.finditer(masked) if found[1]]
    run_start = len(text)
    for bracket in reversed(brackets):
        if bracket.end() != run_start:
            break
        run_start = bracket.start()

    markers: dict[str, Any] = {}
    kept = [text[:run_start]]
    for bracket in brackets:
        name = bracket[1].rstrip().lower()
        at_end = bracket.start() >= run_start
        if at_end and name in _READERS and (bracket[2] is not None or name == "optional"):
            value = "yes" if bracket[2] is None else text[bracket.start(2) : bracket.end(2)].strip()
            try:
                _set(markers, name, value)
            except ValueError as remedy:
                errors.append(f"cannot read [{name}: {excerpt(value)}]; {remedy}")
                if name in ABOUT_THE_WORK:  # A stored plan may have this very title, from before it was a marker.
                    kept.append(text[bracket.start() : bracket.end()])
            continue
        if at_end:
            kept.append(text[bracket.start() : bracket.end()])
        if bracket[2] is not None and (reason := _why_not_a_marker(name)):
            warnings.append(f"{excerpt(bracket[0])} stays in the title: {reason}")
    if not (warnings or errors or "check" in markers) and _has_lost_check(text, masked):
        warnings.append("[check: ...] stays in the title: its brackets or backquotes do not pair up")
    return SplitLine("".join(kept).rstrip(), markers or None, tuple(errors), tuple(warnings))


def _plain_markers(run: str) -> dict[str, Any]:
    markers: dict[str, Any] = {}
    for marker in run[1:-1].split("] ["):
        name, _, value = marker.partition(": ")
        _set(markers, name, value.strip())
    return markers


def _has_lost_check(text: str, masked: str) -> bool:
    """A stray backquote in the title pairs with the command's first one, which puts the marker's name in code."""
    if _CHECK.search(masked):
        return "](" not in masked
    return text.endswith("`]") and bool(_CHECK.search(text))


def _set(markers: dict[str, Any], name: str, text: str) -> None:
    if not text:
        raise ValueError("give it a value")
    value = _READERS[name](text)
    if isinstance(value, tuple):
        markers.setdefault(name, []).extend(value)
    elif name not in markers:
        markers[name] = value
    elif markers[name] != value:
        raise ValueError(f"this line already has another {name}, so remove one")


def ends_in_marker(text: str) -> bool:
    if not text.endswith("]"):
        return False
    split = split_markers(text)
    return bool(split.markers or split.errors)


@lru_cache(maxsize=256)
def _why_not_a_marker(name: str) -> str | None:
    """Why a bracket that was probably meant as a marker is not one."""
    if name in _READERS:
        return "markers count only at the end, so move it there"
    meant = _SYNONYMS.get(name) or next(iter(get_close_matches(name, _READERS, n=1, cutoff=0.75)), None)
    return meant and f"did you mean [{meant}: ...]?"
