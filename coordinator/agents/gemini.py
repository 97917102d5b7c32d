"""Gemini CLI."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import tomlkit

from coordinator.agents import failures
from coordinator.agents.adapter import AgentCommand, Invocation, Releases
from coordinator.agents.allowed import simple_commands
from coordinator.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.agents.fields import Fields
from coordinator.agents.stream import PROMPT, StreamAdapter, is_given, output
from coordinator.agents.user_settings import cloud, is_on, named_files, read_json, under
from coordinator.sandbox.home import UsersHome
from coordinator.sandbox.needs import Needs
from datalayer.model.records import Usage

# Its exit statuses.
NO_LOGIN, TURN_CAP = 41, 53
# After a provider's error it exits with the low byte of the HTTP status.
HTTP_STATUSES = {status % 256: status for status in (401, 402, 403, 429, 500, 502, 503, 504)}
# Our rules have the lowest priority, so that the user's win. But if the user lists allowed tools, Gemini forbids all
# other commands with a priority of 290, and ours must be above that.
LOWEST, ABOVE_ALLOWED_TOOLS, HIGHEST = 1, 291, 999
EDITING_TOOLS = ("write_file", "replace")
SHELL = {"toolName": "run_shell_command", "decision": "allow"}
UNRESTRICTED = {"allowRedirection": True, "allowCommandSubstitution": True}
MINUTE = timedelta(minutes=1)
REFUSALS = ("policy_violation", "tool_not_registered")
# What may follow a command, in the JSON that a rule is matched against: plain words, then a quoted here-document.
HERE_DOCUMENT = r" [\w. =-]*<<-? ?'\w+'\\n"


class Gemini(StreamAdapter):
    program = "gemini"
    needs = Needs(
        reads=(
            *under(".gemini", "*.md", ".env", "settings.json", "trustedFolders.json", "policies", "agents", "commands"),
            *under(".gemini", "extensions", "hooks", "skills"),
            ".agents/skills",
        ),
        keeps=(".gemini/tmp/",),
        copies=under(".gemini", "google_accounts.json", "installation_id", "gemini-credentials.json"),
        logins=(".gemini/oauth_creds.json",),
        variables=("GEMINI_API_KEY", "GEMINI_API_KEY_AUTH_MECHANISM", "GEMINI_DEFAULT_AUTH_TYPE", "GOOGLE_API_KEY"),
    )
    releases = Releases("Gemini CLI", (0, 39, 1), "npm install -g @google/gemini-cli")
    reports = frozenset({"input_tokens", "output_tokens"})

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._calls: dict[str, str] = {}
        self._stopped: AgentResult | None = None
        self._report = ""
        """What it printed about the provider's error. Only this has the status and the delay."""

    def further_needs(self, home: UsersHome, environment: Mapping[str, str], arguments: Sequence[str]) -> Needs:
        settings = read_json(home.path(".gemini/settings.json"))
        needs = named_files(home, [path.text for path in settings["policyPaths"]])
        uses_vertex = settings["security"]["auth"]["selectedType"].text == "vertex-ai"
        if uses_vertex or is_on(environment.get("GOOGLE_GENAI_USE_VERTEXAI")):
            return needs.plus(cloud("google", environment))
        return needs

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        own = invocation.arguments
        policy = invocation.private / "policy.toml"
        home = invocation.users_home.path(".gemini")
        settings = [read_json(folder / "settings.json") for folder in (home, invocation.folder / ".gemini")]
        has_list = is_given(own, "--allowed-tools") or any(one["tools"]["allowed"] for one in settings)
        rules = list(_rules(invocation.allowed, ABOVE_ALLOWED_TOOLS if has_list else LOWEST))
        if invocation.may_run_anything:
            rules.append(SHELL | UNRESTRICTED | {"priority": LOWEST})
        if invocation.read_only:
            rules += [{"toolName": tool, "decision": "deny", "priority": HIGHEST} for tool in EDITING_TOOLS]
        policy.write_text(tomlkit.dumps({"rule": rules}), "utf-8", "replace")
        # Any --policy replaces the user's policies, so those are named again.
        users_policies = [path.text for one in settings for path in one["policyPaths"] if path.text]
        arguments = ["-p", PROMPT, "--policy", str(policy)]
        for path in users_policies or [str(home / "policies")]:
            arguments += ["--policy", path]
        if invocation.session:
            arguments += ["--resume", invocation.session]
        if not is_given(own, "--approval-mode", "-y", "--yolo"):
            arguments += ["--approval-mode", "default" if invocation.read_only else "auto_edit"]
        arguments += ["--skip-trust", "-o", "stream-json", *own]
        variables = _write_shim(invocation)
        if invocation.sandbox:  # Its own needs Docker, which ours hides.
            variables["GEMINI_SANDBOX"] = "false"
        return AgentCommand(arguments, variables)

    def result(self, status: int) -> AgentResult:
        result = super().result(status)
        if result.kind != "error":
            return result
        if status in (NO_LOGIN, TURN_CAP):
            return AgentResult("login" if status == NO_LOGIN else "cap", result.text)
        if self._last_word and status in HTTP_STATUSES:
            return failures.failure(result.text, HTTP_STATUSES[status])
        return result

    def _notice(self, line: str) -> Iterator[AgentEvent]:
        if line.startswith("Error when talking to Gemini API"):
            self._report = line
        elif self._report and line.startswith(" "):
            self._report = f"{self._report}\n{line}"[-failures.READ_CHARACTERS :]
        if not line.startswith("    at "):
            yield from super()._notice(line)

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
            self._report = ""
            call = self._call(event["tool_name"].text, event["parameters"])
            self._calls[event["tool_id"].text] = call
            yield Activity(call)
        elif kind == "tool_result":
            if event["error"]["type"].text in REFUSALS:
                yield ToolRefused(self._calls.get(event["tool_id"].text, "A tool"))
            yield from output(event["output"].text or event["error"].message)
        elif kind == "error":
            self._note_stop(event.message, event["severity"].text)
            yield from output(event.message)
        elif kind == "result" or (not kind and ("response" in event or "error" in event)):
            yield from self._count(_tokens(event["stats"]))
            yield self._end(self._verdict(event))

    def _note_stop(self, message: str, severity: str) -> None:
        if message.startswith("Loop detected"):
            self._stopped = AgentResult("loop", message)
        elif message.startswith("Maximum session turns"):
            self._stopped = AgentResult("cap", message)
        elif severity == "error":
            self._stopped = failures.failure(message)

    def _verdict(self, event: Fields) -> AgentResult:
        error = event["error"]
        if error["type"].text == "FatalTurnLimitedError":
            return AgentResult("cap", error.message)
        if error:
            return self._failure(error)
        if event["status"].text == "error":
            return self._stopped or AgentResult("error", self._said)
        if self._stopped and self._stopped.kind in ("loop", "cap"):  # It calls these a success.
            return self._stopped
        return AgentResult("finished", event["response"].text or self._said)

    def _failure(self, error: Fields) -> AgentResult:
        result = failures.failure(error.message, error["code"].number)
        reported = failures.failure(self._report)
        if result.kind == "error" or (result.kind == reported.kind and not result.resets_at):
            result = reported._replace(text=result.text)
        if "daily quota" in result.text and result.resets_at and result.resets_at < datetime.now(UTC) + MINUTE:
            # A delay this short refers to the per-minute quota. The daily quota would still be used up after it.
            return result._replace(resets_at=None)
        return result


