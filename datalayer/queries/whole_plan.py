"""Reads all of one plan, for its audit."""

from datalayer.engine.transaction import Transaction
from datalayer.model import hierarchy
from datalayer.model.whole_plan import WholePlan
from datalayer.queries import context, events
from datalayer.registries import sources
from datalayer.tasks import audits, changes, rows, unread

UPKEEP = f"""SELECT id FROM items WHERE {rows.TREE}
AND (id IN (SELECT item_id FROM merges) OR id IN (SELECT item_id FROM feedback))"""


def read(tx: Transaction, plan_id: str) -> WholePlan:
    plan = rows.get(tx, plan_id)
    return WholePlan(
        items=hierarchy.in_file_order(unread.hide(tx, rows.subtree(tx, plan))),
        text=sources.text_of(tx, plan.id),
        changes=changes.by_task(tx, rows.TREE, root=plan.id),
        audits=audits.of(tx, plan.id),
        notes=[f"{it.actor}: {it.detail}" for it in reversed(events.select(tx, context.NOTES, ids=[plan.id]))],
        upkeep=set(tx.column(UPKEEP, root=plan.id)),
    )
