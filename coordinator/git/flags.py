"""Things about a task's change that a person should look at, though they do not stop it."""

from collections.abc import Sequence
from typing import NamedTuple

MOST_NAMED = 10


class Flag(NamedTuple):
    kind: str
    detail: str


def named(paths: Sequence[str]) -> str:
    return ", ".join(paths[:MOST_NAMED]) + f", and {len(paths) - MOST_NAMED:,} more" * (len(paths) > MOST_NAMED)


def flags_for(kind: str, why: str, paths: Sequence[str]) -> list[Flag]:
    return [Flag(kind, f"{named(paths)}: {why}")] if paths else []
