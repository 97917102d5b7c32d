"""Reads an agent's JSON, in which any field may be missing or of another type than it was in the last version."""

import json
import re
from collections.abc import Iterator
from typing import Any

from coordinator.secrets.terminal import TERMINAL_CODES

LONGEST_OBJECT_LINES = 1000
# A store must be able to hold sums of these, and it keeps money in millionths.
LARGEST_NUMBER = 10**12
MOST_DOLLARS = 10**6
# Characters that a terminal would obey or a store would refuse.
NOT_PLAIN = re.compile(TERMINAL_CODES + r"|[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def plain(text: str) -> str:
    return NOT_PLAIN.sub("", text)


class Fields:
    """A JSON value. Looking up what is not there gives an empty one."""

    def __init__(self, value: Any = None) -> None:
        self.value = value

    def __getitem__(self, name: str) -> "Fields":
        return Fields(self.value.get(name) if isinstance(self.value, dict) else None)

    def __contains__(self, name: str) -> bool:
        return isinstance(self.value, dict) and name in self.value

    def __iter__(self) -> Iterator["Fields"]:
        """The items of a list, or the values of an object."""
        if isinstance(self.value, dict):
            return map(Fields, self.value.values())
        if isinstance(self.value, list):
            return map(Fields, self.value)
        return iter(())

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def text(self) -> str:
        return plain(self.value) if isinstance(self.value, str) else ""

    @property
    def message(self) -> str:
        """The words of a string, of an error object, or of a list of errors or text blocks."""
        parts = self if isinstance(self.value, list) else [self]
        return "\n".join(filter(None, (part.text or part["message"].text or part["text"].text for part in parts)))

    @property
    def number(self) -> float | None:
        return self.value if type(self.value) in (int, float) and 0 <= self.value < LARGEST_NUMBER else None

    @property
    def dollars(self) -> float | None:
        return self.number if (self.number or 0) < MOST_DOLLARS else None

    def count(self, *names: str) -> int | None:
        """The sum of those of these fields that are there."""
        numbers = [self[name].number for name in names]
        known = [number for number in numbers if number is not None]
        return int(sum(known)) if known else None


class JsonLines:
    """Sorts lines into JSON objects and other text. An object may span lines, and a line may hold a list of them."""

    def __init__(self) -> None:
        self.unfinished: list[str] = []

    def feed(self, line: str) -> list[Fields | str]:
        earlier: list[Fields | str] = []
        if line.startswith(("{", "[{")):
            earlier += self.unfinished  # A new object begins, so the lines before it were only text.
            self.unfinished = []
        elif not self.unfinished:
            return [line]
        lines = [*self.unfinished, line]
        self.unfinished = []
        text = "\n".join(lines).rstrip()
        try:
            value = json.JSONDecoder().raw_decode(text)[0]
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and error.pos >= len(text) and len(lines) < LONGEST_OBJECT_LINES:
                self.unfinished = lines
                return earlier
            return [*earlier, *lines]
        objects = value if isinstance(value, list) else [value]
        return [*earlier, *map(Fields, objects)]
