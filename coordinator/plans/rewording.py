"""Tells a title that was reworded from one that names other work."""

import re
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import pairwise, product

# Symbols are words, so that "C" is not "C++". The punctuation of a sentence is not.
_WORD = re.compile(r"\w++(?:\.\d++)*+|[^\w\s.,:;!?'’\"“”`*/()\[\]–—-]")
_ASIDE = re.compile(r"\s\([^()]*+\)$")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|(?<!s)s|e)$")
_ARTICLES = {"a", "an", "the"}
_SYNONYMS = {"create": "add", "implement": "add"}
_OPENS_A_DETAIL = "at by for from in into of on per so to using via when with"
_ASKS_FOR_MORE = "again also and but except instead no non not or plus too without"
_ROUTINE = """
    acceptance accordingly add all and any are automated bug build bump cases change changelog check checkpoint ci clean
    cleanup code commit confirm cover coverage create deploy deployment design do docs docstrings document documentation
    e2e edge end ensure everything existing failing feature final finalize finish fix for format formatter full green if
    implementation in integration is it its lint linter locally main make manual manually md merge needed new of open
    pass plan polish pr project push qa readme refactor regression release relevant review run set setup ship smoke
    step suite sure task test that them then this to todo typecheck unit up update validate verification verify version
    with work wrap write phase
"""
_ROUTINE_PHRASE = re.compile(
    r"(?i)(?:pull|merge) request|release notes|error handling|type[ -]check|(?:phase|step) \d+|\+"
)
_SHORTEST_WITH_A_DETAIL = 3
_MOST_INSERTED = 2
# Two words are opposites if they differ only by such a pair of prefixes or suffixes, as "export" and "import" do.
_OPPOSITES = [
    pair.split("/")
    for pair in """
        ex/im en/de en/dis in/out in/de in/ex up/down on/off front/back pre/post /un /de /dis /re /a
        read/write reader/writer add/remove client/server start/stop send/receive open/close push/pull
        request/response create/delete backup/restore android/ios old/new
    """.split()  # noqa: SIM905
]


@lru_cache(maxsize=4096)
def gist(title: str) -> tuple[str, ...]:
    """A title's words, without what never changes the work: case, punctuation, articles and endings."""
    words = _WORD.findall(title.casefold().replace("&", " and ")) or [title]
    words[0] = _SYNONYMS.get(words[0], words[0])
    # The last word is never an article: in "Try plan A" it is a name.
    kept = [*(word for word in words[:-1] if word not in _ARTICLES), words[-1]]
    return tuple(_ENDING.sub("", word) for word in kept)


def is_reworded(old: str, new: str) -> bool:
    """Whether two titles plainly name the same work: one has a typo put right, or is the other with a detail."""
    short, long = sorted((old, new), key=lambda title: len(gist(title)))
    first, second = gist(short), gist(long)
    if len(first) == len(second):
        return all(one == other or _is_a_typo(one, other) for one, other in zip(first, second, strict=True))
    place = next((place for place, word in enumerate(first) if word != second[place]), len(first))
    end = place + len(second) - len(first)
    detail = second[place:end]
    if len(first) < _SHORTEST_WITH_A_DETAIL or not place or second[end:] != first[place:]:
        return False
    if any(word in gist(_ASKS_FOR_MORE) or not word.isalpha() for word in detail):
        return False
    # Words added at the end must be a phrase or an aside. "Add CSV export tests" is other work than "Add CSV export".
    if place == len(first):
        return detail[0] in gist(_OPENS_A_DETAIL) or gist(_ASIDE.sub("", long)) == first
    is_a_quality = set(gist(_OPENS_A_DETAIL)).isdisjoint((*detail, first[place]))
    return is_a_quality and len(detail) <= _MOST_INSERTED


def is_similar(old: str, new: str) -> bool:
    """Whether two titles share most of their words, and so may name the same work."""
    return SequenceMatcher(None, gist(old), gist(new)).ratio() > 0.5


def is_routine(title: str) -> bool:
    """Whether a title such as "Write tests" leaves it to its heading to say what the work is."""
    return _routine_words().issuperset(gist(_ROUTINE_PHRASE.sub(" it ", title)))


@cache
def _routine_words() -> frozenset[str]:
    return frozenset(gist(_ROUTINE))


def is_extended(old: str, new: str) -> bool:
    """Whether one heading has all the words of the other, as "Data export" has of "Export"."""
    before, after = set(gist(old)), set(gist(new))
    return before <= after or after <= before or is_reworded(old, new)


def is_next_in_series(old: str, new: str) -> bool:
    """Whether two names differ only in a number, as "Release 1.2" and "Release 1.3" do."""
    return gist(old) != gist(new) and gist(re.sub(r"\d+", "0", old)) == gist(re.sub(r"\d+", "0", new))


def are_opposed(old: str, new: str) -> bool:
    """Whether a word gave way to its opposite, as "export" does to "import"."""
    before, after = (set(_WORD.findall(title.casefold())[:30]) for title in (old, new))
    for one, other in product(before - after, after - before):
        for first, second in (*_OPPOSITES, *map(reversed, _OPPOSITES)):
            if one.startswith(first) and other == second + one.removeprefix(first):
                return True
            if first and second and one.endswith(first) and other == one.removesuffix(first) + second:
                return True
    return False


def _is_a_typo(one: str, other: str) -> bool:
    """Two letters swapped, a letter doubled, or a vowel of a long word wrong. Any other letter makes another word."""
    if not (one.isalpha() and other.isalpha()) or one[0] != other[0]:
        return False
    swaps = (one[:place] + second + first + one[place + 2 :] for place, (first, second) in enumerate(pairwise(one)))
    if other in swaps:
        return True
    noise = r"(.)(?=\1)|(?<=..)[aeiou]" if min(len(one), len(other)) > 5 else r"(.)(?=\1)"
    return min(len(one), len(other)) > 3 and re.sub(noise, "", one) == re.sub(noise, "", other)
