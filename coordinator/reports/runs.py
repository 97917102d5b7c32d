"""Which runs are alive, and how the last one ended. A run of this checkout is known by its lock, and any other by its
heartbeat."""

from collections.abc import Sequence
from datetime import datetime

from coordinator.processes import presence
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.registries import runs
from datalayer.registries.runs import DIED, StoredRun


def alive(tx: Transaction) -> list[StoredRun]:
    return [run for run in _as_they_are(runs.without_end(tx), tx.now) if not run.ending]


def latest(tx: Transaction, root: str | None, repository: str) -> StoredRun | None:
    plan = validation.root_of(validation.item_id(root)) if root else None
    found = runs.latest(tx, plan, repository)
    return _as_they_are([found], tx.now)[0] if found else None


def _as_they_are(stored: Sequence[StoredRun], now: datetime) -> list[StoredRun]:
    here = {it.id: it for it in presence.everyone()} if stored else {}
    found = []
    for run in stored:
        is_alive = here[run.id].is_alive() if run.id in here else None
        if is_alive is None:
            is_alive = not run.is_silent(now)
        if run.ending or is_alive:
            found.append(run)
        else:
            found.append(run._replace(ending=DIED, ended_at=run.seen_at))
    return found
