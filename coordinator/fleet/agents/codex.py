"""Codex."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from coordinator.fleet.agents import failures
from coordinator.fleet.agents.adapter import AgentCommand, Invocation
from coordinator.fleet.agents.events import Activity, AgentEvent, AgentResult
from coordinator.fleet.agents.fields import Fields, plain
from coordinator.fleet.agents.stream import StreamAdapter, output
from datalayer.model.records import Usage


class Codex(StreamAdapter):
    program = "codex"
    reports = covers_session = frozenset({"input_tokens", "output_tokens"})

    def __init__(self) -> None:
        super().__init__()
        self._last_message: Path | None = None
        self._error = ""

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        self._last_message = invocation.private / "last-message"
        self._last_message.unlink(missing_ok=True)
        return AgentCommand([
            "exec", "-s", "workspace-write", "-C", self._folder, "--skip-git-repo-check",
            *(word for folder in invocation.writable for word in ("--add-dir", str(folder))),
            "--json", "-o", str(self._last_message),
            *invocation.arguments,
            *(("resume", invocation.session) if invocation.session else ()),
            "-",
        ])  # fmt: skip

    def result(self, status: int) -> AgentResult:
        if self._error and not self._last_word:
            return failures.failure(self._error)
        result = super().result(status)
        if result.kind == "finished" and not self._said and self._last_message:
            with suppress(OSError):
                return result._replace(text=plain(self._last_message.read_text("utf-8", "replace")).strip())
        return result

    def _event(self, event: Fields) -> Iterator[AgentEvent]:
        yield from self._start(event["thread_id"])
        kind, item = event["type"].text, event["item"]
        if kind == "item.started" and item["command"]:
            yield Activity(self._call("Shell", item))
        elif kind == "item.completed" and item["type"].text == "agent_message":
            yield from self._say(item["text"].text)
        elif kind == "item.completed":
            yield from output(item["aggregated_output"].text)
        elif kind == "error":
            # It may yet reconnect.
            self._error = event.message
            yield from output(self._error)
        elif kind == "turn.failed":
            yield self._end(failures.failure(event["error"].message or self._error))
        elif kind == "turn.completed":
            usage = event["usage"]
            yield from self._count(Usage(None, usage.count("input_tokens"), usage.count("output_tokens")))
            yield self._end(AgentResult("finished", self._said))
