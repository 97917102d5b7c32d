"""Recomputes what the store keeps up to date step by step, and reports where the two differ."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.errors import JetpackError
from datalayer.model import changes as rules
from datalayer.model import cycles, validation
from datalayer.model.audits import AuditState
from datalayer.model.changes import NeedKind, Scope, Size
from datalayer.model.records import PRIORITIES, Task, Usage, from_millis
from datalayer.model.terms import Terms
from datalayer.model.transitions import HELD, QUEUED, STATUSES, WAITING
from datalayer.tasks import changes, ranks, readiness, reranking, rows

# Maps a fault's message to the query that finds it. Each column of a row fills one placeholder.
QUERIES = {
    "the edge from {} to {} names a missing item": """
        SELECT item_id, needs_id FROM edges WHERE NOT EXISTS (SELECT 1 FROM items WHERE id = item_id)
            OR NOT EXISTS (SELECT 1 FROM items WHERE id = needs_id)""",
    "{}: its organisation or project is not registered": """
        SELECT id FROM items WHERE org NOT IN (SELECT name FROM organisations) OR (project IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM projects WHERE org = items.org AND name = items.project))""",
    "{}: its claim has no token or no terms": """
        SELECT id FROM items
        WHERE (lease_until IS NOT NULL AND token IS NULL) OR (token IS NOT NULL AND terms IS NULL)""",
    "{}: it has a plan file, but is no plan": """
        SELECT plan_id FROM sources WHERE NOT EXISTS (
            SELECT 1 FROM items WHERE id = sources.plan_id AND org = sources.org AND parent_id IS NULL)""",
    "{}: its attempts do not match its claim": """
        SELECT id FROM items WHERE CASE WHEN lease_until IS NULL THEN 0 ELSE 1 END
            <> (SELECT count(*) FROM attempts WHERE item_id = items.id AND ended_at IS NULL)""",
    "{}: it has an attempt, but is no item": """
        SELECT item_id FROM attempts WHERE NOT EXISTS (SELECT 1 FROM items WHERE id = item_id)""",
    "{}: it has a change, but not the attempt that made it": """
        SELECT item_id FROM changes
        WHERE NOT EXISTS (SELECT 1 FROM attempts WHERE item_id = changes.item_id AND number = changes.attempt)""",
    "{}: a change of its waits, but the task does not wait for it": """
        SELECT item_id FROM changes WHERE state IN ('proposed', 'approved')
            AND NOT EXISTS (SELECT 1 FROM items WHERE id = changes.item_id AND pending_change IS NOT NULL)""",
    "{}: it waits for its change, but has none": """
        SELECT id FROM items WHERE pending_change IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM changes WHERE item_id = items.id AND (state IN ('proposed', 'approved') OR landed_at > 0))""",
    "{}: more than one of its changes waits": """
        SELECT item_id FROM changes WHERE state IN ('proposed', 'approved') GROUP BY item_id HAVING count(*) > 1""",
    "there is evidence for the change {}, which is missing": """
        SELECT change_id FROM evidence WHERE NOT EXISTS (SELECT 1 FROM changes WHERE id = change_id)""",
    "{}: it has a flag, but is no item": """
        SELECT item_id FROM flags WHERE NOT EXISTS (SELECT 1 FROM items WHERE id = item_id)""",
    "{}: it has an audit, but is no item": """
        SELECT plan_id FROM audits WHERE NOT EXISTS (SELECT 1 FROM items WHERE id = audits.plan_id)""",
    "{}: it has no history": "SELECT id FROM items WHERE NOT EXISTS (SELECT 1 FROM events WHERE item_id = items.id)",
}
CHOICES = {
    "status": STATUSES,
    "priority": PRIORITIES,
    "assignee": validation.ASSIGNEES,
    "item_type": ("plan", "epic", "group", "task"),
}
STATUSES_WITH_CHANGE: dict[str | None, tuple[str, ...]] = {
    None: STATUSES,
    "review": ("needs_human",),
    **dict.fromkeys(("proposed", "approved", "revert"), QUEUED + HELD),
}


def _json_object(text: str) -> dict[str, Any]:
    return {**json.loads(text)}


# The columns outside `Task` that are decoded when they are read.
ENCODED: dict[tuple[str, str], Callable[[Any], object]] = {
    ("items", "terms"): Terms.load,
    ("items", "leaf_status"): STATUSES.index,
    ("items", "laneq_fields"): _json_object,
    ("items", "imported_as"): lambda text: _json_object(text)["name"],
    ("items", "origin"): lambda text: _json_object(text)["title"],
    ("attempts", "started_at"): from_millis,
    ("attempts", "ended_at"): from_millis,
    ("attempts", "session_usage"): lambda text: Usage(**json.loads(text)),
    ("attempts", "files"): lambda text: "".join(json.loads(text)),
    ("changes", "needs"): changes.load_needs,
    ("changes", "unresolved"): lambda text: "".join(json.loads(text)),
    ("changes", "carries"): lambda text: sum(json.loads(text)),
    ("changes", "parents"): lambda text: sum(json.loads(text)),
    ("changes", "size"): lambda text: Size(*json.loads(text)),
    ("changes", "landed_at"): from_millis,
    ("evidence", "kind"): NeedKind,
    ("evidence", "scope"): Scope,
    ("flags", "paths"): lambda text: "".join(json.loads(text)),
    ("flags", "raised_at"): from_millis,
    ("audits", "state"): AuditState,
    ("audits", "added"): lambda text: "".join(json.loads(text)),
    ("audits", "usage"): lambda text: Usage(**json.loads(text)),
    ("audits", "started_at"): from_millis,
    ("audits", "seen_at"): from_millis,
    ("sightings", "terms"): Terms.load,
    ("sightings", "seen_at"): from_millis,
    ("agents", "added_at"): from_millis,
    ("tokens", "created_at"): from_millis,
    ("events", "happened_at"): from_millis,
    ("sources", "settings"): lambda text: (json.loads(text)["versions"][-1], {**json.loads(text)["reading"]}),
}


def faults(tx: Transaction) -> list[str]:
    """Everything that is wrong with the store, in every organisation."""
    if damage := tx.driver.damage():
        return damage
    stored_rows = tx.rows(
        f"SELECT open_children, children_made, skill_key, root_id, {rows.TASK} FROM items ORDER BY seq"
    )
    tasks = {task.id: task for task in (rows.to_task(row[4:]) for row in stored_rows)}
    found = [fault.format(*row) for fault, sql in QUERIES.items() for row in tx.rows(sql)]
    found += _undecodable(tx)
    found = found or list(_order_faults(tx))
    fresh = [copy(task) for task in tasks.values()]
    open_children = readiness.derive(fresh)
    parents = {task.parent_id for task in tasks.values() if task.status != "dropped"}
    for (count, _, skill_key, root_id, *_), task, derived in zip(stored_rows, tasks.values(), fresh, strict=True):
        for what, stored, right in (
            ("status", task.status, derived.status),
            ("count of blockers", task.blockers, derived.blockers),
            ("count of open children", count, open_children[task.id]),
            ("set of skills", skill_key, validation.skill_key(task.required_skills)),
            ("root", root_id, validation.root_of(task.id)),
        ):
            if stored != right:
                found.append(f"{task.id}: its {what} is {stored!r} and should be {right!r}")
        problems = (*_field_faults(task, task.id in parents), *_reference_faults(task, tasks))
        found += [f"{task.id}: {problem}" for problem in problems]
    if cycle := cycles.find_cycle(fresh):
        found.append(f"there is a cycle: {cycle}")
    numbers_given = {"": tx.column("SELECT value FROM counters WHERE name = 'roots'")[0]}
    numbers_given.update((row[4], row[1]) for row in stored_rows)
    found += (*_reusable_ids(tasks, numbers_given), *_file_faults(tx, tasks))
    return found or list(_rank_faults(tx))  # Ranks derive from the rest, so they are checked only if that is sound.


def _order_faults(tx: Transaction) -> Iterator[str]:
    for change in changes.select(tx, "parents <> '[]'"):
        parents = changes.get_all(tx, change.parents)
        if len(parents) != len(change.parents):
            yield f"{change.task}: its change was made on top of one that is missing"
        elif change.landed_at and not all(it.landed_at or it.state in rules.WAITING for it in parents):
            yield f"{change.task}: its change has landed, but not the one that it was made on top of"


def _undecodable(tx: Transaction) -> Iterator[str]:
    for (table, column), decode in ENCODED.items():
        for value in tx.column(f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL"):
            try:
                decode(value)
            except (ValueError, TypeError, LookupError, OverflowError, OSError):
                yield f"{value!r:.80} cannot be read as {table}.{column}"


def _field_faults(task: Task, has_children: bool) -> Iterator[str]:
    for name, allowed in CHOICES.items():
        if getattr(task, name) not in allowed:
            yield f"{getattr(task, name)!r:.80} is not a known {name}"
    for name in ("estimated_minutes", "max_attempts", "gates", "select_values"):
        try:
            validation.EDITABLE[name](getattr(task, name))
        except (JetpackError, TypeError):
            yield f"{getattr(task, name)!r:.80} cannot be its {name}"
    if not task.title:
        yield "it has no title"
    if task.rank.priority not in range(len(PRIORITIES)):
        yield "its rank has no known priority"
    if task.claimable and has_children:
        yield "it is claimable but has children"
    yield from _status_faults(task)


def _status_faults(task: Task) -> Iterator[str]:
    if task.held != (task.lease_until is not None) or (task.held and not (task.assigned_agent and task.claimable)):
        yield "its lease does not match its status"
    if task.closed != (task.closed_at is not None) or (task.archived and not task.closed):
        yield "its closing does not match its status"
    if task.claimable and task.status == "completed" and not task.result:
        yield "it is completed with no result"
    if task.status not in STATUSES_WITH_CHANGE.get(task.pending_change, ()) or (
        task.pending_change and not task.claimable
    ):
        yield "its pending change does not match its status"
    may_have_time = task.claimable and task.status in WAITING
    must_have_time = task.status == "pending_retry"
    if (task.not_before and not may_have_time) or (must_have_time and not task.not_before):
        yield "its not-before time does not match its status"


def _reference_faults(task: Task, tasks: dict[str, Task]) -> Iterator[str]:
    for other in filter(None, (task.parent_id, task.plan_id, task.follows, *task.dependencies)):
        if other not in tasks or tasks[other].org != task.org:
            yield f"it names {other}, which is not in its organisation"
    parent = tasks.get(task.parent_id or "")
    if task.depth != (parent.depth + 1 if parent else 0):
        yield "its depth does not match its parent's"


def _reusable_ids(tasks: dict[str, Task], numbers_given: dict[str, int]) -> Iterator[str]:
    for item_id in tasks:
        if validation.last_number(item_id) > numbers_given.get(item_id.rpartition(".")[0], 0):
            yield f"{item_id}: its id could be given out again"


def _file_faults(tx: Transaction, tasks: dict[str, Task]) -> Iterator[str]:
    named = {(task.id, path, task.holds_files) for task in tasks.values() for path in task.files}
    for item_id, path, _ in named.symmetric_difference(tx.rows("SELECT item_id, path, held FROM files")):
        yield f"{item_id}: its hold on {path} does not match its status"
    holders = Counter(
        (task.org, task.repository, path) for task in tasks.values() if task.holds_files for path in task.files
    )
    yield from (f"{count} leased tasks name {path}" for (*_, path), count in holders.items() if count > 1)


def _rank_faults(tx: Transaction) -> Iterator[str]:
    """Compare stored ranks with recomputed ones, except in stale trees and the trees connected to them."""
    stale = set(
        tx.column(f"SELECT id FROM items WHERE {ranks.CONNECTED}", roots=tx.column("SELECT tree_id FROM stale_ranks"))
    )
    items = [item for item in rows.vertices(tx, "TRUE ORDER BY seq") if item.id not in stale]
    ranked, failures = reranking.compute(items)
    yield from (f"{tree} cannot be ranked: {why}" for tree, why in failures.items())
    for item in items:
        if ranked.get(item.id, item.rank) != item.rank:
            yield f"{item.id}: its rank is {tuple(item.rank)} and should be {tuple(ranked[item.id])}"
