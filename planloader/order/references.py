"""Find the items that a reference names, in our own `[after: ...]` or in another tool's wording."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from planloader.items.draft import Draft
from planloader.syntax.inline import name_of, plain_title, undecorate
from planloader.syntax.labels import WORD, role_of, stem
from planloader.syntax.markers import split_list

_MOST_COMMAS_IN_TITLE = 20
_PADDING = re.compile(r"(?<![\d.])0+(?=\d)|(?<=[a-z])[-#](?=\d)")
_WITHOUT_PREFIX = re.compile(r"(?<=[A-Z\d]-)[A-Z]?\d[\d.]*+$")
_ASIDE = re.compile(r"\([^()]*+\)")
# A clause is cut here, as the rest often denies a dependency: "Phase 2; no dependency on US1".
_CLAUSE_END = re.compile(
    r"[;(—]|\s[-–]++\s(?!\w{0,8}\d)|\.(?:\s|$)|\b(?:no|not|but|blocks(?!:)|independent|parallel)\b", re.I
)
_SEPARATOR = re.compile(r"[,，、+&]|\band\b|<br ?/?>")
_ID = r"#?(?:[A-Za-z]\w{0,11}+[-.]){0,3}[A-Za-z]{0,8}+\d\w{0,8}+(?:[.-][A-Za-z]{0,8}+\d\w{0,8}+){0,8}+"
_MENTION = re.compile(
    rf"(?<![\w.-])(?<![^\d]/)(?:({WORD})s?\s?({_ID}|(?-i:[A-Z])\b)|({_ID}))"
    rf"(?:(?:\s?(?:[–…~]|\.\.\.?)\s?|\s(?:-|to|through)\s)(?:(?:{WORD})\s)?({_ID}))?",
    re.I,
)
_BETWEEN_IDS = re.compile(r"\W*+(?:and\b\W*+)?")
_NO_EDGE = re.compile(r"(?:related|discovered-from|parent-child)\s?:", re.I)
_NOTHING = re.compile(r"\W*+(?:(?:none|nothing|n/?a|nil|no\s(?:dependenc|deps)\w*+)\b(?!\son\b)|$)", re.I)
_ALL_STORIES = re.compile(r"\b(?:all|desired|every)\b.{0,30}\bstor(?:y|ies)\b|^user stories\b")
_ABOVE = re.compile(
    r"(?:all|everything)(?: (?:other )?(?:tasks|steps|phases))?(?: above)?"
    r"|(?:all )?(?:of )?(?:the )?(?:previous|prior|preceding|above|earlier)\b.*"
)
_JUST_ABOVE = re.compile(r"(?:the )?(?:previous|prior|preceding)(?: task| step| phase)?")
_STORIES = re.compile(r"stories(?= \d)", re.I)
_FILLER = re.compile(r"(?:(?:the|full|completion of|completed) )*+")


def says_none(clause: str) -> bool:
    return bool(_NOTHING.match(clause))


def _normal(number: str) -> str:
    """One spelling for T005, t5 and T-05."""
    return _PADDING.sub("", number.casefold().lstrip("#"))


def _title_key(title: str) -> str:
    return plain_title(title).casefold()


class References:
    """Looks up items by id, title or number. Each index is built on first use, as most plans need few of them."""

    def __init__(self, draft: Draft, keys: dict[str, int]) -> None:
        self.items = draft.items
        self.nodes = draft.nodes
        self.keys = keys

    @cached_property
    def _titles(self) -> dict[str, list[int]]:
        titles = defaultdict(list)
        for index, node in enumerate(self.nodes):
            for title in {node.label.title.casefold(), _title_key(node.label.text)}:
                titles[title].append(index)
        return dict(titles)

    @cached_property
    def _slugs(self) -> dict[str, int]:
        """Items by slug, such as "add-a-form". Beads files use slugs for issues that have no id yet."""
        return {name_of(item.title).replace(" ", "-"): index for index, item in enumerate(self.items)}

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        """Items by number ("t5", "1.2"), by role and number ("phase 3", "us 1"), and by short form ("~5" for T005)."""
        numbers = defaultdict(list)
        for index, node in enumerate(self.nodes):
            label = node.label
            names = set()
            if number := _normal(label.number or node.ordinal or ""):
                names.add(f"{label.role or 'plain'} {number}")
                if label.role in (None, "task", "step") or not number[0].isdigit():
                    names.add(number if label.number else f"~{number}")
                if label.role == "task" and not number[0].isdigit():
                    names.add("~" + number.rpartition("t")[2])
                short = None if number[0].isdigit() else _WITHOUT_PREFIX.search(label.number or "")
                if short:
                    names.add("~" + _normal(short[0]).removeprefix("t"))
            for name in names:
                numbers[name].append(index)
        for index in self._stories:
            numbers[f"us {_normal(self.nodes[index].label.story or '')}"].append(index)
        return dict(numbers)

    @cached_property
    def _group_names(self) -> dict[str, list[int]]:
        """Groups by each prefix of their title, so that "Polish" finds "Polish & Cross-Cutting Concerns"."""
        names = defaultdict(list)
        for index, item in enumerate(self.items):
            if item.kind != "task" and self.nodes[index].label.is_labelled:
                words = name_of(item.title).split()
                for count in range(len(words)):
                    names[" ".join(words[: count + 1])].append(index)
        return dict(names)

    @cached_property
    def _series(self) -> dict[tuple[str | None, str, int], list[int]]:
        series = defaultdict(list)
        for index in range(len(self.nodes)):
            series[self._series_of(index)].append(index)
        return series

    def _series_of(self, index: int) -> tuple[str | None, str, int]:
        node = self.nodes[index]
        number = node.label.number or node.ordinal
        if number:
            return node.label.role, stem(number), number.count(".")
        return None, str(self.items[index].parent), -1

    @cached_property
    def _stories(self) -> list[int]:
        """The user stories, without subheadings such as "Tests for User Story 1"."""
        told = {index for index, node in enumerate(self.nodes) if node.label.story}
        return sorted(index for index in told if self.items[index].parent not in told)

    def marked(self, value: str) -> Iterator[tuple[str, list[int]]]:
        """Each reference in an `[after: ...]`, with every item that it could mean."""
        parts = [plain_title(part) for part in split_list(value)]
        position = 0
        while position < len(parts):
            name, count = parts[position], 1
            if name.casefold() in self.keys:
                found = [self.keys[name.casefold()]]
            else:
                name, count, found = self._longest_title(parts[position : position + _MOST_COMMAS_IN_TITLE + 1])
            yield name, found or self._numbers.get(_normal(name), [])
            position += count

    @cached_property
    def _titles_by_parts(self) -> dict[tuple[str, ...], list[int]]:
        by_parts: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for title, indexes in self._titles.items():
            by_parts[tuple(split_list(title))] += indexes
        return dict(by_parts)

    def _longest_title(self, parts: list[str]) -> tuple[str, int, list[int]]:
        keys = tuple(map(str.casefold, parts))
        for count in range(len(parts), 0, -1):
            if found := self._titles_by_parts.get(keys[:count]):
                name = ", ".join(parts[:count])
                same_case = [index for index in found[:2] if self.items[index].title == name]
                return name, count, same_case if len(found) == 2 and same_case else found
        return parts[0], 1, self._titles.get(keys[0], [])

    def worded(self, clause: str, waiter: int, *, asides: bool = False) -> tuple[list[int], list[str]]:
        """The items that a clause in another tool's wording names, and the names that match no item.

        With `asides`, the clause is a list that goes on after a parenthesis: "T1 (schema), T2 (seed)".
        """
        clause = _STORIES.sub("story", undecorate(clause).replace("`", ""))
        if says_none(clause):
            return [], []
        if titled := self._titles.get(_title_key(clause)) or self._numbers.get(_normal(clause)):
            return [self._nearest(titled, waiter)], []
        clause = _CLAUSE_END.split(_ASIDE.sub("", clause) if asides else clause, maxsplit=1)[0]
        found: list[int] = []
        missing: list[str] = []
        word = None
        parts = (part.strip(" []_*").removeprefix("blocks:").strip() for part in _SEPARATOR.split(clause))
        for part in dict.fromkeys(parts):
            if _NO_EDGE.match(part) or says_none(part):
                continue
            whole = self._numbers.get(_normal(part)) if word is None else None
            if whole:
                found.append(self._nearest(whole, waiter))
                continue
            if "-" in part and part in self._slugs:
                found.append(self._slugs[part])
                continue
            mentions = list(_MENTION.finditer(part))
            if not mentions or _title_key(part) in self._titles:
                if named := self._named(part, waiter):
                    found += named
                else:
                    missing.append(part)
                if mentions:
                    word = mentions[0][1]
                continue
            for mention in mentions:
                word = mention[1] or (word if mention[3].isdigit() else None)
                if span := self._span(word, mention[2] or mention[3], mention[4], waiter):
                    found += span
                else:
                    missing.append(mention[0])
        return found, missing

    def mentioned(self, text: str, near: int, *, last_list: bool = False) -> list[int]:
        """The items whose ids occur in prose, or in its last list of ids. Bare numbers are ignored."""
        found: list[int] = []
        word, end = None, 0
        text = _STORIES.sub("story", text)
        for mention in _MENTION.finditer(text):
            if last_list and not _BETWEEN_IDS.fullmatch(text, end, mention.start()):
                found = []
            end = mention.end()
            number = mention[2] or mention[3]
            word = mention[1] or (word if number.isdigit() else None)
            if word or not number.isdigit():
                found += self._span(word, number, mention[4], near)
        return found

    def _named(self, text: str, waiter: int) -> list[int]:
        key = _title_key(text)
        if key in self.keys:
            return [self.keys[key]]
        if key in self._titles:
            return [self._nearest(self._titles[key], waiter)]
        name = name_of(text)
        if _ALL_STORIES.search(name):
            return self._stories
        if _ABOVE.fullmatch(name):
            series = self._series[self._series_of(waiter)]
            place = bisect_left(series, waiter)
            first = max(place - 1, 0) if _JUST_ABOVE.fullmatch(name) else 0
            return series[first:place]
        words = _FILLER.sub("", name, count=1).split()
        for count in range(len(words), 0, -1):
            groups = self._group_names.get(" ".join(words[:count]), [])
            if len(groups) == 1:
                return groups
        return []

    def _span(self, word: str | None, first: str, last: str | None, waiter: int) -> list[int]:
        """One item, or a range. A hyphen may be part of an id, so the whole is tried before its halves."""
        only = self.numbered(first, waiter, word) if last is None else None
        if only is not None:
            return [only]
        if last:
            ranges = [(first, last)]
        else:
            ranges = [(first[:cut], first[cut + 1 :]) for cut, character in enumerate(first) if character == "-"]
        for low, high in ranges:
            start = self.numbered(low, waiter, word)
            prefix = low.rstrip("0123456789") if high.isdigit() else ""
            end = self.numbered(prefix + high, waiter, word)
            if start is not None and end is not None:
                series = self._series[self._series_of(start)]
                return [start, *series[bisect_right(series, start) : bisect_left(series, end)], end]
        return []

    def numbered(self, number: str, waiter: int, word: str | None = None) -> int | None:
        number = _normal(number)
        role = word and role_of(word)
        if number.startswith("us") and number[2:].isdigit():
            names = [number, f"us {number[2:]}"]
        elif role in (None, "task", "step"):
            short = number.removeprefix("t")
            names = [number, f"~{short}", f"task {short}", f"{number}.0"]
            if role:
                names.insert(0, f"{role} {number}")
        else:
            names = [f"{role} {number}", f"us {number}" if role == "story" else f"plain {number}"]
        found = next((self._numbers[name] for name in names if name in self._numbers), None)
        return self._nearest(found, waiter) if found else None

    def _nearest(self, candidates: list[int], waiter: int) -> int:
        """Choose among items with the same number or title: a sibling of the waiter, or else the last one above it."""
        place = bisect_left(candidates, waiter)
        near = [index for index in candidates[max(place - 1, 0) : place + 2] if index != waiter] or [waiter]
        return next((index for index in near if self.items[index].parent == self.items[waiter].parent), near[0])
