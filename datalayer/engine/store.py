"""`Store` runs work in transactions. It also migrates, expires leases, and retries after a lost connection."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from datalayer.engine import location, migrations
from datalayer.engine.drivers.base import Driver, Mode, Rows
from datalayer.engine.transaction import Overdue, Transaction, TransactionContext, require_known_format
from datalayer.errors import Contended, Interrupted, NewerFormat, ReadOnlyStore, StoreError

T = TypeVar("T")
Work = Callable[[Transaction], T]

# The first is short, to report a wrong address quickly. The second is long, so workers survive a server restart.
FIRST_CONNECT_SECONDS = 10
RECONNECT_SECONDS = 60


class Spoiled(Exception):
    """A step inside `Store.atomically` has failed, so the whole transaction must be rolled back."""


class _AtomicBlock(threading.local):
    """The transaction that this thread's work joins, if it is inside `Store.atomically`."""

    tx: Transaction | None = None
    spoiled = False


class Store:
    """Work may run more than once, so it must change nothing outside its transaction."""

    def __init__(
        self, driver: Driver, org: str, actor: str, clock: Callable[[], datetime] | None, settle: Work[None]
    ) -> None:
        """`settle` deals with expired leases and due schedules. It runs before any work that would see one."""
        self.driver = driver
        self._settle = settle
        self._context = TransactionContext(driver, org, actor, clock, {})
        self._mutex = threading.RLock()
        self._atomic = _AtomicBlock()
        self.has_migrated = False
        """Whether this connection has brought the store up from an earlier format."""
        self.giving_up = threading.Event()
        """Once it is set, work no longer waits for a lost connection to come back."""

    def acting_as(self, org: str, actor: str) -> "Store":
        """The same connection, for another caller."""
        view = copy(self)
        vars(view).update(repository=self.repository, _context=self._context._replace(org=org, actor=actor))
        return view

    @property
    def org(self) -> str:
        return self._context.org

    @cached_property
    def repository(self) -> str:
        """The repository that this process works in, or failing that the store's own."""
        here = location.place(Path.cwd(), self.driver.name).repository
        return here or (location.OWN_REPOSITORY if location.home(self.driver.name) else "")

    def find(self, *, create: bool = False) -> bool:
        """Open the file of a store that was missing, if it now exists or is to be created.

        Returns whether this call opened it, in which case it has also been migrated.
        """
        with self._mutex:
            if not self.driver.missing:
                return False
            found = self.driver.find(create=create)
            if found:
                self._context.last_written.clear()
                self.migrate()
            return found

    def migrate(self, up_to: int | None = None) -> None:
        wanted = up_to or migrations.FORMAT

        def upgrade() -> None:
            # Checked again under the write lock, so that only one of several processes migrates.
            current = self._format("write")
            if current < wanted:
                if current:
                    self.driver.back_up(current)
                migrations.apply(self.driver, current, wanted)
                self.driver.commit([], wake=False)
                self.has_migrated = current > 0

        version = self._with_retries(lambda: self._format("read"), FIRST_CONNECT_SECONDS)
        if version < wanted:
            self._with_retries(upgrade, RECONNECT_SECONDS)

    def _format(self, mode: Mode) -> int:
        self.driver.begin(mode)
        found = self.driver.version()
        require_known_format(self.driver, found)
        return found

    def read(self, work: Work[T]) -> T:
        """Run `work` on one snapshot, in which expired leases and due schedules are already settled."""

        def attempt() -> T:
            with suppress(Overdue):
                return work(Transaction(self._context, "read", settled=True))
            self.driver.rollback()
            with suppress(ReadOnlyStore):
                self.write(lambda _: None)
            return work(Transaction(self._context, "read", settled=False))

        if self._atomic.tx:
            return self._join(self._atomic.tx, work)
        return self._run(attempt)

    def write(self, work: Work[T], *, keep: bool = True, shared: bool = False, settle: bool = True) -> T:
        """Run `work` exactly once, or not at all. With `keep` false it is a dry run, and is rolled back.

        Work may be `shared` if it claims or completes one task, and no more. See `Mode`.
        Without `settle`, it sees expired leases and due schedules as they were left.
        """
        if self._atomic.tx:
            assert keep, "a dry run cannot be part of a joint transaction"
            return self._join(self._atomic.tx, work)
        in_doubt: tuple[Transaction, T] | None = None

        def finish(tx: Transaction) -> T:
            nonlocal in_doubt
            result = work(tx)
            tx.run_checks()
            if keep and self.driver.missing and tx.logged:  # Only a change that succeeds creates the file.
                self.find(create=True)
                return self.write(work, shared=shared, settle=settle)
            if keep:
                in_doubt = tx, result
                tx.commit()
            return result

        def attempt() -> T:
            if shared and self.driver.has_shared_lock and not in_doubt:
                with suppress(Overdue, Contended):
                    return finish(Transaction(self._context, "shared", settled=True))
                self.driver.rollback()
            tx = Transaction(self._context, "write", settled=False)
            if in_doubt and _was_committed(tx, in_doubt[0]):
                return in_doubt[1]
            if tx.head.overdue and settle:
                self._settle(tx)
            return finish(tx)

        return self._run(attempt)

    def atomically(self, steps: Callable[[], T]) -> T:
        """Make one transaction of all the reads and writes that `steps` does through this connection."""

        def work(tx: Transaction) -> T:
            self._atomic.tx = tx
            self._atomic.spoiled = False
            try:
                result = steps()
                return self._join(tx, lambda _: result)
            finally:
                self._atomic.tx = None

        if self._atomic.tx:
            return steps()
        return self.write(work)

    def _join(self, tx: Transaction, work: Work[T]) -> T:
        if self._atomic.spoiled:
            raise Spoiled
        tx.org, tx.actor = self._context.org, self._context.actor
        tx.looked_ahead.clear()
        self._atomic.spoiled = True
        result = work(tx)
        tx.run_checks()
        self._atomic.spoiled = False
        return result

    def end_of_log(self) -> int:
        """An event id up to which the log is complete. Work under a shared lock may commit its ids out of order, so on
        such a store this takes the exclusive lock, which waits for that work."""
        if self.driver.has_shared_lock:
            self.read(lambda tx: tx.head)  # Expire leases and activate schedules first, since both log events.
            with suppress(ReadOnlyStore):
                return self.write(lambda tx: tx.last_event, keep=False)
        return self.read(lambda tx: tx.last_event)

    def upload(self, tables: Callable[[], Sequence[Rows]], size: int) -> Work[None]:
        """The work that inserts many rows. If the store limits a transaction's time, they are staged there first."""
        self.find(create=True)
        publishing = []
        if self.driver.stages(size):
            publishing = self._with_retries(lambda: self.driver.stage(tables()), RECONNECT_SECONDS)

        def insert(tx: Transaction) -> None:
            if publishing:
                for statement in publishing:
                    tx.run(statement)
            else:
                for rows in tables():
                    tx.insert(rows)

        return insert

    def pause(self, seconds: float) -> None:
        self.driver.pause(seconds)

    def _run(self, attempt: Callable[[], T]) -> T:
        self.find()
        try:
            return self._with_retries(attempt, RECONNECT_SECONDS)
        except StoreError as error:
            # A newer format may lack a table or a column that was asked for. If so, that is the error to give.
            if type(error) is StoreError:
                try:
                    self._with_retries(lambda: self._format("read"), 0)
                except StoreError as found:
                    if isinstance(found, NewerFormat):
                        raise found from None
                    raise error from None
            raise

    def _with_retries(self, attempt: Callable[[], T], seconds: float) -> T:
        """Retry for up to `seconds` while the connection is lost. Anything left uncommitted is rolled back."""
        deadline = None
        delay = 0.02
        with self._mutex:
            while True:
                try:
                    return attempt()
                except Interrupted:
                    deadline = deadline or time.monotonic() + seconds
                    if time.monotonic() > deadline or self.giving_up.is_set():
                        raise
                finally:
                    self.driver.rollback()
                time.sleep(delay)
                delay = min(delay * 2, 1)


def _was_committed(tx: Transaction, earlier: Transaction) -> bool:
    """Whether a commit whose reply was lost took effect, judged by its events. Work without any is safe to repeat."""
    found = "SELECT 1 FROM events WHERE id > :after AND request = :request LIMIT 1"
    return bool(earlier.logged and tx.rows(found, after=earlier.last_event, request=earlier.request))
