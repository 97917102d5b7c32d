"""All that the store has of one plan: its text, its items, their changes and its audits."""

from typing import NamedTuple

from datalayer.model.audits import Audit
from datalayer.model.changes import Change
from datalayer.model.records import Task


class PlanText(NamedTuple):
    content: str | None = None
    """The file as it was last loaded. None for a plan that is too long, was imported, or has an older format."""
    goal: str | None = None
    original: str | None = None


class WholePlan(NamedTuple):
    items: list[Task]
    """In file order, from the plan itself."""
    text: PlanText
    changes: dict[str, list[Change]]
    audits: list[Audit]
    notes: list[str]
    """Those on the plan itself, which include a person's answers to questions."""
    upkeep: set[str]
    """The tasks that were added for a merge, or for a check or a comment of its pull request."""

    @property
    def root(self) -> Task:
        return self.items[0]

    def tasks_in(self, group: Task) -> list[Task]:
        inside = {group.id}
        for item in self.items:  # A parent comes before its children.
            if item.parent_id in inside:
                inside.add(item.id)
        return [item for item in self.items if item.claimable and item.id in inside]

    def planned_tasks(self) -> list[Task]:
        """Without its upkeep, and whatever that was split into."""
        left_out = {task.id for item in self.items if item.id in self.upkeep for task in self.tasks_in(item)}
        return [task for task in self.tasks_in(self.root) if task.id not in left_out]

    def audits_on(self, branch: str, group: str | None = None) -> list[Audit]:
        return [it for it in self.audits if (it.branch, it.group) == (branch, group)]

    def landed_on(self, branch: str) -> list[Change]:
        """With those that changed no file."""
        return [it for own in self.changes.values() for it in own if it.landed_at and it.branch == branch]
