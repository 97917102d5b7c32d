"""Tasks as headings."""

from planloader.strategies.reading import Reading
from planloader.strategies.sections import is_background, is_bucket, is_introduction, is_not_work, name_of
from planloader.strategies.survey import Survey, descendants, is_check_section, is_in_a_phase
from planloader.syntax.fields import paths_in
from planloader.syntax.outline import Node

_NUMBERED = "numbered headings"
_LONGEST_PATH = 300


def task_headings(survey: Survey) -> Reading:
    """Headings such as "Task 3: Add a form"."""
    return _from_headings(survey, "Task headings", survey.task_headings)


def phases_in_chapters(survey: Survey) -> Reading:
    """Only the phases and steps, in a document whose other numbers are chapters, starting with "1. Overview"."""
    first = next(iter(survey.numbered), None)
    if first is None or first.label.role or not is_introduction(first.label.title):
        return _from_headings(survey, _NUMBERED, [])
    phases = [heading for heading in survey.visible(survey.numbered) if heading.label.role]
    inside = [heading for heading in survey.numbered if is_in_a_phase(heading)]
    return _from_headings(survey, _NUMBERED, phases + inside if len(phases) > 1 else [])


def numbered_work(survey: Survey) -> Reading:
    """The visible numbered headings, except a separate series that lists something else, such as problems."""
    numbered = survey.visible(survey.numbered)
    if len(numbered) == 1 and numbered[0].label.number not in ("0", "1", "A"):
        return _from_headings(survey, _NUMBERED, [])
    steps = {heading for heading in numbered if heading.label.role in ("step", "phase")}
    firsts = {heading.parent: heading for heading in reversed(numbered)}
    others = {section for section, first in firsts.items() if _starts_a_series(first)}
    others = others and others - survey.work_sections - {step.parent for step in steps}
    if others and len(steps) < 2 and survey.work_sections.isdisjoint(firsts):
        others = {section for section in others if is_background(section.label.title) or is_check_section(section)}
    skipped = descendants(others, survey.headings) - steps
    work = [heading for heading in numbered if heading not in skipped] or numbered
    return _from_headings(survey, _NUMBERED, work and work + survey.status_headings)


def with_status(survey: Survey) -> Reading:
    """Unnumbered headings with a Status or Priority line."""
    return _from_headings(survey, "headings with fields", survey.status_headings)


def numbered_in_file_lists(survey: Survey) -> Reading:
    """The numbered headings under one such as "Files to modify"."""
    return _from_headings(survey, _NUMBERED, [node for node in survey.numbered if survey.is_hidden_by("files", node)])


def paths_in_work_sections(survey: Survey) -> Reading:
    """The subheadings of a section such as "Changes", if one of them names a file."""
    return _naming_files(survey, survey.work_sections)


def paths_in_file_lists(survey: Survey) -> Reading:
    """The subheadings of a section such as "Files to modify", if one of them names a file."""
    return _naming_files(survey, {heading for heading in survey.headings if survey.is_hidden_by("files", heading)})


def with_label_words(survey: Survey) -> Reading:
    """Headings that open with a word such as "Phase" or "Step", even in hidden sections."""
    return _from_headings(survey, _NUMBERED, [heading for heading in survey.numbered if heading.label.role])


def all_numbered(survey: Survey) -> Reading:
    """Every numbered heading, even in hidden sections."""
    return _from_headings(survey, _NUMBERED, survey.numbered)


def todo_entries(survey: Survey) -> Reading:
    """In a file titled TODO, the headings right under the title or under one such as "High priority"."""
    if not survey.headings or "todo" not in name_of(survey.headings[0].label.title).split():
        return _from_headings(survey, "headings", [])
    candidates = (node for node in survey.visible(survey.headings[1:]) if not is_bucket(node.label.title))
    entries = [node for node in candidates if node.parent is survey.headings[0] or is_bucket(node.parent.label.title)]
    return _from_headings(survey, "headings", entries)


def all_on_request(survey: Survey) -> Reading:
    """Every visible heading, but only if the caller asked for headings."""
    return Reading("headings", "headings", survey.visible(survey.headings) if survey.leaves == "headings" else [])


def bold_title_lines(survey: Survey) -> set[int]:
    """The lines such as "**1. Add a form**" to read as headings, if nothing else in the file marks its tasks."""
    outline = survey.outline
    if not outline.bold_titles or outline.exact or survey.numbered or survey.visible(survey.boxes):
        return set()
    lines = {line for line, section in outline.bold_titles.items() if section in survey.work_sections}
    return lines if len(lines) > 1 and not any(node.label.markers for node in outline.nodes) else set()


def _from_headings(survey: Survey, name: str, headings: list[Node]) -> Reading:
    return Reading("headings", name, headings and headings + survey.marked_items())


def _naming_files(survey: Survey, sections: set[Node]) -> Reading:
    inside = [node for node in survey.headings if node.parent in sections]
    parents = {node.parent for node in inside if any(paths_in(node.label.title[:_LONGEST_PATH]))}
    found = [node for node in inside if node.parent in parents and not is_not_work(name_of(node.label.title))]
    return _from_headings(survey, "headings that name files", found)


def _starts_a_series(first: Node) -> bool:
    """Whether a heading such as "1." or "Issue A" starts a new series, in an unnumbered section outside any phase."""
    section = first.parent
    is_apart = section.level > 1 and not section.label.is_labelled and not is_in_a_phase(section)
    return is_apart and first.label.role in (None, "topic") and first.label.number in ("1", "A")
