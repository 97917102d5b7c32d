"""What only the board asks of the store."""

from collections.abc import Sequence

from datalayer.engine.transaction import Transaction
from datalayer.model.changes import PERSON, WAITING, State
from datalayer.tasks import changes

LOOKED = "looked"
"""The event by which a person says that they have seen a task's flags, and let its work stand."""
AFTER_A_LOOK = f"""
SELECT item_id, kind FROM events
WHERE item_id IN :ids AND kind IN ('{LOOKED}', 'flagged', 'completed', 'rejected') ORDER BY id"""
# A person who has approved a change has seen its flags.
APPROVED = f"""
SELECT item_id FROM changes JOIN evidence ON evidence.change_id = changes.id
WHERE item_id IN :ids AND state IN ('{State.APPROVED}', '{State.LANDED}')
    AND evidence.digest = '{PERSON}' AND evidence.passed = 1
    AND changes.id = (SELECT max(id) FROM changes later WHERE later.item_id = changes.item_id)"""
ACCEPTED = """
SELECT done.item_id FROM events done JOIN events approval
    ON approval.item_id = done.item_id AND approval.request = done.request AND approval.kind = 'approved'
WHERE done.item_id IN :ids
    AND done.id = (SELECT max(id) FROM events it WHERE it.item_id = done.item_id AND it.kind = 'completed')"""
STAGES = """
SELECT item_id, number, phase FROM attempts
WHERE ended_at IS NULL AND item_id IN (SELECT id FROM items WHERE lease_until IS NOT NULL AND org = :org)
ORDER BY item_id"""
AUDITS = """
SELECT plan_id, number, state FROM audits WHERE plan_id IN (SELECT plan_id FROM sources WHERE org = :org)
ORDER BY started_at DESC LIMIT 8"""


def looked_at(tx: Transaction, ids: Sequence[str]) -> set[str]:
    """Those of these tasks whose present work a person has approved, or has let stand with the flags that it has."""
    if not ids:
        return set()
    latest: dict[str, str] = dict(tx.rows(AFTER_A_LOOK, ids=list(ids)))
    looked = {task_id for task_id, kind in latest.items() if kind == LOOKED}
    return looked.union(tx.column(APPROVED, ids=list(ids)), tx.column(ACCEPTED, ids=list(ids)))


def unlogged(tx: Transaction) -> list[object]:
    """The stages of attempts and of audits. They change with no event."""
    return [tuple(row) for row in (*tx.rows(STAGES), *tx.rows(AUDITS))]


def ahead_of(tx: Transaction, ids: Sequence[str]) -> dict[str, list[str]]:
    """For those of these tasks whose work stands on changes that have not landed, the tasks of those changes."""
    latest = {change.task: change for change in changes.select(tx, "item_id IN :ids", ids=list(ids))} if ids else {}
    found = {}
    for change in latest.values():
        is_current = change.state in WAITING or (change.state is State.UNFINISHED and change.commit is None)
        if change.parents and is_current:
            parents = [it.task for it in changes.get_all(tx, change.parents) if not it.landed_at]
            if parents:
                found[change.task] = parents
    return found
