"""The words of a run: the stages of an attempt, how one can end, and the events that the loop is sent."""

from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from datalayer.model.changes import Change
from datalayer.model.flags import Flag


class Stage(StrEnum):
    PREPARE = "prepare"
    WORK = "work"
    CAPTURE = "capture"
    SCREEN = "screen"
    REVIEW = "review"
    CHECK = "check"
    LAND = "land"


class Outcome(StrEnum):
    """How an attempt, or its job, ended. The values are stored."""

    COMPLETED = "completed"
    FAILED = "failed"
    FAILED_AT_ONCE = "failed_at_once"
    """A command failed before it can have tried."""
    FAILED_LIKE_BASE = "failed_like_base"
    LOOPED = "looped"
    LOOPED_AGAIN = "looped_again"
    IDLE = "idle"
    """An agent left nothing to show that it did the task."""
    UNSAVED = "unsaved"
    """The job made something that no commit can hold."""
    CONFLICT = "conflict"
    CONFLICT_AGAIN = "conflict_again"
    """It has had all the conflicts that are free."""
    EDITED = "edited"
    AHEAD_IN_VAIN = "ahead_in_vain"
    """A change that it started on has not landed."""
    BEHIND = "behind"
    """Its change is finished, and one that it started on waits for a person or for another run."""
    LOST = "lost"
    """The branch of a change that was handed in has gone."""
    REVIEW = "review"
    REJECTED = "rejected"
    REVERTED = "reverted"
    NOT_REVERTED = "not_reverted"
    POSTPONED = "postponed"
    LIMITED = "limited"
    NO_LOGIN = "no_login"
    OUT_OF_BUDGET = "out_of_budget"
    REFUSED = "refused"
    """The model's service gave an error before the agent had done anything."""
    REFUSED_AGAIN = "refused_again"
    UNUSABLE = "unusable"
    """The agent can start on no task: its service refuses them all, or its program refuses our options."""
    NO_CHECKOUT = "no_checkout"
    ELSEWHERE = "elsewhere"
    """Only another run can go on with the change."""
    STOPPED = "stopped"
    BROKEN = "broken"
    """No task could succeed."""
    OVERTAKEN = "overtaken"
    """The job or a person has ended the claim."""


class Move(Enum):
    """What becomes of the task."""

    COMPLETE = auto()
    RETRY = auto()
    POSTPONE = auto()
    ASK = auto()
    AWAIT_REVIEW = auto()
    NONE = auto()


class Blame(Enum):
    TASK = auto()
    CREW = auto()
    BASE = auto()
    MACHINE = auto()
    NOBODY = auto()


class Rule(NamedTuple):
    word: str
    """What the run's output calls it."""
    move: Move
    blames: Blame
    uses_attempt: bool = False
    keeps_change: bool = False
    """The work was not found wanting, so whoever has the task next takes it as it is."""
    stops_run: bool = False
    note: str | None = None
    """What the next brief says in place of the detail, if that is not about the task."""


