"""Cursor's agent. This follows its documentation; the program itself has not been run."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from coordinator.agents import failures
from coordinator.agents.adapter import AgentCommand, Invocation
from coordinator.agents.allowed import simple_commands
from coordinator.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.agents.fields import Fields, plain
from coordinator.agents.stream import StreamAdapter, is_given, output
from coordinator.agents.user_settings import under
from coordinator.sandbox.logins import PrivateFile
from coordinator.sandbox.needs import Needs

# Linux refuses an argument of more than 128 KiB.
ARGUMENT_BYTES = 120_000
SETTINGS = "cli-config.json"


class CursorAgent(StreamAdapter):
    program = "agent"
    needs = Needs(
        reads=under(".cursor", "mcp.json", "hooks.json", "hooks", "rules", "skills", "agents", "commands"),
        keeps=(".cursor/chats/", ".config/cursor/chats/"),
        copies=(f".cursor/{SETTINGS}", f".config/cursor/{SETTINGS}"),
        logins=(".config/cursor/auth.json", ".cursor/auth.json"),
        variables=("CURSOR_API_KEY", "CURSOR_AUTH_TOKEN"),
    )

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        prompt = invocation.prompt.read_bytes()[:ARGUMENT_BYTES].decode(errors="ignore")
        arguments = ["-p", "--trust", "--output-format", "stream-json"]
        if invocation.read_only:
            arguments += ["--mode", "ask"]
        if invocation.session:
            arguments += ["--resume", invocation.session]
        if invocation.may_run_anything:
            arguments.append("--force")  # It allows every command that the user's rules do not deny.
        if invocation.sandbox and not is_given(invocation.arguments, "--sandbox"):
            arguments += ["--sandbox", "disabled"]
        if invocation.sandbox:
            _write_private_settings(invocation, invocation.sandbox.home)
            variables = {}
        else:
            variables = _write_settings(invocation)
        return AgentCommand([*arguments, *invocation.arguments, plain(prompt)], variables)

    def result(self, status: int) -> AgentResult:
        result = super().result(status)
        if result.kind == "error" and not self._last_word and self._notices and status > 0:
            # When it fails, it gives no result event, and its error is the last thing that it prints.
            return failures.failure(self._notices[-1])._replace(text=result.text)
        return result

    def _event(self, event: Fields) -> Iterator[AgentEvent]:
        yield from self._start(event["session_id"])
        kind = event["type"].text
        if kind == "assistant":
            yield from self._say(event["message"]["content"].message)
        elif kind == "tool_call":
            yield from self._tool(event["tool_call"], event["subtype"].text)
        elif kind == "result" or "is_error" in event:
            text = event["result"].text or event["errors"].message
            subtype = event["subtype"].text
            failed = event["is_error"] or subtype.startswith("error")
            yield self._end(failures.failure(text or subtype) if failed else AgentResult("finished", text))

    def _tool(self, call: Fields, stage: str) -> Iterator[AgentEvent]:
        """The tool's name is a key, as in `{"readToolCall": {"args": {"path": "a.py"}}}`."""
        names = call.value if isinstance(call.value, dict) else ()
        key = next((name for name in names if name.endswith("ToolCall")), "function")
        tool = call[key]
        result = tool["result"]
        summary = self._call(tool["name"].text or plain(key).removesuffix("ToolCall"), tool["args"])
        if stage == "started":
            yield Activity(summary)
        elif "rejected" in result or "permissionDenied" in result:
            yield ToolRefused(summary)
        else:
            for outcome in result:
                yield from output(outcome["stdout"].text + outcome["stderr"].text)


def _write_settings(invocation: Invocation) -> dict[str, str]:
    """Make a copy of the user's settings that allows the job's commands, since Cursor has no option for that.

    The user's other files are linked beside it. Returns the variable that points Cursor at the copy.
    """
    environment = invocation.environment
    ours = invocation.private / "cursor"
    base = environment.get("XDG_CONFIG_HOME")
    usual = Path(base, "cursor") if base else Path(environment.get("HOME") or Path.home(), ".cursor")
    theirs = Path(environment.get("CURSOR_CONFIG_DIR") or usual).absolute()
    settings = _with_rules(theirs / SETTINGS, invocation)
    if not settings:
        return {}
    shutil.rmtree(ours, ignore_errors=True)
    ours.mkdir(0o700)
    (ours / SETTINGS).write_bytes(settings)
    for entry in theirs.iterdir():
        if entry.name != SETTINGS:
            (ours / entry.name).symlink_to(entry)
    return {"CURSOR_CONFIG_DIR": str(ours)}


def _write_private_settings(invocation: Invocation, home: Path) -> None:
    """A sandbox's home is private already. With no variable to move it, Cursor looks in `.cursor` there."""
    for _, path in invocation.users_home.find(CursorAgent.needs.copies):
        if settings := _with_rules(path, invocation):
            with suppress(OSError):
                PrivateFile(home, f".cursor/{SETTINGS}").write(settings)
            return


def _with_rules(file: Path, invocation: Invocation) -> bytes | None:
    rules = ["Mcp(jetpack:*)"]
    for command in simple_commands(invocation.allowed):
        program, _, rest = command.partition(" ")
        rules += [f"Shell({program}:{rest})", f"Shell({program}:{rest} *)"] if rest else [f"Shell({program})"]
    try:
        settings = json.loads(file.read_bytes())
        settings["permissions"]["allow"] += rules
    except (OSError, ValueError, LookupError, TypeError):
        return None  # Settings that we cannot read may hold rules that forbid things, so they stay in force.
    return json.dumps(settings).encode()
