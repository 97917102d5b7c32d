"""Which file each plan came from."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.whole_plan import PlanText
from datalayer.tasks import rows

DERIVED = "derived"
"""The key in the settings of a plan that was derived from another file."""
UNCONFIRMED = "unconfirmed"
"""The key in the settings of a plan whose tasks are a guess that the user has not accepted."""
MOST_CONTENT = 300_000
"""Characters. No agent could read a longer plan whole."""


class Source(NamedTuple):
    plan_id: str
    repository: str
    path: str | None
    """Relative to the repository, absolute if there is none, and None for a plan that came from no file."""
    settings: dict[str, Any]


def select(tx: Transaction, where: str = "TRUE", **arguments: Any) -> list[Source]:
    sql = f"SELECT plan_id, repository, path, settings FROM sources WHERE org = :org AND {where} ORDER BY plan_id"
    found = tx.rows(sql, **arguments)
    return [Source(plan_id, repository, path, json.loads(settings)) for plan_id, repository, path, settings in found]


def unconfirmed(tx: Transaction) -> list[Source]:
    likely = select(tx, "settings LIKE :pattern", pattern=f'%"{UNCONFIRMED}"%')  # This spares parsing the rest.
    return [source for source in likely if UNCONFIRMED in source.settings]


def at(tx: Transaction, repository: str, path: str | None) -> Source | None:
    return next(iter(select(tx, "repository = :repository AND path = :path", repository=repository, path=path)), None)


def save(tx: Transaction, source: Source) -> None:
    tx.run(
        "INSERT INTO sources (plan_id, org, repository, path, settings)"
        " VALUES (:plan_id, :org, :repository, :path, :settings) ON CONFLICT (plan_id)"
        " DO UPDATE SET repository = :repository, path = :path, settings = :settings",
        **source._asdict() | {"settings": json.dumps(source.settings)},
    )


def last_reading(tx: Transaction, plan_id: str) -> str | None:
    """The cached summary of the plan's file, or None if the next load must parse it."""
    return next(iter(tx.column("SELECT last_reading FROM sources WHERE plan_id = :id", id=plan_id)), None)


def save_reading(tx: Transaction, plan_id: str, reading: str | None) -> None:
    tx.run("UPDATE sources SET last_reading = :reading WHERE plan_id = :id", id=plan_id, reading=reading)


def original(tx: Transaction, plan_id: str) -> str | None:
    """The text that the plan was derived from, as it was then."""
    return next(iter(tx.column("SELECT original FROM sources WHERE plan_id = :id", id=plan_id)), None)


def save_original(tx: Transaction, plan_id: str, text: str | None) -> None:
    tx.run("UPDATE sources SET original = :text WHERE plan_id = :id", id=plan_id, text=text)


def text_of(tx: Transaction, plan_id: str) -> PlanText:
    found = tx.rows("SELECT content, goal, original FROM sources WHERE plan_id = :id", id=plan_id)
    return PlanText(*found[0]) if found else PlanText()


def save_text(tx: Transaction, plan_id: str, content: str, goal: str | None) -> None:
    sql = "UPDATE sources SET content = :content, goal = :goal WHERE plan_id = :id"
    tx.run(sql, id=plan_id, content=content if len(content) <= MOST_CONTENT else None, goal=goal)


def has_open_tasks(tx: Transaction, plan_id: str, lanes: list[str]) -> bool:
    where = f"{rows.TREE} AND item_type = 'task' AND closed_at IS NULL AND lane IN :lanes"
    return bool(tx.column(f"SELECT id FROM items WHERE {where} LIMIT 1", root=plan_id, lanes=lanes))


class Loaded(NamedTuple):
    """An item that came from a plan file."""

    id: str
    line: int | None
    status: str
    origin: str
    leaf_status: str | None
    """Set if it is a group that was a task before."""


def loaded(tx: Transaction, plan_id: str) -> list[Loaded]:
    """The plan itself, then its items in file order, then those that have left the file."""
    order = "parent_id IS NOT NULL, line IS NULL, line, seq"
    sql = f"SELECT {', '.join(Loaded._fields)} FROM items WHERE {rows.TREE} AND origin IS NOT NULL ORDER BY {order}"
    return [Loaded(*row) for row in tx.rows(sql, root=plan_id)]


def save_origins(tx: Transaction, origins: Mapping[str, str]) -> None:
    for item_id, origin in origins.items():
        tx.run("UPDATE items SET origin = :origin WHERE id = :id", id=item_id, origin=origin)


def move_lines(tx: Transaction, lines: Iterable[tuple[Loaded, int | None]]) -> None:
    """Update line numbers. An edit shifts all later lines equally, so items are batched by their offset."""
    shifted = defaultdict(list)
    for item, line in lines:
        if line != item.line:
            # An item that has left the file has no line. Its offset is None, and adding NULL clears the column.
            offset = line - (item.line or 0) if line else line
            shifted[offset].append(item.id)
    for by, ids in shifted.items():
        tx.run("UPDATE items SET line = coalesce(line, 0) + :by WHERE id IN :ids", by=by, ids=ids)


def imported(tx: Transaction, repository: str) -> dict[str, str]:
    """The ids of the items imported from other task trackers, by their import key."""
    where = "org = :org AND repository = :repository AND imported_as IS NOT NULL"
    return dict(tx.rows(f"SELECT imported_as, id FROM items WHERE {where}", repository=repository))
