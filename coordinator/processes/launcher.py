"""Runs commands in process groups of their own, so that nothing that they start outlives them."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path
from typing import BinaryIO, NamedTuple

import psutil

from coordinator.processes import supervisor, watchdog
from coordinator.processes.logs import Scribe
from coordinator.processes.stopwatch import Stopwatch

KILL_AFTER_SECONDS = 3
WATCH_SECONDS = 0.1
LIBRARIES = Path(psutil.__file__).parents[1]
Spawn = Callable[..., "subprocess.Popen[str]"]


class Watchdog:
    def __init__(self, inherit: int) -> None:
        """`inherit` is the run's lock. The watchdog holds it too, so a run counts as dead only once its jobs are."""
        self.lock = inherit
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", watchdog.__file__, LIBRARIES, Path(__file__).parents[2]],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            pass_fds=[inherit],
            start_new_session=True,
        )
        self.scribe = Scribe(inherit)
        """It too outlives a run that is killed."""

    def tell(self, sign: str, group: int | str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{sign}{group}\n".encode())

    def start(self, spawn: Spawn, command: Sequence[str], environment: Mapping[str, str]) -> "subprocess.Popen[str]":
        """The run may be killed before it can name the new group, so until then the command is known by a mark."""
        mark = f"mark-{os.urandom(8).hex()}"
        self.tell("+", mark)
        try:
            process = spawn(command, env={**environment, watchdog.MARK: mark})
            self.tell("+", process.pid)
        finally:
            self.tell("-", mark)
        return process

    def kill(self, group: int) -> None:
        _signal(group, signal.SIGKILL)
        self.tell("-", group)

    def close(self) -> None:
        self._process.communicate()
        self.scribe.close()


class Ended(NamedTuple):
    status: int
    timed_out_after: float | None
    seconds: float
    cut_short: str | None = None
    """Why its monitor had it stopped."""

    @property
    def problem(self) -> str | None:
        if self.timed_out_after is not None:
            return f"timed out after {self.timed_out_after:g} s"
        if self.cut_short:
            return self.cut_short
        if self.status < 0:
            return f"was killed by signal {-self.status}"
        return f"exited with status {self.status}" if self.status else None


class Stopped(Exception):
    """The attempt was told to stop."""


class Launcher:
    """Runs one attempt's commands in turn. A thread of its own watches each, so that a timeout or a signal is acted on
    whatever the rest of the runner is waiting for."""

    def __init__(self, guard: Watchdog, timeout: float | None, halted: Callable[[], bool]) -> None:
        self._guard = guard
        self._timeout = timeout
        self._halted = halted
        self._stop_at = inf

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        stdin: Path,
        log: BinaryIO,
        *,
        limit: Callable[[], float] = lambda: inf,
        survivors: list[int] | None = None,
        monitor: Callable[[], str | None] = lambda: None,
        supervised: bool = False,
        follower: BinaryIO | None = None,
    ) -> Ended:
        """Output goes to `log` through the scribe, so that however much there is, none of it is in our memory.
        If `monitor` reads on in the log, `follower` is its file, which is kept in step when the log is cut.

        `limit` gives the seconds that it may take, if those are fewer than the timeout, and `monitor` any other reason
        to stop it. Both are asked as it runs. What the command leaves running in its group is killed, unless there is a
        list of `survivors` to add the group to. If it is `supervised`, what it leaves in other groups is killed too.
        """
        self.raise_if_stopped()
        with stdin.open("rb") as given, self._guard.scribe.copying_to(log, follower) as output:
            spawn = partial(
                subprocess.Popen,
                cwd=folder,
                env=environment,
                stdin=given,
                stdout=output.pipe,
                stderr=output.pipe,
                start_new_session=True,
            )
            if supervised:
                process, lifeline = self._supervise(spawn, command)
            else:
                process = self._guard.start(spawn, command, environment)
                lifeline = None

            def look() -> str | None:
                with output.held():
                    return monitor()

            return self._wait(process, lifeline, limit, survivors, look)

    def _wait(
        self,
        process: "subprocess.Popen[str]",
        lifeline: BinaryIO | None,
        limit: Callable[[], float],
        survivors: list[int] | None,
        monitor: Callable[[], str | None],
    ) -> Ended:
        stopwatch = Stopwatch()
        timeout = self._timeout or inf
        ended, interrupted = threading.Event(), threading.Event()
        reason = None

        def watch() -> None:
            nonlocal reason
            while not ended.wait(WATCH_SECONDS):
                is_late = stopwatch.seconds() >= min(timeout, limit())
                must_stop = is_late or self._halted() or time.monotonic() >= self._stop_at
                if not must_stop:
                    reason = monitor()
                if must_stop or reason:
                    interrupted.set()
                    _end(process.pid, lifeline, ended)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        status = process.wait()
        # A sandbox's first process ends at SIGTERM, and the command in it must still get its time to end.
        deadline = time.monotonic() + KILL_AFTER_SECONDS
        while interrupted.is_set() and _has_members(process.pid) and time.monotonic() < deadline:
            time.sleep(WATCH_SECONDS / 5)
        ended.set()
        watcher.join()
        if lifeline:
            lifeline.close()
        if survivors is not None and not interrupted.is_set() and _is_alive(process.pid):
            survivors.append(process.pid)
        else:
            self._guard.kill(process.pid)
        if interrupted.is_set():
            self.raise_if_stopped()
        timed_out = interrupted.is_set() and not reason
        return Ended(status, min(timeout, limit()) if timed_out else None, stopwatch.seconds(), reason)

    def _supervise(self, spawn: Spawn, command: Sequence[str]) -> tuple["subprocess.Popen[str]", BinaryIO]:
        """Like the watchdog, a supervisor holds the run's lock, and acts when its pipe is closed."""
        theirs, ours = os.pipe()
        with open(theirs, "rb"):
            lifeline = open(ours, "wb")  # noqa: SIM115 - it stays open for as long as the command may run
            words = [sys.executable, "-I", "-S", supervisor.__file__, LIBRARIES, str(theirs), *command]
            return spawn(words, pass_fds=[theirs, self._guard.lock]), lifeline

    def stop(self, grace: float = 0) -> None:
        self._stop_at = min(self._stop_at, time.monotonic() + grace)

    @property
    def stopped(self) -> bool:
        return self._stop_at < inf or self._halted()

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise Stopped


def _end(group: int, lifeline: BinaryIO | None, ended: threading.Event) -> None:
    _signal(group, signal.SIGTERM)
    if lifeline and not ended.wait(KILL_AFTER_SECONDS):
        lifeline.close()
    if not ended.wait(KILL_AFTER_SECONDS):
        _signal(group, signal.SIGKILL)


def _signal(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # Nothing is left of the group.
        os.killpg(group, number)


def _has_members(group: int) -> bool:
    """Unlike `_is_alive`, it does not count the dead that nobody has reaped."""
    for process in psutil.process_iter() if _is_alive(group) else ():
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def _is_alive(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True
