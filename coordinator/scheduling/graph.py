"""What the dependencies imply: critical path, slack, fan-out, depth, waves, and from these each task's rank.

Leaves are the nodes that take time. A group that waits gets a start node, and one that is waited on gets a
finish node, so that an edge between two groups stays one edge however many leaves they hold.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import repeat

import networkx as nx

from datalayer import Cycle, NotFound, Task
from datalayer.model.cycles import find_cycle
from datalayer.model.ordering import Rank
from datalayer.model.records import PRIORITIES
from datalayer.model.transitions import CLOSED

START = " start"
NO_URGENCY = (len(PRIORITIES), 0)


class TaskGraph:
    """An analysis of the given items. A closed item takes no time, and one that is not given counts as closed.

    Tasks are named by id throughout, and times are in minutes.
    """

    def __init__(self, tasks: Iterable[Task]) -> None:
        self._items = {task.id: task for task in tasks}
        self._closed = closed = {id for id, task in self._items.items() if task.status in CLOSED}
        self._leaves = {id: task for id, task in self._items.items() if task.claimable and id not in closed}
        graph: nx.DiGraph[str] = nx.DiGraph()
        # Nodes and edges carry no attributes, so one empty dictionary does for all of them.
        graph.node_attr_dict_factory = graph.edge_attr_dict_factory = repeat({}).__next__  # type: ignore
        graph.add_edges_from(self._arcs())
        try:
            self._everything = list(nx.topological_sort(graph))
        except nx.NetworkXUnfeasible:
            raise Cycle(f"these tasks form a cycle: {find_cycle(list(self._items.values()))}") from None
        self._followers: dict[str, Collection[str]] = dict(graph.adjacency())
        unconnected = dict.fromkeys((id for id in self._leaves if id not in self._followers), ())
        self._everything += unconnected
        self._followers |= unconnected
        self._open = [node for node in self._everything if node not in closed]
        self._next = self._followers
        if closed:
            self._next = {node: [n for n in self._followers[node] if n not in closed] for node in self._open}

    def _arcs(self) -> Iterator[tuple[str, str]]:
        items = self._items
        needed = {needs for task in items.values() for needs in task.dependencies}
        starts: dict[str | None, str | None] = {}
        finishes: dict[str | None, str | None] = {}
        for task in sorted(items.values(), key=lambda task: task.depth):
            start = starts.get(task.parent_id)
            finish = None if task.optional else finishes.get(task.parent_id)
            leaf = task.claimable
            if leaf or task.dependencies:
                own_start = task.id if leaf else task.id + START
                if start:
                    yield start, own_start
                for needs in task.dependencies:
                    if needs in items and not items[needs].optional:
                        yield needs, own_start
                start = own_start
            if leaf or task.id in needed:
                if finish:
                    yield task.id, finish
                finish = task.id
            if not leaf:
                starts[task.id], finishes[task.id] = start, finish

    @cached_property
    def _downstream(self) -> dict[str, tuple[int, int, tuple[int, int]]]:
        """For each open node: its longest chain, its fan-out, and the most urgent priority and placement
        among it and all that waits on it."""
        found: dict[str, tuple[int, int, tuple[int, int]]] = {}
        leaves = self._leaves
        for node in reversed(self._open):
            chain, fan_out, minutes, urgency = 0, 0, 0, NO_URGENCY
            if task := leaves.get(node):
                minutes, urgency = task.minutes, (PRIORITIES.index(task.priority), min(task.placement, 0))
            for follower in self._next[node]:
                its_chain, its_fan_out, its_urgency = found[follower]
                chain = its_chain if its_chain > chain else chain
                urgency = its_urgency if its_urgency < urgency else urgency
                fan_out += 1 if follower in leaves else its_fan_out
            found[node] = chain + minutes, fan_out, urgency
        return found

    @cached_property
    def _depths(self) -> dict[str, int]:
        # Closed prerequisites count, so that a rank does not change as the plan drains.
        leaves = dict.fromkeys(self._leaves, 1) | {id: 1 for id in self._closed if self._items[id].claimable}
        return _longest_before(self._everything, self._followers, leaves)

    @cached_property
    def _ranks(self) -> dict[str, Rank]:
        if any(task.gates for task in self._items.values()):
            return TaskGraph(map(_without_gates, self._items.values())).ranks()
        ranks = {}
        for id, task in self._leaves.items():
            chain, fan_out, (priority, lent) = self._downstream[id]
            placement = min(lent, task.placement) if lent else task.placement
            ranks[id] = Rank(priority, placement, chain, fan_out, self._depths[id], task.rank.age)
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
        return max((chain for chain, _, _ in self._downstream.values()), default=0)

    def ranks(self) -> dict[str, Rank]:
        """The rank of every open leaf."""
        return dict(self._ranks)

    def order(self) -> list[str]:
        """The open leaves in the one global order."""
        return list(self._order)

    def ready(self) -> list[str]:
        """The leaves that can be claimed now, best first."""
        return [id for id in self._order if self._leaves[id].status == "ready"]

    def critical_path(self) -> list[str]:
        """The longest chain of open leaves. No fleet finishes sooner than it does."""
        chains = {node: chain for node, (chain, _, _) in self._downstream.items()}

        def longest(nodes: Iterable[str]) -> str | None:
            return max(nodes, key=chains.__getitem__, default=None)

        path = []
        node = longest(self._open)
        while node is not None:
            if node in self._leaves:
                path.append(node)
            node = longest(self._next[node])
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
        while frontier := {follower for node in frontier for follower in self._next.get(node, ())} - reached:
            reached |= frontier
        return [id for id in self._order if id in reached]

    def network(self) -> tuple[list[Task], list[list[int]]]:
        """For simulation: the open leaves in order, and by position what follows each, then each group node."""
        nodes = self._order + [node for node in self._open if node not in self._leaves]
        position = {node: index for index, node in enumerate(nodes)}
        followers = [list(map(position.__getitem__, self._next[node])) for node in nodes]
        return [self._leaves[id] for id in self._order], followers

    def _known(self, task_id: str) -> str:
        if task_id not in self._items:
            raise NotFound(f"{task_id} is not in this graph. Give the full id of one of its items")
        return task_id


def _without_gates(task: Task) -> Task:
    lending = [needs for needs in task.dependencies if needs not in task.gates]
    return replace(task, dependencies=lending, gates=()) if task.gates else task


def _longest_before(nodes: list[str], followers: dict[str, Collection[str]], length: dict[str, int]) -> dict[str, int]:
    """The longest path that ends at each node. `nodes` are in topological order."""
    before = dict.fromkeys(nodes, 0)
    for node in nodes:
        through = before[node] + length.get(node, 0)
        for follower in followers[node]:
            if before[follower] < through:
                before[follower] = through
    return before
