"""Reads a few columns of the items that changed since an event, so that counts can be updated incrementally."""

from collections.abc import Iterator
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.records import DEFAULT_MINUTES
from datalayer.tasks import rows

ROWS_PER_REPLY = 20_000  # A server may cap its replies.
COLUMNS = f"""seq, id, parent_id, CASE item_type WHEN 'task' THEN 1 ELSE 0 END, archived,
    coalesce(estimated_minutes, {DEFAULT_MINUTES}), status, CASE WHEN not_before IS NULL THEN 0 ELSE 1 END,
    assignee, lane, skill_key, owner, pending_change"""


class ItemState(NamedTuple):
    seq: int
    id: str
    parent_id: str | None
    is_leaf: int
    archived: int
    minutes: int
    status: str
    scheduled: int
    assignee: str
    lane: str
    skills: str
    owner: str | None
    pending_change: str | None


def everything(tx: Transaction) -> Iterator[ItemState]:
    sql = f"SELECT {COLUMNS} FROM items WHERE seq > :after AND org = :org ORDER BY seq LIMIT {ROWS_PER_REPLY}"
    after = 0
    while found := tx.rows(sql, after=after):
        yield from map(ItemState._make, found)
        after = found[-1][0]


def changed(tx: Transaction, after: int) -> list[ItemState] | None:
    """The items that may differ since that event, or None if it is better to read everything."""
    if not 0 <= tx.last_event - after <= ROWS_PER_REPLY:
        return None
    logged = tx.rows("SELECT item_id, kind, org FROM events WHERE id > :after", after=after)
    # Only renaming an organisation and archiving affect the counts of items that the event does not name.
    if any(kind == "organisation renamed" for _, kind, _ in logged):
        return None
    trees = [id for id, kind, org in logged if kind in ("archived", "unarchived") and org == tx.org]
    ids = list({id for id, _, org in logged if id and org == tx.org})
    found = tx.rows(f"SELECT {COLUMNS} FROM items WHERE id IN :ids", ids=ids) if ids else []
    if trees:
        found += tx.rows(f"SELECT {COLUMNS} FROM items WHERE {rows.SUBTREE} LIMIT {ROWS_PER_REPLY}", ids=trees)
    return sorted(map(ItemState._make, found)) if len(found) < ROWS_PER_REPLY else None
