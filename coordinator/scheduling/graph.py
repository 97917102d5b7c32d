"""`TaskGraph`, the public dependency analysis of a list of tasks, built on networkx."""

from collections.abc import Iterable
from itertools import repeat

from datalayer.model.graph import Arcs, DependencyGraph, Sorted, topological_order
from datalayer.model.records import Task


class TaskGraph(DependencyGraph[Task]):
    """An analysis of the given items. A closed item takes no time, and one that is not given counts as closed.

    Tasks are named by id throughout, and times are in minutes.
    """

    def __init__(self, tasks: Iterable[Task]) -> None:
        super().__init__(tasks)
        self._sorted  # noqa: B018 - sorting now refuses a cycle at once, instead of at the first query

    def _sort(self, arcs: Arcs) -> Sorted | None:
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        # Nodes and edges carry no attributes, so one empty dictionary does for all of them.
        graph.node_attr_dict_factory = graph.edge_attr_dict_factory = repeat({}).__next__  # type: ignore
        graph.add_edges_from(arcs)
        try:
            return Sorted(list(nx.topological_sort(graph)), dict(graph.adjacency()))
        except nx.NetworkXUnfeasible:
            return None

    def ready(self) -> list[str]:
        """The leaves that can be claimed now, best first."""
        return [id for id in self._order if self._leaves[id].status == "ready"]

    def _network(self) -> tuple[list[Task], list[list[int]]]:
        """For simulation: the open leaves in claim order, and each node's followers by index. Group nodes come last."""
        nodes = self._order + [node for node in self._open if node not in self._leaves]
        position = {node: index for index, node in enumerate(nodes)}
        followers = [list(map(position.__getitem__, self._next[node])) for node in nodes]
        return [self._leaves[id] for id in self._order], followers


class LazyTaskGraph(TaskGraph):
    """A `TaskGraph` that computes nothing until it is queried. For stored plans, which were checked for cycles."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        DependencyGraph.__init__(self, tasks)

    def _sort(self, arcs: Arcs) -> Sorted | None:
        return topological_order(arcs)
