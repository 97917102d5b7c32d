"""The queue on real git, with checks that last until the test ends them.

Each change adds a file named by one letter, and a check is known by the letters in its commit.
"""

import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from coordinator.git import commits, trees
from coordinator.runner import merge_queue
from coordinator.runner.merge_queue import MergeQueue, QueuedChange, QueueSettings

BASE = ""


class HeldCheck:
    """It is also its own launcher."""

    def __init__(self):
        self.stopped, self.ended, self.thread = False, threading.Event(), None

    def stop(self):
        self.stopped = True
        self.ended.set()


class Bench:
    def __init__(self, project, repository, slots, batch, base):
        self.project, self.repository, self.start = project, repository, repository.tip()
        self.checks, self.changes, self.looks, self.withdrawn = [], {}, Counter(), set()
        settings = QueueSettings(slots, batch, project.out / "base.log" if base else None, base == "needs a slot")
        self.queue = MergeQueue(repository, self, settings, self._new_launcher, lambda folder: folder)
        project.until(lambda: not base or self.running)

    def _new_launcher(self):
        self.checks.append(check := HeldCheck())
        return check

    def check(self, commit, held, variables, log, overlays=(), patience=1):
        held.commit, held.letters, held.patience = commit, self._letters(commit), patience
        held.thread = threading.current_thread()
        held.ended.wait()
        if held.stopped:
            raise InterruptedError
        return held.result

    def _letters(self, commit):
        return "".join(name for name in self.project.files(commit) if len(name) == 1)

    def submit(self, letters, *, also=None, max_attempts=3, may_land=True):
        for letter in letters:
            paths = [letter, *filter(None, [also])] if letter != "-" else []
            entry = trees.TreeEntry("100644", trees.write(self.repository, letter))
            tree = trees.edit(self.repository, self.repository.tree_of(self.start), dict.fromkeys(paths, entry))
            work = commits.create(self.repository, self.start, tree, commits.message(letter, "Result", ["Key: value"]))
            task = self.project.tasks.create(letter, max_attempts=max_attempts)

            def is_stopped(letter=letter):
                self.looks[letter] += 1
                return letter in self.withdrawn

            self.changes[letter] = change = QueuedChange(
                task, f"attempt-{letter}", work, {}, None, self.project.out / letter, is_stopped, lambda: may_land
            )
            threading.Thread(target=self.queue.submit, args=(change,), daemon=True).start()
            self.settle()

    def end(self, letters, failure=None, timed_out_after=None):
        [check] = [check for check in self.checks if not check.ended.is_set() and check.letters == letters]
        ended = SimpleNamespace(status=int(bool(failure)), timed_out_after=timed_out_after)
        check.result = SimpleNamespace(option="verify", ended=ended, output=failure or "", failure=failure)
        check.ended.set()
        self.settle()
        return check

    def passes(self, *checks):
        return [self.end(letters) for letters in checks]

    def fails(self, *checks, saying="it broke"):
        return [self.end(letters, saying) for letters in checks]

    def settle(self):
        """Waits until the queue has taken a whole step in which it neither started nor stopped a check."""
        before = None
        while before != (before := [check.ended.is_set() for check in self.checks]):
            self.project.until(lambda: all(check.thread for check in self.checks))
            for check in [check for check in self.checks if check.ended.is_set()]:
                check.thread.join()
            seen = self.looks.copy()
            self.project.until(
                lambda seen=seen: all(
                    it.verdict.done() or self.looks[n] > seen[n] + 1 for n, it in self.changes.items()
                )
            )

    @property
    def running(self):
        return sorted(check.letters for check in self.checks if check.thread and not check.ended.is_set())

    @property
    def verdicts(self):
        return {letter: it.verdict.result().kind for letter, it in self.changes.items() if it.verdict.done()}

    @property
    def landed(self):
        return "".join(self.project.git("log", "--reverse", "--format=%s", "main..jetpack/work").split())


