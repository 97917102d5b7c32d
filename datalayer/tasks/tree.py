"""Inserts items into the tree, from one task to a whole plan, and moves them to other parents."""

from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

from datalayer.engine.drivers.base import Rows
from datalayer.engine.store import Store, Work
from datalayer.engine.transaction import EVENT_COLUMNS, Transaction
from datalayer.errors import Cycle, Invalid
from datalayer.model import inheritance, validation
from datalayer.model.cycles import find_cycle
from datalayer.model.ordering import RANK_COLUMNS, Rank
from datalayer.model.records import Task, plain_rank
from datalayer.model.transitions import CLOSED
from datalayer.tasks import dependencies, groups, own_markers, ranks, readiness, rows

_UNCONVERTED_FIELDS = (
    "id", "org", "plan_id", "parent_id", "item_type", "depth", "status", "blockers", "priority", "placement",
    "lane", "assignee", "repository", "attempts", "estimated_minutes", "max_attempts", "line", "project",
    "follows", "owner", "title", "note", "result", "description", "check", "tests", "model",
)  # fmt: skip

Columns = Mapping[str, Sequence[Any]]

ROOT_COUNTER = "counters SET value = :last WHERE name = 'roots'"
LOG_CREATED = f"""
INSERT INTO events ({", ".join(EVENT_COLUMNS)})
SELECT seq + :offset, org, id, :now, :actor, 'created', :request, :why FROM items WHERE seq BETWEEN :first AND :last"""


def next_number(tx: Transaction, parent_id: str | None) -> int:
    """The number that the next root, or the next child of this parent, will get."""
    if parent_id:
        return int(rows.row_of(tx, parent_id, "children_made")[0]) + 1
    return int(tx.column("SELECT value FROM counters WHERE name = 'roots'")[0]) + 1


def draft(tx: Transaction, parent: Task | None, repository: str, values: Mapping[str, Any]) -> Task:
    """A task that is ready for `insert`."""
    counters: dict[str, int] = dict(tx.rows("SELECT name, value FROM counters"))
    number = next_number(tx, parent.id) if parent else counters["roots"] + 1
    given: dict[str, Any] = {"required_skills": [], "dependencies": [], "files": [], "repository": repository}
    if parent:
        given.update(inheritance.inherited(parent, values), repository=parent.repository, plan_id=parent.plan_id)
        given.update(parent_id=parent.id, depth=parent.depth + 1)
    task = Task(
        id=f"{parent.id}.{number}" if parent else validation.root_id(number),
        org=tx.org,
        created_at=tx.now,
        updated_at=tx.now,
        rank=Rank(0, 0, 0, 0, 0, counters["items"] + 1),
        **{**given, **values},
    )
    task.rank = plain_rank(task)
    return task


class WriteConflict(Exception):
    """Another writer took an id, or changed a plan, between our reading and our writing. Read again."""


def insert(tx: Transaction, tasks: Sequence[Task], why: str = "", columns: Columns | None = None) -> None:
    """Parents come before their children. Parents and dependencies may be among `tasks` or in the store.

    `columns` are those that a `Task` does not have, such as `origin`, each with a value for every task.
    """
    _reserve(tx, tasks)
    for table in _tables(tasks, columns):
        tx.insert(table)
    _attach(tx, tasks, why)


def prepare(store: Store, tasks: Sequence[Task], why: str, columns: Columns | None, *, dry_run: bool) -> Work[None]:
    """The work of `insert`, with the rows uploaded ahead if they are too many for one short transaction."""
    store.find(create=not dry_run)
    size = len(tasks) + sum(len(task.description) for task in tasks) // 1000
    if dry_run or not store.driver.stages(size):

        def insert_directly(tx: Transaction) -> None:
            if tasks:
                insert(tx, tasks, why, columns)

        return insert_directly
    store.write(lambda tx: _reserve(tx, tasks))
    write_rows = store.upload(lambda: _tables(tasks, columns), size)

    def publish(tx: Transaction) -> None:
        write_rows(tx)
        _attach(tx, tasks, why)

    return publish


def _reserve(tx: Transaction, tasks: Sequence[Task]) -> None:
    """Assign the tasks' sequence numbers (`rank.age`), and advance the counters to reserve their ids."""
    count = "UPDATE counters SET value = value + :count WHERE name = 'items' RETURNING value"
    last = tx.column(count, count=len(tasks))[0]
    if last != tasks[-1].rank.age:
        for age, task in enumerate(tasks, start=last - len(tasks) + 1):
            task.rank = Rank(*task.rank[:-1], age)
    new = {task.id for task in tasks}
    numbers: dict[str, list[int]] = {}
    for task in tasks:
        if task.parent_id not in new:
            numbers.setdefault(task.parent_id or "", []).append(validation.last_number(task.id))
    for parent_id, taken in numbers.items():
        free = next_number(tx, parent_id)
        if min(taken) < free:
            if parent_id or any(validation.root_of(task.id) != tasks[0].id for task in tasks):
                raise WriteConflict
            _renumber(tasks, validation.root_id(free))
            taken = [free]
        counter = "items SET children_made = :last WHERE id = :id" if parent_id else ROOT_COUNTER
        tx.run(f"UPDATE {counter}", last=max(taken), id=parent_id)


def _renumber(tree: Sequence[Task], root_id: str) -> None:
    """Give a new tree another root id. Retrying instead would let a stream of small inserts starve a large load."""
    renamed: dict[Any, Any] = {task.id: root_id + task.id.removeprefix(tree[0].id) for task in tree}
    for task in tree:
        task.id = renamed[task.id]
        task.parent_id = renamed.get(task.parent_id)
        task.plan_id = renamed.get(task.plan_id)
        task.dependencies = [renamed.get(needs, needs) for needs in task.dependencies]


