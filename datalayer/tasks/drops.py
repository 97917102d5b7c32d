"""Tells one drop from another, so that undoing it brings back nothing else."""

from collections.abc import Sequence
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.records import Task


class Drop(NamedTuple):
    event: int
    request: int
    why: str


def latest(tx: Transaction, items: Sequence[Task]) -> dict[str, Drop]:
    """How each item was last dropped. One that was imported as dropped has no entry."""
    if not items:
        return {}
    sql = "SELECT item_id, id, request, detail FROM events WHERE item_id IN :ids AND kind = 'dropped' ORDER BY id"
    return {item_id: Drop(*drop) for item_id, *drop in tx.rows(sql, ids=[item.id for item in items])}


def closed_with(tx: Transaction, group: Task, dropped: Sequence[Task]) -> list[Task]:
    """Those of a group's dropped tasks that its own drop closed. If that closed none, those that were dropped last."""
    drops = latest(tx, [group, *dropped])
    own = drops.pop(group.id, None)
    if not drops:
        return list(dropped)
    requests = {drop.request for drop in drops.values()}
    request = own.request if own and own.request in requests else max(drops.values()).request
    return [task for task in dropped if task.id in drops and drops[task.id].request == request]
