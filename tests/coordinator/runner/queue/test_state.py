"""Examples of the queue's decisions. `bench.py` says how changes, commits and checks are named."""

import pytest

from coordinator.runner.queue import model
from coordinator.runner.queue.model import Fate
from tests.coordinator.runner.queue.bench import BASE, EMPTY, Example

LANDED, FAILED, STOPPED = Fate.LANDED, Fate.FAILED, Fate.STOPPED


def test_changes_are_checked_at_once_on_top_of_each_other_and_those_very_commits_land_in_order():
    queue = Example()
    queue.submit("cabd")
    assert queue.running == ["abc", "ac", "c"]
    third, second = queue.passes("abc", "ac")
    assert (queue.landed, queue.verdicts, queue.running) == ("", {}, ["abcd", "c"])
    [first] = queue.passes("c")
    assert queue.landed == "cab"
    assert [entry.commit for entry in queue.concluded.values()] == [first.commit, second.commit, third.commit]


def test_those_behind_a_failure_are_checked_without_it_and_it_is_checked_again_alone():
    queue = Example()
    queue.submit("abc")
    queue.fails("ab")
    assert queue.running == ["a", "ac"]
    queue.passes("a")
    assert (queue.running, queue.verdicts) == (["ac"], {"a": LANDED})
    queue.passes("ac")
    queue.fails("abc", saying="the second time")
    assert (queue.landed, queue.concluded["b"].failure.text) == ("ac", "the second time")


def test_a_change_is_not_blamed_for_one_ahead_of_it():
    queue = Example()
    queue.submit("ab")
    queue.fails("ab", "a", "a")
    queue.passes("b")
    assert (queue.verdicts, queue.landed, queue.concluded["b"].is_flaky) == ({"a": FAILED, "b": LANDED}, "b", False)


def test_a_change_that_passes_the_second_time_lands_as_flaky_and_nothing_starts_beside_that_check():
    queue = Example()
    queue.submit("a")
    queue.fails("a")
    queue.submit("b")
    assert queue.running == ["a"]
    queue.passes("a")
    assert (queue.landed, queue.concluded["a"].is_flaky, queue.running) == ("a", True, ["ab"])


@pytest.mark.parametrize(("is_last_attempt", "running"), [(False, ["abc", "abd"]), (True, ["abd"])])
def test_once_checks_have_passed_side_by_side_only_a_last_attempt_waits_to_be_alone(is_last_attempt, running):
    queue = Example()
    queue.submit("abcd", is_last_attempt=is_last_attempt)
    queue.fails("abc")
    queue.passes("a", "ab")
    assert queue.running == running


def test_checks_that_fail_together_and_pass_alone_take_turns():
    queue = Example()
    queue.submit("abc", is_last_attempt=True)
    queue.fails("abc", "ab", "ac")
    queue.passes("a", "ab", "abc")
    queue.submit("de")
    assert (queue.landed, queue.running) == ("abc", ["abcd"])
    assert len(queue.said(model.WarnOfTurns)) == 1


def test_one_check_covers_a_batch_of_those_that_waited_and_each_lands_as_its_own_commit():
    queue = Example(slots=1, batch=3)
    queue.submit("abcde")
    queue.passes("a", "abcd")
    assert (queue.landed, queue.running) == ("abcd", ["abcde"])
    assert [entry.commit for entry in queue.concluded.values()] == ["^a", "^ab", "^abc", "^abcd"]


def test_no_batch_is_made_while_a_slot_is_free():
    queue = Example(slots=3, batch=8)
    queue.tell(*(model.Submitted(model.Entry(name, name)) for name in "abc"))
    assert queue.running == ["a", "ab", "abc"]


def test_a_failed_batch_is_halved_until_the_change_at_fault_is_found():
    queue = Example(slots=1, batch=4)
    queue.submit("abcde")
    queue.passes("a")
    queue.fails("abcde")
    queue.passes("abc")
    queue.fails("abcde", "abcd", "abcd")
    queue.passes("abce")
    assert (queue.landed, queue.verdicts["d"], queue.running) == ("abce", FAILED, [])


def test_a_batch_that_has_passed_is_checked_again_without_a_change_that_may_not_land():
    queue = Example(slots=1, batch=2)
    queue.lost_claims.add("c")
    queue.submit("abc")
    queue.passes("a", "abc")
    assert (queue.landed, queue.running) == ("a", ["ab"])


