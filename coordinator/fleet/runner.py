"""The loop of a run. It claims for idle workers, keeps their leases, and decides when to end.

Each attempt has a thread of its own, so nothing that a job does can starve this loop.
"""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from coordinator.fleet.attempt import Execution, Outcome, Shared
from coordinator.fleet.breaker import Breaker
from coordinator.fleet.git import worktrees
from coordinator.fleet.processes import Watchdog
from coordinator.fleet.settings import Crew, Settings
from coordinator.fleet.workspace import Workspace
from coordinator.service.operations import Service
from datalayer import Refused, Task
from datalayer.model.terms import make_terms

TICK_SECONDS = 0.2
LOOK_AROUND_SECONDS = 1
# Another runner holds no lease in the moment between two of its tasks.
PATIENCE_SECONDS = 2
# An agent that has just said fail, ask or split may need a moment to exit.
GRACE_SECONDS = 5


class Step(NamedTuple):
    kind: str
    """That of an `Outcome`, or "started" or "recovered"."""
    task: Task
    detail: str
    log: Path | None = None


class Ending(NamedTuple):
    reason: Literal["drained", "stuck", "interrupted", "broken"]
    details: list[str]


def _since(moment: float) -> float:
    """By the wall clock, as leases are: the monotonic one stands still while a laptop sleeps."""
    return abs(time.time() - moment)


