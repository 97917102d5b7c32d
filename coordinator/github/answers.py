"""Reads gh's JSON. A value that is missing, or is not of the kind that is asked for, is a `GhError`."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from coordinator.git import inert
from coordinator.github.errors import GhError
from datalayer.model.validation import MAX_NUMBER, NOT_TEXT

WORD = re.compile(r"[!-~]+")


class Answer:
    """A JSON value. Only `get` gives a null one, which has no items, and whose text is empty."""

    def __init__(self, value: Any, name: str) -> None:
        self._value = value
        self._name = name

    def __getitem__(self, name: str) -> "Answer":
        return _given(self._as(dict, "an object").get(name), name)

    def get(self, name: str) -> "Answer":
        return Answer(self._as(dict, "an object").get(name), name)

    def __contains__(self, name: str) -> bool:
        return name in self._as(dict, "an object")

    def __iter__(self) -> Iterator["Answer"]:
        """GitHub gives null for an item that the user may not see, and that is left out."""
        return (Answer(it, f"an item of {self._name}") for it in self._as(list, "a list") if it is not None)

    def __bool__(self) -> bool:
        return bool(self._value)

    @property
    def text(self) -> str:
        return re.sub(NOT_TEXT, "\ufffd", self._as(str, "text"))

    @property
    def word(self) -> str:
        """An id, a state or an address, which may be stored, shown and given to gh as it is."""
        if not WORD.fullmatch(self.text):
            self.refuse("one word")
        return self.text

    @property
    def number(self) -> int:
        number: int = self._as(int, "a number")
        if not 0 <= number <= MAX_NUMBER:
            self.refuse("a count")
        return number

    def refuse(self, wanted: str) -> NoReturn:
        raise GhError(f"gh's JSON cannot be read, since {self._name} is not {wanted}. Try a newer gh")

    def _as(self, kind: type, wanted: str) -> Any:
        if self._value is None:
            return kind()
        if type(self._value) is not kind:
            self.refuse(wanted)
        return self._value


def _given(value: Any, name: str) -> Answer:
    answer = Answer(value, name)
    if value is None:
        answer.refuse("given")
    return answer


def parse(text: str) -> list[Answer]:
    """The JSON values that follow one another in `text`. There is at least one."""
    decoder = json.JSONDecoder()
    answers: list[Answer] = []
    text = text.strip()
    place = 0
    while place < len(text) or not answers:
        try:
            value, place = decoder.raw_decode(text, place)
        except (ValueError, RecursionError):
            raise GhError(f"gh did not answer with JSON: {inert.visible(text[place:])[:200]!r}") from None
        answers.append(_given(value, "its answer"))
        while text[place : place + 1].isspace():
            place += 1
    return answers
