"""Tasks as table rows."""

from itertools import groupby

from planloader.strategies.reading import Reading
from planloader.strategies.survey import Survey, descendants
from planloader.syntax.outline import Node
from planloader.syntax.tables import TaskRow, task_rows


def rows_with_ids(survey: Survey) -> Reading:
    """The rows of tables with ids, unless they only summarise tasks that are written as boxes or headings."""
    with_ids = {row.table for row in survey.rows if row.label.number}
    first_seen: dict[str, TaskRow] = {}
    rows = []
    for row in survey.rows:
        if row.table in with_ids and row.node not in survey.hidden and row.node not in survey.inside_tasks:
            number = row.label.number or "0"
            # Plain numbers may restart in each table. Any other id that a later table repeats is a summary.
            if number.isdigit() or first_seen.setdefault(number, row).table is row.table:
                rows.append(row)
    headings_above = sum(heading.start < rows[0].node.start for heading in survey.task_headings) if rows else 0
    fits = len(rows) > max(len(survey.labelled_boxes), headings_above) and len(rows) >= len(survey.task_headings)
    reading = _from_rows(rows if fits else [])
    reading.nodes += survey.marked_items() if fits else []
    return reading


def rows_in_phases(survey: Survey) -> Reading:
    """The rows of task tables under phases, with or without ids, if they outnumber the numbered headings."""
    phases = {heading for heading in survey.numbered if heading.label.role == "phase"} if survey.rows else set()
    inside = descendants(phases, survey.outline.nodes)
    rows = [row for row in survey.rows if row.node in inside and row.node not in survey.hidden]
    return _from_rows(rows if len(rows) > len(survey.numbered) else [])


def rows_with_status(survey: Survey) -> Reading:
    """The rows of any table with a Status or Depends column, and either ids or a task column."""
    rows = (row for table in survey.outline.tables for row in task_rows(table, guess=True))
    return _from_rows([row for row in rows if row.node not in survey.hidden or survey.is_hidden_by("task", row.node)])


def all_rows(survey: Survey) -> Reading:
    """The rows of every table with a task column, even in hidden sections."""
    return _from_rows(survey.rows)


def summary_rows(survey: Survey) -> dict[Node, TaskRow]:
    """Each Task heading's row in the first table that lists them all. It may give a status and dependencies."""
    numbers = {heading.label.number for heading in survey.task_headings}
    for _, rows in groupby(survey.rows, key=lambda row: row.table):
        by_number = {row.label.number: row for row in rows if row.label.number}
        if len(numbers) == len(survey.task_headings) and numbers <= by_number.keys():
            return {heading: by_number[heading.label.number or ""] for heading in survey.task_headings}
    return {}


def _from_rows(rows: list[TaskRow]) -> Reading:
    return Reading("table", "table rows", [row.node for row in rows], {row.node: row for row in rows})