RULES = {
    Outcome.COMPLETED: Rule("completed", Move.COMPLETE, Blame.NOBODY),
    Outcome.FAILED: Rule("failed", Move.RETRY, Blame.TASK, uses_attempt=True),
    Outcome.FAILED_AT_ONCE: Rule("failed", Move.RETRY, Blame.CREW, uses_attempt=True),
    Outcome.FAILED_LIKE_BASE: Rule("failed", Move.RETRY, Blame.BASE, uses_attempt=True),
    Outcome.LOOPED: Rule("looped", Move.RETRY, Blame.TASK, uses_attempt=True),
    Outcome.LOOPED_AGAIN: Rule("looped", Move.ASK, Blame.TASK, uses_attempt=True),
    Outcome.IDLE: Rule("asked", Move.ASK, Blame.TASK),
    Outcome.UNSAVED: Rule("asked", Move.ASK, Blame.TASK),
    Outcome.CONFLICT: Rule("conflict", Move.RETRY, Blame.NOBODY),
    Outcome.CONFLICT_AGAIN: Rule("failed", Move.RETRY, Blame.NOBODY, uses_attempt=True),
    Outcome.EDITED: Rule("edited", Move.RETRY, Blame.NOBODY),
    Outcome.AHEAD_IN_VAIN: Rule("sent back", Move.RETRY, Blame.NOBODY),
    Outcome.BEHIND: Rule("waiting", Move.RETRY, Blame.NOBODY, keeps_change=True),
    Outcome.LOST: Rule("lost", Move.RETRY, Blame.NOBODY),
    Outcome.REVIEW: Rule("review", Move.AWAIT_REVIEW, Blame.NOBODY, keeps_change=True),
    Outcome.REJECTED: Rule("rejected", Move.RETRY, Blame.TASK),
    Outcome.REVERTED: Rule("reverted", Move.RETRY, Blame.NOBODY),
    Outcome.NOT_REVERTED: Rule("conflict", Move.RETRY, Blame.NOBODY),
    Outcome.POSTPONED: Rule("postponed", Move.POSTPONE, Blame.CREW, keeps_change=True),
    Outcome.LIMITED: Rule("limited", Move.RETRY, Blame.CREW, keeps_change=True, note="Its agent met a usage limit."),
    Outcome.NO_LOGIN: Rule(
        "no login", Move.RETRY, Blame.CREW, keeps_change=True, note="Its agent had no login, or no credit."
    ),
    Outcome.OUT_OF_BUDGET: Rule(
        "budget", Move.RETRY, Blame.NOBODY, keeps_change=True, note="Its run's budget ran out before it was finished."
    ),
    Outcome.REFUSED: Rule("refused", Move.POSTPONE, Blame.CREW, keeps_change=True),
    Outcome.REFUSED_AGAIN: Rule("asked", Move.ASK, Blame.TASK),
    Outcome.UNUSABLE: Rule("refused", Move.RETRY, Blame.CREW, keeps_change=True, note="Its agent could not begin."),
    Outcome.NO_CHECKOUT: Rule("postponed", Move.POSTPONE, Blame.MACHINE, keeps_change=True),
    Outcome.ELSEWHERE: Rule("waiting", Move.RETRY, Blame.NOBODY, keeps_change=True),
    Outcome.STOPPED: Rule("stopped", Move.RETRY, Blame.NOBODY, keeps_change=True),
    Outcome.BROKEN: Rule("broken", Move.RETRY, Blame.MACHINE, keeps_change=True, stops_run=True),
    Outcome.OVERTAKEN: Rule("overtaken", Move.NONE, Blame.NOBODY),
}


# What a step, or the merge queue, can report of an attempt


class Result(NamedTuple):
    """The attempt has ended."""

    outcome: Outcome
    detail: str = ""
    commit: str | None = None
    """What it has landed."""
    conflicts: tuple[str, ...] = ()
    resets_at: datetime | None = None
    """When a usage limit ends."""

    @property
    def rule(self) -> Rule:
        return RULES[self.outcome]


class Reached(NamedTuple):
    stage: Stage


class Saved(NamedTuple):
    """The attempt has a change in the store, finished or not."""

    change: Change
    ignored: tuple[str, ...] = ()
    """What else its job made, which no check gets."""


class Flagged(NamedTuple):
    flags: tuple[Flag, ...]


class HandedIn(NamedTuple):
    """The change is finished, and needs neither a worker nor a thread."""

    change: Change


class CheckedAlone(NamedTuple):
    """The change has passed its check, alone on the tip."""

    change: Change
    """With its verdict."""


class Gathered(NamedTuple):
    """The change has passing evidence for one more need."""


class Landed(NamedTuple):
    change: Change
    commit: str | None
    """None if it added nothing to the branch."""


Report = Result | Reached | Saved | Flagged | HandedIn | CheckedAlone | Gathered | Landed


# What the loop is sent


class AttemptEvent(NamedTuple):
    attempt: str
    report: Report

    @property
    def ends_step(self) -> bool:
        return not isinstance(self.report, Reached | Saved | Flagged)


class Crashed(NamedTuple):
    """A step has raised an error that no outcome stands for."""

    attempt: str
    error: Exception


class QueueBroke(NamedTuple):
    reason: str
    blames: Blame


class Inspected(NamedTuple):
    """A look at a finished plan has ended."""

    plan: str
    result: Result


Event = AttemptEvent | Crashed | QueueBroke | Inspected

TEXT_EDITED = Result(Outcome.EDITED, "The task's text was edited meanwhile. Make the work fit the text as it is now.")
PARENT_FAILED = Result(
    Outcome.AHEAD_IN_VAIN,
    "It started on another task's change, which was sent back. Make it fit that work as it is now.",
)
PARENT_WAITS = Result(Outcome.BEHIND, "Its change lands once the one that it started on has.")
NEEDS_VERIFY = Result(Outcome.ELSEWHERE, "Its change must pass a check before it lands. Run with --verify")
