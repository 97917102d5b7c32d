"""Which model an attempt gets: the cheapest that has not yet failed at its task."""

from collections.abc import Sequence
from datetime import datetime

from coordinator.runner.model import Outcome
from datalayer.model.records import Attempt

OWN_FAULTS = (
    Outcome.FAILED,
    Outcome.FAILED_AT_ONCE,  # If its crew turns out to be at fault, the attempt is refunded.
    Outcome.LOOPED,
    Outcome.LOOPED_AGAIN,
    Outcome.IDLE,
    Outcome.UNSAVED,
    Outcome.REJECTED,
)


def choose(
    models: Sequence[str], named: str | None, earlier: Sequence[Attempt], rejections: Sequence[datetime]
) -> str | None:
    """`named` is the task's own model. `earlier` has all its attempts, oldest first, and `rejections` the times at
    which a person sent its work back. None leaves the choice to the agent."""
    if named and (named not in models or all(attempt.model != named for attempt in earlier)):
        return named
    if not models:
        return None
    position = models.index(named) if named else 0
    for model in _found_wanting(earlier, rejections):
        if model in models:
            position = max(position, models.index(model) + 1)
    return models[min(position, len(models) - 1)]


def _found_wanting(earlier: Sequence[Attempt], rejections: Sequence[datetime]) -> set[str | None]:
    found = {attempt.model for attempt in earlier if _was_at_fault(attempt)}
    for time in rejections:
        before = [attempt for attempt in earlier if attempt.started_at <= time]
        if before:
            found.add(before[-1].model)
    return found


def _was_at_fault(attempt: Attempt) -> bool:
    if attempt.is_refunded:
        return False
    if attempt.ending in (None, Outcome.OVERTAKEN):
        return attempt.outcome in ("failed", "exhausted")  # Its agent has said `jetpack fail`.
    return attempt.ending in OWN_FAULTS
