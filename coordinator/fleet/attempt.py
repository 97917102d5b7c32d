"""One attempt at one task: prepare, run the job, check and merge its work, and report."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from coordinator.fleet.agents import presets
from coordinator.fleet.git.worktrees import BranchUnusable, GitError, Repository, Worktree
from coordinator.fleet.processes import Ended, Launcher, Stopped, Watchdog
from coordinator.fleet.settings import Crew, Settings
from coordinator.fleet.workspace import Workspace, attempt_name
from coordinator.service.operations import Service
from datalayer import Claim, Refused, Task
from datalayer.model import validation

TRY_LATER = 75  # EX_TEMPFAIL
CANNOT_START = (126, 127)  # What the shell answers.
AT_ONCE_SECONDS = 10
RESULT_BYTES = 4000
ACCOUNT_BYTES = 2**21
ARGUMENT_BYTES = 120_000
NO_CHANGE = "[changed no files]"
KEPT = "Its work is on the branch"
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
    repository: Repository | None
    environment: dict[str, str]


class Outcome(NamedTuple):
    kind: Literal["completed", "failed", "postponed", "stopped", "broken", "overtaken"]
    """Of these, "broken" means that no task could succeed, and "overtaken" that the claim was ended by someone else."""
    detail: str = ""
    at_once: bool = False
    """A command failed too quickly to have tried, so the fault may not be the task's."""


