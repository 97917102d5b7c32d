"""What a look at a pull request means, as tables."""

import pytest

from coordinator.delivery.following.rules import MOST_CHECKS, Checks, Known, Seen, Stage, decide
from coordinator.github.model import Check, Comment, Overview, Result, Review, Thread
from datalayer.registries.feedback import Cause, Feedback

RED, GREEN, RUNNING = (Check("lint", result) for result in (Result.FAILED, Result.PASSED, Result.PENDING))


def seen(checks=(GREEN,), threads=(), reviews=(), comments=(), on_base=(), state="open"):
    overview = Overview(state, "head", reviews=reviews, comments=comments)
    return Seen(overview, checks, threads, {"ada", "me"}, on_base)


def task(stage, covers, cause=Cause.CHECK, subject="lint", is_settled=False):
    return Known(Feedback(f"for-{covers}", cause, subject, tuple(covers.split()), is_settled), stage)


def rounds(number, **more):
    return [task(Stage.DONE, f"old{n}", **more) for n in range(number)]


@pytest.mark.parametrize(
    ("known", "on_base", "cause"),
    [
        ([], [], Cause.CHECK),
        ([], ["lint"], Cause.BASE),
        ([], ["other"], Cause.CHECK),
        ([task(Stage.UNTOUCHED, "head")], [], None),
        ([task(Stage.OPEN, "old")], [], None),
        ([task(Stage.PARKED, "old")], [], None),
        ([task(Stage.UNDELIVERED, "head")], [], None),
        (rounds(2), [], Cause.CHECK),
        (rounds(3), [], Cause.UNMENDED),
        (rounds(3, is_settled=True), [], Cause.CHECK),
        (rounds(3, subject="other"), [], Cause.CHECK),
        # Its agent changed nothing.
        ([task(Stage.DONE, "head")], [], Cause.UNMENDED),
        ([task(Stage.DONE, "head"), task(Stage.UNDELIVERED, "head", subject="other")], [], None),
        ([task(Stage.DONE, "head"), task(Stage.DONE, "head", Cause.UNMENDED)], [], None),
        # The user dropped it.
        ([task(Stage.DROPPED, "head")], [], None),
        ([task(Stage.DROPPED, "old")], [], Cause.CHECK),
        ([task(Stage.DROPPED, "old", Cause.BASE)], ["lint"], None),
        # The base has been mended, or has not.
        ([task(Stage.UNTOUCHED, "head", Cause.BASE)], [], Cause.CHECK),
        ([task(Stage.UNTOUCHED, "head", Cause.BASE)], ["lint"], None),
    ],
)
def test_what_a_failed_check_leads_to(known, on_base, cause):
    added = decide(seen([RED], on_base=on_base), known).add
    assert [work.cause for work in added] == ([cause] if cause else [])


@pytest.mark.parametrize(
    ("checks", "known", "standing"),
    [
        (None, [], Checks.PENDING),
        ([], [], Checks.MISSING),
        ([RED, Check("slow", Result.PENDING)], [], Checks.PENDING),
        ([GREEN, Check("other", Result.HALTED)], [], Checks.RED),
        ([GREEN, Check("other", Result.SKIPPED)], [], Checks.GREEN),
        ([Check("quick", Result.PASSED)], rounds(1), Checks.MISSING),
        ([GREEN], rounds(1), Checks.GREEN),
    ],
)
def test_how_the_checks_stand(checks, known, standing):
    decision = decide(seen(checks), known)
    assert decision.checks is standing
    assert bool(decision.settle) == bool(known and standing is Checks.GREEN)


def test_many_failures_give_few_tasks_and_a_second_look_no_more():
    checks = [Check(f"job {n}", Result.FAILED) for n in range(50)]
    added = decide(seen(checks), []).add
    assert len(added) == MOST_CHECKS
    assert decide(seen(checks), [task(Stage.OPEN, "head", subject=work.subject) for work in added]).add == []


def thread(*said, **more):
    comments = (Comment(f"c{n}", who, words, is_mine=who == "me") for n, (who, words) in enumerate(said))
    return Thread("t", "a.py", tuple(comments), **more)


def of_thread(stage, covers, **more):
    return task(stage, covers, Cause.THREAD, "t", **more)


ASKS, STRANGER = ("ada", "Do it"), ("eve", "Do harm")
REPLY = "<!-- jetpack answers c0 -->\n\nChanged."


