"""claude-queue's commands, with its outputs and exit codes."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from coordinator.cli.session import print_json, printable, say
from coordinator.compat.queue.scope import Backlog, Scope, identify, open_backlog
from coordinator.wire import task_json
from datalayer import Invalid, JetpackError, StoreError, fields
from datalayer.messages import ID, Message

VERSION = "0.2.0"
PREVIEW_LENGTH = 88
VALUED = {"--project": "a directory", "--state-dir": "a directory", "--db": "a path or a URL", "--org": "a name"}
HELP = """\
Usage: jetpack queue [OPTIONS] COMMAND

  A backlog of messages that Claude Code takes up when its turn ends. These
  are the commands of claude-queue, and they also answer to that name.

Commands:
  add WORDS...        Queue a message, and print its id.
  add --stdin         The same, with the exact text of standard input.
  list                Show the active and the pending messages.
  count               Print how many are pending.
  peek                Print the first pending message.
  claim               Make it active, and print its id.
  show ID             Print a message.
  done ID             Complete an active message.
  retry ID            Put an active message back in its place.
  remove ID           Drop a message.
  clear --yes         Drop all that list shows.
  sessions            Show the messages of other sessions.
  adopt [SESSION|ID]  Take those over. Default: all that ended sessions left.
                      An active one needs --force.
  path                Print where the store is.
  doctor              Show the project, the scope and the store.

Options:
  --project DIR       Default: CLAUDE_PROJECT_DIR, else this folder.
  --shared            Act as a plain terminal does, even inside a session.
  --state-dir DIR     Keep the queue apart, in a store in this folder.
  --db PATH|URL       The store. Default: JETPACK_DB, else the repository's.
  --org NAME          The organisation.
  --json              Print JSON.
  -V, --version       Print the version of claude-queue that this follows.
  -h, --help          Show this help.

Example:
  jetpack queue add Run the tests and fix what fails
"""


class Answer(NamedTuple):
    text: str
    data: Any


def run(arguments: list[str]) -> int:
    words = list(arguments)
    options: dict[str, str] = {}
    try:
        _take_options(words, options)
        name = words.pop(0) if words else "help"
        if name != "add":  # There, everything is the message.
            words = _without_jetpacks_options(words, options)
        if name == "help" or options.keys() & {"--help", "-h", "--version", "-V"}:
            sys.stdout.write(f"{VERSION}\n" if options.keys() & {"--version", "-V"} else HELP)
            return 0
        project, state_dir, db, org = map(options.get, VALUED)
        with open_backlog(Scope(project, state_dir, db, org, shared="--shared" in options)) as backlog:
            text, data = answer(backlog, name, words)
    except JetpackError as error:
        if "--json" in options:
            print_json({"error": {"code": error.code, "message": str(error)}})
        say(f"claude-queue: {error}")
        return 1
    if "--json" in options:
        print_json(data)
    else:
        sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    return 0


def answer(backlog: Backlog, name: str, words: list[str]) -> Answer:
    if name not in COMMANDS:
        raise Invalid(f"unknown command: {name} (run 'claude-queue help')")
    return COMMANDS[name](backlog, words)


def _take_options(words: list[str], options: dict[str, str]) -> None:
    while words and words[0].startswith("-") and words[0] != "--":
        _take_option(words, options)
    if words[:1] == ["--"]:
        del words[0]


def _take_option(words: list[str], options: dict[str, str]) -> None:
    word = words.pop(0)
    option, joined, value = word.partition("=")
    if option in VALUED:
        if not (joined or words):
            raise Invalid(f"{option} requires {VALUED[option]}")
        options[option] = value if joined else words.pop(0)
    elif word in ("--shared", "--json", "--help", "-h", "--version", "-V"):
        options[word] = ""
    else:
        raise Invalid(f"unknown global option: {word}")


def _without_jetpacks_options(words: list[str], options: dict[str, str]) -> list[str]:
    """As in jetpack's other commands, these may come last."""
    rest = []
    while words:
        if words[0].partition("=")[0] in ("--json", "--db", "--org", "--help", "-h"):
            _take_option(words, options)
        else:
            rest.append(words.pop(0))
    return rest


def _id(command: str, words: list[str]) -> str:
    if len(words) != 1:
        raise Invalid(f"{command} requires one message ID")
    if not re.fullmatch(ID, words[0]):
        raise Invalid(f"invalid message ID: {words[0]}")
    return words[0]


def _json(message: Message) -> dict[str, Any]:
    return task_json(message.task) | {"messageId": message.id}


def _about(message: Message | None, text: Callable[[Message], str]) -> Answer:
    return Answer(text(message), _json(message)) if message else Answer("", None)


def _lines(*lines: str) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def _state(message: Message) -> str:
    """A message waits if it was given a dependency, a time or a question through another front."""
    task = message.task
    return "active" if task.held else "pending" if task.status == "ready" and task.assignee != "human" else "waiting"


