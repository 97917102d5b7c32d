"""Tells the store that a run is alive, and which of its workers rest, for `status` and the board."""

import os
import socket
import time
from contextlib import suppress

from coordinator.service.operations import Service
from datalayer import StoreError
from datalayer.registries.runs import HEARTBEAT_SECONDS


class Heartbeat:
    def __init__(self, jetpack: Service, workers: int) -> None:
        self._jetpack = jetpack
        self._workers = workers
        self._id = os.urandom(8).hex()
        self._sent: list[str] | None = None
        self._sent_at = 0.0

    def beat(self, notices: list[str]) -> None:
        is_due = notices != self._sent or abs(time.time() - self._sent_at) >= HEARTBEAT_SECONDS
        if is_due and self._jetpack.data.events.latest():  # A run with nothing to do creates no store.
            self._jetpack.record_run(self._id, socket.gethostname(), self._workers, notices)
            self._sent = notices
            self._sent_at = time.time()

    def close(self) -> None:
        if self._sent is not None:
            with suppress(StoreError):
                self._jetpack.end_run(self._id)
