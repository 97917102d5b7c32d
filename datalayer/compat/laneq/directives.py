"""laneq's operations on directives. They allow more status changes than jetpack's own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from datalayer.compat.bodies import description_of, title_of
from datalayer.compat.laneq.records import (
    ANONYMOUS,
    PRIORITY_NAMES,
    STATUS_NAMES,
    Directive,
    LaneqFields,
    dump_fields,
    number,
    stamp,
)
from datalayer.engine.store import Store, T, Work
from datalayer.engine.transaction import Transaction
from datalayer.errors import Held, LeaseLost, NotFound
from datalayer.model import hierarchy, validation
from datalayer.model.ordering import ORDER
from datalayer.model.records import Proof, Task, from_millis
from datalayer.model.terms import Terms
from datalayer.model.transitions import QUEUED, Status
from datalayer.queries import listing
from datalayer.tasks import claims, completion, dependencies, edits, lifecycle, rows
from datalayer.tasks.lifecycle import move

COLUMNS = f"laneq_fields, (SELECT count(*) FROM events WHERE item_id = items.id AND kind = 'requeued'), {rows.TASK}"
VISIBLE = "org = :org AND item_type = 'task' AND archived = 0"
# Whether anyone else has moved the task since this consumer last claimed it. Mere expiry does not count.
MOVED_BY_ANOTHER = """
SELECT 1 FROM events WHERE item_id = :id AND actor <> :consumer AND kind IN :kinds
    AND id > (SELECT max(id) FROM events WHERE item_id = :id AND kind = 'claimed' AND actor = :consumer) LIMIT 1"""
ENDINGS = ["claimed", "completed", "released", "requeued", "postponed", "asked", "failed", "dropped"]


class Stale(NamedTuple):
    directive: Directive
    seconds: int


class Directives:
    """Each operation is one transaction. A `consumer` of `ANONYMOUS` is never fenced."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def push(self, body: str, priority: str, parent: str | None, lane: str) -> Directive:
        text = {"title": title_of(validation.text(body, "body")), "description": description_of(body)}
        values = validation.clean({**text, "priority": priority, "lane": lane, "max_attempts": None})

        def work(tx: Transaction) -> Directive:
            follows = parent and _get(tx, parent, "parent").task.id
            return Directive(edits.create(tx, None, self._store.repository, {**values, "follows": follows}))

        return self._write(work)

    def in_order(self, *, pending_only: bool, lane: str | None) -> list[Directive]:
        where = VISIBLE
        if pending_only:
            where += " AND status = 'ready'"
        if lane is not None:
            where += " AND lane = :lane"
        return self._store.read(lambda tx: _select(tx, f"{where} ORDER BY {ORDER}", lane=lane))

    def thread(self, wanted: str) -> list[Directive]:
        """The directive's whole thread, root first. Siblings are listed together, by priority and then age."""
        members = self._store.read(lambda tx: _select(tx, listing.THREAD, id=_get(tx, wanted).task.id))
        children = defaultdict(list)
        for member in sorted(members, key=lambda member: member.priority):
            children[member.task.follows].append(member)
        ordered, pending = list(children[None]), list(children[None])
        while pending:
            below = children[pending.pop().task.id]
            ordered += below
            pending += reversed(below)
        return ordered

    def counts(self) -> tuple[Counter[tuple[str, str]], Counter[str]]:
        """Counts of all directives by priority and status, and of taken directives by consumer."""
        groups = "priority, status, CASE WHEN lease_until IS NOT NULL THEN assigned_agent END"
        sql = f"SELECT {groups}, count(*) FROM items WHERE {VISIBLE} GROUP BY {groups}"
        by_status: Counter[tuple[str, str]] = Counter()
        by_consumer: Counter[str] = Counter()
        for priority, status, consumer, count in self._store.read(lambda tx: tx.rows(sql)):
            by_status[PRIORITY_NAMES[priority], STATUS_NAMES[status]] += count
            if consumer:
                by_consumer[consumer] += count
        return by_status, by_consumer

    def reprioritize(self, wanted: str, priority: str) -> Directive:
        values = validation.clean({"priority": priority})
        work = _changing(wanted, lambda tx, directive: edits.change_tree(tx, directive.task, values))
        return self._store.write(work, settle=False)

    def done(self, wanted: str, consumer: str) -> Directive:
        def complete(tx: Transaction, directive: Directive) -> None:
            task = directive.task
            _fence(tx, task, consumer)
            needs_closing = _prepare_to_close(tx, directive, "completed")
            if needs_closing:
                completion.complete(tx, [task], "marked as done with laneq", "none", task.assigned_agent or tx.actor)

        return self._write(_changing(wanted, complete))

    def drop(self, wanted: str) -> Directive:
        def drop(tx: Transaction, directive: Directive) -> None:
            needs_closing = _prepare_to_close(tx, directive, "dropped")
            if needs_closing:
                edits.drop(tx, directive.task, "release", "with laneq")

        return self._write(_changing(wanted, drop))

    def requeue(self, wanted: str, consumer: str) -> Directive:
        def requeue(tx: Transaction, directive: Directive) -> None:
            _fence(tx, directive.task, consumer)
            _requeue(tx, directive)

        return self._write(_changing(wanted, requeue))

    def defer(
        self, wanted: str, until: datetime | timedelta | None, blockers: Collection[str]
    ) -> tuple[Directive, str | None]:
        """Replaces any earlier deferral. Also returns its end, which may have passed already."""

        def work(tx: Transaction) -> tuple[Directive, str | None]:
            gates = [_get(tx, blocker, "dependency").task.id for blocker in blockers]
            directive = _get(tx, wanted)
            time = validation.moment(until, tx.now) if isinstance(until, timedelta) else until
            _reopen(tx, directive, gates)
            if time and time > tx.now:
                move(tx, [directive.task], "postponed", f"until {time:%F %T %Z}", not_before=time)
            _save_fields(tx, directive, {"done_at": directive.done_at, "not_before": stamp(time)})
            return _get(tx, wanted), stamp(time)

        return self._write(work)

    def touch(self, wanted: str, consumer: str, lease: timedelta) -> Directive:
        validation.lease(lease)

        def work(tx: Transaction) -> Directive:
            task = _get(tx, wanted).task
            if not task.held and consumer != ANONYMOUS and _holder(tx, task) == consumer and not task.closed:
                task = claims.prove(tx, Proof(task.id, consumer)).task  # Its lease had merely expired.
            if not task.held:
                raise NotFound(f"no taken item #{wanted}")
            _fence(tx, task, consumer)
            claims.renew(tx, claims.Hold(task, None, Terms(consumer), "holder"), lease)
            return _get(tx, wanted)

        return self._write(work)

    def reap_expired(self) -> list[Directive]:
        """Settle the expired leases, and return their directives as they were while taken."""

        def work(tx: Transaction) -> list[Directive]:
            expired = _select(tx, f"org = :org AND lease_until <= :now ORDER BY {ORDER}")
            lifecycle.settle(tx)
            return expired

        return self._store.write(work, settle=False)

    def reap_stale(self, seconds: int) -> list[Stale]:
        """Requeue what was taken at least `seconds` ago, whatever its lease, unless a run or a session holds it."""

        def work(tx: Transaction) -> list[Stale]:
            reaped = []
            for terms, taken, *row in tx.rows(
                f"SELECT terms, claimed_at, {COLUMNS} FROM items"
                f" WHERE lease_until IS NOT NULL AND org = :org ORDER BY {ORDER}"
            ):
                age = int((tx.now - from_millis(taken).replace(microsecond=0)).total_seconds())
                if age < seconds:
                    continue
                asked = Terms.load(terms)
                if not (asked.gated or asked.owner):
                    directive = _directive(row)
                    reaped.append(Stale(directive, age))
                    _requeue(tx, directive, f"it was taken {age:,} s ago")
            return reaped

        return self._store.write(work, settle=False)

    def _write(self, work: Work[T]) -> T:
        try:
            return self._store.write(work)
        except NotFound:
            self._store.read(lambda tx: tx.head)  # Expire leases anyway, as laneq does when a command fails.
            raise


