"""Tasks in jetpack's own syntax. docs/plans.md promises these readings, so no guess may alter them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from planloader.plan import Doubt
from planloader.strategies import fields, lists
from planloader.strategies.reading import Evidence, Reading, about
from planloader.strategies.sections import Kind, hidden_nodes, is_named, priority_of, sorts_tasks
from planloader.strategies.survey import Survey, is_criterion, is_marked, shows_own_syntax
from planloader.syntax.fields import is_field
from planloader.syntax.inline import name_of
from planloader.syntax.outline import Node

_INTRODUCTION_LINES = 12
_PATH_OR_ORDER = re.compile(r"`|\S+\.[a-z]{1,4}\b|.{0,120}\b(?:depends? on|no dependencies)\b", re.I)


def read(survey: Survey) -> Reading | None:
    """Every top-level list item, and the nested ones that have a box or markers."""
    is_certain = survey.asked or survey.outline.exact
    if not is_certain and _has_labelled_boxes(survey):
        return None
    hidden, items = _outside(survey, _is_notes)
    if not (is_certain or _is_own_syntax(survey, items)):
        return None
    # Fewer sections are skipped if plain bullets are tasks: "Files" may then hold tasks too. In a file that uses our
    # markers and has little prose, so may "Notes".
    if hidden and not all(item.has_box for item in items):
        is_plain = survey.has_markers and _has_only_an_introduction(survey)
        hidden, items = _outside(survey, _is_never_work if is_plain else _is_remark)
    nodes = lists.with_subtasks(survey, items, hidden)
    doubts = [] if is_certain else list(_doubts(survey, items))
    return Reading(survey, "list items", _evidence(survey), nodes, doubts, is_explicit=True, own_syntax=True)


def read_marked(survey: Survey) -> Reading | None:
    """The items that have a box or markers, where plain bullets are only remarks."""
    if not survey.asked:
        if not survey.boxes or _has_labelled_boxes(survey) or survey.task_headings or fields.read(survey):
            return None
        if not (any(map(shows_own_syntax, survey.boxes)) or _is_only_lists(survey)):
            return None
    hidden, _ = _outside(survey, _is_notes)
    boxes = [box for box in survey.boxes if box not in hidden and not is_criterion(box)]
    doubts = [] if survey.asked else list(_doubts(survey, boxes))
    nodes = [*boxes, *filter(is_marked, survey.items)]
    return Reading(survey, "checkboxes", _evidence(survey), nodes, doubts, is_explicit=True, own_syntax=True)


def _evidence(survey: Survey) -> Evidence:
    """Our syntax says that what is under "Notes" is no task, so taking it for one is a last resort."""
    return Evidence.LISTED if survey.everywhere else Evidence.NAMED


def _outside(survey: Survey, hides: Callable[[Node, frozenset[Kind]], bool]) -> tuple[dict[Node, str], list[Node]]:
    """The nodes in the sections that `hides` picks, and the top-level items outside them."""
    hidden = {} if survey.everywhere else hidden_nodes(survey.outline, hides)
    if not hidden:
        return hidden, survey.top_level
    return hidden, [item for item in survey.top_level if item not in hidden]


def _is_notes(section: Node, kinds: frozenset[Kind]) -> bool:
    is_numbered = section.kind == "heading" and section.label.is_labelled
    return not is_numbered and not kinds.isdisjoint(("notes", "ruled_out"))


def _is_never_work(section: Node, kinds: frozenset[Kind]) -> bool:
    return _is_notes(section, kinds) and not kinds.isdisjoint(("never_work", "ruled_out"))


def _is_remark(section: Node, kinds: frozenset[Kind]) -> bool:
    """Whether its name, or a first line that is a path or a dependency, shows that a section holds no work."""
    if _is_never_work(section, kinds):
        return True
    if not _is_notes(section, kinds) or (section.kind == "heading" and section.level == 1):
        return False
    first = section.children[0] if section.children and section.lead is None else section
    return "remarks" in kinds or bool(_PATH_OR_ORDER.match(first.label.text))


def _has_labelled_boxes(survey: Survey) -> bool:
    return bool(survey.labelled_boxes) or any(box.label.role == "step" for box in survey.boxes)


def _is_own_syntax(survey: Survey, items: list[Node]) -> bool:
    """Whether the file shows no sign of another tool, and has either our markers or almost no prose."""
    if survey.has_markers and any(item.label.markers and not item.has_box for item in items):
        return True
    if any(item.parent.label.is_labelled and is_field(item.text) for item in items) or _has_fields(survey):
        return False
    if any(map(shows_own_syntax, survey.headings)) and not survey.task_headings:
        return True
    return _is_only_lists(survey) and not (survey.boxes and _plain_bullets_are_remarks(survey, items))


def _has_fields(survey: Survey) -> bool:
    return bool(fields.read(survey) or survey.status_headings or any(node.label.tags for node in survey.numbered))


def _is_only_lists(survey: Survey) -> bool:
    if not _has_only_an_introduction(survey) or _has_fields(survey):
        return False
    if lists.has_verification(survey) and not all(item.has_box for item in lists.in_work_sections(survey)):
        return False
    return survey.has_markers or not _lists_steps_of_tasks(survey)


def _lists_steps_of_tasks(survey: Survey) -> bool:
    """Whether the lists under Task headings are routines: a step recurs in most of them, or one is to commit."""
    steps = Counter(name_of(item.label.title) for task in survey.task_headings for item in task.children)
    often = max(2, len(survey.task_headings) / 2)
    return any(count >= often or name.partition(" ")[0] == "commit" for name, count in steps.items())


def _plain_bullets_are_remarks(survey: Survey, items: list[Node]) -> bool:
    """Whether the boxes are the work, and plain bullets appear only in sections such as "Project state"."""
    background = {heading for heading in survey.headings[1:] if is_named(heading, "background")}
    boxed = {item.parent for item in items if item.has_box} - background
    plain = {item.parent for item in items if not item.has_box} - background
    is_a_board = any(priority_of(section.label.title) for section in boxed)
    return not any(
        section in boxed
        or section.label.is_labelled
        or sorts_tasks(section)
        or not (is_a_board or is_named(section, "commentary"))
        for section in plain
    )


def _has_only_an_introduction(survey: Survey) -> bool:
    """Whether the only prose is a few lines under the title, and not under a heading such as "Context"."""
    prose = survey.outline.prose
    limit = len(survey.outline.lines)
    for place, heading in enumerate(survey.headings[:2]):
        if place or (heading.level > 1 and (heading.label.is_labelled or is_named(heading, "notes", "ruled_out"))):
            limit = min(limit, heading.start)
    is_brief = sum(map(len, prose)) <= _INTRODUCTION_LINES
    return is_brief and not survey.outline.tables and all(span.start < limit for span in prose)


def _doubts(survey: Survey, items: list[Node]) -> Iterator[Doubt]:
    """Doubts about lists that may not be tasks. A file with few markers may have been written for a person."""
    marked = [item for item in items if item.label.markers]
    if 2 * len(marked) >= len(items):
        return
    is_a_document = not _has_only_an_introduction(survey)
    if survey.has_markers and not is_a_document:
        return
    plain = {item.parent for item in items} - {item.parent for item in marked}
    for section in (heading for heading in survey.headings if heading in plain and not heading.label.markers):
        if section.label.role == "task" or (is_a_document and section.label.role == "step"):
            yield about(section, "has items that are each read as a task, but they may be steps of one")
        elif not section.label.is_labelled and section.level > 1:
            may_be_prose = is_a_document or (survey.outline.prose and not (survey.boxes or sorts_tasks(section)))
            is_beside_work = may_be_prose and survey.work_sections and section not in survey.work_sections
            if is_beside_work or is_named(section, "notes", "criteria", "summary", "background", "reasoning"):
                yield about(section, "has items that are read as tasks, but they may be remarks")
