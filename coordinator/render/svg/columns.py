"""Assigns columns: each card goes to the right of its prerequisites, and a box spans its contents."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil, sqrt

# The target ratio of rows to columns in a block of cards. Cards are wider than they are tall.
ROWS_PER_COLUMN = 2.2
MIN_ROWS = 4


@dataclass(eq=False, slots=True)
class Part:
    """A node of the layout: a card, a box of other parts, or a run.

    A run is a placeholder that reserves room for a line in the columns that it crosses. `first` and `last` are the
    part's columns, and `middle` is the y coordinate of its centre.
    """

    parent: "Part | None"
    height: float = 0
    first: int = 0
    last: int = 0
    inside: list["Part"] = field(default_factory=list)
    offset: float = 0
    """The distance from the top of the parent's content area."""
    middle: float = 0

    def lineage(self) -> list["Part"]:
        """This part and its enclosing boxes, innermost first."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def walk(self) -> Iterator["Part"]:
        yield self
        for part in self.inside:
            yield from part.walk()


Link = tuple[Part, Part]
Side = tuple[Part, bool]
"""A part's left side (False) or right side (True). A card occupies one column, so it has only a left side."""


def assign(root: Part, links: Sequence[Link]) -> None:
    linked = {part for link in links for part in link}
    arcs: defaultdict[Side, list[tuple[Side, int]]] = defaultdict(list)
    for box in root.walk():
        unlinked = _unlinked(box, linked) if box.parent else []
        rows = max(MIN_ROWS, ceil(sqrt(len(unlinked) * ROWS_PER_COLUMN)))
        steps = {card: index * ceil(len(unlinked) / rows) // len(unlinked) for index, card in enumerate(unlinked)}
        for part in box.inside:
            arcs[box, False].append(((part, False), steps.get(part, 0)))
            arcs[_right(part)].append((_right(box), 0))
    column = _earliest(root, arcs, links)
    _shorten_lines(column, links)
    for part in reversed(list(root.walk())):
        if part.inside:
            _gather(part, linked)
        else:
            part.first = part.last = column[part, False]
    _pack_components(root, links)


def _right(part: Part) -> Side:
    return part, bool(part.inside)


def _unlinked(box: Part, linked: set[Part]) -> list[Part]:
    return [part for part in box.inside if not part.inside and part not in linked]


def _earliest(root: Part, arcs: defaultdict[Side, list[tuple[Side, int]]], links: Sequence[Link]) -> dict[Side, int]:
    """The leftmost possible column of each side, by longest paths in topological order.

    Folded groups can form a cycle. It is broken at the one that comes first in the file.
    """
    enclosed = Counter(side for after in arcs.values() for side, _ in after)
    waits = Counter((later, False) for _, later in links)
    dependents: defaultdict[Side, list[Side]] = defaultdict(list)
    for earlier, later in links:
        dependents[_right(earlier)].append((later, False))
    sides = list(dict.fromkeys(side for part in root.walk() for side in ((part, False), _right(part))))
    least: Counter[Side] = Counter()
    column: dict[Side, int] = {}
    free = [sides[0]]
    while len(column) < len(sides):
        if free:  # noqa: SIM108 - a pop is easy to miss in a conditional expression
            side = free.pop()
        else:  # Only a cycle is left.
            side = next(side for side in sides if side not in column and not enclosed[side])
        column[side] = least[side]
        for counts, following in ((enclosed, arcs[side]), (waits, [(later, 1) for later in dependents[side]])):
            for after, step in following:
                least[after] = max(least[after], column[side] + step)
                counts[after] -= 1
                if not (enclosed[after] or waits[after] or after in column):
                    free.append(after)
    return column


def _shorten_lines(column: dict[Side, int], links: Sequence[Link]) -> None:
    """Move a card right, next to a sibling that depends on it, unless that stretches more lines than it shortens."""
    dependents: defaultdict[Part, list[Part]] = defaultdict(list)
    for earlier, later in links:
        dependents[earlier].append(later)
    needs = Counter(later for _, later in links)
    for card, _ in reversed(column):
        after = dependents[card]
        if not card.inside and len(after) >= needs[card] and any(part.parent is card.parent for part in after):
            column[card, False] = max(column[card, False], min(column[part, False] for part in after) - 1)


def _gather(box: Part, linked: set[Part]) -> None:
    """Move a box's unlinked cards next to its other contents, and set the box's columns."""
    unlinked = _unlinked(box, linked) if box.parent else []
    others = [part for part in box.inside if part.inside or part in linked]
    if unlinked and others:
        step = min(
            min(part.first for part in others) - unlinked[0].first,
            max(part.last for part in others) - unlinked[-1].last,
        )
        _shift(unlinked, max(step, 0))
    box.first = min(part.first for part in box.inside)
    box.last = max(part.last for part in box.inside)


def _shift(parts: Sequence[Part], step: int) -> None:
    for outer in parts:
        for part in outer.walk():
            part.first += step
            part.last += step


def _pack_components(root: Part, links: Sequence[Link]) -> None:
    """Spread unconnected components across the columns. Otherwise all would start in the first, in one tall stack."""
    components = _components(root, links)
    cards = [[part for outer in component for part in outer.walk() if not part.inside] for component in components]
    widths = [max(card.last for card in some) + 1 for some in cards]
    heights = [max(Counter(card.first for card in some).values()) for some in cards]
    area = sum(width * height for width, height in zip(widths, heights, strict=True))
    filled = [0] * max(*widths, ceil(sqrt(area / ROWS_PER_COLUMN)))
    for component, width, height in zip(components, widths, heights, strict=True):
        top, step = min((max(filled[start : start + width]), start) for start in range(len(filled) - width + 1))
        filled[step : step + width] = [top + height] * width
        _shift(component, step)
    root.first = 0
    root.last = max(part.last for part in root.inside)


def _components(root: Part, links: Sequence[Link]) -> list[list[Part]]:
    """The root's children, grouped into connected components."""
    component = {part: [part] for part in root.inside}
    for link in links:
        small, large = sorted((component[end.lineage()[-2]] for end in link), key=len)
        if small is not large:
            large += small
            component.update(dict.fromkeys(small, large))
    return list({id(parts): parts for parts in component.values()}.values())
