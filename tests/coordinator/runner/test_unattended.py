"""Limits, logins, bounds and notifications."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from coordinator.runner import notifier

NOTIFY = ["--notify", 'cat >> "$OUT/told"']
MIXED = """[workers.agent]\npreset = "claude"\nskills = "a"\n[workers.script]\ncommand = "true"\nskills = "b"\n"""


def told(project):
    return [json.loads(line) for line in project.written("told").splitlines()]


def starts(project):
    return project.written("starts").split()


def test_a_limit_is_waited_out_with_no_attempt_and_the_work_is_kept(project, claude):
    ids = project.add("one", "two", max_attempts=1)
    claude("[ $T$N = 11 ] && { touch half; limit 1; }; touch whole$T; finish")
    shown = project.run(["--preset", "claude", "--worktrees", *NOTIFY])
    assert (starts(project), shown.count("rest until")) == (["1", "1", "2"], 1)
    first, second = (it.time for it in project.jetpack.data.events.list(ids[0]) if it.kind == "claimed")
    assert second - first >= timedelta(seconds=1)
    assert "half" in project.git("ls-tree", "jetpack/work")
    assert [line["event"] for line in told(project)] == ["paused", "finished"]


@pytest.mark.parametrize(
    ("fault", "event"), [("limit 9000", "paused"), ("""error '"api_error_status": 401'""", "needs_you")]
)
def test_other_kinds_of_worker_go_on(project, claude, fault, event):
    theirs = project.add("a", "a", required_skills=["a"])
    [first] = project.add("b", required_skills=["b"])
    [last] = project.add("b", required_skills=["b"], dependencies=[first])
    (project.repo / "jetpack.toml").write_text(MIXED)
    claude(fault)
    runner = project.start(NOTIFY)
    project.until(lambda: project.tasks.get(last).closed)
    assert json.loads(project.written("told").splitlines()[0])["event"] == event
    if event == "paused":
        runner.terminate()
    project.finish(runner, 130 if event == "paused" else 5)
    # The review of the script's first change may begin before the fault is known.
    assert starts(project) in (["1"], ["1", "3"], ["3", "1"])
    assert {project.tasks.get(id).attempts for id in theirs} == {0}


def test_with_no_login_at_all_the_run_stops_after_one_try(project, claude):
    project.add("one", "two")
    claude("""error '"api_error_status": 401, "result": "Token expired"'""")
    assert "Token expired" in project.run("--no-worktrees --preset claude --watch", code=1)
    assert (starts(project), {(task.status, task.attempts) for task in project.tasks.list()}) == (["1"], {("ready", 0)})


@pytest.mark.parametrize("bound", ["--budget 0.25", "--budget $0.30", "--max-tokens 300"])
def test_a_bound_starts_nothing_more_and_lets_running_work_land(project, claude, bound):
    project.add(*["task"] * 5)
    claude('touch made$T; finish "$(spent 0.1)"')
    shown = project.run(f"--preset claude --worktrees --verify true {bound}", code=5)
    assert (len(starts(project)), len(project.tasks.list("completed"))) == (3, 3)
    assert ("is reached\n" in shown, "$0.30" in shown) == (True, True)


def test_a_bound_that_the_last_task_reaches_still_drains(project, claude):
    project.add("task")
    claude('finish "$(spent 9)"')
    project.run("--no-worktrees --preset claude --budget 1")


def test_the_cost_of_an_agent_that_asked_is_counted(project, claude, cli):
    project.add("one", "two")
    claude('jetpack ask $T -r how; finish "$(spent 2)"')
    project.run("--no-worktrees --preset claude --budget 1", code=5)
    assert (starts(project), cli("report", "--json").json["usage"]["costUsd"]) == (["1"], 2)


def test_a_bound_that_cannot_be_kept_is_refused_or_stops_the_run(project, claude, cli):
    project.add("one", "two")
    project.program("codex", "true")
    assert "--max-tokens" in project.run("--no-worktrees --preset codex --budget 5", code=1)
    assert "--until" in project.run("--max-tokens 5", "true", code=1)
    claude("finish")
    assert "without reporting its cost" in project.run("--no-worktrees --preset claude --budget 5", code=5)
    report = cli("report", "--json").json
    assert (starts(project), report["usage"]["costUsd"], report["attemptsWithoutCost"]) == (["1"], None, 1)


def test_until_ends_a_run_that_is_late_or_would_only_rest(project, claude):
    project.add("task")
    claude("limit 9000")
    assert "it is past" in project.run(
        f"--no-worktrees --preset claude --watch --until {datetime.now(UTC):%FT%T}", code=5
    )
    assert not (project.out / "starts").exists()
    assert "would rest past" in project.run("--no-worktrees --preset claude --until 1h", code=5)


def test_a_question_and_a_persons_task_are_told_once_each_as_text(project):
    [first] = project.add("first")
    [asks] = project.add('"; touch $OUT/pwned\n', dependencies=[first])
    [gate] = project.add("sign", dependencies=[first], assignee="human")
    project.run(NOTIFY, "[ $T = 1 ] || jetpack ask $T -r 'Which one?'", code=5)
    *needs, end = told(project)
    assert sorted((line["event"], line["task"]["id"]) for line in needs) == [("needs_you", asks), ("needs_you", gate)]
    assert any("Which one?" in line["text"] for line in needs)
    assert (end["event"], end["task"], (project.out / "pwned").exists()) == ("finished", None, False)


@pytest.mark.parametrize(("command", "warning"), [("sleep 100", "took too long"), ("no-such-program", "status 127")])
def test_a_slow_or_broken_notify_command_harms_nothing(project, cli, monkeypatch, command, warning):
    monkeypatch.setattr(notifier, "CLOSING_SECONDS", 0.3 if "sleep" in command else 30)
    project.add("task")
    assert warning in cli("run", "--notify", command, "--", "true").err
