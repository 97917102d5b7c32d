"""What no recording shows: stand-ins, Cursor's documented stream, and the commands' edges."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from coordinator.agents.adapter import Invocation
from coordinator.agents.allowed import simple_commands
from coordinator.agents.events import AgentResult
from coordinator.agents.failures import failure
from coordinator.agents.registry import ADAPTERS
from tests.support.agent_streams import Stream, replay


@pytest.fixture
def invocation(tmp_path):
    (tmp_path / "private").mkdir()
    (prompt := tmp_path / "prompt.md").write_text("# Task")
    allowed, environment = ["npm ci && make"], {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    return Invocation(tmp_path, [], tmp_path / "private", prompt, allowed, [], environment)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("npm ci&&npm test || exit 1; make\nmake", ["npm ci", "npm test", "exit 1", "make"]),
        ("FOO=1 pytest -q 2>&1 | tail > out", ["FOO=1 pytest -q", "tail"]),
        ("""pytest -k 'a && b' "c | \\" d" e\\;f # g; h""", ["""pytest -k 'a && b' "c | \\" d" e\\;f"""]),
        ("(cd web && make -j$(nproc) '$(no)') &>log", ["cd web", "nproc", "make -j$(nproc) '$(no)'"]),
        ("if test -f a; then make \\\n all; fi", ["test -f a", "make all"]),
        (" ", []),
    ],
)
def test_a_line_is_split_into_simple_commands(line, commands):
    assert simple_commands([line]) == commands


@pytest.mark.parametrize(("delay", "seconds"), [("retry in 34.5s.", 34.5), ("reset after 2h3m4s", 7384)])
def test_a_delay_gives_the_reset(delay, seconds):
    found = failure(f"It will {delay}", 429).resets_at
    assert (found - datetime.now(UTC)).total_seconds() == pytest.approx(seconds, abs=5)


@pytest.mark.parametrize("agent", ADAPTERS)
@pytest.mark.parametrize("lines", [[], ["it is", "done"], ["{"]])
def test_a_stand_in_that_prints_no_events_has_finished(agent, lines):
    assert replay(agent, Stream(lines)).result == AgentResult("finished", "\n".join(lines))
    assert replay(agent, Stream(lines, 1)).result == AgentResult("error", "\n".join(lines))


@pytest.mark.parametrize("agent", ["claude", "cursor"])
def test_a_list_of_events_on_one_line_is_read(agent):
    events = [{"type": "system", "session_id": "s"}, 1, {"type": "result", "result": "done"}]
    seen = replay(agent, Stream(['{"cut short":', json.dumps(events)]))
    assert (seen.session, seen.result) == ("s", AgentResult("finished", "done"))


def test_codex_may_leave_its_last_message_in_a_file(invocation):
    codex = ADAPTERS["codex"]()
    arguments = codex.command(invocation).arguments
    write(arguments[arguments.index("-o") + 1], "from the file\n")
    assert codex.result(0).text == "from the file"
    codex.command(invocation)
    assert codex.result(0).text == ""


def test_codex_is_given_no_secret_on_its_command_line(invocation):
    variables = {"JETPACK_DB": "postgres://me:hush@db/a", "JETPACK_DB_TOKEN": "hush", "JETPACK_JOB": "/a job"}
    write(".codex/config.toml", '[mcp_servers.jetpack]\ncommand = "sh"\n')
    arguments = ADAPTERS["codex"]().command(invocation._replace(environment=invocation.environment | variables))[0]
    assert 'shell_environment_policy.set.JETPACK_JOB="/a job"' in arguments
    assert 'mcp_servers.jetpack.env_vars=["JETPACK_DB", "JETPACK_DB_TOKEN", "JETPACK_JOB"]' in arguments
    assert "hush" not in str(arguments)


@pytest.mark.parametrize("entry", ['command = "/gone/jetpack"', 'command = "sh"\nenabled = false', "= broken"])
def test_codex_does_not_require_a_server_that_cannot_start(invocation, entry):
    write(".codex/config.toml", f"[mcp_servers.jetpack]\n{entry}\n")
    assert "mcp_servers" not in str(ADAPTERS["codex"]().command(invocation).arguments)


def test_gemini_keeps_the_policies_that_its_settings_name(invocation):
    write(".gemini/settings.json", '{"policyPaths": ["/mine"], // comment\n}')
    assert "--policy /mine" in " ".join(ADAPTERS["gemini"]().command(invocation).arguments)


def test_cursor_gets_its_rules_in_a_copy_of_the_users_settings(invocation):
    write(".cursor/cli-config.json", theirs := '{"permissions": {"allow": ["Shell(ls)"], "deny": ["Shell(rm)"]}}')
    write(".cursor/auth.json", "the login")
    for _ in ("first", "resumed"):
        folder = Path(ADAPTERS["cursor"]().command(invocation).environment["CURSOR_CONFIG_DIR"])
    assert json.loads((folder / "cli-config.json").read_text())["permissions"] == {
        "allow": ["Shell(ls)", "Mcp(jetpack:*)", "Shell(npm:ci)", "Shell(npm:ci *)", "Shell(make)"],
        "deny": ["Shell(rm)"],
    }
    assert ((folder / "auth.json").read_text(), Path(".cursor/cli-config.json").read_text()) == ("the login", theirs)


def test_cursors_stream_is_read():
    call = {"args": {"command": "rm a"}}
    events = [
        {"type": "system", "subtype": "init", "session_id": "s"},
        {"type": "tool_call", "subtype": "started", "tool_call": {"shellToolCall": call}},
        {"type": "tool_call", "tool_call": {"shellToolCall": call | {"result": {"rejected": {}}}}},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "I may not."}]}},
        {"type": "result", "subtype": "success", "is_error": False, "result": "I may not."},
    ]
    seen = replay("cursor", Stream([*map(json.dumps, events)]))
    assert (seen.session, seen.actions, seen.refused) == ("s", ["shell: rm a", "I may not."], ["shell: rm a"])
    assert seen.result == AgentResult("finished", "I may not.")
    assert replay("cursor", Stream(["Error: Authentication required."], 1)).result.kind == "login"


@pytest.mark.parametrize(
    ("agent", "denial"),
    [
        ("claude", "--disallowedTools Edit Write"),
        ("codex", "-s read-only"),
        ("gemini", 'toolName = "write_file"\ndecision = "deny"'),
        ("opencode", '"edit": {"**": "deny"}'),
        ("cursor", "--mode ask"),
    ],
)
@pytest.mark.parametrize("read_only", [True, False])
def test_only_a_reader_is_denied_the_editing_tools(invocation, agent, denial, read_only):
    arguments, variables = ADAPTERS[agent]().command(invocation._replace(read_only=read_only))
    given = [*arguments, *variables.values(), *(file.read_text() for file in invocation.private.glob("*.toml"))]
    assert (denial in " ".join(given)) == read_only
