"""Cursor's agent. This follows its documentation; the program itself has not been run."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from coordinator.agents import failures
from coordinator.agents.adapter import AgentCommand, Invocation
from coordinator.agents.allowed import simple_commands
from coordinator.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.agents.fields import Fields, plain
from coordinator.agents.stream import StreamAdapter, output

# Linux refuses an argument of more than 128 KiB.
ARGUMENT_BYTES = 120_000
SETTINGS = "cli-config.json"


class CursorAgent(StreamAdapter):
    program = "agent"

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        prompt = invocation.prompt.read_bytes()[:ARGUMENT_BYTES].decode(errors="ignore")
        return AgentCommand([
            "-p", "--trust", "--output-format", "stream-json",
            *(("--mode", "ask") if invocation.read_only else ()),
            *(("--resume", invocation.session) if invocation.session else ()),
            *invocation.arguments,
            plain(prompt),
        ], _settings(invocation))  # fmt: skip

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
            text, subtype = event["result"].text or event["errors"].message, event["subtype"].text
            failed = event["is_error"] or subtype.startswith("error")
            yield self._end(failures.failure(text or subtype) if failed else AgentResult("finished", text))

    def _tool(self, call: Fields, stage: str) -> Iterator[AgentEvent]:
        """The tool's name is a key, as in `{"readToolCall": {"args": {"path": "a.py"}}}`."""
        names = call.value if isinstance(call.value, dict) else ()
        key = next((name for name in names if name.endswith("ToolCall")), "function")
        tool, result = call[key], call[key]["result"]
        summary = self._call(tool["name"].text or plain(key).removesuffix("ToolCall"), tool["args"])
        if stage == "started":
            yield Activity(summary)
        elif "rejected" in result or "permissionDenied" in result:
            yield ToolRefused(summary)
        else:
            for outcome in result:
                yield from output(outcome["stdout"].text + outcome["stderr"].text)


def _settings(invocation: Invocation) -> dict[str, str]:
    """No option allows a command, so it gets a copy of the user's settings with more rules, and links to the rest."""
    environment, ours = invocation.environment, invocation.private / "cursor"
    base = environment.get("XDG_CONFIG_HOME")
    usual = Path(base, "cursor") if base else Path(environment.get("HOME") or Path.home(), ".cursor")
    theirs = Path(environment.get("CURSOR_CONFIG_DIR") or usual).absolute()
    rules = ["Mcp(jetpack:*)"]
    for program, _, rest in (command.partition(" ") for command in simple_commands(invocation.allowed)):
        rules += [f"Shell({program}:{rest})", f"Shell({program}:{rest} *)"] if rest else [f"Shell({program})"]
    try:
        settings = json.loads((theirs / SETTINGS).read_bytes())
        settings["permissions"]["allow"] += rules
    except (OSError, ValueError, LookupError, TypeError):
        return {}  # Settings that we cannot read may hold rules that forbid things, so they stay in force.
    shutil.rmtree(ours, ignore_errors=True)
    ours.mkdir(0o700)
    (ours / SETTINGS).write_text(json.dumps(settings))
    for entry in theirs.iterdir():
        if entry.name != SETTINGS:
            (ours / entry.name).symlink_to(entry)
    return {"CURSOR_CONFIG_DIR": str(ours)}
