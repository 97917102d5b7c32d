"""A plan's base, and its pull request."""

import builtins
from collections.abc import Callable
from typing import TYPE_CHECKING

from coordinator.service.coordinator import Coordinator
from datalayer.model import validation
from datalayer.tasks import rows

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.delivery.base.choice import Choice
    from coordinator.delivery.base.update import Followed, Update
    from coordinator.git.repository import Repository
    from datalayer.registries.deliveries import Incoming, PullRequest


class DeliveryOperations(Coordinator):
    def pull_requests(self, plan: str | None = None) -> "builtins.list[PullRequest]":
        """One record for each, open ones first."""
        from datalayer.registries import deliveries

        found = self._store.read(deliveries.pull_requests)
        if plan:
            root = validation.root_of(self._store.read(lambda tx: rows.get(tx, plan)).id)
            found = [request for request in found if validation.root_of(request.item_id) == root]
        distinct = {(request.name, request.url): request for request in reversed(found)}
        return sorted(distinct.values(), key=lambda request: (request.state != "open", request.item_id))

    def choose_base(self, repository: "Repository", plan: str | None, wanted: str | None) -> "Choice":
        from coordinator.delivery.base import choice

        return choice.for_run(self._store, repository, plan, wanted)

    def look_at_base(
        self, repository: "Repository", choice: "Choice", plan: str | None, halted: Callable[[], bool]
    ) -> "Update":
        """Fetches it, with the branches of open pull requests."""
        from coordinator.delivery.base.update import Update

        return Update(self._store, repository, choice, plan, halted)

    def follow_base(
        self,
        plan: str | None = None,
        *,
        progress: Callable[[str], None] = lambda step: None,
        halted: Callable[[], bool] = lambda: False,
    ) -> "Followed":
        """Fetch the base and the branch of the pull request, and bring them in with the last run's check."""
        from coordinator.delivery.base.update import follow_base

        return follow_base(self._store, plan, progress, halted)

    def merge_of(self, task_id: str) -> "Incoming | None":
        """What a task is to bring in, if it was added for a merge."""
        from datalayer.registries import deliveries

        return self._store.read(lambda tx: deliveries.merges(tx, "item_id = :id", id=task_id)).get(task_id)
