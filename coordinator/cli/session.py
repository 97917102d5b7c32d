"""A command's session: its connection to the store, its input and output, and its error reporting."""

import errno
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Self

from coordinator.render.json import to_json
from coordinator.secrets.masking import mask
from coordinator.service.operations import Service
from datalayer import Invalid, JetpackError, NotFound, Refused, Task
from datalayer.engine import location
from datalayer.model.flags import named

NOTHING_TO_CLAIM = 3
REFUSED = 4
# Control characters, and those that reverse the direction of text, could redraw the terminal or disguise a line.
UNSAFE_CHARACTERS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
JSON_CHUNK_ITEMS = 500
EMPTY = "No tasks yet. Add some with: jetpack load FILE, or: jetpack add TEXT"

_encode = json.JSONEncoder(default=to_json, ensure_ascii=False, check_circular=False).encode


def printable(text: str) -> str:
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    return re.sub(UNSAFE_CHARACTERS, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(message: str) -> None:
    print(printable(mask(message)), file=sys.stderr)


def say_in_inbox(tasks: list[Task]) -> None:
    if tasks:
        ids = named([task.id for task in tasks])
        say(f"A run queues only so much of what its agents add. In the inbox, for a person to release: {ids}")


def print_json(value: Any) -> None:
    for text in _json_pieces(value):
        sys.stdout.write(
            text if text.isascii() else re.sub(UNSAFE_CHARACTERS, lambda match: f"\\u{ord(match[0]):04x}", text)
        )
    sys.stdout.write("\n")


def _json_pieces(value: Any) -> Iterator[str]:
    """Encode JSON in pieces, so that the text of a large plan is never in memory all at once."""
    if isinstance(value, dict) and any(
        isinstance(part, list) and len(part) > JSON_CHUNK_ITEMS for part in value.values()
    ):
        for index, (key, part) in enumerate(value.items()):
            yield f"{', ' if index else '{'}{_encode(key)}: "
            yield from _json_pieces(part)
        yield "}"
    elif isinstance(value, list) and value:
        for start in range(0, len(value), JSON_CHUNK_ITEMS):
            yield (", " if start else "[") + _encode(value[start : start + JSON_CHUNK_ITEMS])[1:-1]
        yield "]"
    else:
        yield _encode(value)


class Session:
    def __init__(self, db: str | None, org: str | None, as_json: bool) -> None:
        self.as_json = as_json
        self._db = db
        self.named_org = org
        self.org = "default" if org is None else org
        self.job_task: str | None = None
        """The task whose job has called this command, on its run's store."""
        self._opened: Service | None = None

    def open(self, *, actor: str | None = None) -> Service:
        self._opened = Service.open(self._db, org=self.org, actor=actor, create=False)
        return self._opened

    def another(self) -> Service:
        """A second connection, which the caller closes."""
        return Service.open(self._db, org=self.org, create=False)

    def address(self) -> str:
        """The store's URL or absolute path, which is valid from any working directory."""
        return location.absolute(self._db or location.default_store())

    def fix_address(self) -> None:
        """Keep to this store, whatever the working directory becomes."""
        self._db = self.address()

    def use_default_store(self) -> None:
        self._db = None

    def mention_missing_store(self) -> None:
        """Warn if the store or organisation is missing.

        Both read as empty, which would hide a typo or a wrong folder.
        """
        address = self.address()
        if "://" not in address and not os.path.exists(address):
            say(f"There is no store at {address} yet.")
        elif self._opened:
            names = [org.name for org in self._opened.data.organisations.list()]
            if self.org != "default" and self.org not in names:
                say(f"There is no organisation {self.org!r}. See: jetpack org list")

    def say_none(self, message: str) -> None:
        if not self.as_json:
            self.mention_missing_store()
            say(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._opened:
            self._opened.close()

    def answer(self, data: Any, lines: Callable[[], Iterable[str]]) -> None:
        """Print `data` as JSON if that was asked for, and otherwise the lines, which must be `printable`."""
        if self.as_json:
            print_json(data)
        elif text := "\n".join(lines()):
            from typer import echo

            echo(text)

    def confirm(self, task: Task) -> None:
        self.answer(task, lambda: [printable(f"{task.id} {_state(task)}: {task.title}")])


def _state(task: Task) -> str:
    until = task.lease_until or task.not_before
    return f"{task.status} until {until:%F %T} UTC" if until else task.status


def read_text(path: str, most_mb: int = 1) -> str:
    """A file, or standard input for "-"."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            content = file.read(most_mb * 2**20 + 1)
        if len(content) > most_mb * 2**20:
            raise Invalid(f"{path} is over the limit of {most_mb:,} MB. Shorten it")
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise NotFound(f"cannot read {path}: {error.strerror}. Check the path") from None
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8") from None


class PlanProblems(Invalid):
    """A plan's errors, one per line as FILE:LINE: MESSAGE."""

    code = "invalid_plan"

    def __init__(self, file: str, problems: Iterable[tuple[int, str]]) -> None:
        self.problems = [{"line": line, "message": message} for line, message in problems]
        super().__init__("\n".join(located(file, line, message) for line, message in problems))


def located(file: str, line: int, message: str) -> str:
    name = "<stdin>" if file == "-" else file
    return f"{name}:{line}: {message}" if line else f"{name}: {message}"


@contextmanager
def exit_quietly_on_closed_pipe() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit fails again.
        sys.exit(1 if error.errno == errno.EPIPE else "jetpack: the disk is full. Make room, and try again")


def _sentence(text: str) -> str:
    text = " ".join(text.split()).removeprefix("Invalid value: ")
    return text if text.endswith((".", "?", "?)")) else f"{text}."


def report_error(error: Exception, *, as_json: bool) -> int:
    """Say what went wrong in one line, and return the exit code."""
    from typer import TyperException

    details = {"problems": error.problems} if isinstance(error, PlanProblems) else {}
    if isinstance(error, JetpackError):
        code = error.code
        status = REFUSED if isinstance(error, Refused) else 1
        message = str(error)
    elif context := getattr(error, "ctx", None):
        code, status = "usage", 2
        message = error.format_message()  # type: ignore[attr-defined]
        if message.startswith("Usage:"):  # No command was given, and the "error" is the help.
            say(message)
            return status
        message = f"{_sentence(message)} See: {context.command_path} --help"
    elif isinstance(error, TyperException):
        code, status = "usage", 2
        message = f"{_sentence(str(error))} See: jetpack --help"
    elif os.environ.get("JETPACK_DEBUG"):
        raise error
    else:
        code, status = "error", 1
        message = f"unexpected {type(error).__name__}: {error}. Run jetpack doctor; JETPACK_DEBUG=1 shows where"
    if as_json:
        print_json({"error": {"code": code, "message": mask(message), **details}})
    say(message if details else f"jetpack: {message}")
    return status
