"""The part of the loop that sees each finished plan through its last checks and its audit, which run in threads."""

import threading
import time
from collections.abc import Callable

from coordinator.runner.budget import Role
from coordinator.runner.context import Run
from coordinator.runner.crews import Crews
from coordinator.runner.evidence.inspection import HELD_ELSEWHERE, LEASE, Inspection
from coordinator.runner.evidence.plan_end import INTERRUPTED, inspect
from coordinator.runner.model import Crashed, Inspected, Outcome, Result
from coordinator.runner.policy import Ending
from coordinator.runner.settings import Crew
from coordinator.runner.tracker import Tracker, seconds_since
from datalayer.model import validation
from datalayer.model.records import to_millis

LOOK_AGAIN_SECONDS = 1
# After these, the agent rests or is stopped, and the audit is tried again if that ends while the run goes on.
OF_THE_CREW = (Outcome.LIMITED, Outcome.NO_LOGIN, Outcome.UNUSABLE)


class PlanEnds:
    """Other threads may read it, but only the loop's thread calls the methods that change it."""

    def __init__(self, run: Run, crews: Crews, attempts: Tracker, is_interrupted: Callable[[], bool]) -> None:
        self._run = run
        self._crews = crews
        self._attempts = attempts
        self._is_interrupted = is_interrupted
        self._began_at = to_millis(run.jetpack.data.now())
        self._under_way = attempts.inspections
        self._threads: list[threading.Thread] = []
        self._settled: dict[str, int] = {}
        """The plans that this run has done all it can for, unless they are finished anew."""
        self._put_off: dict[str, float] = {}
        """Those to look at again in a moment, with the time of the last look."""
        self._elsewhere: set[str] = set()
        self._left: dict[str, Result] = {}
        """Why each has not been seen through."""

    def under_way(self) -> list[tuple[str, str | None]]:
        """The plans that are being checked or audited, each with what its agent last did."""
        inspections = [inspection for inspection in self._under_way.copy().values() if inspection.record]
        return [(it.plan_id, it.agent.activity if it.agent else None) for it in inspections]

    @property
    def is_busy(self) -> bool:
        """A run waits for a usage limit to reset, and for another's audit, whose findings may be its work."""
        if self._under_way:
            return True
        is_resting = any(why.outcome is Outcome.LIMITED for why in self._left.values())
        can_wait = is_resting and not self._crews.rest_past_deadline()
        return bool(self._elsewhere or can_wait) and not self._attempts.is_winding_down()

    def look(self) -> None:
        run = self._run
        if not run.lands_with or self._attempts.broken or run.repository.is_away:
            return
        finished = run.jetpack.finished_plans()
        self._elsewhere.intersection_update(finished)
        self._left = {plan: why for plan, why in self._left.items() if plan in finished}
        at_work = {validation.root_of(progress.attempt.task.id) for progress in self._attempts.all()}
        for plan in at_work:  # Its optional tasks change a plan without opening it again.
            self._settled.pop(plan, None)
            self._put_off.pop(plan, None)
        for plan, finished_at in finished.items():
            if len(self._under_way) >= run.settings.workers:
                return
            if plan not in at_work and self._is_due(plan, finished_at):
                self._start(plan, finished_at)

    def _is_due(self, plan: str, finished_at: int) -> bool:
        only = self._run.settings.plan
        if only and validation.item_id(only) != plan:
            return False
        if plan in self._under_way or self._settled.get(plan) == finished_at:
            return False
        if plan in self._left and self._obstacle(self._auditor()):
            return False
        return seconds_since(self._put_off.get(plan, 0)) >= LOOK_AGAIN_SECONDS

    def _auditor(self) -> Crew | None:
        settings = self._run.settings
        agents = [crew for crew in (*settings.crews, settings.reviewer) if crew and crew.preset and settings.audit]
        agents.sort(key=lambda crew: not self._crews.may_work(crew))
        return agents[0]._replace(name="auditor", size=1) if agents else None

    def _obstacle(self, auditor: Crew | None) -> Result | None:
        if self._is_interrupted():
            return INTERRUPTED
        if bound := self._attempts.bound_reached():
            return Result(Outcome.OUT_OF_BUDGET, bound)
        if auditor and auditor.command in self._crews.logged_out:
            return Result(Outcome.NO_LOGIN, "its agent cannot work")
        if auditor and not self._crews.may_work(auditor):
            return Result(Outcome.LIMITED, "its agent met a usage limit")
        return None

    def _start(self, plan: str, finished_at: int) -> None:
        run = self._run
        auditor = self._auditor()
        inspection = Inspection(
            run=run,
            plan_id=plan,
            launcher=run.new_launcher(),
            auditor=auditor,
            account=self._attempts.budget.open(Role.AUDIT),
            obstacle=self._obstacle(auditor),
            finished_at=finished_at,
            is_fresh=finished_at >= self._began_at,
        )

        def carry_out() -> None:
            try:
                run.post(Inspected(plan, inspect(inspection)))
            except Exception as error:
                run.post(Crashed(plan, error))

        self._under_way[plan] = inspection
        self._threads = [*filter(threading.Thread.is_alive, self._threads)]
        self._threads.append(threading.Thread(target=carry_out, daemon=True))
        self._threads[-1].start()

    def keep_leases(self) -> None:
        for inspection in self._under_way.values():
            record = inspection.record
            if record and seconds_since(inspection.renewed) >= LEASE.total_seconds() / 20:
                inspection.renewed = time.time()
                is_ours = self._run.jetpack.renew_audit(record, inspection.usage)
                if not is_ours and inspection.record is record:
                    inspection.launcher.stop()

    def note(self, plan: str, result: Result) -> None:
        """Takes the result of a plan's checks and audit."""
        inspection = self._attempts.close_inspection(plan)
        self._elsewhere.discard(plan)
        self._left.pop(plan, None)
        if inspection.agent and inspection.auditor and result.outcome in OF_THE_CREW:
            self._crews.note_job(inspection.auditor, result)
        if result.outcome is Outcome.ELSEWHERE:
            self._elsewhere.add(plan)
        if result.outcome in (Outcome.ELSEWHERE, Outcome.OVERTAKEN):
            self._put_off[plan] = time.time()
            return
        if result.outcome not in OF_THE_CREW:
            self._settled[plan] = inspection.finished_at
        if result.outcome not in (Outcome.COMPLETED, Outcome.REJECTED):
            self._left[plan] = result
            if result.outcome is not Outcome.LIMITED:  # The crew has said when it goes on.
                self._run.journal.announce("", self._left_for_later(plan, result))

    def with_what_is_left(self, ending: Ending) -> Ending:
        """A run is not drained while a plan of its waits for its audit."""
        left = dict.fromkeys(self._elsewhere, HELD_ELSEWHERE) | self._left
        if not left or ending.reason == "broken":
            return ending
        details = [*ending.details, *(self._left_for_later(plan, why) for plan, why in left.items())]
        if ending.reason != "drained":
            return ending._replace(details=details)
        if self._is_interrupted():
            return Ending("interrupted", details)
        is_bounded = any(why.outcome is Outcome.OUT_OF_BUDGET for why in left.values())
        return Ending("bounded" if is_bounded else "stuck", details)

    def abandon(self) -> None:
        """After an error. What a thread cannot record, the next run finds."""
        for inspection in self._under_way.values():
            inspection.launcher.stop()
        for thread in self._threads:
            thread.join()

    def _left_for_later(self, plan: str, why: Result) -> str:
        what = "The audit" if self._run.settings.audit else "A group's check"
        return f"{what} of {plan} is left for the next run: {why.detail}"
