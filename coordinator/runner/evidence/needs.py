"""Which evidence a change needs, and who gathers it."""

from collections.abc import Callable, Sequence

from coordinator.proof.verdict import Doubt
from coordinator.runner.context import Attempt, Run
from coordinator.runner.evidence import review
from coordinator.runner.model import Gathered, Result
from coordinator.runner.settings import AUTO
from datalayer.model.changes import PERSON, Change, Evidence, Kind, Need, NeedKind, Scope, State, is_met

EXAMINED = Need(NeedKind.TESTS, Scope.TASK, "")
Gatherer = Callable[[Run, Attempt, Change, Need], Gathered | Result]
GATHERERS: dict[NeedKind, Gatherer] = {NeedKind.REVIEW: review.gather}
"""The merge queue runs the check, since that is about the tree that would land, and has the change examined beside
it. These come after that, and before it lands."""


def of_run(run: Run, kind: Kind) -> tuple[Need, ...]:
    """What this run asks of a new change."""
    needs = []
    check = run.landing.check
    # A check that asks whether a task is done must fail once that task is reverted.
    if check and (kind is Kind.WORK or check.scope is Scope.PROJECT):
        needs.append(check)
    if kind is not Kind.WORK:
        return tuple(needs)
    settings = run.settings
    if settings.evidence or (settings.review == AUTO and settings.reviewer):
        needs.append(EXAMINED)
    if settings.review and settings.review != AUTO:
        needs.append(Need(NeedKind.REVIEW, Scope.TASK, settings.review))
    return tuple(needs)


def after_take_up(run: Run, change: Change) -> tuple[Need, ...]:
    """A run's own check and reviewer take the place of an earlier run's, but it drops neither by lacking one. What is
    for a person stays so, and what has been approved is not reviewed again."""
    needs = {need.kind: need for need in change.needs if need != EXAMINED}
    is_settled = change.state is State.APPROVED or any(it.digest == PERSON for it in change.needs)
    for need in of_run(run, change.kind):
        if need.kind is not NeedKind.REVIEW or (change.has_files and not is_settled):
            needs[need.kind] = need
    return tuple(needs.values())


def to_look(run: Run, change: Change, doubt: Doubt) -> Need | None:
    """The review that a change needs for a doubt, unless it is to have one anyway."""
    if change.state is State.APPROVED or any(need.kind is NeedKind.REVIEW for need in change.needs):
        return None
    reviewer = run.settings.reviewer
    if doubt is Doubt.NONE or (doubt is Doubt.SOME and not (reviewer and run.settings.review == AUTO)):
        return None
    return Need(NeedKind.REVIEW, Scope.TASK, str(reviewer.preset) if reviewer else PERSON)


def first_unmet(change: Change, evidence: Sequence[Evidence]) -> Need | None:
    """Of those that come before the merge queue."""
    return next((need for need in change.needs if need.kind in GATHERERS and not is_met(need, evidence)), None)
