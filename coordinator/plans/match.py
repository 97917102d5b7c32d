"""Matches the items of an edited plan file to the stored items.

Items are matched by the author's id first, then by title and parent, then by title alone where that is unambiguous. An
item whose title changed is the same if it was plainly reworded, or is a group that kept its contents. A title that is
merely similar matches only if a wrong match would do no harm: the task is untouched, or is done in both versions.
A heading whose tasks have titles that recur elsewhere is known by its place.

In this file, `o` is an index into the old items and `n` is one into the new.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import product
from typing import NamedTuple

from coordinator.plans.origins import Origin, checksum, full_id
from coordinator.plans.rewording import are_opposed, gist, is_extended, is_reworded, is_routine, is_similar
from datalayer.registries.sources import Loaded
from planloader import Plan
from planloader.syntax.markers import split_markers


class Candidate(NamedTuple):
    """What one item of either version can be recognised by."""

    title: str
    parent: int | None
    key: str | None
    number: str | None
    text: int
    leaf: bool
    done: bool
    removed: bool = False
    untouched: bool = False
    """Nobody holds it or has finished it."""


class Matching(NamedTuple):
    old: list[Candidate]
    new: list[Candidate]
    pairs: dict[int, int]
    """For each new item that was loaded before, its position among the old."""
    renamed: list[tuple[int, int]]
    """Old and new headings with finished tasks that were matched by nothing but their place and their tasks' titles."""
    unsure: list[tuple[int, int]]
    """Old and new headings with finished tasks that were not matched, though one may be the other renamed."""


KeyFunction = Callable[[int], Hashable]
MOST_COMPARISONS = 2_500


def match(stored: Sequence[Loaded], origins: Sequence[Origin], plan: Plan) -> Matching:
    position = {item.id: index for index, item in enumerate(stored)}
    old = [
        Candidate(
            _fold(was.title), position.get(full_id(was.parent, item.id)), was.key, was.number, was.description,
            was.leaf, item.status == "completed", was.removed, item.status in ("ready", "blocked", "pending"),
        )
        for item, was in zip(stored, origins, strict=True)
    ]  # fmt: skip
    new = [
        Candidate(
            _fold(it.title),
            it.parent,
            it.key,
            it.number,
            checksum(it.description),
            it.kind == "task",
            it.done,
        )
        for it in plan.items
    ]
    matcher = _Matcher(old, new)
    pairs = matcher.pairs()
    with_work_done = {it.parent for it in old if it.done}

    def can_be_a_task(o: int, n: int) -> bool:
        """Whether a group that has lost its children in the file is the same item as the task in its place.

        It is if it was once a task, or has the same id. It is not if it has finished children, which stay under it.
        """
        known = stored[o].leaf_status or (new[n].key and new[n].key == old[o].key)
        return bool(known) and o not in with_work_done and stored[o].status != "dropped"

    pairs = {n: o for n, o in pairs.items() if old[o].leaf or old[o].done or not new[n].leaf or can_be_a_task(o, n)}
    return Matching(old, new, pairs, matcher.at_stake(matcher.renamed), matcher.at_stake(matcher.unsure))


def _fold(title: str) -> str:
    if title.endswith("]"):  # The version that stored it may not have known a marker.
        title = split_markers(title).text
    return " ".join(title.casefold().split())


