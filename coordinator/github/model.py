"""What GitHub says about a pull request, as plain values."""

from enum import StrEnum
from typing import Literal, NamedTuple

PullState = Literal["open", "merged", "closed"]


class Result(StrEnum):
    """In the order in which they count, where a check has run more than once on a commit."""

    FAILED = "failed"
    PENDING = "pending"
    PASSED = "passed"
    HALTED = "halted"
    """It was cancelled, or waits for somebody's approval. No change of code mends that."""
    SKIPPED = "skipped"


class Merging(StrEnum):
    POSSIBLE = "possible"
    CONFLICTS = "conflicts"
    BEHIND = "behind"
    """The project merges only what is up to date with its base."""
    BLOCKED = "blocked"
    """By a rule of the project, such as one that asks for an approval."""
    UNKNOWN = "unknown"


class Check(NamedTuple):
    name: str
    result: Result
    workflow: str = ""
    link: str = ""
    description: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.workflow} / {self.name}" if self.workflow else self.name


class Comment(NamedTuple):
    id: str
    author: str | None
    """None if the account has been deleted."""
    body: str
    url: str = ""
    is_mine: bool = False
    """Whether the user who is logged in wrote it."""


class Review(NamedTuple):
    comment: Comment
    state: str
    """APPROVED, CHANGES_REQUESTED, COMMENTED or DISMISSED."""


class Thread(NamedTuple):
    id: str
    path: str
    comments: tuple[Comment, ...]
    lines: tuple[int, int] | None = None
    """The first and the last. None if it is about the whole file."""
    is_resolved: bool = False
    is_outdated: bool = False
    """The code has changed since, and `lines` are where it was."""
    hunk: str = ""
    is_cut: bool = False
    """Its oldest comments were not read."""


class Overview(NamedTuple):
    state: PullState
    head: str
    merging: Merging = Merging.POSSIBLE
    reviews: tuple[Review, ...] = ()
    comments: tuple[Comment, ...] = ()
    """Those of the conversation, which are in no thread."""
