"""What the loop knows of an attempt that is under way. Only the loop writes to it."""

import time
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from coordinator.agents.jobs import Job
from coordinator.runner.budget import Account
from coordinator.runner.context import Attempt
from coordinator.runner.model import Result, Stage
from datalayer.model.changes import Change, Need
from datalayer.model.flags import Flag


class Place(Enum):
    WITH_WORKER = auto()
    BEING_TAKEN_UP = auto()
    IN_QUEUE = auto()
    AWAITING_EVIDENCE = auto()
    """It waits its turn for a step that gathers evidence."""
    GATHERING = auto()


@dataclass
class Progress:
    attempt: Attempt
    place: Place
    stage: Stage = Stage.PREPARE
    change: Change | None = None
    need: Need | None = None
    """The one that it awaits evidence for."""
    parents: list[Change] = field(default_factory=list)
    """The changes that it has started on, until they have landed."""
    called_back: Result | None = None
    """How it is to end, if it was stopped for one of those."""
    ignored: tuple[str, ...] = ()
    flags: list[Flag] = field(default_factory=list)
    """Those that belong to the attempt, and not to its change."""
    stored: dict[str, Any] = field(default_factory=dict)
    """What the store was last told of its jobs."""
    accounts: dict[Job, Account] = field(default_factory=dict)
    started: float = field(default_factory=time.monotonic)
    renewed: float = field(default_factory=time.time)
