"""Tells the store that a run is alive, and which of its workers rest, for `status` and the board."""

import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress

from coordinator.render.durations import format_clock
from coordinator.runner.rests import Rests
from coordinator.runner.settings import Crew
from coordinator.service.operations import Service
from datalayer import StoreError
from datalayer.registries.runs import HEARTBEAT_SECONDS


class Heartbeat:
    def __init__(self, jetpack: Service, crews: Sequence[Crew], rests: Rests) -> None:
        self._jetpack, self._crews, self._rests = jetpack, crews, rests
        self._id = os.urandom(8).hex()
        self._sent: list[str] | None = None
        self._sent_at = 0.0

    def beat(self) -> None:
        notices = list(dict.fromkeys(filter(None, map(self._notice, self._crews))))
        is_due = notices != self._sent or abs(time.time() - self._sent_at) >= HEARTBEAT_SECONDS
        if is_due and self._jetpack.data.events.latest():  # A run with nothing to do creates no store.
            self._jetpack.record_run(self._id, socket.gethostname(), sum(crew.size for crew in self._crews), notices)
            self._sent, self._sent_at = notices, time.time()

    def _notice(self, crew: Crew) -> str | None:
        until = self._rests.until(crew)
        resting = f"The {crew.preset or crew.name} workers rest until {format_clock(until)}." if until else None
        return self._rests.logged_out.get(crew.command) or resting

    def close(self) -> None:
        if self._sent is not None:
            with suppress(StoreError):
                self._jetpack.end_run(self._id)
