"""Translates between a run's changes and results, and the plain values of the merge queue's state."""

from collections.abc import Sequence
from typing import NamedTuple

from coordinator.runner.context import Attempt, Run
from coordinator.runner.evidence import needs
from coordinator.runner.model import (
    NEEDS_VERIFY,
    CheckedAlone,
    Landed,
    Outcome,
    Report,
    Result,
)
from coordinator.runner.queue import model
from coordinator.runner.queue.model import Entry, Fate, Hold
from datalayer import Task
from datalayer.model.changes import Change, Evidence, Kind, NeedKind, Scope, is_met, own_check_of

STOPPED = Result(Outcome.STOPPED)


class Submission(NamedTuple):
    attempt: Attempt
    change: Change
    evidence: Sequence[Evidence]
    lands: bool
    """If not, it is only checked."""
    ending: Sequence[Task] = ()
    """The groups that it ends, whose checks it has yet to pass."""


def settings_of(run: Run) -> model.Settings:
    settings = run.settings
    need = run.landing.check
    # A check that is about one task says nothing of the base, or of the other changes in a batch.
    is_general = bool(need and need.scope is Scope.PROJECT)
    return model.Settings(
        can_check=bool(need),
        slots=settings.verify_jobs or settings.workers,
        batch=settings.batch if is_general else 1,
        checks_base=settings.base_check and is_general,
        base_needs_slot=bool(settings.verify_jobs),
    )


def entry_of(submission: Submission, after: frozenset[str]) -> Entry:
    attempt, change, evidence, lands, _ = submission
    to_examine = [need for need in change.needs if need == needs.EXAMINED]
    if attempt.task.check and change.kind is Kind.WORK:
        to_examine.append(own_check_of(attempt.task))
    return Entry(
        attempt.name,
        change.task,
        lands=lands,
        after=after,
        hold=Hold.NONE if all(is_met(need, evidence) for need in to_examine) else Hold.TO_EXAMINE,
        needs_check=any(need.kind is NeedKind.CHECK for need in change.needs),
        is_new=attempt.runs_job,
        is_last_attempt=attempt.is_last,
        patience=attempt.patience,
    )


def report_of(entry: Entry, fate: Fate, change: Change) -> Report:
    failure = entry.failure.text if entry.failure else ""
    match fate:
        case Fate.LANDED:
            return Landed(change, None if entry.commit == entry.onto else entry.commit)
        case Fate.PASSED:
            return CheckedAlone(change)
        case Fate.CONFLICT:
            why = f"Its changes conflict with {change.branch} in: {', '.join(entry.conflicts[:100])}"
            return Result(Outcome.CONFLICT, why, conflicts=entry.conflicts)
        case Fate.FAILED if entry.failure and entry.failure.at_once:
            return Result(Outcome.FAILED_AT_ONCE, failure)
        case Fate.FAILED:
            return Result(Outcome.FAILED, failure)
        case Fate.FAILED_LIKE_BASE:
            return Result(Outcome.FAILED_LIKE_BASE, failure)
        case Fate.CANNOT_CHECK:
            return NEEDS_VERIFY
        case Fate.STOPPED:
            return STOPPED
