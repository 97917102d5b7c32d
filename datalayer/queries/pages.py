"""Items a page at a time, in the order of a listing."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.errors import Invalid
from datalayer.model import validation
from datalayer.model.records import Task
from datalayer.queries import listing
from datalayer.tasks import rows

# A stage is a status, but for "pending", which has three meanings, and for what is archived.
STAGE = """CASE WHEN archived = 1 THEN 'archived' WHEN status <> 'pending' THEN status
    WHEN item_type <> 'task' THEN 'open' WHEN not_before IS NULL THEN 'inbox' ELSE 'scheduled' END"""
# A cursor is the last item's value for each of these, so it holds its place while the queue changes.
KEY = (
    "CASE WHEN closed_at IS NULL THEN 0 ELSE 2 END + CASE WHEN item_type = 'task' THEN 0 ELSE 1 END",
    "rank_priority",
    "rank_placement",
    "-rank_minutes",
    "-rank_fan_out",
    "-rank_depth",
    "seq",
)
NUMBER = "-?[0-9]{1,18}"
CURSOR = f"{NUMBER}(?:_{NUMBER}){{{len(KEY) - 1}}}"


def stage(task: Task) -> str:
    if task.archived or task.status != "pending":
        return "archived" if task.archived else task.status
    return "open" if not task.claimable else "scheduled" if task.not_before else "inbox"


def cursor_after(task: Task) -> str:
    return "_".join(map(str, (2 * task.closed + (not task.claimable), *task.rank.key())))


class Filter(NamedTuple):
    stages: Sequence[str]
    within: str | None = None
    text: str | None = None
    assignee: str | None = None
    project: str | None = None
    """The empty text stands for no project."""
    lane: str | None = None
    headings: bool = True
    """Whether the plans, epics and groups of loaded plans count."""
    leaves_only: bool = False


class Page(NamedTuple):
    tasks: list[Task]
    more: bool


def page(tx: Transaction, wanted: Filter, after: str | None, most: int) -> Page:
    where, scope = listing.scope(tx, wanted.within)
    conditions = [where, f"{STAGE} IN :stages"]
    arguments: dict[str, Any] = {**scope, "stages": list(wanted.stages)}
    for column in ("assignee", "project", "lane"):
        if value := getattr(wanted, column):
            conditions.append(f"{column} = :{column}")
            arguments[column] = validation.EDITABLE[column](value)
    if wanted.project == "":
        conditions.append("project IS NULL")
    if wanted.leaves_only:
        conditions.append("item_type = 'task'")
    elif not wanted.headings:
        conditions.append("(item_type = 'task' OR (item_type <> 'plan' AND plan_id IS NULL))")
    if wanted.text is not None:
        _, anywhere, patterns = listing.matching(tx, wanted.text)
        conditions.append(anywhere)
        arguments |= patterns
    key = ", ".join(KEY)
    if after:
        if not re.fullmatch(CURSOR, after):
            raise Invalid(f"{after!r:.80} is not a cursor. Send back the one that the last page gave")
        last = {f"key{index}": int(part) for index, part in enumerate(after.split("_"))}
        conditions.append(f"({key}) > ({', '.join(f'CAST(:{name} AS {{int}})' for name in last)})")
        arguments |= last
    chosen = f"SELECT seq FROM items WHERE {' AND '.join(conditions)} ORDER BY {key} LIMIT :most"
    tasks = rows.select(tx, f"seq IN ({chosen}) ORDER BY {key}", most=most + 1, **arguments)
    return Page(tasks[:most], len(tasks) > most)


def count_stages(tx: Transaction) -> dict[str, int]:
    """How many leaves are in each stage."""
    return dict(tx.rows(f"SELECT {STAGE}, count(*) FROM items WHERE org = :org AND item_type = 'task' GROUP BY 1"))
