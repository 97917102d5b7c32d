"""The loop of a run. It claims for idle workers, keeps their leases, and counts what they spend.

Each attempt has a thread of its own, so nothing that a job does can starve this loop.
"""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.checkouts.workspace import Workspace
from coordinator.git.flags import Flag
from coordinator.git.mirror import Mirror
from coordinator.git.repository import GaveUp, Repository, environment, without_housekeeping
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.render.words import count
from coordinator.runner.breaker import Breaker
from coordinator.runner.endings import Ending, Endings
from coordinator.runner.execution import Execution, Shared
from coordinator.runner.heartbeat import Heartbeat
from coordinator.runner.landing import Landing, clear, landing
from coordinator.runner.notifier import Notifier
from coordinator.runner.outcomes import Outcome
from coordinator.runner.pending_changes import PendingChanges
from coordinator.runner.recovery import Recovery
from coordinator.runner.rests import Rests
from coordinator.runner.reverting import RevertExecution
from coordinator.runner.settings import Crew, Settings
from coordinator.runner.stages import StagedExecution
from coordinator.service.operations import Service
from datalayer import Claim, Refused, Task
from datalayer.engine import location
from datalayer.model.records import Usage

TICK_SECONDS = 0.2
LOOK_AROUND_SECONDS = 1

Finished = tuple[Execution, tuple[Outcome, Task] | Exception]


class Step(NamedTuple):
    kind: str
    """That of an `Outcome`, or "started" or "recovered"."""
    task: Task
    detail: str
    log: Path | None = None
    flags: Sequence[Flag] = ()
    usage: Usage = Usage()


def _since(moment: float) -> float:
    """By the wall clock, as leases are: the monotonic one stands still while a laptop sleeps."""
    return abs(time.time() - moment)


