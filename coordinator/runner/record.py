"""A run's row in the store, for `status`, the board and the report: that it is alive, and then how it ended."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from coordinator.processes import presence
from coordinator.service.operations import Service
from datalayer import StoreError
from datalayer.model.records import Usage
from datalayer.registries.runs import HEARTBEAT_SECONDS, About

LOOK_SECONDS = 0.25


class Record:
    """Its heartbeat has a thread of its own, since a run is alive also while it fetches, delivers or waits."""

    def __init__(
        self, jetpack: Service, id: str, workers: int, notices: Callable[[], list[str]], spent: Callable[[], Usage]
    ) -> None:
        self._jetpack = jetpack
        self._id = id
        self._workers = workers
        self._notices = notices
        self._spent = spent
        self._spent_sent = Usage()
        self._sent: list[str] | None = None
        self._sent_at = 0.0
        self._ended = threading.Event()
        self._heart: threading.Thread | None = None

    @property
    def has_begun(self) -> bool:
        return self._heart is not None

    def begin(self, about: About) -> None:
        self._bury_the_dead()
        self._beat(about)
        self._heart = threading.Thread(target=self._keep_beating, args=(about,), daemon=True)
        self._heart.start()

    def set_pull_request(self, url: str) -> None:
        self._jetpack.record_pull_request(self._id, url)

    def end(self, ending: str, detail: str) -> None:
        """A run that could not start leaves no row, so the report still tells of the last one that did."""
        if not self._heart:
            return
        self._ended.set()
        self._heart.join()
        if self._sent is not None:
            with suppress(StoreError):
                self._send_spending()
                self._jetpack.end_run(self._id, ending, detail)

    def _bury_the_dead(self) -> None:
        for other in presence.everyone():
            if other.is_alive() is False:
                if self._jetpack.stored_run(other.id):
                    self._jetpack.bury_run(other.id)
                other.remove()

    def _keep_beating(self, about: About) -> None:
        while not self._ended.wait(LOOK_SECONDS):
            with suppress(StoreError):  # The loop meets the same fault, and knows what to do about it.
                self._beat(about)

    def _beat(self, about: About) -> None:
        notices = self._notices()
        is_due = notices != self._sent or abs(time.time() - self._sent_at) >= HEARTBEAT_SECONDS
        if is_due and self._jetpack.data.events.latest():  # A run with nothing to do creates no store.
            self._jetpack.record_run(self._id, socket.gethostname(), self._workers, notices, about)
            self._sent = notices
            self._sent_at = time.time()
            self._send_spending()

    def _send_spending(self) -> None:
        spent = self._spent()
        if spent != self._spent_sent:
            self._jetpack.record_spending(self._id, spent)
            self._spent_sent = spent
