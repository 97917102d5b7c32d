"""Tasks as <task> elements, as GSD writes them. The text inside is seldom valid XML, so only the tags are read."""

import html
import re
from collections.abc import Iterator

from planloader.strategies.reading import Evidence, Reading
from planloader.strategies.survey import Survey
from planloader.syntax.automated import check_of
from planloader.syntax.fields import Field
from planloader.syntax.labels import Label, read_label
from planloader.syntax.outline import Node, Outline

_OPENING = re.compile(r"\s*+<task(?:\s[^<>]*+)?>")
_ATTRIBUTE = re.compile(r"""\s([\w-]++)=["']([^"']*+)""")
# A checkpoint has no name, but says what it is about.
_TITLES = ("name", "n", "title", "what-built", "decision", "action")


def read(survey: Survey) -> Reading | None:
    if survey.has_markers and not survey.asked:
        return None
    fields = {}
    for span in _elements(survey.outline):
        opening = survey.outline.lines[span.start]
        text = "\n".join(survey.outline.lines[span.start : span.stop])
        attributes = dict(_ATTRIBUTE.findall(opening.partition(">")[0]))
        title = next(filter(None, (_content(text, tag) for tag in _TITLES)), attributes.get("name", ""))
        if not title:
            continue
        label = read_label(html.unescape(title.partition("\n")[0]), heading=True)
        label.role = "task"
        if attributes.get("type", "").startswith("checkpoint"):
            label.tag("assignee", "human")
        else:
            _read_check(label, text)
        node = Node("heading", title, label, 2, span.start, span.start, span.stop)
        status = attributes.get("status") or _content(text, "status")
        fields[node] = [Field("files", _content(text, "files"), node.line), Field("status", status, node.line)]
    if not fields:
        return None
    outline = survey.outline.with_only(list(fields))
    return Reading(Survey(outline), "<task> elements", Evidence.NAMED, list(fields), is_explicit=True, fields=fields)


def _read_check(label: Label, text: str) -> None:
    try:
        label.tag("check", check_of(text))
    except ValueError as why:
        label.warnings += (f"this task's <automated> is not taken as its check: {why}",)


def _elements(outline: Outline) -> Iterator[range]:
    """The lines of each task, outside code fences and comments."""
    start = None
    for line, text in enumerate(outline.lines):
        if "task" not in text:
            continue
        if _OPENING.match(text) and line not in outline.quoted:
            start = line
        if start is not None and "</task>" in text:
            yield range(start, line + 1)
            start = None


def _content(text: str, tag: str) -> str:
    inside, closed, _ = text.partition(f"<{tag}>")[2].partition(f"</{tag}>")
    return inside.strip() if closed else ""
