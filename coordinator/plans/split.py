"""Replaces a held task by subtasks."""

from coordinator.plans import drafts, files
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import inheritance
from datalayer.model.records import plain_rank
from datalayer.tasks import attempts, completion, lifecycle, tree
from datalayer.tasks.claims import Hold
from planloader import Plan


def parse(store: Store, markdown: str | bytes) -> Plan:
    return files.parse(store, markdown, {})


def split(tx: Transaction, hold: Hold, plan: Plan) -> None:
    task = hold.task
    subtasks = drafts.draft(plan, task, drafts.fresh_ids(plan, task.id, tree.next_number(tx, task.id)), tx.now)
    columns: dict[str, list[str | None]] = {"stated": []}
    for subtask, item in zip(subtasks, plan.items, strict=True):
        stated = {drafts.FIELD_OF_MARKER.get(marker, marker) for marker in item.stated}
        columns["stated"].append(inheritance.dump_stated(stated))
        if "priority" in stated and subtask.priority != task.priority:
            stated.add("placement")  # A placement only has meaning within one priority.
        for name, value in inheritance.inherited(task, stated, inheritance.ON_SPLIT).items():
            setattr(subtask, name, value)
        subtask.line = None
        subtask.rank = plain_rank(subtask)
    # A split that leaves no required work completes the task, so it needs the same authority as a completion.
    if not any(subtask.claimable and subtask.holds_up for subtask in subtasks):
        completion.require_authority(tx, [task], hold.authority)
    if task.held:
        lifecycle.move(tx, [task], "released")
        attempts.record(tx, task.id, outcome="split", detail=f"into {len(plan.leaves)} subtasks")
    tx.log(task.id, "split", f"into {len(plan.leaves)} subtasks")
    tree.insert(tx, subtasks, f"split from {task.id}", columns)
