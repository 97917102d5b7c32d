"""One transaction, with the store's time and the events that it will append."""

import os
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from datalayer.engine import migrations
from datalayer.engine.drivers.base import Driver, Mode, Row, Rows, Statement
from datalayer.errors import NewerFormat
from datalayer.model.records import from_millis, to_millis

EVENT_COLUMNS = ("id", "org", "item_id", "happened_at", "actor", "kind", "request", "detail")
# These events wake no waiting agent. A completion that frees a task also logs "unblocked" or sets `frees_files`.
QUIET_EVENTS = frozenset({"claimed", "started", "renewed", "reported", "completed"})

LAST_EVENT = "coalesce((SELECT id FROM events ORDER BY id DESC LIMIT 1), 0)"
HEAD = f"""
SELECT {{format}}, {{now}}, {LAST_EVENT},
    (SELECT lease_until FROM items WHERE lease_until IS NOT NULL ORDER BY lease_until LIMIT 1),
    (SELECT not_before FROM items WHERE not_before IS NOT NULL ORDER BY not_before LIMIT 1),
    (SELECT tree_id FROM stale_ranks LIMIT 1)"""
# Under the shared lock, event ids come from a sequence. Exclusive writers number their own, then advance it.
APPEND_EVENT = f"""
INSERT INTO events ({", ".join(EVENT_COLUMNS)})
VALUES (nextval('jetpack_sequence'), {", ".join(f":{column}" for column in EVENT_COLUMNS[1:])})"""
KEEP_SEQUENCE_IN_STEP = f"SELECT setval('jetpack_sequence', {LAST_EVENT})"


class Overdue(Exception):
    """A lease has expired or a schedule is due, so statuses are out of date until `lifecycle.settle` has run."""


def require_known_format(driver: Driver, version: int) -> None:
    if version > migrations.FORMAT:
        raise NewerFormat(
            f"{driver.name} was written by a newer jetpack (format {version}; this one reads up to "
            f"{migrations.FORMAT}). Upgrade jetpack-coordinator, and start this process again"
        )


Check = Callable[["Transaction", set[str]], None]
"""Raises if these items break a rule."""


class Head(NamedTuple):
    """What every transaction needs to know before it does anything."""

    millis: int
    now: datetime
    last_event: int
    overdue: bool
    stale: bool


class TransactionContext(NamedTuple):
    """What all the transactions of one store have in common."""

    driver: Driver
    org: str
    actor: str
    clock: Callable[[], datetime] | None
    last_written: dict[Any, int]
    """See `Transaction.is_due`."""


