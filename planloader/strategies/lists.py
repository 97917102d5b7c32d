"""Tasks as list items with no boxes, in a document that has other lists too."""

from collections.abc import Container

from planloader.strategies.reading import Evidence, Reading
from planloader.strategies.sections import is_named, title_over
from planloader.strategies.survey import Survey, ancestors, is_in_a_phase, is_marked
from planloader.syntax.fields import is_field
from planloader.syntax.inline import name_of
from planloader.syntax.outline import Node


def read(survey: Survey) -> Reading:
    evidence, items = _best_list(survey, [item for item in survey.top_level if item.label.title])
    return Reading(survey, "list items", evidence, with_subtasks(survey, items, survey.hidden))


def _best_list(survey: Survey, items: list[Node]) -> tuple[Evidence, list[Node]]:
    visible = survey.visible(items)
    named = [item for item in visible if item.label.role == "task" and item not in survey.repeats.of]
    if len(named) > max(len(survey.task_headings), 1) and not any(item in survey.asides for item in named):
        return Evidence.TRACKED, named
    tasks = [item for item in visible if _is_a_task_of_a_phase(survey, item)]
    if 2 * len(ancestors(tasks).intersection(survey.numbered)) > len(survey.numbered):
        return Evidence.TRACKED, tasks
    if steps := in_work_sections(survey):
        is_plain = any(is_named(section, "work", "files") for section in survey.work_sections)
        return Evidence.STEPS if is_plain else Evidence.NUMBERED, steps
    if steps := [item for item in items if item.ordinal and is_named(item.parent, "order")]:
        return Evidence.NUMBERED, steps
    if survey.everywhere:
        return Evidence.LISTED, [item for item in items if is_named(item.parent, "files")] or items
    background = {heading for heading in survey.headings[1:] if is_named(heading, "background")}
    plain = (item for item in visible if item.parent not in background and item not in survey.asides)
    return Evidence.LISTED, [item for item in plain if not is_field(item.text)]


def with_subtasks(survey: Survey, items: list[Node], hidden: Container[Node]) -> list[Node]:
    """These items, all nested items that are tasks, and all headings with a `[kind: ...]`."""
    if not items:
        return []
    subtasks = [
        item
        for item in survey.items
        # A child that is indented like its parent was nested by its number, as 1.1 is under 1.
        if item.parent.kind == "item"
        and (item.has_box or is_marked(item) or (item.label.number and item.level == item.parent.level))
        and item not in hidden
    ]
    return items + subtasks + [node for node in survey.headings if "kind" in (node.label.markers or ())]


def in_work_sections(survey: Survey) -> list[Node]:
    """The items under "Steps" or "Changes", if they are mostly numbered or the plan has a Verification section.

    Without either sign, the file may be a plain to-do list, whose other sections hold tasks too.
    """
    items = [item for item in survey.visible(survey.top_level) if item.parent in survey.work_sections]
    items = [item for item in items if item.label.title and item not in survey.asides]
    items = [item for item in items if not is_named(item.parent, "background", "checks")] or items
    ordered = {item.parent for item in items if item.ordinal}
    steps = [item for item in items if item.parent in ordered]
    if 2 * len(steps) >= len(items):
        return steps
    return items if has_verification(survey) else []


def has_verification(survey: Survey) -> bool:
    """Whether a section such as "Verification" says how to check the work."""
    plain = (node for node in survey.headings[1:] if not (node.label.is_labelled or node.label.markers))
    return any(is_named(node, "checks") and is_named(node, "notes") for node in plain)


def _is_a_task_of_a_phase(survey: Survey, item: Node) -> bool:
    """Whether the list that holds the item is captioned "Tasks", in a phase."""
    if not survey.numbered or not is_in_a_phase(item) or item in survey.inside_tasks:
        return False
    return name_of(title_over(survey.outline, item) or item.parent.label.title) == "tasks"
