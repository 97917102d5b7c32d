"""How a preset's agent runs `jetpack`. A sandbox may forbid it both the store and sockets, so the runner acts for it.

The agent's `jetpack` leaves its arguments in a folder that the sandbox opens. The runner runs the same command outside
the sandbox, if it is one that the agent is allowed, and leaves the output there.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from datalayer import Refused
from datalayer.model import validation

JOB, RELAYED = "JETPACK_JOB", "JETPACK_RELAYED"
READING = ("show", "list", "search", "log", "tree", "status", "why", "graph", "forecast", "report", "diff")
ALLOWED = ("done", "ask", "fail", "split", "add", "note", *READING)
# These take another task, or are a person's to decide.
WITHHELD = ("next", "claim", "run", "approve", "reject", "retry", "deliver", "plan")
PERSONS_FLAGS = {"force": "--force", "and_next": "--next", "now": "--now"}
ASSIGNMENT, MAILBOX = "assignment.json", "mailbox"
MOST_BYTES = 2**24
POLL_SECONDS = 0.02


class Assignment(NamedTuple):
    """What `jetpack` knows of the job that started it."""

    task: str
    token: str | None
    """None for an agent that only reads, such as a reviewer."""
    plan: str | None
    store: str
    org: str
    commands: Sequence[str]
    """The commands that the runner runs on the agent's behalf."""

    @classmethod
    def current(cls, store: str, org: str) -> Self | None:
        """None outside a preset's job, and for any store but the run's, such as one that the job's tests made."""
        if not os.environ.get(JOB):  # Gemini gives its MCP servers an empty one.
            return None
        with suppress(OSError):
            found = cls(**json.loads(Path(os.environ[JOB], ASSIGNMENT).read_text()))
            return found if (found.store, found.org) == (store, org) else None
        return None

    def require_own(self, task_id: str) -> None:
        if validation.item_id(task_id) != self.task:
            raise Refused(f"a job reports only on its own task, which is {self.task}")

    def narrow(self, command: str, options: dict[str, Any]) -> dict[str, Any]:
        """The options that a command runs with in a job. Raises `Refused` for what a job may not do."""
        flags = [flag for name, flag in PERSONS_FLAGS.items() if options.get(name)]
        withheld = command in WITHHELD or (self.token is None and command != "mcp")
        if flags or (withheld and command not in self.commands):
            raise Refused(
                f"{' '.join(['jetpack', command, *flags])} is not for a job. Finish {self.task}, and end your turn"
            )
        if "token" in options:
            self.require_own(options["id"])
            return options | {"token": self.token}
        if command == "add":
            return options | {"parent": options["parent"] or self.plan, "follows": options["follows"] or self.task}
        return options


def in_job(arguments: Sequence[str], options: dict[str, Any], store: str, org: str) -> dict[str, Any] | int:
    """Takes a command that was started in a job. Returns the options to run it with, or its exit status if the runner
    has run it."""
    assignment = Assignment.current(store, org)
    if not assignment:
        if RELAYED in os.environ:
            raise Refused("a job may use only the store of its run")
        return options
    narrowed = assignment.narrow(arguments[0], options)
    if arguments[0] in assignment.commands and RELAYED not in os.environ:
        return _request(arguments)
    return narrowed


def _request(arguments: Sequence[str]) -> int:
    """Have the runner run this command line. Prints what it printed, and returns its exit status."""
    mailbox = Path(os.environ[JOB], MAILBOX)
    name = os.urandom(8).hex()
    # An agent's standard input may never end, so it is read only if an option names it.
    given = b""
    if {"-", "-f-", "--file=-"} & set(arguments):
        given = sys.stdin.buffer.read(MOST_BYTES // 8)
    try:
        (mailbox / name).write_text(json.dumps([arguments, os.getcwd(), os.fsdecode(given)]))
        (mailbox / name).rename(mailbox / f"{name}.request")
    except OSError as error:
        raise Refused(f"jetpack cannot reach its run from this sandbox ({error.strerror}). Go on without it") from None
    reply = mailbox / f"{name}.reply"
    while not reply.exists():
        if not mailbox.exists():
            raise Refused("this job has ended")
        time.sleep(POLL_SECONDS)
    status, output, errors = json.loads(reply.read_text())
    reply.unlink()
    sys.stdout.write(output)
    sys.stderr.write(errors)
    return int(status)


class Relay:
    """The runner's side. The agent can write to the mailbox, so nothing in there is trusted."""

    def __init__(self, folder: Path, assignment: Assignment, jetpack: Path, environment: Mapping[str, str]) -> None:
        self.folder = folder
        self.mailbox = folder / MAILBOX
        self.assignment = assignment
        self.variables = {JOB: str(folder)}
        self._jetpack = jetpack
        self._environment = {**environment, **self.variables, RELAYED: "1"}
        self._answering: threading.Thread | None = None

    def open(self) -> None:
        self.mailbox.mkdir(exist_ok=True)
        (self.folder / ASSIGNMENT).write_text(json.dumps(self.assignment._asdict()))

    def answer_requests(self) -> None:
        """Returns at once. They are answered one at a time, so an agent cannot flood the machine."""
        if self._answering and self._answering.is_alive():
            return
        if found := list(self.mailbox.glob("*.request")):
            self._answering = threading.Thread(target=self._answer_all, args=(found,), daemon=True)
            self._answering.start()

    def _answer_all(self, requests: list[Path]) -> None:
        for file in requests:
            with suppress(OSError):
                taken = file.rename(self.folder / "request")
                answer = self._answer(taken)
                reply = self.folder / "reply"
                reply.write_text(json.dumps(answer))
                reply.rename(file.with_suffix(".reply"))

    def _answer(self, file: Path) -> tuple[int, str, str]:
        try:
            with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as opened:
                arguments, folder, given = json.loads(opened.read(MOST_BYTES))
            if arguments[0] not in self.assignment.commands:
                raise ValueError("a job may not run it")
            done = subprocess.run(
                [self._jetpack, *arguments],
                cwd=folder,
                env=self._environment,
                input=os.fsencode(given),
                capture_output=True,
                start_new_session=True,
            )
        except (OSError, ValueError, TypeError, LookupError, RecursionError) as error:
            return 1, "", f"jetpack: the runner cannot run this command: {error}\n"
        return done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
