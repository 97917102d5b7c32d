"""Adds attempts, gives each meaning of `origin` a column, and turns positional JSON into keyed JSON.

It spells out the formats that it reads and writes, because the rest of the code moves on and this must not.
"""

import json
from collections.abc import Iterator
from typing import Any

from datalayer.engine.drivers.base import Driver, Row, Rows, Statement

ROWS_PER_READ = 5000
# Format 1 had these in this order. Format 2 leaves out the ones that have their default.
TERMS: dict[str, Any] = {
    "agent": None, "skills": [], "lane": "default", "plan": None, "lease_seconds": 900.0, "owner": None,
    "gated": False, "bearer": None,
}  # fmt: skip
ORIGIN: dict[str, Any] = {
    "title": None, "description": 0, "priority": "medium", "required_skills": [], "estimated_minutes": None,
    "files": [], "lane": "default", "assignee": "any", "optional": False, "parent": "", "dependencies": [],
    "leaf": True, "done": False, "key": None, "number": None, "removed": False,
}  # fmt: skip
ENDINGS = ("completed", "split", "failed", "exhausted", "expired", "asked", "released", "postponed", "dropped")
ATTEMPT = ("item_id", "number", "agent", "started_at", "ended_at", "outcome", "detail", "log")


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _keyed(positional: str, defaults: dict[str, Any]) -> str:
    named = zip(defaults, json.loads(positional), strict=False)
    return _json({name: value for name, value in named if value != defaults[name]})


def _pages(driver: Driver, key: str, columns: str, source: str) -> Iterator[list[Row]]:
    """A server may cap its replies."""
    sql = f"SELECT {key}, {columns} FROM {source} AND {key} > :after ORDER BY {key} LIMIT {ROWS_PER_READ}"
    after = 0
    while rows := driver.send([(sql, {"after": after})]):
        yield rows
        after = rows[-1][0]


def _convert_items(driver: Driver) -> None:
    update = "UPDATE items SET terms = :terms, origin = :origin, imported_as = :imported_as WHERE seq = :seq"
    for rows in _pages(driver, "seq", "terms, origin", "items WHERE (terms IS NOT NULL OR origin IS NOT NULL)"):
        updates: list[Statement] = []
        for seq, terms, origin in rows:
            values = {"seq": seq, "terms": terms and _keyed(terms, TERMS), "origin": None, "imported_as": None}
            if origin and origin.startswith("["):
                values["origin"] = _keyed(origin, ORIGIN)
            elif key := json.loads(origin or "{}").get("imported"):
                values["imported_as"] = _json(dict(zip(("tool", "name", "identity", "occurrence"), key, strict=True)))
            updates.append((update, values))
        driver.send(updates)


def _convert_sightings(driver: Driver) -> None:
    found = driver.send([("SELECT org, agent, terms, seen_at FROM sightings ORDER BY seen_at", {})])
    latest = {(org, agent, _keyed(terms, TERMS)): seen_at for org, agent, terms, seen_at in found}
    driver.send([("DELETE FROM sightings", {})])
    _insert(driver, Rows("sightings", ("org", "agent", "terms", "seen_at"), [(*key, at) for key, at in latest.items()]))


def _attempts_from_events(driver: Driver) -> None:
    attempts: dict[str, list[dict[str, Any]]] = {}
    kinds = ", ".join(f"'{kind}'" for kind in ("claimed", "resumed", "started", *ENDINGS))
    columns = "item_id, kind, actor, happened_at, CASE kind WHEN 'completed' THEN '' ELSE substr(detail, 1, 2000) END"
    for rows in _pages(driver, "id", columns, f"events WHERE kind IN ({kinds})"):
        for _, item_id, kind, actor, time, detail in rows:
            own = attempts.setdefault(item_id, [])
            if kind == "claimed":
                own.append({"item_id": item_id, "number": len(own) + 1, "agent": actor, "started_at": time})
            elif not own:
                continue
            elif kind == "resumed":
                own[-1].update(ended_at=None, outcome=None, detail=None)
            elif kind == "started":
                own[-1]["log"] = detail or own[-1].get("log")
            elif not own[-1].get("outcome") or (kind == "split" and own[-1]["ended_at"] == time):
                own[-1].update(
                    ended_at=time, outcome=kind, detail=detail or None
                )  # A split is logged as a release first.
    _insert(driver, Rows("attempts", ATTEMPT, [tuple(map(it.get, ATTEMPT)) for own in attempts.values() for it in own]))


