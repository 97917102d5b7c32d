"""Codex. It may run any command, within one sandbox: ours, or else its own."""

import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import tomlkit

from coordinator.agents import failures
from coordinator.agents.adapter import AgentCommand, Invocation, Releases
from coordinator.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.agents.fields import Fields, plain
from coordinator.agents.stream import StreamAdapter, is_given, output, shortened
from coordinator.agents.user_settings import cloud, read_toml, under
from coordinator.sandbox.home import UsersHome
from coordinator.sandbox.needs import Needs
from datalayer.model.records import Usage

RESET = re.compile(r"try again at (?:(\w{3}) (\d\d?)\w\w, (\d{4}) )?(\d\d?):(\d\d) ([AP])M", re.I)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# It unpacks its own skills beside the user's, so that folder cannot be a link.
SKILLS = (".codex/skills/[!.]*", ".agents/skills")
SHELL = re.compile(r"\S*sh -l?c (.*)", re.DOTALL)


class Codex(StreamAdapter):
    program = "codex"
    needs = Needs(
        reads=(*under(".codex", "*.toml", "*.md", "hooks.json", "rules", "agents", "plugins"), *SKILLS),
        keeps=(".codex/sessions/",),
        logins=under(".codex", "auth.json", ".credentials.json"),
        variables=("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
    )
    relies_on_sandbox = True
    releases = Releases("Codex", (0, 59, 0), "npm install -g @openai/codex")
    reports = covers_session = frozenset({"input_tokens", "output_tokens"})

    def __init__(self) -> None:
        super().__init__()
        self._last_message: Path | None = None
        self._error = ""

    def further_needs(self, home: UsersHome, environment: Mapping[str, str], arguments: Sequence[str]) -> Needs:
        files = [read_toml(path) for _, path in home.find([".codex/*.toml"])]
        typed = " ".join(arguments)
        tables = [*files, *(profile for file in files for profile in file["profiles"])]
        chosen = {table["model_provider"].text for table in tables}
        chosen |= set(re.findall(r"""model_provider ?= ?["']?([\w-]+)""", typed))
        keys = re.findall(r"""env_key ?= ?["']?(\w+)""", typed)
        for provider in (file["model_providers"][name] for file in files for name in chosen):
            keys += [key.text for key in (provider["env_key"], *provider["env_http_headers"])]
        needs = Needs(variables=tuple(keys))
        return needs.plus(cloud("aws", environment)) if "amazon-bedrock" in chosen else needs

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        own = invocation.arguments
        settings = _environment_settings(invocation) | _server_settings(invocation)
        arguments = ["exec", "-C", self._folder]
        mode = "read-only" if invocation.read_only else "workspace-write"
        if invocation.sandbox:
            # Its own sandbox cannot start inside most of ours, and lacks the network and caches for installs.
            mode = "danger-full-access"
        else:
            self._last_message = invocation.private / "last-message"
            self._last_message.unlink(missing_ok=True)
            arguments += ["-o", str(self._last_message)]
        if not is_given(own, "-s", "--sandbox"):
            arguments += ["-s", mode]
        if not is_given(own, "--skip-git-repo-check"):
            arguments.append("--skip-git-repo-check")
        if not invocation.read_only:
            for folder in invocation.writable:
                arguments += ["--add-dir", str(folder)]
        for key, value in settings.items():
            arguments += ["-c", f"{key}={tomlkit.item(value).as_string()}"]
        # --json follows the user's arguments, so that an option of theirs with several values cannot swallow the rest.
        arguments += [*own, "--json"]
        if invocation.session:
            arguments += ["resume", invocation.session]
        return AgentCommand([*arguments, "-"])

    def result(self, status: int) -> AgentResult:
        if self._error and not self._last_word:
            return _failure(self._error)
        result = super().result(status)
        if result.kind == "finished" and not self._said and self._last_message:
            with suppress(OSError):
                written = plain(self._last_message.read_text("utf-8", "replace")).strip()
                return result._replace(text=written or result.text)
        return result

    def _event(self, event: Fields) -> Iterator[AgentEvent]:
        yield from self._start(event["thread_id"])
        kind = event["type"].text
        if kind in ("item.started", "item.completed"):
            self._error = ""
            yield from self._item(event["item"], kind == "item.completed")
        elif kind == "error":  # It may yet reconnect.
            self._error = event.message
            yield from output(self._error)
        elif kind == "turn.failed":
            yield self._end(_failure(event["error"].message or self._error))
        elif kind == "turn.completed":
            usage = event["usage"]
            yield from self._count(Usage(None, usage.count("input_tokens"), usage.count("output_tokens")))
            yield self._end(AgentResult("finished", self._said))

    def _item(self, item: Fields, is_complete: bool) -> Iterator[AgentEvent]:
        if not is_complete:
            yield from map(Activity, self._summary(item))
        elif item["type"].text == "agent_message":
            yield from self._say(item["text"].text)
        elif item["status"].text == "declined" or "approval" in item["error"].message:
            yield from map(ToolRefused, self._summary(item))
        else:
            said = item["aggregated_output"].text or item["result"]["content"].message or item["error"].message
            yield from output(said or item["message"].text)

    def _summary(self, item: Fields) -> Iterator[str]:
        kind = item["type"].text
        if kind == "command_execution":
            yield shortened(f"Shell: {_unwrapped(item['command'].text)}")
        elif kind == "file_change":
            yield shortened("Edit: " + ", ".join(self._relative(change["path"].text) for change in item["changes"]))
        elif kind == "mcp_tool_call":
            yield self._call(f"{item['server'].text}.{item['tool'].text}", item["arguments"])
        elif kind == "web_search":
            yield self._call("Search", item)


def _environment_settings(invocation: Invocation) -> dict[str, Any]:
    """A login shell would reset PATH, and the user's policy may drop variables."""
    settings: dict[str, Any] = {"allow_login_shell": False}
    for name, value in invocation.environment.items():
        # Anyone on the machine can read a command line, so a store's secret stays off it.
        is_secret = name == "JETPACK_DB_TOKEN" or (name == "JETPACK_DB" and re.search(r"@|\?|password", value))
        if re.fullmatch(r"PATH|JETPACK_\w+", name) and not is_secret and value.isprintable():
            settings[f"shell_environment_policy.set.{name}"] = value
    return settings


def _server_settings(invocation: Invocation) -> dict[str, Any]:
    """Lets Codex use jetpack's MCP server, if the user has configured it. Codex refuses settings for an unknown one."""
    environment = invocation.environment
    server = read_toml(invocation.users_home.path(".codex/config.toml"))["mcp_servers"]["jetpack"]
    is_off = server["enabled"].value is False or is_given(invocation.arguments, "--ignore-user-config")
    if is_off or not shutil.which(server["command"].text, path=environment.get("PATH")):
        return {}
    names = {name.text for name in server["env_vars"]} | {name for name in environment if name.startswith("JETPACK_")}
    # Without `required`, the first turn begins before the tools are there.
    settings = {"env_vars": sorted(names - {""}), "required": True, "default_tools_approval_mode": "approve"}
    return {f"mcp_servers.jetpack.{key}": value for key, value in settings.items()}


def _unwrapped(command: str) -> str:
    with suppress(ValueError):
        if wrapped := SHELL.fullmatch(shortened(command)):
            return " ".join(shlex.split(wrapped[1]))
    return command


def _failure(text: str) -> AgentResult:
    """Codex rewords its service's errors, and often leaves out their status."""
    failure = failures.failure(text, resets_at=_reset(text))
    return failure._replace(from_service=failure.kind == "error")


def _reset(text: str) -> datetime | None:
    """Codex gives local time, with no date if it is today. It drops the seconds, so this is the minute's end."""
    if found := RESET.search(text):
        month, day, year, hour, minute, half = found.groups()
        with suppress(ValueError, OverflowError):
            date = datetime(int(year), MONTHS.index(month.lower()) + 1, int(day)) if month else datetime.now()
            hour_of_day = int(hour) % 12
            if half.upper() == "P":
                hour_of_day += 12
            start = datetime(date.year, date.month, date.day, hour_of_day, int(minute))
            return start.astimezone() + timedelta(minutes=1)
    return None
