"""The order that a plan does not state: numbered items run in sequence, and in other tools' plans so do the rest."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from planloader.items.draft import Draft
from planloader.order.cycles import Strength, in_workable_order
from planloader.order.edges import Edges
from planloader.order.stated import StatedOrder
from planloader.strategies.sections import is_named, priority_of, sorts_tasks
from planloader.syntax.labels import stem
from planloader.syntax.outline import Node

_DIGITS = re.compile(r"\d+")


@dataclass(slots=True)
class _Sequence:
    steps: list[dict[int, int]] = field(default_factory=list)
    last: Node | None = None
    reasons: set[int] = field(default_factory=set)
    """The lines that let all items of the last step run together."""
    files: set[str] = field(default_factory=set)
    """The files that the last step changes."""


def list_order(draft: Draft, edges: Edges) -> None:
    """Make each task wait for the one before it, except that what a task is stated to wait for goes first."""
    tasks = in_workable_order(draft.items, list(edges.found.values()))
    edges.chain([{index: draft.items[index].line} for index in tasks], Strength.IMPLIED, exempt=set())


def imply_order(draft: Draft, edges: Edges, stated: StatedOrder) -> list[int]:
    """Make each numbered item wait for the one before it in its group.

    A sequence continues across unnumbered groups as long as the numbers keep rising, as from T010 under "Tests"
    to T011 under "Implementation". A cautious reading never ends one, and takes in unnumbered tasks too.

    Returns the items that were made to wait although no number gives their place.
    """
    cautious = stated.cautious
    backlogs = _backlogs(draft) if cautious else set()
    scopes: dict[int | None, int | None] = {None: None}
    sequences: dict[int | None, _Sequence] = defaultdict(_Sequence)
    latest: dict[tuple[str | None, str], str] = {}
    assumed = []
    for index, (item, node) in enumerate(zip(draft.items, draft.nodes, strict=True)):
        is_numbered = node.label.is_labelled or node.ordinal is not None
        if item.kind != "task":
            if cautious:
                is_apart = index in backlogs
            else:
                is_apart = node.kind == "heading" and not node.label.role and sorts_tasks(node)
            scopes[index] = index if is_numbered or is_apart else scopes[item.parent]
            is_numbered &= not is_apart
        if not (is_numbered or (cautious and item.kind == "task" and scopes[item.parent] not in backlogs)):
            continue
        sequence = sequences[scopes[item.parent]]
        follows = _follows(node, sequence.last, latest)
        if not (follows or cautious):
            edges.chain(sequence.steps, Strength.IMPLIED, stated.placed)
            sequence.steps = []
        is_assumed = cautious and not (index in stated.placed or (follows and _has_a_place(node, sequence.last)))
        waits = _add(sequence, index, draft, stated)
        if waits and is_assumed:
            assumed.append(index)
    for sequence in sequences.values():
        edges.chain(sequence.steps, Strength.IMPLIED, stated.placed, gather=cautious)
    return assumed


def _backlogs(draft: Draft) -> set[int | None]:
    """The groups whose tasks are sorted by priority or state. A lone "To do" is just the plan's list."""
    headings = {index: node for index, node in enumerate(draft.nodes) if node.kind == "heading"}
    groups = {index: node for index, node in headings.items() if draft.items[index].kind != "task"}
    sorting = {index for index, node in groups.items() if node.level > 1 and not node.label.role and sorts_tasks(node)}
    if draft.reading.backlog:
        return {None, *groups}
    named = {
        index for index, node in groups.items() if is_named(node, "backlog", "done") and not node.label.is_labelled
    }
    return {*named, *(index for index in sorting if len(sorting) > 1 or priority_of(groups[index].label.title))}


def _add(sequence: _Sequence, index: int, draft: Draft, stated: StatedOrder) -> bool:
    """Add an item to the last step if it may run beside all of it. Returns whether it waits for a step instead."""
    item, node = draft.items[index], draft.nodes[index]
    last = sequence.last
    reasons = stated.together.get(index) or set()
    joins = False
    if sequence.steps and last:
        marked = last.label.parallel and node.label.parallel
        if stated.cautious:
            marked = marked and sequence.files.isdisjoint(item.files)
            joins = marked or item.parent in stated.any_order or not sequence.reasons.isdisjoint(reasons)
        else:
            joins = marked or _are_stories(last, node)
        joins &= last.parent is node.parent
    if joins:
        sequence.steps[-1][index] = item.line
        sequence.reasons &= reasons
        sequence.files.update(item.files)
    else:
        sequence.steps.append({index: item.line})
        sequence.reasons = set(reasons)
        sequence.files = set(item.files)
    sequence.last = node
    return not joins and len(sequence.steps) > 1


def _follows(node: Node, last: Node | None, latest: dict[tuple[str | None, str], str]) -> bool:
    """Whether an item is in the same list as the last one, or has a higher number than the last of its series.

    Also records the item's number in `latest`.
    """
    before = None
    if number := node.label.number or node.ordinal:
        series = node.label.role, stem(number)
        before = latest.get(series)
        latest[series] = number
    if last is None or last.parent is node.parent or number is None:
        return True
    return before is not None and _place(before) < _place(number)


def _has_a_place(node: Node, last: Node | None) -> bool:
    """Whether an item's label says where it comes in the order. The id of a row or a story is only a name."""
    if node.kind == "row" or (node.label.story and last and _are_stories(last, node)):
        return False
    number = node.label.number or ""
    return bool(node.ordinal or node.label.role or len(number) == 1 or _DIGITS.search(number))


def _are_stories(one: Node, other: Node) -> bool:
    return bool(one.label.story and other.label.story) and one.label.story != other.label.story


def _place(number: str) -> tuple[list[int], str]:
    return [int(digits) for digits in _DIGITS.findall(number)], number
