"""One attempt at one task: run its job, have the work checked, and report. `stages` does that in worktrees."""

import re
import shutil
import threading
import time
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from coordinator.agents import relay
from coordinator.agents.agent_job import AgentJob
from coordinator.agents.jobs import Job, JobRequest
from coordinator.agents.relay import Assignment, Relay
from coordinator.checkouts.workspace import Workspace
from coordinator.git.flags import Flag, flags_for
from coordinator.git.repository import BranchUnusable, GaveUp, GitError
from coordinator.processes.launcher import Launcher, Stopped, Watchdog
from coordinator.processes.shell import Shell
from coordinator.runner.outcomes import Outcome, failed
from coordinator.runner.rests import Rests
from coordinator.runner.settings import Crew, Settings
from coordinator.service.operations import Service
from datalayer import Claim, Refused, Task
from datalayer.model import validation
from datalayer.model.records import Attempt, Usage

EDITED = Outcome("edited", "The task's text was edited meanwhile. Make the work fit the text as it is now.")
# The task is told no more than this, since neither is about the task.
INTERRUPTED = {"limited": "Its agent met a usage limit.", "no login": "Its agent had no login, or no credit."}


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
    rests: Rests
    is_winding_down: Callable[[], bool]
    """Whether the run is to start nothing more."""
    reviews: threading.Semaphore


