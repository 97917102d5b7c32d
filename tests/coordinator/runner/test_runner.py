import json
import os
import pty
import signal
import sys
import time
from collections import Counter
from types import SimpleNamespace

import pytest

HANG = 'sleep 100 & echo $! > "$OUT/pid$T"; wait'
RELEASED = 'echo > "$OUT/began$T"; until [ -e "$OUT/go" ]; do sleep 0.02; done'


def test_a_job_gets_its_brief_as_text_and_the_end_of_its_output_is_the_result(project):
    [id] = project.add("$(touch $OUT/pwned) `touch $OUT/pwned`")
    job = """cat > "$OUT/stdin"; cp "$JETPACK_BRIEF_FILE" "$OUT/file"; cd /; jetpack touch $JETPACK_TASK_ID
        head -c 3000000 /dev/zero; printf '\\377 %s' $JETPACK_AGENT >&2"""
    assert "Drained: 1 task completed" in project.run("--agent ada", job)
    assert "$(touch $OUT/pwned)" in project.written("stdin") == project.written("file")
    assert not (project.out / "pwned").exists()
    result = project.tasks.get(id).result
    assert (result.endswith("\ufffd ada-1"), len(result)) == (True, 4000)
    assert "renewed" in [event.kind for event in project.jetpack.data.events.list(id)]


def test_a_failure_is_retried_with_its_reason_and_show_points_to_the_logs(project, cli):
    bad, flaky = project.add("bad", "flaky")
    [dependent] = project.add("dependent", dependencies=[bad])
    job = """grep -q 'the reason' && [ $T = 2 ] && exit 0; echo the reason; exit 3"""
    shown = project.run("--backoff 0s --attempts 2", job, code=5)
    assert f'{bad} "bad" is out of attempts' in shown
    states = [(project.tasks.get(id).status, project.tasks.get(id).attempts) for id in (bad, flaky, dependent)]
    assert states == [("failed", 2), ("completed", 1), ("blocked", 0)]
    logs = cli("show", bad, "--json").json["logs"]
    assert [project.repo.joinpath(log).read_text() for log in logs] == ["the reason\n"] * 2
    assert logs[0] in cli("show", bad).out


def test_exit_75_uses_no_attempt(project):
    [id] = project.add("rate limited", max_attempts=1)
    project.run("--backoff 0s", '[ -e "$OUT/once" ] && exit 0; touch "$OUT/once"; exit 75')
    assert (project.tasks.get(id).status, project.tasks.get(id).attempts) == ("completed", 0)


def test_what_the_agent_says_itself_stands_but_its_done_only_supplies_the_result(project):
    asks, fails, splits, honest, liar = project.add("asks", "fails", "splits", "honest", "liar", max_attempts=1)
    job = """case $JETPACK_TASK_ID in *1) jetpack ask $T -r how;; *2) jetpack fail $T -r no;;
        *3) echo '- part' | jetpack split $T -f -;; *) jetpack done $T -r "my own words";; esac"""
    job = '[ "${JETPACK_TASK_ID#*.}" = 1 ] && exit 0; ' + job
    shown = project.run(["-n", "5", "--verify", f"test $JETPACK_TASK_ID != {liar}"], job, code=5)
    assert (f"asked      {asks}  asks\n          how\n" in shown, "2 attempts failed" in shown) == (True, True)
    got = [project.tasks.get(id) for id in (asks, fails, splits, honest, liar)]
    assert [task.status for task in got] == ["needs_human", "failed", "completed", "completed", "failed"]
    assert (got[1].note, got[2].item_type, got[3].result, got[4].result) == ("no", "group", "my own words", None)
    assert "The verify command" in got[4].note


def test_a_hung_job_times_out_with_all_that_it_started(project):
    [id] = project.add("hangs", max_attempts=1)
    project.run("--timeout 1s", f"trap '' TERM; {HANG}", code=5)
    assert "timed out after 1 s" in project.tasks.get(id).note
    project.wait_until_dead(project.written("pid1"))


def test_a_killed_job_fails_its_attempt(project):
    [id] = project.add("killed")
    project.run("--backoff 0s", 'grep -q "killed by signal 9" || kill -9 $$')
    assert project.tasks.get(id).attempts == 1


def test_the_lease_is_renewed_apart_from_the_job(project):
    [id] = project.add("long build")
    runner = project.start("--lease 2s", RELEASED)
    project.until(lambda: Counter(event.kind for event in project.jetpack.data.events.list(id))["renewed"] >= 5)
    assert project.jetpack.next("rival") is None
    (project.out / "go").touch()
    project.finish(runner)
    assert project.tasks.get(id).attempts == 0


def test_leases_are_renewed_while_the_monotonic_clock_stands_still_as_in_a_sleeping_laptop(project, cli, monkeypatch):
    for module in ("loop", "tracker"):
        monkeypatch.setattr(f"coordinator.runner.{module}.time", SimpleNamespace(monotonic=lambda: 9.0, time=time.time))
    [id] = project.add("long build", max_attempts=1)
    log = f"{sys.executable} -m coordinator log {id} --json"
    job = f"until [ $({log} | grep -o '\"renewed\"' | wc -l) -gt 1 ]; do :; done"
    cli("run", "-n", "2", "--lease", "2s", "--timeout", "30s", "--", "sh", "-c", job)
    assert Counter(event.kind for event in project.jetpack.data.events.list(id))["renewed"] > 1


def test_a_job_whose_lease_is_lost_is_stopped(project):
    [id] = project.add("dropped")
    runner = project.start("", HANG)
    pid = project.written("pid1")
    project.tasks.drop(id)
    project.finish(runner)
    project.wait_until_dead(pid)


