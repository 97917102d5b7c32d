"""A change is what one attempt made of a repository. These are its records, and the rules that need no store."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from datalayer.model.records import Task

PERSON = "human"
"""The digest of a review that only a person can give. A person's approval meets every need for a review."""
NO_OUTPUT = "(no output)"
"""The result of a job that has said nothing."""
ONLY_MERGES = "it only merges other work"
"""Why a merge has no proof. Like prose, it needs none."""


class Kind(StrEnum):
    WORK = "work"
    REVERT = "revert"


class State(StrEnum):
    UNFINISHED = "unfinished"
    """An agent must go on with it: its job did not finish, or it was sent back."""
    PROPOSED = "proposed"
    APPROVED = "approved"
    REJECTED = "rejected"
    """It may be on the branch all the same, if it was rejected after it had landed."""
    LANDED = "landed"
    REPLACED = "replaced"
    """A later change of its task has taken its place."""
    TESTS_WAITING = "tests_waiting"
    """It has tests that were written first. Its task is complete, and it stays off the branch while they fail."""
    CARRIED = "carried"
    """Those tests have landed as part of another task's change."""


WAITING = (State.PROPOSED, State.APPROVED)


class Verdict(StrEnum):
    PROVED = "proved"
    """The old tests pass with the change, and the new ones or the task's own check fail without it."""
    UNPROVED = "unproved"
    TESTS_CHANGED = "tests_changed"
    """Tests that passed before fail with the change, or no longer run."""


class Size(NamedTuple):
    files: int
    added: int
    removed: int


class NeedKind(StrEnum):
    CHECK = "check"
    OWN_CHECK = "own_check"
    """That of a task, or of a group that the task ends."""
    TESTS = "tests"
    """Old tests on the new code, and new tests on the old code."""
    REVIEW = "review"


class Scope(StrEnum):
    PROJECT = "project"
    TASK = "task"


class Need(NamedTuple):
    """Something that must be shown before a change may land."""

    kind: NeedKind
    scope: Scope
    digest: str
    """Of a check's commands, or the name of a reviewer. The commands stay out of the store, where others could
    write one for this machine to run."""


class Evidence(NamedTuple):
    change: int
    need: Need
    tree: str | None
    """The files that a check ran on. A review is about the change itself, and has none."""
    passed: bool
    detail: str


class Change(NamedTuple):
    id: int
    task: str
    attempt: int
    name: str
    """It names the branch that keeps the change, and is in the trailer of the commit that lands it."""
    kind: Kind
    state: State
    branch: str
    """The integration branch that it was made for. It lands on no other. Format 1 left it empty."""
    base: str
    commit: str | None = None
    """None until its job has ended, and the same as `base` if it changes nothing. Both are empty where format 2 did
    not record them, and then git has them."""
    started_from: int | None = None
    """The earlier change of its task that its job went on from."""
    answers: str | None = None
    """The digest of the task's text, for as long as the change may count as the work that this text asks for."""
    result: str | None = None
    unresolved: tuple[str, ...] = ()
    """The files that were in conflict when its job began, and that the job left as they were."""
    needs: tuple[Need, ...] = ()
    landed_at: datetime | None = None
    landed_as: str | None = None
    """The commit that it added to the branch, if it added one."""
    reverted: bool = False
    size: Size | None = None
    verdict: Verdict | None = None
    shown: str | None = None
    """The verdict's reason, such as "3 new tests fail without it"."""
    parents: tuple[int, ...] = ()
    """The changes of other tasks that its job started on before they had landed. It lands only after them."""
    tests_first: bool = False
    """Its job has said that its tests are meant to fail, or they have had to wait."""
    carries: tuple[int, ...] = ()
    """The changes with waiting tests that its commit includes."""

    @property
    def has_files(self) -> bool:
        if self.commit is None:
            return False
        return not self.base or self.commit != self.base

    @property
    def is_on_branch(self) -> bool:
        return self.kind is Kind.WORK and self.landed_as is not None and not self.reverted

    @property
    def is_unlanded_work(self) -> bool:
        return self.kind is Kind.WORK and self.landed_at is None and self.state is not State.REPLACED


Footing = tuple[str, tuple[int, ...]]
"""A task, and the changes that it starts on before they have landed."""


def footing(task: Task, parents: Sequence[Change]) -> Footing:
    return task.id, tuple(parent.id for parent in parents)


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()[:16]


def text_digest(task: Task) -> str:
    return digest(task.title, task.description)


def own_check_of(item: Task) -> Need:
    return Need(NeedKind.OWN_CHECK, Scope.TASK, digest(item.id, item.check or ""))


def is_met(need: Need, evidence: Sequence[Evidence], tree: str | None = None) -> bool:
    """Whether the latest evidence for a need has passed. A check counts only for the `tree` that it ran on."""
    for found in reversed(evidence):
        if found.need.kind is need.kind and found.need.digest in (need.digest, PERSON) and found.tree in (None, tree):
            return found.passed
    return False


def on_branch(own: Sequence[Change]) -> list[Change]:
    """Of one task's changes, those that have landed and were not reverted, oldest first."""
    return [change for change in own if change.is_on_branch]


def rejected_on_branch(own: Sequence[Change]) -> list[Change]:
    return [change for change in on_branch(own) if change.state is State.REJECTED]


def last_work(own: Sequence[Change]) -> Change | None:
    return next((change for change in reversed(own) if change.kind is Kind.WORK), None)


def last_landed(own: Sequence[Change]) -> Change | None:
    return next((change for change in reversed(own) if change.kind is Kind.WORK and change.landed_at), None)


def unlanded(own: Sequence[Change]) -> list[Change]:
    """Of one task's changes, those with files that never landed and that nothing has replaced, newest first."""
    return [change for change in reversed(own) if change.is_unlanded_work and change.has_files]
