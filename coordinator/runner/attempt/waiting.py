"""Waits for an earlier attempt whose claim has ended while its run, this one or another, was still busy with it."""

import time
from collections.abc import Callable
from datetime import timedelta

from coordinator.runner.context import Attempt, Run
from coordinator.runner.model import Stage
from datalayer.model import records
from datalayer.model.changes import last_work

# A job that has failed or split its task has a moment to exit, and then its work has to be saved.
HANDOVER_SECONDS = 30
LOOK_SECONDS = 0.1
# An attempt that ended longer ago than this, and that its run has still not concluded, is not about to be.
CONCLUDED_WITHIN = timedelta(minutes=10)


def for_earlier_work(run: Run, attempt: Attempt) -> None:
    """A job that fails or splits its task ends the claim itself, before its run has saved the work."""
    tasks = [attempt.task.id, *run.jetpack.lineage(attempt.task.id)]
    _wait_while(run, attempt, lambda: any(_is_saving(run, task_id) for task_id in tasks))


def for_earlier_landing(run: Run, attempt: Attempt) -> None:
    """A change that is rejected while the branch is being moved lands all the same. The next attempt must find it."""
    numbers = [earlier.number for earlier in attempt.earlier if earlier.phase == Stage.LAND]

    def is_landing() -> bool:
        return any(
            it.number in numbers and _is_being_concluded(run, it) for it in run.jetpack.attempts(attempt.task.id)
        )

    if numbers:
        _wait_while(run, attempt, is_landing)


def _wait_while(run: Run, attempt: Attempt, is_busy: Callable[[], bool]) -> None:
    if not is_busy():
        return
    run.repository.refresh()  # This waits for a remote that is away, and that time does not count.
    deadline = time.monotonic() + HANDOVER_SECONDS
    while is_busy() and time.monotonic() < deadline:
        attempt.launcher.raise_if_stopped()
        time.sleep(LOOK_SECONDS)


def _is_saving(run: Run, task_id: str) -> bool:
    change = last_work(run.jetpack.changes(task_id))
    if not change or change.commit is not None:
        return False
    return _is_being_concluded(run, run.jetpack.attempts(task_id)[change.attempt - 1])


def _is_being_concluded(run: Run, earlier: records.Attempt) -> bool:
    """Its claim has ended, and its run has yet to record how."""
    if not earlier.ended_at or earlier.outcome == "expired" or earlier.ending:
        return False
    return run.jetpack.data.now() - earlier.ended_at < CONCLUDED_WITHIN
