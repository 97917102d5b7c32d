"""The model's state, and what follows from its tree and its edges: readiness, roll-up and order."""

from dataclasses import dataclass, field, replace
from functools import cache

from tests.support.model.items import CLOSED, HELD, PRIORITIES, Claim, Item, require


@dataclass
class Tree:
    now: float = 0
    items: dict[str, Item] = field(default_factory=dict)
    """Oldest first."""
    claims: list[Claim] = field(default_factory=list)
    said: dict[str, dict[str, Item]] = field(default_factory=dict)
    """By plan, what its file last said of each item that was ever in it."""
    removed: frozenset[str] = frozenset()
    notes: tuple[tuple[str, str], ...] = ()
    """Each with its item, oldest first."""

    def copy(self):
        items = {title: replace(item) for title, item in self.items.items()}
        said = {plan: dict(it) for plan, it in self.said.items()}
        return replace(self, items=items, claims=list(self.claims), said=said)

    def children(self, item):
        return [child for child in self.items.values() if child.parent == item.title]

    def subtree(self, item):
        return [item, *(below for child in self.children(item) for below in self.subtree(child))]

    def lineage(self, item):
        return [item, *(self.lineage(self.items[item.parent]) if item.parent else ())]

    def required_leaves(self, item):
        """Those that whoever waits on this item waits for."""
        if item.optional or item.leaf:
            return [] if item.optional else [item]
        return [leaf for child in self.children(item) for leaf in self.required_leaves(child)]

    def is_open(self, item):
        if item.leaf:
            return item.state not in CLOSED
        return any(self.is_open(child) and not child.optional for child in self.children(item))

    def prerequisites(self, item):
        """Leaves, open or closed, once for each edge that leads to them."""
        needed = (self.items[title] for above in self.lineage(item) for title in above.needs)
        return [leaf for other in needed for leaf in self.required_leaves(other)]

    def is_blocked(self, item):
        return any(map(self.is_open, self.prerequisites(item)))

    def status(self, item):
        if not item.leaf:
            return "closed" if not self.is_open(item) else "blocked" if self.is_blocked(item) else "pending"
        return item.state if item.state != "queued" else "blocked" if self.is_blocked(item) else "ready"

    def refuse_cycles(self):
        """There is none if every item could be finished, one after another."""
        left = dict(self.items)
        while free := [
            title
            for title, item in left.items()
            if not any(other in left for above in self.lineage(item) for other in above.needs)
            and not any(child.title in left for child in self.children(item))
        ]:
            left = {title: item for title, item in left.items() if title not in free}
        require(not left, "cycle", "invalid_plan")

    def settle_groups(self):
        """After a change: a task is a group exactly while it has a subtask that is not dropped,
        and a group that closes with all its work dropped releases nothing unasked. Returns what it would release."""
        for item in sorted(self.items.values(), key=lambda item: -len(self.lineage(item))):
            children = self.children(item)
            item.abandoned &= not (item.leaf or self.is_open(item))
            if item.leaf and not all(map(self.is_dropped, children)):
                self.make_group(item)
            elif not item.leaf and item.as_leaf and not item.abandoned and all(map(self.is_dropped, children)):
                item.leaf = True
                item.enter(item.as_leaf[0], result=item.as_leaf[1])
            work = [child for child in children if not child.optional]
            if work and not (item.leaf or item.abandoned) and all(map(self.is_dropped, work)):
                item.abandoned = True
                yield from (it for it in self.items.values() if item.title in it.needs and not item.optional)

    def is_dropped(self, item):
        return item.state == "dropped" if item.leaf else item.abandoned

    def make_group(self, item):
        require(item.state not in HELD and not item.change, "held")
        if item.leaf:
            item.as_leaf = ("queued" if item.state == "pending_retry" else item.state), item.result
            item.abandoned = item.state == "dropped"
            item.enter("queued")
            item.leaf = False

    def refuse_release(self):
        require(not any(map(self.is_open, list(self.settle_groups()))), "has_dependents")

    def open_leaves(self):
        return [item for item in self.items.values() if item.leaf and self.is_open(item)]

    def order(self):
        before = {title: [it.title for it in self.prerequisites(item)] for title, item in self.items.items()}
        leaves = self.open_leaves()
        waiters = {it.title: [leaf for leaf in leaves for t in before[leaf.title] if t == it.title] for it in leaves}

        @cache
        def depth(title):
            return max((1 + depth(other) for other in before[title]), default=0)

        @cache
        def chain(title):
            own = self.items[title].estimated_minutes
            return (30 if own is None else own) + max((chain(it.title) for it in waiters[title]), default=0)

        @cache
        def urgency(title):
            own = PRIORITIES.index(self.items[title].priority), min(self.items[title].placement, 0)
            return min([own, *(urgency(it.title) for it in waiters[title])])

        def key(item):
            priority, top = urgency(item.title)
            placement = min(top, item.placement) if top else item.placement
            return priority, placement, -chain(item.title), -len(waiters[item.title]), -depth(item.title)

        return sorted(leaves, key=key)
