"""What the next run makes of an attempt whose runner was killed before it had stored all that happened."""

import errno
import signal

import pytest

from coordinator.checkouts.workspace import Workspace
from tests.support.kills import BEFORE_LANDING, SERVICE, run_until_killed

PRESET = "--preset claude --worktrees --backoff 0s"
# The runner is the parent of the agent's supervisor. Once it is stopped, it learns nothing more.
FREEZE = 'kill -STOP $(ps -o ppid= -p $PPID); echo $$ >"$OUT/frozen"'
HELD_CHECK = 'test -e "$OUT/go" || { echo >"$OUT/checking"; sleep 60; }'
SAY_DONE = 'jetpack done "$JETPACK_TASK_ID" -r "It was there already" >/dev/null'


def kill_after_first_job(project, options=PRESET, job=None):
    runner = project.start(options, job)
    project.wait_until_dead(project.written("frozen"))
    kill(runner)


def kill(runner):
    runner.send_signal(signal.SIGKILL)
    runner.wait()


def sessions(project):
    return (project.out / "resumed1").read_text().split()


def flags(project, id):
    return [flag.kind for flag in project.jetpack.report(id).flags if flag.kind != "unproved"]


def test_a_job_that_finished_unseen_is_paid_for_and_lands_without_running_again(project, claude):
    [id] = project.add("task")
    claude(f'{FREEZE}; echo x >made.txt; echo KEY=1 >.env; finish "$(spent 0.25)"')
    kill_after_first_job(project)
    project.run(PRESET)
    assert (sessions(project), project.files()) == (["fresh"], ["made.txt", "shared.txt"])
    assert (project.tasks.get(id).result, flags(project, id)) == ("my words", ["left_out"])
    assert [attempt.cost_usd for attempt in project.attempts(id)] == [0.25, None]
    assert project.attempt_branches() == []


@pytest.mark.parametrize(
    ("first", "resumed", "costs"),
    [
        ("act work", "session-1-1", [None, 0.75]),
        ('finish "$(spent 0.25)"', "session-1-1", [0.25, 0.5]),
        ("""echo x >half.txt; error "$(spent 0.25)"', "terminal_reason": "prompt_too_long"'""", "fresh", [0.25, 0.75]),
    ],
    ids=["cut off", "changed nothing", "out of context"],
)
def test_a_job_that_is_not_done_goes_on_as_if_its_runner_had_seen_it_end(project, claude, first, resumed, costs):
    [id] = project.add("task")
    claude(f'if [ $N = 1 ]; then {FREEZE}; {first}; exit; fi; echo x >made.txt; finish "$(spent 0.75)"')
    kill_after_first_job(project)
    project.run(PRESET)
    assert (sessions(project), "made.txt" in project.files()) == (["fresh", resumed], True)
    assert [attempt.cost_usd for attempt in project.attempts(id)] == costs


def test_a_script_that_has_finished_does_not_run_again(project):
    [id] = project.add("task")
    # git runs this filter when the runner first reads the job's file.
    project.commit({".gitattributes": "made.txt filter=slow\n"})
    project.git(
        "config", "filter.slow.clean", 'echo >"$OUT/capturing"; until [ -e "$OUT/go" ]; do sleep 0.02; done; cat'
    )
    job = 'echo >>"$OUT/runs"; echo x >made.txt; echo my words'
    runner = project.start("--worktrees", job)
    project.written("capturing")
    kill(runner)
    # The dead run's git is still at work, so its checkout must not be touched yet.
    assert "recovered" not in project.run("--worktrees --until 1s", job, code=5)
    (project.out / "go").touch()
    project.run("--worktrees", job)
    assert ((project.out / "runs").read_text(), project.tasks.get(id).result) == ("\n", "my words")
    assert "made.txt" in project.files()


def test_what_the_screen_found_is_flagged_although_another_attempt_lands_the_change(project):
    [id] = project.add("task")
    options, job = ["--worktrees", "--no-base-check", "--verify", HELD_CHECK], "echo x >made.txt; echo KEY=1 >.env"
    runner = project.start(options, job)
    project.written("checking")
    kill(runner)
    (project.out / "go").touch()
    project.run(options, job)
    assert flags(project, id) == ["left_out"]


def test_an_agent_that_said_unseen_that_nothing_needs_changing_does_not_run_again(project, claude):
    [id] = project.add("task")
    claude(f"{SAY_DONE}; [ $N = 1 ] && {{ {FREEZE}; }}; finish")
    kill_after_first_job(project)
    project.run(PRESET)
    assert (sessions(project), flags(project, id), project.attempt_branches()) == (["fresh"], ["no_change"], [])
    assert project.tasks.get(id).result == "[changed no files] It was there already"


