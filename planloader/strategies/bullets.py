"""Tasks as list items, with or without boxes, in files that are not in our own syntax."""

import re

from planloader.strategies.reading import Reading
from planloader.strategies.sections import name_of
from planloader.strategies.survey import Survey, is_marked
from planloader.syntax.fields import is_field
from planloader.syntax.outline import Node

_ORDER = re.compile(r"(?:\w+ )?(?:implementation|execution) order|order of (?:work|implementation|operations)")


def listed_steps(survey: Survey) -> Reading:
    """The list under a heading such as "Steps", or else the numbered list under "Implementation order"."""
    return from_items(survey, steps_in_work_sections(survey) or _implementation_order(survey))


def outside_background(survey: Survey) -> Reading:
    """The visible top-level items, except fields and those under headings such as "Goals"."""
    return from_items(survey, [item for item in survey.items_outside_background() if not is_field(item.text)])


def in_file_lists(survey: Survey) -> Reading:
    """The items under a heading such as "Files to modify"."""
    return from_items(survey, [item for item in survey.top_level if survey.is_hidden_by("files", item)])


def all_top_level(survey: Survey) -> Reading:
    """Every top-level item, even in hidden sections."""
    return from_items(survey, survey.top_level)


def from_items(survey: Survey, top_level: list[Node]) -> Reading:
    """A reading of these items, plus all nested items that are tasks and all headings with a `[kind: ...]`."""
    if not top_level:
        return Reading("bullets", "list items", [])
    subtasks = survey.visible(
        item
        for item in survey.items
        # A child that is indented like its parent was nested by its number, as 1.1 is under 1.
        if item.parent.kind == "item"
        and (item.has_box or is_marked(item) or (item.label.number and item.level == item.parent.level))
    )
    declared = [node for node in survey.headings if "kind" in (node.label.markers or ())]
    return Reading("bullets", "list items", top_level + subtasks + declared)


def steps_in_work_sections(survey: Survey) -> list[Node]:
    """The items under "Steps" or "Changes", if they are mostly numbered or the plan has a Verification section.

    Without either sign, the file may be a plain to-do list, whose other sections hold tasks too.
    """
    items = [item for item in survey.visible(survey.top_level) if item.parent in survey.work_sections]
    ordered = {item.parent for item in items if item.ordinal}
    steps = [item for item in items if item.parent in ordered]
    if 2 * len(steps) >= len(items):
        return steps
    return items if survey.has_verification else []


def _implementation_order(survey: Survey) -> list[Node]:
    return [item for item in survey.top_level if item.ordinal and _ORDER.fullmatch(name_of(item.parent.label.title))]
