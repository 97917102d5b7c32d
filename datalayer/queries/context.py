"""Reads the context for a task's brief: its project, its place in the plan, its prerequisites and its history."""

import json
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import Task
from datalayer.queries import events
from datalayer.queries.events import Event
from datalayer.registries import projects
from datalayer.registries.projects import Project
from datalayer.tasks import rows, unread

MOST_PREREQUISITES = 20
MOST_EVENTS = 8
MOST_NOTES = 30
MOST_PASSAGES = 50
SIBLINGS_EACH_SIDE = 10

HISTORY_KINDS = ["failed", "exhausted", "expired", "asked", "retried", "released", "rejected", "withdrawn"]
HISTORY = f"item_id = :id AND kind IN :kinds AND detail <> '' ORDER BY id DESC LIMIT {MOST_EVENTS}"
NOTES = f"item_id IN :ids AND kind = 'noted' ORDER BY id DESC LIMIT {MOST_NOTES}"
LANDED_FILES = """
SELECT changes.item_id, files FROM changes JOIN attempts ON attempts.item_id = changes.item_id AND number = attempt
WHERE changes.item_id IN :ids AND kind = 'work' AND landed_as IS NOT NULL AND reverted = 0"""
SIBLINGS = f"""
SELECT id, title, status, line, seq FROM items WHERE parent_id = :parent AND seq SIDE :seq AND status <> 'dropped'
ORDER BY seq WAY LIMIT {SIBLINGS_EACH_SIDE + 1}"""
# Items are numbered in file order, so the one that ends this one's lines is among the next few, or is a sibling.
IN_FILE = """
SELECT path, goal, original IS NOT NULL, (SELECT origin FROM items WHERE id = :id),
    (SELECT min(line) FROM items WHERE seq BETWEEN :seq AND :seq + 50 AND root_id = :root AND line > :line)
FROM sources WHERE plan_id = :root"""
# The plan's first section, if it has the plan's name. What a file says under its title is that section's description.
TITLE_SECTION = """id = (SELECT id FROM items WHERE parent_id = :root AND line IS NOT NULL ORDER BY line LIMIT 1)
    AND item_type <> 'task'"""


class Sibling(NamedTuple):
    id: str
    title: str
    status: str
    line: int | None
    seq: int


class PlaceInFile(NamedTuple):
    path: str | None
    goal: str | None
    """What the plan was made from."""
    first_line: int | None
    last_line: int | None
    name: str | None
    """The id or the number that the file gives it."""
    is_derived: bool


class Quotation(NamedTuple):
    """The lines that a task of a derived plan comes from."""

    path: str
    passages: list[tuple[int, list[str]]]
    """Each with the number of its first line."""


class Surroundings(NamedTuple):
    """What an agent should know beside the task itself."""

    account: str
    project: Project | None
    ancestors: list[Task]
    opening: Task | None
    """The section that has the plan's opening rules, for a task that was added outside it."""
    siblings: list[Sibling]
    more_siblings: bool
    place: PlaceInFile | None
    prerequisites: list[Task]
    """With the task that it follows, and the work behind each person's gate."""
    more_prerequisites: bool
    changed_files: dict[str, list[str]]
    history: list[Event]
    notes: list[Event]
    """The newest of those on the task and on the groups around it, oldest first."""


def surroundings(tx: Transaction, task: Task) -> Surroundings:
    account, ancestors, opening = _shared(tx, task)
    found = unread.hide(tx, prerequisites(tx, task, ancestors))
    before, after = _siblings(tx, task, "<", "DESC"), _siblings(tx, task, ">", "ASC")
    return Surroundings(
        account=account,
        project=projects.require_project(tx, task.project),
        ancestors=ancestors,
        opening=opening,
        siblings=before[:SIBLINGS_EACH_SIDE][::-1] + after[:SIBLINGS_EACH_SIDE],
        more_siblings=max(len(before), len(after)) > SIBLINGS_EACH_SIDE,
        place=_place(tx, task, after),
        prerequisites=found[:MOST_PREREQUISITES],
        more_prerequisites=len(found) > MOST_PREREQUISITES,
        changed_files=landed_files(tx, [it.id for it in found if it.commit]),
        history=[] if task.note is None else events.select(tx, HISTORY, id=task.id, kinds=HISTORY_KINDS)[::-1],
        notes=events.select(tx, NOTES, ids=[item.id for item in (task, *ancestors)])[::-1],
    )


