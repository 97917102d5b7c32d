"""Short ways to ask what a plan says."""

from textwrap import dedent

import networkx
import pytest

from planloader import PlanError, parse_plan


def read(text, **options):
    return parse_plan(dedent(text).removeprefix("\n"), **options)


def titles(text, **options):
    return [task.title for task in read(text, **options).leaves]


def by_title(text, **options):
    return {item.title: item for item in read(text, **options).items}


def problems(text, **options):
    with pytest.raises(PlanError) as refusal:
        read(text, **options)
    return refusal.value.problems


def waits(text, **options):
    """The direct dependencies of each item that has any, by title."""
    items = read(text, **options).items
    return {item.title: {items[edge.target].title for edge in item.after} for item in items if item.after}


def graph_of(plan):
    graph = networkx.DiGraph()
    for index, item in enumerate(plan.items):
        graph.add_edge(("start", index), ("finish", index))
        graph.add_edges_from((("finish", edge.target), ("start", index)) for edge in item.after)
        if item.parent is not None:
            graph.add_edge(("start", item.parent), ("start", index))
            graph.add_edge(("finish", index), ("finish", item.parent))
    return graph


def prerequisites(plan):
    """The titles of all that must finish before each item starts."""
    graph = graph_of(plan)
    return {
        item.title: {
            plan.items[other].title for end, other in networkx.ancestors(graph, ("start", index)) if end == "finish"
        }
        for index, item in enumerate(plan.items)
    }