def _insert(driver: Driver, rows: Rows) -> None:
    if statements := driver.insert(rows):
        driver.send(statements)


STEPS = [
    """CREATE TABLE attempts (
        item_id {text} NOT NULL,
        number {int} NOT NULL,
        agent {text} NOT NULL,
        started_at {int} NOT NULL,
        ended_at {int},
        phase {text},
        phase_at {int},
        work_ended_at {int},
        outcome {text},
        session {text},
        cost_microdollars {int},
        input_tokens {int},
        output_tokens {int},
        commit_id {text},
        log {text},
        detail {text},
        branch {text},
        activity {text},
        preset {text},
        session_usage {text},
        files {text},
        PRIMARY KEY (item_id, number),
        CONSTRAINT ended_iff_outcome CHECK ((ended_at IS NULL) = (outcome IS NULL))
    ) {keyed}""",
    # Every attempt is updated soon after it is inserted. With room on its page, that touches no index.
    {"postgres": "ALTER TABLE attempts SET (fillfactor = 70)"},
    "CREATE INDEX attempts_of_runs ON attempts (work_ended_at) WHERE work_ended_at IS NOT NULL",
    _attempts_from_events,
    """CREATE TABLE runs (
        id {text} PRIMARY KEY,
        org {text} NOT NULL,
        host {text} NOT NULL,
        workers {int} NOT NULL,
        notices {text} NOT NULL,
        started_at {int} NOT NULL,
        seen_at {int} NOT NULL
    ) {keyed}""",
    "ALTER TABLE items ADD COLUMN commit_id {text}",
    "ALTER TABLE items ADD COLUMN pending_change {text}",
    "CREATE INDEX items_by_pending_change ON items (org, pending_change) WHERE pending_change IS NOT NULL",
    # `origin` keeps one meaning: what a plan file said of the item.
    "ALTER TABLE items ADD COLUMN imported_as {text}",
    "ALTER TABLE items ADD COLUMN laneq_fields {text}",
    "ALTER TABLE items ADD COLUMN message_id {text}",
    "DROP INDEX messages_by_id",
    "DROP INDEX open_messages",
    "UPDATE items SET message_id = origin, origin = NULL WHERE substr(origin, 1, 2) = 'q-'",
    "UPDATE items SET laneq_fields = substr(origin, 7), origin = NULL WHERE substr(origin, 1, 6) = 'laneq '",
    _convert_items,
    _convert_sightings,
    "CREATE INDEX messages_by_id ON items (org, repository, message_id) WHERE message_id IS NOT NULL",
    """CREATE INDEX open_messages ON items (org, repository, status, owner, rank_priority, rank_placement, seq)
    WHERE message_id IS NOT NULL AND closed_at IS NULL""",
    # The status that a task had when it was given subtasks. It returns to that if they are all dropped.
    "ALTER TABLE items ADD COLUMN leaf_status {text}",
    """UPDATE items SET leaf_status = CASE (
        SELECT kind FROM events WHERE item_id = items.id
            AND kind IN ('postponed', 'asked', 'exhausted', 'completed', 'dropped', 'retried', 'activated', 'claimed')
            AND id < (SELECT min(id) FROM events WHERE item_id = items.id AND kind = 'grouped')
        ORDER BY id DESC LIMIT 1
    ) WHEN 'postponed' THEN 'pending' WHEN 'asked' THEN 'needs_human' WHEN 'exhausted' THEN 'failed'
    WHEN 'completed' THEN 'completed' WHEN 'dropped' THEN 'dropped' ELSE 'ready' END
    WHERE item_type = 'group' AND id IN (SELECT item_id FROM events WHERE kind = 'grouped')""",
    # The fields that a child was given when it was added, and so does not take from its parent.
    "ALTER TABLE items ADD COLUMN stated {text}",
    "ALTER TABLE sources ADD COLUMN last_reading {text}",
    # The text of the file that a plan was derived from.
    "ALTER TABLE sources ADD COLUMN original {text}",
    # Format 1 could store wrong ranks, so all are computed again. Each of its transactions begins by reading
    # `root_id`, so with a new name a process of that format fails instead of writing.
    "DROP TABLE stale_ranks",
    "CREATE TABLE stale_ranks (tree_id {text} PRIMARY KEY, mark {int} NOT NULL) {keyed}",
    "INSERT INTO stale_ranks SELECT DISTINCT root_id, 0 FROM items WHERE closed_at IS NULL",
]
