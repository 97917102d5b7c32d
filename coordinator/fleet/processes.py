"""Runs commands in process groups of their own, so that nothing that they start outlives them."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from coordinator.fleet import watchdog

KILL_AFTER_SECONDS = 3


class Watchdog:
    def __init__(self, inherit: int) -> None:
        """It holds `inherit`, the run's lock, so the run counts as dead only once its jobs are."""
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            pass_fds=[inherit],
            start_new_session=True,
        )

    def tell(self, sign: str, group: int) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{sign}{group}\n".encode())

    def close(self) -> None:
        self._process.communicate()


class Ended(NamedTuple):
    status: int
    timed_out: bool
    seconds: float


class Stopped(Exception):
    """The attempt was told to stop."""


class Launcher:
    """Runs one attempt's commands in turn. Another thread calls `enforce` often, and may `stop` them."""

    def __init__(self, guard: Watchdog, timeout: float | None) -> None:
        self._guard, self._timeout = guard, timeout
        self._mutex = threading.Lock()
        self._group: int | None = None
        self._stop_at = self._time_out_at = self._kill_at = float("inf")

    def run(
        self, command: Sequence[str], folder: Path, environment: Mapping[str, str], stdin: Path, log: BinaryIO
    ) -> Ended:
        """Output goes straight to `log`, so that however much there is, none of it is in our memory."""
        start = time.monotonic()
        with self._mutex, stdin.open("rb") as given:
            self.raise_if_stopped()
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=given, stdout=log, stderr=log, start_new_session=True
            )
            self._guard.tell("+", process.pid)
            self._group, self._time_out_at = process.pid, start + (self._timeout or float("inf"))
        status = process.wait()
        with self._mutex:
            self._signal(signal.SIGKILL)
            self._guard.tell("-", process.pid)
            interrupted, self._group, self._kill_at = self._kill_at < float("inf"), None, float("inf")
        if interrupted:
            self.raise_if_stopped()
        return Ended(status, interrupted, time.monotonic() - start)

    def stop(self, grace: float = 0) -> None:
        self._stop_at = min(self._stop_at, time.monotonic() + grace)
        self.enforce()

    def raise_if_stopped(self) -> None:
        if self._stop_at < float("inf"):
            raise Stopped

    def enforce(self) -> None:
        now = time.monotonic()
        with self._mutex:
            if now >= self._kill_at:
                self._signal(signal.SIGKILL)
            elif self._group and self._kill_at == float("inf") and now >= min(self._stop_at, self._time_out_at):
                self._kill_at = now + KILL_AFTER_SECONDS
                self._signal(signal.SIGTERM)

    def _signal(self, number: int) -> None:
        if self._group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._group, number)
