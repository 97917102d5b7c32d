"""The interface of a driver: it connects, runs statements, waits for changes and translates errors.

Statements name their arguments as `:name`, test membership of a list as `IN :name`, and use `{name}` for the few
fragments that differ between stores.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

Row = tuple[Any, ...]
Statement = tuple[str, Mapping[str, Any]]
Mode = Literal["read", "write", "shared"]
""" "write" takes the exclusive lock. Claims and completions are "shared", and run concurrently on a store that has a
shared lock. That is safe because they lock the one task that they read, change no edge or parent, and only decrement
counters, with relative updates. A claim that takes files is done again under the exclusive lock."""


class Rows(NamedTuple):
    """Rows to insert into one table."""

    table: str
    columns: Sequence[str]
    values: Iterable[Sequence[Any]]


class Driver(ABC):
    dialect: Literal["sqlite", "postgres"]
    name: str
    """Where the store is, without any secret."""
    missing = False
    """True while there is no such file, and an empty store in memory stands in for it."""
    has_shared_lock = False
    inserts_at_once = True
    """Whether `insert` may write immediately. If so, buffered statements must be sent before it is called."""
    poll_seconds = 0.05

    @abstractmethod
    def begin(self, mode: Mode) -> None:
        """Start a transaction, connecting first if need be."""

    @abstractmethod
    def send(self, statements: Sequence[Statement]) -> list[Row]:
        """Run statements until one fails, and return the rows of the last."""

    @abstractmethod
    def insert(self, rows: Rows) -> list[Statement]:
        """Insert the rows, or return statements that do."""

    @abstractmethod
    def commit(self, statements: Sequence[Statement], *, wake: bool) -> None:
        """Run the last statements and commit. `wake` says that waiting agents may have something to do."""

    @abstractmethod
    def rollback(self) -> None:
        """End the transaction if there is one. Never fails."""

    @abstractmethod
    def version(self) -> int:
        """The format of the store, or 0 if it has no tables yet."""

    @abstractmethod
    def set_version(self, version: int) -> list[Statement]: ...

    @abstractmethod
    def containing(self, word: str) -> str:
        """The pattern for `{matches}` that finds `word` anywhere, in any letter case."""

    @abstractmethod
    def close(self) -> None: ...

    def gather(self, statements: Sequence[Statement], wanted: Sequence[int]) -> list[list[Row]]:
        """Run the statements, and return the rows of those at the `wanted` positions, which must end with the last."""
        return [self.send(statements[start + 1 : end + 1]) for start, end in pairwise((-1, *wanted))]

    def find(self, *, create: bool) -> bool:
        """Switch from a `missing` store's stand-in to the real one, if that now exists or is to be created."""
        raise NotImplementedError

    def damage(self) -> list[str]:
        """Corruption in the underlying storage. Only the file driver checks for it."""
        return []

    def back_up(self, version: int) -> None:  # noqa: B027 - only a local file is backed up
        """Keep a copy of the store, which is locked for writing and about to be migrated from `version`."""

    def stage(self, tables: Sequence[Rows]) -> list[str]:
        """Upload rows to staging tables, and return the statements that copy them into place. See `stages`."""
        raise NotImplementedError

    def stages(self, row_count: int) -> bool:
        """Whether so many rows are too many to upload inside one transaction."""
        return False

    def pause(self, seconds: float) -> None:
        """Return when something may have changed, and after `seconds` at the latest."""
        time.sleep(min(seconds, self.poll_seconds))


def letter_cases(word: str, literal: Callable[[str], str]) -> str:
    """A pattern for `word` that lists both cases of each letter, because stores fold the case of ASCII at most."""
    spellings = ({case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1} for letter in word)
    return "".join(f"[{''.join(sorted(cases))}]" if len(cases) > 1 else literal(*cases) for cases in spellings)
