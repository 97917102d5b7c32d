"""Opens a run, with all that its loop needs, and closes it again."""

import os
import queue
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import confinement, last_run
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.last_run import LastRun
from coordinator.checkouts.scratch import find_repository
from coordinator.checkouts.workspace import Workspace
from coordinator.delivery.base.choice import Choice
from coordinator.git.mirror import Mirror
from coordinator.git.remote import NoAnswer
from coordinator.git.repository import BranchUnusable, GaveUp, GitError, Repository, environment
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.render.words import count
from coordinator.runner import follow, preflight
from coordinator.runner.context import Landing, Run
from coordinator.runner.evidence import check
from coordinator.runner.journal import Journal, Listener
from coordinator.runner.loop import Loop
from coordinator.runner.model import Event
from coordinator.runner.notifier import Notifier
from coordinator.runner.policy import Ending
from coordinator.runner.pull_request.follower import Follower
from coordinator.runner.pull_request.login import for_jobs
from coordinator.runner.queue.driver import MergeQueue
from coordinator.runner.record import Record
from coordinator.runner.settings import Settings
from coordinator.sandbox import choice
from coordinator.sandbox.backend import Backend
from coordinator.sandbox.enclosure import Sandbox
from coordinator.secrets import project
from coordinator.service.operations import Service
from datalayer import JetpackError
from datalayer.engine import location
from datalayer.model import validation
from datalayer.model.changes import Scope
from datalayer.model.records import Usage, to_millis
from datalayer.registries.runs import About, Limits


class Caller(NamedTuple):
    """What the command that starts a run gives it."""

    run_id: str
    log: Path | None
    """Where the run's output goes, if it is detached."""
    on_start: Callable[["Runner"], None]
    """Called once nothing is left that could refuse the run, and before any task is claimed."""


def _with_details(summary: str, ended: Ending) -> str:
    return f"{summary} {'; '.join(ended.details[:3])}".strip()


