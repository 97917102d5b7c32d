"""Reads and writes the rows behind `Task`."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

from datalayer.engine.drivers.base import Row
from datalayer.engine.transaction import Transaction
from datalayer.errors import NotFound
from datalayer.model import validation
from datalayer.model.hierarchy import in_id_order
from datalayer.model.ordering import RANK_COLUMNS, Rank
from datalayer.model.records import DEFAULT_MINUTES, Task, Vertex, from_millis, to_millis
from datalayer.model.transitions import CLOSED, HELD
from datalayer.tasks import unread

TASK = f"""
    id, title, description, item_type, status, parent_id, plan_id, depth, priority, placement,
    estimated_minutes, lane, assignee, optional, org, project, repository, follows, owner, line,
    assigned_agent, attempts, max_attempts, result, note, archived, blockers, required_skills, files,
    commit_id, pending_change, gates, select_values, check_command, tests, model,
    (SELECT {{join}}(needs_id, ',') FROM edges WHERE edges.item_id = items.id),
    created_at, updated_at, claimed_at, lease_until, not_before, closed_at, {", ".join(RANK_COLUMNS)}"""

VERTEX = f"""
    id, parent_id, depth, item_type, status, optional, priority, placement, estimated_minutes, gates,
    (SELECT {{join}}(needs_id, ',') FROM edges WHERE edges.item_id = items.id), {", ".join(RANK_COLUMNS)}"""

# Everything under the items named by :ids, themselves included.
SUBTREE = """id IN (
    WITH RECURSIVE below (id) AS (
        SELECT id FROM items WHERE id IN :ids
        UNION SELECT child.id FROM below JOIN items child ON child.parent_id = below.id
    ) SELECT id FROM below)"""
# The item :id and everything above it.
LINEAGE = """
    WITH RECURSIVE lineage (id, parent_id) AS (
        SELECT id, parent_id FROM items WHERE id = :id
        UNION SELECT items.id, items.parent_id FROM lineage JOIN items ON items.id = lineage.parent_id
    )"""
# The tree whose root is :root. Its ids share a prefix, and "/" is the character after ".".
TREE = "id >= :root AND id < :root || '/'"
ORGANISATION = "org = :org"

# CHECK is a keyword of SQL.
COLUMN_OF_FIELD = {"check": "check_command"}

_time = lru_cache(maxsize=64)(from_millis)  # The items of one load share their times.


def to_task(row: Sequence[Any]) -> Task:
    task = object.__new__(Task)  # Passing forty keywords would take as long as the query does.
    (
        task.id, task.title, task.description, task.item_type, task.status, task.parent_id, task.plan_id,
        task.depth, task.priority, task.placement, task.estimated_minutes, task.lane, task.assignee, optional,
        task.org, task.project, task.repository, task.follows, task.owner, task.line, task.assigned_agent,
        task.attempts, task.max_attempts, task.result, task.note, archived, task.blockers,
        skills, files, task.commit, task.pending_change, gates, selected, task.check, task.tests, task.model, needs,
        created, updated, claimed, lease_until, not_before, closed, *rank,
    ) = row  # fmt: skip
    task.optional = bool(optional)
    task.archived = bool(archived)
    task.rank = Rank(*rank)
    task.required_skills = skills.split("\n") if skills else []
    task.files = files.split("\n") if files else []
    task.gates = tuple(gates.split("\n")) if gates else ()
    task.select_values = json.loads(selected) if selected else {}
    task.dependencies = in_id_order(needs.split(",")) if needs else []
    task.created_at = _time(created)
    task.updated_at = _time(updated)
    task.claimed_at = None if claimed is None else _time(claimed)
    task.lease_until = None if lease_until is None else _time(lease_until)
    task.not_before = None if not_before is None else _time(not_before)
    task.closed_at = None if closed is None else _time(closed)
    return task


def stored(value: Any) -> Any:
    """A field of a `Task`, as its column holds it."""
    if value is None or type(value) in (str, int):
        return value
    if isinstance(value, datetime):
        return to_millis(value)
    if isinstance(value, list | tuple):
        return "\n".join(value)
    if isinstance(value, dict):
        return json.dumps(value) if value else None
    return int(value) if isinstance(value, bool) else value


def select(tx: Transaction, where: str, **arguments: Any) -> list[Task]:
    found = [to_task(row) for row in tx.rows(f"SELECT {TASK} FROM items WHERE {where}", **arguments)]
    return unread.hide_from_job(tx, found)


def vertices(tx: Transaction, where: str, **arguments: Any) -> list[Vertex]:
    return [
        Vertex(
            id, parent, depth, kind == "task", status in CLOSED, status in HELD, bool(optional), priority, placement,
            DEFAULT_MINUTES if minutes is None else minutes, needs.split(",") if needs else (),
            gates.split("\n") if gates else (), Rank(*rank),
        )
        for id, parent, depth, kind, status, optional, priority, placement, minutes, gates, needs, *rank in tx.rows(
            f"SELECT {VERTEX} FROM items WHERE {where}", **arguments
        )
    ]  # fmt: skip


def about(scope: str) -> str:
    """The condition that another table's `item_id` names an item in a scope. A wide scope's ids are not gathered."""
    if scope == TREE:
        return "item_id >= :root AND item_id < :root || '/'"
    if scope == ORGANISATION:
        return f"EXISTS (SELECT 1 FROM items WHERE items.id = item_id AND {scope})"
    return f"item_id IN (SELECT id FROM items WHERE {scope})"


def row_of(tx: Transaction, item_id: str, columns: str, *, lock: bool = False) -> Row:
    item_id = validation.item_id(item_id)
    locking = "{locked}" if lock else ""
    rows = tx.rows(f"SELECT {columns} FROM items WHERE id = :id AND org = :org {locking}", id=item_id)
    if not rows:
        raise _missing(item_id)
    return rows[0]


def get(tx: Transaction, item_id: str) -> Task:
    return unread.hide_from_job(tx, [to_task(row_of(tx, item_id, TASK))])[0]


def get_all(tx: Transaction, ids: Iterable[str]) -> dict[str, Task]:
    wanted = list(ids)
    found = {task.id: task for task in select(tx, "id IN :ids AND org = :org", ids=wanted)} if wanted else {}
    for item_id in wanted:
        if item_id not in found:
            raise _missing(item_id)
    return found


def subtree(tx: Transaction, item: Task) -> list[Task]:
    """The item and everything under it, oldest first. A leaf's dropped subtasks are left out."""
    if item.claimable:
        return [item]
    if item.parent_id is None:
        return select(tx, f"{TREE} ORDER BY seq", root=item.id)
    return select(tx, f"{SUBTREE} ORDER BY seq", ids=[item.id])


