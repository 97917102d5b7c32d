"""Decides whether a run with no attempt under way is to end, and why."""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from coordinator.render.durations import format_clock
from coordinator.runner.rests import Rests
from coordinator.runner.settings import Crew, Settings
from coordinator.scheduling.availability import Remaining
from coordinator.service.operations import Service

# Another runner holds no lease in the moment between two of its tasks.
PATIENCE_SECONDS = 2


class Ending(NamedTuple):
    reason: Literal["drained", "stuck", "bounded", "interrupted", "broken"]
    details: list[str]


class Endings:
    def __init__(self, jetpack: Service, settings: Settings, rests: Rests) -> None:
        self._jetpack, self._settings, self._rests = jetpack, settings, rests
        self._idle_since: float | None = None

    def note_work(self) -> None:
        self._idle_since = None

    def decide(self, bound: str | None, *, interrupted: bool) -> Ending | None:
        """None if it is to wait. `bound` is the one that it has reached."""
        crews, logged_out = self._settings.crews, list(self._rests.logged_out.values())
        able = [crew for crew in crews if crew.command not in self._rests.logged_out]
        bound = bound or self._rest_past_deadline(able)
        if self._settings.watch and able and not bound:
            return Ending("interrupted", []) if interrupted else None
        left = self._remaining(crews)
        if left.state == "drained":
            return Ending("drained", [])
        if not able:
            return Ending("broken", logged_out)
        if bound:
            return Ending("bounded", [bound, *logged_out])
        left = self._remaining(able) if logged_out else left
        if interrupted:
            return Ending("interrupted", [])
        if left.state == "moving":
            self.note_work()
            return None
        self._idle_since = self._idle_since or time.monotonic()
        if left.state == "for others" and time.monotonic() - self._idle_since < PATIENCE_SECONDS:
            return None
        return Ending("stuck", [*logged_out, *left.reasons])

    def _remaining(self, crews: Sequence[Crew]) -> Remaining:
        return self._jetpack.remaining_for(list(map(self._settings.terms, crews)))

    def _rest_past_deadline(self, crews: Sequence[Crew]) -> str | None:
        deadline, ends = self._settings.bounds.until, list(map(self._rests.until, crews))
        if deadline and all(end and end >= deadline for end in ends):
            return f"its workers would rest past {format_clock(deadline)}"
        return None
