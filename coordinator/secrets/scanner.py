"""Finds secrets in bytes, and masks them. It imports little, since every `jetpack done` uses it."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from coordinator.secrets.shapes import PLACEHOLDER, SHAPES

MASK = b"[masked]"
LONGEST = 8192
"""No secret on one line is longer."""
MARKS = [(mark.encode(), shape) for shape in SHAPES for mark in shape.marks.split()]
# Every token has a long word in it. A flood of output often has none, and this finds that out at once.
AS_WORDS = bytes(ord("w" if bytes([code]).isalnum() or code in b"_-+/." else " ") for code in range(256))
LONG_WORD = b"w" * 20
# A token begins a word, unless an escape, a colour or a percent code stands before it.
WORD_START = rb"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[\[\d]m)|(?<=%[0-9A-F]{2})"
KEY_MARK = b"PRIVATE KEY"
KEY_HEADER = rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Between the lines of a key there may be escapes, quotes and line numbers, and before the first some more headers.
KEY_GAP = 120
KEY_LINE = rb"(?s)(?:(?!-----).){0,%d}?(?<!\\)([A-Za-z0-9+/]{40,}=*)" % KEY_GAP
KEY_LAST_LINE = rb"(?s)(?:(?!-----).){0,20}?(?<!\\)([A-Za-z0-9+/]{4,}=*)[\W\dnr]{0,20}(?:-----END|\Z)"
TELLING_LINE = 2
"""The lines before this one can be the same in different keys."""


class Found(NamedTuple):
    start: int
    end: int
    what: str
    is_certain: bool = True


class Scanner:
    def __init__(self, known: Mapping[str, str]) -> None:
        """`known` has values, each with what to call it."""
        self.known = dict(known)
        self._values = [(value.encode(errors="surrogateescape"), what) for value, what in known.items()]

    def find(self, data: bytes) -> list[Found]:
        """In order. They may overlap."""
        found = [*self._known_values(data), *_tokens(data)]
        for _, lines in _keys(data):
            telling = min(TELLING_LINE, len(lines) - 1)
            found += [Found(*line, "a private key", number == telling) for number, line in enumerate(lines)]
        return sorted(found, key=lambda it: it.start)

    def mask(self, data: bytes, start: int = 0, end: int | None = None) -> bytes:
        """`data[start:end]`, masked. What lies round it only helps to tell what is secret."""
        end = len(data) if end is None else end
        pieces = []
        done = start
        for found in self.find(data):
            if found.start >= end:
                break
            if found.start >= done:
                pieces += [data[done : found.start], MASK]
            done = max(done, found.end)
        return b"".join([*pieces, data[done:end]])

    def _known_values(self, data: bytes) -> Iterator[Found]:
        for value, what in self._values:
            start = data.find(value)
            while start >= 0:
                yield Found(start, start + len(value), what)
                start = data.find(value, start + len(value))


def _tokens(data: bytes) -> Iterator[Found]:
    if b"://" not in data and LONG_WORD not in data.translate(AS_WORDS):
        return
    for shape in dict.fromkeys(shape for mark, shape in MARKS if mark in data):
        for match in re.finditer(shape.pattern.encode(), data):
            group = match.lastindex or 0
            begins_word = group or re.compile(WORD_START).match(data, match.start())
            if begins_word and not re.search(PLACEHOLDER.encode(), match[group]):
                yield Found(*match.span(group), shape.what, shape.is_certain)


def _keys(data: bytes) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """For each private key, where it ends and where its lines are. A header alone, as in a parser, has no lines."""
    if KEY_MARK not in data:
        return
    for header in re.finditer(KEY_HEADER, data):
        lines = []
        end = header.end()
        while line := re.compile(KEY_LINE).match(data, end):
            lines.append(line.span(1))
            end = line.end()
        last = re.compile(KEY_LAST_LINE).match(data, end)
        if lines and last:
            lines.append(last.span(1))
        yield end, lines


def open_key(data: bytes) -> bytes:
    """If more lines of a private key may follow, a short text that ends in the same state. Otherwise nothing."""
    for end, lines in _keys(data):
        if len(data) - end <= KEY_GAP and b"-----" not in data[end:]:
            line = b"A" * 40 if lines else b""
            return b"-----BEGIN PRIVATE KEY-----" + line + b" " * max(len(data) - end, 1)
    return b""