@pytest.fixture
def bench(project, repository, monkeypatch):
    monkeypatch.setattr(merge_queue, "LOOK_SECONDS", 0.01)
    made = []

    def make(slots=3, batch=1, base=False):
        made.append(Bench(project, repository, slots, batch, base))
        return made[0]

    yield make
    made[0].withdrawn.update(made[0].changes)
    made[0].queue.close()


def test_changes_are_checked_at_once_on_top_of_each_other_and_those_very_commits_land_in_order(project, bench):
    queue = bench()
    queue.submit("cabd")
    assert queue.running == ["abc", "ac", "c"]
    third, second = queue.passes("abc", "ac")
    assert (queue.landed, queue.verdicts, queue.running) == ("", {}, ["abcd", "c"])
    [first] = queue.passes("c")
    checked = [first.commit, second.commit, third.commit]
    assert project.git("rev-list", "--reverse", "main..jetpack/work").split() == checked
    assert [queue.changes[letter].verdict.result().commit for letter in "cab"] == checked
    assert commits.read(queue.repository, third.commit).trailers("Jetpack-Attempt: ") == ["attempt-b"]


def test_those_behind_a_failure_are_checked_without_it_and_it_is_checked_again_alone(bench):
    queue = bench()
    queue.submit("abc")
    queue.fails("ab")
    assert queue.running == ["a", "ac"]
    queue.passes("a")
    assert (queue.running, queue.verdicts) == (["ac"], {"a": "landed"})
    queue.passes("ac")
    queue.fails("abc", saying="the second time")
    assert (queue.landed, queue.changes["b"].verdict.result().failure.output) == ("ac", "the second time")


def test_a_change_is_not_blamed_for_one_ahead_of_it(bench):
    queue = bench()
    queue.submit("ab")
    queue.fails("ab", "a", "a")
    queue.passes("b")
    assert (queue.verdicts, queue.landed, queue.changes["b"].flaky) == ({"a": "failed", "b": "landed"}, "b", False)


def test_a_change_that_passes_the_second_time_lands_as_flaky_and_nothing_starts_beside_that_check(bench):
    queue = bench()
    queue.submit("a")
    queue.fails("a")
    queue.submit("b")
    assert queue.running == ["a"]
    queue.passes("a")
    assert (queue.landed, queue.changes["a"].flaky, queue.running) == ("a", True, ["ab"])


@pytest.mark.parametrize(("max_attempts", "running"), [(3, ["abc", "abd"]), (1, ["abd"])])
def test_once_checks_have_passed_side_by_side_only_a_last_attempt_waits_to_be_alone(bench, max_attempts, running):
    queue = bench()
    queue.submit("abcd", max_attempts=max_attempts)
    queue.fails("abc")
    queue.passes("a", "ab")
    assert queue.running == running


def test_checks_that_fail_together_and_pass_alone_take_turns(bench, warned):
    queue = bench()
    queue.submit("abc", max_attempts=1)
    queue.fails("abc", "ab", "ac")
    queue.passes("a", "ab", "abc")
    queue.submit("de")
    assert (queue.landed, queue.running) == ("abc", ["abcd"])
    assert ["take turns" in warning for warning in warned] == [True]


def test_one_check_covers_a_batch_of_those_that_waited_and_each_lands_as_its_own_commit(bench):
    queue = bench(slots=1, batch=3)
    queue.submit("abcde")
    queue.passes("a", "abcd")
    assert (queue.landed, queue.running) == ("abcd", ["abcde"])


def test_no_batch_is_made_while_a_slot_is_free(bench):
    queue = bench(slots=3, batch=8)
    queue.submit("abc")
    assert queue.running == ["a", "ab", "abc"]


def test_a_failed_batch_is_halved_until_the_change_at_fault_is_found(bench):
    queue = bench(slots=1, batch=4)
    queue.submit("abcde")
    queue.passes("a")
    queue.fails("abcde")
    queue.passes("abc")
    queue.fails("abcde", "abcd", "abcd")
    queue.passes("abce")
    assert (queue.landed, queue.verdicts["d"], queue.running) == ("abce", "failed", [])


