"""What a run does with a preset's agent. The agent is a stand-in; `make test-agents` runs the real ones."""

import signal

import pytest

from coordinator.agents.events import SessionStarted
from coordinator.agents.tally import Tally
from datalayer.model.records import Usage

PRESET = "--preset claude --worktrees --backoff 0s"
COST = "costUsd"


def lines(project, name):
    return (project.out / name).read_text().split()


def flags(cli):
    return [(flag["id"], flag["kind"]) for flag in cli("report", "--json").json["flags"]]


def test_an_idle_agent_is_reminded_once_and_then_a_person_decides(project, claude, cli):
    [idle] = project.add("idle")
    [later] = project.add("later", dependencies=[idle])
    claude("""finish '"permission_denials": [{"tool_name": "Bash", "tool_input": {"command": "make"}}]'""")
    project.run(PRESET, code=5)
    task = project.tasks.get(idle)
    assert (task.status, task.attempts, project.tasks.get(later).status) == ("needs_human", 0, "blocked")
    assert ("my words" in task.note, "Bash: make" in task.note) == (True, True)
    assert lines(project, "resumed1") == ["fresh", "session-1-1"]
    assert "You have changed no files" in project.written("prompt1.2")
    assert flags(cli) == [(idle, "tools_refused"), (idle, "no_change")]
    cli("approve", idle)
    assert project.tasks.get(later).status == "ready"


@pytest.mark.parametrize("evidence", ["echo x > made.txt", "jetpack done $T -r 'it was there'"])
def test_a_change_or_its_own_done_is_evidence_also_after_the_reminder(project, claude, cli, evidence):
    [id] = project.add("task")
    claude(f'[ $N = 2 ] && {evidence}; finish "$(spent $N)"')
    project.run(PRESET)
    assert project.attempts(id)[0].usage == (2, 200, 20)
    assert flags(cli) == [(id, "no_change")] * ("done" in evidence)


@pytest.mark.parametrize(
    "work", ["echo K=1 > .env", "[ $N = 1 ] && touch half.txt && jetpack fail $T -r stuck --backoff 0s"]
)
def test_what_cannot_land_and_unfinished_work_are_no_evidence(project, claude, work):
    [id] = project.add("task")
    claude(f"{work}; finish")
    project.run(PRESET, code=5)
    assert (project.tasks.get(id).status, project.git("rev-list", "--count", "jetpack/work")) == ("needs_human", "1")


def test_a_repair_resumes_the_session_and_its_cost_is_counted_once(project, claude, cli):
    [id] = project.add("task")
    claude('echo $N >> n.txt; [ $N = 1 ] && finish "$(spent 0.10)"; finish "$(spent 0.25)"')
    project.run([*PRESET.split(), "--no-base-check", "--verify", r"grep 2 n.txt || ! printf '\033[31mno two\033[0m'"])
    assert (lines(project, "resumed1"), project.git("show", "jetpack/work:n.txt")) == (["fresh", "session-1-1"], "1\n2")
    assert "\nno two\n" in project.written("prompt1.2")
    shown = cli("show", id, "--json").json
    assert [attempt[COST] for attempt in shown["attemptLog"]] == [0.1, 0.15]
    assert (
        shown["usage"] == cli("report", "--json").json["usage"] == {COST: 0.25, "inputTokens": 200, "outputTokens": 20}
    )


def test_a_resume_that_reports_no_cost_does_not_make_the_next_count_twice():
    tally = Tally("claude")
    for total in (0.10, 0, 0.25):
        tally.begin(), tally.note(SessionStarted("one")), tally.note(Usage(total))
    assert tally.usage.cost_usd == 0.25


def test_a_session_that_cannot_be_resumed_costs_no_attempt_and_no_money_is_missed(project, claude, cli):
    [id] = project.add("the whole brief", max_attempts=2)
    claude("""[ "$RESUMED" ] && { echo No conversation found; exit 1; }
        echo $N > n.txt; finish "$(spent 0.$N)" """)
    project.run([*PRESET.split(), "--no-base-check", "--verify", "grep 3 n.txt"])
    assert lines(project, "resumed1") == ["fresh", "session-1-1", "fresh"]
    assert "the whole brief" in project.written("prompt1.3")
    assert cli("show", id, "--json").json["usage"][COST] == 0.4


@pytest.mark.parametrize(
    ("ending", "options", "second"),
    [
        ("""error '"terminal_reason": "prompt_too_long"'""", "", "fresh"),
        ("""error '"subtype": "error_max_turns"'""", "", "session-1-1"),
        ("act think; sleep 100", "--stall 1s", "session-1-1"),
    ],
)
def test_an_agent_that_is_cut_short_goes_on_from_its_work(project, claude, ending, options, second):
    [id] = project.add("task")
    claude(f"[ $N = 1 ] && {{ echo a > a.txt; {ending}; }}; cp a.txt b.txt; finish")
    project.run(f"{PRESET} {options}")
    assert (project.tasks.get(id).attempts, lines(project, "resumed1")) == (1, ["fresh", second])
    assert project.git("show", "jetpack/work:b.txt") == "a"


