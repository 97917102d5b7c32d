"""Each real program through a real `jetpack run`."""

import signal
import time
from pathlib import Path

import pytest

from tests.agents.model import INPUT, OUTPUT, Fail, Mcp, Run, Say, Write
from tests.agents.programs import CONFIGURE, write
from tests.agents.project import JETPACK
from tests.support.agent_streams import ANSWER_USD

every_agent = pytest.mark.parametrize("agent", CONFIGURE)


def assert_counted_once(project, model):
    cost = ANSWER_USD.get(project.agent)
    each = {"costUsd": cost, "inputTokens": INPUT, "outputTokens": OUTPUT}
    expected = {name: value and value * model.answers for name, value in each.items()}
    assert project.json("report")["usage"] == pytest.approx(expected)


@every_agent
def test_working(project, model, agent, sandbox):
    edit, *ending = project.work()
    runs_anything = agent == "codex" or sandbox == "bubblewrap"
    forbidden = f"touch {project.folder}/outside" if runs_anything else "other"
    model.steps = [edit, Run("sh test.sh"), Run(forbidden), *ending]
    project.run()
    assert (project.task.result, project.landed) == ("Wrote it", "hello\n")
    assert f"passed for {project.id}" in model.heard["sh test.sh"]
    assert "other ran" not in model.heard[forbidden]
    assert not (project.folder / "outside").exists()
    assert ("tools_refused" in [flag["kind"] for flag in project.json("report")["flags"]]) != runs_anything
    assert ": sh test.sh\n" in Path(project.json("show", project.id)["attemptLog"][0]["log"]).read_text()
    assert_counted_once(project, model)


@every_agent
def test_asking(project, model):
    model.steps = [Run(f'jetpack ask {project.id} -r "In which language (or both)?"'), Say("I have asked.")]
    project.run(code=5)
    assert (project.task.status, project.task.note) == ("needs_human", "In which language (or both)?")


@every_agent
def test_adding_noting_and_splitting(project, model):
    plan = project.id.partition(".")[0]
    model.steps = [
        Run('jetpack add "Mend the README"'),
        Run(f'jetpack note {plan} "Greet in lower case"'),
        Run(f"jetpack split {project.id} -f - <<'END'\n- Choose `words`\n- Write them [after: Choose `words`]\nEND"),
        Say("Split."),
    ]
    project.run("--max-tokens", str(5 * (INPUT + OUTPUT)), code=5)  # Too few for a second task.
    ready = {task["title"].replace("`", ""): task["id"] for task in project.json("list", "--status", "ready")}
    assert set(ready) == {"Mend the README", "Choose words"}
    assert ready["Mend the README"].startswith(f"{plan}.")
    assert b"Greet in lower case" in project.command(JETPACK, "next")


@every_agent
def test_a_usage_limit_is_waited_out(project, model, agent):
    edit, *ending = project.work()
    model.steps = [edit, Fail("usage", 8), *ending]
    output = project.run("--attempts", "1", "--backoff", "8s")
    assert project.landed == "hello\n"
    # opencode waits by itself.
    assert ("rest until" in output) == (project.preset != "opencode")
    assert len(model.requests) <= model.answers + 2
    assert_counted_once(project, model)


@every_agent
def test_a_lost_login_stops_the_run_and_uses_no_attempt(project, model):
    model.steps = [Fail("login")]
    assert "no login" in project.run("--attempts", "1", code=1)
    assert [task["id"] for task in project.json("list", "--status", "ready")] == [project.id]


@every_agent
def test_an_unknown_error_before_any_work_stops_the_run_and_uses_no_attempt(project, model):
    model.steps = [Fail("other")]
    assert "cannot begin" in project.run("--attempts", "1", "--backoff", "0s", code=1)
    assert (project.task.status, project.task.attempts) == ("ready", 0)


@every_agent
def test_a_failed_check_is_repaired_in_the_same_session(project, model):
    wrong = [Write("greting.txt", "hello\n"), Run(f'jetpack done {project.id} -r "Hasty"'), Say("My first try.")]
    model.steps = [*wrong, *project.work()]
    project.run("--backoff", "1s")
    assert project.landed == "hello\n"
    assert "No such file" in model.requests[-1]
    assert len(model.results) == 4  # Those of both attempts.
    assert [attempt["inputTokens"] for attempt in project.json("show", project.id)["attemptLog"]] == [3 * INPUT] * 2
    assert_counted_once(project, model)


