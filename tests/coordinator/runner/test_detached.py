"""Stored runs, `--detach` and `stop`. Nothing here is started that a test does not end by its own id."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from coordinator.cli.running.stopping import stop_and_wait
from coordinator.processes import presence
from coordinator.processes.awake import keeping_awake
from coordinator.processes.presence import Request
from coordinator.service.operations import Service
from datalayer.registries.runs import MOST_KEPT, About

WAITS = 'echo $$ >"$OUT/began"; until [ -e "$OUT/go" ]; do sleep 0.05; done'


@pytest.fixture
def detach(project, inside):
    """Returns the answer of `run --detach`. That its pipes close shows that the run has let go of them."""

    def start(options, job):
        return json.loads(project.start(f"--detach --json {options}", job).communicate(timeout=60)[0])

    yield start
    stop_and_wait([run for run in presence.everyone() if run.is_alive()], Request.NOW)


def test_a_detached_run_loads_its_plan_is_found_and_lets_its_job_finish(project, detach, cli):
    project.write({"plan.md": "# Plan\n1. One\n2. Two\n"})
    project.program("caffeinate", 'echo $$ >"$OUT/awake"; shift 2; exec "$@"')
    started = detach("--plan plan.md", f'jetpack stop 2>"$OUT/refused"; {WAITS}')
    project.written("began")
    assert "cannot stop runs" in project.written("refused")
    assert (os.getsid(started["pid"]), started["keptAwakeBy"]) == (started["pid"], "caffeinate")
    [run] = cli("status", "--json").json["runs"]
    assert (run["log"], run["pid"], run["endedAt"]) == (started["log"], started["pid"], None)
    stop = subprocess.Popen(["jetpack", "stop"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    project.started.append(stop)
    project.until(lambda: "Letting running jobs finish" in Path(started["log"]).read_text())
    assert stop.poll() is None
    (project.out / "go").touch()
    assert "Stopped 1 run" in stop.communicate(timeout=60)[0]
    assert "Interrupted: 1 task completed" in Path(started["log"]).read_text()
    run = cli("report", "--json").json["run"]
    assert (run["ending"], run["sandbox"], run["pullRequest"]) == ("interrupted", "off", None)
    assert run["endedAt"] > run["startedAt"]
    project.wait_until_dead(project.written("awake"))


@pytest.mark.long
def test_stop_now_ends_every_run_even_a_suspended_one(project, detach, cli):
    ids = project.add("One")
    attached = project.start("--watch", WAITS)
    job = project.written("began")
    detach("--watch --lane other", "true")
    attached.send_signal(signal.SIGSTOP)
    assert cli("stop", "--now", "--json").json["stopped"] == 2
    assert cli("status", "--json").json["runs"] == []
    project.finish(attached, 130)
    project.wait_until_dead(job)
    assert project.tasks.get(ids[0]).status == "ready"


@pytest.mark.long
def test_a_killed_run_is_known_to_be_dead_at_once_and_its_keeper_ends(project, detach, cli):
    project.add("One")
    project.program("caffeinate", 'echo $$ >"$OUT/awake"; shift 2; exec "$@"')
    started = detach("", WAITS)
    job = project.written("began")
    os.kill(started["pid"], signal.SIGKILL)
    (project.out / "go").touch()
    for pid in (str(started["pid"]), job, project.written("awake")):
        project.wait_until_dead(pid)
    assert (cli("report", "--json").json["run"]["ending"], cli("status", "--json").json["runs"]) == ("died", [])
    assert cli("report").out.startswith("Last run\n")
    project.run("", "true")
    assert (cli("report", "--json").json["run"]["ending"], presence.everyone()) == ("drained", [])


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        "--plan 9",
        "--plan gone.md",
        "--plan bad.md",
        "--pr",
        "--worktrees --branch main",
        "--worktrees --base nowhere",
        "--worktrees --pr",
    ],
)
def test_a_run_that_cannot_start_fails_as_it_would_without_detaching(project, inside, cli, options):
    project.add("One")
    project.write({"bad.md": "# Plan\n- One [after: nothing]\n"})
    attached, detached = (project.start(f"{options} --json {more}", "true") for more in ("", "--detach"))
    said = [(out, err.splitlines()[-1]) for out, err in (it.communicate(timeout=60) for it in (attached, detached))]
    assert said[0] == said[1]
    assert detached.returncode == attached.returncode != 0
    assert (cli("report", "--json").json["run"], presence.everyone()) == (None, [])


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_process_that_has_a_runs_number_is_left_alone(project, inside, is_locked):
    stranger = subprocess.Popen(["sh", "-c", "kill -STOP $$"])
    project.started.append(stranger)
    os.waitid(os.P_PID, stranger.pid, os.WSTOPPED)
    with presence.present(presence.new_id()) as own:
        run = own if is_locked else presence.Presence(own.file.with_name("0" * 16))
        run.file.write_text(json.dumps({"pid": stranger.pid}))
        stop = subprocess.Popen(["jetpack", "stop", "--now"], stdout=subprocess.DEVNULL)
        project.started.append(stop)
        project.until(lambda: own.is_asked(Request.NOW))
    assert (stop.wait(60), stranger.poll()) == (0, None)


def test_a_run_elsewhere_is_known_by_its_heartbeat_and_old_runs_are_forgotten(jetpack, clock, tasks):
    plan = tasks.create("One").id
    jetpack.record_run("far", "server", 1, [], About(plan=plan))
    seen = clock()
    assert jetpack.report().run.ending is None
    clock.advance(minutes=1)
    assert (jetpack.report().run.ending, jetpack.report().run.ended_at) == ("died", seen)
    jetpack.record_run("far", "server", 1, [])  # It was only asleep.
    assert (jetpack.report(plan).run.ending, jetpack.report(tasks.create("Two").id).run) == (None, None)
    clock.advance(minutes=1)
    jetpack.atomically(lambda: [jetpack.record_run(str(number), "here", 1, []) for number in range(MOST_KEPT)])
    jetpack.end_run("0", "broken", "no \0 disk")
    assert (jetpack.stored_run("far"), jetpack.stored_run("0").detail) == (None, "no \ufffd disk")


def test_a_plan_file_is_found_from_the_project_file_and_a_doubtful_reload_needs_yes(project, inside, cli):
    project.write(
        {"docs/plan.md": "# Plan\n- One\n- Two\n- Three\n- Four\n", "jetpack.toml": '[run]\nplan = "docs/plan.md"'}
    )
    os.chdir("docs")
    assert "Loaded bd-0001: 4 tasks" in cli("run", "--lane", "idle", "--", "true").err
    project.write({"docs/plan.md": "# Other\n- Something else\n"})
    assert "--yes" in cli("run", "--", "true", code=None).err
    assert cli("run", "--yes", "--json", "--", "true").json["completed"] == 1
    with Service.open() as service:
        assert service.last_run("1").ending == "drained"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('shift 3; exec "$@"', ("systemd-inhibit", None)),
        ('[ "$1" = --what=idle ] || exit 1; shift 3; exec "$@"', ("systemd-inhibit", None)),
        ("echo Access denied >&2; exit 1", (None, "systemd-inhibit: Access denied")),
        (None, (None, None)),
    ],
)
def test_the_machine_is_kept_awake_or_the_reason_is_given(tmp_path, monkeypatch, script, expected):
    if script:
        (tmp_path / "systemd-inhibit").write_text(f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
        (tmp_path / "systemd-inhibit").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with keeping_awake() as awake:
        assert awake == expected
