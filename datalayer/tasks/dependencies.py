"""Dependencies between items, and the refusal of cycles."""

from collections.abc import Collection, Iterable

from datalayer.engine.drivers.base import Rows
from datalayer.engine.transaction import Transaction
from datalayer.errors import Cycle
from datalayer.model.cycles import find_cycle
from datalayer.model.records import Task
from datalayer.tasks import ranks, readiness, rows

Link = tuple[str, str]
"""An item, and the item that it needs."""

# Every item that cannot start or cannot finish before :ids start. A start leads to the item's own finish and
# its children's starts; a finish leads to its parent's finish and its dependents' starts.
DOWNSTREAM = """
WITH RECURSIVE reach (id, finished) AS (
    SELECT id, 0 FROM items WHERE id IN :ids
    UNION
    SELECT CASE WHEN step.finishes = 0 THEN coalesce(child.id, edges.item_id)
        WHEN reach.finished = 0 THEN here.id ELSE here.parent_id END, step.finishes
    FROM reach
    JOIN items here ON here.id = reach.id
    CROSS JOIN (SELECT 0 AS finishes UNION ALL SELECT 1) step
    LEFT JOIN items child ON child.parent_id = CASE WHEN step.finishes + reach.finished = 0 THEN here.id END
    LEFT JOIN edges ON edges.needs_id = CASE WHEN reach.finished > step.finishes THEN here.id END
) SELECT id FROM reach"""


def link(tx: Transaction, edges: Collection[Link]) -> None:
    if edges:
        _shift(tx, edges, +1)
        tx.insert(Rows("edges", ("item_id", "needs_id"), edges))
        tx.defer(refuse_cycles, (item for item, _ in edges))


def unlink(tx: Transaction, edges: Collection[Link]) -> None:
    for item_id, needs_id in edges:
        tx.run("DELETE FROM edges WHERE item_id = :item AND needs_id = :needs", item=item_id, needs=needs_id)
    _shift(tx, edges, -1)


def _shift(tx: Transaction, edges: Collection[Link], step: int) -> None:
    needed = rows.get_all(tx, {needs for _, needs in edges})
    readiness.shift_blockers(tx, readiness.steps_for((item for item, needs in edges if needed[needs].holds_up), step))
    ranks.mark_stale(tx, (end for edge in edges for end in edge))


def dependents(tx: Transaction, ids: Iterable[str]) -> list[Task]:
    """The items with an edge of their own to any of `ids`."""
    return rows.select(tx, "id IN (SELECT item_id FROM edges WHERE needs_id IN :ids) ORDER BY seq", ids=list(ids))


def refuse_cycles(tx: Transaction, ids: set[str]) -> None:
    """A deferred check, registered by everything that adds an edge or changes a parent. A new cycle must run through a
    changed item, so only what lies downstream of those is read."""
    if cycle := find_cycle(rows.vertices(tx, f"id IN ({DOWNSTREAM}) ORDER BY seq", ids=list(ids))):
        raise Cycle(f"that would make a cycle: {cycle}. Remove one of these dependencies")
