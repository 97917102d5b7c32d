"""Keeps an outsider's words from agents until a person has read them, and has let their task out of the inbox."""

import os
from collections.abc import Sequence

from datalayer.engine.transaction import Transaction
from datalayer.model.records import Task

TITLE = "(an outsider's issue, which no person has let in)"
STATUSES = ("pending", "dropped")
BY_OUTSIDER = '%"by_outsider":true%'
"""Matches the origin of such a task."""


def among_ids(tx: Transaction, ids: Sequence[str]) -> set[str]:
    where = "id IN :ids AND item_type = 'task' AND status IN :statuses AND origin LIKE :mark"
    sql = f"SELECT id FROM items WHERE {where}"
    return set(tx.column(sql, ids=list(ids), statuses=list(STATUSES), mark=BY_OUTSIDER)) if ids else set()


def among(tx: Transaction, tasks: Sequence[Task]) -> set[str]:
    return among_ids(tx, [task.id for task in tasks if task.claimable and task.status in STATUSES])


def hide(tx: Transaction, tasks: list[Task]) -> list[Task]:
    """Takes the words out of these records, and returns them."""
    ids = among(tx, tasks)
    for task in tasks:
        if task.id in ids:
            task.title = TITLE
            task.description = ""
    return tasks


def hide_from_job(tx: Transaction, tasks: list[Task]) -> list[Task]:
    """A run sets one of these variables in each job, and in each process that answers one."""
    is_job = "JETPACK_JOB" in os.environ or "JETPACK_ROLE" in os.environ
    return hide(tx, tasks) if is_job else tasks
