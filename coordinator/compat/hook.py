"""Claude Code's hooks: an event comes on stdin, and the answer, if there is one, goes to stdout."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from typing import Any

from coordinator.compat.queue.scope import Backlog, Scope, open_backlog
from datalayer import Invalid, JetpackError
from datalayer.messages import LEASE

Event = dict[str, Any]
Reply = dict[str, Any] | None

MOST_PER_TURN = 25
MOST_COUNTED = 1000
HELP = """\
Usage: jetpack hook EVENT [--db PATH|URL] [--org NAME]

  Answer a Claude Code hook, whose JSON comes on standard input. The queue
  plugin calls these. A fault never holds up the session.

Events:
  stop           When a turn ends, go on with the queued messages.
  command        Carry out /queue:add, /queue:list and /queue:manage.
  session-start  Tell of messages that ended sessions have left.
  session-end    Let other sessions adopt this one's messages.

Example:
  echo '{"session_id": "1234"}' | jetpack hook stop
"""
DRAIN = """\
The queue has {count} pending message(s) from the user. Your turn is over, so take up to {most} of them now, in order:
1. Run `{queue} claim`. It prints an id. If it prints nothing, the queue is empty.
2. Run `{queue} show ID`, and do what the message asks.
3. Only if that succeeded, run `{queue} done ID`, and go back to 1.
If you are blocked or it fails, run `{queue} retry ID`, tell the user why, and stop."""
GO_ON = """\
{opening} the plan has ready tasks. Take them one at a time, up to {most} items in all:
1. Run `jetpack next{options}`. It prints a task. If it exits with 3, stop.
2. Do the task, then run `jetpack done ID{holder} -r "what you did"`, and go back to 1.
If you are blocked, run `jetpack ask ID{holder} -r "your question"`, tell the user, and stop."""


def main(arguments: list[str]) -> int:
    """Never exits with 2, which to Claude Code means "do not stop"."""
    if not arguments or {"-h", "--help"} & set(arguments):
        sys.stdout.write(HELP)
        return 0
    name, options = _read(arguments)
    if name not in HOOKS:
        print(f"jetpack: {name!r} is not a hook. See: jetpack hook --help", file=sys.stderr)
        return 1
    try:
        event = json.load(sys.stdin.buffer)
        project = os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd")
        scope = Scope(project, db=options.get("--db"), org=options.get("--org"), session_id=event.get("session_id"))
        reply = HOOKS[name](scope, event)
    except Exception as error:
        cause = error if isinstance(error, JetpackError) else repr(error)
        print(f"jetpack: hook {name}: {cause}", file=sys.stderr)
        # Someone who has typed a command must hear that it failed.
        reply = _block(f"claude-queue: {cause}") if name == "command" else None
    if reply:
        print(json.dumps(reply, separators=(",", ":")))
    return 0


def _read(arguments: list[str]) -> tuple[str, dict[str, str]]:
    words, options = [], {}
    rest = iter(arguments)
    for word in rest:
        option, _, value = word.partition("=")
        if option in ("--db", "--org"):
            options[option] = value or next(rest, "")
        elif word != "--json":
            words.append(word)
    return " ".join(words), options


def _block(reason: str) -> dict[str, Any]:
    return {"decision": "block", "reason": reason}


def _in_a_fleet() -> bool:
    return bool(os.environ.get("JETPACK_TASK_ID"))


def stop(scope: Scope, event: Event) -> Reply:
    if _in_a_fleet():
        return None
    with open_backlog(scope) as backlog:
        working = backlog.messages.is_working()
        if working and event.get("background_tasks"):
            return None  # The work goes on when they report.
        # A turn that only left its own message unfinished has probably ended on a question.
        pending = not event.get("stop_hook_active") and backlog.messages.count(MOST_COUNTED)
        if working:
            backlog.messages.end_turn()
            pending = pending and backlog.messages.count(MOST_COUNTED)
        steps = [_drain(backlog, scope, event, pending)] if pending else []
        if pending or not (event.get("stop_hook_active") or working):
            steps += _go_on(backlog, scope, "When the queue is empty, go on:" if pending else "Your turn is over, and")
    return _block("\n\n".join(steps)) if steps else None


def _store_options(scope: Scope) -> list[str]:
    return [word for name, value in (("--db", scope.db), ("--org", scope.org)) if value for word in (name, value)]


def _drain(backlog: Backlog, scope: Scope, event: Event, pending: int) -> str:
    """The agent's shell is not told the project, and may have left it."""
    away = os.path.realpath(event.get("cwd") or backlog.folder) != str(backlog.folder)
    queue = shlex.join(["jetpack", "queue", *["--project", str(backlog.folder)] * away, *_store_options(scope)])
    return DRAIN.format(
        count=f"at least {pending}" if pending == MOST_COUNTED else pending, most=MOST_PER_TURN, queue=queue
    )


