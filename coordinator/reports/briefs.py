"""The markdown that tells an agent all that it needs for one task."""

import re
import shlex
from collections.abc import Iterator

from coordinator.render.code_spans import code_span
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.queries import context
from datalayer.queries.context import PlaceInFile, Quotation, Sibling, Surroundings

# Limits in characters, of texts and then of whole sections. Together they keep any brief under 100,000.
TASK_TEXT = 50_000
TITLE_TEXT = 80
FILES_TEXT = 300
SIBLINGS_TEXT = 800
"""Measured with non-ASCII characters escaped, because the list adds to the size of every MCP reply to a claim."""
SOURCE_TEXT = 16_000
HISTORY_TEXT = 9_000
NOTES_TEXT = 8_500
RESULT_TEXT = 10_000
GROUP_TEXT = 10_000
FACT_TEXT = 1000
CONTEXT_TEXT = 16_000
ALL_BUT_TITLES = 90_000
"""If the task's own text is long, the other sections shrink to fit in this."""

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
HISTORY_LABELS = {
    "asked": "Question",
    "retried": "Answer",
    "released": "Handed back",
    "rejected": "Rejected, with these comments",
    "withdrawn": "The rejected work",
}
OWN_CHECK = "{} must pass, with the tests that it names as they are now"
TESTS = {
    "change": "it is meant to change what existing tests assert",
    "first": "write only tests, which are to fail until a later task is done",
}

Entry = tuple[str, str, str]
"""A label, a text, and the command that prints the whole of that text."""


