"""A version that we cannot drive, and a service that refuses before any work, use no attempt."""

import pytest

from coordinator.agents import versions
from coordinator.agents.failures import failure
from coordinator.agents.registry import ADAPTERS
from coordinator.runner.model import Outcome, Result
from coordinator.runner.refusals import Refusals
from datalayer import Invalid

REFUSE = """error '"api_error_status": 400, "result": "Words that nobody has seen"'"""


@pytest.mark.parametrize(
    ("preset", "answer", "refusal"),
    [
        ("claude", "echo '2.1.258 (Claude Code)'", "Claude Code 2.1.258, and jetpack needs 2.1.259 .* claude update"),
        ("claude", "echo '2.1.259 (Claude Code)'", None),
        ("claude", "echo '3.0.0 (Claude Code)'", None),
        ("codex", "echo codex-cli 0.9.0-alpha.1", "Codex 0.9.0"),
        ("codex", "echo codex-cli 0.0.0", None),
        ("gemini", "echo There is an update to 9.0.0; echo 0.39.0", "Gemini CLI 0.39.0"),
        ("opencode", "echo opencode v2.2.5", None),
        ("opencode", "echo opencode v3.0.0", "opencode 3.0.0, .* only up to version 2"),
        ("claude", "echo 1.0.0; exit 1", None),
        ("claude", """echo '{"version": "1.0.0"}'""", None),
    ],
)
def test_a_version_is_refused_by_name_and_an_unknown_one_is_tried(project, preset, answer, refusal):
    project.program("agent", answer)
    if refusal:
        with pytest.raises(Invalid, match=refusal):
            versions.check(ADAPTERS[preset], str(project.bin / "agent"))
    else:
        versions.check(ADAPTERS[preset], str(project.bin / "agent"))


def test_a_program_that_works_when_it_is_asked_harms_nothing_and_is_asked_once(project, inside, monkeypatch):
    monkeypatch.setenv("JETPACK_TASK_ID", "1")
    monkeypatch.setattr(versions, "ANSWER_SECONDS", 0.5)
    project.program("agent", 'touch made; echo "$$$JETPACK_TASK_ID" >> "$OUT/asked"; exec sleep 100')
    for _ in range(2):
        assert versions.of(ADAPTERS["claude"], str(project.bin / "agent")) is None
    project.wait_until_dead(project.written("asked"))
    assert (project.written("asked").isdigit(), (project.repo / "made").exists()) == (True, False)


@pytest.mark.parametrize(
    "command", ["run --preset claude", "run --worktrees --review claude -- true", "plan plan.md --preset claude"]
)
def test_an_old_agent_is_refused_before_anything_is_claimed(project, inside, cli, command):
    [id] = project.add("task")
    project.write({"plan.md": "Do it.\n"})
    project.program("claude", '[ "$1" = --version ] && echo 2.0.0')
    assert "Claude Code 2.0.0" in cli(*command.split(), code=1).err
    assert project.attempts(id) == []


@pytest.mark.parametrize("words", ["You hit your spend cap", "your specified API usage limits", "out of extra usage"])
def test_a_known_spending_limit_is_no_credit(words):
    assert failure(words, 400).kind == "login"


@pytest.mark.parametrize(
    ("script", "said"), [(REFUSE, "nobody has seen"), ("echo \"error: unknown option '--x'\"; exit 1", "--x")]
)
def test_an_agent_that_can_begin_nothing_is_stopped(project, claude, script, said):
    project.add(*["task"] * 6, max_attempts=1)
    claude(script)
    shown = project.run("--preset claude", code=1)
    assert ("cannot begin" in shown, said in shown) == (True, True)
    assert {(task.status, task.attempts) for task in project.tasks.list()} <= {("ready", 0), ("pending", 0)}


def test_a_task_that_alone_is_refused_waits_for_a_person(project, claude):
    refused, other = project.add("refused", "other")
    claude(f"[ $T = 1 ] && {REFUSE}; touch made; finish")
    project.run("--preset claude --backoff 0s", code=5)
    task = project.tasks.get(refused)
    assert (task.status, task.attempts, project.tasks.get(other).status) == ("needs_human", 0, "completed")
    assert "nobody has seen" in task.note


@pytest.mark.parametrize(
    ("jobs", "others_work", "last"),
    [
        ("aa", False, Outcome.REFUSED),
        ("+aaa", False, Outcome.UNUSABLE),
        ("aaa", True, Outcome.REFUSED_AGAIN),
        ("a+aa", False, Outcome.REFUSED_AGAIN),
        ("a+aba", False, Outcome.UNUSABLE),
        ("abcde", True, Outcome.UNUSABLE),
        ("abcd+e", False, Outcome.REFUSED),
    ],
)
def test_other_jobs_show_whose_fault_a_refusal_is(jobs, others_work, last):
    """A letter is a task that is refused, and + is a job that finishes."""
    refusals = Refusals()
    for job in jobs:
        if job == "+":
            refusals.note_finished_job()
        else:
            result = refusals.judge(job, Result(Outcome.REFUSED), others_work=others_work)
    assert result.outcome is last
