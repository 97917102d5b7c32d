"""Claude Code's hooks: an event comes on stdin, and the answer, if there is one, goes to stdout."""

import json
import os
import sys

from coordinator.cli.session import say
from coordinator.compat.claude_queue import turns
from coordinator.compat.claude_queue.events import Event, Reply, block
from coordinator.compat.claude_queue.options import Options, take_common_options
from coordinator.compat.claude_queue.scope import Scope, in_a_fleet
from datalayer import JetpackError
from datalayer.engine import location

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


def command(scope: Scope, event: Event) -> Reply:
    from coordinator.compat.claude_queue import slash  # Imported late, to keep the stop hook fast.

    return slash.command(scope, event)


HOOKS = {"stop": turns.stop, "command": command, "session-start": turns.session_start, "session-end": turns.session_end}


def main(arguments: list[str]) -> int:
    """Never exits with 2, which to Claude Code means "do not stop"."""
    options: Options = {}
    name = " ".join(take_common_options(arguments, options))
    if not name or options.keys() & {"-h", "--help"}:
        sys.stdout.write(HELP)
        return 0
    if name not in HOOKS:
        say(f"jetpack: {name!r} is not a hook. See: jetpack hook --help")
        return 1
    try:
        event = json.load(sys.stdin.buffer)
        if location.is_sandboxed():
            return 0
        project = os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd")
        scope = Scope(project, db=options.get("--db"), org=options.get("--org"), session_id=event.get("session_id"))
        if in_a_fleet() and name != "command":  # An agent of `jetpack run` must not take the user's messages.
            return 0
        reply = HOOKS[name](scope, event)
    except Exception as error:
        cause = error if isinstance(error, JetpackError) else repr(error)
        say(f"jetpack: hook {name}: {cause}")
        # The user typed this command, so show them the failure.
        reply = block(f"claude-queue: {cause}") if name == "command" else None
    if reply:
        print(json.dumps(reply, separators=(",", ":")))
    return 0
