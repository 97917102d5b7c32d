"""The records of the model."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

PRIORITIES = ["critical", "high", "medium", "low"]
CLOSED = ("completed", "dropped")
HELD = ("claimed", "in_progress")
PLAN_FIELDS = ("priority", "estimated_minutes", "required_skills", "files", "optional")
INHERITED = ("priority", "required_skills", "files", "lane", "assignee", "max_attempts")
# How an attempt has ended, by the state that its task is in afterwards.
OUTCOMES = {"queued": "released", "pending": "released", "pending_retry": "failed", "failed": "exhausted"}
OUTCOMES |= {"needs_human": "asked", "completed": "completed", "dropped": "dropped"}


class Refusal(Exception):
    """Its arguments are the error codes that the product may answer with."""


def require(condition, *codes):
    if not condition:
        raise Refusal(*codes)


def overlap(ours, theirs):
    """Whether one of these paths is, or is inside, one of the others."""
    pairs = ((PurePosixPath(one), PurePosixPath(other)) for one in ours for other in theirs)
    return any(one.is_relative_to(other) or other.is_relative_to(one) for one, other in pairs)


class Terms(NamedTuple):
    skills: tuple[str, ...]
    lane: str
    lease: int
    by_run: bool = False


class Attempt(NamedTuple):
    phase: str | None = None
    """Only a run records one."""
    outcome: str | None = None


@dataclass
class Item:
    title: str
    parent: str | None = None
    leaf: bool = True
    needs: frozenset[str] = frozenset()
    priority: str = "medium"
    estimated_minutes: int | None = None
    required_skills: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    optional: bool = False
    lane: str = "default"
    assignee: str = "any"
    max_attempts: int | None = 3
    state: str = "queued"
    """A leaf's status, but with "queued" for both ready and blocked."""
    until: float | None = None
    """When the lease, the backoff or the schedule ends."""
    claim: int | None = None
    """The number of the one claim that still counts."""
    attempts: int = 0
    placement: int = 0
    result: str | None = None
    as_leaf: tuple[str, str | None] | None = None
    """The state and result that it had as a task, if it was one before it had subtasks."""
    stated: bool = True
    """Whether it was given its fields, as the tests do for a task that they add, but not for a subtask from a split."""
    abandoned: bool = False
    """Whether it is a group that was dropped as a whole."""
    history: tuple[Attempt, ...] = ()
    change: str | None = None
    """What its change waits for: "review", or a run, if it is "proposed", "approved" or to "revert"."""
    outdated: bool = False
    """Whether its last change was interrupted, and so may not land."""
    commits: tuple[str, ...] = ()
    """Those that have landed, and are not reverted."""
    rejection: str | None = None
    """The comments of the last one."""

    def __repr__(self):
        plain = vars(Item(""))
        return str({name: value for name, value in vars(self).items() if value != plain[name]})

    @property
    def holds_files(self):
        return self.state in HELD or self.change in ("review", "approved")

    @property
    def work(self):
        """Its attempts, its commits on the branch, and whether a change of its waits to land."""
        return self.history, self.commits, self.change in ("proposed", "review", "approved")

    def enter(self, state, until=None, result=None, change=None):
        if self.state in HELD and state not in HELD:
            self.record(outcome=OUTCOMES[state])
        self.state, self.until, self.result, self.change = state, until, result, change
        if state not in (*HELD, "completed"):
            self.claim = None

    def record(self, **values):
        self.history = (*self.history[:-1], self.history[-1]._replace(**values))

    def set(self, name, value):
        if name == "priority" and value != self.priority:
            self.placement = 0
        setattr(self, name, value)


class Claim(NamedTuple):
    title: str
    terms: Terms
    after: int | None
    """The claim whose completion asked for this one."""
