"""Tasks as list items with checkboxes."""

from collections import defaultdict
from collections.abc import Iterator

from planloader.strategies.reading import Evidence, Reading, about
from planloader.strategies.sections import is_named, kinds_of, sorts_tasks
from planloader.strategies.survey import (
    Survey,
    ancestors,
    descendants,
    has_task_label,
    is_check_section,
    is_criterion,
    section_of,
)
from planloader.syntax.outline import Node


def read(survey: Survey) -> Reading | None:
    """The boxes that are not steps, checks or a summary. Task headings become groups if they hold such boxes."""
    repeats = survey.repeats.of
    summaries = {node.parent for node in repeats if node.has_box}
    boxes = [box for box in survey.boxes if box.parent not in summaries] if summaries else survey.boxes
    labelled = [box for box in survey.labelled_boxes if box.parent not in summaries]
    plain = survey.visible(
        box for box in boxes if not (has_task_label(box) or _is_step(survey, box) or is_criterion(box))
    )
    plain = _without_checklists(survey, plain, labelled) if plain else []
    if not (labelled or plain):
        # As a last resort, even the boxes of steps and summaries count as tasks.
        return Reading(survey, "checkboxes", Evidence.LISTED, survey.boxes) if survey.everywhere else None
    nodes = labelled + plain + [heading for heading in survey.task_headings if heading not in repeats]
    # If only some of the labelled boxes have a heading that repeats them, that heading takes the box's place.
    if labelled:
        nodes += (repeats[box] for box in survey.labelled_boxes if box in repeats)
    if len(labelled) >= len(plain) or survey.task_headings:
        return Reading(survey, "checkboxes", Evidence.NAMED, nodes, is_explicit=True)
    bare = list(_sections_without_boxes(survey, nodes))
    doubts = [about(heading, "has no boxes, so it is read as one task") for heading in bare]
    evidence = _evidence(survey, plain)
    return Reading(survey, "checkboxes", evidence, nodes + bare, doubts, is_explicit=evidence is Evidence.TRACKED)


def _evidence(survey: Survey, boxes: list[Node]) -> Evidence:
    """Boxes in a work section, or in several sections, are strong evidence. A lone checklist may be for review."""
    sections = set(map(section_of, boxes))
    work = {node for node in sections if node.label.is_labelled or not is_named(node, "checks", "criteria", "notes")}
    if not work:
        return Evidence.LISTED
    beside = {
        node for node in survey.headings[1:] if is_check_section(node) or is_named(node, "background", "reasoning")
    }
    beside |= descendants(beside, survey.headings)
    return Evidence.TRACKED if work & _planned(survey) or len(work - beside) > 1 else Evidence.NUMBERED


def _planned(survey: Survey) -> set[Node]:
    """The work sections and the numbered headings, with their subheadings."""
    return {*survey.work_sections, *survey.numbered, *descendants(set(survey.numbered), survey.headings)}


def _is_step(survey: Survey, box: Node) -> bool:
    """Whether a box is part of a task. A top-level "Step 1" in a file without numbered headings is not."""
    if box.label.role == "step" and (survey.numbered or box.parent.kind == "item"):
        return True
    return box in survey.inside_tasks


def _without_checklists(survey: Survey, plain: list[Node], labelled: list[Node]) -> list[Node]:
    """Leave out the plain boxes that stand apart from the work, in a file that has better signs of it."""
    steps = sum(box in survey.inside_tasks for box in survey.boxes) if survey.task_headings else 0
    named = sum(box.label.role == "task" for box in labelled)
    beside_work = list(_among_labelled(plain, labelled))
    if max(named, len(survey.task_headings) + steps) > len(plain):
        return beside_work
    if len(labelled) > len(plain) or survey.task_headings:
        kept = set(beside_work)
        if not labelled and len(survey.task_headings) > 1 and _evidence(survey, plain) < Evidence.TRACKED:
            return []
        return [box for box in plain if box in kept or not is_check_section(box.parent)]
    planned = _planned(survey)
    closing = {node for node in survey.headings[1:] if node not in planned and "summary" in kinds_of(node.label.title)}
    closing |= descendants(closing, survey.headings) - planned
    work = [box for box in plain if section_of(box) not in closing]
    return work if sum(section_of(box) in planned for box in work) > 1 else plain


def _among_labelled(plain: list[Node], labelled: list[Node]) -> Iterator[Node]:
    """The plain boxes beside or under labelled ones, or in a section such as "Phase 2" or "High priority"."""
    if not labelled:
        return
    work = {box.parent for box in labelled} | set(labelled)
    for box in plain:
        if box.parent in work or box.parent.label.is_labelled or sorts_tasks(box.parent):
            work.add(box)
            yield box


def _sections_without_boxes(survey: Survey, boxes: list[Node]) -> Iterator[Node]:
    """The numbered headings that have text but no boxes, in a series whose other headings have boxes."""
    holders = ancestors(boxes)
    series = defaultdict(list)
    for heading in survey.visible(survey.numbered):
        if heading not in survey.repeats.of and (heading.label.role or not survey.has_chapters):
            series[heading.parent, heading.label.role].append(heading)
    for (parent, role), headings in series.items():
        with_boxes = sum(heading in holders for heading in headings)
        is_dotted = "." in (headings[0].label.number or "")
        is_work = role not in (None, "topic") or parent.label.role or is_dotted or 2 * with_boxes > len(headings)
        has_boxes_nearby = with_boxes or (parent.label.role and parent in holders)
        if not (is_work and has_boxes_nearby):
            continue
        for heading in headings:
            has_text = any(map(str.strip, survey.outline.lines[heading.body : heading.end]))
            is_remark = not role and is_named(heading, "notes", "ruled_out", "criteria", "background", "reasoning")
            if heading not in holders and has_text and not is_remark and "later" not in kinds_of(heading.label.title):
                holders.add(heading)
                yield heading
