"""How to start the coding agents that we know, and how to read their own account of what happened.

None of these switches an agent's permission checks off. Users who want that add the agent's flag themselves.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

PROMPT = "Do the task in the brief on standard input, in the current directory. End with a summary of what you did."
# Words of a preset's command that stand for something about the attempt.
FOLDER, LAST_MESSAGE, BRIEF = "{folder}", "{last message}", "{brief}"

Event = dict[str, Any]


class Account(NamedTuple):
    failed: bool
    text: str


class Preset(NamedTuple):
    opening: tuple[str, ...]
    closing: tuple[str, ...]
    """The user's own arguments go between the two."""
    read: Callable[[list[Event]], Account | None]


def _result_event(events: list[Event]) -> Account | None:
    """`subtype` says "success" even after an error, so `is_error` decides."""
    for event in reversed(events):
        if event.get("type") == "result" or "is_error" in event:
            failed = bool(event.get("is_error")) or str(event.get("subtype")).startswith("error")
            return Account(failed, _message(event.get("result") or event.get("errors") or event.get("subtype")))
    return None


def _codex(events: list[Event]) -> Account | None:
    """An error that a completed turn follows, such as a reconnection, was not the end."""
    said = [event["item"] for event in events if isinstance(event.get("item"), dict)]
    last = next((item.get("text") for item in reversed(said) if item.get("type") == "agent_message"), None)
    for event in reversed(events):
        if event.get("type") in ("turn.failed", "error"):
            return Account(True, _message(event.get("error") or event))
        if event.get("type") == "turn.completed":
            break
    return Account(False, _message(last))


def _gemini(events: list[Event]) -> Account | None:
    for event in reversed(events):
        if "response" in event or "error" in event:
            return Account(bool(event.get("error")), _message(event.get("error") or event.get("response")))
    return None


def _message(value: Any) -> str:
    return str(value.get("message", value) if isinstance(value, dict) else value or "")


PRESETS = {
    "claude": Preset(
        ("claude", "-p", PROMPT, "--output-format", "json", "--permission-mode", "acceptEdits",
         "--permission-prompts", "none"),
        (),
        _result_event,
    ),
    "codex": Preset(
        ("codex", "exec", "-s", "workspace-write", "-C", FOLDER, "--json", "-o", LAST_MESSAGE), ("-",), _codex
    ),
    "gemini": Preset(
        ("gemini", "-p", PROMPT, "--approval-mode", "auto_edit", "--skip-trust", "-o", "json"), (), _gemini
    ),
    "cursor": Preset(("agent", "-p", "--trust", "--output-format", "json"), (BRIEF,), _result_event),
}  # fmt: skip


def events_in(output: str) -> Iterator[Event]:
    """The JSON objects that begin a line, whatever else was printed around them."""
    decoder = json.JSONDecoder()
    for start in re.finditer(r"^(?:\{|\[\{)", output, re.MULTILINE):
        try:
            value = decoder.raw_decode(output, start.start())[0]
        except (ValueError, RecursionError):
            continue
        yield from (event for event in (value if isinstance(value, list) else [value]) if isinstance(event, dict))
