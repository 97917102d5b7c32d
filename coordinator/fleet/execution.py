"""One attempt at one task: run its job, have the work checked, and report. `stages` does that in worktrees."""

import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from coordinator.fleet.agents import presets
from coordinator.fleet.flags import Flag
from coordinator.fleet.git.repository import BranchUnusable, GitError
from coordinator.fleet.processes import Launcher, Stopped, Watchdog
from coordinator.fleet.settings import Crew, Settings
from coordinator.fleet.shell import RESULT_BYTES, CommandResult, Shell, end_of, size_of
from coordinator.fleet.workspace import Workspace
from coordinator.service.operations import Service
from datalayer import Claim, Refused, Task
from datalayer.model import validation

TRY_LATER = 75  # EX_TEMPFAIL
CANNOT_START = (126, 127)  # What the shell answers.
AT_ONCE_SECONDS = 10
ACCOUNT_BYTES = 2**21
ARGUMENT_BYTES = 120_000
INSTRUCTIONS = """
# How to finish

Do the work in the current directory, and exit when it is done. The end of your output is kept as the result.
If you cannot finish, run one of these and then exit:

    jetpack ask {id} -r "a question for a person"
    jetpack fail {id} -r "what went wrong"
    jetpack split {id} -f subtasks.md
"""


class Shared(NamedTuple):
    """What the attempts of one run have in common."""

    jetpack: Service
    settings: Settings
    workspace: Workspace
    watchdog: Watchdog
    environment: dict[str, str]
    new_launcher: Callable[[], Launcher]
    wake: Callable[[], None]
    """Tells the runner that a worker is free."""


class Outcome(NamedTuple):
    kind: Literal["completed", "failed", "asked", "conflict", "postponed", "stopped", "broken", "overtaken"]
    """Of these, "broken" means that no task could succeed, and "overtaken" that the claim was ended by someone else."""
    detail: str = ""
    at_once: bool = False
    """A command failed too quickly to have tried, so the fault may not be the task's."""
    commit: str | None = None
    conflicts: tuple[str, ...] = ()


def failed(result: CommandResult) -> Outcome:
    return Outcome("failed", result.failure or "", result.option == "setup" or result.ended.status in CANNOT_START)


