"""Claude Code."""

from collections.abc import Iterator
from datetime import datetime

from coordinator.fleet.agents import failures
from coordinator.fleet.agents.adapter import AgentCommand, Invocation
from coordinator.fleet.agents.allowed import simple_commands
from coordinator.fleet.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.fleet.agents.fields import Fields
from coordinator.fleet.agents.stream import PROMPT, StreamAdapter, output
from datalayer.model.records import Usage

INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Claude(StreamAdapter):
    program = "claude"
    reports = frozenset(Usage._fields)
    covers_session = frozenset({"cost_usd"})

    def __init__(self) -> None:
        super().__init__()
        self._messages: dict[str, Usage] = {}
        self._resets_at: datetime | None = None

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        rules = [f"Bash({command}:*)" for command in simple_commands(invocation.allowed)]
        return AgentCommand([
            "-p", PROMPT,
            "--allowedTools", "mcp__jetpack", *rules,
            *(word for folder in invocation.writable for word in ("--add-dir", str(folder))),
            *(("--resume", invocation.session) if invocation.session else ()),
            "--output-format", "stream-json", "--verbose",
            "--permission-mode", "acceptEdits", "--permission-prompts", "none",
            *invocation.arguments,
        ])  # fmt: skip

    def _event(self, event: Fields) -> Iterator[AgentEvent]:
        yield from self._start(event["session_id"])
        kind = event["type"].text
        if kind == "assistant":
            yield from self._message(event)
        elif kind == "user":
            for block in event["message"]["content"]:
                yield from output(block["content"].message)
        elif kind == "rate_limit_event":
            limit = event["rate_limit_info"]
            self._resets_at = failures.at(limit["resetsAt"].number) if limit["status"].text == "rejected" else None
        elif kind == "result" or "is_error" in event:
            for denial in event["permission_denials"]:
                yield ToolRefused(self._call(denial["tool_name"].text, denial["tool_input"]))
            yield from self._count(_tokens(event["usage"])._replace(cost_usd=event["total_cost_usd"].number))
            yield self._end(self._verdict(event))

    def _message(self, event: Fields) -> Iterator[AgentEvent]:
        message = event["message"]
        if event["error"] or message["model"].text == "<synthetic>":
            # The program's own error, dressed as a message.
            yield from output(message["content"].message)
            return
        for block in message["content"]:
            if block["type"].text == "tool_use":
                yield Activity(self._call(block["name"].text, block["input"]))
            else:
                yield from self._say(block["text"].text)
        # Each block of a message comes as an event of its own, with the same usage.
        self._messages[message["id"].text] = _tokens(message["usage"])
        yield from self._count(Usage.total(self._messages.values()))

    def _verdict(self, event: Fields) -> AgentResult:
        subtype, error = event["subtype"].text, event["api_error"].text
        text = event["result"].text or event["errors"].message
        # `subtype` says "success" even after an error.
        if not event["is_error"] and not subtype.startswith("error"):
            return AgentResult("finished", text or self._said)
        text = text or subtype
        if subtype in ("error_max_turns", "error_max_budget_usd"):
            return AgentResult("cap", text)
        if event["terminal_reason"].text == "prompt_too_long":
            return AgentResult("context", text)
        if error == "usage_limit_reached":
            return AgentResult("limit", text, self._resets_at)
        if error == "no_credential":
            return AgentResult("login", text)
        return failures.failure(text, event["api_error_status"].number, self._resets_at)


def _tokens(usage: Fields) -> Usage:
    return Usage(None, usage.count(*INPUT_TOKENS), usage.count("output_tokens"))
