"""Bounded queries for the board, which stay fast however large the store is."""

from collections.abc import Sequence

from datalayer.engine.transaction import Transaction
from datalayer.model.ordering import KEY_SQL
from datalayer.model.records import Attempt, Task
from datalayer.queries import events, listing
from datalayer.queries.events import Event
from datalayer.tasks import attempts, rows
from datalayer.tasks.selection import OFFERED

# An approval or a rejection also logs "retried" for its task. The news leaves that second event out.
FOLLOWS_A_DECISION = """kind = 'retried' AND EXISTS (
    SELECT 1 FROM events decision
    WHERE decision.item_id = events.item_id AND decision.request = events.request
        AND decision.kind IN ('approved', 'rejected'))"""


def latest_attempts(tx: Transaction, root: str | None, most: int) -> list[Attempt]:
    """Oldest first. Those that are under way are kept before any that have ended."""
    where, arguments = listing.scope(tx, root)
    within = f"item_id IN (SELECT id FROM items WHERE {where} AND archived = 0)"
    order = "ended_at IS NULL DESC, started_at DESC, item_id DESC, number DESC"
    found = attempts.select(tx, f"{within} ORDER BY {order} LIMIT :most", most=most, **arguments)
    return sorted(found, key=lambda attempt: (attempt.started_at, attempt.outcome is None, attempt.number))


def news(tx: Transaction, kinds: Sequence[str], most: int) -> list[Event]:
    """The latest events of these kinds, newest first. Only the last 1,000 events are searched, to bound the cost."""
    where = f"id > :after AND org = :org AND item_id IS NOT NULL AND kind IN :kinds AND NOT ({FOLLOWS_A_DECISION})"
    latest = f"{where} ORDER BY id DESC LIMIT :most"
    return events.select(tx, latest, after=tx.last_event - 1000, kinds=list(kinds), most=most)


def held_by_runs(tx: Transaction) -> int:
    held = "SELECT id FROM items WHERE lease_until IS NOT NULL AND org = :org"
    where = f"item_id IN ({held}) AND ended_at IS NULL AND phase IS NOT NULL"
    return int(tx.column(f"SELECT count(*) FROM attempts WHERE {where}")[0])


def dependents(tx: Transaction, item_ids: Sequence[str]) -> list[str]:
    where = "id IN (SELECT item_id FROM edges WHERE needs_id IN :ids)"
    return tx.column(f"SELECT id FROM items WHERE {where} ORDER BY seq", ids=list(item_ids))


def dropped_with(tx: Transaction, item: Task) -> list[str]:
    """The tasks that were dropped in the same request as this item, and are still dropped."""
    last = "SELECT request FROM events WHERE item_id = {} AND kind = 'dropped' ORDER BY id DESC LIMIT 1"
    same = f"closed_at = :at AND ({last.format('items.id')}) = ({last.format(':id')})"
    where = f"org = :org AND item_type = 'task' AND status = 'dropped' AND id <> :id AND {same}"
    return tx.column(f"SELECT id FROM items WHERE {where} ORDER BY seq", id=item.id, at=rows.stored(item.closed_at))


def plans_with(tx: Transaction, name: str, titles: Sequence[str]) -> list[tuple[Task, int]]:
    """The loaded plans that have this name or some of these titles, each with how many. The newest comes first."""
    counting = "SELECT root_id, count(DISTINCT title) FROM items WHERE org = :org AND title IN :titles GROUP BY root_id"
    shared: dict[str, int] = dict(tx.rows(counting, titles=list(titles)))
    where = "id IN (SELECT plan_id FROM sources WHERE org = :org) AND status <> 'dropped' AND archived = 0"
    plans = rows.select(tx, f"{where} AND (title = :name OR id IN :ids) ORDER BY seq DESC", name=name, ids=list(shared))
    return [(plan, shared.get(plan.id, 0)) for plan in plans]


def position(tx: Transaction, task: Task) -> tuple[int, int, Task | None]:
    """Of the tasks on offer in its lane: how many come before it, how many there are, and the one just ahead."""
    key = ", ".join(KEY_SQL)
    before = f"({key}) < (SELECT {key} FROM items WHERE id = :id)"
    counting = f"SELECT count(CASE WHEN {before} THEN 1 END), count(*) FROM items WHERE {OFFERED}"
    ((earlier, total),) = tx.rows(counting, id=task.id, lane=task.lane)
    last = f"SELECT seq FROM items WHERE {OFFERED} AND {before} ORDER BY {' DESC, '.join(KEY_SQL)} DESC LIMIT 1"
    return earlier, total, next(iter(rows.select(tx, f"seq = ({last})", id=task.id, lane=task.lane)), None)
