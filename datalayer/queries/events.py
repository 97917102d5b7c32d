"""The log of who did what, when and why."""

import time
from datetime import datetime
from typing import NamedTuple

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model.records import from_millis
from datalayer.tasks import rows


class Event(NamedTuple):
    id: int
    item_id: str | None
    time: datetime
    actor: str
    kind: str
    detail: str


def select(tx: Transaction, where: str, **arguments: object) -> list[Event]:
    found = tx.rows(f"SELECT id, item_id, happened_at, actor, kind, detail FROM events WHERE {where}", **arguments)
    return [Event(id, item_id, from_millis(millis), *rest) for id, item_id, millis, *rest in found]


class Events:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self, item_id: str | None = None, *, after: int = 0, first: int | None = None, last: int | None = None
    ) -> list[Event]:
        """Oldest first: those with an id above `after`, or only the `first` or the `last` so many of them.
        Asking again after the last id that was seen misses nothing."""

        def work(tx: Transaction) -> list[Event]:
            item = rows.get(tx, item_id).id if item_id else None
            where = f"{'item_id = :item' if item else 'org = :org'} AND id > :after AND id <= :end"
            if last is not None:
                order, most = "id DESC", last
            elif first is not None:
                order, most = "id", first
            else:
                order, most = "id", end
            found = select(tx, f"{where} ORDER BY {order} LIMIT :most", item=item, after=after, end=end, most=most)
            return sorted(found)

        end = self.latest()
        return self._store.read(work)

    def latest(self) -> int:
        """The id of the newest event."""
        return self._store.end_of_log()

    def wait(self, after: int, timeout: float) -> bool:
        """Block until there is an event past `after`. Each poll expires overdue leases, so an expiry ends the wait."""
        deadline = time.monotonic() + timeout
        while self._store.read(lambda tx: tx.last_event) <= after:
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            self._store.pause(left)
        return True
