"""Replaces a held task by subtasks."""

from coordinator.plans import drafts, files
from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model.records import plain_rank
from datalayer.tasks import dependencies, lifecycle, ranks, tree
from planloader import Plan, PlanItem

UNMARKED = PlanItem(title="", line=0)


def parse(store: Store, markdown: str | bytes) -> Plan:
    return files.parse(store, markdown, {})


def split(tx: Transaction, task: Task, plan: Plan) -> None:
    if task.held:
        lifecycle.move(tx, [task], "released")
    tx.log(task.id, "split", f"into {len(plan.leaves)} subtasks")
    subtasks = drafts.draft(plan, task, drafts.fresh_ids(plan, task.id, tree.next_number(tx, task.id)), tx.now)
    for subtask in subtasks:
        _inherit(subtask, task)
    tree.insert(tx, subtasks, f"split from {task.id}")
    if waiting := [subtask.id for subtask in subtasks if subtask.dependencies]:
        dependencies.refuse_cycles(tx, waiting)
        ranks.mark_stale(tx, waiting)


def _inherit(subtask: Task, parent: Task) -> None:
    """What the list does not say comes from the task, as it would from a heading."""
    for name in ("priority", "lane", "assignee"):
        if getattr(subtask, name) == getattr(UNMARKED, name):
            setattr(subtask, name, getattr(parent, name))
    subtask.required_skills = subtask.required_skills or parent.required_skills
    subtask.files = subtask.files or parent.files
    subtask.owner, subtask.max_attempts, subtask.line = parent.owner, parent.max_attempts, None
    subtask.placement = parent.placement if subtask.priority == parent.priority else 0
    subtask.rank = plain_rank(subtask)
