"""What `status` needs of a large store. The database does the counting, and few rows leave it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model import hierarchy
from datalayer.model.records import Task
from datalayer.model.transitions import CLOSED
from datalayer.queries import listing
from datalayer.tasks import rows

# All that decides who may take a leaf. Of plans, it tells apart only those in :plans.
KIND = """status, not_before IS NULL, assignee, lane, skill_key, coalesce(owner, ''), coalesce(pending_change, ''),
    CASE WHEN root_id IN :plans THEN root_id ELSE '' END"""
LEAVES = "item_type = 'task' AND archived = 0"


class Parent(NamedTuple):
    """A group, or a leaf whose subtasks were dropped."""

    id: str
    parent_id: str | None
    item_type: str
    status: str


class Leaves(NamedTuple):
    counts: list[tuple[str | None, str, int]]
    """A parent, a status, and a number of its own leaves that have it. A pair may come more than once."""
    samples: list[Task]
    """An open leaf of each kind."""


def parents(tx: Transaction, root: str | None) -> list[Parent]:
    """The deepest come first."""
    where, arguments = listing.scope(tx, root)
    where += " AND (item_type <> 'task' OR children_made > 0) AND archived = 0"
    sql = f"SELECT id, parent_id, item_type, status FROM items WHERE {where} ORDER BY depth DESC"
    return [Parent(*row) for row in tx.rows(sql, **arguments)]


def leaves(tx: Transaction, root: str | None, plans: Collection[str]) -> Leaves:
    where, arguments = listing.scope(tx, root)
    grouped = f"FROM items WHERE {where} AND {LEAVES} GROUP BY 3, 4, 5, 6, 7, 8, 9, 10, 11"
    found = tx.rows(f"SELECT min(seq), count(*), parent_id, {KIND} {grouped}", plans=list(plans), **arguments)
    counts = [(parent, status, count) for _, count, parent, status, *_ in found]
    samples = {tuple(row[3:]): row[0] for row in found if row[3] not in CLOSED}
    return Leaves(counts, rows.select(tx, "seq IN :seqs", seqs=list(samples.values())))


def like(tx: Transaction, root: str | None, plans: Collection[str], samples: Sequence[Task]) -> list[Task]:
    """All the leaves of these samples' kinds."""
    if not samples:
        return []
    where, arguments = listing.scope(tx, root)
    alike = f"status IN :statuses AND ({KIND}) IN (SELECT {KIND} FROM items WHERE id IN :samples)"
    arguments |= {"samples": [it.id for it in samples], "statuses": list({it.status for it in samples})}
    return rows.select(tx, f"{where} AND {LEAVES} AND {alike}", plans=list(plans), **arguments)


def required_leaves(tx: Transaction, root: str) -> int:
    """How many a group still waits for."""
    where, arguments = listing.scope(tx, root)
    where += " AND item_type = 'task' AND closed_at IS NULL AND optional = 0"
    return int(tx.column(f"SELECT count(*) FROM items WHERE {where}", **arguments)[0])


def in_file_order(tx: Transaction, tasks: Sequence[Task]) -> list[Task]:
    """It reads the groups around them, whose order comes first."""
    known = {task.id: task for task in tasks}
    wanted = set(known)
    while missing := {task.parent_id for task in known.values() if task.parent_id} - known.keys():
        known |= rows.get_all(tx, missing)
    return [task for task in hierarchy.in_file_order(known.values()) if task.id in wanted]
