"""Reads the context for a task's brief: its project, ancestors, prerequisites and history."""

from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.records import Task
from datalayer.queries import events
from datalayer.queries.events import Event
from datalayer.registries import projects
from datalayer.registries.projects import Project
from datalayer.tasks import rows

HISTORY_KINDS = ["failed", "exhausted", "expired", "asked", "retried", "released"]
NOTES = "item_id IN :ids AND kind = 'noted' ORDER BY id DESC LIMIT :most"


class Surroundings(NamedTuple):
    """What an agent should know beside the task itself."""

    account: str
    project: Project | None
    ancestors: list[Task]
    prerequisites: list[Task]
    more_prerequisites: bool
    earlier: Task | None
    history: list[Event]
    notes: list[Event]
    """The newest of those on the task and on the groups around it, oldest first."""


def surroundings(
    tx: Transaction, task: Task, most_prerequisites: int, most_events: int, most_notes: int
) -> Surroundings:
    ancestors = rows.ancestors(tx, task)
    needed = [needs for item in (task, *reversed(ancestors)) for needs in item.dependencies]
    prerequisites = _leaves(tx, needed, most_prerequisites + 1)
    history = []
    if task.note is not None:
        where = "item_id = :id AND kind IN :kinds AND detail <> '' ORDER BY id DESC LIMIT :most"
        history = events.select(tx, where, id=task.id, kinds=HISTORY_KINDS, most=most_events)[::-1]
    return Surroundings(
        account="".join(tx.column("SELECT context FROM organisations WHERE name = :org")),
        project=projects.require_project(tx, task.project),
        ancestors=ancestors,
        prerequisites=prerequisites[:most_prerequisites],
        more_prerequisites=len(prerequisites) > most_prerequisites,
        earlier=rows.get(tx, task.follows) if task.follows else None,
        history=history,
        notes=events.select(tx, NOTES, ids=[item.id for item in (task, *ancestors)], most=most_notes)[::-1],
    )


def _leaves(tx: Transaction, ids: list[str], most: int) -> list[Task]:
    """Up to `most` leaves in or under these items, without reading the whole of a large group."""
    found: dict[str, Task] = {}
    pending = list(rows.get_all(tx, ids[:most]).values())
    while pending and len(found) < most:
        item = pending.pop(0)
        if item.claimable:
            found[item.id] = item
        else:
            pending += rows.select(tx, "parent_id = :id ORDER BY seq DESC LIMIT :most", id=item.id, most=most)
    return list(found.values())