class Runner:
    def __init__(self, jetpack: Service, settings: Settings, address: str, listener: Listener, caller: Caller) -> None:
        self.settings = settings
        self.record = Record(jetpack, caller.run_id, settings.workers, self._notices, self._spent)
        self._caller = caller
        self.interrupts = 0
        self.loop: Loop | None = None
        """Once the run has begun."""
        self.backend: Backend | None = None
        self._jetpack = jetpack
        self._journal = Journal(listener, self._wind_down)
        self.repository: Repository | None = None
        self.base: Choice | None = None
        if settings.branch:
            self.repository = self._open_repository(settings.branch)
            self.base = jetpack.choose_base(self.repository, settings.plan, settings.base)
            if self.base.branch != settings.branch:
                self.settings = settings._replace(branch=self.base.branch)
                self.repository = self._open_repository(self.base.branch)
            self.repository.base = self.base.ref
        top = self.repository.top if self.repository else location.place(Path.cwd(), address).top.resolve()
        project.learn(top, address, settings.grants.variables if settings.grants else ())
        own = {"JETPACK_DB": address, "JETPACK_ORG": jetpack.org, "JETPACK_CHECKOUT": str(top)}
        # An agent runs the check too, and that may write a report wherever this says.
        self._environment = for_jobs(environment(), settings) | own | {"JETPACK_JUNIT": os.devnull}
        self._timeout = settings.timeout.total_seconds() if settings.timeout else None

    def _open_repository(self, branch: str) -> Repository:
        if not self.settings.remote:
            return Repository(Path.cwd(), branch, self._journal.warn)
        mirror = Mirror(Path.cwd(), branch, self.settings.remote, self._journal.warn)
        mirror.remote.announce = self._journal.announce
        mirror.remote.is_halted = self._is_halted
        mirror.remote.is_impatient = lambda: bool(self.interrupts or (self.loop and self.loop.attempts.broken))
        return mirror

    @property
    def counts(self) -> Counter[str]:
        """How many tasks it has "completed", and how many attempts have "failed"."""
        return self.loop.attempts.counts if self.loop else Counter()

    def interrupt(self, *, now: bool = False) -> None:
        """The first time, running jobs may finish. The second time, or `now`, they are stopped."""
        self.interrupts += 2 if now else 1
        if self._is_halted():
            self._jetpack.stop_reconnecting()

    def _wind_down(self) -> None:
        self.interrupts = max(self.interrupts, 1)

    def _is_stopping(self) -> bool:
        return self.interrupts > 0

    def _is_halted(self) -> bool:
        return self.interrupts > 1

    def summary(self, ended: Ending) -> str:
        word = "Stopped" if ended.reason in ("broken", "bounded") else ended.reason.title()
        return f"{word}: {self._tally()}"

    def _tally(self) -> str:
        completed = count(self.counts["completed"], "task")
        return f"{completed} completed, {count(self.counts['failed'], 'attempt')} failed."

    def run(self) -> Ending:
        try:
            ended = self._run_and_notify()
        except BaseException as error:
            self.record.end("interrupted" if self._is_halted() else "broken", str(error))
            raise
        self.record.end(ended.reason, _with_details(self._tally(), ended))
        return ended

    def _run_and_notify(self) -> Ending:
        if not self.settings.notify:
            return self._run()
        variables = environment() | self._environment  # The user's own command may need what jobs do not get.
        with closing(Notifier(self.settings.notify, variables, self._journal.warn)) as notifier:
            self._journal.notifier = notifier
            try:
                ended = self._run()
            except Exception as error:
                notifier.send("finished", f"The run stopped: {error}")
                raise
            notifier.send("finished", _with_details(self.summary(ended), ended))
            return ended

    def _run(self) -> Ending:
        try:
            with self._opened() as self.loop:
                self._start()
                return self.loop.run()
        except GaveUp:  # It was still waiting for the remote, before anything was claimed.
            return Ending("interrupted", [])

    def _start(self) -> None:
        """Stores the run, and tells the caller. Only the first call counts."""
        if self.record.has_begun:
            return
        log = self._caller.log
        plan = self.settings.plan
        budget, tokens, until = self.settings.bounds
        self.record.begin(
            About(
                plan=validation.root_of(validation.item_id(plan)) if plan else None,
                pid=os.getpid(),
                log=os.fsencode(log).decode(errors="replace") if log else None,
                sandbox=self.backend.name if self.backend else "off",
                ahead=self.settings.ahead,
                limits=Limits(budget, tokens, to_millis(until) if until else None),
                tests=tuple(self.settings.tests),
            )
        )
        if not self.interrupts:
            self._caller.on_start(self)

    def _spent(self) -> Usage:
        return self.loop.attempts.spent if self.loop else Usage()

    def _notices(self) -> list[str]:
        if not self.loop:
            return []
        notices = self.loop.crews.notices()
        if self.loop.follower and self.loop.follower.notice:
            notices.append(self.loop.follower.notice)
        return notices

    @contextmanager
    def _opened(self) -> Iterator[Loop]:
        jetpack = self._jetpack
        for crew in self.settings.crews:  # This refuses a wrong plan before anything is made.
            jetpack.peek(crew.workers[0], **self.settings.asking(crew))
        if self.settings.sandboxed:
            self.backend = choice.choose()
        update = None
        if self.repository and self.base:
            update = follow.look(jetpack, self.repository, self.base, self.settings, self._journal, self._is_stopping)
            self.repository.prepare()
            jetpack.find_work_of_format_1(self.repository)
        with ExitStack() as stack:
            workspace = stack.enter_context(closing(Workspace(jetpack.store_name, jetpack.org)))
            watchdog = stack.enter_context(closing(Watchdog(workspace.lock)))
            self._journal.file = workspace.logs / f"run-{time.time_ns() // 10**6}.log"
            self._journal.note(None, f"its sandbox is {self.backend.name if self.backend else 'off'}")
            if self.backend and not self.backend.is_whole:
                self._journal.warn(self.backend.gaps)
            landing = None
            if self.repository and update:
                landing = stack.enter_context(self._landing(self.repository, workspace, watchdog))
                self._start()  # Checking the base may take long, and cannot refuse the run.
                follow.bring_in(update, landing.source, self.settings, self._journal, self._is_stopping)
            events: queue.SimpleQueue[Event] = queue.SimpleQueue()
            run = Run(
                jetpack=jetpack,
                settings=self.settings,
                workspace=workspace,
                watchdog=watchdog,
                environment=self._environment,
                journal=self._journal,
                post=events.put,
                new_launcher=partial(Launcher, watchdog, self._timeout, self._is_halted),
                lands_with=landing,
                sandbox=landing.source.sandbox if landing else self._sandbox_in_users_folder(),
            )
            merge_queue = stack.enter_context(closing(MergeQueue(run))) if landing else None
            follower = None
            if self.settings.pr:
                follower = Follower(run, lambda: self.interrupts, self.record.set_pull_request)
                stack.callback(follower.close)
            yield Loop(run, events, merge_queue, self._is_stopping, follower)

    def _sandbox_in_users_folder(self) -> Sandbox | None:
        if not self.backend:
            return None
        if not self.backend.is_whole:
            self._journal.warn(f"without --worktrees, {self.backend.name} cannot keep jobs from .git and .jetpack")
        settings = self.settings
        return confinement.open_sandbox(settings.grants, find_repository(), self._environment, settings.commands)

    @contextmanager
    def _landing(self, repository: Repository, workspace: Workspace, watchdog: Watchdog) -> Iterator[Landing]:
        settings = self.settings
        if isinstance(repository, Mirror):
            repository.remote.guard = watchdog.tell
        last = LastRun(
            settings.setup, settings.verify, repository.prefix, self._timeout, settings.remote, settings.grants
        )
        last_run.save(repository, last)
        source = CheckoutSource(repository, settings.setup, self._environment, settings.commands, settings.grants)
        missing = preflight.uncommitted(repository, self._jetpack.plan_files()).others
        for warning in preflight.warnings(source, settings.verify, missing):
            repository.warn(warning)
        need = check.need_for(repository, settings, self._environment)
        if need and need.scope is Scope.TASK and settings.batch > 1:
            repository.warn("the check reads JETPACK_TASK_ID, so each change is checked by itself, despite --batch")
        with ExitStack() as stack:
            repository.held_open = (workspace.lock,)
            stack.callback(setattr, repository, "held_open", ())
            if isinstance(repository, Mirror):
                stack.callback(self._leave_remote, repository)
            yield stack.enter_context(check.landing(source, settings, workspace, watchdog, need))

    def _leave_remote(self, mirror: Mirror) -> None:
        """Other machines may have landed the last tasks, and dead runs may have left branches."""

        def is_done(task_id: str) -> bool:
            with suppress(JetpackError):
                return self._jetpack.data.tasks.get(task_id).closed
            return False

        if mirror.remote.is_impatient():
            return
        with suppress(NoAnswer, BranchUnusable, GitError):
            with mirror.remote.alone():
                mirror.fetch()
            mirror.drop_landed(is_done)