class Runner:
    def __init__(
        self, jetpack: Service, settings: Settings, address: str, org: str, tell: Callable[[Step], None]
    ) -> None:
        self.running: dict[str, Execution] = {}
        self.workers = {f"{crew.name}-{number + 1}": crew for crew in settings.crews for number in range(crew.size)}
        self.counts: Counter[str] = Counter()
        self.interrupts = 0
        self.repository = worktrees.Repository(Path.cwd(), settings.branch) if settings.branch else None
        self._jetpack, self._settings, self._listener = jetpack, settings, tell
        self._environment = worktrees.environment() | {"JETPACK_DB": address, "JETPACK_ORG": org}
        self._org = org
        self._renew_every = settings.lease.total_seconds() / 4
        self._finished: queue.SimpleQueue[tuple[str, tuple[Outcome, Task] | Exception]] = queue.SimpleQueue()
        self._breakers = {crew.name: Breaker() for crew in settings.crews}
        self._postponements: Counter[str] = Counter()
        self._resting_until: dict[str, float] = {}
        self._broken: str | None = None
        self._idle_since: float | None = None

    def interrupt(self, *, now: bool = False) -> None:
        """The first time, running jobs may finish. The second time, or `now`, they are stopped."""
        self.interrupts += 2 if now else 1

    def _tell(self, step: Step) -> None:
        try:
            self._listener(step)
        except OSError:  # As when the first Ctrl-C has also killed `tee`. That is no reason to lose running jobs.
            self.interrupts = self.interrupts or 1

    def run(self) -> Ending:
        for crew in self._settings.crews:
            self._upcoming(crew)  # A wrong plan is refused before anything is made.
        if self.repository:
            self.repository.prepare()
        with (
            closing(Workspace(self._jetpack.store_name, self._org)) as workspace,
            closing(Watchdog(workspace.lock)) as watchdog,
        ):
            shared = Shared(self._jetpack, self._settings, workspace, watchdog, self.repository, self._environment)
            try:
                return self._loop(shared)
            finally:
                self._abandon_attempts()

    def _loop(self, shared: Shared) -> Ending:
        looked = 0.0
        while True:
            if _since(looked) >= min(LOOK_AROUND_SECONDS, self._renew_every):
                looked = time.time()
                self._recover(shared.workspace)
                self._keep_leases()
            for attempt in self.running.values():
                if self.interrupts > 1:
                    attempt.launcher.stop()
                attempt.launcher.enforce()
            if not (self.interrupts or self._broken):
                for crew in self._settings.crews:
                    self._employ(shared, crew)
            if self.running:
                self._idle_since = None
            elif ending := self._ending():
                self._recover(shared.workspace)
                return ending
            with suppress(queue.Empty):
                self._note(*self._finished.get(timeout=TICK_SECONDS))
                while True:
                    self._note(*self._finished.get_nowait())

    def _asking(self, crew: Crew) -> dict[str, Any]:
        return {"skills": crew.skills, "lane": crew.lane, "plan": self._settings.plan}

    def _upcoming(self, crew: Crew) -> Task | None:
        return self._jetpack.peek(f"{crew.name}-1", **self._asking(crew))

    def _employ(self, shared: Shared, crew: Crew) -> None:
        breaker = self._breakers[crew.name]
        if breaker.trips(lambda: bool(self._upcoming(crew))):
            if not any(attempt.crew is crew for attempt in self.running.values()):  # One of those may yet succeed.
                self._trip(crew, breaker)
            return
        if time.monotonic() < self._resting_until.get(crew.name, 0):
            return
        for worker in (name for name, its in self.workers.items() if its is crew and name not in self.running):
            claim = self._jetpack.next(worker, lease=self._settings.lease, gated=True, **self._asking(crew))
            if claim is None:
                return
            for earlier in self.running.values():
                if earlier.task.id == claim.task.id:
                    earlier.launcher.stop()
            attempt = self.running[worker] = Execution(shared, crew, claim)
            threading.Thread(target=self._carry_out, args=(worker, attempt), daemon=True).start()
            self._tell(Step("started", claim.task, worker))

    def _carry_out(self, worker: str, attempt: Execution) -> None:
        try:
            self._finished.put((worker, attempt.run()))
        except Exception as error:
            self._finished.put((worker, error))

    def _note(self, worker: str, finished: tuple[Outcome, Task] | Exception) -> None:
        attempt = self.running.pop(worker)
        if isinstance(finished, Exception):
            raise finished
        (kind, detail, at_once), task = finished
        name, breaker = attempt.crew.name, self._breakers[attempt.crew.name]
        gave_up = kind == "overtaken" and task.attempts > attempt.task.attempts
        self.counts["failed" if gave_up else kind] += 1
        self._tell(Step(kind, task, detail, attempt.log))
        if at_once:
            breaker.note_failure_at_once(attempt.task, detail)
        elif kind in ("completed", "failed"):
            breaker.note_that_it_works()
        if kind == "broken":
            self._broken = self._broken or detail
        # Twice in a row is a rate limit, and trying every other task would only spin.
        handed_back = kind == "postponed" or (kind == "overtaken" and task.status == "ready")
        self._postponements[name] = self._postponements[name] + 1 if handed_back else 0
        if self._postponements[name] > 1:
            self._resting_until[name] = time.monotonic() + self._settings.pause.total_seconds()

    def _trip(self, crew: Crew, breaker: Breaker) -> None:
        for task in breaker.streak.values():
            self._jetpack.refund(task)
        self._broken = (
            f"{crew.name} failed at once on {len(breaker.streak)} tasks in a row, so the run stopped and their "
            f"attempts were given back. Try its command by hand. The last time: {breaker.last_failure[:500]}"
        )

    def _keep_leases(self) -> None:
        for worker, attempt in self.running.items():
            if attempt.phase == "finishing":
                continue
            if ended_by := self._jetpack.ended_by(attempt.claim):
                attempt.launcher.stop(GRACE_SECONDS if ended_by == worker else 0)
            elif _since(attempt.renewed) >= self._renew_every:
                attempt.renewed = time.time()
                try:
                    self._jetpack.renew(attempt.claim)
                except Refused:
                    attempt.launcher.stop()

    def _recover(self, workspace: Workspace) -> None:
        for task in workspace.recover(self._jetpack):
            self._tell(Step("recovered", task, "its runner died"))

    def _ending(self) -> Ending | None:
        if self._broken:
            return Ending("broken", [self._broken])
        if self._settings.watch:
            return Ending("interrupted", []) if self.interrupts else None
        crews = [make_terms(f"{crew.name}-1", **self._asking(crew)) for crew in self._settings.crews]
        left = self._jetpack.remaining_for(crews)
        if left.state == "drained":
            return Ending("drained", [])
        if self.interrupts:
            return Ending("interrupted", [])
        if left.state == "moving":
            self._idle_since = None
            return None
        self._idle_since = self._idle_since or time.monotonic()
        if left.state == "for others" and time.monotonic() - self._idle_since < PATIENCE_SECONDS:
            return None
        return Ending("stuck", left.reasons)

    def _abandon_attempts(self) -> None:
        """After an error, stop the jobs and let their threads hand the tasks back."""
        while self.running:
            for attempt in self.running.values():
                attempt.launcher.stop()
            with suppress(queue.Empty):
                del self.running[self._finished.get(timeout=TICK_SECONDS)[0]]
