"""Exports the whole store as records, and restores it from them.

A record is one row, with the column names of the format that the first record states. Restoring builds a store of that
format in memory, migrates it and checks it with `doctor` before anything is copied to the real store.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from datalayer.admin import doctor
from datalayer.engine import migrations
from datalayer.engine.drivers import connect
from datalayer.engine.drivers.base import Row, Rows
from datalayer.engine.location import OWN_REPOSITORY
from datalayer.engine.store import Store, Work
from datalayer.engine.transaction import Transaction
from datalayer.errors import Invalid, JetpackError
from datalayer.tasks import lifecycle

Record = dict[str, Any]

# Each type of record: its table, and the key that orders it.
TABLES = {
    "counter": ("counters", "name"),
    "organisation": ("organisations", "name"),
    "project": ("projects", "org, name"),
    "agent": ("agents", "org, name"),
    "sighting": ("sightings", "org, agent, terms"),
    "select list": ("select_lists", "org, name"),
    "token": ("tokens", "name"),
    "item": ("items", "seq"),
    "edge": ("edges", "item_id, needs_id"),
    "file": ("files", "item_id, path"),
    "attempt": ("attempts", "item_id, number"),
    "change": ("changes", "id"),
    "evidence": ("evidence", "change_id, number"),
    "flag": ("flags", "item_id, number"),
    "audit": ("audits", "plan_id, number"),
    "stale": ("stale_ranks", "tree_id"),
    "source": ("sources", "plan_id"),
    "base": ("bases", "item_id"),
    "pull request": ("pull_requests", "item_id"),
    "merge": ("merges", "item_id"),
    "feedback": ("feedback", "item_id"),
    "event": ("events", "id"),
}
# A store with no items may already have rows in these. The restored ones replace those of the same key.
MERGED = ("counter", "organisation", "project", "agent", "sighting", "select list", "token")


def _scratch(version: int | None = None) -> Store:
    store = Store(connect(":memory:"), "default", "jetpack", None, lifecycle.settle)
    store.migrate(version)
    return store


def _columns(store: Store) -> dict[str, list[str]]:
    names = "SELECT name FROM pragma_table_info(:table) WHERE name <> 'last_reading'"  # That is only a cache.
    return {
        kind: [row[0] for row in store.driver.send([(names, {"table": table})])] for kind, (table, _) in TABLES.items()
    }


def _rows(tx: Transaction, columns: dict[str, list[str]]) -> dict[str, list[Row]]:
    return {
        kind: tx.rows(f"SELECT {', '.join(columns[kind])} FROM {table} ORDER BY {key}")
        for kind, (table, key) in TABLES.items()
    }


def export(store: Store) -> Iterator[Record]:
    """One snapshot of every organisation. The current repository is written as ".", so it can be restored elsewhere."""
    scratch = _scratch()
    with closing(scratch.driver):
        columns = _columns(scratch)
    tables = store.read(lambda tx: _rows(tx, columns))
    yield {"type": "jetpack", "format": migrations.FORMAT}
    for kind, rows in tables.items():
        for row in rows:
            yield _renaming(
                {"type": kind, **dict(zip(columns[kind], row, strict=True))}, store.repository, OWN_REPOSITORY
            )
    yield {"type": "end", "records": sum(map(len, tables.values()))}


def _renaming(record: Record, old: str, new: str) -> Record:
    return {**record, "repository": new} if old and new and record.get("repository") == old else record


def restore(store: Store, records: Iterable[Record], *, dry_run: bool) -> int:
    """Returns how many items were added: none, if the store already has all that the records hold."""
    columns, tables = _checked(records, store.repository)
    last_event = dict(zip(columns["event"], tables["event"][-1], strict=True)) if tables["event"] else None

    def first_event_id(tx: Transaction) -> int | None:
        known = "SELECT 1 FROM events WHERE request = :request AND happened_at = :happened_at AND kind = :kind"
        if last_event is None or tx.rows(known, **last_event):
            return None
        if tx.rows("SELECT 1 FROM items LIMIT 1"):
            raise Invalid(f"{store.driver.name} has other items, whose ids would clash. Import into an empty store")
        return tx.last_event + 1

    def bulk(first: int) -> list[Rows]:
        shifted = tables | {"event": [(id + first - 1, *rest) for id, *rest in tables["event"]]}
        return [Rows(TABLES[kind][0], columns[kind], rows) for kind, rows in shifted.items() if kind not in MERGED]

    def copy(first: int, insert: Work[None], tx: Transaction) -> bool:
        if first_event_id(tx) != first:
            return False
        _merge(tx, columns, tables)
        insert(tx)
        return True

    while first := store.read(first_event_id):
        if dry_run:
            return len(tables["item"])
        insert = store.upload(partial(bulk, first), len(tables["event"]))
        was_copied = store.write(partial(copy, first, insert))
        if was_copied:
            return len(tables["item"])
    return 0


def _merge(tx: Transaction, columns: dict[str, list[str]], tables: dict[str, list[Row]]) -> None:
    for kind in MERGED:
        (table, key), names = TABLES[kind], columns[kind]
        insert = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join(f':{name}' for name in names)})"
        updates = ", ".join(f"{name} = excluded.{name}" for name in names)
        for row in tables[kind]:
            tx.run(f"{insert} ON CONFLICT ({key}) DO UPDATE SET {updates}", **dict(zip(names, row, strict=True)))


def _checked(records: Iterable[Record], repository: str) -> tuple[dict[str, list[str]], dict[str, list[Row]]]:
    header, *body = records
    version = header.get("format")
    if not isinstance(version, int) or not 1 <= version <= migrations.FORMAT:
        raise Invalid(
            f"this export has format {version!r:.20}, and this jetpack reads up to {migrations.FORMAT}. Upgrade it"
        )
    footer = body.pop() if body else None
    if footer != {"type": "end", "records": len(body)}:
        raise Invalid("this export is cut short, or has lost or gained lines. Export it again")
    scratch = _scratch(version)
    with closing(scratch.driver):
        try:
            _fill(scratch, (_renaming(record, OWN_REPOSITORY, repository) for record in body))
            scratch.migrate()
            columns = _columns(scratch)
            # `settle=False` keeps leases from expiring in the scratch store.
            faults, tables = scratch.write(lambda tx: (doctor.faults(tx), _rows(tx, columns)), keep=False, settle=False)
        except (JetpackError, LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
            faults = [repr(error.__cause__ or error)]
    if faults:
        raise Invalid(f"this export is damaged: {faults[0]}. Export it again")
    return columns, tables


def _fill(scratch: Store, records: Iterable[Record]) -> None:
    columns, rows = _columns(scratch), defaultdict(list)
    for record in records:
        if any(isinstance(value, str) and "\0" in value for value in record.values()):
            raise ValueError(f"a record of type {record['type']} holds a NUL character")
        rows[record["type"]].append([record[name] for name in columns[record["type"]]])
    scratch.driver.send([(f"DELETE FROM {TABLES[kind][0]}", {}) for kind in rows])
    for kind, values in rows.items():
        scratch.driver.insert(Rows(TABLES[kind][0], columns[kind], values))
