"""What a look at a pull request has found and done, and how that is told."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from coordinator.delivery.following.rules import Checks
from coordinator.github.model import Check, Merging, Result
from datalayer import Task
from datalayer.model.flags import named

CHECK_WORDS = {Result.FAILED: "failing", Result.HALTED: "cancelled or not approved", Result.PENDING: "running"}
WHY_NO_WORK = {
    True: "not a review comment or a request for changes",
    False: "no write permission",
    None: "GitHub does not tell you who has write permission",
}
MERGING_WORDS = {Merging.CONFLICTS: "it conflicts with its base", Merging.BEHIND: "it is behind its base"}


class Shown(NamedTuple):
    """A comment that gives no work. It is never put in the store, which agents can read."""

    id: str
    author: str
    can_write: bool | None
    """None if GitHub will not say."""
    place: str | None
    body: str
    url: str

    @property
    def heading(self) -> str:
        return f"Not acted on: {self.author}{f' at {self.place}' if self.place else ''} ({WHY_NO_WORK[self.can_write]})"


class Look(NamedTuple):
    url: str
    state: Literal["open", "merged", "closed"]
    head: str
    merging: Merging
    standing: Checks
    checks: list[Check]
    expects_checks: bool
    """If it has none, or lacks some: whether there is a sign that they will come."""
    added: list[Task]
    withdrawn: list[str]
    replied: list[str]
    open: list[str]
    """Its tasks that are not done yet."""
    undelivered: list[str]
    comments: list[Shown]
    requested_changes: list[str]
    """The reviewers whose last word that is."""
    problems: list[str]

    @property
    def needs_base(self) -> bool:
        return self.state == "open" and self.merging in MERGING_WORDS

    @property
    def has_work(self) -> bool:
        return self.state == "open" and bool(self.open or self.undelivered or self.needs_base)

    @property
    def is_green(self) -> bool:
        """With nothing left to answer."""
        return self.state == "open" and self.standing is Checks.GREEN and not any(self._obstacles())

    def _obstacles(self) -> Iterator[str]:
        for result, word in CHECK_WORDS.items():
            if names := [check.name for check in self.checks if check.result is result]:
                yield f"{word}: {named(names)}"
        if self.standing is Checks.PENDING and not self.checks:
            yield "GitHub does not show its last commit yet"
        if self.standing is Checks.MISSING:
            yield "a check that failed has not run again" if self.checks else "no check has reported"
        if self.needs_base:
            yield MERGING_WORDS[self.merging]
        if self.open:
            yield f"open: {named(self.open)}"
        if self.undelivered:
            yield f"not delivered yet: {named(self.undelivered)}"
        yield from self.problems

    @property
    def deeds(self) -> list[str]:
        dropped = [f"Dropped {id}, which the pull request no longer asks for." for id in self.withdrawn]
        return [*dropped, *(f"Replied for {id}." for id in self.replied)]

    @property
    def summary(self) -> str:
        if self.state != "open":
            late = f". It lacks the work of {named(self.undelivered)}" if self.undelivered else ""
            return f"{self.url} is {'merged' if self.state == 'merged' else 'closed, and was not merged'}{late}"
        if not self.is_green:
            return f"{self.url}: {'; '.join(self._obstacles())}"
        green = f"{self.url} is green, with nothing left to answer"
        if self.requested_changes:
            return f"{green}. It waits for another review by {named(self.requested_changes)}"
        if self.merging is Merging.BLOCKED:
            return f"{green}. GitHub wants more before a merge, such as an approval"
        return green
