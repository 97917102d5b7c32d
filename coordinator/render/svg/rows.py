"""Stacks the parts of each box so that few lines cross, and then so that lines run straight."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import covariance, fmean, median

from coordinator.render.svg.columns import Part

BOX_TOP, BOX_BOTTOM = 42, 16
AS_BAD_AS_A_CROSSING = 60
"""So much more height."""
THIN = 12
"""The height of a run."""
SWEEPS = 8
STRAIGHTENINGS = 12
# Counted in parts placed and not in seconds, so that the same plan always gives the same picture.
EFFORT = 80_000

Hop = tuple[Part, Part]
"""A stretch of line across the gap that lies left of its second part."""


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
        for box in self._boxes:  # A card without lines keeps out of their way.
            box.inside.sort(key=lambda part: not (part.inside or self._left[part] or self._right[part]))
        self._pack()

    def arrange(self) -> None:
        at_first = {part: part.middle for part in self._parts}
        self._sweep()
        self._swap_neighbours()
        # Upside down has as few crossings, and may be more like the file.
        if covariance([at_first[part] for part in self._parts], [part.middle for part in self._parts]) < 0:
            for box in self._boxes:
                box.inside.reverse()
            self._pack()
        self._centre()
        for _ in range(STRAIGHTENINGS):
            self._straighten()

    def _pack(self) -> float:
        """Push everything up as far as it goes, and say how bad that looks."""
        for box in reversed(self._boxes):
            for part, offset in zip(box.inside, _from_above(box, [0] * len(box.inside)), strict=True):
                part.offset = offset
            box.height = max(part.offset + part.height for part in box.inside) + BOX_TOP + BOX_BOTTOM
        self._root.middle = self._root.height / 2
        for box in self._boxes:
            _locate(box)
        return crossings(self._hops) + self._root.height / AS_BAD_AS_A_CROSSING

    def _sweep(self) -> None:
        """Sort by the mean height of neighbours, from left and right in turn. The file's order wins a tie."""
        least, best = self._pack(), [list(box.inside) for box in self._boxes]
        for sweep in range(SWEEPS if self._hops else 0):
            self._straighten()
            neighbours = self._right if sweep % 2 else self._left
            wanted = {part: part.middle for part in self._parts}
            edge = attrgetter("last" if sweep % 2 else "first")
            for _, column in groupby(sorted(self._parts, key=edge, reverse=bool(sweep % 2)), edge):
                means = {part: fmean(map(wanted.__getitem__, neighbours[part] or [part])) for part in column}
                # Ties are broken now, or the followers of two tied parts would be shuffled together.
                for place, part in enumerate(sorted(means, key=lambda part: (means[part], part.middle))):
                    wanted[part] = means[part] + place / 100
            for box in reversed(self._boxes):
                box.inside.sort(key=wanted.__getitem__)
                if not neighbours[box]:
                    wanted[box] = fmean(wanted[part] for part in box.inside)
            if (badness := self._pack()) < least:
                least, best = badness, [list(box.inside) for box in self._boxes]
        for box, order in zip(self._boxes, best, strict=True):
            box.inside = order

    def _swap_neighbours(self) -> None:
        least, before = self._pack(), None
        tries = EFFORT // (len(self._parts) + len(self._hops))
        while self._hops and least != before:
            before = least
            for box, part in [(outer, part) for outer in self._boxes for part in outer.inside]:
                for order in _moves(box.inside, part) if tries > 0 else ():
                    tries -= 1
                    kept, box.inside = box.inside, order
                    if (badness := self._pack()) < least:
                        least = badness
                        break
                    box.inside = kept
        self._pack()

    def _centre(self) -> None:
        """Straightening spreads slowly, but a chain that begins in the middle is straight already."""
        for box in self._boxes:
            for part, lowest in zip(box.inside, _from_below(box, [box.height] * len(box.inside)), strict=True):
                if self._left[part] or self._right[part]:
                    part.offset = (part.offset + lowest) / 2
            _locate(box)

    def _straighten(self) -> None:
        """Each part goes toward its neighbours. Where two want one place, the mean of pushing down and pushing
        up makes both give way."""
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
        # Halfway between its ends a run would bend twice, so it keeps level with where it comes from.
        pull = median(pulls) if part.height > THIN else pulls[0]
        return 0.7 * pull  # All the way, two neighbours would only change places.


def _moves(order: list[Part], part: Part) -> Iterable[list[Part]]:
    """The orders in which it has passed the nearest part below it, or above it."""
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
    filled = [0.0] * (box.last - box.first + 1)
    offsets = []
    for part, offset in zip(box.inside, least, strict=True):
        start, end = part.first - box.first, part.last - box.first + 1
        offsets.append(max(offset, *filled[start:end]))
        filled[start:end] = [offsets[-1] + part.height] * (end - start)
    return offsets


def _from_below(box: Part, most: Sequence[float]) -> list[float]:
    floor = [box.height - BOX_TOP - BOX_BOTTOM] * (box.last - box.first + 1)
    offsets = []
    for part, offset in zip(reversed(box.inside), reversed(most), strict=True):
        start, end = part.first - box.first, part.last - box.first + 1
        offsets.append(min(offset, min(floor[start:end]) - part.height))
        floor[start:end] = [offsets[-1]] * (end - start)
    return offsets[::-1]