def _go_on(backlog: Backlog, scope: Scope, opening: str) -> list[str]:
    setting = os.environ.get("JETPACK_QUEUE_PLAN", "").strip()
    plan = None if setting.lower() == "any" else setting
    try:
        if not (setting and backlog.jetpack.peek(backlog.caller.agent, plan=plan)):
            return []
    except JetpackError as error:  # A wrong setting must not keep the messages back.
        print(f"jetpack: JETPACK_QUEUE_PLAN: {error}", file=sys.stderr)
        return []
    holder = " " + shlex.join(["--agent", backlog.caller.agent, *_store_options(scope)])
    options = f"{holder} --lease {LEASE.seconds // 3600}h" + (f" --plan {shlex.quote(plan)}" if plan else "")
    return [GO_ON.format(opening=opening, most=MOST_PER_TURN, options=options, holder=holder)]


def command(scope: Scope, event: Event) -> Reply:
    """Only here does the text of a slash command arrive untouched by any shell or model."""
    name, text = event.get("command_name"), event.get("command_args") or ""
    if name not in ("queue:add", "queue:list", "queue:manage"):
        return None
    with open_backlog(scope) as backlog:
        if name == "queue:add":
            if not text.strip():
                raise Invalid("add requires a message: /queue:add MESSAGE")
            # The turn goes ahead, because it is the end of a turn that starts the queue.
            return _expansion(additionalContext=f"The message is queued as {backlog.messages.add(text).id}.")
        # These are answered without a turn, so that looking at the queue does not start it.
        from coordinator.cli.session import printable
        from coordinator.compat.queue.commands import answer

        verb, *words = _listing(text.split()) if name == "queue:list" else _managing(text.split())
        shown = printable(answer(backlog, verb, words).text.rstrip()) or "Nothing is pending."
        return _block(shown) | _expansion(suppressOriginalPrompt=True)


def _expansion(**output: Any) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": "UserPromptExpansion", **output}}


def _listing(words: list[str]) -> list[str]:
    return words if words in (["peek"], ["sessions"]) else ["show", *words] if words else ["list"]


def _managing(words: list[str]) -> list[str]:
    if not words or words[0] not in ("retry", "remove", "clear", "doctor", "sessions", "adopt"):
        raise Invalid("manage takes one of: retry ID, remove ID, clear --yes, sessions, adopt, doctor")
    return words


def session_start(scope: Scope, event: Event) -> Reply:
    if _in_a_fleet() or event.get("source") == "compact":  # Compacting happens in the middle of a turn.
        return None
    with open_backlog(scope) as backlog:
        backlog.messages.mark_session(ended=False)
        left = backlog.messages.count_left()
    advice = "See them with /queue:list sessions, and take them with /queue:manage adopt"
    return {"systemMessage": f"Ended sessions have left {left} queued message(s). {advice}"} if left else None


def session_end(scope: Scope, event: Event) -> Reply:
    with open_backlog(scope) as backlog:
        backlog.messages.mark_session(ended=True)
    return None


HOOKS: dict[str, Callable[[Scope, Event], Reply]] = {
    "stop": stop,
    "command": command,
    "session-start": session_start,
    "session-end": session_end,
}
