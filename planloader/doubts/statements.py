"""Accounts for every statement of order: the dependencies that were read must bear it out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import combinations, pairwise, product

from planloader.doubts.places import Places
from planloader.limits import MAX_ITEMS_FOR_PROSE
from planloader.order.references import says_none
from planloader.plan import Doubt
from planloader.strategies.reading import about
from planloader.syntax.labels import WORD

_PARTS = (
    "depend", "after ", "before ", "block", "requires", "needs ", "wait", "once ", "prereq", "first", "last",
    "prior to", "follows", "precede", "→", "->", "parallel", "concurrent", "simultaneous", " order", "same time",
    "sequential", "at a time", "together", "until", "start with", "order:",
    "依赖", "依存", "并行", "並列", "병렬", "의존",
)  # fmt: skip
_CLAUSE_END = re.compile(r";|\.\s|\bbut\b")
_DENIAL = re.compile(r"\b(?:no|not|none|nothing|never|cannot|without)\b|n't", re.I)
_NOT_UNTIL = re.compile(r"(?:\bcannot|\bnot|n't)\b[^,]{0,30}\b(?:until|before)\b", re.I)
_NOT_ON_EACH_OTHER = re.compile(r"\b(?:do not|don't) depend on (?:each|one)", re.I)
_FIRST = re.compile(r"\b(?:start|begin) with (.*)|(\S++ \S++|\S++) (?:comes |goes )?first\b", re.I)
_LISTED = re.compile(r"\border:(.*)", re.I)
_WAITS = re.compile(
    r"\b(?:depend(?:s|ent|ing)?(?: on|:)|dependenc(?:y|ies):|after|blocked (?:by|on)|requires|needs|waits? (?:for|on)"
    r"|once|prerequisites?:|follows)(?!\w)|依赖|依存|의존",
    re.I,
)
_LEADS = re.compile(r"→|-+>|\b(?:before|(?:un)?blocks|prior to|precedes|prerequisite (?:for|of|to)|then)\b", re.I)
_TOGETHER = re.compile(
    r"\b(?:parallel\w*+|concurrently|simultaneous\w*+|(?:any|either) order|same time|are independent|together)\b"
    r"|并行|並列|병렬",
    re.I,
)
_THINGS = rf"(?:(?:{WORD})s|stories|these|those|they|all|both|everything|sections|groups|tracks)"
_ALL_TOGETHER = re.compile(
    rf"\b{_THINGS}\b.{{0,60}}\b(?:can|may|are|run)\b|each other|\((?:all |in |can run in )?parallel", re.I
)
_IN_TURN = re.compile(rf"\b{_THINGS}\b.{{0,40}}\b(?:in (?:this |strict )?order|sequential|one at a time)", re.I)
# These speak of the order of the work, even if they name no item.
_OUTRIGHT = re.compile(
    r"\((?:after|before|needs|requires|once|do (?:this )?(?:first|last))\b|\bblocked (?:by|on)\b"
    r"|(?:^|[(,—-]\s?|\bthis (?:\w++ )?)depends on\b"
    r"|\b(?:do (?:this|these|it)|(?:must|should) (?:be done|come|go|land|happen)) (?:first|last|before|after)\b",
    re.I,
)
_MOST_AT_AN_END = 15
_NOT_FOLLOWED = "speaks of an order that the tasks are not given"
_NOT_TOGETHER = "lets tasks run together that are read as waiting for each other"


def unexplained(places: Places, *, may_overlap: bool) -> Iterator[Doubt]:
    """`may_overlap` is false if the user has chosen what waits, so that words about parallel work no longer count."""
    if None not in places.unfinished or len(places.draft.tasks) < 2:
        return
    order = _Order(places)
    if may_overlap:
        yield from order.parallel_marks()
    for line in places.lines_with(_PARTS):
        holder = places.holder(line)
        if holder not in places.unfinished or line in order.read_from:
            continue
        for clause in _CLAUSE_END.split(places.words(line)):
            clause = _NOT_UNTIL.sub(" after ", _NOT_ON_EACH_OTHER.sub("are independent", clause))
            if _DENIAL.search(clause):
                continue
            if _TOGETHER.search(clause):
                if may_overlap and not order.lets_overlap(clause, holder):
                    yield places.doubt(line, _NOT_TOGETHER)
            elif not order.follows(clause, holder, line):
                yield places.doubt(line, _NOT_FOLLOWED)


def _ends_of(items: list[int]) -> list[int]:
    """Every pair is tried, so the two ends stand for a long range."""
    return items if len(items) <= 2 * _MOST_AT_AN_END else items[:_MOST_AT_AN_END] + items[-_MOST_AT_AN_END:]


class _Order:
    """What waits for what in the finished reading."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self.items = places.draft.items

    @cached_property
    def read_from(self) -> set[int]:
        """The lines that gave their item its dependencies, or are in doubt already."""
        draft = self.places.draft
        stated = {(index, edge.line) for index, item in enumerate(self.items) for edge in item.after if edge.stated}
        lines = {field.line - 1 for index, field in draft.depends if (index, field.line) in stated}
        lines.update(field.line - 1 for _, field in draft.depends if says_none(field.value))
        lines.update(doubt.line - 1 for doubt in draft.order_doubts)
        return lines.union(line - 1 for index, line in stated if line == self.items[index].line)

    @cached_property
    def _finished_before(self) -> list[int]:
        """For each item's start (2i) and end (2i + 1), a bit set of the items that have ended by then."""
        needs: dict[int, list[int]] = defaultdict(list)
        for index, item in enumerate(self.items):
            needs[2 * index] += [2 * edge.target + 1 for edge in item.after if isinstance(edge.target, int)]
            needs[2 * index + 1].append(2 * index)
            if item.parent is not None:
                needs[2 * index].append(2 * item.parent)
                needs[2 * item.parent + 1].append(2 * index + 1)
        found = [0] * (2 * len(self.items))
        for moment in TopologicalSorter(needs).static_order():
            if moment % 2:
                found[moment] = 1 << moment // 2
            for earlier in needs[moment]:
                found[moment] |= found[earlier]
        return found

    def _waits(self, waiter: int, target: int) -> bool:
        # The bit sets of a generated plan would not fit in memory, so what it says stays a doubt.
        if len(self.items) > MAX_ITEMS_FOR_PROSE:
            return False
        return bool(self._finished_before[2 * waiter] >> target & 1)

    def _are_apart(self, one: int, other: int) -> bool:
        """Whether both are open, and neither holds the other."""
        lineage = self.places.draft.lineage
        are_open = one in self.places.unfinished and other in self.places.unfinished
        return are_open and one not in lineage(other) and other not in lineage(one)

    def _named(self, text: str, holder: int | None) -> list[int]:
        return _ends_of(self.places.references.mentioned(text, holder or 0))

    def _inside(self, holder: int | None) -> list[int]:
        """The items right under the holder, or under the one that holds all of it."""
        items = self.items[:MAX_ITEMS_FOR_PROSE]
        inside = [index for index, item in enumerate(items) if item.parent == holder]
        return self._inside(inside[0]) if len(inside) == 1 else inside

    def parallel_marks(self) -> Iterator[Doubt]:
        """Neighbours with a [P] that a subheading parts. Only tests are plainly meant to come before the rest."""
        if len(self.items) > MAX_ITEMS_FOR_PROSE:
            return
        for (one, first), (other, second) in pairwise(self.places.draft.tasks.items()):
            if not (first.label.parallel and second.label.parallel) or first.parent is second.parent:
                continue
            is_parted = first.parent.parent is second.parent.parent and not second.parent.label.is_labelled
            has_tests = "test" in f"{first.parent.label.title} {second.parent.label.title}".casefold()
            if is_parted and not has_tests and self._are_apart(one, other) and self._waits(other, one):
                yield about(second, "is marked as parallel, but waits for those under the heading before")

    def lets_overlap(self, clause: str, holder: int | None) -> bool:
        # What follows "after" or "once" is what they all wait for.
        named = self._named(_WAITS.split(clause)[0] or clause.partition(",")[2], holder)
        if len(named) == 1 and holder in self.places.draft.tasks:
            named.append(holder or 0)
        if not named and "[P]" not in clause and holder not in self.places.draft.tasks and _ALL_TOGETHER.search(clause):
            nodes = self.places.draft.nodes
            named = [index for index in self._inside(holder) if nodes[index].label.story or "stories" not in clause]
        pairs = (pair for pair in combinations(_ends_of(named), 2) if self._are_apart(*pair))
        return not any(self._waits(one, other) or self._waits(other, one) for one, other in pairs)

    def follows(self, clause: str, holder: int | None, line: int) -> bool:
        pairs = list(self._pairs(clause, holder))
        if not pairs and holder not in self.places.draft.tasks and _IN_TURN.search(clause):
            pairs = [(later, earlier) for earlier, later in pairwise(self._inside(holder))]
        if not pairs and (listed := _LISTED.search(clause)):
            pairs = [(later, earlier) for earlier, later in pairwise(self._named(listed[1], holder))]
        if not pairs and (first := _FIRST.search(clause)):
            for target in self._named(first[1] or first[2], holder)[:1]:
                pairs += [(other, target) for other in self._inside(self.items[target].parent)]
        if not pairs:
            is_about_an_item = holder in self.places.draft.tasks or self.places.is_title(line, holder)
            return not (is_about_an_item and _OUTRIGHT.search(clause))
        return all(self._waits(waiter, target) for waiter, target in pairs if self._are_apart(waiter, target))

    def _pairs(self, clause: str, holder: int | None) -> Iterator[tuple[int, int]]:
        """Each item that the clause makes wait, and what for. A side that names nothing means the holder."""
        own = [] if holder is None else [holder]
        before, *rest = _WAITS.split(clause, maxsplit=1)
        if rest:
            targets, waiters = _LEADS.split(rest[0])[0], self._named(before, holder)
            if not before.strip() and "," in targets and holder not in self.places.draft.tasks:
                targets, _, subject = targets.rpartition(",")  # "After T1, do T2"
                waiters = self._named(subject, holder)
            yield from product(waiters or own, self._named(targets, holder))
            return
        stages = [self._named(part, holder) for part in _LEADS.split(clause)]
        if not stages[0] and "before" in clause.lower():
            stages[0] = own
        for earlier, later in pairwise(stages):
            yield from product(later, earlier)
