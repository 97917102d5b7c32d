"""The hooks for the end of a turn, and for the start and end of a session."""

import os
import shlex
import sys

from coordinator.compat.claude_queue.events import Event, Reply, block
from coordinator.compat.claude_queue.scope import Scope, SessionQueue, open_queue
from datalayer import JetpackError
from datalayer.compat.claude_queue import LEASE

MAX_PER_TURN = 25
MAX_COUNTED = 1000
QUEUE_PROMPT = """\
The queue has {count} pending message(s) from the user. Your turn is over, so take up to {most} of them now, in order:
1. Run `{queue} claim`. It prints an id. If it prints nothing, the queue is empty.
2. Run `{queue} show ID`, and do what the message asks.
3. Only if that succeeded, run `{queue} done ID`, and go back to 1.
If you are blocked or it fails, run `{queue} retry ID`, tell the user why, and stop."""
PLAN_PROMPT = """\
{opening} the plan has ready tasks. Take them one at a time, up to {most} items in all:
1. Run `jetpack next{options}`. It prints a task. If it exits with 3, stop.
2. Do the task, then run `jetpack done ID{holder} -r "what you did"`, and go back to 1.
If you are blocked, run `jetpack ask ID{holder} -r "your question"`, tell the user, and stop."""


def stop(scope: Scope, event: Event) -> Reply:
    with open_queue(scope) as backlog:
        working = backlog.messages.is_working()
        if working and event.get("background_tasks"):
            return None  # The session resumes when its background tasks finish.
        # Count before `end_turn` requeues the active message. If that is the only one, the turn probably ended with a
        # question to the user, so it should not be restarted.
        pending = 0 if event.get("stop_hook_active") else backlog.messages.count(MAX_COUNTED)
        if working:
            backlog.messages.end_turn()
            if pending:
                pending = backlog.messages.count(MAX_COUNTED)
        steps = [_queue_prompt(backlog, scope, event, pending)] if pending else []
        if pending or not (event.get("stop_hook_active") or working):
            steps += _plan_prompt(
                backlog, scope, "When the queue is empty, go on:" if pending else "Your turn is over, and"
            )
    return block("\n\n".join(steps)) if steps else None


def _store_options(scope: Scope) -> list[str]:
    return [word for name, value in (("--db", scope.db), ("--org", scope.org)) if value for word in (name, value)]


def _queue_prompt(backlog: SessionQueue, scope: Scope, event: Event, pending: int) -> str:
    """The prompt to work through the queue. It names the project if the agent's shell has left that folder."""
    words = ["jetpack", "queue"]
    if os.path.realpath(event.get("cwd") or backlog.folder) != str(backlog.folder):
        words += ["--project", str(backlog.folder)]
    queue = shlex.join([*words, *_store_options(scope)])
    return QUEUE_PROMPT.format(
        count=f"at least {pending}" if pending == MAX_COUNTED else pending, most=MAX_PER_TURN, queue=queue
    )


def _plan_prompt(backlog: SessionQueue, scope: Scope, opening: str) -> list[str]:
    """The prompt to work on the plan's tasks, if JETPACK_QUEUE_PLAN is set and a task is ready."""
    setting = os.environ.get("JETPACK_QUEUE_PLAN", "").strip()
    plan = None if setting.lower() == "any" else setting
    try:
        if not (setting and backlog.jetpack.peek(backlog.caller.agent, plan=plan)):
            return []
    except JetpackError as error:  # A bad setting must not stop the queued messages.
        print(f"jetpack: JETPACK_QUEUE_PLAN: {error}", file=sys.stderr)
        return []
    holder = " " + shlex.join(["--agent", backlog.caller.agent, *_store_options(scope)])
    options = f"{holder} --lease {LEASE.total_seconds() / 3600:g}h" + (f" --plan {shlex.quote(plan)}" if plan else "")
    return [PLAN_PROMPT.format(opening=opening, most=MAX_PER_TURN, options=options, holder=holder)]


def session_start(scope: Scope, event: Event) -> Reply:
    if event.get("source") == "compact":  # Compacting happens in the middle of a turn.
        return None
    with open_queue(scope) as backlog:
        backlog.messages.mark_session(ended=False)
        left = backlog.messages.count_left()
    advice = "See them with /queue:list sessions, and take them with /queue:manage adopt"
    return {"systemMessage": f"Ended sessions have left {left} queued message(s). {advice}"} if left else None


def session_end(scope: Scope, event: Event) -> Reply:
    with open_queue(scope) as backlog:
        backlog.messages.mark_session(ended=True)
    return None
