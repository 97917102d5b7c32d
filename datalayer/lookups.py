"""Questions about many items at once."""

from collections.abc import Sequence
from typing import NamedTuple

from datalayer import events, fields, items, registries
from datalayer.events import Event
from datalayer.records import ORDER, Task
from datalayer.registries import Project
from datalayer.transaction import Transaction

MAX_SEARCH = 200
HISTORY_KINDS = ["failed", "exhausted", "expired", "asked", "retried", "released"]

THREAD = """id IN (
    WITH RECURSIVE
    earlier (id, follows) AS (
        SELECT id, follows FROM items WHERE id = :id
        UNION SELECT items.id, items.follows FROM earlier JOIN items ON items.id = earlier.follows),
    thread (id) AS (
        SELECT id FROM earlier WHERE follows IS NULL
        UNION SELECT items.id FROM thread JOIN items ON items.follows = thread.id)
    SELECT id FROM thread) ORDER BY seq"""

CENSUS = """
SELECT min(seq), count(*) FROM items WHERE {scope} AND item_type = 'task' AND closed_at IS NULL
GROUP BY status, lane, skill_key, assignee, owner, blockers > 0, not_before IS NULL"""


def scope(tx: Transaction, root: str | None) -> tuple[str, dict[str, object]]:
    """The caller's organisation, or one item of it with everything inside."""
    if root is None:
        return "org = :org", {}
    item = items.get(tx, root)
    return (items.SUBTREE, {"ids": [item.id]}) if item.parent_id else (items.TREE, {"root": item.id})


def listing(tx: Transaction, root: str | None, statuses: Sequence[str], **equal: object) -> list[Task]:
    where, arguments = scope(tx, root)
    equal = {column: value for column, value in equal.items() if value is not None}
    where = " AND ".join([where, "status IN :statuses", *(f"{column} = :{column}" for column in equal)])
    order = f"closed_at IS NOT NULL, item_type <> 'task', {ORDER}"
    return items.select(tx, f"{where} ORDER BY {order}", statuses=list(statuses), **arguments, **equal)


def children(tx: Transaction, ids: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {item_id: [] for item_id in ids}
    for parent, child in tx.rows("SELECT parent_id, id FROM items WHERE parent_id IN :ids ORDER BY seq", ids=ids):
        found[parent].append(child)
    return found


def census(tx: Transaction, root: str | None) -> list[tuple[Task, int]]:
    """The open leaves, as one of each kind with how many there are like it."""
    where, arguments = scope(tx, root)
    counts: dict[int, int] = dict(tx.rows(CENSUS.format(scope=where), **arguments))
    return [(task, counts[task.rank.age]) for task in items.select(tx, "seq IN :seqs ORDER BY seq", seqs=list(counts))]


def matching(tx: Transaction, text: str) -> tuple[str, str, dict[str, str]]:
    """The conditions that every word is in the title and that every word is anywhere, and their arguments."""
    words = fields.line(text, "search text", MAX_SEARCH).split()
    patterns = {f"word{index}": tx.driver.containing(word) for index, word in enumerate(words)}
    in_title = " AND ".join(f"title {{matches}} :{name}" for name in patterns)
    anywhere = " AND ".join(
        f"(title {{matches}} :{name} OR description {{matches}} :{name} OR result {{matches}} :{name})"
        for name in patterns
    )
    return in_title, anywhere, patterns


def search(tx: Transaction, text: str, limit: int) -> list[Task]:
    in_title, anywhere, patterns = matching(tx, text)
    order = f"({in_title}) DESC, closed_at IS NOT NULL, {ORDER}"
    return items.select(tx, f"org = :org AND {anywhere} ORDER BY {order} LIMIT :limit", limit=limit, **patterns)


class Surroundings(NamedTuple):
    """What an agent should know beside the task itself."""

    account: str
    project: Project | None
    ancestors: list[Task]
    prerequisites: list[Task]
    more_prerequisites: bool
    earlier: Task | None
    history: list[Event]


def surroundings(tx: Transaction, task: Task, most_prerequisites: int, most_events: int) -> Surroundings:
    ancestors = items.ancestors(tx, task)
    needed = [needs for item in (task, *reversed(ancestors)) for needs in item.dependencies]
    prerequisites = _leaves(tx, needed, most_prerequisites + 1)
    history = []
    if task.note is not None:
        where = "item_id = :id AND kind IN :kinds AND detail <> '' ORDER BY id DESC LIMIT :most"
        history = events.select(tx, where, id=task.id, kinds=HISTORY_KINDS, most=most_events)[::-1]
    return Surroundings(
        account="".join(tx.column("SELECT context FROM organisations WHERE name = :org")),
        project=registries.require_project(tx, task.project),
        ancestors=ancestors,
        prerequisites=prerequisites[:most_prerequisites],
        more_prerequisites=len(prerequisites) > most_prerequisites,
        earlier=items.get(tx, task.follows) if task.follows else None,
        history=history,
    )


def _leaves(tx: Transaction, ids: list[str], most: int) -> list[Task]:
    """Up to `most` leaves in or under these items, without reading the whole of a large group."""
    found: dict[str, Task] = {}
    pending = list(items.get_all(tx, ids[:most]).values())
    while pending and len(found) < most:
        item = pending.pop(0)
        if item.claimable:
            found[item.id] = item
        else:
            pending += items.select(tx, "parent_id = :id ORDER BY seq DESC LIMIT :most", id=item.id, most=most)
    return list(found.values())