class Transaction:
    """Every statement may use `:org` and `:now`.

    To save round trips to a server, statements are held back until a result is needed, and then sent together.
    """

    def __init__(self, context: TransactionContext, mode: Mode, *, settled: bool) -> None:
        """With `settled`, the first query raises `Overdue` if a lease has expired or a schedule is due."""
        self.driver, self.org, self.actor, self._clock, self._last_written = context
        self.mode = mode
        self.request = int.from_bytes(os.urandom(6))
        self.logged = 0
        self.looked_ahead: dict[str, list[Row]] = {}
        self.kept: dict[Hashable, Any] = {}
        """What was read, and stays true while tasks are only claimed and completed. Any other event empties it."""
        self.frees_files = False
        self.expired: list[str] = []
        self.marked_stale: set[str] = set()
        self._checks: dict[Check, set[str]] = {}
        self._settled = settled
        self._head: Head | None = None
        self._events: list[Row] = []
        self._buffered: list[Statement] = []
        self._written: dict[Any, int] = {}
        self._awaited: dict[int, list[Row]] = {}
        self.driver.begin(mode)
        self._head_rows = self.later(HEAD)

    @property
    def head(self) -> Head:
        if self._head is None:
            self.flush()
        assert self._head
        return self._head

    @property
    def now(self) -> datetime:
        return self.head.now

    @property
    def millis(self) -> int:
        return self.head.millis

    @property
    def last_event(self) -> int:
        return self.head.last_event

    def _read_head(self) -> Head:
        version, store_time, last_event, expiry, schedule, stale = self._head_rows[0]
        require_known_format(self.driver, version)
        millis = to_millis(self._clock()) if self._clock else store_time
        overdue = (expiry is not None and expiry <= millis) or (schedule is not None and schedule <= millis)
        if overdue and self._settled:
            raise Overdue
        return Head(millis, from_millis(millis), last_event, overdue, stale is not None)

    def run(self, sql: str, **arguments: Any) -> None:
        arguments.setdefault("org", self.org)
        if ":now" in sql:
            arguments["now"] = self.millis
        self._buffered.append((sql, arguments))

    def later(self, sql: str, **arguments: Any) -> list[Row]:
        """Queue a query. The returned list is filled with its rows at the next flush."""
        self.run(sql, **arguments)
        return self._awaited.setdefault(len(self._buffered) - 1, [])

    def rows(self, sql: str, **arguments: Any) -> list[Row]:
        rows = self.later(sql, **arguments)
        self.flush()
        return rows

    def column(self, sql: str, **arguments: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, **arguments)]

    def insert(self, rows: Rows) -> None:
        if self.driver.inserts_at_once:
            self.flush()
        self._buffered += self.driver.insert(rows)

    def flush(self) -> None:
        if statements := self._buffered:
            awaited = self._awaited
            self._buffered = []
            self._awaited = {}
            awaited.setdefault(len(statements) - 1, [])
            results = self.driver.gather(statements, list(awaited))
            for rows, fetched in zip(awaited.values(), results, strict=True):
                rows += fetched
        if self._head is None:
            self._head = self._read_head()

    def is_due(self, thing: Any, within_millis: int) -> bool:
        """A rate limit: true if this process has not written `thing` within the period. The caller must then write
        it."""
        elapsed = self.millis - self._last_written.get(thing, -within_millis)
        if 0 <= elapsed < within_millis:
            return False
        self._written[thing] = self.millis
        return True

    def log(self, item_id: str | None, kind: str, detail: str = "", *, org: str | None = None) -> None:
        event_id = self.take_event_ids(1, are_quiet=kind in QUIET_EVENTS)
        self._events.append((event_id, org or self.org, item_id, self.millis, self.actor, kind, self.request, detail))

    def logged_so_far(self) -> list[tuple[str | None, str]]:
        """The item and the kind of each event that `log` has been given."""
        return [(event[2], event[5]) for event in self._events]

    def take_event_ids(self, count: int, *, are_quiet: bool = False) -> int:
        """Reserve `count` event ids, and return the first."""
        if not are_quiet:
            self.kept.clear()
        self.logged += count
        return self.last_event + self.logged - count + 1

    def defer(self, check: Check, ids: Iterable[str]) -> None:
        """Have these items checked once the operation has made all its changes, and before it can commit."""
        if ids := set(ids):
            self._checks.setdefault(check, set()).update(ids)

    def waive(self, check: Check) -> set[str]:
        """Cancel a deferred check, and return the items that it would have checked."""
        return self._checks.pop(check, set())

    def run_checks(self) -> None:
        while self._checks:
            check = next(iter(self._checks))
            ids = self._checks.pop(check)
            check(self, ids)

    def commit(self) -> None:
        self.run_checks()
        if self.mode == "shared":
            self._buffered += [(APPEND_EVENT, dict(zip(EVENT_COLUMNS, row, strict=True))) for row in self._events]
        else:
            if self._events:
                self._buffered += self.driver.insert(Rows("events", EVENT_COLUMNS, self._events))
            if self.driver.has_shared_lock:
                self.run(KEEP_SEQUENCE_IN_STEP)
        quiet = sum(event[5] in QUIET_EVENTS for event in self._events)
        self.driver.commit(self._buffered, wake=self.frees_files or self.logged > quiet)
        self._last_written.update(self._written)
