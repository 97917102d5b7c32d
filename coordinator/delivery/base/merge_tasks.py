"""The tasks that ask an agent for a merge which conflicts, or fails the check. There is one for each thing to merge."""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from coordinator.secrets.masking import mask
from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.registries import deliveries
from datalayer.registries.deliveries import Incoming
from datalayer.tasks import edits, rows

LAST_LANDED = """
SELECT item_id FROM changes JOIN items ON items.id = item_id
WHERE org = :org AND branch = :branch AND landed_as IS NOT NULL AND status = 'completed'
ORDER BY landed_at DESC, changes.id DESC LIMIT 1"""
NOT_INHERITED: dict[str, Any] = {
    "priority": "critical",
    "assignee": "any",
    "required_skills": [],
    "files": [],
    "tests": None,
}
MOST_DESCRIPTION = 20_000


class MergeTasks(NamedTuple):
    store: Store
    branch: str
    plan: str | None
    """Where a task goes. By default, with the work that landed last."""
    lane: str | None = None

    def require(self, what: Incoming, why: str) -> str:
        """Returns the task that is to merge it. One that is open for the same branch is used again."""
        title = f"Merge {what.name} into the work"
        text = re.sub(validation.NOT_TEXT, "\ufffd", mask(why))[:MOST_DESCRIPTION]
        words = validation.clean({"title": title, "description": text})

        def work(tx: Transaction) -> str:
            for task, earlier in self._open(tx):
                if not (earlier.name == what.name or (earlier.is_base and what.is_base)):
                    continue
                if task.held or task.pending_change or not task.claimable:
                    return task.id
                if not self._is_in_reach(task):
                    edits.drop(tx, task, "release", "another task takes its place")
                    continue
                if earlier != what:
                    edits.change(tx, [task], words, f"{what.name} has moved")
                    deliveries.save_merge(tx, task.id, self.branch, what)
                return task.id
            task = self._add(tx, words)
            deliveries.save_merge(tx, task.id, self.branch, what)
            return task.id

        return self.store.write(work)

    def drop_for_base(self) -> None:
        self._drop(lambda it: it.is_base, "its base has come in")

    def drop_for(self, names: Collection[str], why: str) -> None:
        """Those for the delivered branches of these names."""
        self._drop(lambda it: it.name in names, why)

    def _drop(self, is_settled: Callable[[Incoming], bool], why: str) -> None:
        """A task is needless once the user has made the merge by hand, for example."""

        def needless(tx: Transaction) -> list[Task]:
            return [task for task, what in self._open(tx) if is_settled(what) and not task.held]

        def work(tx: Transaction) -> None:
            for task in needless(tx):
                edits.drop(tx, task, "release", why)

        if self.store.read(needless):
            self.store.write(work)

    def _open(self, tx: Transaction) -> list[tuple[Task, Incoming]]:
        return [(rows.get(tx, id), what) for id, what in deliveries.open_merges(tx, self.branch).items()]

    def _is_in_reach(self, task: Task) -> bool:
        """Whether the run that needs it can claim it."""
        if self.lane not in (None, task.lane):
            return False
        if not (self.plan and task.parent_id):
            return True
        return validation.root_of(task.id) == validation.root_of(validation.item_id(self.plan))

    def _add(self, tx: Transaction, words: dict[str, Any]) -> Task:
        landed = next(iter(tx.column(LAST_LANDED, branch=self.branch)), None)
        values = words | NOT_INHERITED
        values["lane"] = self.lane or (rows.get(tx, landed).lane if landed else "default")
        beside = self.plan or landed
        root = rows.get(tx, validation.root_of(rows.get(tx, beside).id)) if beside else None
        parent = None
        if root and (root.claimable or root.archived):  # A lone task would become a group, so the merge goes beside it.
            values["follows"] = root.id
        elif root:
            parent = root.id
        task = edits.create(tx, parent, self.store.repository, values)
        edits.place(tx, task, "top", None, keep_priority=True)
        return task