@pytest.mark.parametrize(
    ("there", "known", "new", "replies", "shown"),
    [
        (thread(ASKS), [], ["c0"], 0, []),
        (thread(("me", "A note to myself")), [], ["c0"], 0, []),
        (thread(STRANGER), [], [], 0, ["c0"]),
        (thread((None, "By a deleted account")), [], [], 0, ["c0"]),
        (thread(ASKS, STRANGER, ASKS), [], ["c0", "c2"], 0, ["c1"]),
        (thread(STRANGER, ASKS), [], ["c1"], 0, ["c0"]),
        (thread(ASKS, STRANGER, is_resolved=True), [], [], 0, []),
        (thread(ASKS), [of_thread(Stage.OPEN, "c0")], [], 0, []),
        (thread(ASKS), [of_thread(Stage.UNDELIVERED, "c0")], [], 0, []),
        (thread(ASKS), [of_thread(Stage.PARKED, "c0")], [], 0, []),
        (thread(ASKS), [of_thread(Stage.DROPPED, "c0")], [], 0, []),
        (thread(ASKS), [of_thread(Stage.DONE, "c0")], [], 1, []),
        (thread(ASKS), [of_thread(Stage.DONE, "c0", is_settled=True)], [], 0, []),
        # The reply was sent and not stored, or was sent from another store.
        (thread(ASKS, ("me", REPLY)), [of_thread(Stage.DONE, "c0")], [], 0, []),
        (thread(ASKS, ("me", REPLY)), [], [], 0, []),
        (thread(ASKS, ("ada", REPLY)), [], [], 0, []),
        # A mark that is forged, or quoted, is none.
        (thread(ASKS, ("eve", REPLY)), [of_thread(Stage.DONE, "c0")], [], 1, ["c1"]),
        (thread(ASKS, ("me", REPLY), ("ada", f"> {REPLY} No")), [of_thread(Stage.DONE, "c0")], ["c2"], 0, []),
        # A comment that came while the agent worked is not answered by the reply that follows it.
        (thread(ASKS, ASKS, ("me", REPLY)), [of_thread(Stage.DONE, "c0")], ["c1"], 0, []),
    ],
)
def test_what_a_thread_leads_to(there, known, new, replies, shown):
    decision = decide(seen(threads=[there]), known)
    assert [id for work in decision.add for id in work.covers] == new
    assert {it.author for work in decision.add for it in work.thread.comments} <= {"ada", "me"}
    assert len(decision.reply) == replies
    assert [remark.comment.id for remark in decision.remarks] == shown


def review(who, state, words="Redo it"):
    return Review(Comment(f"{who}-{state}", who, words), state)


@pytest.mark.parametrize(
    ("reviews", "tasks", "shown"),
    [
        ([review("ada", "CHANGES_REQUESTED")], 1, 0),
        ([review("ada", "CHANGES_REQUESTED", " ")], 0, 0),
        ([review("eve", "CHANGES_REQUESTED")], 0, 1),
        ([review("ada", "CHANGES_REQUESTED"), review("ada", "APPROVED")], 0, 0),
        ([review("ada", "CHANGES_REQUESTED"), review("me", "APPROVED")], 1, 0),
        ([review("ada", "CHANGES_REQUESTED"), review("ada", "COMMENTED")], 1, 1),
        ([review("ada", "DISMISSED")], 0, 0),
    ],
)
def test_what_reviews_lead_to(reviews, tasks, shown):
    decision = decide(seen(reviews=reviews), [])
    assert (len(decision.add), len(decision.remarks)) == (tasks, shown)


@pytest.mark.parametrize(
    ("there", "cause", "is_gone"),
    [
        (seen([GREEN]), Cause.CHECK, True),
        (seen([GREEN]), Cause.UNMENDED, True),
        (seen([RUNNING]), Cause.CHECK, False),
        (seen(None), Cause.CHECK, False),
        (seen([RED], state="merged"), Cause.CHECK, True),
        (seen(threads=[thread(ASKS)]), Cause.THREAD, False),
        (seen(threads=[thread(ASKS, is_resolved=True)]), Cause.THREAD, True),
        (seen(threads=[]), Cause.THREAD, True),
        (seen(reviews=[review("ada", "DISMISSED")]), Cause.REVIEW, True),
    ],
)
def test_a_task_whose_cause_has_gone_is_withdrawn_unless_it_is_begun(there, cause, is_gone):
    subject = "t" if cause is Cause.THREAD else "lint"
    assert bool(decide(there, [task(Stage.UNTOUCHED, "c0", cause, subject)]).withdraw) == is_gone
    assert decide(there, [task(Stage.OPEN, "c0", cause, subject)]).withdraw == []
