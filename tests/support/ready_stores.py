"""Empty stores that have their tables already, since making the tables takes longer than most tests do."""

import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from coordinator.service.operations import Service


@cache
def _new_file():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "jetpack.db")
        Service.open(path).close()
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return path.read_bytes()


def put_file(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(_new_file())


class Schema:
    """One store on PostgreSQL, which tests use in turn. It suits those that change only rows."""

    def __init__(self, postgres):
        import psycopg

        self._address = postgres.new_store()
        Service.open(self._address).close()
        self._db = psycopg.connect(self._address, autocommit=True)
        self._db.execute("SET session_replication_role = replica; SET lock_timeout = '10s'")  # No foreign keys.
        steps = ["SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S' AND pg_table_is_visible(oid)"]
        for (table,) in self._db.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema"
        ).fetchall():
            self._db.execute(f"CREATE TEMPORARY TABLE first_{table} AS TABLE {table}")
            steps += [f"DELETE FROM {table}", f"INSERT INTO {table} TABLE first_{table}"]
        self._reset = ";".join(steps)

    def emptied(self):
        self._db.execute(self._reset)
        return self._address

    def close(self):
        self._db.close()
