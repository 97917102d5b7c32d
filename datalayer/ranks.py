"""Keeps track of which stored ranks are out of date. Whoever has a graph library computes the new ones."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from datalayer import fields, items
from datalayer.records import Rank, Task, plain_rank
from datalayer.transaction import Transaction

if TYPE_CHECKING:
    from datalayer.store import Store

Ranker = Callable[[list[Task]], Mapping[str, Rank]]
SAVES_PER_WRITE = 2000

HAS_EDGES = f"""{items.LINEAGE}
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

SAVE = f"UPDATE items SET {', '.join(f'{column} = :{column}' for column in items.RANK_COLUMNS)} WHERE seq = :seq"


def mark_stale(tx: Transaction, ids: Iterable[str]) -> None:
    for root in {fields.root_of(item_id) for item_id in ids} - tx.marked_stale:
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
    if fields.root_of(task.id) in tx.marked_stale or has_edges(tx, task.id):
        mark_stale(tx, [task.id])
        rank = task.rank._replace(priority=rank.priority, placement=rank.placement)
    save(tx, [rank])
    task.rank = rank


def connected(tx: Transaction, roots: Iterable[str]) -> list[Task]:
    return items.select(tx, f"seq IN ({CONNECTED}) ORDER BY seq", roots=list(roots))


def _marks(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows("SELECT root_id, mark FROM stale_ranks"))


def save(tx: Transaction, ranks: Iterable[Rank]) -> None:
    for rank in ranks:
        tx.run(SAVE, seq=rank.age, **dict(zip(items.RANK_COLUMNS, rank, strict=False)))


def rerank(store: "Store", ranker: Ranker) -> None:
    """Rank every stale tree on a snapshot, so that the write lock is held only to store what differs."""

    def read(tx: Transaction) -> tuple[dict[str, int], list[Task]]:
        stale = _marks(tx) if tx.head.stale else {}
        return stale, connected(tx, stale) if stale else []

    def write(tx: Transaction, start: int) -> None:
        if not seen.keys() <= _marks(tx).keys():
            return  # Another process has ranked them since, from a snapshot that is no older.
        save(tx, changed[start : start + SAVES_PER_WRITE])
        if start + SAVES_PER_WRITE > len(changed):
            # A tree that was edited again in the meantime has a later mark, and stays stale.
            tx.run("DELETE FROM stale_ranks WHERE mark <= :mark", mark=max(seen.values()))

    seen, tasks = store.read(read)
    if seen:
        ranked = ranker(tasks)
        changed = [ranked[task.id] for task in tasks if ranked.get(task.id, task.rank) != task.rank]
        for start in range(0, len(changed) + 1, SAVES_PER_WRITE):
            store.write(partial(write, start=start))
