"""What the merge queue knows, what it can be told, and what it can ask for."""

from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from typing import NamedTuple


class Failure(NamedTuple):
    text: str
    signature: str
    """Two failures with the same one are alike."""
    timed_out: bool = False
    at_once: bool = False


class Standing(Enum):
    STACKED = auto()
    TO_RECHECK = auto()
    FAILED_TWICE = auto()


class Hold(Enum):
    """A change is examined beside its check, and neither lands nor passes before both have ended."""

    NONE = auto()
    TO_EXAMINE = auto()
    BEING_EXAMINED = auto()


@dataclass
class Entry:
    """A change in the queue. It is known by the name of the attempt that has it."""

    name: str
    task: str
    lands: bool = True
    """If not, it is only checked, alone on the tip."""
    needs_check: bool = True
    is_new: bool = True
    """Whether this run has paid for its job."""
    is_last_attempt: bool = False
    patience: int = 1
    """It multiplies the time limit of its check."""

    after: frozenset[str] = frozenset()
    """The tasks whose changes it was made on top of, until those have landed."""
    hold: Hold = Hold.NONE
    standing: Standing = Standing.STACKED
    onto: str = ""
    commit: str = ""
    """`onto`, with this change."""
    conflicts: tuple[str, ...] = ()
    check: int | None = None
    """The check that covers it, running or ended."""
    passed_as: str | None = None
    """The commit on which that check has passed. In a batch, it is the last change's."""
    failure: Failure | None = None
    largest_batch: int = 1
    is_flaky: bool = False
    was_disturbed: bool = False
    """Whether another check ran beside the one that it failed."""

    @property
    def is_cleared(self) -> bool:
        return not self.needs_check or self.passed_as is not None

    @property
    def is_ready(self) -> bool:
        return self.is_cleared and self.hold is Hold.NONE

    @property
    def awaits_check(self) -> bool:
        return not self.is_cleared and self.check is None


class Check(NamedTuple):
    id: int
    commit: str
    names: tuple[str, ...]
    """The changes that it covers. The check of the untouched base covers none."""
    patience: int = 1
    is_exclusive: bool = False
    beside: frozenset[int] = frozenset()
    """The checks that have run at the same time."""
    is_stopped: bool = False


class Settings(NamedTuple):
    can_check: bool
    slots: int
    batch: int = 1
    checks_base: bool = False
    base_needs_slot: bool = False
    """The user has said how many checks the machine can take."""


@dataclass
class State:
    settings: Settings
    base: str
    """The tip when the run began."""
    tip: str
    entries: list[Entry] = field(default_factory=list)
    running: dict[int, Check] = field(default_factory=dict)
    checks_started: int = 0
    expected: float = inf
    """How many attempts are under way. Each that has no entry may yet bring one."""
    is_closed: bool = False

    has_passed: bool = False
    """Whether any check has. From then on, the base cannot stop the run."""
    base_check: int | None = None
    base_failure: Failure | None = None
    """Until a change that has passed lands."""
    failed_like_base: dict[str, bool] = field(default_factory=dict)
    """By task, with whether its change was new."""

    last_passed: frozenset[int] = frozenset()
    """The checks that have passed beside one that is still running."""
    passed_together: int = 0
    disturbed: int = 0
    """How many changes have failed beside another check, and passed when checked again."""


# Events


class Submitted(NamedTuple):
    entry: Entry


class Withdrawn(NamedTuple):
    name: str


class Expecting(NamedTuple):
    attempts: int


class TipSeen(NamedTuple):
    tip: str


class CheckEnded(NamedTuple):
    id: int
    failure: Failure | None = None
    was_cut_off: bool = False


class Doubted(NamedTuple):
    """Somebody must look at the change before it lands, so from here on it is only checked."""

    name: str


class Held(NamedTuple):
    """Its examination has ended, or it must have another. It may answer `Land`."""

    name: str
    hold: Hold


class Restarted(NamedTuple):
    """git has failed. No ref holds the commits of the stack, so the user's `git gc` may have taken them."""


class Closed(NamedTuple):
    pass


class Merged(NamedTuple):
    """Answers `Merge`."""

    name: str
    onto: str
    commit: str
    conflicts: tuple[str, ...] = ()
    has_passed: bool = False
    """Whether the store has evidence that these very files pass the check."""


class Moved(NamedTuple):
    """Answers `Land`, if the branch has moved."""

    names: tuple[str, ...]


class Turn(NamedTuple):
    """Answers `AskForTurn`."""

    is_ours: bool
    tip: str


Answer = Merged | Moved | Turn
Finding = CheckEnded | Doubted | Held
Event = Submitted | Withdrawn | Expecting | TipSeen | Restarted | Closed | Finding | Answer


# Actions


class Merge(NamedTuple):
    name: str
    onto: str


class Land(NamedTuple):
    """Move the branch from `tip` to the last of these, if each may still land."""

    tip: str
    entries: tuple[Entry, ...]


class AskForTurn(NamedTuple):
    """Another run may be about to move the branch, which would make new checks worthless."""

    names: tuple[str, ...]


class StartCheck(NamedTuple):
    check: Check


class StopCheck(NamedTuple):
    id: int


class Examine(NamedTuple):
    entry: Entry


class Fate(Enum):
    """How a change leaves the queue."""

    LANDED = auto()
    PASSED = auto()
    CONFLICT = auto()
    FAILED = auto()
    FAILED_LIKE_BASE = auto()
    CANNOT_CHECK = auto()
    STOPPED = auto()


class Conclude(NamedTuple):
    entry: Entry
    fate: Fate


class WarnOfBase(NamedTuple):
    failure: Failure


class WarnOfTurns(NamedTuple):
    """Checks disturb each other, so they run one at a time from here on."""


class BlameBase(NamedTuple):
    """The queue has closed, since too many tasks have failed as the base does."""

    failure: Failure
    tasks: int


Question = Merge | Land | AskForTurn
Action = Question | StartCheck | StopCheck | Examine | Conclude | WarnOfBase | WarnOfTurns | BlameBase
