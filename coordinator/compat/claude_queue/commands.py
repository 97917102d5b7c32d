"""claude-queue's commands, with its outputs."""

import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from coordinator.cli.session import printable
from coordinator.compat.claude_queue.scope import SessionQueue, identify
from coordinator.compat.streams import read_exactly
from coordinator.render.json import task_json
from datalayer import Invalid, StoreError
from datalayer.compat.claude_queue import ID, Message

VERSION = "0.2.0"
PREVIEW_LENGTH = 88


class Answer(NamedTuple):
    text: str
    data: Any


def answer(backlog: SessionQueue, name: str, words: list[str]) -> Answer:
    if name not in COMMANDS:
        raise Invalid(f"unknown command: {name} (run 'claude-queue help')")
    return COMMANDS[name](backlog, words)


def _id(command: str, words: list[str]) -> str:
    if len(words) != 1:
        raise Invalid(f"{command} requires one message ID")
    if not re.fullmatch(ID, words[0]):
        raise Invalid(f"invalid message ID: {words[0]}")
    return words[0]


def _json(message: Message) -> dict[str, Any]:
    return task_json(message.task) | {"messageId": message.id}


def _answer_with(message: Message | None, text: Callable[[Message], str]) -> Answer:
    return Answer(text(message), _json(message)) if message else Answer("", None)


def _lines(*lines: str) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def _state(message: Message) -> str:
    """A message is "waiting" if it was given a dependency, a start time or a question outside claude-queue."""
    task = message.task
    if task.held:
        return "active"
    return "pending" if task.status == "ready" and task.assignee != "human" else "waiting"


def _rows(messages: list[Message]) -> list[str]:
    def row(message: Message) -> str:
        preview = re.sub("[\n\r\t]", " ", message.text[:PREVIEW_LENGTH])
        return f"{_state(message):<7} {message.id}  {preview}"

    return [row(message) for message in sorted(messages, key=_state)]


def _tally(messages: list[Message]) -> list[str]:
    states = [_state(message) for message in messages]
    return [f"{state.title()}: {states.count(state)}" for state in ("pending", "active")]


def _scope(backlog: SessionQueue) -> str:
    return f"Scope: session ({backlog.session}) + shared" if backlog.session else "Scope: shared"


def _store_location(backlog: SessionQueue) -> str:
    return backlog.store if "://" in backlog.store else os.path.dirname(backlog.store)


def add(backlog: SessionQueue, words: list[str]) -> Answer:
    if words[:1] == ["--stdin"]:
        if words[1:]:
            raise Invalid("add --stdin does not accept more arguments")
        text = read_exactly("message")
        if not text:
            raise Invalid("message cannot be empty")
    else:
        if words[:1] == ["--"]:
            words = words[1:]
        if not words:
            raise Invalid("add requires a message or --stdin")
        text = " ".join(words) + "\n"
    message = backlog.messages.add(text)
    return Answer(f"{message.id}\n", _json(message))


def list_(backlog: SessionQueue, words: list[str]) -> Answer:
    messages = backlog.messages.all()
    head = (f"Queue: {identify(backlog.folder)[1]}", _scope(backlog), "  ".join(_tally(messages)))
    return Answer(_lines(*head, *_rows(messages)), list(map(_json, messages)))


def count(backlog: SessionQueue, words: list[str]) -> Answer:
    pending = backlog.messages.count()
    return Answer(f"{pending}\n", pending)


def peek(backlog: SessionQueue, words: list[str]) -> Answer:
    return _answer_with(backlog.messages.peek(), lambda message: message.text)


def claim(backlog: SessionQueue, words: list[str]) -> Answer:
    return _answer_with(backlog.messages.claim(), lambda message: f"{message.id}\n")


def show(backlog: SessionQueue, words: list[str]) -> Answer:
    return _answer_with(backlog.messages.get(_id("show", words)), lambda message: message.text)


def done(backlog: SessionQueue, words: list[str]) -> Answer:
    return _answer_with(backlog.messages.complete(_id("done", words)), lambda message: f"completed {message.id}\n")


def retry(backlog: SessionQueue, words: list[str]) -> Answer:
    return _answer_with(backlog.messages.retry(_id("retry", words)), lambda message: f"requeued {message.id}\n")


def remove(backlog: SessionQueue, words: list[str]) -> Answer:
    return _answer_with(backlog.messages.remove(_id("remove", words))[0], lambda message: f"removed {message.id}\n")


def clear(backlog: SessionQueue, words: list[str]) -> Answer:
    if words != ["--yes"]:
        raise Invalid("clear is destructive; confirm with: clear --yes")
    messages = backlog.messages.remove(None)
    return Answer(f"cleared {len(messages)} message(s)\n", list(map(_json, messages)))


def sessions(backlog: SessionQueue, words: list[str]) -> Answer:
    by_session: dict[str | None, list[Message]] = {}
    for message in backlog.messages.of_other_sessions():
        by_session.setdefault(message.task.owner, []).append(message)
    lines, data = [], []
    for session, messages in by_session.items():
        ended = all(message.left for message in messages)
        heading = f"Session: {session} (ended)" if ended else f"Session: {session}"
        lines += [heading, *_rows(messages)]
        data.append({"session": session, "ended": ended, "messages": list(map(_json, messages))})
    return Answer(_lines(*lines or ["No other session has messages."]), data)


def adopt(backlog: SessionQueue, words: list[str]) -> Answer:
    messages = backlog.messages.adopt([word for word in words if word != "--force"], force="--force" in words)
    return Answer(f"adopted {len(messages)} message(s)\n", list(map(_json, messages)))


def path(backlog: SessionQueue, words: list[str]) -> Answer:
    return Answer(f"{_store_location(backlog)}\n", _store_location(backlog))


def doctor(backlog: SessionQueue, words: list[str]) -> Answer:
    identity, top = identify(backlog.folder)
    if os.path.exists(backlog.store) and not all(
        os.access(one, os.W_OK) for one in (backlog.store, _store_location(backlog))
    ):
        raise StoreError("queue directory is not writable")
    facts = [f"Project: {top}", f"Identity: {identity}", _scope(backlog), f"Queue: {_store_location(backlog)}"]
    facts += [*_tally(backlog.messages.all()), "Status: OK"]
    pairs = (fact.split(": ", 1) for fact in facts)
    data = {name.lower(): int(value) if value.isdecimal() else value for name, value in pairs}
    return Answer(_lines(f"claude-queue {VERSION}", *facts), data)


COMMANDS = {
    command.__name__.rstrip("_"): command
    for command in (add, list_, count, peek, claim, show, done, retry, remove, clear, sessions, adopt, path, doctor)
}
