"""The record of each claim on a task. A task has an attempt under way exactly while it is held."""

from collections.abc import Sequence
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import Attempt, Task, from_millis

MOST_DETAIL = 2000
COLUMNS = """item_id, number, agent, started_at, ended_at, phase, outcome, session,
    cost_microdollars, input_tokens, output_tokens, commit_id, log, detail"""
LAST_NUMBER = "(SELECT max(number) FROM attempts WHERE item_id = :id)"
BEGIN = f"""
INSERT INTO attempts (item_id, number, agent, started_at) VALUES (:id, coalesce({LAST_NUMBER}, 0) + 1, :agent, :now)"""
END = """
UPDATE attempts SET ended_at = :now, outcome = :outcome, detail = :detail WHERE item_id = :id AND ended_at IS NULL"""
RESUME = f"""
UPDATE attempts SET ended_at = NULL, outcome = NULL, detail = NULL WHERE item_id = :id AND number = {LAST_NUMBER}"""


def begin(tx: Transaction, tasks: Sequence[Task], *, resumed: bool) -> None:
    for task in tasks:
        tx.run(RESUME if resumed else BEGIN, id=task.id, agent=task.assigned_agent)


def end(tx: Transaction, tasks: Sequence[Task], outcome: str, why: str) -> None:
    detail = None if outcome == "completed" else why[:MOST_DETAIL] or None
    for task in tasks:
        tx.run(END, id=task.id, outcome=outcome, detail=detail)


def record(tx: Transaction, task_id: str, **values: Any) -> None:
    """Set fields of the task's latest attempt, under the names that `Attempt` gives them."""
    columns = dict(_stored(name, value) for name, value in values.items())
    assignments = ", ".join(f"{column} = :{column}" for column in columns)
    tx.run(f"UPDATE attempts SET {assignments} WHERE item_id = :id AND number = {LAST_NUMBER}", id=task_id, **columns)


def _stored(name: str, value: Any) -> tuple[str, Any]:
    if name == "cost_usd":
        return "cost_microdollars", None if value is None else round(value * 10**6)
    return "commit_id" if name == "commit" else validation.choice(name, "field", Attempt._fields), value


def select(tx: Transaction, where: str, **arguments: Any) -> list[Attempt]:
    found = []
    for row in tx.rows(f"SELECT {COLUMNS} FROM attempts WHERE {where}", **arguments):
        id, number, agent, started, ended, phase, outcome, session, cost, *rest = row
        times = from_millis(started), None if ended is None else from_millis(ended)
        found.append(Attempt(id, number, agent, *times, phase, outcome, session, cost and cost / 10**6, *rest))
    return found


def of(tx: Transaction, task_id: str) -> list[Attempt]:
    return select(tx, "item_id = :id ORDER BY number", id=task_id)