def _tables(tasks: Sequence[Task], columns: Columns | None) -> list[Rows]:
    """The rows for `tasks`, ignoring their links to stored items. `_attach` adds those."""
    if max(task.depth for task in tasks) > validation.MAX_DEPTH:
        raise Invalid(f"that would pass the limit of {validation.MAX_DEPTH} levels. Choose a parent higher up")
    if cycle := find_cycle(tasks):
        raise Cycle(f"these tasks form a cycle: {cycle}. Remove one of these dependencies")
    new = {task.id for task in tasks}
    inner_edges = ((task.id, needs) for task in tasks for needs in task.dependencies if needs in new)
    open_children = readiness.derive(tasks)
    return [
        _item_rows(tasks, open_children, columns),
        Rows("edges", ("item_id", "needs_id"), inner_edges),
        file_rows(tasks),
    ]


def file_rows(tasks: Sequence[Task]) -> Rows:
    named = ((task.id, path, task.org, task.repository, int(task.holds_files)) for task in tasks for path in task.files)
    return Rows("files", ("item_id", "path", "org", "repository", "held"), named)


def _item_rows(tasks: Sequence[Task], open_children: Mapping[str, int], others: Columns | None) -> Rows:
    """The rows of `items`, built a column at a time. All-NULL columns are left out, since a plan has many."""

    def each(field: str) -> list[Any]:
        return list(map(attrgetter(field), tasks))

    for task in tasks:
        if task.status in CLOSED:
            task.closed_at = task.closed_at or task.updated_at
    ids = each("id")
    last_child = {item_id.rpartition(".")[0]: item_id for item_id in ids}
    columns: dict[str, Sequence[Any]] = {
        rows.COLUMN_OF_FIELD.get(field, field): each(field) for field in _UNCONVERTED_FIELDS
    }
    columns |= zip(RANK_COLUMNS, zip(*each("rank"), strict=True), strict=True)
    columns |= {field: list(map(int, each(field))) for field in ("optional", "archived")}
    columns |= {field: list(map("\n".join, each(field))) for field in ("required_skills", "files")}
    for field in ("created_at", "updated_at", "not_before", "closed_at"):
        columns[field] = list(map(cache(rows.stored), each(field)))
    for field in ("gates", "select_values"):
        columns[field] = [rows.stored(value) if value else None for value in each(field)]
    columns["skill_key"] = list(map(cache(validation.skill_key), map(tuple, each("required_skills"))))
    columns["root_id"] = list(map(validation.root_of, ids))
    columns["open_children"] = [open_children.get(item_id, 0) for item_id in ids]
    columns["children_made"] = [validation.last_number(last_child[id]) if id in last_child else 0 for id in ids]
    columns |= others or {}
    filled = {name: values for name, values in columns.items() if values.count(None) < len(ids)}
    return Rows("items", list(filled), zip(*filled.values(), strict=True))


def _attach(tx: Transaction, tasks: Sequence[Task], why: str) -> None:
    """Join freshly written rows to the parents and dependencies that were there before."""
    first, last = tasks[0].rank.age, tasks[-1].rank.age
    first_event = tx.take_event_ids(len(tasks))
    offset = first_event - first
    tx.run(LOG_CREATED, offset=offset, first=first, last=last, actor=tx.actor, request=tx.request, why=why)

    new = {task.id for task in tasks}
    under_stored = [task for task in tasks if task.parent_id and task.parent_id not in new]
    parents = rows.get_all(tx, {str(task.parent_id) for task in under_stored})
    own_markers.require_may_add(tx, tasks, parents)
    for parent in parents.values():
        groups.make_group(tx, parent)
    blocked = {parent.id for parent in parents.values() if parent.blockers}
    readiness.shift_blockers(tx, {task.id: 1 for task in under_stored if task.parent_id in blocked})
    holding_up = readiness.steps_for((str(task.parent_id) for task in under_stored if task.holds_up), +1)
    readiness.shift_open_children(tx, dict.fromkeys(parents, 0) | holding_up)
    ranks.mark_stale(tx, (parent_id for parent_id in parents if ranks.has_edges(tx, parent_id)))

    outer_edges = [(task.id, needs) for task in tasks for needs in task.dependencies if needs not in new]
    dependencies.link(tx, outer_edges)
    if under_stored:  # An edge between two new items may join two stored groups.
        waiting = [task.id for task in tasks if task.dependencies]
        tx.defer(dependencies.refuse_cycles, waiting)
        ranks.mark_stale(tx, waiting)


def move_under(tx: Transaction, item_id: str, parent_id: str) -> None:
    """The item keeps its id. Parents must be moved before their children."""
    item, parent = rows.get(tx, item_id), rows.get(tx, parent_id)
    old = rows.get(tx, str(item.parent_id))
    groups.make_group(tx, parent)
    rows.change(tx, [item], parent_id=parent.id)
    level = [item.id]
    depth = parent.depth + 1
    while level:
        tx.run("UPDATE items SET depth = :depth WHERE id IN :ids", depth=depth, ids=level)
        level = tx.column("SELECT id FROM items WHERE parent_id IN :ids", ids=level)
        depth += 1
    tx.log(item.id, "moved", f"from {old.id} to {parent.id}")
    if bool(parent.blockers) != bool(old.blockers):
        readiness.shift_blockers(tx, {item.id: +1 if parent.blockers else -1})
    step = 1 if item.holds_up else 0
    readiness.shift_open_children(tx, {parent.id: step})
    readiness.shift_open_children(tx, {old.id: -step})
    ranks.mark_stale(tx, [item.id])
    tx.defer(dependencies.refuse_cycles, [item.id])
