"""Finds plans whose tasks all run in turn, so that a second agent would be idle. `jetpack plan` may loosen them."""

from collections.abc import Sequence
from shlex import quote

from coordinator.scheduling.graph import LazyTaskGraph, TaskGraph
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.registries import sources
from datalayer.tasks import rows

SHORTEST = 3
PLANNED = "planned"
"""The key in the settings of a plan that `jetpack plan` wrote. Asking again would find the same order."""
UNBLOCKED = f"SELECT id FROM items WHERE {rows.TREE} AND item_type = 'task' AND closed_at IS NULL AND blockers = 0"


def length(items: Sequence[Task], graph: TaskGraph) -> int:
    """How many tasks the plan has open, if they form one chain. Otherwise 0. Optional tasks do not count."""
    needed = [task for task in items if task.claimable and not task.closed and not task.optional]
    if len(needed) < SHORTEST or sum(not task.blockers for task in needed) > 1:
        return 0
    return len(needed) if len(graph.critical_path()) >= len(needed) else 0


def offer(tasks: int, file: str | None) -> str:
    command = f"jetpack plan {quote(file) if file else 'FILE'}"
    return f"{tasks:,} open tasks form one chain, so one agent works at a time. To find what can run at once: {command}"


def among_open(tx: Transaction, root: str | None, lanes: list[str]) -> list[tuple[str, int]]:
    """The file and the length of each chain that a run would work on."""
    plan_id = root and rows.get(tx, root).plan_id
    found = []
    for source in sources.select(tx, "path IS NOT NULL"):
        if PLANNED in source.settings or (root and source.plan_id != plan_id):
            continue
        # Most plans are ruled out here, before all their tasks are read.
        could_start = tx.column(f"{UNBLOCKED} AND optional = 0 LIMIT 2", root=source.plan_id)
        if len(could_start) == 1 and sources.has_open_tasks(tx, source.plan_id, lanes):
            items = rows.subtree(tx, rows.get(tx, source.plan_id))
            if tasks := length(items, LazyTaskGraph(items)):
                found.append((str(source.path), tasks))
    return found
