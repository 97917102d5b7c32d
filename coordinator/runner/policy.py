"""A run's decisions, as functions of plain values: when to try again, when a crew rests, and when to stop."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import Literal, NamedTuple

from coordinator.runner.model import RULES, Blame, Move, Outcome, Result

FREE_CONFLICTS = 5
REVIEW_ROUNDS = 3
CHECKOUT_TRIES = 3
LONGEST_BACKOFF_SECONDS = 15 * 60
# A limit that is said to last longer is tried again by then, since trying costs nothing.
LONGEST_REST_SECONDS = 8 * 86400
# Limits that reset within this of each other are one limit, which several workers have met together.
SAME_LIMIT_SECONDS = 60
FAILURES_THAT_BLAME_THE_CREW = 5
ENOUGH_IF_IT_NEVER_WORKED = 3
# Another run holds no lease in the moment between two of its tasks.
PATIENCE_SECONDS = 2


# An attempt's end


def settle(result: Result, earlier: Sequence[Outcome], *, is_last_attempt: bool) -> Result:
    """An outcome that is free, or that sends the task round again, must not do so for ever. `earlier` has the
    outcomes since the task was last completed, newest first."""
    outcome = result.outcome
    if outcome is Outcome.CONFLICT and earlier.count(outcome) >= FREE_CONFLICTS:
        return result._replace(outcome=Outcome.CONFLICT_AGAIN)
    if outcome is Outcome.LOOPED and is_last_attempt:
        return result._replace(outcome=Outcome.LOOPED_AGAIN)
    if outcome is Outcome.NO_CHECKOUT and earlier[: CHECKOUT_TRIES - 1].count(outcome) == CHECKOUT_TRIES - 1:
        return result._replace(outcome=Outcome.BROKEN)
    since_person = list(takewhile(lambda it: RULES[it].move not in (Move.ASK, Move.AWAIT_REVIEW), earlier))
    if outcome is Outcome.REJECTED and since_person.count(outcome) + 1 >= REVIEW_ROUNDS:
        why = f"The reviewer has rejected it {REVIEW_ROUNDS} times, so it is for you to decide."
        return Result(Outcome.REVIEW, f"{why}\n\n{result.detail}")
    return result


# Rests. Workers that run the same command share a limit and a login


class Rest(NamedTuple):
    """Times are by the wall clock, since a limit also resets while a laptop sleeps."""

    until: float = 0
    in_a_row: int = 0
    """How many jobs in a row were put off."""
    is_logged_out: bool = False
    is_limited: bool = False
    """Whether one of those jobs met a usage limit, which the user has then been told."""

    def may_work(self, now: float) -> bool:
        return not self.is_logged_out and self.until <= now


class News(Enum):
    LOGGED_OUT = auto()
    RESTING = auto()
    STILL_RESTING = auto()


def rest_after(rest: Rest, job: Result, now: float, pause: float) -> tuple[Rest, News | None]:
    """`pause` is the shortest rest, in seconds."""
    if job.outcome in (Outcome.NO_LOGIN, Outcome.UNUSABLE):
        return rest._replace(is_logged_out=True), None if rest.is_logged_out else News.LOGGED_OUT
    if job.outcome is Outcome.LIMITED:
        return _rest_for_limit(rest, job, now, pause)
    if job.outcome is Outcome.POSTPONED:
        # Twice in a row is a rate limit, and trying every other task would only spin.
        until = max(rest.until, now + pause) if rest.in_a_row else rest.until
        return rest._replace(until=until, in_a_row=rest.in_a_row + 1), None
    return rest._replace(in_a_row=0, is_limited=False), None


def _rest_for_limit(rest: Rest, job: Result, now: float, pause: float) -> tuple[Rest, News | None]:
    is_resting = rest.until > now
    if job.resets_at and job.resets_at.timestamp() > now:
        until = min(job.resets_at.timestamp() + 1, now + LONGEST_REST_SECONDS)
    elif is_resting:
        return rest, None
    else:
        until = now + max(min(pause * 2 ** min(rest.in_a_row, 20), LONGEST_BACKOFF_SECONDS), pause)
    if is_resting and until <= rest.until + SAME_LIMIT_SECONDS:
        return rest._replace(until=max(until, rest.until)), None
    news = News.RESTING if job.resets_at or not rest.is_limited else News.STILL_RESTING
    return rest._replace(until=until, in_a_row=rest.in_a_row + 1, is_limited=True), news


# Telling a command that can do nothing from tasks that are hard


class Breaker(NamedTuple):
    streak: frozenset[str] = frozenset()
    """The tasks on which the crew's command has failed at once, since it last did not."""
    has_worked: bool = False


def breaker_after(breaker: Breaker, outcome: Outcome, task: str, *, is_first_attempt: bool) -> Breaker:
    rule = RULES[outcome]
    if rule.move is Move.COMPLETE or (rule.uses_attempt and rule.blames is Blame.TASK):
        return Breaker(has_worked=True)
    # Once the command is known to work, a task that fails again says more about itself than about the command.
    if rule.uses_attempt and rule.blames is Blame.CREW and (is_first_attempt or not breaker.has_worked):
        return breaker._replace(streak=breaker.streak | {task})
    return breaker


def trips(breaker: Breaker, *, has_more_to_try: bool) -> bool:
    if len(breaker.streak) >= FAILURES_THAT_BLAME_THE_CREW:
        return True
    return len(breaker.streak) >= ENOUGH_IF_IT_NEVER_WORKED and not (breaker.has_worked or has_more_to_try)


# The run's end


class Ending(NamedTuple):
    reason: Literal["drained", "stuck", "bounded", "interrupted", "broken"]
    details: list[str]


class Lull(NamedTuple):
    """What is known when a run has no attempt under way."""

    watches: bool
    is_interrupted: bool
    bound: str | None
    """The limit on money or time that it has reached."""
    logged_out: list[str]
    has_able_crew: bool
    seconds: float
    """How long no work has moved, in this run or any other."""


class Left(NamedTuple):
    """The open work in the run's plan and lanes."""

    is_drained: bool
    state: str
    """For the crews that are logged in: "drained", "moving", "for others" or "stuck"."""
    reasons: list[str]


def keeps_watching(lull: Lull) -> bool:
    return lull.watches and lull.has_able_crew and not (lull.bound or lull.is_interrupted)


def ending(lull: Lull, left: Left) -> Ending | None:
    """None if the run is to wait."""
    if lull.watches and lull.has_able_crew and not lull.bound:
        return Ending("interrupted", []) if lull.is_interrupted else None
    if left.is_drained:
        return Ending("drained", [])
    if not lull.has_able_crew:
        return Ending("broken", lull.logged_out)
    if lull.bound:
        return Ending("bounded", [lull.bound, *lull.logged_out])
    if lull.is_interrupted:
        return Ending("interrupted", [])
    if left.state == "moving" or (left.state == "for others" and lull.seconds < PATIENCE_SECONDS):
        return None
    return Ending("stuck", [*lull.logged_out, *left.reasons])
