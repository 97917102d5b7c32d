"""Tasks as table rows."""

from itertools import groupby

from planloader.strategies.reading import Evidence, Reading
from planloader.strategies.survey import Survey, is_in_a_phase
from planloader.syntax.inline import name_of
from planloader.syntax.tables import TaskRow, says_tasks, task_rows


def read(survey: Survey) -> Reading | None:
    if not survey.outline.tables:
        return None
    rows = [row for row in survey.rows if _may_be_work(survey, row)]
    if with_ids := _with_ids(survey, rows):
        reading = _reading(survey, Evidence.NAMED, with_ids)
        reading.is_explicit = all(map(says_tasks, {row.table for row in with_ids}))
        return reading
    in_phases = [row for row in rows if is_in_a_phase(row.node)]
    if len(in_phases) > len(survey.numbered):
        return _reading(survey, Evidence.STEPS, in_phases)
    tracked = (row for table in survey.outline.tables for row in task_rows(table, guess=True))
    guessed = [row for row in tracked if _may_be_work(survey, row)]
    is_work = any(row.node.parent in survey.work_sections for row in guessed)
    if not guessed and survey.everywhere:
        guessed = rows
    return _reading(survey, Evidence.NUMBERED if is_work else Evidence.LISTED, guessed)


def _may_be_work(survey: Survey, row: TaskRow) -> bool:
    """Whether a row can be a task. In a skipped section it can only if the title says "task", as "Task overview"."""
    heading = survey.repeats.of.get(row.node)
    if row.node in survey.inside_tasks or (heading and heading.label.role not in (None, "task")):
        return False
    return row.node not in survey.hidden or "task" in name_of(survey.hidden[row.node]).split()


def _with_ids(survey: Survey, candidates: list[TaskRow]) -> list[TaskRow]:
    """The rows of tables with ids, unless they only sum up tasks that are written as boxes or headings."""
    tables = {row.table for row in candidates if row.label.number and row.node not in survey.hidden}
    seen: set[str | None] = set()
    rows: list[TaskRow] = []
    for _, group in groupby((row for row in candidates if row.table in tables), key=lambda row: row.table):
        table = list(group)
        new = [row for row in table if row.label.number not in seen]
        if 2 * len(new) >= len(table):
            rows += new
        # Plain numbers may restart in each table. Any other id that a later table repeats is a summary.
        seen.update(row.label.number for row in new if not (row.label.number or "0").isdigit())
    if not rows:
        return []
    headings_above = sum(heading.start < rows[0].node.start for heading in survey.task_headings)
    in_phases = sum(map(is_in_a_phase, survey.visible(box for box in survey.boxes if box not in survey.inside_tasks)))
    is_summary = len(rows) <= max(len(survey.labelled_boxes), headings_above, in_phases / 2)
    return [] if is_summary or len(rows) < len(survey.task_headings) else rows


def _reading(survey: Survey, evidence: Evidence, rows: list[TaskRow]) -> Reading:
    return Reading(survey, "table rows", evidence, [row.node for row in rows], rows={row.node: row for row in rows})
