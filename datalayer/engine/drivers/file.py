"""The driver for a local libSQL file. It uses `sqlite3`, as libsql-client itself does for a local path."""

import errno
import fcntl
import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from datalayer.engine.drivers.base import Mode, Row, Rows, Statement
from datalayer.engine.drivers.shelter import restore_link, shelter
from datalayer.engine.drivers.sqlite_dialect import SqliteDriver, translate
from datalayer.engine.location import make_folder, protect, real_name
from datalayer.errors import ReadOnlyStore, StoreError

MEMORY = ":memory:"
# Only another program can make us wait this long: our own writers queue on the file lock.
BUSY_SECONDS = 30
# Python handles no signal while SQLite waits for a lock, so the wait is made of short ones.
BUSY_SLICE_SECONDS = 0.2


def _execute(db: sqlite3.Connection, sql: str, arguments: Any = ()) -> list[Row]:
    deadline = None
    while True:
        try:
            return db.execute(sql, arguments).fetchall()
        except sqlite3.OperationalError as error:
            deadline = deadline or time.monotonic() + BUSY_SECONDS
            if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)  # SQLite reports "busy" at once if waiting could deadlock, so this loop must not spin.


class FileDriver(SqliteDriver):
    def __init__(self, path: str) -> None:
        self.name = path
        self._path = path
        self._named = real_name(path)
        self._lock: int | None = None
        self._holds_lock = False
        self.missing = path != MEMORY and not self._exists()
        if path != MEMORY and not self.missing:
            protect(self._named.parent)
            self._locate()
        self._db = self._connect()

    def _exists(self) -> bool:
        restore_link(self._named)
        return os.path.exists(self._named)

    def _locate(self) -> None:
        shelter(self._named)
        self._path = os.path.realpath(self._named)

    def _connect(self) -> sqlite3.Connection:
        try:
            location = MEMORY if self.missing else self._path
            db = sqlite3.connect(location, timeout=BUSY_SLICE_SECONDS, isolation_level=None, check_same_thread=False)
            _execute(db, "PRAGMA synchronous = FULL")
            _execute(db, "PRAGMA page_size = 2048")  # A claim writes five pages, so small ones mean less to flush.
            _execute(db, "PRAGMA cache_size = -65536")  # KB. With less, a large load writes its pages many times.
        except sqlite3.Error as error:
            raise self._explain(error) from error
        return db

    def find(self, *, create: bool) -> bool:
        if not (self._exists() or create):
            return False
        try:
            make_folder(self._named.parent)
            self._locate()
            Path(self._path).parent.mkdir(exist_ok=True)  # A link outlives a shelter that was deleted.
        except OSError as error:
            raise self._explain(error) from error
        self._db.close()
        self.missing = False
        self._db = self._connect()
        return True

    def begin(self, mode: Mode) -> None:
        write = mode != "read"
        try:
            if write and not self.missing and self._path != MEMORY:
                self._acquire_write_lock()
            _execute(self._db, "BEGIN IMMEDIATE" if write else "BEGIN")
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from error

    def _acquire_write_lock(self) -> None:
        # SQLite's busy handler starves waiters. `flock` queues them, and is released if its process dies. It also keeps
        # a commit from racing another process's checkpoint.
        first_write = self._lock is None
        if self._lock is None:
            self._lock = os.open(f"{self._path}-lock", os.O_RDONLY | os.O_CREAT, 0o666)
        self._holds_lock = True
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        if first_write:
            _execute(self._db, "PRAGMA journal_mode = WAL")

    def _release_write_lock(self) -> None:
        if self._holds_lock and self._lock is not None:
            fcntl.flock(self._lock, fcntl.LOCK_UN)
            self._holds_lock = False

    def send(self, statements: Sequence[Statement]) -> list[Row]:
        return self.gather(statements, [-1])[0] if statements else []

    def gather(self, statements: Sequence[Statement], wanted: Sequence[int]) -> list[list[Row]]:
        try:
            results = [_execute(self._db, *translate(sql, arguments)) for sql, arguments in statements]
        except sqlite3.Error as error:
            raise self._explain(error) from error
        return [results[position] for position in wanted]

    def insert(self, rows: Rows) -> list[Statement]:
        marks = ", ".join(["?"] * len(rows.columns))
        try:
            self._db.executemany(f"INSERT INTO {rows.table} ({', '.join(rows.columns)}) VALUES ({marks})", rows.values)
        except sqlite3.Error as error:
            raise self._explain(error) from error
        return []

    def commit(self, statements: Sequence[Statement], *, wake: bool) -> None:
        self.gather([*statements, ("COMMIT", {})], ())
        self._release_write_lock()

    def rollback(self) -> None:
        with suppress(sqlite3.Error):
            self._db.rollback()
        self._release_write_lock()

    def back_up(self, version: int) -> None:
        from datalayer.engine.drivers.backups import copy_database

        if not (self.missing or self._path == MEMORY):
            copy_database(Path(self._path), Path(f"{self._path}.format-{version}"))

    def damage(self) -> list[str]:
        return [
            f"the file is damaged: {fault}" for (fault,) in self.send([("PRAGMA integrity_check", {})]) if fault != "ok"
        ]

    def close(self) -> None:
        self._db.close()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _explain(self, error: Exception) -> StoreError:
        exact_code = getattr(error, "sqlite_errorcode", 0)
        code = exact_code & 0xFF
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return StoreError(f"{self.name} is corrupt or is not a store ({error}). Restore it from a backup")
        if code == sqlite3.SQLITE_READONLY or getattr(error, "errno", 0) in (errno.EACCES, errno.EPERM, errno.EROFS):
            return ReadOnlyStore(f"{self.name} is read-only. Make it and its folder writable, or use --db")
        no_room = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT)
        if no_room or exact_code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
            return StoreError(f"the disk that holds {self.name} is full. Free some space and try again")
        if code == sqlite3.SQLITE_BUSY:
            return StoreError(f"another program has kept {self.name} locked. Close it and try again")
        return StoreError(f"cannot use {self.name}: {error}. Check the path and its permissions")
