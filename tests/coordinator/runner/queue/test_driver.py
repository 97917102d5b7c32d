"""The queue's driver, in real runs."""

import signal
import threading

import psutil
import pytest

from coordinator.checkouts.checks import Checker
from coordinator.git import commits
from coordinator.git.repository import GaveUp, GitError, Repository
from coordinator.runner import landings
from coordinator.runner.queue import driver

NOTE_COMMIT = 'git rev-parse HEAD >> "$OUT/checked"'


def wait_until(condition):
    """A shell command, which gives up after half a minute."""
    return f"n=0; until {condition}; do [ $((n += 1)) -lt 1500 ] || exit 9; sleep 0.02; done"


def checked(project):
    return (project.out / "checked").read_text().split()


def landed(project):
    return project.git("rev-list", "--reverse", "main..jetpack/work").split()


def used_attempts(project, ids):
    return sum(project.tasks.get(id).attempts for id in ids)


def break_calls(monkeypatch, owner, name, error, times):
    real = getattr(owner, name)
    errors = iter([error] * times)

    def broken(*arguments, **named):
        if next(errors, None):
            raise error
        return real(*arguments, **named)

    monkeypatch.setattr(owner, name, broken)


def test_checks_run_at_once_and_the_very_commits_that_they_ran_on_land(project, land):
    ids = project.add("one", "two", "three")
    all_have_begun = wait_until('[ "$(wc -l < "$OUT/checked")" -ge 3 ]')
    land("touch file$T", "-n 3 --no-base-check", verify=f"{NOTE_COMMIT}; {all_have_begun}")
    assert sorted(checked(project)) == sorted(landed(project)) == sorted(project.tasks.get(id).commit for id in ids)
    for id in ids:
        assert f"Jetpack-Attempt: {id}-" in project.git("log", "-1", "--format=%B", project.tasks.get(id).commit)


def test_changes_that_wait_together_for_a_check_of_one_task_are_each_checked(project, land):
    ids = project.add("one", "two", "three")
    all_wait = wait_until('[ "$(grep -c "waits for its check" "$JETPACK_CHECKOUT"/.jetpack/logs/run-*)" -ge 3 ]')
    verify = f'echo "${{JETPACK_TASK_ID:-batch}}" >> "$OUT/checked"; {all_wait}'
    land("touch file$T", "-n 3 --verify-jobs 1 --batch 8", verify=verify)
    assert sorted(checked(project)) == ids


def test_a_check_is_done_again_when_someone_moves_the_branch(project, land):
    [id] = project.add("one")
    theirs = project.commit({"theirs": ""})
    project.git("reset", "-q", "--hard", "HEAD^")
    move = f'git -C "{project.repo}" branch -f jetpack/work {theirs}'
    land("touch ours", "--no-base-check", verify=f"{NOTE_COMMIT}; test -e theirs || {move}")
    [_, second] = checked(project)
    assert landed(project) == [theirs, second]
    assert (len(project.attempts(id)), project.flags(id)) == (1, [])


def test_a_check_is_done_again_when_the_race_for_the_branch_is_lost(project, land, monkeypatch):
    project.add("one")
    theirs = project.commit({"theirs": ""})
    project.git("reset", "-q", "--hard", "HEAD^")
    advance = Repository.advance

    def overtaken(repository, old, new):
        if "ours" in project.files(new) and old != theirs:
            project.git("branch", "-f", "jetpack/work", theirs)
        return advance(repository, old, new)

    monkeypatch.setattr(Repository, "advance", overtaken)
    land("touch ours", "--no-base-check", verify=NOTE_COMMIT)
    [_, second] = checked(project)
    assert landed(project) == [theirs, second]


def test_a_change_whose_claim_is_lost_after_its_check_does_not_land(project, land, monkeypatch):
    [id] = project.add("one")
    try_to_land = driver.MergeQueue._land

    def drop_first(*arguments):
        project.sh(f"jetpack drop {id}")
        return try_to_land(*arguments)

    monkeypatch.setattr(driver.MergeQueue, "_land", drop_first)
    land("touch ours", "--no-base-check", verify=NOTE_COMMIT, code=None)
    assert (len(checked(project)), landed(project), project.tasks.get(id).status) == (1, [], "dropped")


@pytest.mark.parametrize(("owner", "name"), [(commits, "apply"), (Checker, "check")], ids=["merge", "check"])
def test_three_faults_of_git_are_borne(project, land, monkeypatch, owner, name):
    [id] = project.add("one")
    break_calls(monkeypatch, owner, name, GitError("git is unwell"), times=3)
    land("touch ours", "--no-base-check", verify=NOTE_COMMIT)
    assert (landed(project), len(project.attempts(id))) == (checked(project), 1)