def ancestors(tx: Transaction, item: Task) -> list[Task]:
    """From the root down to the item's parent."""
    if item.parent_id is None:
        return []
    return select(tx, f"id IN ({LINEAGE} SELECT id FROM lineage) ORDER BY depth", id=item.parent_id)


def change(tx: Transaction, tasks: Sequence[Task], **values: Any) -> None:
    """Give columns the same new values, in the store and in these records."""
    values["updated_at"] = tx.now
    of_one, of_many, attributes = _updates(tuple(values))
    arguments = {column: stored(value) for column, value in values.items()}
    if len(tasks) == 1:
        tx.run(of_one, id=tasks[0].id, **arguments)
    elif tasks:
        tx.run(of_many, ids=[task.id for task in tasks], **arguments)
    for task in tasks:
        for name in attributes:
            setattr(task, name, values[name])


@cache
def _updates(columns: tuple[str, ...]) -> tuple[str, str, list[str]]:
    settings = ", ".join(f"{COLUMN_OF_FIELD.get(column, column)} = :{column}" for column in columns)
    update = f"UPDATE items SET {settings} WHERE id"
    attributes = [column for column in columns if column in Task.__dataclass_fields__]
    return f"{update} = :id", f"{update} IN :ids", attributes


def _missing(item_id: str) -> NotFound:
    return NotFound(f"there is no item {item_id}. See: jetpack list --all")
