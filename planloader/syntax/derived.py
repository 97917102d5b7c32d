"""What a plan may say of the file that it was derived from: its name, each task's lines, and the lines left out."""

import re
from typing import Literal, NamedTuple, cast

from planloader.syntax.front_matter import read_front_matter

Lines = tuple[tuple[int, int], ...]
"""Ranges of lines, each with its first and its last."""

# Other plans keep "[from: Ada]" in their titles, so the marker is read under a name that only this file gives it.
FROM = "from lines"
_FROM = re.compile(r"(?i)(?<![\\`])\[ *+from *+(?=[:：=])")
_RANGE = r"L?(\d{1,9})(?: *+(?:[-–—]|\.\.|to) *+L?(\d{1,9}))?+(?!\w)"
_RANGES = re.compile(rf"(?i)(?:lines? *+)?{_RANGE}(?:(?: *+, *+| and ){_RANGE})*+")
_LEFT_OUT = re.compile(r"(?i)[\s>*+_<!-]*+left[ _-]out\b[\s*_:]*+")
_SECTION = re.compile(r"(?i)#++ *+left[ -]out\W*+")
_ENTRY = re.compile(r"(?:[-*+]|\d++[.)]) ++")
_REMARK = re.compile(r"(?i)(?:[-*+] )?[*_]*+(deferred|disputed|nothing left)[*_]*+:[\s*_]*+")
_TASK_MARKER = re.compile(r"(?i)\[ *+(?:id|from) *+:")


class LeftOut(NamedTuple):
    line: int
    source_lines: Lines
    reason: str


RemarkKind = Literal["deferred", "disputed", "nothing left"]


class Remark(NamedTuple):
    """A line for the user, such as "Deferred: 12-14 (why)". It need not name lines."""

    kind: RemarkKind
    line: int
    source_lines: Lines
    reason: str


def read_lines(value: str) -> Lines:
    if not _RANGES.fullmatch(value):
        raise ValueError("give line numbers, such as 12-30, 60")
    return tuple((int(first), int(last or first)) for first, last in re.findall(_RANGE, value, re.I))


def write_lines(lines: Lines) -> str:
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in lines)


def own_value(text: str, key: str) -> str | None:
    """A value in the front matter, without any quotes."""
    value = (read_front_matter(text).value(key) or "").strip()
    if value[:1] in ("'", '"') and value[0] == value[-1]:
        value = value[1:-1]
    return value or None


def source_of(text: str) -> str | None:
    """The file that a plan was derived from.

    Other tools write `source:` too, so it counts only beside `source-version:` or a `[from: ...]` marker.
    """
    source = own_value(text, "source")
    return source if source and (own_value(text, "source-version") or _FROM.search(text)) else None


def is_planned(text: str) -> bool:
    """Whether it is an answer to a request of `jetpack plan`. One for a goal has no source to tell that by."""
    return bool(source_of(text)) or own_value(text, "planned-by") == "jetpack"


def for_the_reader(text: str) -> str:
    """A derived plan as the reader takes it. No line changes its number."""
    lines, _ = split_left_out(text)
    for remark in remarks(text):
        lines[remark.line - 1] = ""
    return "\n".join(_FROM.sub(f"[{FROM}", line) if line.rstrip().endswith("]") else line for line in lines)


def remarks(text: str) -> list[Remark]:
    """Only lines at the margin count, since an indented one belongs to a task's description."""
    found = []
    body = read_front_matter(text).end
    has_source = bool(own_value(text, "source"))
    for number, line in enumerate(text.split("\n")[body:], body + 1):
        opening = _REMARK.match(line)
        if opening and not _TASK_MARKER.search(line):
            rest = line[opening.end() :]
            ranges = _RANGES.match(rest) if has_source else None
            reason = _reason(rest[ranges.end() :] if ranges else rest)
            kind = cast(RemarkKind, opening[1].lower())
            found.append(Remark(kind, number, read_lines(ranges[0]) if ranges else (), reason))
    return found


def _reason(text: str) -> str:
    reason = text.lstrip(" \t:;,.-–—)]*`").rstrip(" \t.->")
    return reason[1:-1] if reason.startswith("(") and reason.endswith(")") else reason


def split_left_out(text: str) -> tuple[list[str], list[LeftOut]]:
    """Blanks and returns each line such as "Left out: 12-14 (why)", and each under a heading of that name."""
    lines = text.split("\n")
    found = []
    in_section = False
    for index, line in enumerate(lines):
        if line.startswith("#"):
            in_section = bool(_SECTION.fullmatch(line))
        opening = _LEFT_OUT.match(line) or (_ENTRY.match(line) if in_section else None)
        if opening and (in_section or not _TASK_MARKER.search(line)):
            rest = line[opening.end() :]
            marker = _FROM.search(rest)
            ranges = _RANGES.search(rest, marker.end()) if marker else _RANGES.match(rest.lstrip("[(*`"))
            if ranges:
                found.append(LeftOut(index + 1, read_lines(ranges[0]), _reason(ranges.string[ranges.end() :])))
                lines[index] = ""
        if in_section:
            lines[index] = ""
    return lines, found
