"""Keeps a job from choosing how its own work is judged: its `check`, its `tests` and its `model`.

The rule is here, under every front, so that it also holds for a job that loads a plan or uses the Python API. A run
that acts for a job in a sandbox sets the variable itself, so there the job cannot hide who it is.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.errors import Refused
from datalayer.model.records import Task
from datalayer.tasks import rows

MARKERS = ("check", "tests", "model")
REMEDY = "If the plan is wrong, say so with: jetpack ask"


def require_may_edit(tx: Transaction, task: Task, values: Mapping[str, Any]) -> None:
    """`values` are those that differ from the task's."""
    names = [name for name in MARKERS if name in values]
    own = _task_of_job(tx) if names else None
    if not own:
        return
    if task.id in _lineage(tx, own) or own.id in _lineage(tx, task):
        raise Refused(f"a job cannot change the {names[0]} of its own task, or of a group around it. {REMEDY}")
    if values.get("tests") == "change":
        raise _may_not_change_tests()


def require_may_add(tx: Transaction, tasks: Sequence[Task], parents: Mapping[str, Task]) -> None:
    """`parents` are the stored items that some of `tasks` go under."""
    own = _task_of_job(tx)
    if not own:
        return
    known = {**parents, **{task.id: task for task in tasks}}
    for task in tasks:
        parent = known.get(task.parent_id or "")
        is_inherited = parent is not None and parent.tests == task.tests
        if task.tests == "change" and own.tests != "change" and not is_inherited:
            raise _may_not_change_tests()
        if not task.id.startswith(f"{own.id}."):
            continue
        if own.model not in (None, task.model):
            raise Refused(f"the subtasks of {own.id} keep its model, {own.model}. Leave that out")
        if own.tests == "first" and task.tests != "first":
            raise Refused(f"the subtasks of {own.id} write tests first, as it does. Leave that out")


def _may_not_change_tests() -> Refused:
    return Refused("only a person can let a task change old tests. Leave that out, and its change will be reviewed")


def _task_of_job(tx: Transaction) -> Task | None:
    task_id = os.environ.get("JETPACK_TASK_ID")
    found = rows.select(tx, "id = :id AND org = :org", id=task_id) if task_id else []
    return found[0] if found else None


def _lineage(tx: Transaction, task: Task) -> list[str]:
    return [task.id, *(group.id for group in rows.ancestors(tx, task))]
