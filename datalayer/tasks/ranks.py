"""Keeps track of which stored ranks are out of date. `reranking` computes the new ones."""

from collections import defaultdict
from collections.abc import Iterable
from operator import sub

from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.ordering import RANK_COLUMNS, Rank
from datalayer.model.records import Task, plain_rank
from datalayer.tasks import rows

HAS_EDGES = f"""{rows.LINEAGE}
SELECT 1 FROM lineage
WHERE EXISTS (SELECT 1 FROM edges WHERE item_id = lineage.id)
    OR EXISTS (SELECT 1 FROM edges WHERE needs_id = lineage.id)"""

# The trees :roots, and every tree that edges join to them. Each step follows the edges that leave a tree, and then
# those that enter it.
PART = """
WITH RECURSIVE part (root) AS (
    SELECT id FROM items WHERE id IN :roots
    UNION
    SELECT other.root_id FROM part
    CROSS JOIN (SELECT 0 AS leaving UNION ALL SELECT 1) step
    LEFT JOIN edges outward
        ON outward.item_id >= CASE step.leaving WHEN 1 THEN part.root END AND outward.item_id < part.root || '/'
        AND (outward.needs_id < part.root OR outward.needs_id > part.root || '/')
    LEFT JOIN edges inward
        ON inward.needs_id >= CASE step.leaving WHEN 0 THEN part.root END AND inward.needs_id < part.root || '/'
        AND (inward.item_id < part.root OR inward.item_id > part.root || '/')
    JOIN items other ON other.id = coalesce(outward.needs_id, inward.item_id)
)"""
ITEMS_OF_PART = "part JOIN items ON items.id >= part.root AND items.id < part.root || '/'"
CONNECTED = f"seq IN ({PART} SELECT items.seq FROM {ITEMS_OF_PART}) ORDER BY seq"

MARK = "INSERT INTO stale_ranks VALUES (:root, :mark) ON CONFLICT (tree_id) DO UPDATE SET mark = :mark"
SAVE = f"UPDATE items SET {', '.join(f'{name} = :{name}' for name in RANK_COLUMNS[:-1])} WHERE seq = :seq"
SHIFT = f"UPDATE items SET {', '.join(f'{name} = {name} + :{name}' for name in RANK_COLUMNS[:-1])} WHERE seq IN :seqs"


def mark_stale(tx: Transaction, ids: Iterable[str]) -> None:
    """Mark these items' trees for reranking. The mark is unique to the transaction, so that a concurrent ranking can
    tell that its snapshot is out of date."""
    for root in {validation.root_of(item_id) for item_id in ids} - tx.marked_stale:
        tx.marked_stale.add(root)
        tx.run(MARK, root=root, mark=tx.request)


def has_edges(tx: Transaction, item_id: str) -> bool:
    """Whether an edge ends at this item or at a group above it."""
    return bool(tx.rows(HAS_EDGES, id=item_id))


def refresh(tx: Transaction, task: Task) -> None:
    """Update a leaf's rank after an edit. If other tasks may be affected, only its priority and placement are updated
    here, and its tree is marked stale."""
    rank = plain_rank(task)
    if tx.head.stale or validation.root_of(task.id) in tx.marked_stale or has_edges(tx, task.id):
        mark_stale(tx, [task.id])
        rank = task.rank._replace(priority=rank.priority, placement=rank.placement)
    save(tx, rank)
    task.rank = rank


def save(tx: Transaction, rank: Rank) -> None:
    tx.run(SAVE, **dict(zip(RANK_COLUMNS, rank, strict=True)))


def save_all(tx: Transaction, changes: Iterable[tuple[Rank, Rank]]) -> None:
    """Save (old, new) pairs of ranks. An edit shifts many ranks equally, so they are batched by their difference."""
    shifted = defaultdict(list)
    for old, new in changes:
        if old != new:
            shifted[tuple(map(sub, new, old))].append(old.age)
    for by, seqs in shifted.items():
        tx.run(SHIFT, seqs=seqs, **dict(zip(RANK_COLUMNS, by, strict=True)))
