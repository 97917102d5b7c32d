"""The order that a plan implies: numbered items run in sequence, and unnumbered ones in any order."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from planloader.build.items import Draft
from planloader.order.cycles import Strength
from planloader.order.edges import Edges
from planloader.strategies.sections import is_bucket
from planloader.syntax.labels import stem
from planloader.syntax.outline import Node

_DIGITS = re.compile(r"\d+")
_SHORTEST_CHAIN = 3


@dataclass(slots=True)
class _Sequence:
    steps: list[dict[int, int]] = field(default_factory=list)
    last: Node | None = None


def imply_order(draft: Draft, edges: Edges, exempt: set[int]) -> None:
    """Make each numbered item wait for the one before it in its group.

    A sequence continues across unnumbered groups as long as the numbers keep rising, as from T010 under "Tests"
    to T011 under "Implementation".
    """
    scopes: dict[int | None, int | None] = {None: None}
    sequences: dict[int | None, _Sequence] = defaultdict(_Sequence)
    latest: dict[tuple[str | None, str], str] = {}
    for index, (item, node) in enumerate(zip(draft.items, draft.nodes, strict=True)):
        is_numbered = node.label.is_labelled or node.ordinal is not None
        if item.kind != "task":
            sorts_tasks = node.kind == "heading" and not node.label.role and is_bucket(item.title)
            scopes[index] = index if is_numbered or sorts_tasks else scopes[item.parent]
            is_numbered &= not sorts_tasks
        if not is_numbered:
            continue
        sequence = sequences[scopes[item.parent]]
        before = None
        if number := node.label.number or node.ordinal:
            series = node.label.role, stem(number)
            before, latest[series] = latest.get(series), number
        if sequence.last and sequence.last.parent is not node.parent and not _continues_series(before, number):
            edges.chain(sequence.steps, Strength.IMPLIED, exempt)
            sequence.steps = []
        if sequence.steps and sequence.last and _run_in_parallel(sequence.last, node):
            sequence.steps[-1][index] = item.line
        else:
            sequence.steps.append({index: item.line})
        sequence.last = node
    for sequence in sequences.values():
        edges.chain(sequence.steps, Strength.IMPLIED, exempt)


def _continues_series(before: str | None, number: str | None) -> bool:
    """Whether a number is above the one before it in its series."""
    return number is None or (before is not None and _place(before) < _place(number))


def _place(number: str) -> tuple[list[int], str]:
    return [int(digits) for digits in _DIGITS.findall(number)], number


def _run_in_parallel(previous: Node, node: Node) -> bool:
    both_parallel = previous.label.parallel and node.label.parallel
    both_stories = bool(previous.label.story and node.label.story) and previous.label.story != node.label.story
    return previous.parent is node.parent and (both_parallel or both_stories)


def is_single_chain(draft: Draft) -> bool:
    """Whether implied edges leave no two tasks free to run together."""
    items = draft.items
    tasks = [index for index, item in enumerate(items) if item.kind == "task"]
    if len(tasks) < _SHORTEST_CHAIN:
        return False
    relies_on_numbering = False
    for previous, task in pairwise(tasks):
        earlier = set(draft.lineage(previous))
        links = [edge for index in draft.lineage(task) for edge in items[index].after if edge.target in earlier]
        if not links:
            return False
        relies_on_numbering |= not any(edge.stated for edge in links)
    return relies_on_numbering
