"""Tasks as list items with checkboxes."""

from collections.abc import Iterator

from planloader.strategies.reading import Reading
from planloader.strategies.sections import is_bucket, name_of
from planloader.strategies.survey import Survey, has_task_label, is_check_section, is_criterion, is_in_a_phase
from planloader.syntax.outline import Node


def task_boxes(survey: Survey) -> Reading:
    """The boxes that are not steps or checks, plus Task headings, which become groups if they hold such boxes."""
    labelled = survey.labelled_boxes
    plain = [
        box
        for box in survey.visible(survey.boxes)
        if not (has_task_label(box) or _is_step(survey, box) or is_criterion(box))
    ]
    steps = sum(box in survey.inside_tasks for box in survey.boxes) if survey.task_headings else 0
    named = sum(box.label.role == "task" for box in labelled)
    if max(named, len(survey.task_headings) + steps) > len(plain):
        plain = list(_among_labelled(plain, labelled))
    elif len(labelled) > len(plain) or survey.task_headings:
        beside_work = set(_among_labelled(plain, labelled))
        plain = [box for box in plain if box in beside_work or not is_check_section(box.parent)]
    elif survey.numbered and all(is_check_section(box.parent) for box in plain):
        plain = []
    boxes = labelled + plain
    return _from_boxes(boxes and boxes + survey.task_headings + survey.marked_items())


def success_criteria(survey: Survey) -> Reading:
    """The boxes under each phase's "Success Criteria", which some plans use in place of tasks."""
    criteria = [box for box in survey.boxes if name_of(survey.hidden.get(box, "")) == "success criteria"]
    return _from_boxes([box for box in criteria if is_in_a_phase(box)])


def all_boxes(survey: Survey) -> Reading:
    """Every box, even in hidden sections."""
    return _from_boxes(survey.boxes)


def _from_boxes(nodes: list[Node]) -> Reading:
    return Reading("boxes", "checkboxes", nodes)


def _is_step(survey: Survey, box: Node) -> bool:
    """Whether a box is part of a task. A top-level "Step 1" in a file without numbered headings is not."""
    if box.label.role == "step" and (survey.numbered or box.parent.kind == "item"):
        return True
    return box in survey.inside_tasks


def _among_labelled(plain: list[Node], labelled: list[Node]) -> Iterator[Node]:
    """The plain boxes beside or under labelled ones, or in a section such as "Phase 2" or "High priority"."""
    work = {box.parent for box in labelled} | set(labelled)
    for box in plain:
        section = box.parent.label
        if box.parent in work or (labelled and (section.is_labelled or is_bucket(section.title))):
            work.add(box)
            yield box
