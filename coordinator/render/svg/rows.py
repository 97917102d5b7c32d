"""Assigns rows: orders the parts of each box to reduce crossings, then shifts them to straighten the lines."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import covariance, fmean, median

from coordinator.render.svg.columns import Part

BOX_TOP, BOX_BOTTOM = 42, 16
HEIGHT_PER_CROSSING = 60
"""The extra height that costs as much as one crossing."""
RUN_HEIGHT = 12
"""The height of a run, the placeholder for a line that crosses a column."""
SWEEPS = 8
STRAIGHTEN_PASSES = 12
# The search budget, in parts placed. A time limit would make the picture differ between runs.
SEARCH_BUDGET = 80_000

Hop = tuple[Part, Part]
"""A segment of a line, which crosses the gap to the left of its second part."""


def crossings(hops: Iterable[Hop]) -> int:
    count, gap = 0, None
    seen: list[float] = []
    for column, _, end in sorted((right.first, left.middle, right.middle) for left, right in hops):
        if column != gap:
            gap, seen = column, []
        count += len(seen) - bisect_right(seen, end)
        insort(seen, end)
    return count


class Stacking:
    def __init__(self, root: Part, hops: Sequence[Hop]) -> None:
        self._root, self._hops = root, hops
        self._parts = list(root.walk())
        self._boxes = [part for part in self._parts if part.inside]
        self._left: defaultdict[Part, list[Part]] = defaultdict(list)
        self._right: defaultdict[Part, list[Part]] = defaultdict(list)
        for left, right in hops:
            self._left[right].append(left)
            self._right[left].append(right)
        for box in self._boxes:  # Unlinked cards go last, out of the way of the lines.
            box.inside.sort(key=lambda part: not (part.inside or self._left[part] or self._right[part]))
        self._pack()

    def arrange(self) -> None:
        initial = {part: part.middle for part in self._parts}
        self._sweep()
        self._swap_neighbours()
        # Flipping the layout keeps the crossings the same, so choose the orientation closer to file order.
        if covariance([initial[part] for part in self._parts], [part.middle for part in self._parts]) < 0:
            for box in self._boxes:
                box.inside.reverse()
            self._pack()
        self._centre()
        for _ in range(STRAIGHTEN_PASSES):
            self._straighten()

    def _pack(self) -> float:
        """Move every part as far up as it can go, and return the layout's cost."""
        for box in reversed(self._boxes):
            for part, offset in zip(box.inside, _from_above(box, [0] * len(box.inside)), strict=True):
                part.offset = offset
            box.height = max(part.offset + part.height for part in box.inside) + BOX_TOP + BOX_BOTTOM
        self._root.middle = self._root.height / 2
        for box in self._boxes:
            _locate(box)
        return crossings(self._hops) + self._root.height / HEIGHT_PER_CROSSING

    def _sweep(self) -> None:
        """Sort by the neighbours' mean position (barycentre), sweeping right and left in turn. Ties keep file order."""
        least = self._pack()
        if not self._hops:
            return
        best = [list(box.inside) for box in self._boxes]
        for sweep in range(SWEEPS):
            self._straighten()
            leftward = sweep % 2 == 1
            neighbours = self._right if leftward else self._left
            wanted = {part: part.middle for part in self._parts}
            edge = attrgetter("last" if leftward else "first")
            for _, column in groupby(sorted(self._parts, key=edge, reverse=leftward), edge):
                means = {part: fmean(map(wanted.__getitem__, neighbours[part] or [part])) for part in column}
                # Break ties here, or the successors of two tied parts would be interleaved.
                for place, part in enumerate(sorted(means, key=lambda part: (means[part], part.middle))):
                    wanted[part] = means[part] + place / 100
            for box in reversed(self._boxes):
                box.inside.sort(key=wanted.__getitem__)
                if not neighbours[box]:
                    wanted[box] = fmean(wanted[part] for part in box.inside)
            cost = self._pack()
            if cost < least:
                least = cost
                best = [list(box.inside) for box in self._boxes]
        for box, order in zip(self._boxes, best, strict=True):
            box.inside = order

    def _swap_neighbours(self) -> None:
        least = self._pack()
        before = None
        tries = SEARCH_BUDGET // (len(self._parts) + len(self._hops))
        while self._hops and least != before:
            before = least
            for box, part in [(outer, part) for outer in self._boxes for part in outer.inside]:
                if tries <= 0:
                    break
                for order in _moves(box.inside, part):
                    tries -= 1
                    kept = box.inside
                    box.inside = order
                    cost = self._pack()
                    if cost < least:
                        least = cost
                        break
                    box.inside = kept
        self._pack()

    def _centre(self) -> None:
        """Centre the linked parts vertically. Straightening converges slowly, and this starts chains out straight."""
        for box in self._boxes:
            for part, lowest in zip(box.inside, _from_below(box, [box.height] * len(box.inside)), strict=True):
                if self._left[part] or self._right[part]:
                    part.offset = (part.offset + lowest) / 2
            _locate(box)

    def _straighten(self) -> None:
        """Move each part toward its neighbours.

        Overlaps are resolved once downward and once upward, and the results averaged, so that both parts give way.
        """
        for box in self._boxes:
            wanted = [part.offset + self._pull(part) for part in box.inside]
            highest = _from_above(box, [0] * len(wanted))
            lowest = _from_below(box, [box.height] * len(wanted))
            wanted = [max(high, min(low, want)) for high, low, want in zip(highest, lowest, wanted, strict=True)]
            for part, down, up in zip(box.inside, _from_above(box, wanted), _from_below(box, wanted), strict=True):
                part.offset = (down + up) / 2
            _locate(box)

    def _pull(self, part: Part) -> float:
        within = set(part.walk())
        pulls = [
            other.middle - own.middle
            for own in within
            for other in (*self._left[own], *self._right[own])
            if other not in within
        ]
        if not pulls:
            return 0
        # A run stays level with its source. Halfway between its ends, the line would bend twice.
        pull = median(pulls) if part.height > RUN_HEIGHT else pulls[0]
        return 0.7 * pull  # Damped, or two neighbours would only swap positions.


