"""opencode, versions 1 and 2. Their streams differ only in how they give errors."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from coordinator.agents import failures, opencode_needs, opencode_rules
from coordinator.agents.adapter import AgentCommand, Invocation, Releases, Version
from coordinator.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.agents.fields import Fields
from coordinator.agents.opencode_login import LentTable, UsersTable
from coordinator.agents.stream import StreamAdapter, is_given, output
from coordinator.sandbox.enclosure import Enclosure
from coordinator.sandbox.home import UsersHome
from coordinator.sandbox.logins import Login
from coordinator.sandbox.needs import Needs
from datalayer.model.records import Usage

# --auto answers its questions with yes, and leaves what is forbidden so. This is the oldest that it was seen in.
KNOWS_AUTO = (1, 19, 5)
LOGGED_ERROR = re.compile(r'message="stream error" .* small=false .*?error\.error="(?:AI_\w+: )?((?:\\.|[^"\\])*)"')
LOGGED_SESSION = re.compile(r" session\.id=(\w+)")
REFUSALS = ("The user has specified a rule", "The user rejected permission", "Permission denied: ", "Blocked by ")


class Opencode(StreamAdapter):
    program = "opencode"
    needs = opencode_needs.NEEDS
    releases = Releases("opencode", (1, 0, 0), "npm install -g @opencode/cli@2", last_major=2)
    reports = frozenset(Usage._fields)

    def __init__(self) -> None:
        super().__init__()
        self._steps: dict[str, Usage] = {}
        self._trouble: AgentResult | None = None
        """An error that it is still trying to recover from."""
        self._has_overflowed = False
        self._failed_at = -1.0

    def further_needs(self, home: UsersHome, environment: Mapping[str, str], arguments: Sequence[str]) -> Needs:
        return opencode_needs.by_settings(home, environment, arguments)

    def further_logins(
        self, sandbox: Enclosure, environment: Mapping[str, str], version: Version | None
    ) -> list[Login]:
        if _major(version) < 2:
            return []
        users = sandbox.sandbox.users_home.path(opencode_needs.DATA) / (environment.get("OPENCODE_DB") or "opencode.db")
        return [Login(UsersTable(users), LentTable(_database(sandbox, version), users))]

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        own = invocation.arguments
        arguments = ["run", "--format", "json"]
        if _major(invocation.version) >= 2:
            # Its background service would have neither our rules nor the job's variables, and is outside the sandbox.
            arguments.append("--standalone")
            variables = opencode_rules.for_version_2(invocation)
        else:
            arguments.append("--print-logs")
            if not is_given(own, "--log-level"):
                arguments += ["--log-level", "ERROR"]
            variables = opencode_rules.for_version_1(invocation)
        if invocation.may_run_anything and (invocation.version or ()) >= KNOWS_AUTO and not is_given(own, "--auto"):
            arguments.append("--auto")
        if invocation.sandbox:
            variables["OPENCODE_DB"] = str(_database(invocation.sandbox, invocation.version))
        if invocation.session:
            arguments += ["--session", invocation.session]
        return AgentCommand([*arguments, *own], variables)

    def result(self, status: int) -> AgentResult:
        if status and self._trouble and not self._last_word:
            return self._trouble
        if status == 1 and self._has_overflowed and self._last_word:
            status = 0  # It exits with 1 after its context overflows, even if it recovered.
        return super().result(status)

    def _notice(self, line: str) -> Iterator[AgentEvent]:
        if not line.startswith("timestamp="):
            yield from super()._notice(line)
        elif logged := LOGGED_ERROR.search(line[: failures.READ_CHARACTERS]):
            # It waits out a limit by itself, for hours if told to, and only its log says so.
            self._trouble = failures.failure(logged[1])
            if session := LOGGED_SESSION.search(line):
                yield from self._start(Fields(session[1]))
            yield from output(f"The provider says: {logged[1]}")
        else:
            yield from super()._notice(line.partition(" stack=")[0])

    def _event(self, event: Fields) -> Iterator[AgentEvent]:
        yield from self._start(event["sessionID"])
        kind = event["type"].text
        part = event["part"]
        if kind == "step_start":
            # Version 2 may print the start of a step after the error that ended it.
            if (event["timestamp"].number or 0) > self._failed_at:
                self._trouble = self._last_word = None
        elif kind == "text" and part["synthetic"]:
            # What looked like its final reply was a summary of its context, and it carries on from that.
            self._last_word = None
            yield Activity("Shortened its context")
        elif kind == "text":
            yield from self._say(part["text"].text)
        elif kind == "tool_use":
            yield from self._tool(part["tool"].text, part["state"])
        elif kind == "step_finish":
            yield from self._finish_step(part)
        elif kind == "error" and "type" in event["error"]:
            self._failed_at = event["timestamp"].number or 0
            yield from self._error_of_version_2(event["error"])
        elif kind == "error":
            yield from self._error(event["error"]["name"].text, event["error"]["data"])

    def _tool(self, name: str, state: Fields) -> Iterator[AgentEvent]:
        call = self._call(name, state["input"])
        yield Activity(call)
        if state["error"].text.startswith(REFUSALS):
            yield ToolRefused(call)
        else:
            yield from output(state["output"].text or state["error"].text)

    def _finish_step(self, part: Fields) -> Iterator[AgentEvent]:
        tokens = part["tokens"]
        fresh = Usage(part["cost"].dollars, tokens.count("input"), tokens.count("output", "reasoning"))
        self._steps[part["id"].text] = Usage.total([fresh, Usage(None, tokens["cache"].count("read", "write"))])
        total = Usage.total(self._steps.values())
        # It gives a cost of 0 for a model whose price it does not know.
        yield from self._count(total._replace(cost_usd=total.cost_usd or None))
        if part["reason"].text == "stop":
            yield self._end(AgentResult("finished", self._said))

    def _error_of_version_2(self, error: Fields) -> Iterator[AgentEvent]:
        kind = error["type"].text
        text = error.message or kind
        if kind == "provider.auth":
            yield self._end(AgentResult("login", text))
        elif kind.startswith("provider."):
            yield self._end(failures.failure(text, error["status"].number))
        else:  # Its own trouble, as when it is stopped and loses its server.
            yield from super()._notice(text)

    def _error(self, name: str, data: Fields) -> Iterator[AgentEvent]:
        text = data.message or name
        if name == "ContextOverflowError":
            self._has_overflowed = True
            self._trouble = AgentResult("context", text)
        elif name == "ProviderAuthError":
            yield self._end(AgentResult("login", text))
        else:
            delay = data["responseHeaders"]["retry-after"].text
            resets_at = failures.after(int(delay)) if re.fullmatch(r"[0-9]{1,9}", delay) else None
            yield self._end(failures.failure(text, data["statusCode"].number, resets_at))


def _major(version: Version | None) -> int:
    return version[0] if version else 1


def _database(sandbox: Enclosure, version: Version | None) -> Path:
    """Where it keeps its sessions between attempts."""
    return sandbox.caches.resolve() / f"sessions-{_major(version)}.db"
