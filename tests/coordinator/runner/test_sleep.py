"""A run that is suspended, as on a laptop that sleeps, uses no attempt."""

import os
import signal
import time
from types import SimpleNamespace

import pytest

from coordinator.processes.stopwatch import Stopwatch
from datalayer import Proof

WAITS = 'echo "$JETPACK_AGENT" >>"$OUT/starts"; until [ -e "$OUT/go" ]; do sleep 0.05; done'


def suspend(project, runner, id):
    """Until its lease has expired. It is stopped while we have the store's lock, so that it does not."""
    project.written("starts")
    project.jetpack._store.write(lambda _: stop(runner))
    project.until(lambda: not project.tasks.get(id).held)


def stop(runner):
    runner.send_signal(signal.SIGSTOP)
    os.waitpid(runner.pid, os.WUNTRACED)


def test_a_stopwatch_leaves_out_a_suspension(monkeypatch):
    moments = iter([100, 100.25, 4000, 4000.5])
    monkeypatch.setattr("coordinator.processes.stopwatch.time", SimpleNamespace(monotonic=lambda: next(moments)))
    stopwatch = Stopwatch()
    assert [stopwatch.seconds() for _ in range(3)] == [0.25, 1.25, 1.75]


@pytest.mark.long
def test_time_limits_leave_out_a_suspension(project):
    [id] = project.add("task", max_attempts=1)
    runner = project.start("--lease 5s --timeout 3s --stall 3s", WAITS)
    suspend(project, runner, id)
    runner.send_signal(signal.SIGCONT)
    project.until(lambda: project.tasks.get(id).held)
    time.sleep(0.3)  # The limits are looked at every 0.1 s.
    (project.out / "go").touch()
    project.finish(runner)


def test_a_run_that_wakes_first_leaves_the_others_task_alone(project):
    [id] = project.add("task", max_attempts=2)
    busy = project.start("--lease 1s", WAITS)
    suspend(project, busy, id)
    idle = project.start("--agent idle", WAITS)
    project.until(lambda: project.tasks.get(id).held)
    busy.send_signal(signal.SIGCONT)
    (project.out / "go").touch()
    project.finish(busy)
    project.finish(idle)
    assert (len(project.written("starts").split()), project.tasks.get(id).attempts) == (1, 0)


def test_a_run_whose_task_was_taken_gives_the_attempt_back(project):
    [id] = project.add("task", max_attempts=2)
    runner = project.start("--lease 1s", WAITS)
    suspend(project, runner, id)
    assert project.jetpack.fail(project.jetpack.claim(id, "elsewhere"), "it is hard").status == "failed"
    (project.out / "go").touch()
    runner.send_signal(signal.SIGCONT)
    project.finish(runner)
    task = project.tasks.get(id)
    assert (task.status, task.attempts) == ("completed", 1)


def expired(jetpack, clock, id):
    jetpack.claim(id, "worker-1", gated=True)
    clock.advance(minutes=16)
    return jetpack.attempts(id)[-1]


def test_only_an_expiry_that_is_still_charged_is_refunded(jetpack, tasks, clock):
    id = tasks.create("task", max_attempts=2).id
    forgiven = expired(jetpack, clock, id)
    expired(jetpack, clock, id)
    clock.advance(minutes=1)
    tasks.retry(id)
    clock.advance(minutes=1)
    asleep = expired(jetpack, clock, id)
    jetpack.claim(id, "bob")
    jetpack.fail(Proof(id, "bob"), "it is hard")
    for attempt in (forgiven, jetpack.attempts(id)[-1]):
        jetpack.refund_expiry(attempt)
    assert (tasks.get(id).status, tasks.get(id).attempts) == ("failed", 2)
    jetpack.refund_expiry(asleep)
    assert (tasks.get(id).status, tasks.get(id).attempts) == ("ready", 1)


def test_work_that_an_agent_finished_while_its_run_slept_counts_for_the_next_attempt(project):
    [id] = project.add("task")
    finish = """echo work > made; echo '{"type": "result", "result": "Done"}'; echo > "$OUT/finished\""""
    project.program("claude", f'[ "$1" = --version ] && exit; {WAITS}; {finish}')
    runner = project.start("--preset claude --lease 1s")
    suspend(project, runner, id)
    (project.out / "go").touch()
    project.written("finished")
    project.jetpack.release(project.jetpack.claim(id, "elsewhere"))
    runner.send_signal(signal.SIGCONT)
    project.finish(runner)
    assert "made" in project.files()
