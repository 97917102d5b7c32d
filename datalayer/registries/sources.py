"""Which file each plan came from."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.tasks import rows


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


def at(tx: Transaction, repository: str, path: str | None) -> Source | None:
    return next(iter(select(tx, "repository = :repository AND path = :path", repository=repository, path=path)), None)


def save(tx: Transaction, source: Source) -> None:
    tx.run(
        "INSERT INTO sources VALUES (:plan_id, :org, :repository, :path, :settings) ON CONFLICT (plan_id)"
        " DO UPDATE SET repository = :repository, path = :path, settings = :settings",
        **source._asdict() | {"settings": json.dumps(source.settings)},
    )


class Loaded(NamedTuple):
    """An item that came from a plan file."""

    id: str
    line: int | None
    status: str
    origin: str


def loaded(tx: Transaction, plan_id: str) -> list[Loaded]:
    """The plan itself, then its items in file order, then those that have left the file."""
    order = "parent_id IS NOT NULL, line IS NULL, line, seq"
    sql = f"SELECT id, line, status, origin FROM items WHERE {rows.TREE} AND origin IS NOT NULL ORDER BY {order}"
    return [Loaded(*row) for row in tx.rows(sql, root=plan_id)]


def save_origins(tx: Transaction, origins: Mapping[str, str]) -> None:
    for item_id, origin in origins.items():
        tx.run("UPDATE items SET origin = :origin WHERE id = :id", id=item_id, origin=origin)


def move_lines(tx: Transaction, lines: Iterable[tuple[Loaded, int | None]]) -> None:
    """One edit shifts all that follows by the same amount, so a few statements serve a whole file."""
    shifted = defaultdict(list)
    for item, line in lines:
        if line != item.line:
            shifted[line and line - (item.line or 0)].append(item.id)
    for by, ids in shifted.items():
        tx.run("UPDATE items SET line = coalesce(line, 0) + :by WHERE id IN :ids", by=by, ids=ids)


def imported(tx: Transaction, repository: str) -> dict[str, str]:
    """The ids of the items that came from other tools, by origin. Only their origins are JSON objects."""
    where = "org = :org AND repository = :repository AND parent_id IS NOT NULL AND substr(origin, 1, 1) = :brace"
    return dict(tx.rows(f"SELECT origin, id FROM items WHERE {where}", repository=repository, brace="{"))
