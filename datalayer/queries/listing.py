"""Queries that list, count and search items."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from datalayer.engine.transaction import Transaction
from datalayer.errors import NotFound
from datalayer.model import validation
from datalayer.model.ordering import ORDER
from datalayer.model.records import Task
from datalayer.model.states import STATE_SQL
from datalayer.tasks import rows

MAX_SEARCH = 200
TEXTS = ("title", "description", "result")
# Words in quotes are looked for as one phrase. Phones type curly quotes.
WORD = re.compile(r'(?<!\S)["“„]([^"“”]*[^\s"“”][^"“”]*)["”“](?!\S)|(\S+)')
LABELS = ("required_skills", "files", "assigned_agent")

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
GROUP BY status, lane, skill_key, assignee, owner, blockers > 0, not_before IS NULL, pending_change"""


def scope(tx: Transaction, root: str | None) -> tuple[str, dict[str, object]]:
    """The condition and arguments that select the caller's organisation, or the subtree of `root`."""
    if root is None:
        return rows.ORGANISATION, {}
    item = rows.get(tx, root)
    return (rows.SUBTREE, {"ids": [item.id]}) if item.parent_id else (rows.TREE, {"root": item.id})


def listing(tx: Transaction, root: str | None, statuses: Sequence[str], **equal: object) -> list[Task]:
    where, arguments = scope(tx, root)
    equal = {column: value for column, value in equal.items() if value is not None}
    where = " AND ".join([where, "status IN :statuses", *(f"{column} = :{column}" for column in equal)])
    order = f"closed_at IS NOT NULL, item_type <> 'task', {ORDER}"
    return rows.select(tx, f"{where} ORDER BY {order}", statuses=list(statuses), **arguments, **equal)


def children(tx: Transaction, ids: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {item_id: [] for item_id in ids}
    for parent, child in tx.rows("SELECT parent_id, id FROM items WHERE parent_id IN :ids ORDER BY seq", ids=ids):
        found[parent].append(child)
    return found


def census(tx: Transaction, root: str | None) -> list[tuple[Task, int]]:
    """The open leaves, grouped by status and requirements: one task from each group, with the group's size."""
    where, arguments = scope(tx, root)
    counts: dict[int, int] = dict(tx.rows(CENSUS.format(scope=where), **arguments))
    return [(task, counts[task.rank.age]) for task in rows.select(tx, "seq IN :seqs ORDER BY seq", seqs=list(counts))]


def matching(tx: Transaction, text: str, *, labels: bool = False) -> tuple[str, str, dict[str, str]]:
    """The conditions that every word is in the title and that every word is anywhere, and their arguments."""
    words = [phrase or word for phrase, word in WORD.findall(validation.line(text, "search text", MAX_SEARCH))]
    patterns = {f"word{index}": tx.driver.containing(word) for index, word in enumerate(words)}
    in_title = " AND ".join(f"title {{matches}} :{name}" for name in patterns)
    columns = TEXTS + LABELS if labels else TEXTS
    anywhere = " AND ".join(f"({' OR '.join(f'{it} {{matches}} :{name}' for it in columns)})" for name in patterns)
    if labels:
        with suppress(NotFound):
            patterns["named"] = validation.item_id(text)
            anywhere = f"(id = :named OR {anywhere})"
    return in_title, anywhere, patterns


def search(tx: Transaction, text: str, limit: int) -> list[Task]:
    in_title, anywhere, patterns = matching(tx, text)
    order = f"({in_title}) DESC, closed_at IS NOT NULL, {ORDER}"
    return rows.select(tx, f"org = :org AND {anywhere} ORDER BY {order} LIMIT :limit", limit=limit, **patterns)


def awaiting_people(tx: Transaction, ids: list[str], states: Iterable[str]) -> list[str]:
    """Of these items, the open leaves that are for a person or are in one of `states`, oldest first."""
    where = f"item_type = 'task' AND closed_at IS NULL AND (assignee = 'human' OR {STATE_SQL} IN :states)"
    return tx.column(f"SELECT id FROM items WHERE id IN :ids AND {where} ORDER BY seq", ids=ids, states=list(states))


def waiting_for_person(tx: Transaction, root: str | None) -> list[Task]:
    """The leaves that nothing but a person holds up, other than those in the inbox."""
    where, arguments = scope(tx, root)
    waiting = "status IN ('needs_human', 'failed') OR (status = 'ready' AND assignee = 'human')"
    return rows.select(tx, f"{where} AND item_type = 'task' AND ({waiting}) ORDER BY seq", **arguments)


def waiting_for_run(tx: Transaction) -> list[Task]:
    """The tasks whose pending change a run could take up now."""
    return rows.select(tx, "org = :org AND pending_change IS NOT NULL AND status = 'ready' ORDER BY updated_at")


def waiting_for_review(tx: Transaction) -> list[Task]:
    return rows.select(tx, "org = :org AND pending_change = 'review' ORDER BY seq")