class Execution:
    """The job runs in the user's own folder, and so does the check."""

    def __init__(self, shared: Shared, crew: Crew, claim: Claim) -> None:
        self.crew, self.claim, self.task = crew, claim, claim.task
        self.started, self.renewed = time.monotonic(), time.time()
        self.phase = "prepare"
        self.needs_worker = True
        self.is_reporting = False
        self.flags: list[Flag] = []
        self.launcher = shared.new_launcher()
        self._shared, self._jetpack, self._settings = shared, shared.jetpack, shared.settings
        self._folder = shared.workspace.open_attempt(claim)
        self.name = self._folder.name
        self.log = shared.workspace.logs / f"{self.name}.log"
        self._brief = self._folder / "brief.md"
        self._variables = {
            "JETPACK_TASK_ID": self.task.id,
            "JETPACK_TOKEN": claim.token,
            "JETPACK_AGENT": str(self.task.assigned_agent),
            "JETPACK_BRIEF_FILE": str(self._brief),
        }

    def run(self) -> tuple[Outcome, Task]:
        """Returns what happened, and the task as it then is."""
        try:
            with self.log.open("a+b", buffering=0) as log:
                self._jetpack.atomically(self._start)
                outcome = self._attempt(log)
        except Stopped:
            outcome = Outcome("stopped")
        except Refused:
            outcome = Outcome("overtaken")
        except GitError as error:
            outcome = Outcome("failed", str(error), at_once=True)
        except (OSError, BranchUnusable) as error:
            outcome = Outcome("broken", f"cannot go on with {self.crew.name}: {error}")
        self.is_reporting = True
        outcome = self._concluding(outcome)
        try:
            self._jetpack.flag(self.task.id, self.flags)
            reported = outcome, self._report(outcome)
        except Refused:
            reported = Outcome("overtaken"), self._jetpack.data.tasks.get(self.task.id)
        shutil.rmtree(self._folder, ignore_errors=True)
        return reported

    def _start(self) -> None:
        self._jetpack.start(self.claim, log=str(self.log))
        self._jetpack.record_attempt(self.claim, phase=self.phase)
        if self._settings.attempts is not None:
            self.task = self._jetpack.data.tasks.update(self.task.id, max_attempts=self._settings.attempts or None)

    def _enter(self, phase: str, **values: object) -> Task:
        """Record the stage that the attempt has reached. Raises `Refused` if the claim is lost."""
        self.phase = phase
        return self._jetpack.record_attempt(self.claim, phase=phase, **values)

    def _attempt(self, log: BinaryIO) -> Outcome:
        with self._shared.workspace.slot() as slot:
            variables = self._shared.environment | self._variables | {"JETPACK_SLOT": str(slot)}
            shell = Shell(self.launcher, Path.cwd(), variables, log)
            self._write_brief("")
            outcome = self._job(shell, self.crew.command[0])
            if outcome.kind != "completed":
                return outcome
            # What the agent said with its own `done` is a better result than the end of its output.
            result = self._enter("check").result or outcome.detail
            checked = shell.run("verify", self._settings.verify) if self._settings.verify else None
            return failed(checked) if checked and checked.failure else Outcome("completed", result)

    def _concluding(self, outcome: Outcome) -> Outcome:
        return outcome

    def _write_brief(self, more: str) -> None:
        self._brief.write_text(self.claim.brief + more + INSTRUCTIONS.format(id=self.task.id), "utf-8", "replace")

    def _job(self, shell: Shell, program: str) -> Outcome:
        command, preset, last_message = (
            [program, *self.crew.command[1:]],
            self.crew.preset,
            self._folder / "last-message",
        )
        if preset:
            brief = self._brief.read_bytes()[:ARGUMENT_BYTES].decode(errors="ignore")
            meanings = {
                presets.FOLDER: str(shell.folder),
                presets.LAST_MESSAGE: str(last_message),
                presets.BRIEF: brief,
            }
            command = [meanings.get(word, word) for word in command]
        self._enter("work")
        log, start = shell.log, size_of(shell.log)
        ended = self.launcher.run(
            command, shell.folder, {**shell.environment, "PWD": str(shell.folder)}, self._brief, log
        )
        account = preset.read(list(presets.events_in(end_of(log, start, ACCOUNT_BYTES)))) if preset else None
        said = account.text[-RESULT_BYTES:].strip() if account else ""
        if not said and last_message.exists():
            with last_message.open("rb") as file:
                said = end_of(file, 0, RESULT_BYTES)
        said = said or end_of(log, start, RESULT_BYTES)
        in_time = ended.timed_out_after is None
        if ended.status == TRY_LATER and in_time:
            return Outcome("postponed", said)
        if problem := ended.problem or (account and account.failed and "reported an error"):
            return Outcome(
                "failed", f"The job {problem}.\n\n{said}".strip(), in_time and ended.seconds < AT_ONCE_SECONDS
            )
        return Outcome("completed", said or "(no output)")

    def _report(self, outcome: Outcome) -> Task:
        jetpack, text = self._jetpack, re.sub(validation.NOT_TEXT, "\ufffd", outcome.detail)
        if outcome.kind == "completed":
            return jetpack.complete_with_commit(self.claim, text, outcome.commit)
        if outcome.kind == "failed":
            return jetpack.fail(self.claim, text, self._settings.backoff)
        if outcome.kind == "asked":
            return jetpack.ask(self.claim, text)
        if outcome.kind == "postponed":
            return jetpack.release(self.claim, self._settings.pause)
        return jetpack.hand_back(self.claim, text, outcome.conflicts)