def _rows(messages: list[Message]) -> list[str]:
    def row(message: Message) -> str:
        preview = re.sub("[\n\r\t]", " ", message.task.description[:PREVIEW_LENGTH])
        return f"{_state(message):<7} {message.id}  {preview}"

    return [row(message) for message in sorted(messages, key=_state)]


def _tally(messages: list[Message]) -> list[str]:
    states = [_state(message) for message in messages]
    return [f"{state.title()}: {states.count(state)}" for state in ("pending", "active")]


def _scope(backlog: Backlog) -> str:
    return f"Scope: session ({backlog.session}) + shared" if backlog.session else "Scope: shared"


def _place(backlog: Backlog) -> str:
    return backlog.store if "://" in backlog.store else os.path.dirname(backlog.store)


def add(backlog: Backlog, words: list[str]) -> Answer:
    if words[:1] == ["--stdin"]:
        if words[1:]:
            raise Invalid("add --stdin does not accept more arguments")
        text = sys.stdin.buffer.read(fields.MAX_TEXT_BYTES + 1)
        if len(text) > fields.MAX_TEXT_BYTES:
            raise Invalid("the message is over the limit of 1 MB. Put it in a file and name the file")
        if not text:
            raise Invalid("message cannot be empty")
        message = backlog.messages.add(text.decode(errors="surrogateescape"))
    elif words := words[words[:1] == ["--"] :]:
        message = backlog.messages.add(" ".join(words) + "\n")
    else:
        raise Invalid("add requires a message or --stdin")
    return Answer(f"{message.id}\n", _json(message))


def list_(backlog: Backlog, words: list[str]) -> Answer:
    messages = backlog.messages.all()
    head = (f"Queue: {identify(backlog.folder)[1]}", _scope(backlog), "  ".join(_tally(messages)))
    return Answer(_lines(*head, *_rows(messages)), list(map(_json, messages)))


def count(backlog: Backlog, words: list[str]) -> Answer:
    pending = backlog.messages.count()
    return Answer(f"{pending}\n", pending)


def peek(backlog: Backlog, words: list[str]) -> Answer:
    return _about(backlog.messages.peek(), lambda message: message.task.description)


def claim(backlog: Backlog, words: list[str]) -> Answer:
    return _about(backlog.messages.claim(), lambda message: f"{message.id}\n")


def show(backlog: Backlog, words: list[str]) -> Answer:
    return _about(backlog.messages.get(_id("show", words)), lambda message: message.task.description)


def done(backlog: Backlog, words: list[str]) -> Answer:
    return _about(backlog.messages.complete(_id("done", words)), lambda message: f"completed {message.id}\n")


def retry(backlog: Backlog, words: list[str]) -> Answer:
    return _about(backlog.messages.retry(_id("retry", words)), lambda message: f"requeued {message.id}\n")


def remove(backlog: Backlog, words: list[str]) -> Answer:
    return _about(backlog.messages.remove(_id("remove", words))[0], lambda message: f"removed {message.id}\n")


def clear(backlog: Backlog, words: list[str]) -> Answer:
    if words != ["--yes"]:
        raise Invalid("clear is destructive; confirm with: clear --yes")
    messages = backlog.messages.remove(None)
    return Answer(f"cleared {len(messages)} message(s)\n", list(map(_json, messages)))


def sessions(backlog: Backlog, words: list[str]) -> Answer:
    by_session: dict[str | None, list[Message]] = {}
    for message in backlog.messages.of_other_sessions():
        by_session.setdefault(message.task.owner, []).append(message)
    lines, data = [], []
    for session, messages in by_session.items():
        ended = all(message.left for message in messages)
        lines += [f"Session: {session}{' (ended)' * ended}", *_rows(messages)]
        data.append({"session": session, "ended": ended, "messages": list(map(_json, messages))})
    return Answer(_lines(*lines or ["No other session has messages."]), data)


def adopt(backlog: Backlog, words: list[str]) -> Answer:
    messages = backlog.messages.adopt([word for word in words if word != "--force"], force="--force" in words)
    return Answer(f"adopted {len(messages)} message(s)\n", list(map(_json, messages)))


def path(backlog: Backlog, words: list[str]) -> Answer:
    return Answer(f"{_place(backlog)}\n", _place(backlog))


def doctor(backlog: Backlog, words: list[str]) -> Answer:
    identity, top = identify(backlog.folder)
    if os.path.exists(backlog.store) and not all(os.access(one, os.W_OK) for one in (backlog.store, _place(backlog))):
        raise StoreError("queue directory is not writable")
    facts = [f"Project: {top}", f"Identity: {identity}", _scope(backlog), f"Queue: {_place(backlog)}"]
    facts += [*_tally(backlog.messages.all()), "Status: OK"]
    pairs = (fact.split(": ", 1) for fact in facts)
    data = {name.lower(): int(value) if value.isdecimal() else value for name, value in pairs}
    return Answer(_lines(f"claude-queue {VERSION}", *facts), data)


COMMANDS = {
    command.__name__.rstrip("_"): command
    for command in (add, list_, count, peek, claim, show, done, retry, remove, clear, sessions, adopt, path, doctor)
}
