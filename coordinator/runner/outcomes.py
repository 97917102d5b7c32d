"""How an attempt, or its job, ended."""

from datetime import datetime
from typing import Literal, NamedTuple

from coordinator.processes.shell import CommandResult

CANNOT_START = (126, 127)  # What the shell answers.


class Outcome(NamedTuple):
    kind: Literal[
        "completed", "failed", "looped", "idle", "asked", "conflict", "edited", "review", "rejected", "reverted",
        "postponed", "limited", "no login", "stopped", "broken", "overtaken",
    ]  # fmt: skip
    """Of these, "broken" means that no task could succeed, and "overtaken" that the claim was ended by someone else.
    "idle" is only a job's: it left nothing to show that it did the task."""
    detail: str = ""
    at_once: bool = False
    """A command failed before it can have tried, so the fault may not be the task's."""
    commit: str | None = None
    conflicts: tuple[str, ...] = ()
    resets_at: datetime | None = None


def failed(result: CommandResult) -> Outcome:
    return Outcome("failed", result.failure or "", result.option == "setup" or result.ended.status in CANNOT_START)
