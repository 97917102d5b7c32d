"""Tables whose rows are tasks."""

import re
from dataclasses import dataclass

from planloader.syntax.boxes import with_box_first
from planloader.syntax.fields import Field, dependency_sentences, field_name
from planloader.syntax.inline import name_of, undecorate
from planloader.syntax.labels import Label, read_label, role_of
from planloader.syntax.outline import Node, Table

_ID_COLUMN = re.compile(r"(?:(?:task|story|issue|item|ticket) )?(?:id|no|nr|number)|ref|key|ticket|wp|编号")
_TASK_COLUMN = re.compile(
    r"(?:sub-?)?tasks?(?: (?:name|title|description|summary))?|title|work(?: item)?"
    r"|tarea|tâche|tarefa|aufgabe|задача|任[务務](?:名称|描述)?|タスク|작업"
)
# Tables of requirements and risks have these columns too, so they count only with other signs of tasks.
_VAGUE_COLUMNS = ("name", "feature", "story", "item", "deliverable", "action", "summary", "description")
# These names are fields only as column headers. In running text they are usually ordinary words.
_ONLY_COLUMNS = {"after": "after", "needs": "after", "requires": "after", "state": "status", "done": "status"}
_TRACKING = ("status", "after")
_ID = re.compile(r"(?=\D*+\d)[\w.#-]{1,30}")
_BETWEEN_IDS = re.compile(r"[,–+&]| (?:-|to|and) ")
_LINK = re.compile(r"\[([^\[\]]++)\]\([^()]*+\)")


@dataclass(slots=True)
class TaskRow:
    node: Node
    label: Label
    fields: list[Field]
    description: str
    table: Table


def task_rows(table: Table, *, guess: bool = False) -> list[TaskRow]:
    """The table's rows as tasks, with numbers if it has an id column. Empty if it is not about tasks.

    With `guess`, the table must have a status or dependencies column, but ids can replace the task column.
    """
    fields = _fields(table)
    tracked = "after" in fields or "status" in fields
    id_column, task_column = _find_columns(table, tracked)
    if guess and task_column is None and id_column is not None:
        task_column = next((index for index, field in enumerate(fields) if index > id_column and not field), None)
    if task_column is None or (guess and not tracked):
        return []
    rows = []
    for node, cells in table.rows.items():
        # A lone bold cell is a caption for the rows below it.
        is_caption = cells[task_column].startswith("**") and id_column is not None and sum(map(bool, cells)) == 1
        if is_caption or _is_blank(cells[task_column]):
            continue
        row = TaskRow(node, read_label(cells[task_column], numbered=id_column is None), [], "", table)
        if id_column is not None:
            number = _plain(cells[id_column])
            row.label.number = None if _is_blank(number) else number
            row.label.doubtful = False
        boxes = (read_label(cell, exact=True).ticked for cell in map(with_box_first, cells) if cell.startswith("["))
        row.label.ticked = next((ticked for ticked in boxes if ticked is not None), None)
        details = []
        for index, (column, field, cell) in enumerate(zip(table.columns, fields, cells, strict=True)):
            if index in (id_column, task_column):
                continue
            if field:
                row.fields.append(Field(field, cell, node.line))
            else:
                row.fields += dependency_sentences(cell, node.line)
            has_box = read_label(with_box_first(cell), exact=True).ticked is not None
            if field not in _TRACKING and not _is_blank(cell) and not has_box:
                details.append(cell if name_of(column) == "description" else f"{undecorate(column)}: {cell}")
        row.description = "\n\n".join(details)
        rows.append(row)
    return rows


def says_tasks(table: Table) -> bool:
    """Whether a column's name calls the rows tasks. Findings and risks have titles and ids too."""
    names = map(name_of, table.columns)
    return any(name == "task id" or (name != "title" and _TASK_COLUMN.fullmatch(name)) for name in names)


def summary_rows(table: Table) -> list[TaskRow]:
    """The rows of any table, labelled as the headings that they may stand for, with only status and dependencies."""
    fields = _fields(table)
    first_column = name_of(table.columns[0])
    word = first_column if role_of(first_column) else ""
    rows = []
    for node, cells in table.rows.items():
        first, *rest = (_plain(cell) for cell in cells[:2])
        text = f"{word} {first}: {''.join(rest) or first}" if _is_id(first) else first
        said = [Field(name, cell, node.line) for name, cell in zip(fields, cells, strict=True) if name in _TRACKING]
        rows.append(TaskRow(node, read_label(text, heading=True), said, "", table))
    return rows


def _fields(table: Table) -> list[str]:
    return [_ONLY_COLUMNS.get(name_of(column)) or field_name(column) or "" for column in table.columns]


def _find_columns(table: Table, tracked: bool) -> tuple[int | None, int | None]:
    names = [name_of(column.replace("#", " no ")) for column in table.columns]
    id_column = next((index for index, name in enumerate(names) if _ID_COLUMN.fullmatch(name)), None)
    tasks = [index for index, name in enumerate(names) if _TASK_COLUMN.fullmatch(name) and not _refers(table, index)]
    if id_column is None and tasks and all(_is_id(cells[tasks[0]]) for cells in table.rows.values()):
        id_column = tasks.pop(0)
    if id_column is not None and (tracked or "task" in names[id_column]):
        tasks += [names.index(name) for name in _VAGUE_COLUMNS if name in names]
    return id_column, tasks[0] if tasks else None


def _refers(table: Table, column: int) -> bool:
    """Whether a column only lists tasks that are set out elsewhere, as in "T1, T2" or "T3 to T5"."""
    several = False
    for cells in table.rows.values():
        names = _BETWEEN_IDS.split(cells[column])
        if not all(map(_is_id, names)):
            return False
        several |= sum(not _is_blank(name) for name in names) > 1
    return several


def _plain(cell: str) -> str:
    return _LINK.sub(r"\1", undecorate(cell)).strip("`# ")


def _is_id(cell: str) -> bool:
    return _is_blank(cell) or bool(_ID.fullmatch(_plain(cell)))


def _is_blank(cell: str) -> bool:
    return not cell.strip("-–—:. ")
