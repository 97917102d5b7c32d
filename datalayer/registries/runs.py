"""The runs that are under way. Each writes a heartbeat, since a run that is killed cannot record its end."""

import json
from datetime import datetime
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.records import from_millis

HEARTBEAT_SECONDS = 5
DEAD_AFTER_MILLIS = 4 * HEARTBEAT_SECONDS * 1000
SAVE = """
INSERT INTO runs (id, org, host, workers, notices, started_at, seen_at)
VALUES (:id, :org, :host, :workers, :notices, :now, :now)
ON CONFLICT (id) DO UPDATE SET notices = :notices, seen_at = :now"""
LIVE = "SELECT host, workers, notices, started_at FROM runs WHERE org = :org AND seen_at >= :since ORDER BY started_at"


class LiveRun(NamedTuple):
    host: str
    workers: int
    notices: list[str]
    """Why some of its workers take no tasks just now."""
    started_at: datetime


def save(tx: Transaction, id: str, host: str, workers: int, notices: list[str]) -> None:
    tx.run(SAVE, id=id, host=host, workers=workers, notices=json.dumps(notices))


def remove(tx: Transaction, id: str) -> None:
    tx.run("DELETE FROM runs WHERE id = :id OR seen_at < :since", id=id, since=tx.millis - DEAD_AFTER_MILLIS)


def live(tx: Transaction) -> list[LiveRun]:
    found = tx.rows(LIVE, since=tx.millis - DEAD_AFTER_MILLIS)
    return [
        LiveRun(host, workers, json.loads(notices), from_millis(started)) for host, workers, notices, started in found
    ]
