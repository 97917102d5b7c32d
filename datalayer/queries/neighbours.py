"""The part of the dependency graph that concerns a few items, so that a question about them reads no whole plan."""

from collections.abc import Sequence
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import Vertex
from datalayer.tasks import ranks, rows

# Each step goes up to the parent, along an edge, or down to the children. An edge concerns all that is inside the item
# that it leads to, but a parent's other children are not concerned.
REACHED = """id IN (
WITH RECURSIVE reached (id, is_whole) AS (
    SELECT id, 0 FROM items WHERE id IN :ids
    UNION
    SELECT coalesce(own.parent_id, edges.FAR, child.id), CASE step.way WHEN 0 THEN 0 ELSE 1 END FROM reached
    CROSS JOIN (SELECT 0 AS way UNION ALL SELECT 1 UNION ALL SELECT 2) step
    LEFT JOIN items own ON own.id = CASE step.way WHEN 0 THEN reached.id END
    LEFT JOIN edges ON edges.NEAR = CASE step.way WHEN 1 THEN reached.id END
    LEFT JOIN items child ON child.parent_id = CASE WHEN step.way = 2 AND is_whole = 1 THEN reached.id END
    WHERE coalesce(own.parent_id, edges.FAR, child.id) IS NOT NULL
) SELECT id FROM reached) ORDER BY seq"""
AFTER = REACHED.replace("NEAR", "needs_id").replace("FAR", "item_id")
BEFORE = REACHED.replace("NEAR", "item_id").replace("FAR", "needs_id")
EXTENT = f"""{ranks.PART}
SELECT count(*), max(CASE WHEN item_type = 'task' AND closed_at IS NULL THEN rank_minutes END),
    count(nullif(gates, ''))
FROM {ranks.ITEMS_OF_PART}"""


class Extent(NamedTuple):
    """Of a tree and all that are connected to it."""

    items: int
    critical_minutes: int | None
    """None if the stored ranks do not tell: they are stale, or leave out gates."""


def after(tx: Transaction, ids: Sequence[str]) -> list[Vertex]:
    """These items, all that may wait on them, and the groups around those."""
    return rows.vertices(tx, AFTER, ids=list(ids))


def before(tx: Transaction, ids: Sequence[str]) -> list[Vertex]:
    """These items, all that they may wait on, and the groups around those."""
    return rows.vertices(tx, BEFORE, ids=list(ids))


def extent(tx: Transaction, item_id: str) -> Extent:
    ((items, longest, with_gates),) = tx.rows(EXTENT, roots=[validation.root_of(item_id)])
    return Extent(items, None if with_gates or tx.head.stale else longest or 0)
