"""Runs the user's `--notify` command, which may be slow or broken without harming the run."""

import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile

from coordinator.processes.shell import end_of, plain_text
from coordinator.render.json import to_json
from coordinator.render.words import ending
from coordinator.scheduling.availability import needs_person
from coordinator.secrets.masking import mask
from datalayer import Task

TIMEOUT_SECONDS = 30
# Commands run in order, but a slow one holds the next up only for so long.
TURN_SECONDS = 1
CLOSING_SECONDS = 10


def _needs_you(task: Task) -> str:
    why = f": {ending(task.note, 500)}" if task.note and task.status != "ready" else "."
    return f'{task.id} "{task.title}" is {needs_person(task)}{why}'


class Notifier:
    def __init__(self, command: str, environment: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self._command = command
        self._environment = environment
        self._warn = warn
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._deliveries: list[threading.Thread] = []
        self._closes_at: float | None = None
        self._has_warned = False
        self._known: set[object] | None = None
        self._thread = threading.Thread(target=self._loop, daemon=True)
        self._thread.start()

    def send(self, event: str, text: str, task: Task | None = None) -> None:
        self._lines.put(mask(json.dumps({"event": event, "text": text, "task": task}, default=to_json)) + "\n")

    def send_for_new(self, waiting: Sequence[Task]) -> None:
        """Takes all the tasks that wait for a person. One notification covers those that waited before the run."""
        known = self._known
        self._known = {(task.id, task.claimed_at) for task in waiting}
        if known is None and len(waiting) > 1:
            self.send("needs_you", f"{_needs_you(waiting[0])} And {len(waiting) - 1:,} more.", waiting[0])
            return
        for task in waiting:
            if (task.id, task.claimed_at) not in (known or ()):
                self.send("needs_you", _needs_you(task), task)

    def close(self) -> None:
        self._closes_at = time.monotonic() + CLOSING_SECONDS
        self._lines.put(None)
        self._thread.join()
        for delivery in self._deliveries:
            delivery.join()

    def _loop(self) -> None:
        for line in iter(self._lines.get, None):
            delivery = threading.Thread(target=self._deliver, args=(line,), daemon=True)
            self._deliveries = [*filter(threading.Thread.is_alive, self._deliveries), delivery]
            delivery.start()
            # Near the close, all that is left goes at once, so that the last is not the one that is lost.
            if self._seconds_left() > CLOSING_SECONDS / 2:
                delivery.join(TURN_SECONDS)

    def _seconds_left(self) -> float:
        return TIMEOUT_SECONDS if self._closes_at is None else self._closes_at - time.monotonic()

    def _deliver(self, line: str) -> None:
        try:
            problem = self._run(line)
        except OSError as error:
            problem = f"cannot start: {error}"
        if problem and not self._has_warned:
            self._has_warned = True
            self._warn(f"--notify {problem}")

    def _run(self, line: str) -> str | None:
        with TemporaryFile() as given, TemporaryFile() as output:
            given.write(line.encode())
            given.seek(0)
            process = subprocess.Popen(
                ["/bin/sh", "-c", self._command],
                env=self._environment, stdin=given, stdout=output, stderr=output, start_new_session=True,
            )  # fmt: skip
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while time.monotonic() < deadline and self._seconds_left() > 0:
                with suppress(subprocess.TimeoutExpired):
                    status = process.wait(0.2)
                    return f"exited with status {status}. {plain_text(end_of(output, 0, 300))}" if status else None
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return "took too long, and was stopped"
