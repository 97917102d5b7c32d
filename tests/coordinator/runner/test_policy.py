"""A run's decisions, as tables and as properties of any history."""

from datetime import UTC, datetime
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.processes.launcher import Ended
from coordinator.processes.shell import CommandResult
from coordinator.runner import policy
from coordinator.runner.escalation import OWN_FAULTS
from coordinator.runner.evidence.check import failure_of
from coordinator.runner.model import RULES, Blame, Move, Outcome, Result
from coordinator.runner.policy import Breaker, Ending, Left, Lull, News, Rest

NOW = 1_000_000
DAY = 86400
LIMITED = Result(Outcome.LIMITED)
POSTPONED = Result(Outcome.POSTPONED)


def limited_for(seconds, now=NOW):
    return Result(Outcome.LIMITED, resets_at=datetime.fromtimestamp(now + seconds, UTC))


# The rules


def test_every_outcome_has_a_rule():
    assert set(RULES) == set(Outcome)


def test_an_attempt_is_used_only_for_a_fault_and_never_where_the_change_is_kept_or_the_run_stops():
    for outcome, rule in RULES.items():
        if rule.uses_attempt:
            # Conflicts are nobody's fault, but they must not go on for ever.
            assert rule.blames not in (Blame.NOBODY, Blame.MACHINE) or outcome is Outcome.CONFLICT_AGAIN, rule
            assert rule.move in (Move.RETRY, Move.ASK), rule
            assert not rule.keeps_change, rule
            assert not rule.stops_run, rule


# An attempt's end


@pytest.mark.parametrize(
    ("outcome", "earlier", "settled"),
    [
        ("conflict", "conflict " * 4, "conflict"),
        ("conflict", "conflict " * 5, "conflict_again"),
        ("conflict", "conflict stopped " * 5, "conflict_again"),
        ("no_checkout", "no_checkout", "no_checkout"),
        ("no_checkout", "no_checkout no_checkout", "broken"),
        ("no_checkout", "no_checkout failed no_checkout", "no_checkout"),
        ("rejected", "rejected", "rejected"),
        ("rejected", "rejected failed rejected", "review"),
        ("rejected", "rejected review rejected rejected", "rejected"),
        ("rejected", "rejected idle rejected", "rejected"),
        ("looped", "looped looped", "looped"),
        ("stopped", "stopped " * 20, "stopped"),
    ],
)
def test_an_outcome_is_settled_by_those_before_it_newest_first(outcome, earlier, settled):
    history = list(map(Outcome, earlier.split()))
    result = policy.settle(Result(Outcome(outcome), "The reason."), history, is_last_attempt=False)
    assert result.outcome == settled
    assert result.detail.endswith("The reason.")


def test_a_loop_on_the_last_attempt_goes_to_a_person():
    assert policy.settle(Result(Outcome.LOOPED), [], is_last_attempt=True).rule.move is Move.ASK


def test_a_conflict_that_uses_an_attempt_still_names_its_files():
    result = policy.settle(Result(Outcome.CONFLICT, conflicts=("a",)), [Outcome.CONFLICT] * 5, is_last_attempt=False)
    assert (result.rule.uses_attempt, result.conflicts) == (True, ("a",))
    assert result.outcome not in OWN_FAULTS


LIMITED_OUTCOMES = [Outcome.CONFLICT, Outcome.NO_CHECKOUT, Outcome.REJECTED]
streaks = st.tuples(st.sampled_from(LIMITED_OUTCOMES) | st.sampled_from(Outcome), st.integers(1, 7))


@given(st.lists(streaks))
def test_no_history_lets_a_free_outcome_pass_its_limit(reported):
    history = []
    for outcome, times in reported:
        for _ in range(times):
            history.insert(0, policy.settle(Result(outcome), history, is_last_attempt=False).outcome)
    assert history.count(Outcome.CONFLICT) <= 5
    for outcome, streak in groupby(history):
        assert outcome is not Outcome.NO_CHECKOUT or len(list(streak)) <= 2
    for _, between_people in groupby(history, lambda it: RULES[it].move in (Move.ASK, Move.AWAIT_REVIEW)):
        assert list(between_people).count(Outcome.REJECTED) <= 2


# Rests


def test_a_limit_with_no_reset_time_doubles_the_rest_up_to_a_quarter_of_an_hour_and_is_news_once():
    rest, now, seen = Rest(), NOW, []
    for _ in range(5):
        rest, news = policy.rest_after(rest, LIMITED, now, 200)
        seen.append((rest.until - now, news))
        now = rest.until
    assert seen == [(200, News.RESTING), *((seconds, News.STILL_RESTING) for seconds in (400, 800, 900, 900))]


