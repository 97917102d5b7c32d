"""The record of each claim on a task. A task has an attempt under way exactly while it is held."""

import json
from collections.abc import Sequence
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import DEFAULT_MINUTES, Attempt, Pace, Task, Usage, from_millis, to_millis
from datalayer.tasks import rows

MOST_DETAIL = 2000
MOST_FILES = 1000
COLUMNS = """item_id, number, agent, started_at, ended_at, phase, phase_at, outcome, session,
    cost_microdollars, input_tokens, output_tokens, commit_id, log, detail,
    branch, activity, preset, session_usage, files, ending, last_words, model, refunded"""
LAST_NUMBER = "(SELECT max(number) FROM attempts WHERE item_id = :id)"
BEGIN = f"""
INSERT INTO attempts (item_id, number, agent, started_at) VALUES (:id, coalesce({LAST_NUMBER}, 0) + 1, :agent, :now)"""
# A completed attempt's commit is the one that landed, which only a run can record, afterwards.
END = """
UPDATE attempts SET ended_at = :now, commit_id = CASE WHEN :outcome <> 'completed' THEN commit_id END,
    outcome = :outcome, detail = :detail WHERE item_id = :id AND ended_at IS NULL"""
LEAST_MEASURED, MOST_MEASURED = 3, 50
FINISHED = """
SELECT items.estimated_minutes, (
        SELECT CAST(sum(coalesce(it.work_ended_at, it.ended_at) - it.started_at) AS {int}) FROM attempts it
        WHERE it.item_id = done.item_id AND it.number <= done.number AND it.phase IS NOT NULL
    ), done.ended_at - done.work_ended_at
FROM attempts done JOIN items ON items.id = done.item_id
WHERE done.work_ended_at IS NOT NULL AND done.outcome = 'completed' AND items.org = :org
ORDER BY done.work_ended_at DESC LIMIT :most"""
RESUME = f"""
UPDATE attempts SET ended_at = NULL, outcome = NULL, detail = NULL WHERE item_id = :id AND number = {LAST_NUMBER}"""
IDLE = "idle"
"""The ending of an attempt whose agent changed nothing, and did not say that it was done."""


def begin(tx: Transaction, tasks: Sequence[Task], *, resumed: bool) -> None:
    for task in tasks:
        tx.run(RESUME if resumed else BEGIN, id=task.id, agent=task.assigned_agent)


def end(tx: Transaction, tasks: Sequence[Task], outcome: str, why: str) -> None:
    detail = _shortened(why) if why and outcome != "completed" else None
    for task in tasks:
        tx.run(END, id=task.id, outcome=outcome, detail=detail)


def note_refund(tx: Transaction, before: Task) -> None:
    """Of those that have ended since the task was as `before`."""
    since = "item_id = :id AND started_at >= :since AND ended_at IS NOT NULL"
    tx.run(
        f"UPDATE attempts SET refunded = 1 WHERE {since}", id=before.id, since=to_millis(before.claimed_at or tx.now)
    )


def _shortened(why: str) -> str:
    """A failure names its command first, and gives its cause last."""
    return why if len(why) <= MOST_DETAIL else f"{why[: MOST_DETAIL // 4]}…{why[1 - MOST_DETAIL * 3 // 4 :]}"


def record(tx: Transaction, task_id: str, number: int | None = None, **values: Any) -> None:
    """Set fields of an attempt, by default the task's latest, under the names that `Attempt` gives them."""
    columns = dict(_stored(name, value) for name, value in values.items())
    if "phase" in values:
        columns["phase_at"] = tx.millis
    assignments = ", ".join(f"{column} = :{column}" for column in columns)
    if values.get("phase") == "check":
        assignments += ", work_ended_at = coalesce(work_ended_at, :now)"
    which = f"item_id = :id AND number = {':number' if number else LAST_NUMBER}"
    tx.run(f"UPDATE attempts SET {assignments} WHERE {which}", id=task_id, number=number, **columns)


def _stored(name: str, value: Any) -> tuple[str, Any]:
    if name == "cost_usd":
        return "cost_microdollars", None if value is None else round(value * 10**6)
    if name == "session_usage":
        return name, json.dumps(value._asdict())
    if name == "files":
        return name, json.dumps(value[:MOST_FILES])
    if name == "commit":
        return "commit_id", value
    if name in ("phase", "ending"):
        return name, str(value)  # The drivers take no enum.
    return validation.choice(name, "field", Attempt._fields), value


def select(tx: Transaction, where: str, **arguments: Any) -> list[Attempt]:
    found = []
    for row in tx.rows(f"SELECT {COLUMNS} FROM attempts WHERE {where}", **arguments):
        id, number, agent, started, ended, phase, since, outcome, session, cost, *rest = row
        *rest, totals, files, ending, last_words, model, refunded = rest
        times = from_millis(started), ended and from_millis(ended), phase, since and from_millis(since)
        rest += Usage(**json.loads(totals or "{}")), json.loads(files or "[]"), ending, last_words
        rest += model, bool(refunded)
        found.append(Attempt(id, number, agent, *times, outcome, session, cost and cost / 10**6, *rest))
    return found


def of(tx: Transaction, task_id: str) -> list[Attempt]:
    return select(tx, "item_id = :id ORDER BY number", id=task_id)


def under_way(tx: Transaction) -> dict[str, Attempt]:
    held = "SELECT id FROM items WHERE lease_until IS NOT NULL AND org = :org"
    return {it.task_id: it for it in select(tx, f"item_id IN ({held}) AND ended_at IS NULL")}


def of_runs(tx: Transaction, scope: str, **arguments: Any) -> list[Attempt]:
    """Those that runs made at the items in a scope, oldest first."""
    where = f"phase IS NOT NULL AND {rows.about(scope)} ORDER BY started_at"
    return select(tx, where, **arguments)


def pace(tx: Transaction) -> Pace:
    """From the tasks that runs have completed lately. Their earlier attempts count as work too."""
    latest = tx.rows(FINISHED, most=MOST_MEASURED)
    if len(latest) < LEAST_MEASURED:
        return Pace()
    estimated = sum(DEFAULT_MINUTES if minutes is None else minutes for minutes, _, _ in latest)
    worked, checked = (sum(row[column] for row in latest) / 60_000 for column in (1, 2))
    ahead = tx.column("SELECT coalesce(ahead, 0) FROM runs WHERE org = :org ORDER BY started_at DESC LIMIT 1")
    return Pace(worked / estimated if estimated else 1, checked / len(latest), ahead[0] if ahead else 0)


def was_edited(tx: Transaction, attempt: Attempt) -> bool:
    """Whether anyone but its own job has changed the task's title or description since the attempt began."""
    sql = "SELECT detail FROM events WHERE item_id = :id AND kind = 'edited' AND happened_at >= :since AND actor <> :by"
    for detail in tx.column(sql, id=attempt.task_id, since=to_millis(attempt.started_at), by=attempt.agent):
        if {"title", "description"} & set(detail.partition(" (")[0].split(", ")):
            return True
    return False
