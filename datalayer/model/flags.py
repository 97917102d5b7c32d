"""Things about a task's work that a person should look at, though they do not stop it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from datalayer.model.validation import NOT_TEXT

MOST_NAMED = 10


class Flag(NamedTuple):
    kind: str
    why: str
    paths: tuple[str, ...] = ()
    """The files, branches or folders that it is about."""

    @property
    def detail(self) -> str:
        text = f"{named(self.paths)}: {self.why}" if self.paths else self.why
        return re.sub(NOT_TEXT, "\ufffd", text)


def named(paths: Sequence[str]) -> str:
    listed = ", ".join(paths[:MOST_NAMED])
    if len(paths) > MOST_NAMED:
        return f"{listed}, and {len(paths) - MOST_NAMED:,} more"
    return listed


def flags_for(kind: str, why: str, paths: Sequence[str]) -> list[Flag]:
    """One flag about these paths, or none if there are none."""
    return [Flag(kind, why, tuple(paths))] if paths else []