def test_a_flaky_change_that_comes_back_does_not_split_a_batch():
    queue = Example(slots=2, batch=2)
    queue.submit("pq")
    queue.passes("p", "pq")
    queue.submit("a")
    queue.fails("apq")
    queue.submit(EMPTY)
    queue.fails("pq")
    queue.submit("b")
    queue.tip += "z"
    queue.tell()
    queue.passes("apq", "pq", "abpqz")
    assert queue.landed == "pqz"
    queue.passes("pqz")
    assert queue.landed == "pqzab"


def test_a_conflict_counts_only_once_the_other_change_has_landed():
    queue = Example()
    queue.conflicting.update("abc")
    queue.submit("abc")
    assert (queue.running, queue.verdicts) == (["a"], {})
    queue.fails("a", "a")
    queue.passes("b")
    assert queue.verdicts == {"a": FAILED, "b": LANDED, "c": Fate.CONFLICT}
    assert queue.concluded["c"].conflicts == ("shared.txt",)


def test_a_change_is_checked_again_if_another_runner_moves_the_branch():
    queue = Example()
    queue.submit("a")
    queue.tip += "z"
    queue.tell()
    assert queue.running == ["az"]
    [check] = queue.passes("az")
    assert queue.tip == check.commit == "^za"


def test_a_change_whose_claim_is_lost_does_not_land_under_the_next():
    queue = Example()
    queue.lost_claims.add("a")
    queue.submit("ab")
    queue.passes("ab", "a")
    assert (queue.verdicts, queue.landed, queue.running) == ({"a": STOPPED}, "", ["b"])


def test_stopping_a_change_stops_its_check():
    queue = Example()
    queue.submit("ab")
    queue.tell(queue.withdrawal("a"))
    assert (queue.verdicts, queue.running) == ({"a": STOPPED}, ["b"])


def test_an_empty_change_is_checked_and_adds_no_commit():
    queue = Example()
    queue.submit(EMPTY)
    assert queue.verdicts == {}
    queue.passes(BASE)
    assert (queue.verdicts, queue.landed) == ({EMPTY: LANDED}, "")


def test_a_check_that_ran_out_of_time_gets_twice_as_long():
    queue = Example()
    queue.submit("a")
    assert [check.patience for check in queue.fails("a", "a", timed_out=True)] == [1, 2]


def test_no_check_starts_until_this_run_has_the_turn():
    queue = Example()
    queue.has_turn = False
    queue.submit("ab")
    assert queue.running == []
    queue.has_turn = True
    queue.tell()
    assert queue.running == ["a", "ab"]


def test_after_a_restart_every_commit_is_made_and_checked_anew():
    queue = Example()
    queue.submit("ab")
    queue.passes("ab")
    queue.actions.clear()
    queue.tell(model.Restarted())
    assert queue.said(model.Merge) == [("a", "^"), ("b", "^a")]
    assert queue.running == ["a", "ab"]


def test_only_the_changes_that_can_soon_be_checked_are_merged():
    queue = Example(slots=2)
    queue.submit("abcdefghijklmnop")
    assert [merge.name for merge in queue.said(model.Merge)] == list("abcd")


# Changes that get no check


def test_a_change_that_needs_no_check_waits_for_the_one_ahead_of_it():
    queue = Example()
    queue.submit("a")
    queue.submit("n", needs_check=False)
    assert (queue.landed, queue.running) == ("", ["a"])
    queue.passes("a")
    assert (queue.landed, queue.running) == ("an", [])


def test_a_change_that_needs_no_check_lands_without_the_one_that_failed_ahead_of_it():
    queue = Example()
    queue.submit("a")
    queue.submit("n", needs_check=False)
    queue.fails("a")
    assert (queue.landed, queue.running) == ("n", ["an"])


def test_a_change_with_stored_evidence_lands_without_a_check():
    queue = Example()
    queue.evidence.add(("a", "^a"))
    queue.submit("a")
    assert (queue.landed, queue.said(model.StartCheck)) == ("a", [])


def test_stored_evidence_does_not_count_on_top_of_another_change():
    queue = Example()
    queue.evidence.add(("b", "^b"))
    queue.submit("ab")
    queue.passes("a")
    assert (queue.landed, queue.running) == ("a", ["ab"])


def test_a_run_that_cannot_check_lands_only_what_needs_no_check_or_has_evidence():
    queue = Example(can_check=False)
    queue.evidence.add(("e", "^ne"))
    queue.submit("a")
    queue.submit("t", lands=False)
    queue.submit("n", needs_check=False)
    queue.submit("e")
    assert queue.verdicts == {"a": Fate.CANNOT_CHECK, "t": Fate.CANNOT_CHECK, "n": LANDED, "e": LANDED}
    assert (queue.landed, queue.said(model.StartCheck)) == ("ne", [])


