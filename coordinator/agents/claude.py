"""Claude Code."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from math import inf
from typing import Any

from coordinator.agents import failures
from coordinator.agents.adapter import AgentCommand, Invocation, Releases
from coordinator.agents.allowed import simple_commands
from coordinator.agents.events import Activity, AgentEvent, AgentResult, ToolRefused
from coordinator.agents.fields import Fields
from coordinator.agents.stream import PROMPT, StreamAdapter, output
from coordinator.agents.user_settings import cloud, is_on, read_json, under
from coordinator.sandbox.home import UsersHome
from coordinator.sandbox.needs import Needs
from datalayer.model.records import Usage

INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")
BRACKETS = re.compile(r"[()`]")
MODEL_INPUT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
CLOUDS = {"BEDROCK": "aws", "MANTLE": "aws", "ANTHROPIC_AWS": "aws", "VERTEX": "google", "FOUNDRY": "azure"}
CAP = "--max-budget-usd"
"""It counts from each start, although the cost that is reported after a resume is the whole session's."""


class Claude(StreamAdapter):
    program = "claude"
    needs = Needs(
        reads=(
            *under(".claude", "*.md", "*.sh", "*.py", "settings.json", "rules", "agents", "commands", "hooks"),
            *under(".claude", "plugins", "skills", "output-styles"),
        ),
        keeps=(".claude/projects/",),
        copies=(".claude.json",),
        logins=(".claude/.credentials.json",),
        variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_*"),
    )
    releases = Releases("Claude Code", (2, 1, 259), "claude update")
    reports = frozenset(Usage._fields)
    covers_session = frozenset({"cost_usd"})

    def __init__(self) -> None:
        super().__init__()
        self._settled = Usage()
        """The tokens up to its last result. Work in the background can lead to another."""
        self._messages: dict[str, Usage] = {}
        self._streaming = ""
        self._calls: dict[str, str] = {}
        self._refused: set[str] = set()
        self._resets_at: datetime | None = None

    @classmethod
    def own_cap(cls, arguments: Sequence[str]) -> float:
        return _without_cap(arguments)[1]

    def further_needs(self, home: UsersHome, environment: Mapping[str, str], arguments: Sequence[str]) -> Needs:
        set_there = read_json(home.path(".claude/settings.json"))["env"]
        needs = Needs()
        for service, name in CLOUDS.items():
            switch = f"CLAUDE_CODE_USE_{service}"
            if is_on(environment.get(switch)) or is_on(set_there[switch].value):
                keys = (f"ANTHROPIC_{service.removeprefix('ANTHROPIC_')}_*",)
                needs = needs.plus(cloud(name, environment)).plus(Needs(variables=keys))
        return needs

    def command(self, invocation: Invocation) -> AgentCommand:
        self._folder = str(invocation.folder)
        commands = simple_commands(invocation.allowed)
        rules = [f"Bash({command}:*)" for command in commands if not BRACKETS.search(command)]
        # --allowedTools cuts a rule at a bracket, and a substitution is allowed only by a rule for its whole line.
        exact = [f"Bash({_escaped(line)})" for line in (*invocation.allowed, *commands) if BRACKETS.search(line)]
        exact += [f"Bash({_escaped(command)} *)" for command in commands if BRACKETS.search(command)]
        if invocation.may_run_anything:
            rules, exact = ["Bash"], []
        arguments = ["-p", PROMPT, "--allowedTools", "mcp__jetpack", *rules]
        if invocation.read_only:
            arguments += ["--disallowedTools", *EDITING_TOOLS]
        settings: dict[str, Any] = {"permissions": {"allow": exact}} if exact else {}
        if invocation.sandbox:  # Its own cannot start inside most of ours, and would stop installs.
            settings["sandbox"] = {"enabled": False}
        if settings:
            arguments += ["--settings", json.dumps(settings)]
        for folder in invocation.writable:
            arguments += ["--add-dir", str(folder)]
        if invocation.session:
            arguments += ["--resume", invocation.session]
        arguments += ["--output-format", "stream-json", "--verbose", "--include-partial-messages"]
        # Accepting edits also allows commands such as `sed -i` and `rm`.
        mode = "dontAsk" if invocation.read_only else "acceptEdits"
        arguments += ["--permission-mode", mode, "--permission-prompts", "none"]
        if invocation.most_dollars is None:
            return AgentCommand([*arguments, *invocation.arguments])
        others, _ = _without_cap(invocation.arguments)
        cap = f"{invocation.most_dollars:.6f}".rstrip("0").rstrip(".")
        return AgentCommand([*arguments, CAP, cap, *others])

    def _event(self, event: Fields) -> Iterator[AgentEvent]:
        yield from self._start(event["session_id"])
        kind = event["type"].text
        if kind == "assistant":
            yield from self._message(event)
        elif kind == "stream_event":
            # Only the end of a streamed message has its true count of output tokens.
            self._streaming = event["event"]["message"]["id"].text or self._streaming
            yield from self._count_message(self._streaming, event["event"]["usage"])
        elif kind == "user":
            for block in event["message"]["content"]:
                yield from output(block["content"].message)
        elif kind == "system":
            yield from self._system(event)
        elif kind == "rate_limit_event":
            limit = event["rate_limit_info"]
            self._resets_at = failures.at(limit["resetsAt"].number) if limit["status"].text == "rejected" else None
        elif kind == "result" or "is_error" in event:
            yield from self._finish(event)

    def _message(self, event: Fields) -> Iterator[AgentEvent]:
        message = event["message"]
        if event["error"] or message["model"].text == "<synthetic>":
            return  # The program's own error, which its result repeats.
        for block in message["content"]:
            if block["type"].text == "tool_use":
                call = self._call(block["name"].text, block["input"])
                self._calls[block["id"].text] = call
                yield Activity(call)
            else:
                yield from self._say(block["text"].text)
        yield from self._count_message(message["id"].text, message["usage"])

    def _count_message(self, id: str, usage: Fields) -> Iterator[AgentEvent]:
        """A message comes as several events, each with its usage so far."""
        if usage:
            pairs = zip(self._messages.get(id, Usage()), _tokens(usage), strict=True)
            most: list[Any] = [max((count for count in pair if count is not None), default=None) for pair in pairs]
            self._messages[id] = Usage(*most)
            yield from self._count(Usage.total([self._settled, *self._messages.values()]))

    def _system(self, event: Fields) -> Iterator[AgentEvent]:
        subtype = event["subtype"].text
        if subtype == "permission_denied":
            yield from self._refuse(event)
        elif subtype == "api_retry":
            yield from output(f"Trying again after an error: {event['error'].text}")
        else:
            yield from output(event["content"].text)

    def _refuse(self, denial: Fields) -> Iterator[AgentEvent]:
        call = self._calls.get(denial["tool_use_id"].text) or self._call(denial["tool_name"].text, denial["tool_input"])
        if call not in self._refused:
            self._refused.add(call)
            yield ToolRefused(call)

    def _finish(self, event: Fields) -> Iterator[AgentEvent]:
        for denial in event["permission_denials"]:
            yield from self._refuse(denial)
        # These include its subagents, which `usage` leaves out.
        models = event["model_usage_since_last_result"]
        counts = [Usage(None, model.count(*MODEL_INPUT_TOKENS), model.count("outputTokens")) for model in models]
        counts = counts or [_tokens(event["usage"])]
        if not Usage.total(counts).tokens:
            counts = list(self._messages.values())
        self._settled = Usage.total([self._settled, *counts])
        self._messages.clear()
        yield from self._count(self._settled._replace(cost_usd=event["total_cost_usd"].dollars))
        yield self._end(self._verdict(event))

    def _verdict(self, event: Fields) -> AgentResult:
        subtype = event["subtype"].text
        error = event["api_error"].text
        text = event["result"].text or event["errors"].message
        # `subtype` says "success" even after an error.
        if not event["is_error"] and not subtype.startswith("error"):
            return AgentResult("finished", text or self._said)
        text = text or subtype
        if subtype == "error_max_turns":
            return AgentResult("cap", text)
        if subtype == "error_max_budget_usd":
            return AgentResult("spent", text)
        if event["terminal_reason"].text == "prompt_too_long":
            return AgentResult("context", text)
        if error == "usage_limit_reached":
            return AgentResult("limit", text, self._resets_at)
        if error == "no_credential":
            return AgentResult("login", text)
        failure = failures.failure(text, event["api_error_status"].number, self._resets_at)
        if failure.kind == "error" and (error or event["terminal_reason"].text == "api_error"):
            return failure._replace(from_service=True)
        return failure


def _without_cap(arguments: Sequence[str]) -> tuple[list[str], float]:
    """The other arguments, and the cap. The last one counts, and one that is no sum is left for Claude to refuse."""
    others = []
    cap = inf
    words = iter(arguments)
    for word in words:
        if word.partition("=")[0] != CAP:
            others.append(word)
            continue
        value = word.partition("=")[2] if "=" in word else next(words, "")
        dollars = _positive(value)
        if dollars:
            cap = dollars
        else:
            others += [CAP, value]
    return others, cap


def _positive(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if number > 0 else None


def _escaped(command: str) -> str:
    return re.sub(r"[\\()*]", r"\\\g<0>", command)


def _tokens(usage: Fields) -> Usage:
    return Usage(None, usage.count(*INPUT_TOKENS), usage.count("output_tokens"))
