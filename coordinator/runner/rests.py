"""Which workers may be given a task. Those that run the same command share a limit and a login."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from coordinator.render.durations import format_clock
from coordinator.runner.outcomes import Outcome
from coordinator.runner.settings import Crew

LONGEST_BACKOFF_SECONDS = 15 * 60
# A limit that is said to last longer is tried again by then. Trying costs nothing.
LONGEST_REST_SECONDS = 8 * 86400

Command = tuple[str, ...]


class Rests:
    """Threads may share one. It goes by the wall clock, since a limit also resets while a laptop sleeps."""

    def __init__(self, pause: timedelta, announce: Callable[[str, str], None]) -> None:
        """`announce` takes the kind of a notification, and its text."""
        self._pause, self._announce = pause.total_seconds(), announce
        self._mutex = threading.Lock()
        self._until: dict[Command, float] = {}
        self._in_a_row: Counter[Command] = Counter()
        self.logged_out: dict[Command, str] = {}

    def until(self, crew: Crew) -> datetime | None:
        end = self._until.get(crew.command, 0)
        return datetime.fromtimestamp(end, UTC) if end > time.time() else None

    def may_work(self, crew: Crew) -> bool:
        return crew.command not in self.logged_out and not self.until(crew)

    def note(self, crew: Crew, outcome: Outcome) -> None:
        """Takes the outcome of every job, before its task is handed back and another worker could claim it."""
        command, who = crew.command, f"The {crew.preset or crew.name} workers"
        said = " ".join(outcome.detail.split())[-300:]
        with self._mutex:
            if outcome.kind == "no login" and command not in self.logged_out:
                self.logged_out[command] = (
                    f"{who} stopped, with no login or no credit. Mend that, and run again: {said}"
                )
                self._announce("needs_you", self.logged_out[command])
            elif outcome.kind == "limited" and self._rest(crew, outcome.resets_at):
                is_news = self._in_a_row[command] == 1 or outcome.resets_at
                until = format_clock(datetime.fromtimestamp(self._until[command], UTC))
                self._announce("paused" if is_news else "", f"{who} rest until {until}: {said}")
            elif outcome.kind == "postponed":
                # Twice in a row is a rate limit, and trying every other task would only spin.
                self._in_a_row[command] += 1
                if self._in_a_row[command] > 1:
                    self._until[command] = time.time() + self._pause
            elif outcome.kind != "limited":
                self._in_a_row[command] = 0

    def _rest(self, crew: Crew, resets_at: datetime | None) -> bool:
        """False if the workers rest that long already, as when several meet the limit together."""
        now, command = time.time(), crew.command
        if resets_at and resets_at.timestamp() > now:
            end = min(resets_at.timestamp() + 1, now + LONGEST_REST_SECONDS)
        elif self.until(crew):
            return False
        else:
            end = now + max(
                min(self._pause * 2 ** min(self._in_a_row[command], 20), LONGEST_BACKOFF_SECONDS), self._pause
            )
        if self.until(crew) and end <= self._until[command] + 60:
            self._until[command] = max(end, self._until[command])
            return False
        self._until[command] = end
        self._in_a_row[command] += 1
        return True
