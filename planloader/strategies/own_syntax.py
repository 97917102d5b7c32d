"""Tasks as list items in jetpack's own syntax, which docs/plans.md describes."""

from planloader.strategies import bullets, fields
from planloader.strategies.reading import Reading
from planloader.strategies.sections import (
    hidden_nodes,
    is_bucket,
    is_commentary,
    is_never_work,
    is_not_work,
    is_remark,
    name_of,
    priority_of,
)
from planloader.strategies.survey import Survey
from planloader.syntax.fields import is_field

_INTRODUCTION_LINES = 12


def list_items(survey: Survey) -> Reading:
    """The top-level items, if the file is in our syntax or the caller asked for bullets.

    In such a file, a section such as "Files" may well hold tasks. So this narrows `survey.hidden`, for the
    strategies that follow too, and narrows it further if the file has our markers.
    """
    if not (survey.leaves == "bullets" or survey.outline.exact or _is_own_syntax(survey)):
        return bullets.from_items(survey, [])
    if survey.hidden and not all(item.has_box for item in survey.visible(survey.top_level)):
        is_marked = any(node.label.markers for node in survey.outline.nodes) and _has_only_an_introduction(survey)
        survey.hidden = hidden_nodes(survey.outline, only=is_never_work if is_marked else is_remark)
    return bullets.from_items(survey, survey.visible(survey.top_level))


def _is_own_syntax(survey: Survey) -> bool:
    """Whether the file shows no sign of another tool, and has either our markers or almost no prose."""
    items = survey.visible(survey.top_level)
    if survey.labelled_boxes or any(box.label.role == "step" for box in survey.boxes):
        return False
    if any(item.label.markers and not item.has_box for item in items):
        return True
    if any(is_field(item.text) and item.parent.label.is_labelled for item in items):
        return False
    if fields.headings_with_fields(survey).nodes:
        return False
    if any(heading.label.tags for heading in survey.numbered) or survey.status_headings:
        return False
    if any(heading.label.markers for heading in survey.headings) and not survey.task_headings:
        return True
    if survey.has_verification and bullets.steps_in_work_sections(survey):
        return False
    return not (survey.boxes and _plain_bullets_are_remarks(survey)) and _has_only_an_introduction(survey)


def _plain_bullets_are_remarks(survey: Survey) -> bool:
    """Whether the boxes are the work, and plain bullets appear only in sections such as "Project state"."""
    items = survey.items_outside_background()
    boxed = {item.parent for item in items if item.has_box}
    plain = {item.parent for item in items if not item.has_box}
    is_a_board = any(priority_of(section.label.title) for section in boxed)
    return not any(
        section in boxed
        or section.label.is_labelled
        or is_bucket(section.label.title)
        or not (is_a_board or is_commentary(section.label.title))
        for section in plain
    )


def _has_only_an_introduction(survey: Survey) -> bool:
    """Whether the only prose is a few lines under the title, and not under a heading such as "Context"."""
    prose, limit = survey.outline.prose, len(survey.outline.lines)
    for place, heading in enumerate(survey.headings[:2]):
        is_section = heading.level > 1 and (heading.label.is_labelled or is_not_work(name_of(heading.label.title)))
        if place or is_section:
            limit = min(limit, heading.start)
    is_brief = sum(map(len, prose)) <= _INTRODUCTION_LINES
    return is_brief and not survey.outline.tables and all(span.start < limit for span in prose)