def _moves(order: list[Part], part: Part) -> Iterable[list[Part]]:
    """The orders that result from moving `part` past the nearest part below or above it in its columns."""
    index = order.index(part)
    for places in (range(index + 1, len(order)), range(index - 1, -1, -1)):
        for place in places:
            if order[place].first <= part.last and part.first <= order[place].last:
                rest = order[:index] + order[index + 1 :]
                yield [*rest[:place], part, *rest[place:]]
                break


def _locate(box: Part) -> None:
    top = box.middle - box.height / 2 + BOX_TOP
    for part in box.inside:
        part.middle = top + part.offset + part.height / 2


def _from_above(box: Part, least: Sequence[float]) -> list[float]:
    """The offsets of a box's parts, stacked from the top, each at least its value in `least`."""
    filled = [0.0] * (box.last - box.first + 1)
    offsets = []
    for part, offset in zip(box.inside, least, strict=True):
        start, end = part.first - box.first, part.last - box.first + 1
        offsets.append(max(offset, *filled[start:end]))
        filled[start:end] = [offsets[-1] + part.height] * (end - start)
    return offsets


def _from_below(box: Part, most: Sequence[float]) -> list[float]:
    """The offsets of a box's parts, stacked from the bottom, each at most its value in `most`."""
    floor = [box.height - BOX_TOP - BOX_BOTTOM] * (box.last - box.first + 1)
    offsets = []
    for part, offset in zip(reversed(box.inside), reversed(most), strict=True):
        start, end = part.first - box.first, part.last - box.first + 1
        offsets.append(min(offset, min(floor[start:end]) - part.height))
        floor[start:end] = [offsets[-1]] * (end - start)
    return offsets[::-1]