def test_a_fault_of_git_that_breaks_every_running_check_counts_once(project, land, monkeypatch):
    ids = project.add(*"abcde")
    check, receive = Checker.check, driver.MergeQueue._receive
    together = threading.Barrier(len(ids))
    breaking = []

    def broken(*arguments, **named):
        if len(breaking) < len(ids):
            breaking.append(threading.current_thread())
            together.wait(30)
            raise GitError("its commit has been collected")
        return check(*arguments, **named)

    def receive_late(queue, message):
        if isinstance(message, driver.CheckBroke):
            for thread in breaking:
                thread.join()
        receive(queue, message)

    monkeypatch.setattr(Checker, "check", broken)
    monkeypatch.setattr(driver.MergeQueue, "_receive", receive_late)
    land("touch file$T", "-n 5 --no-base-check", verify="true")
    assert len(landed(project)) == len(ids)


FAULTS = {
    "git fails four times": (commits, "apply", GitError("it is unwell"), 4),
    "a check raises an error": (Checker, "check", OSError("it is unwell"), 1),
    "a check cannot start": (driver.MergeQueue, "_start", RuntimeError("it is unwell"), 1),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_broken_queue_stops_the_run_and_the_next_run_lands_the_change(project, land, cli, monkeypatch, fault):
    ids = project.add("one")
    break_calls(monkeypatch, *fault)
    job = 'touch ours; echo ran >> "$OUT/jobs"'
    stopped = cli("run", "--worktrees", "--no-base-check", "--verify", "true", "--", "sh", "-c", job, code=None)
    assert "it is unwell" in stopped.out + stopped.err
    assert (landed(project), used_attempts(project, ids)) == ([], 0)
    land(job, verify="true")
    assert (len(landed(project)), project.written("jobs")) == (1, "ran")


def test_a_queue_that_cannot_take_a_step_still_hands_back_every_change(project, land, monkeypatch):
    ids = project.add("one", "two")
    step = driver.step

    def broken(state, *events):
        if (project.out / "broken").exists() or state.entries:
            (project.out / "broken").touch()
            raise ValueError("it is unwell")
        return step(state, *events)

    monkeypatch.setattr(driver, "step", broken)
    is_broken = wait_until('[ -e "$OUT/broken" ]')
    land(f'touch file$T; [ "$T" = 1 ] || {{ {is_broken}; }}', "-n 2", verify="true", code=None)
    assert [attempt.ending for id in ids for attempt in project.attempts(id)] == ["stopped", "stopped"]


def test_an_error_after_a_batch_has_landed_loses_none_of_it(project, land, monkeypatch):
    ids = project.add("one", "two")
    break_calls(monkeypatch, landings, "drop_branches", RuntimeError("it is unwell"), times=1)
    second_has_passed = wait_until('grep -qs "check 2 passes" "$JETPACK_CHECKOUT"/.jetpack/logs/run-*')
    verify = f'[ "$(ls file* | wc -l)" = 2 ] || {{ {second_has_passed}; }}'
    land("touch file$T", "-n 2 --no-base-check", verify=verify, code=None)
    assert sorted(project.tasks.get(id).status for id in ids) == ["completed", "ready"]
    land("exit 1", verify=verify)
    assert sorted(project.tasks.get(id).commit for id in ids) == sorted(landed(project))


def test_a_change_is_handed_back_if_the_run_gives_up_on_its_remote(project, land, monkeypatch):
    [id] = project.add("one")
    break_calls(monkeypatch, driver.Turns, "is_ours", GaveUp("the run stopped waiting"), times=1)
    land("touch ours", "--no-base-check", verify="true", code=None)
    assert (project.attempts(id)[0].ending, used_attempts(project, [id])) == ("stopped", 0)


@pytest.mark.long
def test_changes_that_wait_behind_a_slow_check_hold_no_thread_and_no_open_file(project):
    verify = wait_until('[ -e "$OUT/go" ]')
    options = ["--worktrees", "--watch", "--verify", verify, "--verify-jobs", "1", "--batch", "50", "--no-base-check"]
    runner = project.start(options, "touch $JETPACK_TASK_ID")
    process = psutil.Process(runner.pid)
    ids = []

    def use():
        return process.num_threads(), process.num_fds()

    def add_and_wait(number):
        ids.extend(project.add(*(f"task {len(ids) + n}" for n in range(number))))
        project.until(lambda: [it.phase for it in project.attempts(ids[-1])] == ["check"])

    add_and_wait(2)
    threads, files = use()
    add_and_wait(20)
    project.until(lambda: use()[0] <= threads + 2 and use()[1] <= files + 2)
    assert landed(project) == []
    (project.out / "go").touch()
    project.until(lambda: all(project.tasks.get(id).closed for id in ids))
    runner.send_signal(signal.SIGINT)
    runner.communicate(timeout=60)
    assert len(landed(project)) == len(ids)
