"""Claims the changes that wait for a run. Landing an approved one, or reverting one, takes no worker and no money."""

import threading
from collections.abc import Iterator
from datetime import datetime

from coordinator.git.repository import BranchUnusable, GaveUp, GitError, Repository
from coordinator.runner.settings import Crew, Settings
from coordinator.service.operations import Service
from datalayer import Claim, Task
from datalayer.model import validation


class PendingChanges:
    def __init__(self, jetpack: Service, settings: Settings, repository: Repository) -> None:
        self._jetpack, self._settings, self._repository = jetpack, settings, repository
        self._elsewhere: set[str] = set()
        self._fetches: dict[tuple[str, datetime], threading.Thread] = {}
        self.is_fetching = False
        """Whether the last look left one that may be claimed once the remote has answered."""
        self.broken: str | None = None

    def claim(self) -> Iterator[tuple[Crew, Claim]]:
        self.is_fetching = False
        plan = self._settings.plan and validation.item_id(self._settings.plan)
        for task in self._jetpack.waiting_for_run():
            crew = next((crew for crew in self._settings.crews if crew.lane == task.lane), None)
            is_ours = plan in (None, validation.root_of(task.id))
            if (
                crew
                and is_ours
                and self._is_here(task)
                and (claim := self._jetpack.claim_pending_change(task.id, self._settings.terms(crew)))
            ):
                yield crew, claim

    def _is_here(self, task: Task) -> bool:
        repository = self._repository
        if self._settings.remote and not self._has_fetched_for(task):
            return False
        if task.pending_change == "revert":
            found = all(repository.has(it) for it in self._jetpack.landed_commits(task))
        else:
            found = bool(repository.kept_branches(task.id))
        if not found and task.id not in self._elsewhere:
            self._elsewhere.add(task.id)
            repository.warn(
                f"the change of {task.id} is not in this clone. Run where it is, or redo it with: jetpack reject"
            )
        return found

    def _has_fetched_for(self, task: Task) -> bool:
        """In a thread, since the runner's loop must keep the leases while the remote is away."""

        def fetch() -> None:
            try:
                self._repository.refresh()
            except GaveUp:
                pass
            except (BranchUnusable, GitError) as error:
                self.broken = self.broken or str(error)

        if (key := (task.id, task.updated_at)) not in self._fetches:
            self._fetches[key] = threading.Thread(target=fetch, daemon=True)
            self._fetches[key].start()
        self.is_fetching |= self._fetches[key].is_alive()
        return not (self.is_fetching or self.broken)
