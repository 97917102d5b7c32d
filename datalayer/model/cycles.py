"""Finds a cycle among records, also one that runs through the hierarchy."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, repeat

from datalayer.model.records import Task, Vertex

Node = tuple[str, str]
"""An item, and "start" or "finish"."""


def arcs(tasks: Iterable[Task | Vertex]) -> Iterator[tuple[Node, Node]]:
    """The ordering constraints between the items' starts and finishes, as (earlier, later) pairs."""
    for task in tasks:
        yield (task.id, "start"), (task.id, "finish")
        for needs in task.dependencies:
            yield (needs, "finish"), (task.id, "start")
        if task.parent_id:
            yield (task.parent_id, "start"), (task.id, "start")
            yield (task.id, "finish"), (task.parent_id, "finish")


def find_cycle(tasks: Sequence[Task | Vertex]) -> str | None:
    """Describe a cycle among these items, if there is one."""
    if _only_wait_on_earlier(tasks):
        return None
    from graphlib import CycleError, TopologicalSorter

    order: TopologicalSorter[Node] = TopologicalSorter()
    for earlier, later in arcs(tasks):
        order.add(later, earlier)
    try:
        order.prepare()
    except CycleError as error:
        return _describe(error.args[1][::-1])
    return None


def _only_wait_on_earlier(tasks: Sequence[Task | Vertex]) -> bool:
    """Whether the items can be done in the order given. This holds for most plans, and rules out a cycle cheaply."""
    starts = {task.id: index for index, task in enumerate(tasks)}
    finishes = dict(starts)
    for task in reversed(tasks):
        if task.parent_id in starts:
            if starts[task.parent_id] >= starts[task.id]:
                return False
            finishes[task.parent_id] = max(finishes[task.parent_id], finishes[task.id])
    return all(
        max(map(finishes.get, task.dependencies, repeat(-1))) < starts[task.id] for task in tasks if task.dependencies
    )


def _describe(nodes: list[Node]) -> str:
    verbs = {
        ("start", "finish"): "waits on",
        ("start", "start"): "is inside",
        ("finish", "finish"): "contains",
    }
    steps = [
        f"{verbs[end, next_end]} {next_id}"
        for (_, end), (next_id, next_end) in pairwise(nodes)
        if (end, next_end) in verbs
    ]
    if len(steps) > 20:
        steps[10:-9] = [f"leads in {len(steps) - 19} steps to one"]
    return f"{nodes[0][0]} " + ", which ".join(steps)