RESTING = Rest(NOW + 1000, 1, is_limited=True)


@pytest.mark.parametrize(
    ("before", "job", "after", "news"),
    [
        pytest.param(Rest(), limited_for(999), RESTING, News.RESTING, id="until just after the reset"),
        pytest.param(
            Rest(), limited_for(90 * DAY), Rest(NOW + 8 * DAY, 1, is_limited=True), News.RESTING, id="a far reset"
        ),
        pytest.param(
            Rest(), limited_for(-5), Rest(NOW + 200, 1, is_limited=True), News.RESTING, id="a reset in the past"
        ),
        pytest.param(RESTING, LIMITED, RESTING, None, id="another worker meets the limit"),
        pytest.param(RESTING, limited_for(10), RESTING, None, id="an earlier reset"),
        pytest.param(
            RESTING, limited_for(1029), Rest(NOW + 1030, 1, is_limited=True), None, id="nearly the same reset"
        ),
        pytest.param(
            RESTING, limited_for(4999), Rest(NOW + 5000, 2, is_limited=True), News.RESTING, id="a later reset"
        ),
        pytest.param(RESTING, Result(Outcome.COMPLETED), Rest(NOW + 1000, 0), None, id="a job ends meanwhile"),
        pytest.param(Rest(), POSTPONED, Rest(0, 1), None, id="put off once"),
        pytest.param(Rest(0, 1), POSTPONED, Rest(NOW + 200, 2), None, id="put off twice"),
        pytest.param(Rest(), Result(Outcome.NO_LOGIN), Rest(is_logged_out=True), News.LOGGED_OUT, id="no login"),
        pytest.param(Rest(0, 0, True), Result(Outcome.NO_LOGIN), Rest(0, 0, True), None, id="no login again"),
    ],
)
def test_the_rest_after_a_job(before, job, after, news):
    assert policy.rest_after(before, job, NOW, 200) == (after, news)


def test_a_pause_that_is_longer_than_the_longest_backoff_is_kept():
    assert policy.rest_after(Rest(0, 3), LIMITED, NOW, 3600)[0].until == NOW + 3600


def test_a_crew_works_again_when_its_rest_ends_unless_it_is_logged_out():
    assert [RESTING.may_work(NOW + seconds) for seconds in (999, 1000)] == [False, True]
    assert not Rest(is_logged_out=True).may_work(NOW)


jobs = st.tuples(
    st.sampled_from([Outcome.LIMITED, Outcome.POSTPONED]) | st.sampled_from(Outcome),
    st.none() | st.integers(-100, 2000) | st.integers(7 * DAY, 30 * DAY),
    st.integers(0, 1000),
)


@given(st.lists(jobs), st.integers(0, 2000))
def test_a_rest_never_shortens_and_is_bounded(history, pause):
    rest, now, told = Rest(), NOW, []
    for outcome, resets_in, seconds_later in history:
        now += seconds_later
        job = Result(outcome) if resets_in is None else limited_for(resets_in, now)._replace(outcome=outcome)
        before = rest
        rest, news = policy.rest_after(before, job, now, pause)
        told.append(news)
        longest = 8 * DAY if job.resets_at else max(900, pause)
        assert before.until <= rest.until <= max(before.until, now + longest)
        assert rest.is_logged_out == (News.LOGGED_OUT in told)
        if outcome is Outcome.LIMITED and pause:
            assert not rest.may_work(now)
    assert told.count(News.LOGGED_OUT) <= 1


# The breaker


def after(attempts):
    """A letter is a task on which the command fails at once, for the first time if it is a small one."""
    others = {"+": Outcome.COMPLETED, "-": Outcome.FAILED, ".": Outcome.LIMITED, "_": Outcome.FAILED_LIKE_BASE}
    breaker = Breaker()
    for sign in attempts:
        outcome = others.get(sign, Outcome.FAILED_AT_ONCE)
        breaker = policy.breaker_after(breaker, outcome, sign.lower(), is_first_attempt=not sign.isupper())
    return breaker


@pytest.mark.parametrize(
    ("attempts", "with_more_to_try", "with_none"),
    [
        ("ab", False, False),
        ("abc", False, True),
        ("abcd", False, True),
        ("abcde", True, True),
        ("aAAbBB", False, False),
        ("ABCDE", True, True),
        ("+abcd", False, False),
        ("+abcde", True, True),
        ("+abcdE", False, False),
        ("abcd+e", False, False),
        ("abcd-e", False, False),
        ("ab.cd_e", True, True),
        ("ab._", False, False),
    ],
)
def test_when_the_breaker_trips(attempts, with_more_to_try, with_none):
    breaker = after(attempts)
    assert policy.trips(breaker, has_more_to_try=True) == with_more_to_try
    assert policy.trips(breaker, has_more_to_try=False) == with_none


