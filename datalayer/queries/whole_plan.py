"""All that the store has of one plan: its text, its items, their changes and its audits."""

from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model import hierarchy
from datalayer.model.audits import Audit
from datalayer.model.changes import Change
from datalayer.model.records import Task
from datalayer.queries import context, events
from datalayer.registries import sources
from datalayer.registries.sources import PlanText
from datalayer.tasks import audits, changes, rows, unread


class WholePlan(NamedTuple):
    items: list[Task]
    """In file order, from the plan itself."""
    text: PlanText
    changes: dict[str, list[Change]]
    audits: list[Audit]
    notes: list[str]
    """Those on the plan itself, which include a person's answers to questions."""

    @property
    def root(self) -> Task:
        return self.items[0]

    def tasks_in(self, group: Task) -> list[Task]:
        inside = {group.id}
        for item in self.items:  # A parent comes before its children.
            if item.parent_id in inside:
                inside.add(item.id)
        return [item for item in self.items if item.claimable and item.id in inside]

    def audits_on(self, branch: str, group: str | None = None) -> list[Audit]:
        return [it for it in self.audits if (it.branch, it.group) == (branch, group)]

    def landed_on(self, branch: str) -> list[Change]:
        """With those that changed no file."""
        return [it for own in self.changes.values() for it in own if it.landed_at and it.branch == branch]


def read(tx: Transaction, plan_id: str) -> WholePlan:
    plan = rows.get(tx, plan_id)
    return WholePlan(
        items=hierarchy.in_file_order(unread.hide(tx, rows.subtree(tx, plan))),
        text=sources.text_of(tx, plan.id),
        changes=changes.by_task(tx, rows.TREE, root=plan.id),
        audits=audits.of(tx, plan.id),
        notes=[f"{it.actor}: {it.detail}" for it in reversed(events.select(tx, context.NOTES, ids=[plan.id]))],
    )
