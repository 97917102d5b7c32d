"""The rows of flags. A flag on a change lasts as long as that change counts; `reports/flags.py` has the rules."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.flags import Flag
from datalayer.model.records import from_millis

ADD = """
INSERT INTO flags VALUES (
    :id, coalesce((SELECT max(number) FROM flags WHERE item_id = :id), 0) + 1,
    :change, :cause, :kind, :why, :paths, :now
)"""


class StoredFlag(NamedTuple):
    task: str
    change: int | None
    cause: str | None
    """The rejected task, for work that was built on one. For a task that a job added, that job's task."""
    flag: Flag
    raised_at: datetime


def add(
    tx: Transaction, task_id: str, flags: Sequence[Flag], *, change: int | None = None, cause: str | None = None
) -> None:
    for flag in flags:
        why = flag._replace(paths=()).detail
        tx.run(ADD, id=task_id, change=change, cause=cause, kind=flag.kind, why=why, paths=json.dumps(flag.paths))
        tx.log(task_id, "flagged", f"{flag.kind}: {flag.detail}")


def select(tx: Transaction, where: str, **arguments: Any) -> list[StoredFlag]:
    columns = "item_id, change_id, cause_id, kind, why, paths, raised_at"
    found = tx.rows(f"SELECT {columns} FROM flags WHERE {where} ORDER BY raised_at, item_id, number", **arguments)
    return [
        StoredFlag(task, change, cause, Flag(kind, why, tuple(json.loads(paths))), from_millis(raised_at))
        for task, change, cause, kind, why, paths, raised_at in found
    ]


def remove(tx: Transaction, task_id: str, kind: str) -> None:
    tx.run("DELETE FROM flags WHERE item_id = :id AND kind = :kind", id=task_id, kind=kind)