@given(st.lists(st.tuples(st.just(Outcome.FAILED_AT_ONCE) | st.sampled_from(Outcome), st.sampled_from("abcdef"))))
def test_the_breaker_holds_the_tasks_that_failed_at_once_since_the_command_last_worked(history):
    breaker, failed = Breaker(), set()
    for outcome, task in history:
        breaker = policy.breaker_after(breaker, outcome, task, is_first_attempt=True)
        if outcome is Outcome.FAILED_AT_ONCE:
            failed.add(task)
        elif outcome in (Outcome.COMPLETED, Outcome.FAILED, Outcome.LOOPED, Outcome.LOOPED_AGAIN):
            failed.clear()
        assert breaker.streak == failed


# The run's end

QUIET = Lull(watches=False, is_interrupted=False, bound=None, logged_out=[], has_able_crew=True, seconds=0)
LOGGED_OUT = {"logged_out": ["no login"], "has_able_crew": False}


@pytest.mark.parametrize(
    ("lull", "state", "ending"),
    [
        ({}, "drained", Ending("drained", [])),
        ({}, "stuck", Ending("stuck", ["why"])),
        ({"seconds": 1000}, "moving", None),
        ({"seconds": 1.9}, "for others", None),
        ({"seconds": 2}, "for others", Ending("stuck", ["why"])),
        ({"logged_out": ["no login"]}, "stuck", Ending("stuck", ["no login", "why"])),
        (LOGGED_OUT, "moving", Ending("broken", ["no login"])),
        (LOGGED_OUT, "drained", Ending("drained", [])),
        ({"bound": "$5", "logged_out": ["no login"]}, "moving", Ending("bounded", ["$5", "no login"])),
        ({"bound": "$5", "is_interrupted": True}, "moving", Ending("bounded", ["$5"])),
        ({"bound": "$5"}, "drained", Ending("drained", [])),
        ({"is_interrupted": True}, "moving", Ending("interrupted", [])),
        ({"is_interrupted": True}, "drained", Ending("drained", [])),
        ({"watches": True}, "drained", None),
        ({"watches": True}, "stuck", None),
        ({"watches": True, "is_interrupted": True}, "drained", Ending("interrupted", [])),
        ({"watches": True, "bound": "$5"}, "stuck", Ending("bounded", ["$5"])),
        ({"watches": True, **LOGGED_OUT}, "stuck", Ending("broken", ["no login"])),
    ],
)
def test_how_a_run_ends(lull, state, ending):
    assert policy.ending(QUIET._replace(**lull), Left(state == "drained", state, ["why"])) == ending


lulls = st.builds(Lull, bound=st.sampled_from([None, "$5"]), logged_out=st.just([]), seconds=st.integers(0, 4))
lefts = st.builds(Left, state=st.sampled_from(["drained", "moving", "for others", "stuck"]), reasons=st.just([]))


@given(lulls, lefts)
def test_a_run_that_can_start_nothing_never_waits(lull, left):
    lulls_that_end = lull._replace(is_interrupted=True), lull._replace(bound="$5"), lull._replace(has_able_crew=False)
    for hopeless in lulls_that_end:
        assert policy.ending(hopeless, left)
        assert not policy.keeps_watching(hopeless)


@given(lulls, lefts)
def test_a_run_that_keeps_watching_would_not_have_ended_whatever_is_left(lull, left):
    if policy.keeps_watching(lull):
        assert policy.ending(lull, left) is None


def test_the_first_limit_is_news_even_after_a_job_that_was_only_put_off():
    rest, _ = policy.rest_after(policy.Rest(), Result(Outcome.POSTPONED), 1000, 200)
    assert policy.rest_after(rest, Result(Outcome.LIMITED), 1000, 200)[1] is policy.News.RESTING


def test_failures_that_differ_only_in_numbers_are_alike():
    def signature(output):
        return failure_of(CommandResult("verify", "pytest", Ended(1, None, 0), output)).signature

    first = signature("FAILED test_a\n==== 1 failed, 9 passed in 0.52s ====")
    assert first == signature("FAILED test_a\n=== 1 failed, 10 passed in 12.3s ===")
    assert first != signature("FAILED test_b\n==== 1 failed, 9 passed in 0.52s ====")
