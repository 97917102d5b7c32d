"""The markdown that tells an agent all that it needs for one task."""

from collections.abc import Iterator

from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.queries import context
from datalayer.queries.context import Surroundings

# Limits in characters. With the counts below, they keep any brief under 100,000.
TASK_TEXT = 50_000
CONTEXT_TEXT = 16_000
GROUP_TEXT = 10_000
RESULT_TEXT = 10_000
HISTORY_TEXT = 6_000
NOTES_TEXT = 8_000
NOTES_END = 99_000
"""Notes get less room if they would take the brief past this."""
TITLE_TEXT = 80
MOST_PREREQUISITES = 20
MOST_EVENTS = 6
MOST_NOTES = 30

PROJECT_LABELS = (
    "Working directory",
    "Stack",
    "Commands",
    "Repository",
    "Persona",
    "Never do",
    "Definition of done",
    "Instructions",
)
HISTORY_LABELS = {"asked": "Question", "retried": "Answer", "released": "Handed back"}


def brief(tx: Transaction, task: Task) -> str:
    around = context.surroundings(tx, task, MOST_PREREQUISITES, MOST_EVENTS, MOST_NOTES)
    opening, closing = [*_context(around), *_groups(around), *_task(task)], [*_results(around), *_history(task, around)]
    room = min(NOTES_TEXT, NOTES_END - sum(map(len, opening + closing)))
    return "\n\n".join(part for part in (*opening, *_notes(around, room), *closing) if part) + "\n"


def _context(around: Surroundings) -> Iterator[str]:
    labelled = [("Account", around.account), *zip(PROJECT_LABELS, (around.project or ())[1:], strict=False)]
    given = [(label, text) for label, text in labelled if text.strip()]
    if given:
        yield f"# Project: {around.project.name}" if around.project else "# Context"
    for (label, _), text in zip(given, _fit([text for _, text in given], CONTEXT_TEXT), strict=True):
        yield f"**{label}:** {text}"


def _groups(around: Surroundings) -> Iterator[str]:
    if around.ancestors:
        yield "# Part of"
    descriptions = _fit([group.description for group in around.ancestors], GROUP_TEXT)
    for group, description in zip(around.ancestors, descriptions, strict=True):
        yield f"**{_name(group)}**"
        yield description


def _task(task: Task) -> Iterator[str]:
    yield f"# Task {task.id}: {task.title}"
    yield _cut(task.description, TASK_TEXT, f"jetpack show {task.id}")
    facts = {"Files": ", ".join(task.files), "Skills": ", ".join(task.required_skills)}
    yield "\n".join(f"- {label}: {_cut(text, 1000)}" for label, text in facts.items() if text)


def _notes(around: Surroundings, room: int) -> Iterator[str]:
    notes = [f"**{note.actor}, on {note.item_id}:** {note.detail}" for note in around.notes]
    if notes:
        yield "# Notes"
    yield from _fit(notes, room)
    if len(notes) == MOST_NOTES or sum(map(len, notes)) > room:
        yield "For all of them, in full, use `jetpack show` on this task and on the groups around it."


def _results(around: Surroundings) -> Iterator[str]:
    sources = [*filter(None, [around.earlier]), *around.prerequisites]
    if sources:
        yield "# What it builds on"
    results = _fit([task.result or f"({task.status}, with no result)" for task in sources], RESULT_TEXT)
    for task, result in zip(sources, results, strict=True):
        yield f"**{_name(task)}**\n{result}"
    if around.more_prerequisites:
        yield "There are more. See: `jetpack tree`"


def _history(task: Task, around: Surroundings) -> Iterator[str]:
    if around.history:
        yield "# Earlier attempts"
    details = _fit([event.detail for event in around.history], HISTORY_TEXT)
    for event, detail in zip(around.history, details, strict=True):
        yield f"**{HISTORY_LABELS.get(event.kind, 'Failed')}:** {detail}"
    if len(around.history) == MOST_EVENTS:
        yield f"For the rest, see: `jetpack log {task.id}`"


def _name(task: Task) -> str:
    title = task.title if len(task.title) <= TITLE_TEXT else task.title[: TITLE_TEXT - 1] + "…"
    return f"{task.id}: {title}"


def _fit(texts: list[str], room: int) -> list[str]:
    """Fit texts into `room`. Short ones stay whole, and long ones split what is left equally."""
    fitted = list(texts)
    for done, index in enumerate(sorted(range(len(texts)), key=lambda index: len(texts[index]))):
        fitted[index] = _cut(texts[index], room // (len(texts) - done))
        room -= len(fitted[index])
    return fitted


def _cut(text: str, room: int, where: str = "") -> str:
    """Shorten by cutting out the middle: what matters is at the start of a description and at the end of a log."""
    text = text.strip("\n")
    if len(text) <= room:
        return text
    gap = f"\n[… cut; the whole text is in `{where}` …]\n" if where else "\n[… cut …]\n"
    half = max(room - len(gap), 2) // 2
    return text[:half] + gap + text[-half:]
