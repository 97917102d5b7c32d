"""The plugin's slash commands. They run in a hook, where their text arrives unaltered by a shell or a model."""

from typing import Any

from coordinator.cli.session import printable
from coordinator.compat.claude_queue.commands import answer
from coordinator.compat.claude_queue.events import Event, Reply, block
from coordinator.compat.claude_queue.scope import Scope, open_queue
from datalayer import Invalid


def command(scope: Scope, event: Event) -> Reply:
    name = event.get("command_name")
    text = event.get("command_args") or ""
    if name not in ("queue:add", "queue:list", "queue:manage"):
        return None
    with open_queue(scope) as backlog:
        if name == "queue:add":
            if not text.strip():
                raise Invalid("add requires a message: /queue:add MESSAGE")
            message = backlog.messages.add(text)
            # Do not block the prompt: the queue starts draining when its turn ends.
            return _expansion(additionalContext=f"The message is queued as {message.id}.")
        # Block the prompt, so that no turn runs and looking at the queue does not start draining it.
        verb, *words = _list_command(text.split()) if name == "queue:list" else _manage_command(text.split())
        shown = printable(answer(backlog, verb, words).text.rstrip()) or "Nothing is pending."
        return block(shown) | _expansion(suppressOriginalPrompt=True)


def _expansion(**output: Any) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": "UserPromptExpansion", **output}}


def _list_command(words: list[str]) -> list[str]:
    if not words:
        return ["list"]
    return words if words in (["peek"], ["sessions"]) else ["show", *words]


def _manage_command(words: list[str]) -> list[str]:
    if not words or words[0] not in ("retry", "remove", "clear", "doctor", "sessions", "adopt"):
        raise Invalid("manage takes one of: retry ID, remove ID, clear --yes, sessions, adopt, doctor")
    return words
