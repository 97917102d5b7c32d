"""Gives each card a column to the right of all that it waits for. A box spans the columns of what is inside it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil, sqrt

# Cards are wide and screens less so: a block looks right with this many times as many rows as columns.
ROWS_PER_COLUMN = 2.2
LEAST_ROWS = 4


@dataclass(eq=False, slots=True)
class Part:
    """A card, a box of other parts, or the straight run of a line that passes them."""

    parent: "Part | None"
    height: float = 0
    first: int = 0
    last: int = 0
    inside: list["Part"] = field(default_factory=list)
    offset: float = 0
    """From the top of what its parent holds."""
    middle: float = 0

    def lineage(self) -> list["Part"]:
        """Itself, and then each box around it."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def walk(self) -> Iterator["Part"]:
        yield self
        for part in self.inside:
            yield from part.walk()


Link = tuple[Part, Part]
Side = tuple[Part, bool]
"""A part's left or, with True, its right. Both sides of a card are the same."""


def assign(root: Part, links: Sequence[Link]) -> None:
    linked = {part for link in links for part in link}
    arcs: defaultdict[Side, list[tuple[Side, int]]] = defaultdict(list)
    for box in root.walk():
        loose = _loose(box, linked) if box.parent else []
        rows = max(LEAST_ROWS, ceil(sqrt(len(loose) * ROWS_PER_COLUMN)))
        steps = {card: index * ceil(len(loose) / rows) // len(loose) for index, card in enumerate(loose)}
        for part in box.inside:
            arcs[box, False].append(((part, False), steps.get(part, 0)))
            arcs[_right(part)].append((_right(box), 0))
    column = _earliest(root, arcs, links)
    _draw_together(column, links)
    for part in reversed(list(root.walk())):
        if part.inside:
            _gather(part, linked)
        else:
            part.first = part.last = column[part, False]
    _share_the_width(root, links)


def _right(part: Part) -> Side:
    return part, bool(part.inside)


def _loose(box: Part, linked: set[Part]) -> list[Part]:
    return [part for part in box.inside if not part.inside and part not in linked]


def _earliest(root: Part, arcs: defaultdict[Side, list[tuple[Side, int]]], links: Sequence[Link]) -> dict[Side, int]:
    """By longest paths, in topological order. Folded groups may wait on each other: then the first goes first."""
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
        side = free.pop() if free else next(side for side in sides if side not in column and not enclosed[side])
        column[side] = least[side]
        for counts, following in ((enclosed, arcs[side]), (waits, [(later, 1) for later in dependents[side]])):
            for after, step in following:
                least[after] = max(least[after], column[side] + step)
                counts[after] -= 1
                if not (enclosed[after] or waits[after] or after in column):
                    free.append(after)
    return column


def _draw_together(column: dict[Side, int], links: Sequence[Link]) -> None:
    """Move a card up to a sibling that waits on it, where that shortens more lines than it stretches."""
    dependents: defaultdict[Part, list[Part]] = defaultdict(list)
    for earlier, later in links:
        dependents[earlier].append(later)
    needs = Counter(later for _, later in links)
    for card, _ in reversed(column):
        after = dependents[card]
        if not card.inside and len(after) >= needs[card] and any(part.parent is card.parent for part in after):
            column[card, False] = max(column[card, False], min(column[part, False] for part in after) - 1)


def _gather(box: Part, linked: set[Part]) -> None:
    """Cards with no lines of their own keep close to the rest of their box."""
    loose = _loose(box, linked) if box.parent else []
    if loose and (others := [part for part in box.inside if part.inside or part in linked]):
        step = min(
            min(part.first for part in others) - loose[0].first, max(part.last for part in others) - loose[-1].last
        )
        _shift(loose, max(step, 0))
    box.first, box.last = min(part.first for part in box.inside), max(part.last for part in box.inside)


def _shift(parts: Sequence[Part], step: int) -> None:
    for part in (part for outer in parts for part in outer.walk()):
        part.first += step
        part.last += step


def _share_the_width(root: Part, links: Sequence[Link]) -> None:
    """What has no line between it would all begin in the first column, and make a tower."""
    islands = _islands(root, links)
    cards = [[part for outer in island for part in outer.walk() if not part.inside] for island in islands]
    widths = [max(card.last for card in some) + 1 for some in cards]
    heights = [max(Counter(card.first for card in some).values()) for some in cards]
    area = sum(width * height for width, height in zip(widths, heights, strict=True))
    filled = [0] * max(*widths, ceil(sqrt(area / ROWS_PER_COLUMN)))
    for island, width, height in zip(islands, widths, heights, strict=True):
        top, step = min((max(filled[start : start + width]), start) for start in range(len(filled) - width + 1))
        filled[step : step + width] = [top + height] * width
        _shift(island, step)
    root.first, root.last = 0, max(part.last for part in root.inside)


def _islands(root: Part, links: Sequence[Link]) -> list[list[Part]]:
    island = {part: [part] for part in root.inside}
    for link in links:
        small, large = sorted((island[end.lineage()[-2]] for end in link), key=len)
        if small is not large:
            large += small
            island.update(dict.fromkeys(small, large))
    return list({id(parts): parts for parts in island.values()}.values())
