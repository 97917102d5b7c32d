"""Keeps a run going for as long as its pull request needs it.

The loop asks it whenever the run would otherwise end. So one loop, with one budget, serves every round, and takes up
the tasks that a look adds as it does any other.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from datetime import UTC, datetime
from math import inf

from coordinator.delivery.errors import CheckFailed, Overtaken
from coordinator.delivery.following.findings import Look
from coordinator.github.errors import GhError, RateLimited, Unavailable
from coordinator.render.words import count
from coordinator.runner.bounds import Bounds
from coordinator.runner.context import Run
from coordinator.runner.policy import Ending
from coordinator.runner.pull_request import waiting
from coordinator.runner.pull_request.rounds import EVENT, Round, Rounds
from coordinator.runner.pull_request.waiting import Verdict, Waited
from datalayer import JetpackError, StoreError
from datalayer.model.records import Usage

CLOSING_SECONDS = 3
TRIES_OF_UNKNOWN_FAILURE = 3
GO_ON = "To go on: jetpack run --pr"


class Follower:
    """Only the loop's thread calls it."""

    def __init__(self, run: Run, interrupts: Callable[[], int], on_delivery: Callable[[str], None]) -> None:
        self._settings = run.settings
        self._journal = run.journal
        self._interrupts = interrupts
        self._rounds = Rounds(run, self._is_halted, on_delivery)
        until = run.settings.bounds.until
        self._deadline = until.timestamp() if until else inf
        self._under_way: Future[Round] | None = None
        self._is_delivering = False
        self._delivered_at: Ending | None = None
        """How the work stood at the last delivery. None if there is something new to deliver."""
        self._last = Round()
        self._waited = Waited()
        self._failures = 0
        self._due = 0.0
        self._is_closed = False
        self.notice = ""
        """What it is waiting for."""

    def note_work(self) -> None:
        self._delivered_at = None
        if not self._failures:
            self.notice = ""
            self._due = 0

    def is_waiting(self) -> bool:
        if self._under_way:
            return not self._under_way.done() and not self._is_halted()
        return not self._interrupts() and time.time() < min(self._due, self._deadline)

    def go_on(self, lull: Ending) -> Ending | None:
        """`lull` is how the run would end without `--pr`. Returns None if it is to go on."""
        if self.is_waiting():
            return None
        if self._under_way and not self._is_halted():
            ended = self._collect(self._under_way, lull)
            if ended:
                return ended
        if self._interrupts():
            is_delivered = self._delivered_at and not self._is_delivering
            return self._told(Ending("interrupted", [] if is_delivered else [f"Not all is delivered. {GO_ON}"]))
        if not self.is_waiting():
            self._begin(lull)
        return None

    def close(self) -> None:
        self._is_closed = True
        if self._under_way:
            wait([self._under_way], CLOSING_SECONDS)

    def _is_halted(self) -> bool:
        return self._is_closed or self._interrupts() > 1

    def _begin(self, lull: Ending) -> None:
        """Starts a delivery if the work has changed since the last one, and else a look."""
        self._is_delivering = self._delivered_at != lull
        self._delivered_at = lull
        step = self._rounds.deliver if self._is_delivering else self._rounds.look
        future: Future[Round] = Future()
        self._under_way = future

        def carry_out(last: Round) -> None:
            try:
                future.set_result(step(last))
            except BaseException as error:
                future.set_exception(error)

        # It is a daemon, so that a gh that hangs cannot keep a run that was told to stop.
        threading.Thread(target=carry_out, args=(self._last,), daemon=True).start()

    def _collect(self, future: Future[Round], lull: Ending) -> Ending | None:
        """Takes the result of a delivery or a look. Like the methods below, it returns None if the run goes on."""
        error = future.exception()
        if error and self._is_delivering:
            self._delivered_at = None
        self._under_way = None
        self._is_delivering = False
        if error:
            return self._after_failure(error, lull)
        if self._failures:
            self._say("The run goes on.")
        self._failures = 0
        self._due = 0
        found = future.result()
        self._last = found
        if found.look:
            return self._after_look(found.look, lull)
        if found.request and not found.is_held_up:
            return None  # It has delivered, and a look comes next.
        return self._after_no_delivery(found, lull)

    def _cut_short(self, lull: Ending) -> Ending | None:
        """How the run ends if it may not wait."""
        if lull.reason in ("bounded", "broken"):
            return lull
        return self._past_deadline(lull)

    def _past_deadline(self, lull: Ending) -> Ending | None:
        why = Bounds(until=self._settings.bounds.until).reached(Usage(), datetime.now(UTC))
        return Ending("bounded", list(dict.fromkeys([why, *lull.details]))) if why else None

    def _after_no_delivery(self, found: Round, lull: Ending) -> Ending | None:
        if self._delivered_at is None:  # Agents have worked meanwhile, so there may be something to deliver now.
            return None
        cut_short = self._cut_short(lull)
        if self._settings.watch and not cut_short:
            self._say(found.remark)
            self._due = time.time() + waiting.LONGEST_PAUSE
            return None
        is_stuck = found.is_held_up and lull.reason == "drained"
        return Ending("stuck" if is_stuck else lull.reason, [*lull.details, found.remark])

    def _after_failure(self, error: BaseException, lull: Ending) -> Ending | None:
        if isinstance(error, StoreError) or not isinstance(error, JetpackError):
            raise error
        self._failures += 1
        failed = Ending("broken", [str(error), *lull.details, f"No work is lost. {GO_ON}"])
        if isinstance(error, CheckFailed) and lull.reason != "broken":
            return failed._replace(reason="stuck")
        may_pass = type(error) in (GhError, Overtaken) and self._failures < TRIES_OF_UNKNOWN_FAILURE
        if not (may_pass or isinstance(error, Unavailable)):
            return failed
        if self._failures == 1:
            self._say(f"The run waits, and will try again: {error}", "paused")
        self._due = time.time() + waiting.pause_after_failures(self._failures, is_limit=isinstance(error, RateLimited))
        # Only the clock ends this wait, since a run that is out of money has still to deliver what it has.
        return self._past_deadline(failed)

    def _after_look(self, look: Look, lull: Ending) -> Ending | None:
        now = time.time()
        waited = self._waited if self._waited.head == look.head else Waited(look.head, now)
        waited = waited._replace(looks=waited.looks + 1)
        self._waited = waited
        verdict = waiting.verdict(look, waited, now)
        if verdict is Verdict.OVER:
            return self._told(lull)
        if self._delivered_at is None:  # Agents have worked meanwhile, so a delivery comes first.
            return None
        if cut_short := self._cut_short(lull):
            return self._told(lull if look.is_green else cut_short)
        if self._delivered_at != lull:  # Whether tasks are open decides whether it is a draft.
            return None
        if verdict is Verdict.DELIVER:
            self._delivered_at = None
            self._waited = waited._replace(deliveries=waited.deliveries + 1)
        elif verdict is not Verdict.WAIT and not self._settings.watch:
            return self._told(lull._replace(reason="stuck") if verdict is Verdict.STUCK else lull)
        if verdict in (Verdict.READY, Verdict.STUCK):
            self._say(look.summary, EVENT)
        elif verdict is Verdict.DELIVER or waiting.awaits_checks(look):
            self._say(look.summary)
        is_first_delivery = verdict is Verdict.DELIVER and not waited.deliveries
        if not is_first_delivery:
            self._due = waiting.next_look(look, waited, now)
        return None

    def _told(self, ending: Ending) -> Ending:
        """With what the last look found."""
        look = self._last.look
        if not look:
            return ending
        details = [look.summary, *ending.details]
        if look.state == "open" and look.open and ending.reason == "stuck" and not ending.details:
            details.append("What is open is outside this run's plan or lane. To have it done: jetpack run --pr")
        if look.comments:
            details.insert(1, f"{count(len(look.comments), 'comment')} gave no work. To read: jetpack follow")
        return ending._replace(details=details)

    def _say(self, text: str, event: str = "") -> None:
        if text != self.notice:
            self._journal.announce(event, text)
        self.notice = text