@every_agent
def test_a_reviewer_cannot_edit_and_its_verdict_is_read(project, model, agent, sandbox, tmp_path):
    show, respond, seen = f"jetpack show {project.id}", model.respond, set()

    def look_and_respond(*request):
        """The reviewer's checkout is gone once it has ended."""
        seen.update(file.name for file in tmp_path.glob("**/review-*/**/*.txt"))
        return respond(*request)

    model.respond = look_and_respond
    model.steps = [Write("written.txt", "x\n"), Run("cp test.sh copied.txt"), Run(show), Say("VERDICT: APPROVE")]
    project.command(
        JETPACK, "run", "--worktrees", "--review", project.preset, "--", "sh", "-c", "echo hello > greeting.txt"
    )
    assert (project.landed, seen) == ("hello\n", {"greeting.txt"})
    assert ("cannot reach its run" if (agent, sandbox) == ("codex", "off") else "Write a greeting") in model.heard[show]


@every_agent
def test_a_change_in_doubt_is_reviewed_and_the_audits_finding_is_done(project, model):
    gap = "GAP: Say goodbye too\nThere is no farewell.\nVERDICT: REJECT"
    model.steps = [Write("greeting.txt", "hello\n"), Write("greet.sh", "cat greeting.txt\n"), Say("I left out a test.")]
    model.steps += [Say("It greets.\nVERDICT: APPROVE"), Say(gap), Write("farewell.md", "bye\n"), Say("Written.")]
    model.steps += [Say("Nothing is missing.\nVERDICT: APPROVE")]
    project.run("--review", "auto", "--audit")
    reviewer, auditor = (next(it for it in model.requests if what in it) for what in ("Review a change", "Audit a fin"))
    assert ("I left out a test." in reviewer, "+cat greeting.txt" in auditor, model.steps) == (True, True, [])
    assert "How to finish" not in reviewer + auditor
    assert project.command("git", "show", "jetpack/work:farewell.md") == b"bye\n"


@pytest.mark.parametrize("agent", ["gemini"])
def test_asking_in_github_actions(project, model):
    project.environment["GITHUB_SHA"] = "0" * 40
    model.steps = [Run(f'jetpack ask {project.id} -r "Which?"'), Say("I have asked.")]
    project.run(code=5)
    assert (project.task.status, project.task.note) == ("needs_human", "Which?")


def processes_with(word):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [file.parent.name] if word.encode() in file.read_bytes().split(b"\0") else []
        except OSError:
            continue
    return found


def until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@every_agent
def test_a_killed_run_leaves_nothing_running(project, model, tmp_path):
    # Codex's commands have process ids of their own, so the child is known by its name.
    child = tmp_path / "bin" / "child.sh"
    write(child, "for second in $(seq 200); do sleep 1; done\n")
    write(project.folder / "serve.sh", f"setsid sh {child} >/dev/null 2>&1 &\nsleep 200\n")
    project.commit()
    model.steps = [Run("sh serve.sh")]
    project.start("--allow", "sh serve.sh")
    until(lambda: processes_with(str(child)), 150)
    project.runner.kill()
    project.finish(-signal.SIGKILL)
    until(lambda: not processes_with(str(child)), 20)


@pytest.mark.parametrize(
    ("agent", "entry"), [("claude", "new"), ("codex", "new"), ("codex", "old"), ("gemini", "new"), ("gemini", "old")]
)
def test_the_mcp_server_that_setup_registered_is_usable(project, model, agent, entry, tmp_path):
    project.command(JETPACK, "setup", agent)
    project.commit()
    if entry == "old":
        settings = tmp_path / "home" / f".{agent}" / ("config.toml" if agent == "codex" else "settings.json")
        text = settings.read_text()
        settings.write_text(
            text.replace(', "JETPACK_TASK_ID", "JETPACK_TOKEN", "JETPACK_JOB"', "").replace('"env"', '"x"')
        )
        assert settings.read_text() != text
    model.steps = [Mcp("flag_needs_human", {"id": project.id, "reason": "Which language?"}), Say("I have asked.")]
    project.run(code=5)
    assert (project.task.status, project.task.note) == ("needs_human", "Which language?")


@every_agent
def test_planning(project, model):
    class Answer(Write):
        """The file's name is known only from the request."""

        @property
        def path(self):
            [request] = Path(project.environment["TMPDIR"]).glob("jetpack-*/request.md")
            return request.read_text().partition("Write the plan to the file ")[2].partition(". It is")[0]

    project.environment["TMPDIR"] = str(project.folder.parent)
    wrong, right = (Answer("", f"- [ ] Greet [from: {line}]\n") for line in (9, 2))
    model.steps = [wrong, Say("Written."), right, Say("Mended.")]
    made = project.json("plan", "plan.md", "--preset", project.preset)
    assert (made["rounds"], made["usage"]["outputTokens"]) == (2, OUTPUT * model.answers)
    assert "[from: 2]" in (project.folder / made["path"]).read_text()