def _write_shim(invocation: Invocation) -> dict[str, str]:
    """In GitHub Actions, Gemini hides the job's variables from commands, so write a `jetpack` that sets them again.

    Returns a PATH that finds it first, or nothing if it is not needed.
    """
    environment = invocation.environment
    if not environment.get("GITHUB_SHA"):
        return {}
    real = shutil.which("jetpack", path=environment.get("PATH"))
    if not real:
        return {}
    shim = invocation.private / "bin" / "jetpack"
    variables = [f"{name}={value}" for name, value in environment.items() if re.fullmatch(r"JETPACK_\w+", name)]
    shim.parent.mkdir(0o700, exist_ok=True)
    shim.write_bytes(os.fsencode(f'#!/bin/sh\nexport {shlex.join(variables)}\nexec {shlex.quote(real)} "$@"\n'))
    shim.chmod(0o700)
    return {"PATH": f"{shim.parent}{os.pathsep}{environment.get('PATH', os.defpath)}"}


def _tokens(stats: Fields) -> Usage:
    given, made, total = (stats.count(name) for name in ("input_tokens", "output_tokens", "total_tokens"))
    # Thinking is paid for as output, but shows only in the total.
    return Usage(None, given, max(made, total - given) if given and made and total else made)


def _rules(allowed: Sequence[str], priority: int) -> Iterator[dict[str, Any]]:
    yield {"mcpName": "jetpack", "toolName": "*", "decision": "allow", "priority": LOWEST}
    shell = SHELL | {"priority": priority}
    # A redirection or a substitution needs a permission of its own. Only here-documents for jetpack, and the allowed
    # lines that already contain one, are given it.
    special = shell | UNRESTRICTED | {"priority": priority + 1}
    commands = simple_commands(allowed)
    for command in commands:
        yield shell | {"commandPrefix": command}
        if re.fullmatch(r"jetpack \w+", command):
            yield special | {"commandRegex": command + HERE_DOCUMENT}
    for line in dict.fromkeys((*allowed, *commands)):
        if re.search(r"[<>`(]", line):
            yield special | {"commandPrefix": line.strip()}
