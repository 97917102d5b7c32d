"""Whether a derived plan keeps the order that its original states. Sets of tasks are kept as bits, by their indexes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from graphlib import TopologicalSorter
from operator import or_

from planloader import PlanItem

START, END = range(2)


def waits(items: list[PlanItem], *, only_stated: bool = False) -> dict[int, int]:
    """For each open task, the open tasks that it cannot start before. A finished or optional one holds nothing up."""
    needs: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    for index, item in enumerate(items):
        targets = (it.target for it in item.after if it.stated or not only_stated)
        needs[index, START] += [(it, END) for it in targets if isinstance(it, int) and not items[it].optional]
        if item.parent is not None:
            needs[index, START].append((item.parent, START))
            needs[item.parent, END] += [(index, END)] * (not item.optional)
        needs[index, END] += [(index, START)] * _is_open(item)
    before: dict[tuple[int, int], int] = {}
    for index, side in TopologicalSorter(needs).static_order():
        own = (side == END and _is_open(items[index])) << index
        before[index, side] = own | _union(before[it] for it in needs[index, side])
    return {index: before[index, START] for index, item in enumerate(items) if _is_open(item)}


def missing(
    original: list[PlanItem], derived: list[PlanItem], covers: Mapping[int, set[int]]
) -> Iterator[tuple[int, int, int, int]]:
    """Each derived task that lacks a wait, the one to wait for, and the tasks of the original that show it.
    `covers` has the original's tasks for each derived one."""
    stated, actual = waits(original, only_stated=True), waits(derived)
    own = {task: _union(1 << it for it in covers[task] if it in stated) for task in actual}
    needed = {task: _union(stated[it] for it in _members(own[task])) for task in actual}
    lacking = {
        # Two tasks that share the same work may do it in any order.
        task: _union(1 << it for it in actual if own[it] & needed[task] and own[it] & ~own[task]) & ~actual[task]
        for task in actual
        if needed[task]
    }
    # One lost edge leaves all that follows without it. Name only the places where it has to be put back.
    nearest = {}
    for task, bits in lacking.items():
        earlier = _members(bits and actual[task] | bits)
        nearest[task] = bits & ~_union(lacking.get(it, 0) | actual[it] for it in earlier)
    for task, bits in (nearest if any(nearest.values()) else lacking).items():
        for other in _members(bits):
            target = next(_members(own[other] & needed[task]))
            yield task, other, next(it for it in _members(own[task]) if stated[it] >> target & 1), target


def _is_open(item: PlanItem) -> bool:
    return item.kind == "task" and not item.done


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