def brief(tx: Transaction, task: Task) -> str:
    around = context.surroundings(tx, task)
    parts = list(_task(task, around.place))
    sections = [
        ("# Earlier attempts", _history(task, around), HISTORY_TEXT),
        ("# Notes", _notes(task, around), NOTES_TEXT),
        ("# What it builds on", _results(task, around), RESULT_TEXT),
        ("# Part of", _groups(task, around), GROUP_TEXT),
        (f"# Project: {around.project.name}" if around.project else "# Context", _context(around), CONTEXT_TEXT),
    ]
    if around.place and around.place.is_derived:
        quoted = context.quotation(tx, task, around.ancestors)
        if quoted:
            sections.insert(0, ("# What the source says", _quotation(quoted), SOURCE_TEXT))
    share = min((ALL_BUT_TITLES - sum(map(len, parts))) / sum(room for *_, room in sections), 1)
    for title, entries, room in sections:
        parts += _section(title, list(entries), int(room * share))
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(title: str, entries: list[Entry], room: int) -> Iterator[str]:
    """Short texts stay whole, and long ones split what is left of `room` equally."""
    if not entries:
        return
    yield title
    if sum(len(text) for _, text, _ in entries) <= room:
        yield from ((label + text.strip("\n")).strip() for label, text, _ in entries)
        return
    fitted: dict[int, str] = {}
    shortest_first = sorted(range(len(entries)), key=lambda index: len(entries[index][1]))
    for index in shortest_first:
        _, text, where = entries[index]
        fitted[index] = _cut(text, room // (len(entries) - len(fitted)), where)
        room -= len(fitted[index])
    for index, (label, _, _) in enumerate(entries):
        yield f"{label}{fitted[index]}".strip()


def _task(task: Task, place: PlaceInFile | None) -> Iterator[str]:
    show = f"jetpack show {task.id}"
    yield f"# Task {task.id}: {task.title}"
    yield _cut(task.description, TASK_TEXT, show)
    facts = {
        "Files": ", ".join(task.files),
        "Skills": ", ".join(task.required_skills),
        "Its own check": OWN_CHECK.format(code_span(task.check)) if task.check else "",
        "Tests": TESTS[task.tests] if task.tests else "",
        "Plan": _place(place),
    }
    yield "\n".join(f"- {label}: {_cut(text, FACT_TEXT, show)}" for label, text in facts.items() if text)


def _place(place: PlaceInFile | None) -> str:
    if not (place and place.path):
        return ""
    _, _, first, last, name, _ = place
    parts = [place.path]
    if first:
        if first == last:
            parts.append(f"line {first}")
        elif last:
            parts.append(f"lines {first}-{last}")
        else:
            parts.append(f"from line {first}")
    if name:
        parts.append(f"where this task is {name}")
    return ", ".join(parts)


def _quotation(quoted: Quotation) -> Iterator[Entry]:
    for first, lines in quoted.passages:
        text = "\n".join(lines)
        if text.strip():
            fence = "~" * max([3, *map(len, re.findall("~{1,20}", text))]) + "~"
            span = f"line {first}" if len(lines) == 1 else f"lines {first}-{first + len(lines) - 1}"
            yield "", f"**{quoted.path}, {span}:**\n{fence}\n{text}\n{fence}", quoted.path


def _history(task: Task, around: Surroundings) -> Iterator[Entry]:
    log = f"jetpack log {task.id}"
    previous = None
    for event in around.history:
        label = HISTORY_LABELS.get(event.kind, "Failed")
        is_repeated = label == "Failed" and event.detail == previous
        yield f"**{label}:** ", "in the same way again." if is_repeated else event.detail, log
        previous = event.detail
    if len(around.history) == context.MOST_EVENTS:
        yield _more(log)


def _notes(task: Task, around: Surroundings) -> Iterator[Entry]:
    answers = tuple(f"\nThe answer: {it.detail}" for it in around.history if it.kind == "retried")
    for note in around.notes:
        if note.detail.startswith(f"{task.id} asked: ") and note.detail.endswith(answers):
            continue  # It is there for the other tasks. This one has it among its earlier attempts.
        yield f"**{note.actor[:TITLE_TEXT]}, on {note.item_id}:** ", note.detail, f"jetpack show {note.item_id}"
    if len(around.notes) == context.MOST_NOTES:
        yield _more(f"jetpack show {around.notes[0].item_id}")


def _results(task: Task, around: Surroundings) -> Iterator[Entry]:
    for it in around.prerequisites:
        if task.held and it.pending_change and (it.id != task.follows or it.id in task.dependencies):
            continue  # The task has started on top of that change, and its run tells of it.
        files = _cut(", ".join(around.changed_files.get(it.id, ())), FILES_TEXT, f"jetpack diff {it.id} --stat")
        result = it.result or f"({it.status}, with no result)"
        yield f"**{_name(it)}**\n", f"{result}\nIt changed: {files}" if files else result, f"jetpack show {it.id}"
    if around.more_prerequisites:
        yield _more(f"jetpack tree {validation.root_of(task.id)}")


def _groups(task: Task, around: Surroundings) -> Iterator[Entry]:
    yield from _enclosing(around)
    tree = f"jetpack tree {task.parent_id}"
    named = {it.id for it in (around.opening, *around.prerequisites) if it}
    siblings = [it for it in around.siblings if it.id not in named]
    age = task.rank.age
    room = SIBLINGS_TEXT
    shown = []
    for it in sorted(siblings, key=lambda it: abs(it.seq - age)):
        line = f"- {_name(it)} (done)" if it.status == "completed" else f"- {_name(it)}"
        room -= len(ascii(line))
        if room < 0:
            break
        shown.append((it.seq, line))
    if shown:
        yield "**Beside it, and not for you to do:**\n", "\n".join(line for _, line in sorted(shown)), tree
    if around.more_siblings or len(shown) < len(siblings):
        yield _more(tree)


def _enclosing(around: Surroundings) -> Iterator[Entry]:
    groups = list(around.ancestors)
    if around.opening:
        groups.insert(1, around.opening)
    for index, group in enumerate(groups):
        show = f"jetpack show {group.id}"
        # A file's first heading names both the plan and the section below it.
        is_title_again = index == 1 and group.title == groups[0].title
        if not is_title_again:
            yield f"**{_name(group)}**", "", ""
        if index == 0 and around.place and around.place.goal:
            yield "Its goal: ", around.place.goal, str(around.place.path or show)
        yield "", _without_title(group), show
        if group.check:
            yield "Once all its tasks are done, this must pass: ", code_span(group.check), show


def _without_title(group: Task) -> str:
    """A plan's description begins with its heading, if no task stands under that."""
    first, _, rest = group.description.partition("\n")
    return rest if first.startswith("#") and first.strip("# ") == group.title else group.description


def _context(around: Surroundings) -> Iterator[Entry]:
    if around.account.strip():
        yield "**Account:** ", around.account, "jetpack org list --json"
    if not around.project:
        return
    for label, text in zip(PROJECT_LABELS, around.project[1:], strict=False):
        if text.strip():
            yield f"**{label}:** ", text, f"jetpack project show {shlex.quote(around.project.name)}"


def _more(command: str) -> Entry:
    return f"There are more. See: `{command}`", "", ""


def _name(item: Task | Sibling) -> str:
    title = item.title if len(item.title) <= TITLE_TEXT else item.title[: TITLE_TEXT - 1] + "…"
    return f"{item.id}: {title}"


def _cut(text: str, room: int, where: str) -> str:
    """Cut out the middle, between words: what matters is at the start of a description and at the end of a log."""
    text = text.strip("\n")
    if len(text) <= room:
        return text
    gap = f"\n[… cut; the whole text is in `{where}` …]\n"
    half = max(room - len(gap), 2) // 2
    return re.sub(r"\s\S{1,40}\Z", "", text[:half]) + gap + re.sub(r"\A\S{1,40}\s", "", text[-half:])
