"""laneq's own SQLite file: reading it, adding its rows to a store, and making a store of it in place."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from datalayer import claims, fields, items, readiness, registries, trees
from datalayer.directives import ANONYMOUS, ORIGIN, Memory, as_task, number, to_memory, to_origin
from datalayer.drivers import Driver, connect
from datalayer.errors import Invalid, StoreError
from datalayer.records import Rank, Task, plain_rank
from datalayer.schema import MIGRATIONS
from datalayer.store import Store
from datalayer.transaction import Context, Transaction
from datalayer.transitions import Status

WHY = "imported from laneq"
FIRST_COLUMNS = {"id", "priority", "body", "status"}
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
# A laneq that is still running must fail, and not go on with a queue of its own in the same file.
FREEZE = [
    f"""CREATE TRIGGER taken_over_{change.lower()} BEFORE {change} ON directives
    BEGIN SELECT RAISE(ABORT, 'jetpack has taken this queue over. Use: jetpack laneq'); END"""
    for change in ("INSERT", "UPDATE", "DELETE")
]


class Row(NamedTuple):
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


NUMBERS = Row._fields[:4]


class Queue(NamedTuple):
    rows: list[Row]
    last_id: int
    """The highest that was ever given out, even if its row has been deleted."""


class Added(NamedTuple):
    tasks: list[Task]
    unchanged: int
    warnings: list[str]


class TakenOver(NamedTuple):
    backup: Path
    pruned: list[Path]
    warnings: list[str]


def is_laneq(path: str) -> bool:
    """Whether this is laneq's file, and not yet a store."""
    with suppress(StoreError):
        if "://" not in path:
            with closing(connect(path)) as driver:
                driver.begin("read")
                return _is_laneq(driver)
    return False


def import_file(store: Store, path: str, *, dry_run: bool) -> Added:
    """Adds the rows that were not imported before. The file stays as it is."""
    with closing(connect(path)) as driver:
        driver.begin("read")
        if not _is_laneq(driver):
            raise Invalid("this database is not laneq's. For a store of jetpack's, import what jetpack export writes")
        queue = _read(driver)
    while True:
        with suppress(trees.Outrun):
            return _import(store, queue, dry_run)


def _import(store: Store, queue: Queue, dry_run: bool) -> Added:
    arrival = store.read(lambda tx: _Arrival(tx, queue, store.repository))
    if arrival.tasks and not dry_run:
        insert = trees.prepare(store, arrival.tasks, WHY, arrival.origins, rehearsal=False)

        def work(tx: Transaction) -> None:
            if len(_imported(tx)) != arrival.known:
                raise trees.Outrun
            insert(tx)
            arrival.finish(tx)

        store.write(work)
    return Added(arrival.tasks, len(queue.rows) - len(arrival.tasks), arrival.warnings)


def take_over(path: str, actor: str, keep_backups: int) -> TakenOver | None:
    """None if another process got there first. The backup is whole before anything changes, and the change is
    one transaction, so a process that is killed leaves laneq's file or a store, and nothing in between."""
    with closing(connect(path)) as driver:
        tx = Transaction(Context(driver, "default", actor, None, {}), "write", settled=False)
        if not _is_laneq(driver):
            return None
        queue = _read(driver)
        backup = _back_up(Path(path).expanduser())
        steps = [*FREEZE, *(sql for migration in MIGRATIONS for sql in migration)]
        driver.send([*((sql, {}) for sql in steps), *driver.set_version(len(MIGRATIONS))])
        arrival = _Arrival(tx, queue, "")
        if arrival.tasks:
            trees.insert(tx, arrival.tasks, WHY, arrival.origins)
        arrival.finish(tx)
        tx.log(None, "taken over", "; ".join([f"laneq's file is kept as {backup.name}", *arrival.warnings]))
        tx.commit()
    return TakenOver(backup, _prune(backup, keep_backups), arrival.warnings)