@pytest.mark.parametrize(("size", "options"), [(12, "-n 1"), (12, "-n 8"), (3, "--backoff 0s")])
def test_a_logged_out_agent_stops_the_run_and_uses_no_attempt(project, size, options):
    project.add(*["task"] * size)
    assert "Please log in" in project.run(options, "echo Please log in; exit 1", code=1)
    assert {(task.status, task.attempts) for task in project.tasks.list()} == {("ready", 0)}


def test_a_few_bad_tasks_are_not_taken_for_a_broken_agent(project):
    project.add(*["bad"] * 3, *["good"] * 2)
    project.run("--backoff 0s", "[ $T -gt 3 ]", code=5)
    assert Counter(task.status for task in project.tasks.list()) == {"failed": 3, "completed": 2}


def test_a_command_that_cannot_start_uses_no_attempt(project):
    [id] = project.add("task")
    (project.bin / "not-a-program").write_bytes(b"\0\1")
    (project.bin / "not-a-program").chmod(0o755)
    for command in ("no-such-program", "not-a-program"):
        assert command in project.run(f"-- {command}", code=1)
        assert (project.tasks.get(id).status, project.tasks.get(id).attempts) == ("ready", 0)


def test_work_for_a_person_or_another_skill_ends_the_run_with_the_reasons(project):
    project.add("ours"), project.add("approve", assignee="human"), project.add("port", required_skills=["rust"])
    project.add("elsewhere", lane="ops")
    runner = project.start("--skills go --json", "true")
    summary = json.loads(runner.communicate(timeout=60)[0])
    assert (runner.returncode, summary["reason"], summary["completed"]) == (5, "stuck", 1)
    assert summary["details"] == [
        'bd-0002 "approve" is for a person',
        'bd-0003 "port" is for an agent with skills rust',
    ]


def test_a_run_waits_for_what_another_agent_holds(project):
    [theirs] = project.add("theirs", lane="ops")
    project.add("ours", dependencies=[theirs]), project.add("first")
    claim = project.jetpack.next("other", lane="ops")
    runner = project.start("", "true")
    project.until(lambda: project.tasks.list("completed"))
    project.jetpack.complete(claim, "done")
    assert "2 tasks completed" in project.finish(runner)


def test_watch_takes_new_work_and_the_first_ctrl_c_lets_it_finish(project):
    runner = project.start("--watch", RELEASED)
    project.until(lambda: list(project.repo.glob(".jetpack/runs/run*")))
    first, second = project.add("first", "second")
    project.written("began1")
    runner.send_signal(signal.SIGINT)
    assert runner.stderr.readline() + runner.stderr.readline()
    (project.out / "go").touch()
    project.finish(runner, 130)
    assert [project.tasks.get(id).status for id in (first, second)] == ["completed", "ready"]


def test_the_second_ctrl_c_stops_the_jobs_and_hands_the_tasks_back(project):
    project.add("one", "two")
    runner = project.start("-n 2 --worktrees", HANG)
    pids = [project.written("pid1"), project.written("pid2")]
    runner.send_signal(signal.SIGINT)
    assert runner.stderr.readline() + runner.stderr.readline()
    runner.send_signal(signal.SIGINT)
    project.finish(runner, 130)
    for pid in pids:
        project.wait_until_dead(pid)
    assert {(task.status, task.attempts) for task in project.tasks.list()} == {("ready", 0)}


def test_a_fleet_drains_any_store(project, db, jetpack, tasks):
    project.env |= {name: value for name, value in os.environ.items() if name == "JETPACK_DB_TOKEN"}
    tasks.create("second", dependencies=[tasks.create("first").id])
    project.run(["-n", "2", "--db", db], "jetpack done $JETPACK_TASK_ID -r mine")
    assert [task.result for task in tasks.list()] == ["mine", "mine"]


def test_a_terminal_shows_who_is_on_what(project):
    project.add("Visible \x1b[2J [bold]task")
    ours, theirs = pty.openpty()
    runner, shown = project.start("-n 2", RELEASED, stdout=theirs, stderr=theirs), b""
    while not all(part in shown for part in (b"working", b"0/1 done, about 30m left", b"idle")):
        shown += os.read(ours, 4096)
    runner.send_signal(signal.SIGINT)
    while shown.count(b"Ctrl-C again") < 2:  # It stays when the panel is drawn again.
        shown += os.read(ours, 4096)
    (project.out / "go").touch()
    while b"Drained" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert (runner.wait(60), b"\x1b[2J" in shown, b"[bold]task" in shown) == (0, False, True)


def test_a_run_that_leaves_work_in_other_lanes_says_so(project):
    project.add("in the default lane")
    assert "Other lanes still have 1 open task" in project.run("--lane reveiw", "true")


def test_a_timeout_of_nothing_is_refused_and_not_ignored(cli):
    assert "timeout must be" in cli("run", "--timeout", "0s", "--", "true", code=1).err


def test_running_jobs_finish_when_ctrl_c_has_also_killed_the_reader_of_the_output(project):
    ids = project.add("quick", "slow", "later")
    runner = project.start("-n 2", f'{RELEASED}; [ $T = 1 ] || until [ -e "$OUT/go2" ]; do sleep 0.02; done')
    project.written("began1"), project.written("began2")
    runner.stdout.close(), runner.stderr.close()
    runner.send_signal(signal.SIGINT)
    (project.out / "go").touch()
    project.until(lambda: project.tasks.list("completed"))
    (project.out / "go2").touch()
    runner.wait(60)
    assert [project.tasks.get(id).status for id in ids] == ["completed", "completed", "ready"]
