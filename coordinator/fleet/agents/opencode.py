"""opencode."""

from collections.abc import Iterator

from coordinator.fleet.agents import failures
from coordinator.fleet.agents.adapter import AgentCommand, Invocation
from coordinator.fleet.agents.events import Activity, AgentEvent
from coordinator.fleet.agents.fields import Fields
from coordinator.fleet.agents.stream import StreamAdapter, output
from datalayer.model.records import Usage


class Opencode(StreamAdapter):
    program = "opencode"
    reports = frozenset(Usage._fields)

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        resume = ("--session", invocation.session) if invocation.session else ()
        return AgentCommand(["run", "--format", "json", *resume, *invocation.arguments])

    def _event(self, event: Fields) -> Iterator[AgentEvent]:
        yield from self._start(event["sessionID"])
        kind, part = event["type"].text, event["part"]
        if kind == "text":
            yield from self._say(part["text"].text)
        elif kind == "tool_use":
            yield Activity(self._call(part["tool"].text, part["state"]["input"]))
            yield from output(part["state"]["output"].text)
        elif kind == "error":
            error = event["error"]["data"]
            yield self._end(failures.failure(error.message, error["statusCode"].number))