class Runner:
    def __init__(
        self,
        jetpack: Service,
        settings: Settings,
        address: str,
        tell: Callable[[Step | str], None],
        warn: Callable[[str], None],
    ) -> None:
        self.attempts: list[Execution] = []
        self.workers = {f"{crew.name}-{number + 1}": crew for crew in settings.crews for number in range(crew.size)}
        self.counts: Counter[str] = Counter()
        self.interrupts = 0
        self._jetpack, self._settings, self._listener = jetpack, settings, tell
        self._warn = partial(self._safely, warn)
        self.repository = self._open_repository(settings.branch) if settings.branch else None
        top = self.repository.top if self.repository else location.place(Path.cwd(), address).top.resolve()
        self._environment = without_housekeeping(environment()) | {
            "JETPACK_DB": address,
            "JETPACK_ORG": jetpack.org,
            "JETPACK_CHECKOUT": str(top),
        }
        self._renew_every = settings.lease.total_seconds() / 4
        self._news: queue.SimpleQueue[Finished | None] = queue.SimpleQueue()
        self._breakers = {crew.name: Breaker() for crew in settings.crews}
        self.rests = Rests(settings.pause, self._announce)
        self._heartbeat = Heartbeat(jetpack, settings.crews, self.rests)
        self._notifier: Notifier | None = None
        self._spent = Usage()
        """By the attempts that have ended."""
        self._unenforceable: str | None = None
        self._landing: Landing | None = None
        self._broken: str | None = None
        self._endings = Endings(jetpack, settings, self.rests)
        self._pending = PendingChanges(jetpack, settings, self.repository) if self.repository else None
        self._is_fetching = self._is_abandoning = False

    def _open_repository(self, branch: str) -> Repository:
        if not self._settings.remote:
            return Repository(Path.cwd(), branch, self._warn)
        mirror = Mirror(Path.cwd(), branch, self._settings.remote, self._warn)
        mirror.remote.announce = self._announce
        mirror.remote.is_halted = lambda: self.interrupts > 1
        mirror.remote.is_impatient = lambda: bool(self.interrupts or self._broken or self._is_abandoning)
        return mirror

    @property
    def running(self) -> dict[str, Execution]:
        """By worker. An attempt whose change is in the merge queue has none."""
        return {str(it.task.assigned_agent): it for it in list(self.attempts) if it.needs_worker}

    @property
    def spent(self) -> Usage:
        return Usage.total([self._spent, *(attempt.usage for attempt in list(self.attempts))])

    def bound_reached(self) -> str | None:
        bounds = self._settings.bounds
        for job in (job for attempt in list(self.attempts) for job in attempt.jobs if job.has_finished):
            self._unenforceable = self._unenforceable or bounds.unenforceable(job.usage)
        return bounds.reached(self.spent) or self._unenforceable

    def _is_winding_down(self) -> bool:
        return bool(self.interrupts or self._broken or self.bound_reached())

    def interrupt(self, *, now: bool = False) -> None:
        """The first time, running jobs may finish. The second time, or `now`, they are stopped."""
        self.interrupts += 2 if now else 1
        if self.interrupts > 1:
            self._jetpack.stop_reconnecting()

    def _safely(self, output: Callable[[Any], None], what: object) -> None:
        try:
            output(what)
        except OSError:  # As when the first Ctrl-C has also killed `tee`. That is no reason to lose running jobs.
            self.interrupts = self.interrupts or 1

    def _tell(self, step: Step | str) -> None:
        self._safely(self._listener, step)

    def _announce(self, event: str, text: str) -> None:
        self._tell(text)
        if self._notifier and event:
            self._notifier.send(event, text)

    def run(self) -> Ending:
        if not self._settings.notify:
            return self._run()
        with closing(Notifier(self._settings.notify, self._environment, self._warn)) as self._notifier:
            try:
                ended = self._run()
            except Exception as error:
                self._notifier.send("finished", f"The run stopped: {error}")
                raise
            self._notifier.send("finished", f"{self.summary(ended)} {'; '.join(ended.details[:3])}".strip())
            return ended

    def summary(self, ended: Ending) -> str:
        word = "Stopped" if ended.reason in ("broken", "bounded") else ended.reason.title()
        completed, failed = count(self.counts["completed"], "task"), count(self.counts["failed"], "attempt")
        return f"{word}: {completed} completed, {failed} failed."

    def _run(self) -> Ending:
        try:
            return self._set_up_and_loop()
        except GaveUp:  # Before anything was claimed.
            return Ending("interrupted", [])

    def _set_up_and_loop(self) -> Ending:
        for crew in self._settings.crews:
            self._upcoming(crew)  # A wrong plan is refused before anything is made.
        if self.repository:
            self.repository.prepare()
        with ExitStack() as stack:
            workspace = stack.enter_context(closing(Workspace(self._jetpack.store_name, self._jetpack.org)))
            watchdog = stack.enter_context(closing(Watchdog(workspace.lock)))
            timeout = self._settings.timeout and self._settings.timeout.total_seconds()
            launcher = partial(Launcher, watchdog, timeout or None, lambda: self.interrupts > 1)
            wake = partial(self._news.put, None)
            shared = Shared(
                self._jetpack, self._settings, workspace, watchdog, self._environment, launcher, wake,
                self.rests, self._is_winding_down, threading.Semaphore(len(self.workers)),
            )  # fmt: skip
            if self.repository:
                self._landing = stack.enter_context(landing(shared, self.repository))
            stack.callback(self._heartbeat.close)
            stack.callback(self._abandon_attempts)
            return self._loop(shared)

    def _loop(self, shared: Shared) -> Ending:
        looked = 0.0
        while True:
            if is_due := _since(looked) >= min(LOOK_AROUND_SECONDS, self._renew_every):
                looked = time.time()
                self._recover(shared.workspace)
                self._keep_leases()
                self._heartbeat.beat()
                self._notify_of_waiting_tasks()
            self._broken = self._broken or (self._landing.queue.broken if self._landing else None)
            if not (self._is_winding_down() or (self.repository and self.repository.is_away)):
                for crew in self._settings.crews:
                    self._employ(shared, crew)
            if is_due or not self.attempts:
                self._take_pending_changes(shared)
            if self._landing:
                self._landing.queue.attempts_under_way = len(self.attempts)
            if self.attempts or self._is_fetching:
                self._endings.note_work()
            elif ended := self._ending():
                self._recover(shared.workspace)
                self._notify_of_waiting_tasks()
                return ended
            with suppress(queue.Empty):
                self._note(self._news.get(timeout=TICK_SECONDS))
                while True:
                    self._note(self._news.get_nowait())

    def _upcoming(self, crew: Crew) -> Task | None:
        return self._jetpack.peek(f"{crew.name}-1", **self._settings.asking(crew))

    def _employ(self, shared: Shared, crew: Crew) -> None:
        breaker = self._breakers[crew.name]
        if breaker.trips(lambda: bool(self._upcoming(crew))):
            if not any(attempt.crew is crew for attempt in self.attempts):  # One of those may yet succeed.
                self._trip(crew, breaker)
            return
        for worker in (name for name, its in self.workers.items() if its is crew and name not in self.running):
            if not self.rests.may_work(crew):
                return
            claim = self._jetpack.next(worker, lease=self._settings.lease, gated=True, **self._settings.asking(crew))
            if claim is None:
                return
            self._begin(shared, crew, claim)

    def _take_pending_changes(self, shared: Shared) -> None:
        self._is_fetching = False
        if not self._pending or self.interrupts or self._broken:
            return
        for task in self._jetpack.make_way():
            self._tell(Step("sent back", task, ""))
        for crew, claim in self._pending.claim():
            self._begin(shared, crew, claim)
        self._is_fetching, self._broken = self._pending.is_fetching, self._pending.broken

    def _begin(self, shared: Shared, crew: Crew, claim: Claim) -> None:
        for earlier in self.attempts:
            if earlier.task.id == claim.task.id:
                earlier.launcher.stop()
        pending = claim.task.pending_change
        kind = RevertExecution if pending == "revert" else StagedExecution
        attempt = kind(shared, crew, claim, self._landing) if self._landing else Execution(shared, crew, claim)
        self.attempts.append(attempt)
        threading.Thread(target=self._carry_out, args=(attempt,), daemon=True).start()
        with suppress(queue.Empty):  # The end of the attempt before is told first.
            while any(it.is_reporting and it.task.id == claim.task.id for it in self.attempts if it is not attempt):
                self._note(self._news.get(timeout=TICK_SECONDS))
        self._tell(Step("started", claim.task, pending or str(claim.task.assigned_agent)))

    def _carry_out(self, attempt: Execution) -> None:
        try:
            self._news.put((attempt, attempt.run()))
        except Exception as error:
            self._news.put((attempt, error))

    def _note(self, news: Finished | None) -> None:
        if news is None:
            return
        attempt, finished = news
        self.bound_reached()
        self.attempts.remove(attempt)
        self._spent = Usage.total([self._spent, attempt.usage])
        if isinstance(finished, Exception):
            raise finished
        (kind, detail, at_once, *_), task = finished
        breaker = self._breakers[attempt.crew.name]
        gave_up = kind == "looped" or (kind == "overtaken" and task.attempts > attempt.task.attempts)
        self.counts["failed" if gave_up else kind] += 1
        self._tell(Step(kind, task, detail, attempt.log, attempt.flags, attempt.usage))
        if at_once:
            breaker.note_failure_at_once(attempt.task, detail)
        elif kind in ("completed", "failed"):
            breaker.note_that_it_works()
        if kind == "broken":
            self._broken = self._broken or detail
        if kind == "overtaken" and task.status == "ready" and task.note == attempt.task.note:  # The job released it.
            self.rests.note(attempt.crew, Outcome("postponed"))

    def _trip(self, crew: Crew, breaker: Breaker) -> None:
        for task in breaker.streak.values():
            self._jetpack.refund(task)
        self._broken = (
            f"{crew.name} failed at once on {len(breaker.streak)} tasks in a row, so the run stopped and their "
            f"attempts were given back. Try its command by hand. The last time: {breaker.last_failure[:500]}"
        )

    def _keep_leases(self) -> None:
        for attempt in self.attempts:
            if attempt.is_reporting:
                continue
            attempt.save_progress()
            if ended_by := self._jetpack.ended_by(attempt.claim):
                attempt.launcher.stop(attempt.job.grace_seconds if ended_by == attempt.task.assigned_agent else 0)
            elif _since(attempt.renewed) >= self._renew_every:
                attempt.renewed = time.time()
                try:
                    self._jetpack.renew(attempt.claim)
                except Refused:
                    attempt.launcher.stop()

    def _notify_of_waiting_tasks(self) -> None:
        if self._notifier:
            self._notifier.send_for_new(self._jetpack.waiting_for_person(self._settings.plan))

    def _recover(self, workspace: Workspace) -> None:
        for task in workspace.recover(Recovery(self._jetpack, self._landing).hand_back, self._clear):
            self._tell(Step("recovered", task, "its runner died"))

    def _clear(self, folder: Path) -> bool:
        """Save and remove a dead run's checkout. A run without worktrees leaves that to one that has them."""
        return bool(self._landing and clear(self._landing, folder))

    def _ending(self) -> Ending | None:
        if self._landing and self._landing.queue.broken:
            self._broken = self._broken or self._landing.queue.broken
            for task in self._landing.queue.blamed_on_base.values():
                self._jetpack.refund(task)
        if self._broken:
            return Ending("broken", [self._broken])
        return self._endings.decide(self.bound_reached(), interrupted=bool(self.interrupts))

    def _abandon_attempts(self) -> None:
        """After an error, stop the jobs and let their threads hand the tasks back."""
        self._is_abandoning = bool(self.attempts)
        for attempt in self.attempts:
            attempt.launcher.stop()
        while self.attempts:
            if news := self._news.get():
                self.attempts.remove(news[0])
