"""Keeps track of which stored ranks are out of date. Whoever has a graph library computes the new ones."""

from collections.abc import Iterable

from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.ordering import RANK_COLUMNS, Rank
from datalayer.model.records import Task, plain_rank
from datalayer.tasks import rows

HAS_EDGES = f"""{rows.LINEAGE}
SELECT 1 FROM lineage
WHERE EXISTS (SELECT 1 FROM edges WHERE item_id = lineage.id)
    OR EXISTS (SELECT 1 FROM edges WHERE needs_id = lineage.id)"""

# The trees of :roots, and every tree that edges join to them.
CONNECTED = """
WITH RECURSIVE part (root) AS (
    SELECT id FROM items WHERE id IN :roots
    UNION
    SELECT other.root_id FROM part
    JOIN items near ON near.id >= part.root AND near.id < part.root || '/'
    JOIN edges ON edges.item_id = near.id OR edges.needs_id = near.id
    JOIN items other ON other.id = CASE near.id WHEN edges.item_id THEN edges.needs_id ELSE edges.item_id END
) SELECT items.seq FROM part JOIN items ON items.id >= part.root AND items.id < part.root || '/'"""

SAVE = f"UPDATE items SET {', '.join(f'{column} = :{column}' for column in RANK_COLUMNS[:-1])} WHERE seq = :seq"


def mark_stale(tx: Transaction, ids: Iterable[str]) -> None:
    for root in {validation.root_of(item_id) for item_id in ids} - tx.marked_stale:
        tx.marked_stale.add(root)
        tx.run(
            "INSERT INTO stale_ranks VALUES (:root, :mark) ON CONFLICT (root_id) DO UPDATE SET mark = :mark",
            root=root,
            mark=tx.last_event,
        )


def has_edges(tx: Transaction, item_id: str) -> bool:
    """Whether an edge ends at this item or at a group above it."""
    return bool(tx.rows(HAS_EDGES, id=item_id))


def refresh(tx: Transaction, task: Task) -> None:
    """Something that this leaf's rank is made of has changed."""
    rank = plain_rank(task)
    if validation.root_of(task.id) in tx.marked_stale or has_edges(tx, task.id):
        mark_stale(tx, [task.id])
        rank = task.rank._replace(priority=rank.priority, placement=rank.placement)
    save(tx, [rank])
    task.rank = rank


def connected(tx: Transaction, roots: Iterable[str]) -> list[Task]:
    return rows.select(tx, f"seq IN ({CONNECTED}) ORDER BY seq", roots=list(roots))


def save(tx: Transaction, ranks: Iterable[Rank]) -> None:
    for rank in ranks:
        tx.run(SAVE, **dict(zip(RANK_COLUMNS, rank, strict=True)))
