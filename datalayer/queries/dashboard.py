"""Bounded queries for the board, which stay fast however large the store is."""

from collections.abc import Sequence

from datalayer.engine.transaction import Transaction
from datalayer.model.ordering import KEY_SQL
from datalayer.model.records import Attempt, Task
from datalayer.queries import events, listing
from datalayer.queries.events import Event
from datalayer.tasks import attempts, rows
from datalayer.tasks.selection import OFFERED


def latest_attempts(tx: Transaction, root: str | None, most: int) -> list[Attempt]:
    """Oldest first. Those that are under way are kept before any that have ended."""
    where, arguments = listing.scope(tx, root)
    within = f"item_id IN (SELECT id FROM items WHERE {where} AND archived = 0)"
    order = "ended_at IS NULL DESC, started_at DESC, item_id DESC, number DESC"
    found = attempts.select(tx, f"{within} ORDER BY {order} LIMIT :most", most=most, **arguments)
    return sorted(found, key=lambda attempt: (attempt.started_at, attempt.outcome is None, attempt.number))


def news(tx: Transaction, kinds: Sequence[str], most: int) -> list[Event]:
    """The latest events of these kinds, newest first. Only the last 1,000 events are searched, to bound the cost."""
    where = "id > :after AND org = :org AND item_id IS NOT NULL AND kind IN :kinds ORDER BY id DESC LIMIT :most"
    return events.select(tx, where, after=tx.last_event - 1000, kinds=list(kinds), most=most)


def dependents(tx: Transaction, item_id: str, most: int) -> list[Task]:
    where = "id IN (SELECT item_id FROM edges WHERE needs_id = :id) ORDER BY seq LIMIT :most"
    return rows.select(tx, where, id=item_id, most=most)


def position(tx: Transaction, task: Task) -> tuple[int, int, Task | None]:
    """Of the tasks on offer in its lane: how many come before it, how many there are, and the one just ahead."""
    key = ", ".join(KEY_SQL)
    before = f"({key}) < (SELECT {key} FROM items WHERE id = :id)"
    counting = f"SELECT count(CASE WHEN {before} THEN 1 END), count(*) FROM items WHERE {OFFERED}"
    ((earlier, total),) = tx.rows(counting, id=task.id, lane=task.lane)
    last = f"SELECT seq FROM items WHERE {OFFERED} AND {before} ORDER BY {' DESC, '.join(KEY_SQL)} DESC LIMIT 1"
    return earlier, total, next(iter(rows.select(tx, f"seq = ({last})", id=task.id, lane=task.lane)), None)
