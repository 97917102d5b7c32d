"""Each adapter with its real program, and no runner. With RECORD=1, the streams are kept for `make test` to replay."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from coordinator.agents import versions
from coordinator.agents.adapter import Invocation
from coordinator.agents.registry import ADAPTERS
from tests.agents.model import Fail, Run, Say, Write
from tests.agents.programs import CONFIGURE, write
from tests.support import agent_streams
from tests.support.agent_streams import ENDINGS, STREAMS, Stream, preset_of

# Long, and read by no adapter.
LEFT_OUT = {"uuid", "timestamp", "written_at", "tool_use_result", "tool_result_meta", "subagent_stats", "metadata"}
UNKNOWN_SESSION = "0199a213-81c0-7800-8aa1-bbab2a035a53"


def trimmed(value):
    if isinstance(value, dict):
        if value.get("subtype") == "init":
            return {key: value[key] for key in ("type", "subtype", "session_id")}
        return {key: trimmed(one) for key, one in value.items() if key not in LEFT_OUT and one is not None}
    if isinstance(value, list):
        return [trimmed(one) for one in value]
    return value[:300] if isinstance(value, str) else value


def record(path, stream):
    lines = [json.dumps({"status": stream.status, "reset": stream.reset})]
    for line in stream.lines:
        with suppress(ValueError):
            line = json.dumps(trimmed(json.loads(line)), separators=(",", ":"))
        if not line.startswith("    at ") and '"content_block_' not in line:
            lines.append(line)
    write(path, "\n".join(lines) + "\n")


@pytest.fixture
def start(agent, model, environment, tmp_path, monkeypatch):
    """Runs the program through these steps, outside git. If it is a named scenario, its stream is checked."""
    folder, mailbox = tmp_path / "project", tmp_path / "job" / "mailbox"
    folder.mkdir(), mailbox.mkdir(parents=True)
    write(prompt := mailbox.with_name("prompt.md"), "Do the task.\n")
    monkeypatch.setenv("PATH", environment["PATH"])
    environment |= {"PWD": str(folder), "JETPACK_JOB": str(mailbox.parent), "JETPACK_TOKEN": "the-token"}

    def run(scenario, *steps, allowed=("check",), arguments=(), session=None, kill_at=None):
        model.steps, adapter, lines = list(steps), ADAPTERS[preset_of(agent)](), []
        given = folder, [mailbox], mailbox.parent, prompt, allowed, arguments, environment, session
        version = versions.of(type(adapter), shutil.which(adapter.program, path=environment["PATH"]))
        assert version
        command = adapter.command(Invocation(*given, version=version))
        with prompt.open() as stdin:
            process = subprocess.Popen(
                [adapter.program, *command.arguments],
                cwd=folder,
                env=environment | dict(command.environment),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
        try:
            for line in process.stdout:
                line = line.rstrip("\n").replace(str(tmp_path), "").replace(str(tmp_path)[1:], "")
                lines.append(re.sub(r"127\.0\.0\.1:\d+", "localhost", line))
                if kill_at and kill_at in line:
                    break
            else:
                process.wait()
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
        stream = Stream(lines, process.returncode, model.reset)
        print(*lines, sep="\n")
        if scenario and os.environ.get("RECORD"):
            record(STREAMS / agent / f"{scenario}.txt", stream)
        return agent_streams.check(agent, scenario, stream) if scenario else agent_streams.replay(agent, stream)

    return run


@pytest.mark.parametrize("agent", CONFIGURE)
def test_work_and_its_resumption(start, model):
    first = start("work", Write("a.txt", "a\n"), Run("check -q"), Run("other"), Say("All done."))
    again = start("resumed", Say("Mended."), session=first.session)
    assert again.session == first.session
    assert "All done." in model.requests[-1]
    start("unknown-session", session=UNKNOWN_SESSION)


@pytest.mark.parametrize(("agent", "scenario"), [(agent, name) for agent in ENDINGS for name in ENDINGS[agent]])
def test_an_ending(start, agent, scenario, environment, tmp_path):
    if scenario == "cap" and agent == "gemini":
        settings = tmp_path / "home" / ".gemini" / "settings.json"
        settings.write_text(settings.read_text().replace('"model": {', '"model": {"maxSessionTurns": 1, '))
    if scenario == "no-key":
        del environment[{"claude": "CLAUDE_CODE_OAUTH_TOKEN", "codex": "SCRIPTED_KEY"}.get(agent, "GEMINI_API_KEY")]
    steps = {
        "cap": [Run("check"), Run("check again")],
        "loop": [Run("check")] * 20,
        "no-key": [],
        "weekly": [Fail("usage", 3 * 86400)],
        "shortened": [Fail("context", 1), Say("Went on.")],
    }.get(scenario, [Fail(scenario)])
    arguments = ["--max-turns", "1"] if (agent, scenario) == ("claude", "cap") else []
    # opencode would wait for the reset, so it is ended, as --stall would do.
    kill_at = "small=false" if (agent, scenario) == ("opencode", "usage") else None
    start(scenario, *steps, arguments=arguments, kill_at=kill_at)


@pytest.mark.parametrize("agent", ["claude", "gemini", "opencode", "opencode2"])
def test_it_may_run_what_is_allowed_and_no_more(start, model):
    allowed = [
        "check ci && check test",
        "FOO=1 check -q 2>&1 | tail",
        "check -k 'a, (b)'",
        "check $(check n)",
        "check t/*",
    ]
    granted = [*allowed, "check test more", "FOO=1 check -q -x", "check -k 'a, (b)' -x"]
    refused = ["check", "check tests", "check t/other", "FOO=2 check ci", "check ci; other", "check ci $(other)"]
    seen = start(None, *map(Run, granted + refused), allowed=allowed)
    assert [command for command in granted + refused if "check ran" in model.heard[command]] == granted
    assert [tool.partition(": ")[2] for tool in seen.refused] == refused


@pytest.mark.parametrize("agent", ["codex"])
def test_codex_keeps_its_sandbox_and_gets_the_jobs_variables(start, model, tmp_path):
    with (tmp_path / "home" / ".codex" / "config.toml").open("a") as settings:
        settings.write('[shell_environment_policy]\ninherit = "core"\n')
    start(None, Run("check $JETPACK_TOKEN >$JETPACK_JOB/mailbox/a"), Run(outside := "touch $JETPACK_JOB/b"))
    assert (tmp_path / "job" / "mailbox" / "a").read_text() == "check ran: the-token\n"
    assert "Read-only" in model.heard[outside]


@pytest.mark.parametrize("agent", ["gemini"])
def test_gemini_keeps_the_users_own_rules(start, tmp_path):
    rule = 'toolName = "run_shell_command"\ncommandPrefix = "check all"\ndecision = "deny"\npriority = 10'
    write(tmp_path / "home" / ".gemini" / "policies" / "mine.toml", f"[[rule]]\n{rule}\n")
    assert start(None, Run("check one"), Run("check all")).refused == ["run_shell_command: check all"]


OWN_ARGUMENTS = {
    "claude": "--model claude-haiku-4-5 --permission-mode manual --add-dir .. --allowedTools Bash(other:*)",
    "codex": "--model gpt-5.5 --sandbox workspace-write --skip-git-repo-check --add-dir ..",
    "gemini": "--model gemini-2.5-flash --approval-mode default --allowed-tools run_shell_command(other)",
    "opencode": "--model anthropic/claude-haiku-4-5 --log-level WARN",
    "opencode2": "--model anthropic/claude-haiku-4-5 --log-level warn",
}


@pytest.mark.parametrize("agent", OWN_ARGUMENTS)
def test_the_users_own_arguments_work_beside_ours(start, agent, model):
    session = None
    for turn in ("first", "resumed"):
        steps = Run(f"check {turn}"), Run(f"other {turn}")
        seen = start(None, *steps, arguments=OWN_ARGUMENTS[agent].split(), session=session)
        assert (seen.result.kind, seen.session) == ("finished", session or seen.session)
        assert "check ran" in model.heard[f"check {turn}"]
        assert ("other ran" in model.heard[f"other {turn}"]) == (preset_of(agent) != "opencode")
        session = seen.session
