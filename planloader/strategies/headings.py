"""Tasks as headings."""

import re
from collections import defaultdict

from planloader.strategies.reading import Evidence, Reading
from planloader.strategies.sections import is_named, kinds_of, sorts_tasks
from planloader.strategies.survey import Survey, ancestors, descendants, is_check_section, is_in_a_phase
from planloader.syntax.fields import paths_in, read_fields
from planloader.syntax.inline import name_of
from planloader.syntax.outline import Node

_LONGEST_PATH = 300
_WORD_AND_NUMBER = re.compile(r"\W*+([^\W\d]++) #?\d{1,3}(?::| [-–—] )")


def read(survey: Survey) -> Reading:
    if tasks := [heading for heading in survey.task_headings if heading not in survey.repeats.of]:
        return Reading(survey, "Task headings", Evidence.NAMED, tasks, is_explicit=True)
    if numbered := _numbered(survey):
        holders = ancestors(numbered)
        tasks = [heading for heading in numbered if heading not in holders]
        nodes = numbered + survey.status_headings
        return Reading(survey, "numbered headings", _evidence(survey, tasks), nodes)
    if survey.status_headings:
        return Reading(survey, "headings with fields", Evidence.STEPS, survey.status_headings)
    if parts := _parts_of_work_sections(survey):
        return Reading(survey, "headings in a section about the work", Evidence.STEPS, parts)
    if series := _series_by_any_word(survey):
        return Reading(survey, "numbered headings", Evidence.NUMBERED, series)
    if survey.everywhere and not survey.top_level:
        return Reading(survey, "headings", Evidence.LISTED, _todo_entries(survey), backlog=True)
    return Reading(survey, "headings", Evidence.LISTED, survey.visible(survey.headings) if survey.asked else [])


def _numbered(survey: Survey) -> list[Node]:
    """The numbered headings, except chapters and a separate series that lists something else, such as problems."""
    numbered = [node for node in survey.visible(survey.numbered) if node not in survey.repeats.of]
    main = [node for node in numbered if node not in survey.asides or is_in_a_phase(node.parent)]
    # Phases under a heading such as "Timeline" are skipped only if the work is also described elsewhere.
    is_set_out = any(node.label.role or node.parent in survey.work_sections for node in main)
    numbered = main if is_set_out else [node for node in numbered if node not in survey.asides or is_in_a_phase(node)]
    if survey.has_chapters:
        phases = [heading for heading in numbered if heading.label.role or is_in_a_phase(heading)]
        inside = [heading for heading in numbered if heading.parent in survey.work_sections]
        numbered = phases if len(phases) > 1 else inside or numbered
    if len(numbered) == 1 and numbered[0].label.number not in ("0", "1", "A") and not survey.everywhere:
        return []
    if survey.work_sections.intersection(heading.parent for heading in numbered):
        checks = {node for node in survey.headings[1:] if node not in survey.work_sections and is_check_section(node)}
        numbered = [heading for heading in numbered if heading.parent not in checks or is_in_a_phase(heading.parent)]
    steps = {heading for heading in numbered if heading.label.role in ("step", "phase")}
    firsts = {heading.parent: heading for heading in reversed(numbered)}
    others = {section for section, first in firsts.items() if _starts_a_series(first)}
    others -= {step.parent for step in steps}
    if others and len(steps) < 2:
        others -= survey.work_sections
    if others and len(steps) < 2 and survey.work_sections.isdisjoint(firsts):
        others = {section for section in others if is_named(section, "background") or is_check_section(section)}
    skipped = descendants(others, survey.headings) - steps
    return [heading for heading in numbered if heading not in skipped] or numbered


def _starts_a_series(first: Node) -> bool:
    """Whether a heading such as "1." or "Issue A" starts a new series, in an unnumbered section outside any phase."""
    section = first.parent
    is_apart = section.level > 1 and not section.label.is_labelled and not is_in_a_phase(section)
    return is_apart and first.label.role in (None, "topic") and first.label.number in ("1", "A")


def _evidence(survey: Survey, tasks: list[Node]) -> Evidence:
    """The evidence that most of the headings give. One with a status or dependencies, and no boxes, is a ticket."""
    holders = ancestors(survey.visible(survey.boxes))
    tickets = steps = 0
    for task in tasks:
        if task.label.role not in ("phase", "part") and task not in holders:
            fields = read_fields(survey.opening(task))
            if any(field.name in ("status", "after") for field in fields):
                tickets += 1
        is_a_step = task.label.role not in (None, "topic") or task.parent.label.role or is_in_a_phase(task)
        if is_a_step or task.parent in survey.work_sections:
            steps += 1
    if 2 * tickets > len(tasks) > 1:
        return Evidence.NAMED
    return Evidence.STEPS if 2 * steps > len(tasks) else Evidence.NUMBERED


def _parts_of_work_sections(survey: Survey) -> list[Node]:
    """The subheadings of a section such as "Changes", if one of them names a file or most have text under them."""
    inside = [node for node in survey.headings if node.parent in survey.work_sections]
    parts = [node for node in inside if not is_named(node, "notes", "ruled_out", "criteria", "reasoning")]
    naming = {node.parent for node in parts if any(paths_in(node.label.title[:_LONGEST_PATH]))}
    if naming:
        return [node for node in parts if node.parent in naming]
    parts = [node for node in parts if is_named(node.parent, "work") and not kinds_of(node.label.title)]
    return parts if _are_described(survey, parts) else []


def _series_by_any_word(survey: Survey) -> list[Node]:
    """Headings such as "Defect 1: ..." and "Defect 2: ...", whose word we do not know."""
    series = defaultdict(list)
    for heading in survey.visible(survey.headings[1:]):
        found = _WORD_AND_NUMBER.match(heading.label.title)
        if found and not is_named(heading, "choice"):
            series[found[1]].append(heading)
    longest: list[Node] = max(series.values(), key=len, default=[])
    return longest if _are_described(survey, longest) else []


def _are_described(survey: Survey, parts: list[Node]) -> bool:
    """Whether most of these headings have text under them, and none has steps or boxes."""
    starts = {span.start for span in survey.outline.prose}
    described = sum(not starts.isdisjoint(range(node.body, node.end)) for node in parts)
    has_steps = any(child.ordinal or child.has_box for node in parts for child in node.children)
    return 2 * described > len(parts) > 1 and not has_steps


def _todo_entries(survey: Survey) -> list[Node]:
    """In a file titled TODO, the headings right under the title or under one such as "High priority"."""
    if not survey.headings or "todo" not in name_of(survey.headings[0].label.title).split():
        return []
    title, *rest = survey.headings
    candidates = (node for node in rest if not sorts_tasks(node) and not is_named(node, "notes", "ruled_out"))
    return [node for node in candidates if node.parent is title or sorts_tasks(node.parent)]
