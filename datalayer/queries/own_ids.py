"""Finds items by the ids that their plan's file gives them, such as `[id: login]` or `T003`."""

import json

from datalayer.engine.transaction import Transaction
from datalayer.errors import Invalid, NotFound
from datalayer.model import validation
from datalayer.tasks import rows

MOST_NAMED = 5


def resolve(tx: Transaction, name: str, near: str | None) -> str:
    """One of jetpack's ids comes first. Any other name is looked for in the plan of the item `near`, or with no such
    item in every plan that is still open."""
    try:
        return rows.get(tx, name).id
    except NotFound:
        found = _matches(tx, name.strip().casefold(), near)
        if not found:
            raise
    if len(found) > 1:
        raise Invalid(f"{name!r:.80} is the id of {' and '.join(found[:MOST_NAMED])}. Give one of those")
    return found[0]


def _matches(tx: Transaction, name: str, near: str | None) -> list[str]:
    if near and tx.rows("SELECT 1 FROM sources WHERE plan_id = :id", id=_plan_of(near)):
        plans = [_plan_of(near)]
    else:
        is_open = "EXISTS (SELECT 1 FROM items WHERE id = sources.plan_id AND closed_at IS NULL)"
        plans = tx.column(f"SELECT plan_id FROM sources WHERE org = :org AND {is_open} ORDER BY plan_id")
    by_key, by_number = [], []
    sql = f"SELECT id, origin FROM items WHERE {rows.TREE} AND org = :org AND line IS NOT NULL ORDER BY seq"
    for plan in plans:
        for item_id, origin in tx.rows(sql, root=plan):
            said = json.loads(origin or "{}")
            if said.get("key") == name:
                by_key.append(item_id)
            elif (said.get("number") or "").casefold() == name and name:
                by_number.append(item_id)
    return by_key or by_number


def _plan_of(item_id: str) -> str:
    return validation.root_of(validation.item_id(item_id))