class _Matcher:
    def __init__(self, old: list[Candidate], new: list[Candidate]) -> None:
        self.old, self.new = old, new
        self.old_of: dict[int, int] = {}
        self.new_of: dict[int, int] = {}
        self.renamed: set[tuple[int, int]] = set()
        self.unsure: set[tuple[int, int]] = set()

    def pairs(self) -> dict[int, int]:
        old, new = self.old, self.new
        present = [index for index, entry in enumerate(old) if not entry.removed]
        for candidates in (present, range(len(old))):
            self.pair_by(candidates, lambda o: old[o].key, lambda n: new[n].key)
        self.pair_in_place(present)

        old_titles = Counter(old[o].title for o in present)
        new_titles = Counter(entry.title for entry in new)
        unique = [o for o in present if old_titles[old[o].title] == new_titles[old[o].title] == 1]
        self.pair_by(unique, lambda o: old[o].title, lambda n: new[n].title)
        self.pair_renamed_groups()
        self.pair_in_place(present)

        # A repeated title, such as "Write tests", has moved only if both groups are in both versions.
        # Otherwise a new group's task would inherit the completion of a deleted group's.
        self.pair_by(
            (o for o in present if old[o].parent is None or old[o].parent in self.new_of),
            lambda o: old[o].title,
            lambda n: new[n].title if new[n].parent is None or new[n].parent in self.old_of else None,
        )
        self.pair_in_place(range(len(old)))

        # The children of a group can be compared only once the group is matched.
        while True:
            matched_a_group = self.pair_reworded(present, lambda o, n: is_reworded(old[o].title, new[n].title))
            if not matched_a_group:
                matched_a_group = self.pair_renamed_in_place(present)
            if not matched_a_group:
                break
            self.pair_in_place(present)
        self.pair_reworded(present, self.is_likely_the_same)
        self.unpair_other_work()
        return self.old_of

    def pair_renamed_in_place(self, candidates: list[int]) -> bool:
        """Match the headings that their tasks do not give away, since other headings have tasks of the same titles.

        Returns whether it found any.
        """
        old, new = self.old, self.new
        olds = _grouped((o for o in candidates if not old[o].leaf and o not in self.new_of), lambda o: old[o].parent)
        news = _grouped((n for n, it in enumerate(new) if not it.leaf and n not in self.old_of), self.old_parent)
        before = len(self.old_of)
        for parent in olds.keys() & news.keys():
            if len(olds[parent]) * len(news[parent]) > MOST_COMPARISONS:
                continue
            alike = [(o, n) for o, n in product(olds[parent], news[parent]) if self.has_same_tasks(o, n)]
            self.pair_unrivalled([(o, n) for o, n in alike if is_extended(old[o].title, new[n].title)])
            in_place = [(o, n) for o, n in self.unmatched(alike) if self.has_same_place(o, n)]
            self.pair_unrivalled([(o, n) for o, n in in_place if _share_a_word(old[o].title, new[n].title)])
            plain = [(o, n) for o, n in self.unmatched(in_place) if self.is_renamed(o, n)]
            self.pair_unrivalled(plain)
            # Several neighbours that were renamed at once keep their order.
            rivals = self.unmatched(plain)
            was, now = sorted({o for o, _ in rivals}), sorted({n for _, n in rivals})
            if len(was) == len(now):
                self.pair_unrivalled([pair for pair in zip(was, now, strict=True) if pair in rivals])
            self.renamed.update((o, n) for o, n in in_place if self.old_of.get(n) == o)
            self.unsure.update(self.unmatched(in_place))
        self.unsure = set(self.unmatched(self.unsure))
        return len(self.old_of) > before

    def unmatched(self, pairs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        return [(o, n) for o, n in pairs if o not in self.new_of and n not in self.old_of]

    def pair_unrivalled(self, alike: list[tuple[int, int]]) -> None:
        """Match the items that resemble only each other."""
        of_old, of_new = Counter(o for o, _ in alike), Counter(n for _, n in alike)
        for o, n in alike:
            if of_old[o] == of_new[n] == 1:
                self.pair_in_order([o], [n])

    @cached_property
    def old_tasks(self) -> dict[int, list[Candidate]]:
        return _tasks_under(self.old)

    @cached_property
    def new_tasks(self) -> dict[int, list[Candidate]]:
        return _tasks_under(self.new)

    @cached_property
    def siblings(self) -> tuple[dict[Hashable, list[int]], dict[Hashable, list[int]]]:
        """The children of each old item, and those of each new one."""
        present = (o for o, entry in enumerate(self.old) if not entry.removed)
        olds = _grouped(present, lambda o: self.old[o].parent)
        return olds, _grouped(range(len(self.new)), lambda n: self.new[n].parent)

    def has_same_tasks(self, o: int, n: int) -> bool:
        """Whether a heading has the tasks of an old one. It may have gained some or lost some, but not both."""
        was, now = self.old[o], self.new[n]
        if (was.key and now.key and was.key != now.key) or are_opposed(was.title, now.title):
            return False
        before, after = ({gist(task.title) for task in tasks} for tasks in (self.old_tasks[o], self.new_tasks[n]))
        return bool(before and after) and (before <= after or after <= before)

    def has_same_place(self, o: int, n: int) -> bool:
        """Whether the nearest matched sibling before them is the same, or the nearest after them."""
        old_siblings, new_siblings = self.siblings
        was = [it for it in old_siblings[self.old[o].parent] if it == o or it in self.new_of]
        now = [o if it == n else self.old_of.get(it) for it in new_siblings[self.new[n].parent]]
        neighbours = []
        for row in (was, [it for it in now if it is not None]):
            padded = [None, *row, None]
            place = padded.index(o)
            neighbours.append((padded[place - 1], padded[place + 1]))
        return any(one == other for one, other in zip(*neighbours, strict=True))

    def is_renamed(self, o: int, n: int) -> bool:
        """For a heading in the place of an old one, with the same tasks: whether nothing says that it is other work."""
        before, after = ({(task.title, task.text) for task in it} for it in (self.old_tasks[o], self.new_tasks[n]))
        if before == after:
            return self.old[o].text == self.new[n].text
        return any(not is_routine(title) for title, _ in before & after)

    def at_stake(self, headings: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """Those pairs of headings whose match decides whether a task that is open in the file is finished."""
        found = []
        for o, n in sorted(headings):
            finished = {task.title for task in self.old_tasks[o] if task.done}
            if any(task.title in finished and not task.done for task in self.new_tasks[n]):
                found.append((o, n))
        return found

    def is_likely_the_same(self, o: int, n: int) -> bool:
        was, now = self.old[o], self.new[n]
        return was.leaf and (was.untouched or (was.done and now.done)) and is_similar(was.title, now.title)

    def pair_reworded(self, candidates: list[int], is_same: Callable[[int, int], bool]) -> bool:
        """Match old and new siblings that resemble only each other. Returns whether a group was among them."""
        olds = _grouped((o for o in candidates if o not in self.new_of), lambda o: self.old[o].parent)
        news = _grouped((n for n in range(len(self.new)) if n not in self.old_of), self.old_parent)
        found = False
        for parent in olds.keys() & news.keys():
            if len(olds[parent]) * len(news[parent]) <= MOST_COMPARISONS:
                candidate_pairs: Iterable[tuple[int, int]] = product(olds[parent], news[parent])
            else:
                by_gist = {gist(self.old[o].title): o for o in olds[parent]}
                gists = ((gist(self.new[n].title), n) for n in news[parent])
                candidate_pairs = [(by_gist[key], n) for key, n in gists if key in by_gist]
            alike = [(o, n) for o, n in candidate_pairs if self.old[o].leaf == self.new[n].leaf and is_same(o, n)]
            self.pair_unrivalled(alike)
            if any(n in self.old_of and not self.new[n].leaf for _, n in alike):
                found = True
        return found

    def old_parent(self, n: int) -> int | None:
        parent = self.new[n].parent
        return None if parent is None else self.old_of.get(parent, -1)

    def unpair_other_work(self) -> None:
        """Undo the match of a task that was begun, if it now stands under a heading about other work.

        If "Export" is replaced by "Import", the new "Write tests" under it must not inherit the old one's progress.
        """
        old, new = self.old, self.new
        begun = [(n, o) for n, o in self.old_of.items() if old[o].leaf and not (old[o].untouched or new[n].done)]
        gone = {entry.title for entry in old if not entry.leaf} - {entry.title for entry in new if not entry.leaf}
        if not (begun and gone):
            return
        known_by_a_task = {old[o].parent for o in self.new_of if not is_routine(old[o].title)}

        @cache
        def is_other(was: int, now: int, routine: bool) -> bool:
            if old[was].title not in gone or (new[now].key and new[now].key == old[was].key):
                return False
            if are_opposed(old[was].title, new[now].title):
                return True
            return routine and was not in known_by_a_task and not self.settle_rename(was, now)

        for n, o in begun:
            if new[n].key and new[n].key == old[o].key:
                continue
            was, now = old[o].parent, new[n].parent
            while was is not None and now is not None:
                if is_other(was, now, was == old[o].parent and is_routine(old[o].title)):
                    self.old_of.pop(n, None)
                    if self.old_of.get(now) == was:
                        del self.old_of[now]
                was, now = old[was].parent, new[now].parent

    def settle_rename(self, o: int, n: int) -> bool:
        """Whether a heading that has only routine tasks of an old one is that heading. Records how sure that is."""
        if (o, n) in self.renamed or is_extended(self.old[o].title, self.new[n].title):
            return True
        if not (self.old_of.get(n) == o and self.has_same_tasks(o, n) and self.has_same_place(o, n)):
            return False
        is_renamed = self.is_renamed(o, n)
        if is_renamed:
            self.renamed.add((o, n))
        else:
            self.unsure.add((o, n))
        return is_renamed

    def pair_in_place(self, candidates: Iterable[int]) -> None:
        """Match items that have the same title and matching parents, from the top down."""
        old_siblings, new_siblings = defaultdict(list), defaultdict(list)
        for o in candidates:
            if o not in self.new_of:
                old_siblings[self.old[o].parent, self.old[o].title].append(o)
        for n, entry in enumerate(self.new):
            if n not in self.old_of:
                new_siblings[entry.parent, entry.title].append(n)
        for (parent, title), news in new_siblings.items():
            if parent is None or parent in self.old_of:
                self.pair_ambiguous(old_siblings[None if parent is None else self.old_of[parent], title], news)

    def pair_by(self, candidates: Iterable[int], old_key: KeyFunction, new_key: KeyFunction) -> None:
        olds = _grouped((o for o in candidates if o not in self.new_of), old_key)
        for key, news in _grouped((n for n in range(len(self.new)) if n not in self.old_of), new_key).items():
            if key is not None and key in olds:
                self.pair_ambiguous(olds[key], news)

    def pair_ambiguous(self, olds: list[int], news: list[int]) -> None:
        """Match items that look alike. Numbers are the last tie-breaker, because an insertion renumbers the rest."""
        for key in (_contents, _previous_title, _next_title, _number):
            if len(olds) * len(news) <= 1 or (len(olds) == len(news) and key is not _contents):
                break
            old_groups = _grouped(olds, partial(key, self.old))
            for value, alike in _grouped(news, partial(key, self.new)).items():
                if len(old_groups.get(value, ())) == len(alike):
                    self.pair_in_order(old_groups[value], alike)
            olds = [o for o in olds if o not in self.new_of]
            news = [n for n in news if n not in self.old_of]
        if len(olds) != len(news):
            olds = sorted(olds, key=lambda o: not self.old[o].done)
            news = sorted(news, key=lambda n: not self.new[n].done)
        self.pair_in_order(olds, news)

    def pair_in_order(self, olds: Iterable[int], news: Iterable[int]) -> None:
        """Record matches, in order. Every match is made here, and never between items with different ids in the
        file."""
        by_key: defaultdict[str | None, deque[int]] = defaultdict(deque)
        every = deque(olds)
        for o in every:
            by_key[self.old[o].key].append(o)
        for n in news:
            key = self.new[n].key
            queues = (by_key[key], by_key[None]) if key else (every,)
            found = self.pop_unmatched(queues)
            if found is not None:
                self.old_of[n] = found
                self.new_of[found] = n

    def pop_unmatched(self, queues: Iterable[deque[int]]) -> int | None:
        """Remove old items from the front of the queues until one has no match yet, and return that one."""
        for queue in queues:
            while queue:
                o = queue.popleft()
                if o not in self.new_of:
                    return o
        return None

    def pair_renamed_groups(self) -> None:
        """Match each unmatched group to the old group that most of its children came from, from the bottom up."""
        came_from: defaultdict[int | None, Counter[int | None]] = defaultdict(Counter)
        for n in reversed(range(len(self.new))):
            if n not in self.old_of and n in came_from:
                o = came_from[n].most_common(1)[0][0]
                if o is not None and o not in self.new_of:
                    self.pair_in_order([o], [n])
            if n in self.old_of:
                came_from[self.new[n].parent][self.old[self.old_of[n]].parent] += 1


def _grouped(indexes: Iterable[int], key: KeyFunction) -> dict[Hashable, list[int]]:
    groups = defaultdict(list)
    for index in indexes:
        groups[key(index)].append(index)
    return groups


def _tasks_under(entries: list[Candidate]) -> dict[int, list[Candidate]]:
    """The tasks in the file that are under each heading, at any depth."""
    found: defaultdict[int, list[Candidate]] = defaultdict(list)
    for task in entries:
        above = task.parent if task.leaf and not task.removed else None
        while above is not None:
            found[above].append(task)
            above = entries[above].parent
    return found


def _share_a_word(old: str, new: str) -> bool:
    return any(not is_routine(word) for word in set(old.split()) & set(new.split()))


def _contents(entries: list[Candidate], index: int) -> Hashable:
    """Its description, and for a group the title of its first child."""
    return entries[index].text, entries[index].leaf or _next_title(entries, index)


def _previous_title(entries: list[Candidate], index: int) -> Hashable:
    return entries[index - 1].title if index else None


def _next_title(entries: list[Candidate], index: int) -> Hashable:
    return entries[index + 1].title if index + 1 < len(entries) else None


def _number(entries: list[Candidate], index: int) -> Hashable:
    return entries[index].number
