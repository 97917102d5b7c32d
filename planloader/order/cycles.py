"""Find dependency cycles. One made only of `[after: ...]` markers is an error; any other loses its weakest edges.

Item `i` is two vertices, its start `2i` and its finish `2i + 1`, and an arc means "waits for". A child's
start waits for its parent's, and a parent's finish for its children's, so cycles through the tree show too.
"""

from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from planloader.plan import Note, PlanItem
from planloader.syntax.inline import excerpt

_Graph = list[list[int]]
_LONGEST_PATH_SHOWN = 20
_REMEDY = "remove an [after: ...] to break it"


class Strength(IntEnum):
    IMPLIED = 0
    """Implied by numbering."""
    WORDED = 1
    """Stated in another tool's wording."""
    MARKED = 2
    """Stated in an `[after: ...]` marker."""


class ItemEdge(NamedTuple):
    waiter: int
    target: int
    line: int
    strength: Strength


def break_cycles(
    items: list[PlanItem], edges: list[ItemEdge], errors: list[Note], warnings: list[Note]
) -> list[ItemEdge]:
    """Return the edges to keep. Cycles are reported in `errors`, and dropped edges in `warnings`."""
    if _all_point_backwards(items, edges) or _is_acyclic(_components(_graph(items, edges))):
        return edges
    kept = [edge for edge in edges if edge.strength is Strength.MARKED]
    graph = _graph(items, kept)
    rank = _components(graph)
    if not _is_acyclic(rank):
        errors += _describe_cycles(items, kept, graph, rank)
        return kept
    for strength in (Strength.WORDED, Strength.IMPLIED):
        weaker = [edge for edge in edges if edge.strength is strength]
        component = _components(_graph(items, kept + weaker))
        for edge in weaker:
            start, finish = 2 * edge.waiter, 2 * edge.target + 1
            if component[start] != component[finish] or rank[finish] < rank[start]:
                kept.append(edge)
            else:
                waiter, target = _name(items[edge.waiter]), _name(items[edge.target])
                message = f"{waiter} will not wait for {target}, as that would be a cycle; reorder or reword them"
                warnings.append(Note(edge.line, message))
        rank = _components(_graph(items, kept))
    return kept


def in_workable_order(items: list[PlanItem], edges: list[ItemEdge]) -> list[int]:
    """The tasks in file order, except that each comes after all that it waits for."""
    tasks = [index for index, item in enumerate(items) if item.kind == "task"]
    if _all_point_backwards(items, edges):
        return tasks
    rank = _components(_graph(items, edges))
    return sorted(tasks, key=lambda index: rank[2 * index + 1])


def _all_point_backwards(items: list[PlanItem], edges: list[ItemEdge]) -> bool:
    last_inside = list(range(len(items)))
    for index in reversed(range(len(items))):
        parent = items[index].parent
        if parent is not None and last_inside[parent] == parent:
            last_inside[parent] = last_inside[index]
    return all(last_inside[edge.target] < edge.waiter for edge in edges)


def _graph(items: list[PlanItem], edges: list[ItemEdge]) -> _Graph:
    graph: _Graph = []
    for index, item in enumerate(items):
        graph += [], [2 * index]
        if item.parent is not None:
            graph[2 * index].append(2 * item.parent)
            graph[2 * item.parent + 1].append(2 * index + 1)
    for edge in edges:
        graph[2 * edge.waiter].append(2 * edge.target + 1)
    return graph


def _components(graph: _Graph) -> list[int]:
    """Tarjan's strongly connected components, numbered so that what is waited for comes first."""
    component = [-1] * len(graph)
    low = [-1] * len(graph)
    unassigned: list[int] = []
    count = 0
    for root in range(len(graph)):
        if low[root] >= 0:
            continue
        low[root] = 0
        unassigned.append(root)
        path = [(root, 0, iter(graph[root]))]
        while path:
            vertex, position, successors = path[-1]
            for successor in successors:
                if low[successor] < 0:
                    low[successor] = len(unassigned)
                    path.append((successor, len(unassigned), iter(graph[successor])))
                    unassigned.append(successor)
                    break
                if component[successor] < 0:
                    low[vertex] = min(low[vertex], low[successor])
            else:
                path.pop()
                if low[vertex] < position:
                    low[path[-1][0]] = min(low[path[-1][0]], low[vertex])
                    continue
                while len(unassigned) > position:
                    component[unassigned.pop()] = count
                count += 1
    return component


def _is_acyclic(component: list[int]) -> bool:
    return max(component) == len(component) - 1


def _describe_cycles(
    items: list[PlanItem], edges: list[ItemEdge], graph: _Graph, component: list[int]
) -> Iterator[Note]:
    """An error for one cycle in each strongly connected component."""
    described = set()
    for edge in edges:
        start, finish = 2 * edge.waiter, 2 * edge.target + 1
        if component[start] == component[finish] and component[start] not in described:
            described.add(component[start])
            path = [start, *_shortest_path(graph, component, finish, start)]
            steps = [_step(items, *arc) for arc in pairwise(path) if not _is_within_one_item(*arc)]
            if len(steps) > _LONGEST_PATH_SHOWN:
                steps[_LONGEST_PATH_SHOWN - 1 : -1] = [f"leads through {len(steps) - _LONGEST_PATH_SHOWN} more"]
            yield Note(edge.line, f"cycle: {_name(items[edge.waiter])} {', which '.join(steps)}; {_REMEDY}")


def _shortest_path(graph: _Graph, component: list[int], source: int, goal: int) -> list[int]:
    came_from = {source: source}
    queue = deque([source])
    while goal not in came_from:
        vertex = queue.popleft()
        for successor in graph[vertex]:
            if successor not in came_from and component[successor] == component[source]:
                came_from[successor] = vertex
                queue.append(successor)
    path = [goal]
    while path[-1] != source:
        path.append(came_from[path[-1]])
    return path[::-1]


def _is_finish(vertex: int) -> bool:
    return vertex % 2 == 1


def _is_within_one_item(vertex: int, successor: int) -> bool:
    """Whether an arc leads from an item's finish to its own start."""
    return _is_finish(vertex) and successor == vertex - 1


def _step(items: list[PlanItem], vertex: int, successor: int) -> str:
    if _is_finish(vertex):
        relation = "contains"
    elif _is_finish(successor):
        relation = "waits for"
    else:
        relation = "is inside"
    return f"{relation} {_name(items[successor // 2])}"


def _name(item: PlanItem) -> str:
    return f'"{excerpt(item.title)}" (line {item.line})'
