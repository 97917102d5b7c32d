"""Counts of one organisation's tasks, updated from the event log so that a refresh reads only what changed."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.memory import without_collection
from datalayer.model import validation
from datalayer.model.states import state
from datalayer.model.transitions import CLOSED
from datalayer.queries import changes
from datalayer.queries.changes import ItemState
from datalayer.tasks import rows

T = TypeVar("T")
Ids = dict[str, None]
"""A set that keeps its order."""

# Placeholder parents for roots: PLANS for groups, LOOSE for tasks outside any plan.
PLANS, LOOSE = "plans", "loose"


class Counts:
    """Archived items are counted only by `states`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: int | None = None
        self._entries: dict[str, ItemState] = {}
        self._archived_leaves: set[str] = set()
        self._samples: dict[Hashable, Task] = {}
        self._ids_by_kind: dict[Hashable, Ids] = {}
        self.by_state: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """The leaves anywhere under each group, by state."""
        self.minutes: Counter[str] = Counter()
        """The total estimate of the open leaves under each group."""
        self.open_children: defaultdict[str, Ids] = defaultdict(dict)
        self.closed_children: defaultdict[str, Ids] = defaultdict(dict)

    def read(self, store: Store, work: Callable[[Transaction], T]) -> T:
        """Run `work` while the counts agree with what its transaction sees."""

        def caught_up(tx: Transaction) -> T:
            changed = None if self._seen is None else changes.changed(tx, self._seen)
            if changed is None:
                self._recount(tx)
            else:
                self._apply(changed)
            self._seen = end
            return work(tx)

        with self._lock:
            end = store.end_of_log()  # Events after this may commit out of order, so they are read again.
            return store.read(caught_up)

    def kinds(self, tx: Transaction) -> list[tuple[Task, Ids]]:
        """The open leaves, grouped by plan, status and requirements. Each group comes with a representative task."""
        unsampled = {kind: next(iter(ids)) for kind, ids in self._ids_by_kind.items() if kind not in self._samples}
        found = rows.get_all(tx, unsampled.values())
        self._samples = {kind: self._samples.get(kind) or found[unsampled[kind]] for kind in self._ids_by_kind}
        return [(self._samples[kind], ids) for kind, ids in self._ids_by_kind.items()]

    def states(self) -> Counter[str]:
        """All leaves by state. The archived ones are counted apart, as "archived"."""
        return self.by_state[PLANS] + self.by_state[LOOSE] + Counter(archived=len(self._archived_leaves))

    def _recount(self, tx: Transaction) -> None:
        self._seen = None
        for table in (
            self._entries,
            self._archived_leaves,
            self._ids_by_kind,
            self.by_state,
            self.minutes,
            self.open_children,
            self.closed_children,
        ):
            table.clear()
        with without_collection():
            self._apply(list(changes.everything(tx)))

    def _apply(self, entries: Sequence[ItemState]) -> None:
        """Remove every changed entry before adding any, so that groups that swapped places never form a parent
        cycle."""
        entries = [entry for entry in {entry.id: entry for entry in entries}.values() if self._differs(entry)]
        for entry in entries:
            old = self._entries.pop(entry.id, None)
            if old:
                self._count(old, -1)
                self._unlist(old, entry)
        self._archived_leaves.difference_update(entry.id for entry in entries)
        self._archived_leaves.update(entry.id for entry in entries if entry.archived and entry.is_leaf)
        entries = [entry for entry in entries if not entry.archived]
        for entry in entries:
            self._siblings(entry)[entry.id] = None
            if kind := _kind(entry):
                self._ids_by_kind.setdefault(kind, {})[entry.id] = None
        for entry in reversed(entries):  # Children first, so a group's total is added to its ancestors once.
            self._entries[entry.id] = entry
            self._count(entry, +1)

    def _differs(self, entry: ItemState) -> bool:
        return self._entries.get(entry.id) != entry

    def _siblings(self, entry: ItemState) -> Ids:
        return (self.closed_children if entry.status in CLOSED else self.open_children)[_parent(entry)]

    def _unlist(self, old: ItemState, new: ItemState) -> None:
        if new.archived or self._siblings(old) is not self._siblings(new):
            del self._siblings(old)[old.id]
        if kind := _kind(old):
            del self._ids_by_kind[kind][old.id]
            if not self._ids_by_kind[kind]:
                del self._ids_by_kind[kind]

    def _count(self, entry: ItemState, sign: int) -> None:
        # A leaf may have dropped subtasks.
        amounts = list(self.by_state.get(entry.id, Counter()).items())
        minutes = self.minutes[entry.id]
        if entry.is_leaf:
            amounts.append((state(entry.status, True, bool(entry.scheduled)), 1))
            if entry.status not in CLOSED:
                minutes += entry.minutes
        below: ItemState | None = entry
        while below:
            group = _parent(below)
            for name, number in amounts:
                self.by_state[group][name] += sign * number
            self.minutes[group] += sign * minutes
            below = self._entries.get(group)


def _parent(entry: ItemState) -> str:
    return entry.parent_id or (LOOSE if entry.is_leaf else PLANS)


def _kind(entry: ItemState) -> Hashable:
    if not entry.is_leaf or entry.status in CLOSED:
        return None
    plan = entry.parent_id and validation.root_of(entry.id)
    return (
        plan,
        entry.status,
        entry.scheduled,
        entry.assignee,
        entry.lane,
        entry.skills,
        entry.owner,
        entry.pending_change,
    )
