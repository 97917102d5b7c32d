"""What has happened outside the integration branch: to its base, and to the pull requests that were made from it."""

from collections.abc import Callable, Collection, Sequence

from coordinator.delivery.base.merge_tasks import MergeTasks
from coordinator.delivery.hosting import branches, pull_request
from coordinator.delivery.hosting.target import Target, find_target, require_reachable
from coordinator.git import merged, sources
from coordinator.git.remote import NoAnswer, Silent
from coordinator.git.repository import Repository
from coordinator.git.sources import Source
from coordinator.github.errors import GhError, NoGh, Unavailable
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.registries import deliveries
from datalayer.registries.deliveries import PullRequest

PATIENT_SECONDS = 120
"""A pull request cannot do without the fetch, so a slow remote gets a second and longer try."""
LANDED_ROOTS = """
SELECT DISTINCT root_id FROM changes JOIN items ON items.id = item_id
WHERE org = :org AND branch = :branch AND landed_as IS NOT NULL"""


class Outside:
    """Nothing here prompts. What cannot be reached is named, and taken to be as it was last seen."""

    def __init__(self, store: Store, repository: Repository, base: str, is_halted: Callable[[], bool]) -> None:
        self._store = store
        self._repository = repository
        self._base = base
        self._is_halted = is_halted
        self._fetched: set[Source] = set()
        self._failures: dict[str, NoAnswer] = {}
        self.requests = store.read(self._read)
        """The pull requests for work of the integration branch, with a copy for each item that one is for."""

    def _read(self, tx: Transaction) -> list[PullRequest]:
        requests = deliveries.pull_requests(tx)
        roots = set(tx.column(LANDED_ROOTS, branch=self._repository.branch)) if requests else set()
        known = sources.remotes(self._repository)
        return [it for it in requests if validation.root_of(it.item_id) in roots and it.remote in known]

    def open_requests(self) -> list[PullRequest]:
        """Without their copies."""
        return list({it.name: it for it in reversed(self.requests) if it.state == "open"}.values())

    def look(self, plans: Collection[str]) -> None:
        """Asks GitHub about the open pull requests, and fetches their branches and the base.

        It also asks about the closed ones of `plans`, since somebody may have opened them again.
        """
        closed = [it for it in self.requests if it.state == "closed" and validation.root_of(it.item_id) in plans]
        wanted = {it.name: it for it in (*closed, *self.open_requests())}
        views = {}
        trouble = None
        for name, request in wanted.items():
            try:
                if request.url and not isinstance(trouble, Unavailable):
                    views[name] = pull_request.view(self._repository, request)
            except GhError as error:
                trouble = error
        now = [views[name].request if name in views else request for name, request in wanted.items()]
        heads = [Source.on(it.remote, it.head) for it in now]
        self.fetch([*sources.of_base(self._repository, self._base), *map(_base_of, now), *heads])
        if trouble and not (self._failures or isinstance(trouble, NoGh)):
            self._repository.warn(f"the state of the pull request is not known: {trouble}")
        for request in now:
            self._settle(request, views.get(request.name))

    def fetch(self, wanted: Sequence[Source], seconds: float = sources.FETCH_SECONDS) -> None:
        known = sources.remotes(self._repository).keys() - self._failures
        new = [source for source in wanted if source.remote in known and source not in self._fetched]
        self._fetched.update(new)
        for remote, error in sources.fetch(self._repository, new, self._is_halted, seconds).items():
            self._failures[remote] = error
            self._repository.warn(
                f"{remote} cannot be reached, so the work goes on from what was last fetched: {error}"
            )

    def _settle(self, request: PullRequest, view: pull_request.View | None) -> None:
        """Stores its state. Where GitHub has not said that it is merged, git may show that."""
        repository = self._repository
        if request.base_remote in self._failures:
            return
        base = repository.resolve(_base_of(request).ref)
        has_work = repository.has(request.pushed)
        if view and request.state == "merged" and has_work:
            branches.record_merge(repository, request, view.head, view.merged_as)
        elif base and has_work and request.state == "open" and merged.has_delivery(repository, base, request.pushed):
            request = request._replace(state="merged")
        self.save([request._replace(item_id=it.item_id) for it in self.requests if _is_copy(it, request)])
        if request.state != "open":
            tasks = MergeTasks(self._store, repository.branch, None)
            tasks.drop_for([request.name, request.head], f"its pull request is {request.state}")

    def save(self, requests: Sequence[PullRequest]) -> None:
        new = [request for request in requests if request not in self.requests]

        def write(tx: Transaction) -> None:
            for request in new:
                deliveries.save_pull_request(tx, request)

        if new:
            self._store.write(write)
        self.requests = list({it.item_id: it for it in (*self.requests, *new)}.values())

    def target(self, earlier: PullRequest | None) -> Target:
        """Raises `Invalid` unless a pull request can be made, and `Unavailable` if that cannot be told now."""
        target = find_target(self._repository, self._base, earlier)
        slow = {remote for remote, error in self._failures.items() if isinstance(error, Silent)}
        again = [source for source in self._fetched if source.remote in slow]
        self._failures = {remote: error for remote, error in self._failures.items() if remote not in slow}
        self._fetched.difference_update(again)
        self.fetch([*again, target.base, Source.on(target.remote, branches.FOLDER)], PATIENT_SECONDS)
        require_reachable(self._repository, target, self._failures)
        return target

    def bases(self, request: PullRequest | None, target: Target | None = None) -> dict[Source, str]:
        """What the work follows, each with its commit. A pull request that was given another base takes it along."""
        own = sources.of_base(self._repository, self._base)
        there = _base_of(request) if request else target and target.base
        found = sources.tips(self._repository, [there, *own] if there else own)
        if there and there in found and all(source.branch != there.branch for source in own):
            return {there: found[there]}
        # The user's branch is left out if all that it has beyond its upstream was squashed into that with a delivery.
        first = next(iter(found.values()), "")
        return {
            source: commit
            for source, commit in found.items()
            if commit == first or merged.delivered_part(self._repository, commit, first) != commit
        }


def _base_of(request: PullRequest) -> Source:
    return Source.on(request.base_remote, request.base)


def _is_copy(one: PullRequest, other: PullRequest) -> bool:
    return (one.name, one.pushed, one.url) == (other.name, other.pushed, other.url)
