"""Lends opencode 2 its login, which is a table in the database that also has its sessions.

The user's sessions stay hidden. The agent gets a database of its own, and only that table is carried between the two.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from coordinator.sandbox.logins import PrivateFile

BUSY_SECONDS = 1
MOST_STEPS = 1_000_000


class UsersTable(NamedTuple):
    path: Path

    def read(self) -> bytes:
        return _read(self.path.resolve())

    def write(self, login: bytes) -> None:
        with _opened(self.path.resolve()) as database:
            for id, row in json.loads(login).items():
                database.execute("UPDATE credential SET value = ? WHERE id = ?", (json.dumps(row["value"]), id))


class LentTable(NamedTuple):
    path: Path
    """A real path, in a folder that a job can write to but cannot replace."""
    users: Path

    def read(self) -> bytes:
        return _read(self.path)

    def write(self, login: bytes) -> None:
        if not os.path.lexists(self.path):
            PrivateFile(self.path.parent, self.path.name).write(_empty_like(self.users.resolve()))
        with _opened(self.path) as database:
            columns = [column["name"] for column in database.execute("PRAGMA table_info(credential)")]
            database.execute("DELETE FROM credential")
            for row in json.loads(login).values():
                row["value"] = json.dumps(row["value"])
                # The user's may have been migrated to a newer version already.
                known = {name: value for name, value in row.items() if name in columns}
                places = ", ".join("?" * len(known))
                database.execute(f"INSERT INTO credential ({', '.join(known)}) VALUES ({places})", [*known.values()])


def _read(path: Path) -> bytes:
    with _opened(path) as database:
        rows = database.execute("SELECT * FROM credential ORDER BY id")
        return json.dumps({row["id"]: dict(row) | {"value": json.loads(row["value"])} for row in rows}).encode()


def _empty_like(users: Path) -> bytes:
    """opencode makes its tables at its first start, which is too late to put a login in."""
    with _opened(users) as theirs, closing(sqlite3.connect(":memory:")) as empty:
        for [statement] in theirs.execute("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'"):
            empty.execute(statement)
        for row in theirs.execute("SELECT * FROM migration"):
            empty.execute(f"INSERT INTO migration VALUES ({', '.join('?' * len(row))})", row)
        empty.commit()
        return empty.serialize()


@contextmanager
def _opened(real: Path) -> Iterator[sqlite3.Connection]:
    """In one transaction. Raises OSError for whatever is wrong with the database."""
    if not real.is_file():
        raise FileNotFoundError(real)
    try:
        with closing(sqlite3.connect(f"{real.as_uri()}?mode=rw", BUSY_SECONDS, uri=True)) as database, database:
            database.row_factory = sqlite3.Row
            database.set_progress_handler(lambda: 1, MOST_STEPS)
            if database.execute("PRAGMA database_list").fetchone()["file"] != str(real):
                raise OSError(f"{real} is a link")
            yield database
    except (sqlite3.Error, LookupError, TypeError) as error:
        raise OSError(str(error)) from None
