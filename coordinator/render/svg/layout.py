"""The layout of the dependency graph: cards, the boxes around them and the lines between them, from left to right.

It uses the layered (Sugiyama) method: assign columns, reserve room for each long line in the columns that it crosses,
order each box to reduce crossings, and straighten the lines. A long, thin result is wrapped like text.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, groupby, pairwise
from math import ceil, sqrt
from typing import NamedTuple

from coordinator.render.svg import columns, rows
from coordinator.render.svg.columns import Part

CARD_WIDTH, CARD_HEIGHT = 172, 60
MARGIN = 6
"""Above and below every part."""
PADDING = 10
GAP = 46
BETWEEN_ROWS = 56
ASPECT = 2.0
MAX_UNWRAPPED_WIDTH = 1800
MAX_DRAFTS, DRAFT_BUDGET = 16, 4000

Edge = tuple[str, str]
Tree = tuple[tuple[str, str | None], ...]


class Frame(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Path(NamedTuple):
    x: float
    y: float
    steps: str
    """Relative SVG path commands."""

    def __str__(self) -> str:
        return f"M{self.x} {self.y}{self.steps}"


class Layout(NamedTuple):
    frames: dict[str, Frame]
    paths: dict[Edge, Path]
    backward: frozenset[Edge]
    """Edges that point left, because folded groups can form a cycle. Their paths start at the dependent."""
    width: float
    height: float
    crossings: int


class _Draft:
    """A candidate layout. Each pair of boxes in `apart` is placed side by side instead of stacked."""

    def __init__(self, tree: Tree, edges: Sequence[Edge], apart: list[Edge], heights: dict[str, float]) -> None:
        self.root = Part(None)
        self.apart = apart
        self.parts: dict[str, Part] = {}
        parts = self.parts
        for id, parent in tree:
            box = parts[parent] if parent else self.root
            parts[id] = Part(box, heights.get(id, CARD_HEIGHT + 2 * MARGIN))
            box.inside.append(parts[id])
        columns.assign(self.root, [(parts[needs], parts[id]) for needs, id in (*edges, *apart)])
        self.backward = frozenset((needs, id) for needs, id in edges if parts[id].last < parts[needs].first)
        runs: dict[tuple[Part, Part, int], Part] = {}
        self.routes: dict[Edge, list[Part]] = {}
        for edge in edges:
            source, target = reversed(edge) if edge in self.backward else edge
            self.routes[edge] = _route(parts[source], parts[target], runs)
        for (start, box, _), run in runs.items():
            beside = next((box.inside.index(part) + 1 for part in start.lineage() if part.parent is box), 0)
            box.inside.insert(beside, run)
        self.hops = list(dict.fromkeys(hop for route in self.routes.values() for hop in pairwise(route)))
        self.stacking = rows.Stacking(self.root, self.hops)
        misdirected = sum(1 for needs, id in edges if parts[id].first <= parts[needs].last)
        self.cost = misdirected, max((self.root.last + 1) * (CARD_WIDTH + GAP), self.root.height * ASPECT)


@lru_cache(maxsize=16)
def lay_out(tree: Tree, edges: tuple[Edge, ...]) -> Layout:
    """Lay out a graph. `tree` lists (id, parent id) pairs, parents first. An id without children is a card."""
    best = _Draft(tree, edges, [], {})
    insets = _insets(best, tree, edges)
    heights: dict[str, float] = {}
    if insets:
        # Replace the contents of each inset box by a row of placeholder cards of the same size.
        replaced = {id for inset in insets.values() for id in inset.frames}
        rows_of_blanks = {
            box: [f"{box} {index}" for index in range(ceil((inset.width + GAP) / (CARD_WIDTH + GAP)))]
            for box, inset in insets.items()
        }
        blanks = [(blank, box) for box, row in rows_of_blanks.items() for blank in row]
        heights = {blank: insets[box].height for blank, box in blanks}
        tree = (*(entry for entry in tree if entry[0] not in replaced), *blanks)
        edges = tuple(edge for edge in edges if edge[0] not in replaced)
        best = _Draft(tree, edges, [pair for row in rows_of_blanks.values() for pair in pairwise(row)], heights)
    for pair in _linked_boxes(best)[: min(MAX_DRAFTS, DRAFT_BUDGET // (len(tree) + len(best.hops)))]:
        draft = _Draft(tree, edges, [*best.apart, pair], heights)
        if draft.cost < best.cost:
            best = draft
    best.stacking.arrange()
    page = _Page(best.root, best.hops)
    frames = {id: page.frame(part) for id, part in best.parts.items() if id not in heights}
    paths = {edge: page.path(route) for edge, route in best.routes.items()}
    for box, inset in insets.items():
        x = frames[box].x + round((frames[box].width - inset.width) / 2)
        y = frames[box].y + rows.BOX_TOP - MARGIN
        frames |= {id: frame._replace(x=frame.x + x, y=frame.y + y) for id, frame in inset.frames.items()}
        paths |= {edge: path._replace(x=path.x + x, y=path.y + y) for edge, path in inset.paths.items()}
    backward = best.backward.union(*(inset.backward for inset in insets.values()))
    crossings = rows.crossings(best.hops) + sum(inset.crossings for inset in insets.values())
    return Layout(frames, paths, backward, page.width, page.height, crossings)


def _insets(draft: _Draft, tree: Tree, edges: Sequence[Edge]) -> dict[str, Layout]:
    """Separate layouts for very wide or tall boxes whose border no line crosses, so that their contents can wrap."""
    insets: dict[str, Layout] = {}
    for id, box in draft.parts.items():
        is_wide = (box.last - box.first) * (CARD_WIDTH + GAP) > MAX_UNWRAPPED_WIDTH
        is_tall = box.height > MAX_UNWRAPPED_WIDTH / ASPECT
        if (is_wide or is_tall) and not any(id in inset.frames for inset in insets.values()):
            within = {own for own, part in draft.parts.items() if box in part.lineage()[1:]}
            if all((needs in within) == (waits in within) for needs, waits in edges):
                own_tree = tuple((own, parent if parent != id else None) for own, parent in tree if own in within)
                insets[id] = lay_out(own_tree, tuple(edge for edge in edges if edge[0] in within))
    return insets


def _linked_boxes(draft: _Draft) -> list[Edge]:
    """Sibling boxes that share a column and have lines between them. Those that share the fewest come first."""
    ids = {part: id for id, part in draft.parts.items()}
    shared: dict[Edge, int] = {}
    for source, *_, target in draft.routes.values():
        for left, right in zip(reversed(source.lineage()), reversed(target.lineage()), strict=False):
            if left is not right:
                if left.inside and right.inside and right.first <= left.last:
                    shared[ids[left], ids[right]] = left.last - right.first
                break
    return sorted(shared, key=shared.__getitem__)


def _route(source: Part, target: Part, runs: dict[tuple[Part, Part, int], Part]) -> list[Part]:
    """A line passes only through boxes that hold one of its ends. Lines from one source share their runs."""
    around = source.lineage()[1:], target.lineage()[1:]
    boxes = [box for box in around[0] if box not in around[1]] + around[1]
    route = [source]
    passed = range(source.last + 1, target.first)
    for box, spanned in groupby(passed, lambda column: next(box for box in boxes if box.first <= column <= box.last)):
        stretch = list(spanned)
        run = runs.setdefault((source, box, stretch[0]), Part(box, rows.RUN_HEIGHT, stretch[0]))
        run.last = max(run.last, stretch[-1])
        route.append(run)
    return [*route, target]


class _Page:
    """Turns columns and heights into coordinates."""

    def __init__(self, root: Part, hops: Sequence[rows.Hop]) -> None:
        count = root.last + 1
        parts = list(root.walk())[1:]
        self._pads: dict[Part, tuple[int, int]] = {}
        self._before, self._after = [0] * count, [0] * count
        for part in reversed(parts):
            left = max((self._pads[own][0] + PADDING for own in part.inside if own.first == part.first), default=0)
            right = max((self._pads[own][1] + PADDING for own in part.inside if own.last == part.last), default=0)
            self._pads[part] = left, right
            self._before[part.first] = max(self._before[part.first], left)
            self._after[part.last] = max(self._after[part.last], right)
        widths = [before + CARD_WIDTH + after + GAP for before, after in zip(self._before, self._after, strict=True)]
        starts = [0, *accumulate(widths)]

        self._x: list[float] = []
        self._lift: list[float] = []
        self._top: list[float] = []
        self._breaks = _breaks(parts, hops, starts)
        indent = GAP / 2 if self._breaks else 0
        self.width = 0.0
        self.height = float(-BETWEEN_ROWS)
        for first, end in pairwise([0, *self._breaks, count]):
            here = [part for part in parts if part.first < end and part.last >= first]
            top = min(part.middle - part.height / 2 for part in here)
            self.height += BETWEEN_ROWS
            self._x += [indent + starts[column] - starts[first] + self._before[column] for column in range(first, end)]
            self._lift += [top - self.height] * (end - first)
            self._top += [self.height] * (end - first)
            self.height += max(part.middle + part.height / 2 for part in here) - top
            self.width = max(self.width, starts[end] - starts[first] - GAP + 2 * indent)

    def frame(self, part: Part) -> Frame:
        left = self._x[part.first] - self._pads[part][0]
        right = self._x[part.last] + CARD_WIDTH + self._pads[part][1]
        top = part.middle - part.height / 2 + MARGIN - self._lift[part.first]
        return Frame(round(left), round(top), round(right - left), round(part.height - 2 * MARGIN))

    def path(self, route: list[Part]) -> Path:
        start, end = self.frame(route[0]), self.frame(route[-1])
        x = start.x + start.width
        y = round(route[0].middle - self._lift[route[0].last])
        origin = x, y
        steps = []
        for left, right in pairwise(route):
            column = left.last if left is route[0] else right.first - 1
            leaves = round(self._x[column] + CARD_WIDTH + self._after[column])
            across = round(self._x[right.first] - self._before[right.first]) - leaves
            down = round(right.middle - self._lift[right.first]) - y
            steps.append(f"h{leaves - x}")
            if right.first in self._breaks and column < right.first:
                fall = round(self._top[right.first] - BETWEEN_ROWS / 2) - y
                steps.append(f"h8q12 0 12 12v{fall - 24}q0 12 -12 12h{across - 18}")
                steps.append(f"q-12 0 -12 12v{down - fall - 24}q0 12 12 12h4")
            else:
                steps.append(f"c{GAP // 2} 0 {across - GAP // 2 - 6} {down} {across - 6} {down}")
            x = leaves + across - 6
            y += down
        return Path(*origin, "".join(steps) + f"h{end.x - 1 - x}")


def _breaks(parts: list[Part], hops: Sequence[rows.Hop], starts: list[int]) -> list[int]:
    """The columns at which the picture wraps to a new row.

    A break must not split a box. The lines across it are drawn as one, so they must share a source or a target.
    """
    if starts[-1] <= MAX_UNWRAPPED_WIDTH:
        return []
    outermost = [part for part in parts if part.parent is parts[0].parent]
    area = sum((starts[part.last + 1] - starts[part.first]) * (part.height + BETWEEN_ROWS) for part in outermost)
    width = max(sqrt(area * ASPECT), MAX_UNWRAPPED_WIDTH * 0.75)
    spanned = {column for part in parts for column in range(part.first + 1, part.last + 1)}
    across: defaultdict[int, list[rows.Hop]] = defaultdict(list)
    for hop in hops:
        across[hop[1].first].append(hop)
    possible = [
        column
        for column, lines in sorted(across.items())
        if column and column not in spanned and min(len(set(ends)) for ends in zip(*lines, strict=True)) == 1
    ]
    breaks = [0]
    for column, following in pairwise([*possible, len(starts) - 1]):
        if starts[following] - starts[breaks[-1]] > width * 1.1:
            breaks.append(column)
    return breaks[1:]
