"""Gemini CLI."""

from collections.abc import Iterator

import tomlkit

from coordinator.fleet.agents import failures
from coordinator.fleet.agents.adapter import AgentCommand, Invocation
from coordinator.fleet.agents.allowed import simple_commands
from coordinator.fleet.agents.events import Activity, AgentEvent, AgentResult
from coordinator.fleet.agents.fields import Fields
from coordinator.fleet.agents.stream import PROMPT, StreamAdapter, output
from datalayer.model.records import Usage


class Gemini(StreamAdapter):
    program = "gemini"
    reports = frozenset({"input_tokens", "output_tokens"})

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        allow = {"decision": "allow", "priority": 100}
        rules = [{"toolName": "run_shell_command", "commandPrefix": simple_commands(invocation.allowed), **allow}]
        policy = invocation.private / "policy.toml"
        policy.write_text(tomlkit.dumps({"rule": rules if invocation.allowed else []}), "utf-8")
        return AgentCommand([
            "-p", PROMPT, "--policy", str(policy),
            *(("--resume", invocation.session) if invocation.session else ()),
            "--approval-mode", "auto_edit", "--skip-trust", "-o", "stream-json",
            *invocation.arguments,
        ])  # fmt: skip

    def _event(self, event: Fields) -> Iterator[AgentEvent]:
        yield from self._start(event["session_id"])
        kind = event["type"].text
        if kind == "message":
            if event["role"].text == "assistant":
                self._pieces.append(event["content"].text)
            return
        yield from self._say("".join(self._pieces))
        self._pieces.clear()
        if kind == "tool_use":
            yield Activity(self._call(event["tool_name"].text, event["parameters"]))
        elif kind == "tool_result":
            yield from output(event["output"].text or event["error"].message)
        elif kind == "result" or (not kind and ("response" in event or "error" in event)):
            stats, error = event["stats"], event["error"]
            yield from self._count(Usage(None, stats.count("input_tokens"), stats.count("output_tokens")))
            if error:
                yield self._end(failures.failure(error.message, error["code"].number))
            else:
                yield self._end(AgentResult("finished", event["response"].text or self._said))