# Trials: changes that are only checked


def test_a_trial_is_checked_alone_on_the_tip_and_nothing_is_put_on_top_of_it():
    queue = Example()
    queue.submit("a")
    queue.submit("t", lands=False)
    queue.submit("b")
    assert queue.running == ["a", "ab", "t"]
    queue.passes("a", "t")
    assert (queue.verdicts, queue.landed) == ({"a": LANDED, "t": Fate.PASSED}, "a")


def test_a_trial_has_a_second_chance_too():
    queue = Example()
    queue.submit("tu", lands=False)
    queue.fails("t", "u", "t")
    queue.passes("u")
    assert (queue.verdicts, queue.landed) == ({"t": FAILED, "u": Fate.PASSED}, "")
    assert queue.concluded["u"].is_flaky


def test_a_trial_that_has_waited_for_a_slot_meets_what_has_landed_meanwhile():
    queue = Example(slots=1)
    queue.conflicting.update("at")
    queue.submit("a")
    queue.submit("tu", lands=False)
    queue.passes("a")
    assert (queue.verdicts["t"], queue.running) == (Fate.CONFLICT, ["au"])


# A base that fails the check


def on_failing_base():
    queue = Example(checks_base=True)
    queue.fails(BASE)
    return queue


def fail_twice(queue, names, **fields):
    for name in names:
        queue.submit(name, **fields)
        queue.fails(name, name)


def test_the_check_of_the_base_gives_its_slot_to_a_change():
    queue = Example(slots=1, checks_base=True, base_needs_slot=True)
    assert queue.running == [BASE]
    queue.submit("a")
    assert queue.running == ["a"]


def test_the_check_of_the_base_does_not_start_again_and_again_while_a_change_waits_for_its_turn():
    queue = Example(slots=1, checks_base=True, base_needs_slot=True)
    queue.has_turn = False
    queue.submit("a")
    queue.tell()
    assert len(queue.said(model.StartCheck)) == 1


@pytest.mark.parametrize("attempts", [3, 4], ids=["the last three", "with more to come"])
def test_three_changes_that_fail_as_the_base_does_stop_the_queue(attempts):
    queue = on_failing_base()
    for name in "abc":
        assert (queue.said(model.BlameBase), queue.verdicts) == ([], {})
        fail_twice(queue, name, expecting=attempts)
    assert queue.verdicts == dict.fromkeys("abc", STOPPED)
    [warning], [blame] = queue.said(model.WarnOfBase), queue.said(model.BlameBase)
    assert (warning.failure.text, blame.failure.text, blame.tasks) == ("it broke", "it broke", 3)


def test_a_change_that_fails_as_the_base_does_waits_only_while_others_may_come():
    queue = on_failing_base()
    fail_twice(queue, "a", expecting=2)
    assert queue.verdicts == {}
    queue.tell(model.Expecting(1))
    assert queue.verdicts == {"a": Fate.FAILED_LIKE_BASE}


def test_a_change_that_fails_otherwise_than_the_base_is_to_blame():
    queue = on_failing_base()
    queue.submit("a")
    queue.fails("a", "a", saying="a syntax error")
    assert (queue.verdicts, queue.state.failed_like_base) == ({"a": FAILED}, {})


def test_a_change_that_failed_as_the_base_did_lands_once_another_has_mended_that():
    queue = on_failing_base()
    fail_twice(queue, "a")
    queue.submit("b")
    queue.passes("b", "ab")
    assert (queue.landed, queue.said(model.BlameBase)) == ("ba", [])


def test_a_change_with_stored_evidence_may_be_what_mends_the_base():
    queue = on_failing_base()
    queue.evidence.add(("b", "^b"))
    fail_twice(queue, "a")
    queue.submit("b", expecting=1)
    queue.passes("ab")
    assert queue.landed == "ba"


def test_a_second_check_on_the_base_is_done_again_once_the_base_is_mended():
    queue = on_failing_base()
    queue.evidence.add(("b", "^b"))
    queue.submit("a")
    queue.fails("a")
    queue.submit("b")
    assert queue.running == ["ab"]


