"""Whether a text is an edit of a stored plan, or another plan that has some of its titles.

Any two plans may share "Write tests" and a heading. So only a plan's own tasks count: those whose titles say what the
work is. In this file, `o` is an index into the old items and `n` is one into the new.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from coordinator.plans.match import match
from coordinator.plans.origins import Origin
from coordinator.plans.rewording import is_extended, is_next_in_series, is_routine, is_similar
from datalayer.model.transitions import CLOSED, HELD
from datalayer.registries.sources import Loaded
from planloader import Note, Plan
from planloader.syntax.inline import excerpt

MOST_COMPARED = 50
MOST_SHARED_FOR_EACH_LOST = 5


class Question(NamedTuple):
    """Something that only the author knows, and that decides whether a task is finished."""

    about: Literal["plan", "tasks", "heading"]
    text: str
    items: frozenset[int]
    """The new items that must not be taken for old ones until it is answered."""


class Kinship:
    def __init__(self, loaded: Sequence[Loaded], plan: Plan) -> None:
        """`loaded` begins with the stored plan itself."""
        self._root = loaded[0]
        self._plan = plan
        self.stored = loaded[1:]
        self.origins = [Origin.load(item.origin) for item in self.stored]
        self._matching = match(self.stored, self.origins, plan)
        self._old, self._new, self.pairs = self._matching[:3]
        matched = set(self.pairs.values())
        self.gone = [o for o, it in enumerate(self._old) if it.leaf and not it.removed and o not in matched]
        self._added = [n for n, it in enumerate(self._new) if it.leaf and not it.done and n not in self.pairs]

    @property
    def is_closed(self) -> bool:
        return self._root.status in CLOSED

    @property
    def is_another_plan(self) -> bool:
        """Whether there is no doubt: the stored plan is over, and other work has taken the place of all of its own."""
        if not (self.is_closed and self._added and self.gone) or self.shared or self._matching.unsure:
            return False
        lost = [o for o in self.gone if self._is_own(o)]
        return bool(self._without_successor(lost or self.gone, self._added))

    @cached_property
    def shared(self) -> list[int]:
        """The new tasks that are the stored plan's own."""
        tasks = ((n, o) for n, o in self.pairs.items() if self._old[o].leaf)
        return [n for n, o in tasks if self._is_own(o) or self._is_retitled(n)]

    @cached_property
    def question(self) -> Question | None:
        return self._about_plan() or self._about_section() or self._about_heading()

    @property
    def certain_pairs(self) -> dict[int, int]:
        if self.is_another_plan:
            return {}
        doubted = self.question.items if self.question else frozenset()
        return {n: o for n, o in self.pairs.items() if n not in doubted}

    def notes(self) -> list[Note]:
        """Tell of each heading that keeps finished work though its words have little to do with the old ones."""
        found = []
        for o, n in self._renamed_beyond_recognition:
            taken = f'{self._quoted(n)} is taken for "{excerpt(self.origins[o].title)}" ({self.stored[o].id})'
            advice = "so its finished tasks stay finished. If it is other work, reopen each with jetpack retry"
            found.append(Note(self._plan.items[n].line, f"{taken} renamed, {advice}"))
        return found

    @cached_property
    def _renamed_beyond_recognition(self) -> list[tuple[int, int]]:
        renamed = ((o, n) for o, n in self._matching.renamed if n in self.pairs)
        return [(o, n) for o, n in renamed if not is_extended(self._old[o].title, self._new[n].title)]

    def _is_own(self, o: int) -> bool:
        """Whether a task says what its work is, or stands with only routine tasks under a heading that does."""
        task = self._old[o]
        if not is_routine(task.title):
            return True
        if task.parent is None or task.parent in self._with_own_tasks:
            return False
        heading = self.origins[task.parent].title
        return heading != self._name and not is_routine(heading)

    @cached_property
    def _with_own_tasks(self) -> set[int | None]:
        return {it.parent for it in self._old if it.leaf and not it.removed and not is_routine(it.title)}

    @cached_property
    def _name(self) -> str:
        return Origin.load(self._root.origin).title

    def _is_retitled(self, n: int) -> bool:
        """Whether nothing but its id ties a task to the old one."""
        was, now = self._old[self.pairs[n]], self._new[n]
        return bool(now.key) and was.title != now.title and not is_similar(was.title, now.title)

    @cached_property
    def _heirs(self) -> list[int]:
        """The tasks that are open in the text, and that no agent would be given if it is an edit."""
        found = []
        for n, o in self.pairs.items():
            status = self.stored[o].status
            comes_back = status == "dropped" and self._old[o].removed
            if self._new[n].leaf and not self._new[n].done and status in (*CLOSED, *HELD) and not comes_back:
                found.append(n)
        return sorted(found)

    def _about_plan(self) -> Question | None:
        if not self._heirs:
            return None
        if self._is_rewritten() or self._is_retitled_whole() or self._has_another_name() or self._is_refilled():
            why = f"this may be another plan, not an edit of {self._root.id}. As an edit"
            doubted = (n for n in self._heirs if self.is_closed or self._says_little(n))
            return Question("plan", self._would_count(why, self._heirs), frozenset(doubted))
        return None

    def _says_little(self, n: int) -> bool:
        return is_routine(self._new[n].title) or self._is_retitled(n)

    def _is_rewritten(self) -> bool:
        """Whether so much finished work gave way to new work that what is left may be chance."""
        if not (self._added and self.gone):
            return False
        lost = [o for o in self.gone if self._is_own(o)]
        finished = [o for o in lost if self._old[o].done]
        if not self.shared:
            return bool(finished) or len(lost) > 1
        if any(self._new[n].key and self._new[n].key == self._old[self.pairs[n]].key for n in self.shared):
            return False
        if not self.is_closed:
            goes_on = any(self.stored[self.pairs[n]].status not in CLOSED for n in self.shared)
            return not goes_on and len(finished) >= max(2, len(self.shared))
        if not lost:
            return False
        was_ticked = any(self.origins[self.pairs[n]].done for n in self._heirs)
        if min(len(lost), len(self._added)) > 1:
            # A template can have more tasks than the plan that fills it in.
            return was_ticked or MOST_SHARED_FOR_EACH_LOST * len(lost) >= len(self.shared)
        changed = max(len(lost), len(self._added), 2 * len(self._without_successor(lost, self._added)))
        return was_ticked or changed >= max(2, len(self.shared))

    def _without_successor(self, lost: list[int], added: list[int]) -> list[int]:
        """The old tasks that no new one resembles."""
        if len(lost) > MOST_COMPARED:
            return lost
        titles = [self._new[n].title for n in added[:MOST_COMPARED]]
        return [o for o in lost if not any(is_similar(self._old[o].title, title) for title in titles)]

    def _is_retitled_whole(self) -> bool:
        """Two plans may both call their tasks 1, 2 and 3."""
        retitled = [n for n in self._heirs if self._is_retitled(n)]
        return len(retitled) > 1 and 2 * len(retitled) > len(self.shared)

    def _has_another_name(self) -> bool:
        """As when last month's checklist is used again."""
        name = self._plan.name
        if not (self.is_closed and name) or name == self._name:
            return False
        return is_next_in_series(self._name, name) or not (self.shared or is_extended(self._name, name))

    def _is_refilled(self) -> bool:
        """Whether a finished plan has the same tasks, while all that said what they are about has changed."""
        if not self.is_closed:
            return False
        if not self.shared:
            return bool(self._added) or any(self._new[n].text != self._old[self.pairs[n]].text for n in self._heirs)
        headings = {n for _, n in self._renamed_beyond_recognition}
        return bool(headings) and all(self._is_under(n, headings) for n in self.shared)

    def _is_under(self, n: int, headings: set[int]) -> bool:
        parent = self._new[n].parent
        return parent is not None and (parent in headings or self._is_under(parent, headings))

    def _about_section(self) -> Question | None:
        """Find finished routine tasks under a heading whose own tasks have all given way to others."""
        if not self._added:
            return None
        routine = [n for n in self._heirs if is_routine(self._new[n].title) and not self._new[n].key]
        added = self._by_parent(n for n in self._added if not is_routine(self._new[n].title))
        shared = self._by_parent(self.shared)
        lost = defaultdict(list)
        for o in self.gone:
            if self._old[o].done and not is_routine(self._old[o].title):
                lost[self._old[o].parent].append(o)
        doubted = []
        for n in routine:
            was, parent = self._old[self.pairs[n]], self._new[n].parent
            # A task that left the file long ago is not put back merely because later work needs tests too.
            is_from_the_past = was.removed and not any(self._old[self.pairs[it]].removed for it in shared[parent])
            if added[parent] and (is_from_the_past or (lost[was.parent] and not shared[parent])):
                doubted.append(n)
        if not doubted:
            return None
        return Question("tasks", self._would_count("beside new work", doubted), frozenset(doubted))

    def _by_parent(self, items: Iterable[int]) -> defaultdict[int | None, list[int]]:
        found = defaultdict(list)
        for n in items:
            found[self._new[n].parent].append(n)
        return found

    def _about_heading(self) -> Question | None:
        if not self._matching.unsure:
            return None
        o, n = self._matching.unsure[0]
        was = f'"{excerpt(self.origins[o].title)}" ({self.stored[o].id})'
        text = f"{self._quoted(n)} may be {was} renamed, and its finished tasks would be open again"
        return Question("heading", text, frozenset())

    def _would_count(self, opening: str, heirs: list[int]) -> str:
        more = f" and {len(heirs) - 1:,} more" if len(heirs) > 1 else ""
        state = {"completed": "done", "dropped": "dropped"}.get(self.stored[self.pairs[heirs[0]]].status, "under way")
        return f"{opening}, {self._quoted(heirs[0])}{more} would count as {state} already"

    def _quoted(self, n: int) -> str:
        return f'"{excerpt(self._plan.items[n].title)}"'
