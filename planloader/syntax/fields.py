"""Other tools' fields, such as `**Priority**: High`, in a description, a subheading or a table's column."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from planloader.syntax.blocks import BULLET
from planloader.syntax.inline import name_of, undecorate
from planloader.syntax.labels import WORD, Label
from planloader.syntax.markers import PRIORITIES, minutes, split_list

FOREIGN_PRIORITIES = PRIORITIES | {"urgent": "critical", "normal": "medium", "p3": "low", "p4": "low"}
_NAMES = {
    "after": "dependenc(?:ies|y)|depends(?: on)?|deps?|blocked by|predecessors?|prereq(?:uisite)?s?|requires",
    "priority": "priority|prio",
    "skills": "(?:required )?skills?",
    "estimate": "estimated?(?: time| effort)?|est|time|effort|duration",
    "files": r"(?:new |key |target |affected )?file(?:s|\(s\))?"
    r"(?: (?:to )?(?:create|modif|change|touch|edit)\w{0,3})?",
    "assignee": "assignee|owner",
    "status": "status|statut|stato|estado|статус|状态|狀態|状態|ステータス|상태",
    "id": "id",
    "type": "type",
}
_NAME = re.compile("|".join(f"(?P<{field}>{names})" for field, names in _NAMES.items()))
_ANY_NAME = "|".join(_NAMES.values())
# In lower case, "status: done" is likelier to describe a record than the task.
_FIELD = re.compile(rf"\s*+(?:{BULLET}\s++)?([*_]*+)(?=[A-Z]|dep)((?i:{_ANY_NAME}))[*_]*+\s?[:：][*_]*+")
_FIELD_HEADING = re.compile(rf"\s*+#++\s++({_ANY_NAME})(?::|\s++(?=\S++\s*+$)|\s*+$)", re.I)
# Matches the sentence "Depends on T3", but not "Depends on 2 services" or "nothing depends on T3".
_DEPENDENCY_SENTENCE = re.compile(
    rf"(?:^\s*+(?:{BULLET}\s++)?|\.\s)[*_]*+(?:Depends on|Blocked by)[*_]*+ "
    rf"((?:(?i:{WORD})s? [A-Z#-]{{0,12}}+|[A-Z#-]{{1,12}}+|\d++\.)\d.*)"
)
_LIST_LINE = re.compile(rf"\s*+{BULLET}\s")
_DONE = re.compile(
    r"\W*?(?:[✅✓✔☑]|\[x\]|(?:done|completed?|closed|merged|shipped|finished|implemented|fixed|resolved|verified"
    r"|已?完成|完了|완료|erledigt|terminé|fait|hecho|completad[oa]|concluíd[oa]|feito|fatto|готово)\b"
    r"(?! (?!in |on |via )[a-z]))",
    re.I,
)
_STATUS = re.compile(r"[>*_ -]*+[Ss]tatus[*_]*+:\W*?(?=\w)(.*)")
_BEADS_PRIORITIES = {"0": "critical", "1": "high", "2": "medium", "3": "low", "4": "low"}

_IN_WORD = r"[^\s`,;|*\"'<>（），、：；。]"
_TOKEN = re.compile(rf"{_IN_WORD}++")
_PATH = re.compile(r"(?:\./|/(?=[^/]++$))?((?:[\w@.()\[\]$+-]++/)*+)([\w@.\[\]$+-]++)(?::[\d:,–-]*+|#L[\dL-]++)?")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,9}$")
# Without a folder, only these tell a file from a name such as `os.path`.
_FILE_NAME = re.compile(
    r"(?![A-Z][a-z]++\.js$).+\.(?:py|[cm]?[jt]sx?|json|md|ya?ml|toml|html|s?css|go|rs|rb|java|kt|swift|c|h"
    r"|cpp|cs|php|sh|sql|vue|svelte|dart|exs?|txt|xml|ini|cfg|tf|proto|prisma)"
    r"|Makefile|Dockerfile|\.gitignore|\.env(?:\.\w+)?"
)
_LINK_TARGET = re.compile(r"\]\([^()]*+\)")
_BACKSLASH = re.compile(r"\\(?=\w)")
_ONLY_READ = re.compile(r"\W*+(?:read|reference|see)\W{0,2}:", re.I)
_ONLY_LOOKS = re.compile(
    r"(?:run|read|review|verify|validate|confirm|check|inspect|study|investigate)\s"
    r"(?!.*\b(?:and|then|&)\s(?:add|update|fix|write|create|remove|change|document|record)\b)",
    re.I,
)
_POINTS_AT = re.compile(
    r"[ (](?:[Pp]er|[Ss]ee|like|following|using|against|matching|mirroring|(?:based|model+ed) on"
    r"|(?:according|similar) to|(?:as|[Pp]rotocol|pattern|described|defined|documented|specified|listed) in)"
    r":? (?:the )?\S++"
)


class Field(NamedTuple):
    name: str
    """A key of `_NAMES`."""
    value: str
    line: int
    aside: bool = False
    """True for `_Depends: 1.2_` and sentences, which add to the implied order and do not replace it."""
    prerequisite: bool = False
    """True for `Prerequisites: ...`, which as often names tools or knowledge, and so says nothing of other items."""


def field_name(text: str) -> str | None:
    found = _NAME.fullmatch(name_of(text))
    return found and found.lastgroup


def is_field(text: str) -> bool:
    """Whether a bullet is a field. "Status: show a badge" could as well be a task."""
    found = _FIELD.match(text) if ":" in text else None
    return found is not None and (bool(found[1]) or field_name(found[2]) not in ("status", "type", "id"))


def is_status_or_priority(text: str) -> bool:
    found = _FIELD.match(text) if ":" in text else None
    return found is not None and field_name(found[2]) in ("status", "priority") and is_field(text)


def says_done(line: str) -> bool:
    found = _STATUS.match(line)
    return bool(found and _DONE.match(undecorate(found[1].strip("*_ ")[:80])))


def read_fields(lines: list[tuple[int, str]]) -> Iterator[Field]:
    """The fields in (line number, text) pairs. A field with no value on its line takes the lines or list below."""
    awaiting: Field | None = None
    under_heading = False
    indent = -1
    for line, text in lines:
        if heading := _FIELD_HEADING.match(text):
            awaiting = _field(heading[1], "", line)
            under_heading = True
            text = text[heading.end() :]
        elif text.lstrip().startswith(("#", "---")):
            awaiting = None
        elif _FIELD.match(text) and not (awaiting and _is_listed(text, indent)):
            fields = list(_fields_on(text, line))
            yield from (field for field in fields if field.value)
            awaiting = None if fields[-1].value else fields[-1]
            under_heading = False
            indent = _indent(text) if _LIST_LINE.match(text) else -1
            continue
        elif text.strip() and not under_heading and not _is_listed(text, indent):
            awaiting = None
        if not awaiting:
            yield from dependency_sentences(text, line)
        if awaiting and text.strip():
            if bullet := _LIST_LINE.match(text):
                text = text[bullet.end() :]
            yield awaiting._replace(value=text.strip(), line=line)


def dependency_sentences(text: str, line: int) -> Iterator[Field]:
    if "Depends on" not in text and "Blocked by" not in text:
        return
    if found := _DEPENDENCY_SENTENCE.search(text):
        yield Field("after", found[1], line, aside=True)


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _is_listed(text: str, indent: int) -> bool:
    return bool(_LIST_LINE.match(text)) and _indent(text) > indent


def _fields_on(text: str, line: int) -> Iterator[Field]:
    for part in text.replace(" · ", " | ").split(" | "):
        if found := _FIELD.match(part):
            value = part[found.end() :].strip().removesuffix(found[1]).strip()
            yield _field(found[2], value, line, italic=len(found[1]) == 1)


def _field(name: str, value: str, line: int, italic: bool = False) -> Field:
    is_prerequisite = not name.lower().startswith(("dep", "blocked"))
    return Field(field_name(name) or "", value, line, aside=italic, prerequisite=is_prerequisite)


def apply_field(label: Label, field: Field, *, beads: bool = False) -> None:
    """Tag the label with a field's value. A value that is not understood stays only in the description."""
    value = undecorate(field.value)
    word = name_of(value).partition(" ")[0]
    if field.name == "priority":
        number = word.removeprefix("p") if beads else word
        if priority := _BEADS_PRIORITIES.get(number) or FOREIGN_PRIORITIES.get(word):
            label.tag("priority", priority)
    elif field.name == "skills" and word not in ("", "none"):
        label.tag("skills", [skill.strip("`") for skill in split_list(value)])
    elif field.name == "estimate" and not value.isdigit():  # A bare number may be points or hours.
        with suppress(ValueError):
            label.tag("estimate", minutes(value.lstrip("~")))
    elif field.name == "assignee" and word in ("human", "llm"):
        label.tag("assignee", word)
    elif field.name == "status":
        label.has_status = True
        label.done |= bool(_DONE.match(value[:80]))
    elif field.name == "id" and beads:
        label.number = label.number or value.strip("`")


def changed_by(title: str) -> list[str]:
    """The files in a task's title, but for those that it only runs, reads or points at."""
    return [] if _ONLY_LOOKS.match(title) else list(paths_in(_POINTS_AT.sub("", title)))


def paths_in(text: str) -> Iterator[str]:
    """The files that a title or a Files field names, without line numbers or the addresses of links."""
    if _ONLY_READ.match(text):
        return
    if "](" in text:
        text = _LINK_TARGET.sub(" ", text)
    tokens = [token for word in text.split() if "." in word or "file" in word for token in _TOKEN.findall(word)]
    for token in tokens:
        if "\\" in token:
            token = _BACKSLASH.sub("/", token.replace("\\_", "_"))
        if path := _PATH.fullmatch(token.lstrip("([").rstrip(".:)]_")):
            folder, name = path.groups()
            if (folder and _EXTENSION.search(name[-11:])) or _FILE_NAME.fullmatch(name):
                yield folder + name
