"""Following a pull request."""

import builtins
from collections.abc import Callable
from typing import TYPE_CHECKING

from coordinator.service.deliveries import DeliveryOperations
from datalayer import NotFound

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.delivery.following.findings import Look
    from coordinator.delivery.following.permissions import Permissions
    from datalayer.registries.deliveries import PullRequest


class FollowOperations(DeliveryOperations):
    def follow(self, plan: str | None, progress: Callable[[str], None]) -> "builtins.list[Look]":
        """Look once at each open pull request, or else at one that has ended."""
        from coordinator.delivery.following.permissions import Permissions

        requests = [request for request in self.pull_requests(plan) if request.url]
        if not requests:
            raise NotFound("there is no pull request on GitHub to follow. Open one with: jetpack deliver --pr")
        looks = []
        for request in [it for it in requests if it.state == "open"] or requests[-1:]:
            look = self.look_at(request, Permissions())
            if look.needs_base:
                followed = self.follow_base(request.item_id, progress=progress)
                for note in followed.notes:
                    progress(note)
                look = look._replace(open=list(dict.fromkeys([*look.open, *followed.tasks])))
            looks.append(look)
        return looks

    def is_open(self, request: "PullRequest") -> bool:
        from coordinator.delivery.following.look import is_open

        return is_open(request)

    def look_at(
        self,
        request: "PullRequest",
        permissions: "Permissions",
        lane: str | None = None,
        before_adding: Callable[[], object] = lambda: None,
    ) -> "Look":
        """Add tasks for what is new on a pull request, and reply to the comments whose tasks have been delivered."""
        from coordinator.delivery.following.look import LookOptions, look

        return look(self._store, request, LookOptions(permissions, lane, before_adding))
