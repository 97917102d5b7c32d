"""Migrating a store of format 2 takes time in proportion to its size, however its attempts are spread over tasks."""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.common import report
from coordinator import Coordinator
from tests.formats import packing
from tests.formats.test_formats import copy_tables
from tests.support.postgres import Postgres

FEW, MANY = 5_000, 20_000


def grow(db, tasks, attempts):
    """Adds tasks like one of a real run. Each of their attempts has landed, and was flagged and rejected."""
    db.row_factory = sqlite3.Row
    item = dict(db.execute("SELECT * FROM items WHERE title = 'flagged'").fetchone())
    attempt = dict(db.execute("SELECT * FROM attempts WHERE item_id = :id", item).fetchone())
    events = [dict(row) for row in db.execute("SELECT * FROM events WHERE item_id = :id", item)]
    events.append(events[-1] | {"kind": "rejected", "detail": "Again"})
    span = events[-1]["happened_at"] - events[0]["happened_at"] + 1

    def insert(table, row):
        db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", list(row.values()))

    for task in range(1000, 1000 + tasks):
        id = f"bd-{task:04}"
        insert("items", item | {"seq": task, "id": id, "root_id": id})
        for number in range(attempts):
            times = {name: attempt[name] + number * span for name in ("started_at", "ended_at")}
            insert("attempts", attempt | times | {"item_id": id, "number": number + 1})
            for event in events:
                insert(
                    "events", event | {"id": None, "item_id": id, "happened_at": event["happened_at"] + number * span}
                )


def seconds(tasks, attempts, postgres):
    with tempfile.TemporaryDirectory() as folder:
        packing.unpack(Path(folder), "store", 2)
        address = Path(folder, packing.STORE)
        with closing(sqlite3.connect(address)) as db, db:
            grow(db, tasks, attempts)
        if postgres:
            file, address = address, postgres.new_store()
            copy_tables(file, address, 2)
        began = time.perf_counter()
        Coordinator.open(address).close()
        return time.perf_counter() - began


def main():
    with Postgres() as server:
        for store, postgres in (("a file", None), ("PostgreSQL", server)):
            for what, shape in (("tasks", lambda size: (size, 2)), ("attempts of a task", lambda size: (1, size // 4))):
                few, many = (seconds(*shape(size), postgres) for size in (FEW, MANY))
                name = f"migrating {store}: the time for each, with four times the {what}"
                report(name, many / few * FEW / MANY, at_most=1.5, detail=f"{few:.2f} s, {many:.2f} s")


if __name__ == "__main__":
    main()
