"""Reads laneq's SQLite file, of any release."""

from contextlib import closing, suppress
from typing import NamedTuple

from datalayer.engine.drivers import connect
from datalayer.engine.drivers.base import Driver
from datalayer.errors import Invalid, StoreError
from datalayer.model import validation

FIRST_COLUMNS = {"id", "priority", "body", "status"}


class DirectiveRow(NamedTuple):
    """The columns that an older file lacks are empty."""

    id: int
    priority: int | None
    requeue_count: int | None
    parent_id: int | None
    body: str
    status: str
    lane: str
    taken_by: str
    blocked_by: str
    created_at: str
    taken_at: str
    done_at: str
    lease_until: str
    not_before: str


NUMBERS = DirectiveRow._fields[:4]


class Queue(NamedTuple):
    rows: list[DirectiveRow]
    last_id: int
    """The highest that was ever given out, even if its row has been deleted."""


def is_laneq(path: str) -> bool:
    """Whether this is laneq's file, and not yet a store."""
    with suppress(StoreError):
        if "://" not in path:
            with closing(connect(path)) as driver:
                driver.begin("read")
                return holds_queue(driver)
    return False


def _columns(driver: Driver) -> set[str]:
    return {name for (name,) in driver.send([("SELECT name FROM pragma_table_info('directives')", {})])}


def holds_queue(driver: Driver) -> bool:
    return driver.send([("PRAGMA user_version", {})]) == [(0,)] and _columns(driver) >= FIRST_COLUMNS


def read_queue(driver: Driver) -> Queue:
    present = _columns(driver)
    # Text is read as bytes, so that one row which is not UTF-8 does not hold back the rest.
    columns = [
        f"CAST({name if name in present else 'NULL'} AS {'INTEGER' if name in NUMBERS else 'BLOB'})"
        for name in DirectiveRow._fields
    ]
    rows = [
        DirectiveRow._make([*row[: len(NUMBERS)], *map(_text, row[len(NUMBERS) :])])
        for row in driver.send([(f"SELECT {', '.join(columns)} FROM directives ORDER BY id", {})])
    ]
    ids = [row.id for row in rows]
    if driver.send([("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'", {})]):
        ids += [last for (last,) in driver.send([("SELECT seq FROM sqlite_sequence WHERE name = 'directives'", {})])]
    if rows and not 0 < rows[0].id <= max(ids) <= validation.MAX_NUMBER:
        raise Invalid(f"{driver.name} has an id outside 1 to {validation.MAX_NUMBER:,}. Renumber that directive")
    return Queue(rows, max(ids, default=0))


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace").replace("\0", "\ufffd")