class Execution:
    def __init__(self, shared: Shared, crew: Crew, claim: Claim) -> None:
        self.crew, self.claim, self.task = crew, claim, claim.task
        self.started, self.renewed = time.monotonic(), time.time()
        self.phase = "starting"
        timeout = shared.settings.timeout
        self.launcher = Launcher(shared.watchdog, timeout.total_seconds() if timeout else None)
        self._shared, self._jetpack, self._settings = shared, shared.jetpack, shared.settings
        self._folder = shared.workspace.open_attempt(claim, shared.settings.branch)
        self.log = shared.workspace.logs / f"{self._folder.name}.log"
        self._worktree = Worktree(shared.repository, self._folder) if shared.repository else None
        self._brief = self._folder / "brief.md"
        self._cwd = Path.cwd()

    def run(self) -> tuple[Outcome, Task]:
        """Returns what happened, and the task as it then is."""
        try:
            with self.log.open("a+b", buffering=0) as log:
                outcome = self._work(log)
        except Stopped:
            outcome = Outcome("stopped")
        except Refused:
            outcome = Outcome("overtaken")
        except GitError as error:
            outcome = Outcome("failed", str(error), at_once=True)
        except (OSError, BranchUnusable) as error:
            outcome = Outcome("broken", f"cannot go on with {self.crew.name}: {error}")
        self.phase = "finishing"
        with suppress(GitError):
            if self._worktree and self._worktree.close() and outcome.kind == "failed":
                outcome = outcome._replace(detail=f"{outcome.detail}\n\n{KEPT} {self._worktree.branch}.")
        try:
            reported = outcome, self._report(outcome)
        except Refused:
            reported = Outcome("overtaken"), self._jetpack.data.tasks.get(self.task.id)
        shutil.rmtree(self._folder, ignore_errors=True)
        return reported

    def _report(self, outcome: Outcome) -> Task:
        text = re.sub(validation.NOT_TEXT, "\ufffd", outcome.detail)
        if outcome.kind == "completed":
            return self._jetpack.complete(self.claim, text)
        if outcome.kind == "failed":
            return self._jetpack.fail(self.claim, text, self._settings.backoff)
        return self._jetpack.release(self.claim, self._settings.pause if outcome.kind == "postponed" else None)

    def _work(self, log: BinaryIO) -> Outcome:
        self._jetpack.start(self.claim, log=str(self.log))
        if self._settings.attempts is not None:
            self._jetpack.data.tasks.update(self.task.id, max_attempts=self._settings.attempts or None)
        if result := self._merged_earlier():
            return Outcome("completed", result)
        self._brief.write_text(self.claim.brief + self._earlier_work() + INSTRUCTIONS.format(id=self.task.id), "utf-8")
        if self._worktree:
            self._cwd = self._worktree.create()
            if self._settings.setup and (failure := self._check("setup", self._settings.setup, log)):
                return failure
            self._worktree.hand_over()
        outcome = self._job(log)
        if outcome.kind != "completed":
            return outcome
        # What the agent said with its own `done` is a better result than the end of its output.
        result = self._jetpack.renew(self.claim).result or outcome.detail
        return self._merge(self._worktree, result, log) if self._worktree else self._verified(result, log)

    def _merged_earlier(self) -> str | None:
        """A runner may have died between moving the branch and completing the task."""
        if not self._shared.repository:
            return None
        earlier: list[str] = []
        for event in self._jetpack.data.events.list(self.task.id):
            if event.kind == "completed":
                earlier.clear()
            elif event.kind == "claimed" and event.time != self.task.claimed_at:
                earlier.append(attempt_name(self.task.id, event.time))
        if not earlier:
            return None
        with self._shared.repository.merging():
            return self._shared.repository.merged_result(earlier)

    def _earlier_work(self) -> str:
        branches = self._shared.repository.kept_branches(self.task.id)[-5:] if self._shared.repository else []
        return f"\n# Earlier work\n\nThese branches were not merged: {', '.join(branches)}\n" if branches else ""

    def _execute(self, phase: str, command: list[str], log: BinaryIO) -> tuple[Ended, int]:
        """Also returns where in the log its output begins."""
        self.phase = phase
        own = {
            "JETPACK_TASK_ID": self.task.id,
            "JETPACK_TOKEN": self.claim.token,
            "JETPACK_AGENT": str(self.task.assigned_agent),
            "JETPACK_BRIEF_FILE": str(self._brief),
            "PWD": str(self._cwd),
        }
        start = os.fstat(log.fileno()).st_size
        stdin = self._brief if phase == "working" else Path(os.devnull)
        return self.launcher.run(command, self._cwd, self._shared.environment | own, stdin, log), start

    def _job(self, log: BinaryIO) -> Outcome:
        command, preset, last_message = list(self.crew.command), self.crew.preset, self._folder / "last-message"
        if preset:
            brief = self._brief.read_bytes()[:ARGUMENT_BYTES].decode(errors="ignore")
            meanings = {presets.FOLDER: str(self._cwd), presets.LAST_MESSAGE: str(last_message), presets.BRIEF: brief}
            command = [meanings.get(word, word) for word in command]
        ended, start = self._execute("working", command, log)
        account = preset.read(list(presets.events_in(_end_of(log, start, ACCOUNT_BYTES)))) if preset else None
        said = account.text[-RESULT_BYTES:].strip() if account else ""
        if not said and last_message.exists():
            with last_message.open("rb") as file:
                said = _end_of(file, 0, RESULT_BYTES)
        said = said or _end_of(log, start, RESULT_BYTES)
        if ended.status == TRY_LATER and not ended.timed_out:
            return Outcome("postponed", said)
        if problem := self._problem(ended) or (account and account.failed and "reported an error"):
            at_once = ended.seconds < AT_ONCE_SECONDS and not ended.timed_out
            return Outcome("failed", f"The job {problem}.\n\n{said}".strip(), at_once)
        return Outcome("completed", said or "(no output)")

    def _problem(self, ended: Ended) -> str | None:
        if ended.timed_out and self._settings.timeout:
            return f"timed out after {self._settings.timeout.total_seconds():g} s"
        if ended.status < 0:
            return f"was killed by signal {-ended.status}"
        return f"exited with status {ended.status}" if ended.status else None

    def _check(self, phase: str, command: str, log: BinaryIO) -> Outcome | None:
        """Run a command of the user's own through the shell. Returns the failure, if it fails."""
        log.write(b"\n--- " + os.fsencode(f"{phase}: {command}") + b"\n")
        ended, start = self._execute(phase, ["/bin/sh", "-c", command], log)
        if problem := self._problem(ended):
            detail = f"The {phase} command `{command}` {problem}.\n\n{_end_of(log, start, RESULT_BYTES)}"
            return Outcome("failed", detail.strip(), at_once=phase == "setup" or ended.status in CANNOT_START)
        return None

    def _verified(self, result: str, log: BinaryIO) -> Outcome:
        failure = self._check("verify", self._settings.verify, log) if self._settings.verify else None
        return failure or Outcome("completed", result)

    def _merge(self, worktree: Worktree, result: str, log: BinaryIO) -> Outcome:
        repository = self._shared.repository
        assert repository
        self.phase, subject = "merging", f"{self.task.id}: {self.task.title[:200]}"
        worktree.commit(subject)
        if not worktree.changed_anything():
            return self._verified(f"{NO_CHANGE} {result[:RESULT_BYTES]}", log)
        with repository.merging():
            self.launcher.raise_if_stopped()
            tip = repository.tip()
            merged, conflicts = worktree.merge_into(
                tip, f"Merge {subject}", re.sub(validation.NOT_TEXT, "\ufffd", result)
            )
            if conflicts:
                return Outcome(
                    "failed", f"Its changes conflict with {repository.branch} in: {', '.join(conflicts[:100])}"
                )
            outcome = self._verified(result, log)
            if outcome.kind == "completed":
                self._jetpack.renew(self.claim)  # Work whose claim was lost must not reach the branch.
                repository.advance(tip, merged)
        return outcome


def _end_of(file: BinaryIO, start: int, most: int) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), most, max(start, size - most)).decode(errors="replace").strip()