def _changing(wanted: str, act: Callable[[Transaction, Directive], None]) -> Work[Directive]:
    def work(tx: Transaction) -> Directive:
        act(tx, _get(tx, wanted))
        return _get(tx, wanted)

    return work


def _directive(row: Any) -> Directive:
    stored, requeued, *task = row
    return Directive(rows.to_task(task), stored, requeued)


def _select(tx: Transaction, where: str, **arguments: Any) -> list[Directive]:
    return [_directive(row) for row in tx.rows(f"SELECT {COLUMNS} FROM items WHERE {where}", **arguments)]


def _get(tx: Transaction, wanted: str, role: str = "item") -> Directive:
    try:
        return _directive(rows.row_of(tx, wanted, COLUMNS))
    except NotFound:
        raise NotFound(f"no {role} #{wanted}") from None


def _holder(tx: Transaction, task: Task) -> str | None:
    """The agent whose token is still valid, if there is one."""
    token, terms = rows.row_of(tx, task.id, "token, terms")
    return Terms.load(terms).agent if token else None


def _fence(tx: Transaction, task: Task, consumer: str) -> None:
    hierarchy.require_leaf(task)
    if task.assigned_agent == consumer and task.held:
        return
    if consumer == ANONYMOUS:
        if task.held:
            tx.log(task.id, "forced", f"over the claim of {task.assigned_agent}")
        return
    state = f"taken by {task.assigned_agent}" if task.held else STATUS_NAMES[task.status]
    override = f"To act on it anyway, add: --consumer {ANONYMOUS}"
    if tx.rows(MOVED_BY_ANOTHER, id=task.id, consumer=consumer, kinds=ENDINGS):
        raise LeaseLost(f"{consumer} has lost #{number(task.id)}, which is now {state}. {override}")
    if task.held:
        raise Held(f"#{number(task.id)} is {state}, not by {consumer}. {override}")


