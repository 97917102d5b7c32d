"""Pushes a delivery, opens or updates its pull request, and records both in the store.

jetpack may die between any two of these steps, so each is safe to repeat.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from coordinator.delivery.base.outside import Outside
from coordinator.delivery.contents import selection
from coordinator.delivery.contents.scope import Scope
from coordinator.delivery.hosting import branches, leaks
from coordinator.delivery.hosting.branches import Branch
from coordinator.delivery.hosting.pull_request import Host, Text
from coordinator.delivery.hosting.push import push
from coordinator.delivery.hosting.target import NOT_GITHUB, Target, unpushed
from coordinator.git import added_secrets
from coordinator.git.repository import Repository
from coordinator.git.sources import HEADS, Source
from coordinator.github.errors import GhError, Unavailable
from datalayer import Invalid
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
        host = Host(self.repository, target.repo, target.fork_owner)
        text = Text(made.title, made.body, is_draft=self._has_open_tasks(items))
        existing = request if request.url else host.find_open(request)
        if existing:
            host.describe(existing, text.body)
            request = self._set_draft(host, existing, items, is_draft=text.is_draft)
        else:
            request = host.create(request, text, self.notes.append)
        self._save(request, items)
        return request.url

    def _push(self, branch: Branch, tip: str, bases: Collection[str]) -> None:
        repository = self.repository
        remote = self.target.remote
        for note in [*unpushed(repository, self.target, bases), *branches.unpushed(repository, branch, bases)]:
            self.notes.append(note)
            self.progress(note)
        theirs = repository.resolve(Source.on(remote, branch.name).ref)
        if theirs != tip:
            # The user's own base may be ahead of the remote's, and those commits are published too.
            self._require_no_secret(branch.name, tip, [self.target.base.ref, *filter(None, [theirs])])
            self.progress(f"Pushing {branch.name} to {remote}.")
            push(repository, remote, branch.name, tip)
        if repository.resolve(HEADS + branch.name) != tip:
            remedy = f"git pull {remote} {branch.name}"
            self.notes.append(f"{branch.name} is checked out, so it was not moved. To update it: {remedy}")

    def _require_no_secret(self, branch: str, tip: str, known: list[str]) -> None:
        secrets = leaks.unapproved(self.store, self.repository, tip, known)
        if secrets:
            places = added_secrets.places(secrets)
            raise Invalid(
                f"{branch} is made, but is not pushed, since in its commits {places}. Take a task's work out with: "
                f"jetpack reject ID --revert -r WHY. Take a commit of your own out of the history of "
                f"its branch. If it may be published, push the branch yourself, and deliver again: "
                f"git push {self.target.remote} {branch}"
            )

    def _set_draft(self, host: Host, request: PullRequest, items: Collection[str], *, is_draft: bool) -> PullRequest:
        """Only a change is passed on, so what a person has chosen on GitHub meanwhile stands."""
        if is_draft == request.is_draft:
            return request
        self._save(request._replace(is_draft=None), items)
        try:
            host.set_draft(request, is_draft=is_draft)
        except Unavailable:
            raise
        except GhError as error:
            self.notes.append(f"The pull request could not be made {'a draft' if is_draft else 'ready'}: {error}")
            return request
        return request._replace(is_draft=is_draft)

    def _items(self, plans: Collection[str]) -> set[str]:
        """The plans, groups or lone tasks that the pull request is recorded for."""
        stored, ids, earlier = self.scope
        if stored.named:
            return set(ids)
        shared = {it.item_id for it in self.outside.requests if earlier and it.name == earlier.name}
        items = {id for id in ids if id in plans or id in shared}
        # A delivery with only a person's commits has no plan of its own.
        return items or set(stored.landed_roots(self.repository.branch)[:1])

    def _save(self, request: PullRequest, items: Collection[str]) -> None:
        self.outside.save([request._replace(item_id=id) for id in sorted(items)])

    def _has_open_tasks(self, items: Collection[str]) -> bool:
        """A task that was added or completed while the delivery was made is not in it, and so counts as open."""
        stored = self.scope.stored
        was_open = stored.open_tasks() | selection.with_waiting_tests(self.scope)
        for task in self.store.read(lambda tx: listing.listing(tx, None, [*OPEN, "completed"], item_type="task")):
            is_new = task.id not in stored.items
            if task.closed and not is_new and task.id not in was_open:
                continue
            nearest_known = (task.parent_id or task.follows or "") if is_new else task.id
            if any(id in items for id in stored.around(nearest_known)):
                return True
        return False