def test_a_job_that_rightly_changed_nothing_is_taken_over_in_its_check(project, claude):
    [id] = project.add("task")
    options = [*PRESET.split(), "--no-base-check", "--verify", HELD_CHECK]
    claude(f"{SAY_DONE}; finish")
    runner = project.start(options)
    project.written("checking")
    kill(runner)
    project.git("prune", "--expire=now")
    (project.out / "go").touch()
    project.run(options)
    assert (len(sessions(project)), flags(project, id), project.attempt_branches()) == (1, ["no_change"], [])
    assert project.tasks.get(id).result == "[changed no files] It was there already"


def test_an_attempt_that_was_still_preparing_leaves_no_work_to_count_as_evidence(project, claude):
    [id] = project.add("task")
    claude("finish")
    runner = project.start([*PRESET.split(), "--setup", 'echo >"$OUT/preparing"; sleep 60'])
    project.written("preparing")
    kill(runner)
    project.run(PRESET, code=5)
    assert (project.tasks.get(id).status, project.attempt_branches()) == ("needs_human", [])
    assert "Earlier work" not in project.written("prompt1.1")


def test_a_passing_fault_in_git_is_no_evidence(project, claude):
    [id] = project.add("task")
    project.commit({".gitattributes": "shared.txt filter=faulty\n"})
    for name, value in {"clean": '! rm "$OUT/fault" 2>/dev/null && cat', "smudge": "cat", "required": "true"}.items():
        project.git("config", f"filter.faulty.{name}", value)
    claude('touch -t 203001010000 shared.txt; touch "$OUT/fault"; finish')
    project.run(PRESET, code=5)
    assert (project.tasks.get(id).status, (project.out / "fault").exists()) == ("needs_human", False)


def test_a_rejection_that_a_dead_run_had_not_acted_on_stands(project, claude):
    [id] = project.add("task")
    claude(r"""[ "$JETPACK_TOKEN" ] && { echo work > made.txt; finish; }
        mkdir "$OUT/once" && finish '"result": "Bad\nVERDICT: REJECT"'; finish '"result": "VERDICT: APPROVE"'""")
    options = [*PRESET.split(), "--review", "claude"]
    run_until_killed(project, (SERVICE, "record_rejection", "1"), options)
    project.run(options, code=5)
    assert (project.tasks.get(id).pending_change, project.files()) == ("review", ["shared.txt"])
    assert len(project.written("starts").split()) == 4


@pytest.mark.long
def test_a_change_does_not_land_on_an_approval_that_was_never_recorded(project, claude):
    [id] = project.add("task")
    claude("""[ "$JETPACK_TOKEN" ] && { echo work > made.txt; finish; }; finish '"result": "VERDICT: APPROVE"'""")
    options = [*PRESET.split(), "--review", "claude"]
    run_until_killed(project, (SERVICE, "record_approval", "1"), options)
    project.run(options)
    assert "approved" in project.sh(f"jetpack log {id}")


@pytest.mark.long
def test_an_agent_that_was_only_being_asked_for_a_subject_does_not_work_again(project, claude):
    [id] = project.add("task")
    project.sh("echo 'exit 1' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg")
    claude(f"if [ $N = 2 ]; then {FREEZE}; exit; fi; echo x >made.txt; finish")
    options = f"{PRESET} --review none"
    kill_after_first_job(project, options)
    project.run(options)
    assert (len(sessions(project)), project.tasks.get(id).result) == (2, "my words")


@pytest.mark.long
@pytest.mark.parametrize("way", ["for a job", "ahead", "for a change"])
@pytest.mark.parametrize(
    "call",
    [("coordinator.checkouts.workspace:Workspace", "open_attempt"), (SERVICE, "_briefed")],
    ids=["before its proof is written", "after its commit"],
)
def test_a_claim_does_not_outlast_a_run_that_dies_as_it_makes_it(project, call, way):
    ids = project.add("first")
    ids += project.add("second", dependencies=ids)
    options, job = ["--worktrees", "--ahead", "1", "--no-base-check", "--verify"], "touch $JETPACK_TASK_ID"
    if way == "for a change":
        run_until_killed(project, BEFORE_LANDING, [*options, "true", "--ahead", "0"], job)
    run_until_killed(project, (*call, "2" if way == "ahead" else "1"), [*options, "sleep 60"], job)
    project.run([*options, "true", "--until", "1m"], job)
    assert [(task.status, task.attempts) for task in map(project.tasks.get, ids)] == [("completed", 0)] * 2


def test_a_claim_whose_proof_cannot_be_written_is_not_made(project, inside, cli, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left")

    [id] = project.add("task")
    monkeypatch.setattr(Workspace, "open_attempt", fail)
    assert "No space left" in cli("run", "--", "true", code=1).err
    assert (project.tasks.get(id).status, project.attempts(id)) == ("ready", [])