def _shared(tx: Transaction, task: Task) -> tuple[str, list[Task], Task | None]:
    """A server makes many claims in one transaction, and siblings have these in common."""
    key = "surroundings", tx.org, task.parent_id, bool(task.line)
    if key not in tx.kept:
        ancestors = rows.ancestors(tx, task)
        account = "".join(tx.column("SELECT context FROM organisations WHERE name = :org"))
        tx.kept[key] = account, ancestors, _opening(tx, task, ancestors)
    shared: tuple[str, list[Task], Task | None] = tx.kept[key]
    return shared


def landed_files(tx: Transaction, ids: list[str]) -> dict[str, list[str]]:
    """The files that these tasks' changes on the branch have touched."""
    found: dict[str, set[str]] = {id: set() for id in ids}
    if ids:
        for task_id, files in tx.rows(LANDED_FILES, ids=ids):
            found[task_id].update(json.loads(files or "[]"))
    return {id: sorted(paths) for id, paths in found.items()}


def prerequisites(tx: Transaction, task: Task, ancestors: list[Task]) -> list[Task]:
    return _leaves(tx, [*filter(None, [task.follows]), *_needed(task, ancestors)], MOST_PREREQUISITES + 1)


def _needed(task: Task, ancestors: list[Task]) -> list[str]:
    return [needs for item in (task, *reversed(ancestors)) for needs in item.dependencies]


def _opening(tx: Transaction, task: Task, ancestors: list[Task]) -> Task | None:
    if not ancestors or ancestors[0].item_type != "plan" or [*ancestors, task][1].line:
        return None
    plan = ancestors[0]
    for section in rows.select(tx, TITLE_SECTION, root=plan.id):
        # Either may have been renamed since the file was loaded.
        origins = tx.column("SELECT origin FROM items WHERE id IN :ids", ids=[plan.id, section.id])
        if len({json.loads(origin or "{}").get("title") for origin in origins}) == 1:
            return section
    return None


def _siblings(tx: Transaction, task: Task, side: str, way: str) -> list[Sibling]:
    sql = SIBLINGS.replace("SIDE", side).replace("WAY", way)
    found = list(map(Sibling._make, tx.rows(sql, parent=task.parent_id, seq=task.rank.age))) if task.parent_id else []
    hidden = unread.among_ids(tx, [it.id for it in found if it.status == "pending"])
    if not hidden:
        return found
    return [it._replace(title=unread.TITLE) if it.id in hidden else it for it in found]


def _place(tx: Transaction, task: Task, later: list[Sibling]) -> PlaceInFile | None:
    root, line = validation.root_of(task.id), task.line or 0
    found = tx.rows(IN_FILE, id=task.id, seq=task.rank.age, root=root, line=line)
    for path, goal, is_derived, origin, following in found:
        starts = [start for start in (following, *(it.line for it in later)) if start and start > line]
        said = json.loads(origin or "{}")
        name = said.get("key") or said.get("number")
        return PlaceInFile(path, goal, task.line, min(starts) - 1 if starts else None, name, bool(is_derived))
    return None


def quotation(tx: Transaction, task: Task, ancestors: list[Task]) -> Quotation | None:
    """A subtask that no file has takes the lines of the task that was split."""
    from datalayer.registries import sources  # Few plans are derived, and every claim imports this file.

    root, ids = validation.root_of(task.id), [item.id for item in (task, *ancestors)]
    nearest = "SELECT origin FROM items WHERE id IN :ids AND line IS NOT NULL ORDER BY depth DESC LIMIT 1"
    for origin in tx.column(nearest, ids=ids):
        if ranges := json.loads(origin or "{}").get("source_lines"):
            [source] = sources.select(tx, "plan_id = :id", id=root)
            lines = (sources.original(tx, root) or "").split("\n")
            passages = [(first, lines[max(first - 1, 0) : last]) for first, last in ranges[:MOST_PASSAGES]]
            return Quotation(source.settings[sources.DERIVED]["path"], passages)
    return None


def _leaves(tx: Transaction, ids: list[str], most: int) -> list[Task]:
    """Up to `most` leaves in, under or behind these items, without reading the whole of a large group."""

    def named(ids: list[str]) -> list[Task]:
        items = rows.get_all(tx, ids[:most])
        return [items[id] for id in ids[:most]]

    found: dict[str, Task] = {}
    seen: set[str] = set()
    pending = named(ids)
    while pending and len(found) < most:
        item = pending.pop(0)
        if item.id in seen:
            continue
        seen.add(item.id)
        if not item.claimable:
            pending += rows.select(tx, "parent_id = :id ORDER BY seq DESC LIMIT :most", id=item.id, most=most)
            continue
        found[item.id] = item
        if item.assignee == "human":  # An approval says nothing of the work that it approves.
            pending += named(_needed(item, rows.ancestors(tx, item)))
    return list(found.values())
