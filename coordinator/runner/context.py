"""What the steps of an attempt are given. None of it changes while the run goes on."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from coordinator.agents.jobs import Job
from coordinator.agents.relay import Assignment, Relay
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.checks import Checked, Checker
from coordinator.checkouts.screen import Screen
from coordinator.checkouts.workspace import Workspace
from coordinator.git.repository import Repository
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.logs import Log
from coordinator.runner.journal import Journal
from coordinator.runner.model import AttemptEvent, Event, Reached, Report, Stage
from coordinator.runner.settings import Crew, Settings
from coordinator.sandbox.enclosure import Sandbox
from coordinator.service.operations import Service
from datalayer import Claim, Task
from datalayer.model import records, validation
from datalayer.model.changes import Change, Need
from datalayer.model.records import Usage

RESULT_FILE = "result"
"""In an attempt's folder: what the job said as it finished, for whoever finds that its run has died."""
REVIEW_FOLDER = "review"
"""In an attempt's folder: the reviewer's own."""


class Landing(NamedTuple):
    """What a run with `--worktrees` has."""

    source: CheckoutSource
    checker: Checker
    check: Need | None
    """The need that the project's check can meet, if there is one."""
    passes: deque[tuple[str, Checked]]
    """The latest runs of that check that have passed, by the files that they ran on."""


class Run(NamedTuple):
    jetpack: Service
    settings: Settings
    workspace: Workspace
    watchdog: Watchdog
    environment: dict[str, str]
    journal: Journal
    post: Callable[[Event], None]
    """Sends the loop an event, from any thread."""
    new_launcher: Callable[[], Launcher]
    lands_with: Landing | None
    """None without `--worktrees`. Steps that run only with it use `landing`."""
    sandbox: Sandbox | None

    @property
    def landing(self) -> Landing:
        assert self.lands_with
        return self.lands_with

    @property
    def repository(self) -> Repository:
        return self.landing.source.repository

    def screen(self) -> Screen:
        """Made anew for each change, since plans may be loaded while the run goes on."""
        return Screen(self.repository, self.settings.verify, self.jetpack.plan_files(), self.settings.tests)

    def relay(
        self, folder: Path, commands: Sequence[str], variables: dict[str, str], claim: Claim | None = None
    ) -> Relay:
        """It runs these commands of `jetpack` for a job. With no claim, they can only read."""
        item = variables.get("JETPACK_TASK_ID", "")
        token = claim.token if claim else None
        plan = validation.root_of(item) if claim and claim.task.parent_id else None
        assignment = Assignment(item, token, plan, self.environment["JETPACK_DB"], self.jetpack.org, commands)
        return Relay(folder, assignment, self.workspace.jetpack, self.environment | variables)


class Attempt(NamedTuple):
    crew: Crew
    claim: Claim
    task: Task
    """As it was when the attempt began."""
    record: records.Attempt
    earlier: list[records.Attempt]
    """Those since the task was last completed, newest first."""
    folder: Path
    """Its own files, which are not in any checkout."""
    log: Path
    variables: dict[str, str]
    launcher: Launcher
    job: Job
    reviewer: Job | None
    parents: tuple[Change, ...] = ()
    """The changes that it starts on before they have landed."""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def brief(self) -> Path:
        return self.folder / "brief.md"

    @property
    def runs_job(self) -> bool:
        """If not, it goes on with a change that waited for a run."""
        return not self.task.pending_change

    @property
    def is_last(self) -> bool:
        return self.task.max_attempts is not None and self.task.attempts + 1 >= self.task.max_attempts

    @property
    def patience(self) -> int:
        """It multiplies the time limit of its checks, which earlier attempts may have failed by."""
        return int(2**self.task.attempts)

    @property
    def jobs(self) -> list[Job]:
        return [self.job, self.reviewer] if self.reviewer else [self.job]

    @property
    def usage(self) -> Usage:
        return Usage.total(job.usage for job in self.jobs)

    def progress(self) -> dict[str, Any]:
        """What its jobs have done and spent so far, as fields of its record."""
        activity = (self.reviewer and self.reviewer.activity) or self.job.activity
        return self.job.session() | self.usage._asdict() | {"activity": activity}

    def open_log(self) -> BinaryIO:
        return Log(self.log)


def report(run: Run, attempt: Attempt, what: Report) -> None:
    run.post(AttemptEvent(attempt.name, what))


def enter(run: Run, attempt: Attempt, stage: Stage) -> Task:
    """Record the stage that an attempt has reached. Raises `Refused` if its claim is lost."""
    task = run.jetpack.record_attempt(attempt.claim, phase=stage)
    report(run, attempt, Reached(stage))
    return task
