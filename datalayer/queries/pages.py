"""Items a page at a time, in the order of a listing."""

import re
from typing import Any

from datalayer.engine.transaction import Transaction
from datalayer.errors import Invalid
from datalayer.model import validation
from datalayer.model.ordering import KEY_SQL
from datalayer.model.pages import Filter, Page
from datalayer.model.records import Task, to_millis
from datalayer.model.states import STATE_SQL
from datalayer.queries import listing
from datalayer.tasks import rows

# A cursor is the last item's value for each of these, so it holds its place while the queue changes.
KEY = ("CASE WHEN closed_at IS NULL THEN 0 ELSE 2 END + CASE WHEN item_type = 'task' THEN 0 ELSE 1 END", *KEY_SQL)
NUMBER = "-?[0-9]{1,18}"
LATEST_FIRST = ("-coalesce(closed_at, 0)", "-seq")


def _cursor_after(task: Task, wanted: Filter) -> str:
    if wanted.latest_first:
        return f"{-to_millis(task.closed_at) if task.closed_at else 0}_{-task.rank.age}"
    # The first term of `KEY`: open tasks come first, then open groups, closed tasks and closed groups.
    section = 2 if task.closed else 0
    if not task.claimable:
        section += 1
    return "_".join(map(str, (section, *task.rank.key())))


def _conditions(tx: Transaction, wanted: Filter) -> tuple[list[str], dict[str, Any]]:
    where, scope = listing.scope(tx, wanted.within)
    conditions = [where, f"({STATE_SQL} IN :states {'OR archived = 1' if wanted.archived else 'AND archived = 0'})"]
    arguments: dict[str, Any] = {**scope, "states": list(wanted.states)}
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
        _, anywhere, patterns = listing.matching(tx, wanted.text, labels=wanted.labels)
        conditions.append(anywhere)
        arguments |= patterns
    return conditions, arguments


def count(tx: Transaction, wanted: Filter) -> int:
    conditions, arguments = _conditions(tx, wanted)
    return int(tx.column(f"SELECT count(*) FROM items WHERE {' AND '.join(conditions)}", **arguments)[0])


def page(tx: Transaction, wanted: Filter, after: str | None, most: int) -> Page:
    conditions, arguments = _conditions(tx, wanted)
    terms = LATEST_FIRST if wanted.latest_first else KEY
    key = ", ".join(terms)
    if after:
        if not re.fullmatch("_".join([NUMBER] * len(terms)), after):
            raise Invalid(f"{after!r:.80} is not a cursor. Send back the one that the last page gave")
        last = {f"key{index}": int(part) for index, part in enumerate(after.split("_"))}
        conditions.append(f"({key}) > ({', '.join(f'CAST(:{name} AS {{int}})' for name in last)})")
        arguments |= last
    chosen = f"SELECT seq FROM items WHERE {' AND '.join(conditions)} ORDER BY {key} LIMIT :most"
    tasks = rows.select(tx, f"seq IN ({chosen}) ORDER BY {key}", most=most + 1, **arguments)
    return Page(tasks[:most], _cursor_after(tasks[most - 1], wanted) if len(tasks) > most else None)


def count_states(tx: Transaction) -> dict[str, int]:
    """How many leaves are in each state. The archived ones are counted apart, as "archived"."""
    state = f"CASE WHEN archived = 1 THEN 'archived' ELSE {STATE_SQL} END"
    return dict(tx.rows(f"SELECT {state}, count(*) FROM items WHERE org = :org AND item_type = 'task' GROUP BY 1"))
