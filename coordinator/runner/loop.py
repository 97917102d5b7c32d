"""The loop of a run. It alone changes the run's state: steps and the merge queue do the slow things in other threads,
and send it events."""

import queue
import time
from collections.abc import Callable
from contextlib import suppress

from coordinator.runner import policy, recovery
from coordinator.runner.claiming import Claimer
from coordinator.runner.context import Run
from coordinator.runner.crews import Crews
from coordinator.runner.model import AttemptEvent, Crashed, Event, Inspected, QueueBroke
from coordinator.runner.plan_ends import PlanEnds
from coordinator.runner.policy import Ending, Left, Lull
from coordinator.runner.progress import Place
from coordinator.runner.pull_request.follower import Follower
from coordinator.runner.queue.driver import MergeQueue
from coordinator.runner.tracker import Tracker, seconds_since
from coordinator.runner.unconfirmed import UnconfirmedPlans
from datalayer import StoreError

TICK_SECONDS = 0.2
LOOK_AROUND_SECONDS = 1
# A loop that has not come round for so long has just started, or its machine has slept.
ASLEEP_SECONDS = 3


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
        self._claimer = Claimer(run, self.crews, self.attempts, is_interrupted)
        self._unconfirmed = UnconfirmedPlans(run)
        self._renew_every = run.settings.lease.total_seconds() / 4
        self._moved_at = time.monotonic()
        """When work last moved, in this run or another."""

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
            if is_due or self._claimer.has_more_to_take_up or not attempts.all():
                self._claimer.take_up_changes()
                self.plan_ends.look()
            if is_due or has_news:
                attempts.ahead.watch(attempts.all())
            for crew in self._run.settings.crews:
                self._claimer.employ(crew)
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

    # The end

    def _last_ending(self) -> Ending | None:
        """For a run with nothing under way. None if it is to go on."""
        if self.follower and self.follower.is_waiting():
            return None
        ending = self._ending()
        if not ending:
            return None
        # A change may have come to wait for a run since the last look, as when a lease expired.
        self._claimer.take_up_changes()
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
