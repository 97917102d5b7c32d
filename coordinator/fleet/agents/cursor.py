"""Cursor's agent. This follows its documentation; the program itself has not been run."""

from collections.abc import Iterator

from coordinator.fleet.agents import failures
from coordinator.fleet.agents.adapter import AgentCommand, Invocation
from coordinator.fleet.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.fleet.agents.fields import Fields, plain
from coordinator.fleet.agents.stream import StreamAdapter, output

# Linux refuses an argument of more than 128 KiB.
ARGUMENT_BYTES = 120_000


class CursorAgent(StreamAdapter):
    program = "agent"

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        prompt = invocation.prompt.read_bytes()[:ARGUMENT_BYTES].decode(errors="ignore")
        return AgentCommand([
            "-p", "--trust", "--output-format", "stream-json",
            *(("--resume", invocation.session) if invocation.session else ()),
            *invocation.arguments,
            plain(prompt),
        ])  # fmt: skip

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
