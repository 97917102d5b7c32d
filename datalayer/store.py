"""Runs work in transactions: migrates first, settles what is due, and rides out a lost connection."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from datalayer import lifecycle, location
from datalayer.drivers import Driver, Rows, Statement
from datalayer.errors import Interrupted, ReadOnlyStore, StoreError
from datalayer.schema import MIGRATIONS
from datalayer.transaction import Transaction

T = TypeVar("T")
Work = Callable[[Transaction], T]

# A wrong address should not take a minute to report, but a restart must not stop a worker that is under way.
FIRST_CONNECT_SECONDS = 10
RECONNECT_SECONDS = 60


class Store:
    """Work may run more than once, so it must change nothing outside its transaction."""

    def __init__(self, driver: Driver, org: str, actor: str, clock: Callable[[], datetime] | None) -> None:
        self.driver = driver
        self.org = org
        self.actor = actor
        self._clock = clock
        self._mutex = threading.RLock()

    @cached_property
    def repository(self) -> str:
        """The repository that this process works in."""
        return location.repository(Path.cwd(), self.driver.name)

    def find(self, *, create: bool = False) -> bool:
        """Open the file of a store that was missing, if it now exists or is to be created."""
        with self._mutex:
            found = self.driver.missing and self.driver.find(create=create)
            if found:
                self.migrate()
            return found

    def migrate(self, up_to: int | None = None) -> None:
        wanted = MIGRATIONS[:up_to]

        def pending(*, write: bool) -> list[list[str]]:
            self.driver.begin(write=write)
            version = self.driver.version()
            if version > len(MIGRATIONS):
                raise StoreError(
                    f"{self.driver.name} was written by a newer jetpack (format {version}; this one reads up to "
                    f"{len(MIGRATIONS)}). Upgrade jetpack-coordinator"
                )
            return wanted[version:]

        def upgrade() -> None:
            # Asked again under the write lock, so that of many processes only the first migrates.
            steps: list[Statement] = [(sql, {}) for migration in pending(write=True) for sql in migration]
            self.driver.commit([*steps, *self.driver.set_version(len(wanted))], wake=False)

        if self.persist(lambda: pending(write=False), FIRST_CONNECT_SECONDS):
            self.persist(upgrade)

    def read(self, work: Work[T]) -> T:
        """Run `work` on one snapshot, in which expired leases and due schedules are already settled."""

        def attempt() -> T:
            tx = self._begin(write=False)
            if tx.overdue:
                self.driver.rollback()
                with suppress(ReadOnlyStore):
                    self.write(lambda _: None)
                tx = self._begin(write=False)
            return work(tx)

        self.find()
        return self.persist(attempt)

    def write(self, work: Work[T], *, keep: bool = True) -> T:
        """Run `work` exactly once, or not at all. With `keep` false it is only a rehearsal."""
        in_doubt: tuple[Transaction, T] | None = None

        def attempt() -> T:
            nonlocal in_doubt
            tx = self._begin(write=True)
            if in_doubt and _was_committed(tx, in_doubt[0]):
                return in_doubt[1]
            if tx.overdue:
                lifecycle.settle(tx)
            result = work(tx)
            if keep and self.driver.missing and tx.logged:  # Only a change that succeeds creates the file.
                self.find(create=True)
                return attempt()
            if keep:
                in_doubt = tx, result
                tx.commit()
            return result

        self.find()
        return self.persist(attempt)

    def upload(self, tables: Callable[[], Sequence[Rows]], size: int) -> Work[None]:
        """The work that inserts many rows. Where a transaction must be short, they are uploaded now, unseen."""
        self.find(create=True)
        publishing = self.persist(lambda: self.driver.stage(tables())) if self.driver.stages(size) else None

        def insert(tx: Transaction) -> None:
            for statement in publishing or ():
                tx.run(statement)
            for rows in () if publishing else tables():
                tx.insert(rows)

        return insert

    def pause(self, seconds: float) -> None:
        self.driver.pause(seconds)

    def _begin(self, *, write: bool) -> Transaction:
        self.driver.begin(write=write)
        return Transaction(self.driver, self.org, self.actor, self._clock)

    def persist(self, attempt: Callable[[], T], seconds: float | None = None) -> T:
        """Try again while the connection is away. Whatever `attempt` leaves uncommitted is rolled back."""
        deadline = None
        delay = 0.02
        with self._mutex:
            while True:
                try:
                    return attempt()
                except Interrupted:
                    deadline = deadline or time.monotonic() + (RECONNECT_SECONDS if seconds is None else seconds)
                    if time.monotonic() > deadline:
                        raise
                finally:
                    self.driver.rollback()
                time.sleep(delay)
                delay = min(delay * 2, 1)


def _was_committed(tx: Transaction, earlier: Transaction) -> bool:
    """The reply to a commit was lost; its first event tells. Work that logs nothing is safe to repeat."""
    found = "SELECT 1 FROM events WHERE id = :id AND request = :request"
    return bool(tx.rows(found, id=earlier.last_event + 1, request=earlier.request))