def _save_fields(tx: Transaction, directive: Directive, fields: LaneqFields) -> None:
    if directive.imported:
        fields["imported"] = directive.imported
    rows.change(tx, [directive.task], laneq_fields=dump_fields(fields))


def _prepare_to_close(tx: Transaction, directive: Directive, status: Status) -> bool:
    """Get the task ready to be closed as `status`. If it has that status, only update its time and return False."""
    task = directive.task
    done_at = stamp(tx.now) if status == "completed" else directive.done_at
    # laneq goes on showing a deferral that was cut short, though it no longer gates anything.
    deferral: LaneqFields = {"not_before": directive.not_before, "blocked_by": directive.blocked_by}
    _save_fields(tx, directive, {"done_at": done_at, "taken_at": directive.taken_at, **deferral})
    _set_gates(tx, task, ())
    if task.status == status:
        rows.change(tx, [task], closed_at=tx.now)
        tx.log(task.id, "repeated", f"it was {status} already")
        return False
    if task.closed:
        move(tx, [task], "retried")
    return True


def _requeue(tx: Transaction, directive: Directive, why: str = "") -> None:
    """Requeue the directive. This adds to laneq's requeue count, but uses no attempt."""
    _reopen(tx, directive, ())
    _save_fields(tx, directive, {"done_at": directive.done_at})
    tx.log(directive.task.id, "requeued", why)


def _reopen(tx: Transaction, directive: Directive, gates: Collection[str]) -> None:
    """Put the directive back in the queue from any status, replacing its gates with `gates`."""
    task = directive.task
    hierarchy.require_leaf(task)
    if task.closed:
        # Dependents that it has already released must not be blocked again.
        for dependent in dependencies.dependents(tx, [task.id]):
            if task.id in dependent.gates and STATUS_NAMES[dependent.status] != "deferred":
                _set_gates(tx, dependent, ())
    if task.status in QUEUED:
        rows.change(tx, [task], token=None)
    else:
        move(tx, [task], "released" if task.held else "retried")
    _set_gates(tx, task, gates)


def _set_gates(tx: Transaction, task: Task, gates: Collection[str]) -> None:
    """Replace the task's gates and keep its other dependencies. Refreshes `task`, whose status may have changed."""
    if gates or task.gates:
        own = [needs for needs in task.dependencies if needs not in task.gates]
        added = [gate for gate in dict.fromkeys(gates) if gate not in own]
        edits.change(tx, [task], {"dependencies": own + added, "gates": tuple(added)})
        fresh = rows.get(tx, task.id)
        task.status = fresh.status
        task.blockers = fresh.blockers
        task.dependencies = fresh.dependencies