class Execution:
    """The job runs in the user's own folder, and so does the check."""

    def __init__(self, shared: Shared, crew: Crew, claim: Claim) -> None:
        self.crew, self.claim, self.task = crew, claim, claim.task
        self.started, self.renewed = time.monotonic(), time.time()
        self.phase = "prepare"
        self.needs_worker = not self.task.pending_change
        self.is_reporting = False
        self.flags: list[Flag] = []
        self._stored_flags: set[Flag] = set()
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
        self._earlier: list[Attempt] = []
        """Newest first. Those before a completion belong to work that is done, and was asked for again."""
        self._record: Attempt | None = None
        self.job = self._agent() if crew.preset else Job(crew, self.task.id, self._settings.stall)
        self.reviewer: Job | None = None
        self._saving, self._saved = threading.Lock(), self._progress()

    @property
    def jobs(self) -> list[Job]:
        return [self.job, *filter(None, [self.reviewer])]

    @property
    def usage(self) -> Usage:
        return Usage.total(job.usage for job in self.jobs)

    def _progress(self) -> dict[str, Any]:
        return self.job.session() | self.usage._asdict() | {"activity": self.jobs[-1].activity}

    def _agent(self) -> AgentJob:
        settings, shared, task = self._settings, self._shared, self.task
        granted = [words[1] for words in map(str.split, settings.allow) if words[1:] and words[0] == "jetpack"]
        plan, store = task.parent_id and validation.root_of(task.id), shared.environment["JETPACK_DB"]
        assignment = Assignment(task.id, self.claim.token, plan, store, task.org, [*relay.ALLOWED, *granted])
        to_runner = Relay(self._folder, assignment, shared.workspace.jetpack, shared.environment | self._variables)
        return AgentJob(self.crew, settings.stall_for(self.crew), to_runner, self.log.with_suffix(".jsonl"))

    def run(self) -> tuple[Outcome, Task]:
        """Returns what happened, and the task as it then is."""
        try:
            with self.log.open("a+b", buffering=0) as log:
                self._jetpack.atomically(self._start)
                outcome = self._attempt(log)
        except (Stopped, GaveUp):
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
            self._store_flags()
            reported = outcome, self._report(outcome)
        except Refused:
            reported = Outcome("overtaken"), self._jetpack.data.tasks.get(self.task.id)
        shutil.rmtree(self._folder, ignore_errors=True)
        return reported

    def _start(self) -> None:
        self._jetpack.start(self.claim, log=str(self.log))
        self._jetpack.record_attempt(self.claim, phase=self.phase, branch=self._settings.branch)
        if self._settings.attempts is not None:
            self.task = self._jetpack.data.tasks.update(self.task.id, max_attempts=self._settings.attempts or None)
        *earlier, self._record = self._jetpack.attempts(self.task.id)
        self._earlier = list(takewhile(lambda it: it.outcome != "completed", reversed(earlier)))

    def save_progress(self) -> None:
        """The runner calls this as the job runs, so that the session and the cost outlive a crash."""
        with self._saving:
            if self._record and (progress := self._progress()) != self._saved:
                self._jetpack.record_progress(self.task.id, self._record.number, **progress)
                self._saved = progress

    def _store_flags(self) -> None:
        refused = flags_for("tools_refused", "the agent was refused this. --allow grants a command", self.job.refused)
        self.flags = list(dict.fromkeys([*self.flags, *refused]))
        self._jetpack.flag(self.task.id, [flag for flag in self.flags if flag not in self._stored_flags])
        self._stored_flags.update(self.flags)

    def _enter(self, phase: str, **values: Any) -> Task:
        """Record the stage that the attempt has reached. Raises `Refused` if the claim is lost."""
        self.phase = phase
        return self._jetpack.record_attempt(self.claim, phase=phase, **values)

    def _is_outdated(self, now: Task) -> bool:
        """Whether the job was given another text than the task has now."""
        assert self._record
        given = self.claim.task
        differs = (given.title, given.description) != (now.title, now.description)
        return differs and self._jetpack.outdated(self._record)

    def _attempt(self, log: BinaryIO) -> Outcome:
        with self._shared.workspace.slot() as slot:
            variables = self._shared.environment | self._variables | {"JETPACK_SLOT": str(slot)}
            shell = Shell(self.launcher, Path.cwd(), variables, log)
            self._write_brief("")
            self._resume_session()
            outcome = self._work(shell)
            if outcome.kind != "completed":
                return outcome
            task = self._enter("check")
            if self._settings.verify and not self._is_outdated(task):
                if (checked := shell.run("verify", self._settings.verify)).failure:
                    return failed(checked)
                task = self._jetpack.data.tasks.get(task.id)
            # What the agent said with its own `done` is a better result than the end of its output.
            return EDITED if self._is_outdated(task) else Outcome("completed", task.result or outcome.detail)

    def _concluding(self, outcome: Outcome) -> Outcome:
        return outcome

    def _localised(self, command: str) -> str:
        """One of the user's commands, as it runs where the job does."""
        return command

    def _write_brief(self, more: str) -> None:
        instructions = self.job.instructions(self._settings.verify and self._localised(self._settings.verify))
        self._brief.write_text(self.claim.brief + more + instructions, "utf-8", "replace")

    def _resume_session(self) -> None:
        last = next((attempt for attempt in self._earlier if attempt.preset), None)
        if last and self._settings.keeps_work(self.crew):
            self.job.go_on_from(last)

    def _work(self, shell: Shell, reminder: str = "") -> Outcome:
        """Run the job. A `reminder` is for an agent that has run already."""
        commands = filter(None, (self._settings.setup, self._settings.verify, *self._settings.allow))
        self._enter("work")
        shell = self._shared.workspace.with_jetpack(shell)
        try:
            program, allowed = self._localised(self.crew.command[0]), list(map(self._localised, commands))
            outcome = self.job.run(JobRequest(shell, program, self._brief, allowed, reminder))
        finally:
            self.save_progress()
        self._shared.rests.note(self.crew, outcome)
        return outcome

    def _report(self, outcome: Outcome) -> Task:
        jetpack, text = self._jetpack, re.sub(validation.NOT_TEXT, "\ufffd", outcome.detail)
        if outcome.kind == "completed":
            return jetpack.complete_with_commit(self.claim, text, outcome.commit)
        if outcome.kind == "looped" and self.task.max_attempts == self.task.attempts + 1:
            return jetpack.give_up(self.claim, text)
        if outcome.kind in ("failed", "looped"):
            return jetpack.fail(self.claim, text, self._settings.backoff)
        if outcome.kind == "asked":
            return jetpack.ask(self.claim, text)
        if outcome.kind == "postponed":
            return jetpack.release(self.claim, self._settings.pause)
        if outcome.kind == "review":
            return jetpack.await_review(self.claim, text)
        why, undecided = INTERRUPTED.get(outcome.kind, text), outcome.kind in ("stopped", "broken")
        return jetpack.hand_back(self.claim, why, outcome.conflicts, keep_change=undecided)
