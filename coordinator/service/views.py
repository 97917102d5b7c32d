"""The lists and figures that the fronts show."""

import builtins
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from coordinator.service.coordinator import Coordinator
from datalayer import Task
from datalayer.model.records import Usage

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.delivery.diffs import Chooser, Diff
    from coordinator.reports.counts import Counts
    from coordinator.reports.dashboard import Branch, Details, Overview, Summary
    from coordinator.reports.history import History
    from coordinator.reports.progress import Glance
    from coordinator.reports.verdicts import Judged
    from datalayer.model.pages import Filter, Page


class ViewOperations(Coordinator):
    def rerank(self) -> None:
        self._rerank()

    def page(self, wanted: "Filter", after: str | None, most: int) -> "Page":
        from datalayer.queries import pages

        self._rerank()
        return self._store.read(lambda tx: pages.page(tx, wanted, after, most))

    def children(self, tasks: Iterable[Task]) -> dict[str, builtins.list[str]]:
        from datalayer.queries import listing

        groups = [task.id for task in tasks if not task.claimable]
        return self._store.read(lambda tx: listing.children(tx, groups)) if groups else {}

    def count_states(self) -> dict[str, int]:
        from datalayer.queries import pages

        return self._store.read(pages.count_states)

    def glance(self, counts: "Counts") -> "Glance":
        from coordinator.reports.progress import glance

        return counts.read(self._store, lambda tx: glance(tx, counts))

    def usage(self, root: str | None) -> Usage:
        """Of all attempts at or below an item."""
        from coordinator.reports.report import usage

        return self._store.read(lambda tx: usage(tx, root))

    def judged(self, task_id: str) -> "Judged | None":
        """A task's latest change, with what was said of it."""
        from coordinator.reports import verdicts

        return self._store.read(lambda tx: verdicts.one(tx, task_id))

    def chosen_diff(self, item_id: str, choose: "Chooser") -> "Diff":
        """`diff`, for a caller who must see the list of files to choose among them."""
        from coordinator.delivery.diffs import diff

        return diff(self._store, item_id, choose)

    def history(self, root: str | None) -> "History":
        from coordinator.reports.history import history

        return self._store.read(lambda tx: history(tx, root))

    def summary(self, counts: "Counts") -> "Summary":
        from coordinator.reports.dashboard import summary

        return counts.read(self._store, lambda tx: summary(tx, counts))

    def overview(self, counts: "Counts", agents: int, unfolded: Sequence[str] = ()) -> "Overview":
        from coordinator.reports.dashboard import overview

        return counts.read(self._store, lambda tx: overview(tx, counts, agents, unfolded))

    def details(self, counts: "Counts", item_id: str, unfolded: Sequence[str] = ()) -> "Details":
        from coordinator.reports.dashboard import branch_of, details

        branch, plan_size = counts.read(self._store, lambda tx: branch_of(tx, counts, item_id, unfolded))
        return self._ranked(self._store.read, lambda tx: details(tx, branch, plan_size))

    def whole_list(self, counts: "Counts", name: str, item_id: str | None = None) -> builtins.list[str]:
        from coordinator.reports.dashboard import whole_list

        return counts.read(self._store, lambda tx: whole_list(tx, counts, name, item_id))

    def branches(self, counts: "Counts", ids: Sequence[str]) -> "builtins.list[Branch]":
        from coordinator.reports.dashboard import branches_of

        return counts.read(self._store, lambda tx: branches_of(tx, counts, ids))
