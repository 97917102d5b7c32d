"""When a run with `--pr` looks at its pull request again, delivers again, or has waited long enough. It is pure."""

from enum import Enum, auto
from typing import NamedTuple

from coordinator.delivery.following.findings import Look
from coordinator.delivery.following.rules import Checks
from coordinator.github.model import Merging

# All are seconds. The first four count from when the pull request's last commit was first seen.
FOR_SLOW_CHECKS_TO_APPEAR = 6
FOR_UNHERALDED_CHECKS = 20
FOR_EXPECTED_CHECKS = 5 * 60
FOR_RUNNING_CHECKS = 6 * 3600
"""Actions lets no job run longer."""
FIRST_PAUSE, LONGEST_PAUSE = 2, 60
FIRST_PAUSE_FOR_LIMIT, LONGEST_PAUSE_FOR_FAILURE = 5, 5 * 60
DELIVERIES_OF_ONE_COMMIT = 3


class Verdict(Enum):
    WAIT = auto()
    DELIVER = auto()
    READY = auto()
    """It can be merged, for all that a run can tell."""
    STUCK = auto()
    OVER = auto()
    """It is merged or closed."""


class Waited(NamedTuple):
    """What a run has done about one commit of its pull request."""

    head: str = ""
    since: float = 0
    looks: int = 0
    deliveries: int = 0


def verdict(look: Look, waited: Waited, now: float) -> Verdict:
    """For a run whose agents have nothing that they can do."""
    if look.state != "open":
        return Verdict.OVER
    # A conflict keeps checks from starting. Catching up with a busy base each time would never let them end.
    is_behind = look.merging is Merging.BEHIND and look.standing is not Checks.PENDING
    if look.merging is Merging.CONFLICTS or is_behind or look.undelivered:
        return Verdict.DELIVER if waited.deliveries < DELIVERIES_OF_ONE_COMMIT else Verdict.STUCK
    if now < waited.since + patience(look):
        return Verdict.WAIT
    if look.standing is Checks.MISSING:
        is_held_up = look.open or look.problems or (look.expects_checks and look.merging is Merging.BLOCKED)
        return Verdict.STUCK if is_held_up else Verdict.READY
    return Verdict.READY if look.is_green else Verdict.STUCK


def awaits_checks(look: Look) -> bool:
    return look.standing in (Checks.PENDING, Checks.MISSING)


def patience(look: Look) -> float:
    if look.standing is Checks.PENDING:
        return FOR_RUNNING_CHECKS
    if look.standing is Checks.MISSING:
        return FOR_EXPECTED_CHECKS if look.expects_checks else FOR_UNHERALDED_CHECKS
    if look.merging is Merging.UNKNOWN:
        return FOR_UNHERALDED_CHECKS
    return FOR_SLOW_CHECKS_TO_APPEAR


def next_look(look: Look, waited: Waited, now: float) -> float:
    due = now + _doubled(FIRST_PAUSE, waited.looks, LONGEST_PAUSE)
    patient_until = waited.since + patience(look)
    return min(due, patient_until) if now < patient_until else due


def pause_after_failures(in_a_row: int, *, is_limit: bool) -> float:
    return _doubled(FIRST_PAUSE_FOR_LIMIT if is_limit else FIRST_PAUSE, in_a_row, LONGEST_PAUSE_FOR_FAILURE)


def _doubled(first: float, times: int, most: float) -> float:
    return min(first * 2.0 ** min(times - 1, 20), most)
