"""Tasks as a list of todos in the front matter, as Cursor writes them."""

from typing import Any

from planloader.plan import Note
from planloader.strategies.reading import Evidence, Reading
from planloader.strategies.survey import Survey
from planloader.syntax.boxes import STATUS
from planloader.syntax.fields import Field
from planloader.syntax.front_matter import Mapping
from planloader.syntax.labels import Label
from planloader.syntax.outline import Node


def read(survey: Survey) -> Reading | None:
    """The rest of the file is the plan's description."""
    front_matter = survey.outline.front_matter
    if front_matter.line_of("todos") is None or (survey.has_markers and not survey.asked):
        return None
    try:
        todos = [todo for todo in _listed(front_matter.data().get("todos")) if isinstance(todo, Mapping)]
    except ValueError as error:
        survey.outline.doubts.append(Note(front_matter.line_of("todos") or 0, f"these todos are not read: {error}"))
        return None
    fields, boxes = {}, {}
    for todo in todos:
        title = todo.text("content") or todo.text("title")
        status = todo.text("status")
        if title and status not in ("cancelled", "canceled"):
            label = Label(title, title, number=todo.text("id") or None)
            node = Node("item", title, label, 0, todo.start, todo.start, todo.start)
            listed = _listed(todo.get("dependencies") or todo.get("depends_on"))
            needs = (name for name in listed if isinstance(name, str))
            fields[node] = [Field("status", status, node.line), *(Field("after", name, node.line) for name in needs)]
            line = todo.lines.get("status", todo.start)
            if STATUS.match(survey.outline.lines[line]):
                boxes[node] = [Node("item", "", Label(ticked=status == "completed"), 0, line, line, line)]
    found = Survey(survey.outline.with_only(list(fields)))
    carrier = "todos in the front matter"
    return Reading(found, carrier, Evidence.NAMED, list(fields), is_explicit=True, fields=fields, boxes=boxes)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []
