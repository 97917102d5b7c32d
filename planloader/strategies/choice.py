"""Chooses among the strategies: the one with the strongest evidence decides how a plan is read."""

from collections.abc import Callable

from planloader.plan import Leaves
from planloader.strategies import checkboxes, fields, headings, lists, own_syntax, paragraphs, tables, todos, xml
from planloader.strategies.reading import Evidence, Reading
from planloader.strategies.survey import Survey, is_marked

# Named as `--leaves` names them. On equal evidence, the earlier wins.
STRATEGIES: dict[Leaves, Callable[[Survey], Reading | None]] = {
    "todos": todos.read,
    "xml": xml.read,
    "paragraphs": paragraphs.read,
    "bullets": own_syntax.read,
    "marked": own_syntax.read_marked,
    "fields": fields.read,
    "table": tables.read,
    "boxes": checkboxes.read,
    "headings": headings.read,
    "steps": lists.read,
}


def choose(survey: Survey, leaves: Leaves | None) -> tuple[Leaves, Reading] | None:
    """The best strategy and its reading. If the file has little else, sections such as "Notes" are searched too."""
    best = _strongest(survey, leaves)
    if best is None or best[1].evidence is Evidence.LISTED:
        wider = _strongest(Survey(survey.outline, asked=survey.asked, everywhere=True), leaves)
        if wider and (best is None or wider[1].evidence >= Evidence.STEPS):
            best = wider
            best[1].is_explicit = False
    if best and not best[1].own_syntax:
        _complete(best[1])
    return best


def _strongest(survey: Survey, leaves: Leaves | None) -> tuple[Leaves, Reading] | None:
    best = None
    names = [leaves] if leaves else list(STRATEGIES)
    for name in names:
        reading = STRATEGIES[name](survey)
        if reading and reading.nodes and (best is None or reading.evidence > best[1].evidence):
            best = name, reading
            if reading.evidence is Evidence.NAMED:
                break
    return best


def _complete(reading: Reading) -> None:
    """Add what holds for every strategy: items with our markers are tasks, and summaries give status to headings."""
    survey = reading.survey
    marked = [item for item in survey.items if is_marked(item)] if survey.has_markers else []
    reading.nodes = reading.nodes + marked
    chosen = set(reading.nodes) if survey.repeats.of else set()
    reading.fields |= survey.repeats.fields
    for heading, marks in survey.repeats.marks.items():
        reading.boxes[heading] = [mark for mark in marks if mark not in chosen]
