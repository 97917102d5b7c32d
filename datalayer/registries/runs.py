"""The latest runs. Each writes a heartbeat, since a run that is killed cannot record its end."""

import json
from datetime import datetime
from typing import Any, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.records import Usage, from_millis

HEARTBEAT_SECONDS = 5
DEAD_AFTER_SECONDS = 4 * HEARTBEAT_SECONDS
MOST_KEPT = 100
DIED = "died"
SAVE = """
INSERT INTO runs (id, org, host, workers, notices, started_at, seen_at, repository,
    plan_id, pid, log, sandbox, ahead, limits, tests)
VALUES (:id, :org, :host, :workers, :notices, :now, :now, :repository,
    :plan, :pid, :log, :sandbox, :ahead, :limits, :tests)
ON CONFLICT (id) DO UPDATE SET notices = :notices, seen_at = :now"""
END = "UPDATE runs SET ended_at = :now, seen_at = :now, ending = :ending, detail = :detail WHERE id = :id"
BURY = f"UPDATE runs SET ended_at = seen_at, ending = '{DIED}' WHERE id = :id AND ending IS NULL"
FORGET = f"""
DELETE FROM runs WHERE org = :org AND seen_at < :silent_since
    AND id NOT IN (SELECT id FROM runs WHERE org = :org ORDER BY started_at DESC LIMIT {MOST_KEPT})"""
COLUMNS = """id, host, workers, notices, started_at, seen_at, ended_at, ending, detail,
    plan_id, pid, log, sandbox, ahead, limits, tests, pull_request, spent"""


class Limits(NamedTuple):
    budget: float | None = None
    tokens: int | None = None
    until: int | None = None
    """In milliseconds since 1970."""


class About(NamedTuple):
    """What is known of a run from its start."""

    plan: str | None = None
    pid: int | None = None
    log: str | None = None
    """Where its output goes, if it is detached."""
    sandbox: str | None = None
    """The back end's name, or "off"."""
    ahead: int | None = None
    limits: Limits = Limits()
    tests: tuple[str, ...] = ()
    """Its patterns for what counts as tests."""


class StoredRun(NamedTuple):
    id: str
    host: str
    workers: int
    notices: list[str]
    """Why some of its workers take no tasks just now."""
    started_at: datetime
    seen_at: datetime
    ended_at: datetime | None
    ending: str | None
    """The reason that the run gave, or `DIED`."""
    detail: str | None
    about: About
    pull_request: str | None
    spent: Usage = Usage()

    def is_silent(self, now: datetime) -> bool:
        return (now - self.seen_at).total_seconds() > DEAD_AFTER_SECONDS


def save(tx: Transaction, id: str, host: str, workers: int, notices: list[str], about: About, repository: str) -> None:
    values = {"id": id, "host": host, "workers": workers, "notices": json.dumps(notices), "repository": repository}
    encoded = {"limits": json.dumps(about.limits._asdict()), "tests": json.dumps(about.tests)}
    tx.run(SAVE, **values, **about._asdict() | encoded)


def set_spent(tx: Transaction, id: str, spent: Usage) -> None:
    tx.run("UPDATE runs SET spent = :spent WHERE id = :id", id=id, spent=json.dumps(spent._asdict()))


def set_pull_request(tx: Transaction, id: str, url: str) -> None:
    tx.run("UPDATE runs SET pull_request = :url WHERE id = :id", id=id, url=url)


def end(tx: Transaction, id: str, ending: str, detail: str) -> None:
    tx.run(END, id=id, ending=ending, detail=detail)
    tx.run(FORGET, silent_since=tx.millis - DEAD_AFTER_SECONDS * 1000)


def bury(tx: Transaction, id: str) -> None:
    """For a run that is known to be dead. It ended when it was last heard of."""
    tx.run(BURY, id=id)


def get(tx: Transaction, id: str) -> StoredRun | None:
    return next(iter(_select(tx, "id = :id", id=id)), None)


def without_end(tx: Transaction) -> list[StoredRun]:
    return _select(tx, "ending IS NULL ORDER BY started_at")


def latest(tx: Transaction, plan: str | None, repository: str) -> StoredRun | None:
    """Of those that could work on this plan. Where repositories share a store, this one's come first."""
    where = "(plan_id IS NULL OR plan_id = :plan)" if plan else "1 = 1"
    order = "CASE WHEN repository = :repository THEN 0 ELSE 1 END, started_at DESC"
    return next(iter(_select(tx, f"{where} ORDER BY {order} LIMIT 1", plan=plan, repository=repository)), None)


def _select(tx: Transaction, where: str, **arguments: Any) -> list[StoredRun]:
    found = []
    for row in tx.rows(f"SELECT {COLUMNS} FROM runs WHERE org = :org AND {where}", **arguments):
        id, host, workers, notices, started, seen, ended, ending, detail, *known, limits, tests, url, spent = row
        times = from_millis(started), from_millis(seen), ended and from_millis(ended)
        about = About(*known)._replace(
            limits=Limits(**json.loads(limits or "{}")), tests=tuple(json.loads(tests or "[]"))
        )
        usage = Usage(**json.loads(spent or "{}"))
        found.append(StoredRun(id, host, workers, json.loads(notices), *times, ending, detail, about, url, usage))
    return found
