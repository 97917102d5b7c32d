"""Tasks as headings whose subheadings are fields, such as "### Priority" in a beads file."""

import re

from planloader.strategies.reading import Evidence, Reading
from planloader.strategies.survey import Survey
from planloader.syntax.inline import name_of
from planloader.syntax.outline import Node

_KEY_FIELD = re.compile(
    r"priority(?: p?\d| critical| high| medium| low)?|type(?: bug| feature| task| epic| chore)?"
    r"|id(?: \S+-\S+)?"
)
_OTHER_FIELDS = {"description", "design", "acceptance criteria", "assignee", "labels", "dependencies"}


def read(survey: Survey) -> Reading | None:
    """Headings with a Priority, Type or ID subheading, and those of the same level that have other fields."""
    keyed = {heading.parent for heading in survey.headings if _is_key_field(heading)}
    levels = {heading.level for heading in keyed}
    peers = [heading for heading in survey.headings if heading.level in levels]
    tasks = [peer for peer in peers if peer in keyed or any(map(_is_other_field, peer.children))]
    # Half of the headings must have fields, or one "Type" subheading in a long design would count.
    if not tasks or 2 * len(tasks) < len(survey.visible(peers)):
        return None
    return Reading(survey, "headings with fields", Evidence.NAMED, tasks, is_explicit=True, backlog=True)


def _is_key_field(heading: Node) -> bool:
    is_bare = heading.parent.level > 1 and not heading.children
    return is_bare and bool(_KEY_FIELD.fullmatch(name_of(heading.label.title)))


def _is_other_field(node: Node) -> bool:
    return node.kind == "heading" and name_of(node.label.title) in _OTHER_FIELDS
