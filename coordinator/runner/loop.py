"""The loop of a run. It alone changes the run's state: steps and the merge queue do the slow things in other threads,
and send it events."""

import queue
import shlex
import time
from collections.abc import Callable
from contextlib import suppress

from coordinator.runner import policy, recovery
from coordinator.runner.attempt import take_up
from coordinator.runner.context import Run
from coordinator.runner.crews import Crews
from coordinator.runner.journal import Step
from coordinator.runner.model import AttemptEvent, Blame, Crashed, Event, Inspected, QueueBroke
from coordinator.runner.plan_ends import PlanEnds
from coordinator.runner.policy import Ending, Left, Lull
from coordinator.runner.progress import Place
from coordinator.runner.pull_request.follower import Follower
from coordinator.runner.queue.driver import MergeQueue
from coordinator.runner.settings import Crew
from coordinator.runner.tracker import Tracker, seconds_since
from coordinator.runner.unconfirmed import UnconfirmedPlans
from datalayer import StoreError, Task
from datalayer.model import validation

TICK_SECONDS = 0.2
LOOK_AROUND_SECONDS = 1
# A loop that has not come round for so long has just started, or its machine has slept.
ASLEEP_SECONDS = 3
MOST_TAKEN_UP_AT_ONCE = 4


class Loop:
    def __init__(
        self,
        run: Run,
        events: "queue.SimpleQueue[Event]",
        merge_queue: MergeQueue | None,
        is_interrupted: Callable[[], bool],
        follower: Follower | None = None,
    ) -> None:
        self.follower = follower
        self._run = run
        self._events = events
        self._is_interrupted = is_interrupted
        self.crews = Crews(run.settings, run.journal)
        self.attempts = Tracker(run, self.crews, merge_queue, is_interrupted)
        self.plan_ends = PlanEnds(run, self.crews, self.attempts, is_interrupted)
        self._unconfirmed = UnconfirmedPlans(run)
        self._renew_every = run.settings.lease.total_seconds() / 4
        self._moved_at = time.monotonic()
        """When work last moved, in this run or another."""
        self._has_more_to_take_up = False
        self._merge: str | None = None
        """The last task that it has started for a merge."""

    def run(self) -> Ending:
        try:
            ending = self._repeat()
        except BaseException as error:
            self._abandon(error)
            raise
        self._run.journal.note(None, f"ends as {ending.reason}. {'; '.join(ending.details)}".strip())
        return ending

    def _repeat(self) -> Ending:
        attempts = self.attempts
        looked_at = 0.0
        has_news = False
        while True:
            away = seconds_since(looked_at)
            is_due = away >= min(LOOK_AROUND_SECONDS, self._renew_every)
            if is_due:
                looked_at = time.time()
                self._look_around(has_just_woken=away >= min(ASLEEP_SECONDS, 2 * self._renew_every))
            if is_due or self._has_more_to_take_up or not attempts.all():
                self._take_up_changes()
                self.plan_ends.look()
            if is_due or has_news:
                attempts.ahead.watch(attempts.all())
            for crew in self._run.settings.crews:
                self._employ(crew)
            attempts.gather_evidence()
            attempts.tell_queue_what_to_expect()
            if attempts.all() or self.plan_ends.is_busy:
                self._moved_at = time.monotonic()
            else:
                ending = self._last_ending()
                if ending:
                    return ending
            if attempts.all() and self.follower:
                self.follower.note_work()
            has_news = self._take_events()

    def _look_around(self, *, has_just_woken: bool = False) -> None:
        run = self._run
        recovery.recover(run)
        if has_just_woken:
            recovery.let_others_wake(run)
        self.attempts.ahead.look_again()
        self.attempts.keep_leases(self._renew_every)
        self.plan_ends.keep_leases()
        self._unconfirmed.look()
        if run.journal.notifier:
            run.journal.notifier.send_for_new(run.jetpack.waiting_for_person(run.settings.plan))

    def _take_events(self) -> bool:
        """Returns whether there were any. It takes only those that are there already, so that a stream of them cannot
        starve the leases."""
        try:
            first = self._events.get(timeout=TICK_SECONDS)
        except queue.Empty:
            return False
        self._note(first)
        for _ in range(self._events.qsize()):
            self._note(self._events.get_nowait())
        return True

    def _note(self, event: Event) -> None:
        match event:
            case AttemptEvent(name, report):
                try:
                    self.attempts.note(name, report)
                except BaseException:
                    self.attempts.forget(name)
                    raise
            case Crashed(name, error):
                self.attempts.forget(name)
                raise error
            case Inspected(plan, result):
                self.plan_ends.note(plan, result)
            case QueueBroke(reason, blames):
                self.attempts.stop_and_refund(reason, blames)

    # Claims

    def _employ(self, crew: Crew) -> None:
        run = self._run
        if self.attempts.is_winding_down() or (run.lands_with and run.repository.is_away):
            return
        breaker = self.crews.breakers[crew.name]
        might_trip = policy.trips(breaker, has_more_to_try=False)  # This much is known without reading the store.
        if might_trip and policy.trips(breaker, has_more_to_try=bool(self._upcoming(crew))):
            self._trip(crew)
            return
        busy = {progress.attempt.task.assigned_agent for progress in self.attempts.at(Place.WITH_WORKER)}
        for worker in crew.workers:
            if worker in busy or self.attempts.broken or not self.crews.may_work(crew):
                continue
            if self._is_merging() or not self.attempts.budget.admits_job():
                return
            claim = run.jetpack.next_on(run.settings.terms(crew)._replace(agent=worker))
            found = (claim, []) if claim else self.attempts.ahead.claim(crew, worker, self.attempts.all())
            if found is None:
                return
            claim, parents = found
            if run.lands_with and run.jetpack.merge_of(claim.task.id):
                self._merge = claim.task.id
            self.attempts.start(crew, claim, parents)

    def _is_merging(self) -> bool:
        """Work that started while an agent brings the base in would be made for the old code."""
        return any(progress.attempt.task.id == self._merge for progress in self.attempts.all())

    def _upcoming(self, crew: Crew) -> Task | None:
        return self._run.jetpack.peek(crew.workers[0], **self._run.settings.asking(crew))

    def _trip(self, crew: Crew) -> None:
        if any(progress.attempt.crew is crew for progress in self.attempts.all()):
            return  # One of those may yet succeed.
        streak = self.crews.breakers[crew.name].streak
        reason = (
            f"{crew.name} failed at once on {len(streak)} tasks in a row, so the run stopped and their attempts were "
            f"given back. Try its command by hand. The last time: {self.crews.last_failures[crew.name][:500]}"
        )
        self.attempts.stop_and_refund(reason, Blame.CREW, only=streak)

    def _take_up_changes(self) -> None:
        run = self._run
        self._has_more_to_take_up = False
        if not run.lands_with or self._is_interrupted() or self.attempts.broken or run.repository.is_away:
            return
        for task in run.jetpack.make_way():
            run.journal.note(task.id, "its change holds files that a task before it needs, so it goes back")
            run.journal.tell(Step("sent back", task))
        for task in run.jetpack.waiting_for_run():
            if len(self.attempts.at(Place.BEING_TAKEN_UP)) >= MOST_TAKEN_UP_AT_ONCE:
                self._has_more_to_take_up = True
                return
            crew = self._crew_for_change(task)
            if not crew:
                continue
            claim = run.jetpack.claim_pending_change(task.id, run.settings.terms(crew))
            if claim:
                self.attempts.start(crew, claim)

    def _crew_for_change(self, task: Task) -> Crew | None:
        """None if the task's change is not for this run."""
        run = self._run
        crew = next((crew for crew in run.settings.crews if crew.lane == task.lane), None)
        is_in_other_plan = run.settings.plan and validation.item_id(run.settings.plan) != validation.root_of(task.id)
        if not crew or is_in_other_plan:
            return None
        change = take_up.awaited_change(task, run.jetpack.changes(task.id))
        if change and change.id in self.attempts.passed_over:
            return None
        if change and change.branch != run.repository.branch:
            run.journal.warn(
                f"the change of {task.id} is for {change.branch}, so it waits for a run with --branch "
                f"{shlex.quote(change.branch)}. To have it done again here: jetpack reject {task.id} -r WHY"
            )
            return None
        return crew

    # The end

    def _last_ending(self) -> Ending | None:
        """For a run with nothing under way. None if it is to go on."""
        if self.follower and self.follower.is_waiting():
            return None
        ending = self._ending()
        if not ending:
            return None
        # A change may have come to wait for a run since the last look, as when a lease expired.
        self._take_up_changes()
        self.plan_ends.look()
        if self.attempts.all() or self.plan_ends.is_busy:
            return None
        self._look_around()
        ending = self.plan_ends.with_what_is_left(ending)
        return self.follower.go_on(ending) if self.follower else ending

    def _ending(self) -> Ending | None:
        if self.attempts.broken:
            return Ending("broken", [self.attempts.broken])
        settings = self._run.settings
        able = self.crews.able()
        lull = Lull(
            watches=settings.watch and not self.follower,  # The follower watches for both.
            is_interrupted=self._is_interrupted(),
            bound=self.attempts.bound_reached() or self.attempts.budget.why_no_job() or self.crews.rest_past_deadline(),
            logged_out=list(self.crews.logged_out.values()),
            has_able_crew=bool(able),
            seconds=time.monotonic() - self._moved_at,
        )
        if policy.keeps_watching(lull):  # Reading what is left is slow on a large plan.
            return None
        remaining = self._run.jetpack.remaining_for(list(map(settings.terms, settings.crews)))
        is_drained = remaining.state == "drained"
        if able and able != settings.crews:
            remaining = self._run.jetpack.remaining_for(list(map(settings.terms, able)))
        if remaining.state == "moving":
            self._moved_at = time.monotonic()
        return policy.ending(lull, Left(is_drained, *remaining))

    def _abandon(self, error: BaseException) -> None:
        """After an error, stop the jobs and wait until their work is saved. If the store is what failed, their tasks
        are left for the next run to hand back."""
        attempts = self.attempts
        attempts.stop(str(error) or type(error).__name__)
        has_store = not isinstance(error, StoreError)
        for progress in attempts.all():
            progress.attempt.launcher.stop()
        self.plan_ends.abandon()
        while attempts.all():
            try:
                if has_store:
                    attempts.gather_evidence()
                    self._take_events()
                else:
                    self._forget_ended()
            except Exception as another:
                has_store = has_store and not isinstance(another, StoreError)

    def _forget_ended(self) -> None:
        for progress in self.attempts.at(Place.AWAITING_EVIDENCE):
            self.attempts.forget(progress.attempt.name)
        with suppress(queue.Empty):
            event = self._events.get(timeout=TICK_SECONDS)
            if isinstance(event, Crashed) or (isinstance(event, AttemptEvent) and event.ends_step):
                self.attempts.forget(event.attempt)