def test_a_conflict_counts_only_once_the_other_change_has_landed(bench):
    queue = bench()
    queue.submit("abc", also="shared.txt")
    assert (queue.running, queue.verdicts) == (["a"], {})
    queue.fails("a", "a")
    queue.passes("b")
    assert queue.verdicts == {"a": "failed", "b": "landed", "c": "conflict"}
    assert queue.changes["c"].verdict.result().conflicts == ("shared.txt",)


def test_a_change_is_checked_again_if_another_runner_moves_the_branch(project, bench):
    queue = bench()
    queue.submit("a")
    project.git("branch", "-f", "jetpack/work", project.commit({"z": ""}))
    queue.settle()
    assert queue.running == ["az"]
    [check] = queue.passes("az")
    assert project.git("rev-parse", "jetpack/work") == check.commit


def test_a_change_whose_claim_is_lost_does_not_land_under_the_next(bench):
    queue = bench()
    queue.submit("a", may_land=False)
    queue.submit("b")
    queue.passes("ab", "a")
    assert (queue.verdicts, queue.landed, queue.running) == ({"a": "stopped"}, "", ["b"])


def test_stopping_a_change_stops_its_check(bench):
    queue = bench()
    queue.submit("ab")
    queue.withdrawn.add("a")
    queue.settle()
    assert (queue.verdicts, queue.running) == ({"a": "stopped"}, ["b"])


def test_an_empty_change_is_checked_and_adds_no_commit(bench):
    queue = bench()
    queue.submit("-")
    queue.passes(BASE)
    assert (queue.changes["-"].verdict.result()[:2], queue.landed) == (("landed", None), "")


def test_a_check_that_ran_out_of_time_gets_twice_as_long(bench):
    queue = bench()
    queue.submit("a")
    assert [queue.end("a", "too slow", timed_out_after=20).patience for _ in range(2)] == [1, 2]


def test_the_check_of_the_base_gives_its_slot_to_a_change(bench):
    queue = bench(slots=1, base="needs a slot")
    queue.submit("a")
    assert queue.running == ["a"]


@pytest.mark.parametrize("attempts", [3, 4], ids=["the last three", "with more to come"])
def test_three_changes_that_fail_as_the_base_does_stop_the_queue(bench, warned, attempts):
    queue = bench(base=True)
    queue.queue.attempts_under_way = attempts
    queue.fails(BASE, saying="no database after 0.1s")
    for letter in "abc":
        assert (queue.queue.broken, queue.verdicts) == (None, {})
        queue.submit(letter)
        queue.fails(letter, letter, saying="no database after 12.5s")
    assert (queue.verdicts, len(queue.queue.blamed_on_base)) == (dict.fromkeys("abc", "stopped"), 3)
    assert ["no database" in said for said in (*warned, queue.queue.broken)] == [True, True]


def test_a_change_that_fails_as_the_base_does_waits_only_while_others_may_come(bench):
    queue = bench(base=True)
    queue.queue.attempts_under_way = 2
    queue.fails(BASE)
    queue.submit("a")
    queue.fails("a", "a")
    assert queue.verdicts == {}
    queue.queue.attempts_under_way = 1
    queue.settle()
    assert queue.verdicts == {"a": "failed"}


def test_a_change_that_fails_otherwise_than_the_base_is_to_blame(bench):
    queue = bench(base=True)
    queue.fails(BASE, saying="no database")
    queue.submit("a")
    queue.fails("a", "a", saying="a syntax error")
    assert (queue.verdicts, queue.queue.blamed_on_base) == ({"a": "failed"}, {})


def test_a_change_that_failed_as_the_base_did_lands_once_another_has_mended_that(bench):
    queue = bench(base=True)
    queue.fails(BASE)
    queue.submit("a")
    queue.fails("a", "a")
    queue.submit("b")
    queue.passes("b", "ab")
    assert (queue.landed, queue.queue.broken) == ("ba", None)
