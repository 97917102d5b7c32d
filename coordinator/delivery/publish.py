"""Pushes a delivery, and keeps its pull request and the record of that up to date."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from coordinator.delivery.base.outside import Outside
from coordinator.delivery.contents import selection
from coordinator.delivery.contents.scope import Scope
from coordinator.delivery.hosting import branches, pull_request
from coordinator.delivery.hosting.branches import Branch
from coordinator.delivery.hosting.pull_request import Text
from coordinator.delivery.hosting.push import push
from coordinator.delivery.hosting.target import NOT_GITHUB, Target, unpushed
from coordinator.git.repository import Repository
from coordinator.git.sources import HEADS, Source
from datalayer.engine.store import Store
from datalayer.model.transitions import OPEN
from datalayer.queries import listing
from datalayer.registries.deliveries import PullRequest


class Made(NamedTuple):
    """A delivery whose commits are written and checked."""

    tip: str
    title: str
    body: str
    keys: set[str]
    plans: set[str]


class Publisher(NamedTuple):
    store: Store
    repository: Repository
    outside: Outside
    scope: Scope
    target: Target
    notes: list[str]
    progress: Callable[[str], None]

    def publish(self, branch: Branch, made: Made, bases: Collection[str]) -> str | None:
        """Returns the address of the pull request."""
        target = self.target
        self._push(branch, made.tip, bases)
        request = self.scope.request
        if not request or request.head != branch.name:
            request = PullRequest("", target.remote, branch.name, str(target.base.remote), target.base.branch, "")
        request = request._replace(pushed=made.tip)
        items = self._items(made.plans)
        self._save(request, items)
        if not target.repo:
            self.notes.append(NOT_GITHUB.format(remote=target.remote))
            return None
        text = Text(made.title, made.body, is_draft=self._has_open_tasks(items))
        request = pull_request.publish(self.repository, target, request, text, self.notes.append)
        self._save(request, items)
        return request.url

    def _push(self, branch: Branch, tip: str, bases: Collection[str]) -> None:
        repository = self.repository
        remote = self.target.remote
        for note in unpushed(repository, self.target, bases) + branches.unpushed(repository, branch, bases):
            self.notes.append(note)
            self.progress(note)
        if repository.resolve(Source.on(remote, branch.name).ref) != tip:
            self.progress(f"Pushing {branch.name} to {remote}.")
            push(repository, remote, branch.name, tip)
        if repository.resolve(HEADS + branch.name) != tip:
            remedy = f"git pull {remote} {branch.name}"
            self.notes.append(f"{branch.name} is checked out, so it was not moved. To update it: {remedy}")

    def _items(self, plans: Collection[str]) -> set[str]:
        """Those that the pull request is for."""
        stored, ids, earlier = self.scope
        if stored.named:
            return set(ids)
        shared = {it.item_id for it in self.outside.requests if earlier and it.name == earlier.name}
        items = {id for id in ids if id in plans or id in shared}
        # It may hold only commits that a person made on the integration branch.
        return items or set(stored.landed_roots(self.repository.branch)[:1])

    def _save(self, request: PullRequest, items: Collection[str]) -> None:
        self.outside.save([request._replace(item_id=id) for id in sorted(items)])

    def _has_open_tasks(self, items: Collection[str]) -> bool:
        """A task that was completed while the delivery was made is not in it either."""
        stored = self.scope.stored
        unfinished = stored.open_tasks() | selection.with_waiting_tests(self.scope)
        for task in self.store.read(lambda tx: listing.listing(tx, None, [*OPEN, "completed"], item_type="task")):
            is_new = task.id not in stored.items
            start = (task.parent_id or task.follows or "") if is_new else task.id
            if (is_new or not task.closed or task.id in unfinished) and any(id in items for id in stored.around(start)):
                return True
        return False
