"""Parts an edit to one file into what it does to the tests and what it does to the code."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

MOST_COMPARED = 5000
IsProduct = Callable[[str, bool], bool]
"""Whether a word that is added (True) or removed (False) only says what the product is built from."""


class Sides(NamedTuple):
    with_old_tests: str
    with_old_code: str


class Piece(NamedTuple):
    key: str
    """The same before and after an edit to the piece."""
    text: str
    is_test: bool


def part_pieces(old: Sequence[Piece], new: Sequence[Piece], is_product: IsProduct) -> Sides:
    found: list[Sides] = []
    for before, after in _paired(old, new, ("text", "key")):
        if before and after and (before.is_test or after.is_test):
            found.append(part_words(before.text, after.text, is_product))
            continue
        if before:
            found.append(Sides(before.text, "") if before.is_test else Sides("", before.text))
        if after:
            is_test = after.is_test and not _adds_only_product(after.text, is_product)
            found.append(Sides("", after.text) if is_test else Sides(after.text, ""))
    return _joined(found)


def _paired(
    old: Sequence[Piece], new: Sequence[Piece], by: Sequence[str]
) -> Iterator[tuple[Piece | None, Piece | None]]:
    """Pairs pieces that agree in the first of these fields, and what lies between them by the next."""
    if not by:
        yield from ((piece, None) for piece in old)
        yield from ((None, piece) for piece in new)
        return
    before, after = ([getattr(piece, by[0]) for piece in side] for side in (old, new))
    matcher = SequenceMatcher(None, before, after, autojunk=len(new) > MOST_COMPARED)
    for kind, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if kind == "equal":
            yield from zip(old[old_from:old_to], new[new_from:new_to], strict=True)
        else:
            yield from _paired(old[old_from:old_to], new[new_from:new_to], by[1:])


def _adds_only_product(text: str, is_product: IsProduct) -> bool:
    appended = re.fullmatch(r"\s*\w+\s*\+=(.*)", text, re.DOTALL)
    return bool(appended and all(is_product(word, True) for word in appended[1].split()))


def part_words(old: str, new: str, is_product: IsProduct) -> Sides:
    """For text that is about tests. A source file or a library that it gains or loses is still the code's."""
    before, after = _words(old), _words(new)
    if old == new or len(before) + len(after) > MOST_COMPARED:
        return Sides(old, new)
    found: list[Sides] = []
    moves_product = False
    matcher = SequenceMatcher(None, [it.strip() for it in before], [it.strip() for it in after], autojunk=False)
    for kind, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        removed, added = before[old_from:old_to], after[new_from:new_to]
        edited = [(word.strip(), False) for word in removed] + [(word.strip(), True) for word in added]
        is_code = [is_product(*it) for it in edited if it[0] not in ("\\", ",", "")]
        # In `--ignore src/broken.py` the file belongs to the option.
        has_option = any(word.startswith("-") and not is_product(word, is_added) for word, is_added in edited)
        if kind == "equal" or not any(is_code) or has_option:
            found.append(Sides("".join(removed), "".join(added)))
            continue
        moves_product = True
        if all(is_code):
            found.append(Sides("".join(added), "".join(removed)))
        elif any("\n" in word for word in (*removed, *added)):
            found.append(Sides("".join(removed), "".join(added)))
        else:
            found += [Sides("", it) if is_product(it.strip(), False) else Sides(it, "") for it in removed]
            found += [Sides(it, "") if is_product(it.strip(), True) else Sides("", it) for it in added]
    return _joined(found) if moves_product else Sides(old, new)


def _words(text: str) -> list[str]:
    """Each with the space before it, so that they add up to the text."""
    return re.findall(r"""\s*(?:[^\s(),'"\[\]]+|\S)|\s+""", text)


def _joined(found: Sequence[Sides]) -> Sides:
    return Sides("".join(it.with_old_tests for it in found), "".join(it.with_old_code for it in found))
