"""Tells a title that was reworded from one that names other work."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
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
    add all and build check commit deploy design docs document documentation e2e fix integration it lint merge readme
    refactor release review run ship test unit update verify write
"""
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
    return set(gist(title)).issubset(gist(_ROUTINE))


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