def _back_up(file: Path) -> Path:
    """A copy of the file alone would lack whatever is still in its write-ahead log."""
    partial = file.with_name(f"{file.name}.partial")
    backup = file.with_name(f"{file.name}.backup-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
    while backup.exists():
        backup = backup.with_name(f"{backup.name}-2")
    try:
        for left in (partial, file.with_name(f"{partial.name}-journal")):
            left.unlink(missing_ok=True)
        partial.touch()
        shutil.copymode(file, partial)
        with closing(connect(file)) as reader:
            reader.send([("VACUUM INTO :copy", {"copy": str(partial.resolve())})])
        _flush(partial)
        partial.rename(backup)
        _flush(file.parent)
    except OSError as error:
        raise StoreError(f"cannot back up {file}: {error.strerror}. Check its folder and the disk") from None
    return backup


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _prune(backup: Path, keep: int) -> list[Path]:
    pattern = re.escape(backup.name.rpartition(".backup-")[0]) + r"\.backup-[0-9]{8}T[0-9]{6}Z[-0-9]*"
    older = [path for path in backup.parent.iterdir() if path != backup and re.fullmatch(pattern, path.name)]
    pruned = sorted(older, reverse=True)[keep - 1 :]
    for path in pruned:
        path.unlink(missing_ok=True)
    return pruned


def _columns(driver: Driver) -> set[str]:
    return {name for (name,) in driver.send([("SELECT name FROM pragma_table_info('directives')", {})])}


def _is_laneq(driver: Driver) -> bool:
    return driver.send([("PRAGMA user_version", {})]) == [(0,)] and _columns(driver) >= FIRST_COLUMNS


def _read(driver: Driver) -> Queue:
    present = _columns(driver)
    # Text is read as bytes, so that one row which is not UTF-8 does not hold back the rest.
    columns = [
        f"CAST({name if name in present else 'NULL'} AS {'INTEGER' if name in NUMBERS else 'BLOB'})"
        for name in Row._fields
    ]
    rows = [
        Row._make([*row[: len(NUMBERS)], *map(_text, row[len(NUMBERS) :])])
        for row in driver.send([(f"SELECT {', '.join(columns)} FROM directives ORDER BY id", {})])
    ]
    ids = [row.id for row in rows]
    if driver.send([("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'", {})]):
        ids += [last for (last,) in driver.send([("SELECT seq FROM sqlite_sequence WHERE name = 'directives'", {})])]
    if rows and not 0 < rows[0].id <= max(ids) <= fields.MAX_NUMBER:
        raise Invalid(f"{driver.name} has an id outside 1 to {fields.MAX_NUMBER:,}. Renumber that directive")
    return Queue(rows, max(ids, default=0))


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace").replace("\0", "\ufffd")


def _time(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _imported(tx: Transaction) -> dict[str, str]:
    """The ids of the directives that came from a file, by what tells them from others."""
    sql = f"SELECT origin, id FROM items WHERE org = :org AND substr(origin, 1, {len(ORIGIN)}) = '{ORIGIN}'"
    return {identity: id for origin, id in tx.rows(sql) if (identity := to_memory(origin).get("imported"))}


def _identity(row: Row) -> str:
    return hashlib.sha256(f"{row.id} {row.created_at} {row.body}".encode()).hexdigest()[:20]


class _Arrival:
    """The rows that are new to a store, as tasks. If their ids are in use, all move up by the same amount."""

    def __init__(self, tx: Transaction, queue: Queue, repository: str) -> None:
        registries.require_organisation(tx)
        known = _imported(tx)
        self.known = len(known)
        self.warnings: list[str] = []
        identities = {row.id: _identity(row) for row in queue.rows}
        self._rows = new = [row for row in queue.rows if identities[row.id] not in known]
        shift = max(trees.next_number(tx, None) - new[0].id, 0) if new else 0
        if shift:
            self.warnings.append(f"the ids were in use, so #{new[0].id} is #{new[0].id + shift} here, and so on")
        self._last_id = queue.last_id + shift
        self._ids = {id: known.get(identity) or fields.root_id(id + shift) for id, identity in identities.items()}
        self.tasks = [self._task(tx, row, repository, age) for age, row in enumerate(new, start=1)]
        by_id = {task.id: task for task in self.tasks}
        for task_id in dict.fromkeys(_closing_cycles({task.id: task.dependencies for task in self.tasks})):
            self._strand(by_id[task_id], "its blockers wait for it in turn")
        readiness.derive(self.tasks)
        self.origins = [to_origin(_memory(row, identities[row.id])) for row in new]

    def finish(self, tx: Transaction) -> None:
        """Once the tasks are in the store."""
        tx.run("UPDATE counters SET value = :last WHERE name = 'roots' AND value < :last", last=self._last_id)
        importer = tx.actor
        for row, task in zip(self._rows, self.tasks, strict=True):
            if row.status == "taken":
                claim = claims.take(tx, task.id, claims.make_terms(_name(row.taken_by) or ANONYMOUS))
                lease_until = _time(row.lease_until) or tx.now + MISSING_LEASE
                items.change(tx, [claim.task], claimed_at=_time(row.taken_at) or tx.now, lease_until=lease_until)
        tx.actor = importer

    def _task(self, tx: Transaction, row: Row, repository: str, age: int) -> Task:
        text = as_task(row.body if row.body.strip() else "(empty)")
        task = Task(
            id=self._ids[row.id],
            title=text["title"],
            description=text["description"],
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

    def _defer(self, tx: Transaction, row: Row, task: Task) -> None:
        until = _time(row.not_before)
        if until and until > tx.now:
            task.status, task.not_before = "pending", until
        blockers = row.blocked_by.replace(",", " ").split()
        if all(blocker.isdecimal() and len(blocker) < 20 and int(blocker) in self._ids for blocker in blockers):
            task.dependencies = items.in_id_order(list({self._ids[int(blocker)] for blocker in blockers}))
            task.gates = tuple(task.dependencies)
        else:
            self._strand(task, "one of its blockers does not exist")
        if row.not_before and not until:
            self._strand(task, "its not_before is not a time")

    def _strand(self, task: Task, why: str) -> None:
        """laneq would never have released it, so it must not run unasked here."""
        task.status, task.not_before, task.dependencies, task.gates = "pending", None, [], ()
        task.note = f"It stays deferred until it is requeued: {why}."
        self._warn(task, f"it stays deferred until it is requeued: {why}")

    def _warn(self, task: Task, message: str) -> None:
        self.warnings.append(f"#{number(task.id)}: {message}")


def _name(text: str) -> str:
    return " ".join(text.strip().splitlines())[: fields.MAX_NAME].strip()


def _memory(row: Row, identity: str) -> Memory:
    return {
        "imported": identity,
        "done_at": row.done_at,
        "taken_at": row.taken_at,
        "taken_by": row.taken_by,
        "lease_until": row.lease_until,
        "not_before": row.not_before,
        "blocked_by": row.blocked_by,
    }


def _closing_cycles(needs: Mapping[str, list[str]]) -> Iterator[str]:
    """Items without whose dependencies no cycle is left."""
    finished: set[str] = set()
    for start in needs:
        path = {start: iter(needs[start])}
        while path:
            here = next(reversed(path))
            there = next(path[here], None)
            if there is None:
                finished.add(path.popitem()[0])
            elif there in path:
                yield here
            elif there in needs and there not in finished:
                path[there] = iter(needs[there])
