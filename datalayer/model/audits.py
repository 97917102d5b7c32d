"""The record of a look at a finished plan: by an agent at its whole change, or by a group's check at the branch."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple

from datalayer.model.changes import digest
from datalayer.model.records import Task, Usage

MOST_ROUNDS = 2


class AuditState(StrEnum):
    RUNNING = "running"
    PASSED = "passed"
    GAPS = "gaps"
    """What it found has become tasks for agents."""
    FOR_PERSON = "for_person"
    """What it found, or its lack of a verdict, has become a task that waits for a person."""
    UNFINISHED = "unfinished"
    """It was cut short, and is left for a later run."""


class Audit(NamedTuple):
    plan: str
    number: int
    group: str | None
    """The group whose check it ran. None if it is an agent's audit of the plan."""
    branch: str
    tree: str
    covers: str
    """Stands for the tasks that were done. Until that changes, what else lands on the branch calls for no new audit."""
    holder: str
    """Names the machine and the clone of the run that began it."""
    preset: str | None
    log: str
    state: AuditState = AuditState.RUNNING
    said: str = ""
    """The auditor's words, the check's failure, or why it is unfinished."""
    added: tuple[str, ...] = ()
    """The tasks that it made."""
    usage: Usage = Usage()
    started_at: datetime | None = None
    seen_at: datetime | None = None
    """When it ended. Until then, when its run last showed that it was alive."""

    @property
    def is_concluded(self) -> bool:
        return self.state not in (AuditState.RUNNING, AuditState.UNFINISHED)


class Finding(NamedTuple):
    """A task that an audit adds."""

    title: str
    text: str
    question: str | None = None
    """If there is one, the task waits for a person's answer to it."""


def covering(tasks: Sequence[Task]) -> str:
    """It changes when one more of these tasks is done, or one is done again."""
    return digest(*(f"{task.id} {task.closed_at}" for task in tasks if task.status == "completed"))


def has_rounds_left(earlier: Sequence[Audit]) -> bool:
    """Whether findings may go to agents once more. The count starts again after a pass, or once a person has looked."""
    concluded = [audit for audit in reversed(earlier) if audit.is_concluded]
    return len(list(takewhile(lambda audit: audit.state is AuditState.GAPS, concluded))) < MOST_ROUNDS
