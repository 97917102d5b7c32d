"""Adds the rows of laneq's file to a store."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from datalayer.compat.bodies import description_of, title_of
from datalayer.compat.laneq.file import DirectiveRow, Queue, holds_queue, read_queue
from datalayer.compat.laneq.records import ANONYMOUS, LaneqFields, dump_fields, load_fields, number
from datalayer.engine.drivers import connect
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import Invalid
from datalayer.model import hierarchy, validation
from datalayer.model.ordering import Rank
from datalayer.model.records import Task, plain_rank
from datalayer.model.terms import make_terms
from datalayer.model.transitions import Status
from datalayer.registries import organisations
from datalayer.tasks import claims, readiness, rows, tree

WHY = "imported from laneq"
PRIORITIES = {0: "critical", 1: "medium", 2: "low"}
STATUSES: dict[str, Status] = {
    "pending": "ready",
    "taken": "ready",  # It is claimed once it is in the store.
    "deferred": "ready",
    "parked": "needs_human",
    "done": "completed",
    "dropped": "dropped",
}
# Old releases had no leases, and counted a directive as stale after this long.
MISSING_LEASE = timedelta(hours=6)


class Added(NamedTuple):
    tasks: list[Task]
    unchanged: int
    warnings: list[str]


def import_file(store: Store, path: str, *, dry_run: bool) -> Added:
    """Adds the rows that were not imported before. The file stays as it is."""
    with closing(connect(path)) as driver:
        driver.begin("read")
        if not holds_queue(driver):
            raise Invalid("this database is not laneq's. For a store of jetpack's, import what jetpack export writes")
        queue = read_queue(driver)
    while True:
        with suppress(tree.WriteConflict):
            return _import(store, queue, dry_run)


def _import(store: Store, queue: Queue, dry_run: bool) -> Added:
    incoming = store.read(lambda tx: QueueImport(tx, queue, store.repository))
    if incoming.tasks and not dry_run:
        insert = tree.prepare(store, incoming.tasks, WHY, incoming.columns, dry_run=False)

        def work(tx: Transaction) -> None:
            if len(_imported(tx)) != incoming.known:
                raise tree.WriteConflict
            insert(tx)
            incoming.finish(tx)

        store.write(work)
    return Added(incoming.as_finished(), len(queue.rows) - len(incoming.tasks), incoming.warnings)


def _time(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _imported(tx: Transaction) -> dict[str, str]:
    """The ids of the directives that came from a file, by their `_identity`."""
    found = tx.rows("SELECT laneq_fields, id FROM items WHERE org = :org AND laneq_fields IS NOT NULL")
    identities = ((load_fields(stored).get("imported"), id) for stored, id in found)
    return {identity: id for identity, id in identities if identity}


def _identity(row: DirectiveRow) -> str:
    return hashlib.sha256(f"{row.id} {row.created_at} {row.body}".encode()).hexdigest()[:20]


class QueueImport:
    """The rows that are new to a store, as tasks. If their ids are in use, all move up by the same amount."""

    def __init__(self, tx: Transaction, queue: Queue, repository: str) -> None:
        organisations.require_organisation(tx)
        known = _imported(tx)
        self.known = len(known)
        self.warnings: list[str] = []
        identities = {row.id: _identity(row) for row in queue.rows}
        new = [row for row in queue.rows if identities[row.id] not in known]
        self._rows = new
        shift = max(tree.next_number(tx, None) - new[0].id, 0) if new else 0
        if shift:
            self.warnings.append(f"the ids were in use, so #{new[0].id} is #{new[0].id + shift} here, and so on")
        self._last_id = queue.last_id + shift
        self._ids = {id: known.get(identity) or validation.root_id(id + shift) for id, identity in identities.items()}
        self.tasks = [self._task(tx, row, repository, age) for age, row in enumerate(new, start=1)]
        by_id = {task.id: task for task in self.tasks}
        for task_id in dict.fromkeys(_cycle_breakers({task.id: task.dependencies for task in self.tasks})):
            self._defer_indefinitely(by_id[task_id], "its blockers wait for it in turn")
        readiness.derive(self.tasks)
        self.columns = {"laneq_fields": [dump_fields(_laneq_fields(row, identities[row.id])) for row in new]}

    def finish(self, tx: Transaction) -> None:
        """Advance the id counter and recreate the claims. Call this after the tasks are inserted."""
        tx.run("UPDATE counters SET value = :last WHERE name = 'roots' AND value < :last", last=self._last_id)
        importer = tx.actor
        for row, task in zip(self._rows, self.tasks, strict=True):
            if row.status == "taken":
                claim = claims.take(tx, task.id, make_terms(_consumer(row)))
                lease_until = _time(row.lease_until) or tx.now + MISSING_LEASE
                rows.change(tx, [claim.task], claimed_at=_time(row.taken_at) or tx.now, lease_until=lease_until)
        tx.actor = importer

    def as_finished(self) -> list[Task]:
        return [
            replace(task, status="claimed", assigned_agent=_consumer(row)) if row.status == "taken" else task
            for row, task in zip(self._rows, self.tasks, strict=True)
        ]

    def _task(self, tx: Transaction, row: DirectiveRow, repository: str, age: int) -> Task:
        task = Task(
            id=self._ids[row.id],
            title=title_of(row.body),
            description=description_of(row.body),
            org=tx.org,
            repository=repository,
            status=STATUSES.get(row.status, "needs_human"),
            priority=PRIORITIES[min(max(1 if row.priority is None else row.priority, 0), 2)],
            lane=_name(row.lane) or "default",
            attempts=max(row.requeue_count or 0, 0),
            max_attempts=None,
            created_at=_time(row.created_at) or tx.now,
            updated_at=tx.now,
            required_skills=[],
            dependencies=[],
            files=[],
            rank=Rank(0, 0, 0, 0, 0, age),
        )
        task.rank = plain_rank(task)
        if row.parent_id in self._ids and row.parent_id < row.id:
            task.follows = self._ids[row.parent_id]
        elif row.parent_id is not None:
            self._warn(task, f"its parent had to go: there is no earlier directive #{row.parent_id}")
        if task.closed:
            task.closed_at = _time(row.done_at if row.status == "done" else row.taken_at)
            task.result = "done before it was imported" if row.status == "done" else None
        elif row.status == "deferred":
            self._defer(tx, row, task)
        elif task.status == "needs_human":
            task.note = f"It was {row.status!r:.40} in laneq."
        return task

    def _defer(self, tx: Transaction, row: DirectiveRow, task: Task) -> None:
        until = _time(row.not_before)
        if until and until > tx.now:
            task.status = "pending"
            task.not_before = until
        blockers = row.blocked_by.replace(",", " ").split()
        if all(blocker.isdecimal() and len(blocker) < 20 and int(blocker) in self._ids for blocker in blockers):
            task.dependencies = hierarchy.in_id_order(list({self._ids[int(blocker)] for blocker in blockers}))
            task.gates = tuple(task.dependencies)
        else:
            self._defer_indefinitely(task, "one of its blockers does not exist")
        if row.not_before and not until:
            self._defer_indefinitely(task, "its not_before is not a time")

    def _defer_indefinitely(self, task: Task, why: str) -> None:
        """Put the task in the inbox. laneq would never have released it, so it must not run until it is requeued."""
        task.status = "pending"
        task.not_before = None
        task.dependencies = []
        task.gates = ()
        task.note = f"It stays deferred until it is requeued: {why}."
        self._warn(task, f"it stays deferred until it is requeued: {why}")

    def _warn(self, task: Task, message: str) -> None:
        self.warnings.append(f"#{number(task.id)}: {message}")


def _name(text: str) -> str:
    return " ".join(text.strip().splitlines())[: validation.MAX_NAME].strip()


def _consumer(row: DirectiveRow) -> str:
    return _name(row.taken_by) or ANONYMOUS


def _laneq_fields(row: DirectiveRow, identity: str) -> LaneqFields:
    return {
        "imported": identity,
        "done_at": row.done_at,
        "taken_at": row.taken_at,
        "taken_by": row.taken_by,
        "lease_until": row.lease_until,
        "not_before": row.not_before,
        "blocked_by": row.blocked_by,
    }


def _cycle_breakers(needs: Mapping[str, list[str]]) -> Iterator[str]:
    """Items whose dependencies must be removed to break every cycle."""
    finished: set[str] = set()
    for start in needs:
        path = {start: iter(needs[start])}
        while path:
            here = next(reversed(path))
            there = next(path[here], None)
            if there is None:
                del path[here]
                finished.add(here)
            elif there in path:
                yield here
            elif there in needs and there not in finished:
                path[there] = iter(needs[there])
