"""How a job runs `jetpack`. A sandbox may forbid it both the store and sockets, so the runner acts for it.

The job's `jetpack` leaves its arguments in a mailbox. The runner runs the same command outside the sandbox, if it is
one that the job is allowed, and leaves the output there. Of the job it takes only those words and a text: no folder, no
variable and no path. `cli/in_job.py` is the command line's part, on both sides.
"""

import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Self

from coordinator.agents import mailbox
from coordinator.agents.mailbox import MAILBOX, MOST_BYTES, Reply, Request
from coordinator.secrets.masking import mask
from datalayer import Refused
from datalayer.engine.location import THROUGH_RUN
from datalayer.model import validation

if TYPE_CHECKING:  # Each `jetpack` of a job imports this file.
    from coordinator.processes.shell import Shell

JOB = "JETPACK_JOB"
RELAYED = "JETPACK_RELAYED"
READING = ("show", "list", "search", "log", "tree", "status", "why", "graph", "forecast", "report", "diff")
ALLOWED = ("done", "ask", "fail", "split", "add", "note", *READING)
FOR_SCRIPTS = (*ALLOWED, "start", "touch", "peek")
# These act on nothing but the tasks of one organisation. Any other starts programs, opens files or sees the whole
# store, so the runner never runs it for a job, whatever `--allow` says.
RELAYABLE = (
    *FOR_SCRIPTS,
    *("edit", "retry", "drop", "reap", "reject", "next", "claim", "release", "agent", "project"),
)
TOOL_CALL = "mcp"
"""The command that answers one call of an MCP tool. Each job has it, since the tools have rules of their own."""
# These take another task, or are a person's to decide.
WITHHELD = ("next", "claim", "run", "stop", "approve", "reject", "retry", "deliver", "follow", "plan")
PERSONS_FLAGS = {"force": "--force", "and_next": "--next", "now": "--now"}
# A run waits for a task that is put off, so a job must not be able to put its own off for the night.
WAITS = ("backoff", "delay")
LONGEST_WAIT = timedelta(minutes=5)
ASSIGNMENT = "assignment.json"
MOST_SECONDS = 300
LOOK_SECONDS = 0.05


def without_login(store: str) -> str:
    if "://" not in store:
        return store
    return re.sub(r"(?is)(?<=://).*@|(password|token|jwt)=[^&]*", "", store)


class Assignment(NamedTuple):
    """What `jetpack` knows of the job that started it."""

    task: str
    token: str | None
    """None for a job that only reads, such as a reviewer or a check."""
    plan: str | None
    store: str
    org: str
    commands: Sequence[str]
    """The commands that the job is allowed."""

    @classmethod
    def current(cls, store: str, org: str) -> Self | None:
        """None outside a job, and for any store but the run's, such as one that the job's tests made."""
        if not os.environ.get(JOB):  # Gemini gives its MCP servers an empty one.
            return None
        with suppress(OSError):
            found = cls(**json.loads(Path(os.environ[JOB], ASSIGNMENT).read_text()))
            if without_login(store) in (found.store, THROUGH_RUN) and org == found.org:
                return found
        return None

    def is_relayed(self, command: str) -> bool:
        return command in self.commands and command in RELAYABLE

    def require_own(self, task_id: str) -> None:
        if validation.item_id(task_id) != self.task:
            raise Refused(f"a job reports only on its own task, which is {self.task}")

    def narrow(self, command: str, options: dict[str, Any]) -> dict[str, Any]:
        """The options that a command runs with in a job. Raises `Refused` for what a job may not do."""
        flags = [flag for name, flag in PERSONS_FLAGS.items() if options.get(name)]
        if self.token is None and command not in (*self.commands, TOOL_CALL):
            raise Refused(f"jetpack {command} is not for a setup, a check, a reviewer or a planner, which only read")
        if flags or (command in WITHHELD and command not in self.commands):
            raise Refused(
                f"{' '.join(['jetpack', command, *flags])} is not for a job. Finish {self.task}, and end your turn"
            )
        options = options | {name: min(options[name], LONGEST_WAIT) for name in WAITS if options.get(name)}
        if "agent" in options and command in (*ALLOWED, TOOL_CALL):  # It does not write in another's name.
            options = options | {"agent": None}
        if "token" in options:
            self.require_own(options["id"])
            return options | {"token": self.token}
        if command == "add":
            return options | {"parent": options["parent"] or self.plan, "follows": options["follows"] or self.task}
        return options


def send(arguments: Sequence[str], text: str) -> Reply:
    """The job's side: have the runner run this command line, with `text` as its input."""
    return mailbox.send(Path(os.environ[JOB], MAILBOX), Request(arguments, text))


class Relay:
    """The runner's side."""

    def __init__(self, folder: Path, assignment: Assignment, jetpack: Path, environment: Mapping[str, str]) -> None:
        self.folder = folder
        self.mailbox = folder / MAILBOX
        self.assignment = assignment._replace(store=without_login(assignment.store))  # The job reads it.
        self.variables = {JOB: str(folder)}
        self._jetpack = jetpack
        self._environment = {**environment, **self.variables, "JETPACK_DB": assignment.store, RELAYED: "1"}
        # Commands run where the run was started. In the job's folder, git would obey the job's settings.
        self._working_folder = Path.cwd()
        self._answering: threading.Thread | None = None

    def open(self) -> None:
        self.mailbox.mkdir(exist_ok=True)
        (self.folder / ASSIGNMENT).write_text(json.dumps(self.assignment._asdict()))

    def connected(self, shell: "Shell") -> "Shell":
        """The same shell, whose `jetpack` comes here."""
        shell = shell._replace(environment={**shell.environment, **self.variables})
        return shell.reading(self.folder).writing(self.mailbox)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Opens the mailbox, and answers requests until the block ends."""
        ended = threading.Event()

        def serve() -> None:
            while not ended.wait(LOOK_SECONDS):
                self.answer_requests()

        self.open()
        server = threading.Thread(target=serve, daemon=True)
        server.start()
        try:
            yield
        finally:
            ended.set()
            server.join()

    def answer_requests(self) -> None:
        """Returns at once. They are answered one at a time, so a job cannot flood the machine."""
        if self._answering and self._answering.is_alive():
            return
        if mailbox.has_requests(self.mailbox):
            self._answering = threading.Thread(target=self._answer_all, daemon=True)
            self._answering.start()

    def _answer_all(self) -> None:
        with suppress(OSError):  # The attempt has ended.
            mailbox.answer_all(self.mailbox, self._answer)

    def _answer(self, request: Request) -> Reply:
        command = request.arguments[0]
        if command != TOOL_CALL and not self.assignment.is_relayed(command):
            return Reply(1, "", "jetpack: the run does not run this command for a job\n")
        try:
            with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
                done = subprocess.run(
                    [self._jetpack, *map(mask, request.arguments)],
                    cwd=self._working_folder,
                    env=self._environment,
                    input=mask(request.text).encode(),
                    stdout=output,
                    stderr=errors,
                    timeout=MOST_SECONDS,
                    start_new_session=True,
                )
                if output.tell() > MOST_BYTES:
                    return Reply(1, "", f"jetpack: the answer is over {MOST_BYTES // 2**20} MB. Ask for less\n")
                return Reply(done.returncode, _written(output), _written(errors))
        except subprocess.TimeoutExpired:
            return Reply(1, "", f"jetpack: the run stopped this command after {MOST_SECONDS} s\n")
        except OSError as error:
            return Reply(1, "", f"jetpack: the run cannot run this command: {error.strerror}\n")


def _written(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), MOST_BYTES, 0).decode(errors="replace")
