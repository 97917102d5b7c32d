"""What loose sentences say about order: that one thing comes before another, or that some may run together."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from planloader.items.draft import Draft
from planloader.order.references import References
from planloader.syntax.inline import undecorate

_CLAUSE_END = re.compile(r"[;—]|\.\s|\s[-–]\s(?!\w{0,8}\d)|\bbut\b")
_DENIAL = re.compile(r"\b(?:no|not|none|never|cannot|without|unless)\b|n't", re.I)
_HEDGE = re.compile(rf"{_DENIAL.pattern}|\b(?:may|might|optional|independent|parallel)", re.I)
_THEN = re.compile(r"→|-+>|\b(?:before|blocks?|then)\b", re.I)
_TOGETHER = r"(?:in parallel|concurrently|simultaneously|in any order|in either order|at the same time|side by side)"
_RUN_TOGETHER = re.compile(
    rf"(?:{_TOGETHER}|\bparallel(?:i[sz]\w++|(?=\swith))|(?<=run )together|(?<=done )together)"
    r"(?:\swith:?\s(?P<others>[^()]*+))?|\bare (?:independent|parallel)\b(?! of (?!each|one))"
    r"|^\W*+(?:(?:can )?run )?(?:in )?parallel(?: group| tasks)?(?: \w)?:(?P<listed>[^:(]*+)",
    re.I,
)
_ABOUT_PARALLEL = re.compile("arallel|independent|concurrent|simultaneous|together|order|same time|side by side")
_CONDITION = re.compile(r"^.*:|\b(?:after|once|when|within|in|from|on|of|for)\b[^,]*+,?|\([^()]*+\)", re.I)
_UNCLEAR = re.compile(r"→|->|\[P\]|\b(?:marked|not|cannot|never|no|then|before|except)\b|n't", re.I)
_ABOUT_THE_LIST = re.compile(
    r"\W*+(?:(?:all|any|of|the|these|following|below|tasks|items|steps)\s)++"
    rf"(?:(?:can|may)\s[a-z ]{{0,20}}(?:{_TOGETHER}|at any time)|are independent|do not depend on each other)"
    r"(?! with| of (?!each|one))",
    re.I,
)
_PARALLEL_TITLE = re.compile(r"\((?:all |can run )?(?:in )?parallel(?:i[sz]able)?\)", re.I)
_LONGEST_SENTENCE = 300


def sequences(text: str, references: References) -> Iterator[tuple[int, list[int]]]:
    """Each item and what it waits for, in "T1 before T2", "T1 blocks T2" or "T1 → T2, T3"."""
    if not _THEN.search(text):
        return
    for clause in _CLAUSE_END.split(text):
        if not _DENIAL.search(clause):
            stages = [references.mentioned(part, 0) for part in _THEN.split(clause)]
            for earlier, later in pairwise(stages):
                yield from ((waiter, earlier) for waiter in later)


def built_on(text: str, subject: int, references: References) -> list[int]:
    """What a line about one item's dependencies mentions without denying it, as in "extends the form of US1"."""
    clauses = (_THEN.split(clause)[0] for clause in _CLAUSE_END.split(text) if not _HEDGE.search(clause))
    return [index for clause in clauses for index in references.mentioned(clause, subject)]


def parallel_items(draft: Draft, references: References) -> dict[int, set[int]]:
    """The lines that let each item run beside others, as "T2 and T3 can run in parallel" does."""
    outline = draft.outline
    together = defaultdict(set)
    for line, text in enumerate(outline.lines):
        if _ABOUT_PARALLEL.search(text) and line not in outline.literal:
            holder = bisect_right(draft.items, line + 1, key=attrgetter("line")) - 1
            is_inside = holder >= 0 and line < draft.nodes[holder].end
            for clause in _CLAUSE_END.split(undecorate(text[:_LONGEST_SENTENCE])):
                for index in _run_together(clause, holder if is_inside else None, references):
                    together[index].add(line)
    return dict(together)


def independent_groups(draft: Draft) -> set[int | None]:
    """The groups whose title or introduction lets all their items run in any order."""
    any_order: set[int | None] = set()
    for index, (item, node) in enumerate(zip(draft.items, draft.nodes, strict=True)):
        if item.kind != "task" and node.kind == "heading" and node.children:
            introduction = " ".join(draft.outline.lines[node.body : node.children[0].start])[: 4 * _LONGEST_SENTENCE]
            if _PARALLEL_TITLE.search(item.title) or any(map(_ABOUT_THE_LIST.match, introduction.split(". "))):
                any_order.add(index)
    return any_order


def _run_together(clause: str, holder: int | None, references: References) -> list[int]:
    """The items that a clause allows to run in parallel.

    `holder` is the item whose text has the clause. It is the subject if the clause names none.
    """
    said = _RUN_TOGETHER.search(clause)
    if not said or _UNCLEAR.search(clause[: said.end()]):
        return []
    near = holder or 0
    subjects = references.mentioned(_CONDITION.sub(" ", said["listed"] or clause[: said.start()]), near, last_list=True)
    if said["others"] is None:
        return subjects if len(subjects) > 1 else []
    others = references.mentioned(_CONDITION.sub(" ", said["others"]), near)
    if not subjects and holder is not None:
        subjects = [holder]
    # In "T1-T3 can run in parallel with T4-T6", each side may still be a sequence.
    return subjects + others if len(subjects) == len(others) == 1 else []
