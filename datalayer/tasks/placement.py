"""Manual placement in the claim order: at the top, at the bottom, or next to another task."""

from datalayer.engine.transaction import Transaction
from datalayer.errors import Invalid
from datalayer.model import hierarchy
from datalayer.model.ordering import ORDER
from datalayer.model.records import PRIORITIES, Task, plain_rank
from datalayer.tasks import ranks, rows

OPEN_LEAVES = "org = :org AND item_type = 'task' AND closed_at IS NULL"


def to_top(tx: Transaction, task: Task) -> None:
    priority = min(_open_priorities(tx, task), key=PRIORITIES.index)
    _place(tx, task, priority, _extreme_placement(tx, "min") - 1)


def to_bottom(tx: Transaction, task: Task, *, keep_priority: bool) -> None:
    priority = task.priority if keep_priority else max(_open_priorities(tx, task), key=PRIORITIES.index)
    _place(tx, task, priority, _extreme_placement(tx, "max") + 1)


def next_to(tx: Transaction, task: Task, neighbour: Task, *, before: bool) -> None:
    """Place `task` just before or after `neighbour`. Most tasks have placement 0, so the surrounding tasks are given
    explicit placements that keep their order."""
    hierarchy.require_leaf(task)
    hierarchy.require_leaf(neighbour)
    if task.closed or neighbour.closed or neighbour.id == task.id:
        raise Invalid(f"{task.id} cannot be placed next to {neighbour.id}. Name two open tasks")
    at_bottom = neighbour.rank.placement > 0
    side = "rank_placement > 0" if at_bottom else "rank_placement <= 0"
    where = f"{OPEN_LEAVES} AND rank_priority = :priority AND {side} AND id <> :id ORDER BY {ORDER}"
    queue = rows.select(tx, where, priority=neighbour.rank.priority, id=task.id)
    index = [other.id for other in queue].index(neighbour.id)
    queue.insert(index if before else index + 1, task)
    if not at_bottom:
        queue = queue[: index + 2] + [other for other in queue[index + 2 :] if other.rank.placement]
    for place, other in enumerate(queue, start=1 if at_bottom else -len(queue)):
        if other is task:
            _place(tx, task, PRIORITIES[neighbour.rank.priority], place)
        elif other.placement != place:
            rows.change(tx, [other], placement=place)
            ranks.save(tx, other.rank._replace(placement=place))
    ranks.mark_stale(
        tx, (other.id for other in queue if other.blockers or other.rank != plain_rank(other) or tx.head.stale)
    )


def _open_priorities(tx: Transaction, task: Task) -> list[str]:
    return [
        task.priority,
        *tx.column(f"SELECT DISTINCT priority FROM items WHERE {OPEN_LEAVES}", org=task.org),
    ]


def _extreme_placement(tx: Transaction, end: str) -> int:
    placed = tx.column(f"SELECT {end}(placement) FROM items WHERE placement <> 0")[0] or 0
    return min(placed, 0) if end == "min" else max(placed, 0)


def _place(tx: Transaction, task: Task, priority: str, place: int) -> None:
    rows.change(tx, [task], priority=priority, placement=place)
    ranks.refresh(tx, task)
    tx.log(task.id, "placed", f"at {place} among the {priority} tasks", org=task.org)
