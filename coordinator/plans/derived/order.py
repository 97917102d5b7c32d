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
            if not item.optional:
                needs[item.parent, END].append((index, END))
        if _is_open(item):
            needs[index, END].append((index, START))
    before: dict[tuple[int, int], int] = {}
    for index, side in TopologicalSorter(needs).static_order():
        own = 1 << index if side == END and _is_open(items[index]) else 0
        before[index, side] = own | _union(before[it] for it in needs[index, side])
    return {index: before[index, START] for index, item in enumerate(items) if _is_open(item)}


def missing(
    original: list[PlanItem], derived: list[PlanItem], covers: Mapping[int, set[int]]
) -> Iterator[tuple[int, int, int, int]]:
    """The dependencies that the original states and the derived plan lacks.

    Each is four indexes: the derived task that must wait, the derived task to wait for, and the two tasks of the
    original that they carry out. `covers` has the original's tasks for each derived one.
    """
    stated = waits(original, only_stated=True)
    actual = waits(derived)
    own = {task: _union(1 << it for it in covers[task] if it in stated) for task in actual}
    needed = {task: _union(stated[it] for it in _members(own[task])) for task in actual}
    lacking = {
        # Two tasks that share the same work may do it in any order.
        task: _union(1 << it for it in actual if own[it] & needed[task] and own[it] & ~own[task]) & ~actual[task]
        for task in actual
        if needed[task]
    }
    # When one edge is lost, every later task lacks it too. Report only the edges that have to be put back.
    nearest = {}
    for task, bits in lacking.items():
        earlier = _members(actual[task] | bits if bits else 0)
        nearest[task] = bits & ~_union(lacking.get(it, 0) | actual[it] for it in earlier)
    reported = nearest if any(nearest.values()) else lacking
    for task, bits in reported.items():
        for other in _members(bits):
            target = next(_members(own[other] & needed[task]))
            waiter = next(it for it in _members(own[task]) if stated[it] & (1 << target))
            yield task, other, waiter, target


def _is_open(item: PlanItem) -> bool:
    return item.kind == "task" and not item.done


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
