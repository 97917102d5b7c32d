"""What the dependencies imply: the longest chains, fan-out and depth, and from these each task's rank.

Leaves are the nodes that take time. A group that waits gets a start node, and one that is waited on gets a
finish node, so that an edge between two groups stays one edge however many leaves they hold.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, filterfalse, repeat
from typing import Generic, NamedTuple, TypeVar

from datalayer.errors import Cycle, NotFound
from datalayer.model.cycles import find_cycle
from datalayer.model.ordering import Rank
from datalayer.model.records import PRIORITIES, Task, Vertex

START = " start"
NO_URGENCY = (len(PRIORITIES), 0)

Arcs = Iterable[tuple[str, str]]
Followers = Mapping[str, Collection[str]]


class Sorted(NamedTuple):
    nodes: list[str]
    """In topological order."""
    followers: Followers


Item = TypeVar("Item", bound=Task | Vertex)


class DependencyGraph(Generic[Item]):
    """A closed item takes no time, and one that is not given counts as closed. Nothing is computed until it is asked
    for, and then a cycle raises `Cycle`."""

    def __init__(self, items: Iterable[Item], *, with_gates: bool = True) -> None:
        self._items: dict[str, Item] = {item.id: item for item in items}
        self._with_gates = with_gates
        self._closed = {id for id, item in self._items.items() if item.closed}
        self._leaves: dict[str, Item] = {id: it for id, it in self._items.items() if it.claimable and not it.closed}

    def _arcs(self) -> Iterator[Arcs]:
        items = self._items
        required = {id for id, item in items.items() if not item.optional}
        needed = set(chain.from_iterable(item.dependencies for item in items.values()))
        starts: dict[str | None, str | None] = {}
        finishes: dict[str | None, str | None] = {}
        for item in sorted(items.values(), key=lambda item: item.depth):
            start = starts.get(item.parent_id)
            finish = None if item.optional else finishes.get(item.parent_id)
            leaf = item.claimable
            if leaf or item.dependencies:
                own_start = item.id if leaf else item.id + START
                if start:
                    yield [(start, own_start)]
                needs = item.dependencies
                if item.gates and not self._with_gates:
                    needs = [id for id in needs if id not in item.gates]
                yield zip(filter(required.__contains__, needs), repeat(own_start))
                start = own_start
            if leaf or item.id in needed:
                if finish:
                    yield [(item.id, finish)]
                finish = item.id
            if not leaf:
                starts[item.id] = start
                finishes[item.id] = finish

    def _sort(self, arcs: Arcs) -> Sorted | None:
        return topological_order(arcs)

    @cached_property
    def _sorted(self) -> Sorted:
        found = self._sort(chain.from_iterable(self._arcs()))
        if found is None:
            raise Cycle(f"these tasks form a cycle: {find_cycle(list(self._items.values()))}")
        unconnected: Followers = dict.fromkeys(filterfalse(found.followers.__contains__, self._leaves), ())
        return Sorted([*found.nodes, *unconnected], {**found.followers, **unconnected})

    @cached_property
    def _open(self) -> list[str]:
        return [node for node in self._sorted.nodes if node not in self._closed]

    @cached_property
    def _next(self) -> Followers:
        """The open followers of each open node."""
        followers, closed = self._sorted.followers, self._closed
        if not closed:
            return followers
        return {node: [other for other in followers[node] if other not in closed] for node in self._open}

    @cached_property
    def _downstream(self) -> dict[str, tuple[int, int, tuple[int, int]]]:
        """For each open node: its longest chain, its fan-out, and the most urgent priority and placement
        among it and all that waits on it."""
        found: dict[str, tuple[int, int, tuple[int, int]]] = {}
        leaves, followers = self._leaves, self._next
        for node in reversed(self._open):
            longest = fan_out = minutes = 0
            urgency = NO_URGENCY
            if task := leaves.get(node):
                minutes = task.minutes
                urgency = (PRIORITIES.index(task.priority), min(task.placement, 0))
            for follower in followers[node]:
                its_chain, its_fan_out, its_urgency = found[follower]
                longest = its_chain if its_chain > longest else longest
                urgency = its_urgency if its_urgency < urgency else urgency
                fan_out += 1 if follower in leaves else its_fan_out
            found[node] = longest + minutes, fan_out, urgency
        return found

    @cached_property
    def _depths(self) -> dict[str, int]:
        # Closed prerequisites count, so that a rank does not change as the plan drains.
        leaves = dict.fromkeys(self._leaves, 1) | {id: 1 for id in self._closed if self._items[id].claimable}
        return _longest_before(*self._sorted, leaves)

    @cached_property
    def _ranks(self) -> dict[str, Rank]:
        if self._with_gates and any(item.gates for item in self._items.values()):
            return DependencyGraph(self._items.values(), with_gates=False).ranks()
        ranks = {}
        downstream, depths = self._downstream, self._depths
        for id, task in self._leaves.items():
            longest, fan_out, (priority, inherited) = downstream[id]
            placement = min(inherited, task.placement) if inherited else task.placement
            ranks[id] = Rank(priority, placement, longest, fan_out, depths[id], task.rank.age)
        return ranks

    @cached_property
    def _order(self) -> list[str]:
        keys = dict(zip(self._ranks, map(Rank.key, self._ranks.values()), strict=True))
        return sorted(keys, key=keys.__getitem__)

    @cached_property
    def _earliest(self) -> dict[str, int]:
        return _longest_before(self._open, self._next, {id: task.minutes for id, task in self._leaves.items()})

    @cached_property
    def _length(self) -> int:
        return max((longest for longest, _, _ in self._downstream.values()), default=0)

    def ranks(self) -> dict[str, Rank]:
        """The rank of every open leaf."""
        return dict(self._ranks)

    def order(self) -> list[str]:
        """The open leaves in the one global order."""
        return list(self._order)

    def critical_path(self) -> list[str]:
        """The longest chain of open leaves. No fleet finishes sooner than it does."""
        chains = {node: longest for node, (longest, _, _) in self._downstream.items()}

        def best(nodes: Iterable[str]) -> str | None:
            return max(nodes, key=chains.__getitem__, default=None)

        path = []
        node = best(self._open)
        while node is not None:
            if node in self._leaves:
                path.append(node)
            node = best(self._next[node])
        return path

    def critical_minutes(self) -> int:
        return self._length

    def slack(self, task_id: str) -> int:
        """How long a task can slip without making the critical path longer."""
        if self._known(task_id) not in self._downstream:
            return self._length
        return self._length - self._earliest[task_id] - self._downstream[task_id][0]

    def fan_out(self, task_id: str) -> int:
        """How many open leaves wait directly on it or on a group around it, once for each such edge."""
        return self._downstream[task_id][1] if self._known(task_id) in self._downstream else 0

    def depth(self, task_id: str) -> int:
        """The most tasks that lie in a row before it. 0 if it depends on nothing."""
        return self._depths.get(self._known(task_id), 0)

    def waves(self) -> list[list[str]]:
        """The open leaves in layers, each of which waits only on earlier ones."""
        layer = _longest_before(self._open, self._next, dict.fromkeys(self._leaves, 1))
        waves: list[list[str]] = [[] for _ in range(max((layer[id] + 1 for id in self._leaves), default=0))]
        for id in self._order:
            waves[layer[id]].append(id)
        return waves

    def waiting_on(self, task_id: str) -> list[str]:
        """The open leaves that wait on it, however indirectly, best first."""
        reached: set[str] = set()
        frontier = {self._known(task_id)}
        while frontier:
            frontier = {follower for node in frontier for follower in self._next.get(node, ())} - reached
            reached |= frontier
        return [id for id in self._order if id in reached]

    def _known(self, task_id: str) -> str:
        if task_id not in self._items:
            raise NotFound(f"{task_id} is not in this graph. Give the full id of one of its items")
        return task_id


def topological_order(arcs: Arcs) -> Sorted | None:
    """None if there is a cycle. This avoids networkx, whose import is too slow for a claim."""
    followers: defaultdict[str, list[str]] = defaultdict(list)
    for earlier, later in arcs:
        followers[earlier].append(later)
    waits = dict(Counter(chain.from_iterable(followers.values())))
    order = [node for node in followers if node not in waits]
    for node in order:
        for follower in followers[node]:
            left = waits[follower] - 1
            waits[follower] = left
            if not left:
                order.append(follower)
    return None if any(waits.values()) else Sorted(order, followers)


def _longest_before(nodes: list[str], followers: Followers, length: dict[str, int]) -> dict[str, int]:
    """The longest path that ends at each node. `nodes` are in topological order."""
    before = dict.fromkeys(nodes, 0)
    for node in nodes:
        through = before[node] + length.get(node, 0)
        for follower in followers[node]:
            if before[follower] < through:
                before[follower] = through
    return before