def test_changes_ahead_of_one_that_mends_the_base_wait_for_it_to_land():
    queue = Example(slots=4, checks_base=True)
    queue.fails(BASE)
    queue.submit("abcm", expecting=4)
    queue.passes("abcm")
    queue.fails("a", "a", "b", "b", "c", "c")
    assert queue.verdicts == {}
    queue.passes("m", "am", "abm", "abcm")
    assert queue.landed == "mabc"


def test_changes_from_an_earlier_run_do_not_stop_a_run_that_has_more_tasks_to_try():
    queue = on_failing_base()
    fail_twice(queue, "abc", is_new=False, expecting=4)
    assert queue.verdicts == {}
    queue.submit("m")
    queue.passes("m", "am", "abm", "abcm")
    assert (queue.landed, queue.said(model.BlameBase)) == ("mabc", [])


def test_changes_from_an_earlier_run_stop_a_run_that_has_nothing_else_to_try():
    queue = on_failing_base()
    fail_twice(queue, "abc", is_new=False, expecting=4)
    queue.tell(model.Expecting(3))
    assert queue.verdicts == dict.fromkeys("abc", STOPPED)
    assert [blame.tasks for blame in queue.said(model.BlameBase)] == [3]


# Changes that are examined beside their check


def examined(queue):
    return [action.entry.name for action in queue.said(model.Examine)]


def test_a_change_is_examined_once_its_check_starts_and_lands_when_both_have_ended():
    queue = Example(slots=2)
    queue.submit("abc", hold=model.Hold.TO_EXAMINE)
    assert (queue.running, examined(queue)) == (["a", "ab"], ["a", "b"])
    queue.tell(model.Held("b", model.Hold.NONE))
    queue.passes("a", "ab")
    assert (queue.landed, examined(queue)) == ("", ["a", "b", "c"])
    queue.tell(model.Held("a", model.Hold.NONE))
    assert queue.landed == "ab"


def test_a_change_in_doubt_keeps_its_check_as_a_trial_and_those_behind_go_on_without_it():
    queue = Example()
    queue.submit("ab", hold=model.Hold.TO_EXAMINE)
    [first, _] = queue.checks
    queue.tell(model.Doubted("a"), model.Held("b", model.Hold.NONE))
    assert (queue.running, first in queue.checks) == (["a", "b"], True)
    queue.passes("a", "b")
    assert queue.verdicts == {"b": LANDED}
    queue.tell(model.Held("a", model.Hold.NONE))
    assert (queue.verdicts["a"], queue.landed) == (Fate.PASSED, "b")


def test_a_large_batch_is_examined_a_few_at_a_time():
    queue = Example(slots=1, batch=8)
    queue.submit("a")
    queue.submit("bcdef", hold=model.Hold.TO_EXAMINE)
    queue.passes("a", "abcdef")
    assert examined(queue) == ["b", "c"]
    queue.tell(model.Held("c", model.Hold.NONE))
    assert examined(queue) == ["b", "c", "d"]


def test_a_batch_lands_whole_or_is_checked_again():
    queue = Example(slots=1, batch=4)
    queue.submit("abc", hold=model.Hold.TO_EXAMINE)
    queue.tell(model.Held("a", model.Hold.NONE))
    queue.passes("a", "abc")
    queue.tell(model.Held("b", model.Hold.NONE))
    assert queue.landed == "a"
    queue.tell(model.Doubted("c"), model.Held("c", model.Hold.NONE))
    assert (queue.landed, queue.running) == ("a", ["ab"])


# Changes that were made on top of others


def test_a_change_is_stacked_only_behind_its_parent():
    queue = Example()
    queue.submit("a")
    queue.submit("b", after=frozenset({"task a"}))
    queue.submit("c")
    assert queue.running == ["a", "ab", "abc"]
    queue.fails("a", "a")
    queue.passes("c")
    assert (queue.verdicts, queue.running) == ({"a": FAILED, "c": LANDED}, [])


def test_a_trial_waits_for_its_parent_to_land():
    queue = Example()
    queue.submit("a")
    queue.submit("b", after=frozenset({"task a"}), lands=False)
    assert queue.running == ["a"]
    queue.passes("a", "ab")
    assert queue.verdicts == {"a": LANDED, "b": Fate.PASSED}


def test_a_change_that_fails_as_the_base_does_not_wait_for_its_own_child():
    queue = Example(checks_base=True)
    queue.fails(BASE)
    queue.submit("a")
    queue.submit("b", after=frozenset({"task a"}), expecting=2)
    queue.fails("a", "a")
    assert queue.verdicts == {"a": Fate.FAILED_LIKE_BASE}
