"""Which plans a delivery is for. A plan with an open pull request stays in that one."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from coordinator.reports.report import Report, report
from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.changes import Change
from datalayer.model.transitions import STATUSES
from datalayer.queries import listing
from datalayer.registries.deliveries import PullRequest
from datalayer.tasks import changes, rows


class Stored(NamedTuple):
    """What the store had as the delivery began."""

    named: Task | None
    """The plan or the group that was asked for."""
    items: dict[str, Task]
    """All the organisation's. Groups too, since a task may have landed and then been split."""
    changes: dict[str, Change]
    """By name."""
    report: Report

    def around(self, item_id: str) -> Iterator[str]:
        """The item, and all that it is in. A task in no plan counts as in the one that it follows."""
        item = self.items.get(item_id)
        while item:
            yield item.id
            item = self.items.get(item.parent_id or (item.follows if item.item_type != "plan" else None) or "")

    def open_tasks(self) -> set[str]:
        return {id for id, item in self.items.items() if item.claimable and not item.closed}

    def landed_roots(self, branch: str) -> list[str]:
        """The plans and lone tasks with work on the branch, the latest first."""
        landed = [change for change in self.changes.values() if change.landed_as and change.branch == branch]
        landed.sort(key=lambda change: (change.landed_at, change.id), reverse=True)
        return list(dict.fromkeys(validation.root_of(change.task) for change in landed))


class Scope(NamedTuple):
    stored: Stored
    ids: Collection[str]
    """The plans, groups and lone tasks that it is for."""
    request: PullRequest | None
    """The open one that it adds to."""

    def covers(self, task_id: str) -> bool:
        return any(id in self.ids for id in self.stored.around(task_id))


def read(store: Store, plan: str | None) -> Stored:
    def read_all(tx: Transaction) -> tuple[Task | None, dict[str, Task], dict[str, Change]]:
        items = {task.id: task for task in listing.listing(tx, None, STATUSES)}
        named = {change.name: change for own in changes.by_task(tx, "org = :org").values() for change in own}
        return rows.get(tx, plan) if plan else None, items, named

    return Stored(*store.read(read_all), report(store, plan, None))


def choose(stored: Stored, branch: str, requests: Sequence[PullRequest], head: str | None) -> Scope:
    """`head` is the name that was given for the delivered branch."""
    by_item = {request.item_id: request for request in requests if request.state == "open"}

    def request_of(item_id: str) -> PullRequest | None:
        return next((by_item[id] for id in stored.around(item_id) if id in by_item), None)

    def sharing(request: PullRequest | None) -> set[str]:
        """All the items that a pull request is for."""
        return {id for id, other in by_item.items() if request and other.name == request.name}

    request = next((it for it in by_item.values() if it.head == head), None)
    if stored.named:
        request = request or request_of(stored.named.id)
        return Scope(stored, {stored.named.id, *sharing(request)}, request)
    roots = stored.landed_roots(branch)
    free = {root for root in roots if not request_of(root)}
    if request:
        return Scope(stored, free | sharing(request), request)
    # Tasks in no plan join the pull request of the plan whose work landed last, if that has one.
    loose = {root for root in free if stored.items[root].claimable}
    request = next((request_of(root) for root in roots if root not in loose), None)
    if request:
        return Scope(stored, loose | sharing(request), request)
    return Scope(stored, free, None)
