"""Folding: which groups are drawn as open boxes, which as single cards, and which lines connect them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise

from coordinator.render.svg.layout import Edge
from datalayer import Task
from datalayer.model.hierarchy import without_twins
from datalayer.model.states import state_of

DEFAULT_CARDS = 120
MAX_CARDS = 600
MAX_PER_BOX = 150
MAX_LINES = 1500


def _twins(tasks: Sequence[Task]) -> dict[str | None, str | None]:
    """The groups that would only repeat the box around them, each with its parent."""
    groups = [task for task in tasks if not task.claimable]
    distinct = {group.id for group in without_twins(groups)}
    children = Counter(task.parent_id for task in tasks)
    linked = {id for task in tasks if task.dependencies for id in (task.id, *task.dependencies)}
    return {
        group.id: group.parent_id
        for group in groups
        if group.id not in distinct and group.id not in linked and children[group.parent_id] == 1
    }


class Folding:
    """The visible part of the graph of `tasks`, which must be in file order.

    By default, whole levels are opened while they fit in `DEFAULT_CARDS`. `opened` and `folded` override that for
    single groups.
    """

    def __init__(
        self, tasks: Sequence[Task], critical: Sequence[str], opened: Collection[str], folded: Collection[str]
    ) -> None:
        self._twins = _twins(tasks)
        tasks = [task for task in tasks if task.id not in self._twins]
        self._by_id = {task.id: task for task in tasks}
        self._children: defaultdict[str | None, list[Task]] = defaultdict(list)
        self.counts: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        """The leaves in each group, by state."""
        for task in tasks:
            self._children[self.parent(task)].append(task)
        for task in reversed(tasks):
            self.counts[self.parent(task)].update([state_of(task)] if task.claimable else self.counts[task.id])
        self.critical = {id for leaf in critical for id in self.lineage(leaf)}

        self.top = self._innermost_group()
        """The innermost group that holds everything, which needs no box."""
        self.left_out: Counter[str | None] = Counter()
        self._inside = {self.top: self._visible_children(self.top)}
        self._open_levels(opened, folded)
        self.boxes = self._inside.keys() - {self.top}
        self.shown = self._in_order(self.top)
        self._shown_ids = {task.id for task in self.shown}

        every = ((needs, task.id) for task in tasks for needs in task.dependencies if needs in self._by_id)
        self.lines: defaultdict[Edge, list[Edge]] = defaultdict(list)
        """The dependencies that each line stands for."""
        for edge in every:
            start, end = map(self._drawn_as, edge)
            if start and end and start not in self.lineage(end) and end not in self.lineage(start):
                self.lines[start, end].append(edge)
        steps = [(set(self.lineage(earlier)), self.lineage(later)) for earlier, later in pairwise(critical)]
        self.critical_edges = {
            (needs, id) for earlier, later in steps for id in later for needs in earlier & self._needs(id)
        }
        for line in self._implied() - self.critical_edges:
            del self.lines[line]

    def _innermost_group(self) -> str | None:
        top = None
        children = self._children[None]
        while len(children) == 1 and self._children[children[0].id]:
            top = children[0].id
            children = self._children[top]
        return top

    def _implied(self) -> set[Edge]:
        """The lines that a longer path implies (transitive reduction). Paths through folded groups do not count."""
        needs: defaultdict[str, list[str]] = defaultdict(list)
        for line, edges in self.lines.items():
            if edges == [line] and not self._by_id[line[0]].optional:
                needs[line[1]].append(line[0])
        above: dict[str, set[str]] = {}
        implied: set[Edge] = set()
        for id in TopologicalSorter(needs).static_order():
            indirect: set[str] = set().union(*(above[needed] for needed in needs.get(id, ())))
            implied.update((needed, id) for needed in needs.get(id, ()) if needed in indirect)
            above[id] = indirect.union(needs.get(id, ()))
        return implied

    def holds(self, edge: Edge) -> bool:
        return self._by_id[edge[0]].holds_up

    def _needs(self, id: str) -> set[str]:
        return set(self._by_id[id].dependencies)

    def parent(self, task: Task) -> str | None:
        id = task.parent_id
        while id in self._twins:
            id = self._twins[id]
        return id if id in self._by_id else None

    def lineage(self, id: str | None) -> list[str]:
        return [id, *self.lineage(self.parent(self._by_id[id]))] if id else []

    def _drawn_as(self, id: str) -> str | None:
        """The item that represents `id`: itself or the folded group around it. None if it is left out."""
        nearest = next((id for id in self.lineage(id) if id in self._shown_ids), None)
        return nearest if nearest == id or nearest not in self._inside else None

    def _visible_children(self, group: str | None) -> list[Task]:
        """The children to draw. If there are too many, prefer open tasks, and among them active and critical ones."""
        children = self._children[group]
        if len(children) <= MAX_PER_BOX:
            return children
        self.left_out[group] = len(children) - MAX_PER_BOX
        quiet = ("ready", "blocked", "pending")
        best = sorted(children, key=lambda task: (task.closed, task.status in quiet, task.id not in self.critical))
        kept = {task.id for task in best[:MAX_PER_BOX]}
        return [task for task in children if task.id in kept]

    def _open_levels(self, opened: Collection[str], folded: Collection[str]) -> None:
        # The default ignores `opened` and `folded`, so that a click toggles only the group that was clicked.
        by_default: set[str] = set()
        level = self._inside[self.top]
        cards = len(level)
        while groups := [task for task in level if self._children[task.id]]:
            level = [child for group in groups for child in self._children[group.id]]
            cards += len(level) - len(groups)
            if cards > DEFAULT_CARDS:
                break
            by_default.update(group.id for group in groups)
        wanted = by_default.union(opened).difference(folded)
        cards_so_far = list(self._inside[self.top])
        for task in cards_so_far:
            if task.id in wanted and self._children[task.id] and len(cards_so_far) < MAX_CARDS:
                self._inside[task.id] = self._visible_children(task.id)
                cards_so_far += self._inside[task.id]

    def _in_order(self, group: str | None) -> list[Task]:
        return [task for child in self._inside.get(group, ()) for task in (child, *self._in_order(child.id))]
