"""One transaction, with the store's time and the events that it will append."""

import os
from collections.abc import Callable
from datetime import datetime
from typing import Any

from datalayer.drivers import Driver, Row, Rows, Statement
from datalayer.records import from_millis, to_millis

EVENT_COLUMNS = ("id", "org", "item_id", "happened_at", "actor", "kind", "request", "detail")
# No waiting agent can gain from these.
QUIET_EVENTS = frozenset({"claimed", "started", "renewed", "reported"})

HEAD = """
SELECT {now},
    (SELECT max(id) FROM events),
    (SELECT min(lease_until) FROM items WHERE lease_until IS NOT NULL),
    (SELECT min(not_before) FROM items WHERE not_before IS NOT NULL),
    (SELECT min(root_id) FROM stale_ranks)"""


class Transaction:
    """Statements whose result nobody needs are held back and sent with the next one, to save round trips.

    Every statement may use `:org` and `:now`.
    """

    def __init__(self, driver: Driver, org: str, actor: str, clock: Callable[[], datetime] | None) -> None:
        self.driver = driver
        self.org = org
        self.actor = actor
        self.request = int.from_bytes(os.urandom(4)) >> 1
        self._events: list[Row] = []
        self._held_back: list[Statement] = []
        store_time, last_event, first_expiry, first_due, stale = driver.send([(HEAD, {})])[0]
        self.millis: int = to_millis(clock()) if clock else store_time
        self.now = from_millis(self.millis)
        self.last_event: int = last_event or 0
        self.logged = 0
        self.expired: list[str] = []
        self.stale = stale is not None
        self.overdue = any(due is not None and due <= self.millis for due in (first_expiry, first_due))

    def run(self, sql: str, **arguments: Any) -> None:
        self._held_back.append((sql, {"org": self.org, "now": self.millis, **arguments}))

    def rows(self, sql: str, **arguments: Any) -> list[Row]:
        self.run(sql, **arguments)
        return self._flush()

    def column(self, sql: str, **arguments: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, **arguments)]

    def insert(self, rows: Rows) -> None:
        self._flush()
        self._held_back += self.driver.insert(rows)

    def _flush(self) -> list[Row]:
        statements, self._held_back = self._held_back, []
        return self.driver.send(statements) if statements else []

    def log(self, item_id: str | None, kind: str, detail: str = "", *, org: str | None = None) -> None:
        event_id = self.take_event_ids(1)
        self._events.append((event_id, org or self.org, item_id, self.millis, self.actor, kind, self.request, detail))

    def take_event_ids(self, count: int) -> int:
        """The first of `count` ids. Writers run one at a time, so whoever follows the log misses nothing."""
        self.logged += count
        return self.last_event + self.logged - count + 1

    def commit(self) -> None:
        if self._events:
            self._held_back += self.driver.insert(Rows("events", EVENT_COLUMNS, self._events))
        quiet = sum(event[5] in QUIET_EVENTS for event in self._events)
        self.driver.commit(self._held_back, wake=self.logged > quiet)