def test_without_keep_work_each_attempt_has_a_new_session(project, claude):
    project.add("task")
    claude("""act x; [ $N = 1 ] && error '"result": "oops"'; touch a; finish""")
    project.run(f"{PRESET} --no-keep-work")
    assert lines(project, "resumed1") == ["fresh", "fresh"]


@pytest.mark.parametrize(("first", "code", "status"), [("act test", 5, "failed"), (":", 1, "ready")])
def test_a_quick_error_is_the_tasks_if_the_agent_had_begun(project, claude, first, code, status):
    project.add(*["task"] * 5, max_attempts=1)
    claude(f"""{first}; error '"result": "oops"'""")
    project.run("--no-worktrees --preset claude", code=code)
    assert {task.status for task in project.tasks.list()} == {status}


def test_an_agent_that_hangs_after_its_last_word_has_finished(project, claude, cli, monkeypatch):
    monkeypatch.setattr("coordinator.agents.agent_job.LINGER_SECONDS", 0.2)
    for name in ("PATH", "OUT"):
        monkeypatch.setenv(name, project.env[name])
    [id] = project.add("task", max_attempts=1)
    claude("(finish); sleep 100")
    cli("run", "--no-worktrees", "--preset", "claude")
    assert project.tasks.get(id).result == "my words"


@pytest.mark.parametrize("end", ["exit", "timeout", "runner killed"])
def test_what_an_agent_started_ends_with_it_even_in_a_session_of_its_own(project, claude, end):
    project.add("task", max_attempts=1)
    daemon = """(env -i setsid sh -c 'trap "" TERM; echo $$ > '"$OUT"'/pid; exec sleep 100' &)"""
    hang = "" if end == "exit" else "[ $N = 1 ] && sleep 100;"
    claude(f'{daemon}; until [ -s "$OUT/pid" ]; do sleep 0.02; done; {hang} finish')
    runner = project.start("--no-worktrees --preset claude" + " --timeout 2s" * (end == "timeout"))
    pid = project.written("pid")
    if end == "runner killed":
        runner.send_signal(signal.SIGKILL)
    runner.wait(60)
    project.wait_until_dead(pid)
    if end == "runner killed":
        project.run("--no-worktrees --preset claude")


def test_the_log_and_status_are_live_and_readable(project, claude, cli):
    [id] = project.add("task")
    claude(r"""echo '{"type": "new"}'; echo '{broken'; act 'pytest \u001b[2J-q'
        until [ -e "$OUT/go" ]; do sleep 0.02; done; finish""")
    runner = project.start("--no-worktrees --preset claude")
    project.until(lambda: "Bash: pytest -q" in cli("status").out)
    [log] = cli("show", id, "--json").json["logs"]
    assert "  Bash: pytest -q\n" in (text := project.repo.joinpath(log).read_text())
    assert '"type"' not in text
    (project.out / "go").touch()
    project.finish(runner)


@pytest.mark.parametrize("options", ["", "--worktrees"])
@pytest.mark.parametrize("during", ["job", "check"])
def test_work_on_an_old_text_does_not_complete_the_new(project, options, during):
    [id] = project.add("greet", description="say hello", max_attempts=1)
    wait = 'echo > "$OUT/began"; until [ -e "$OUT/go" ]; do sleep 0.02; done'
    job = f'grep say > "$OUT/text"; touch made; {wait if during == "job" else ":"}'
    runner = project.start([*options.split(), "--no-base-check", "--verify", wait if during == "check" else ":"], job)
    project.written("began")
    project.tasks.update(id, description="say goodbye")
    (project.out / "go").touch()
    project.finish(runner)
    assert (project.written("text"), project.tasks.get(id).attempts) == ("say goodbye", 0)


def test_a_job_may_edit_its_own_task(project):
    project.add("task")
    assert project.run("", 'jetpack edit $T -d "$$"').count("started") == 1


def test_a_flood_is_skipped_and_the_last_word_is_read(project, inside, claude, cli, monkeypatch):
    monkeypatch.setattr("coordinator.agents.stream_lines.LAST_LOOK_SECONDS", 0)
    [id] = project.add("task")
    claude('yes | head -c 20000000; finish "$(spent 1e15)"')
    cli("run", "--no-worktrees", "--preset", "claude")
    [attempt] = project.attempts(id)
    assert (project.tasks.get(id).result, attempt.cost_usd, attempt.output_tokens) == ("my words", None, 10)


def test_output_after_the_last_word_does_not_keep_the_job_alive(project, inside, claude, cli, monkeypatch):
    monkeypatch.setattr("coordinator.agents.agent_job.LINGER_SECONDS", 0.3)
    project.add("task")
    claude('(finish); for tick in $(seq 400); do echo tick; sleep 0.05; done; touch "$OUT/outlived"')
    cli("run", "--no-worktrees", "--preset", "claude")
    assert not (project.out / "outlived").exists()
