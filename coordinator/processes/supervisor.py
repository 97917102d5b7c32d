"""Runs an agent, and then ends all that it started. It runs as a script.

Agents start their commands in sessions of their own, which a signal to the process group does not reach. On Linux,
orphans are handed to this process, so none escapes. Elsewhere, it ends those that it has seen.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36
LOOK_SECONDS = 1
KILL_SECONDS = 3
CANNOT_START = 127


def wait_for_group(descendants: Callable[[], list[int]], asked_to_end: threading.Event, lifeline: int) -> None:
    """A sandbox's first process ends at SIGTERM, and the agent in it must still get its time to end."""
    while asked_to_end.is_set() and not select.select([lifeline], [], [], 0.02)[0]:
        with suppress(ProcessLookupError):
            if os.getpgrp() not in map(os.getpgid, descendants()):
                return


def main(libraries: str, lifeline: int, command: list[str]) -> int:
    """The runner holds the other end of `lifeline`, a pipe. When that is closed, everything is killed."""
    sys.path.append(libraries)
    import psutil

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A SIGTERM to the group must not end this process while the agent writes its last report. A handler is used
    # because the agent would inherit SIG_IGN.
    asked_to_end = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: asked_to_end.set())
    try:
        agent = subprocess.Popen(command)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return CANNOT_START
    seen: set[psutil.Process] = set()

    def is_alive(process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    def track_descendants() -> set[psutil.Process]:
        """Remember any new descendants, and return all that are still alive."""
        nonlocal seen
        seen = set(filter(is_alive, seen.union(psutil.Process().children(recursive=True))))
        return seen

    def watch() -> None:
        while not select.select([lifeline], [], [], LOOK_SECONDS)[0]:
            with suppress(psutil.Error, OSError):  # This thread must live to kill the agent.
                track_descendants()
        os.kill(agent.pid, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    while True:  # Adopted orphans are reaped here too.
        pid, wait_status = os.wait()
        if pid == agent.pid:
            break
    wait_for_group(lambda: [process.pid for process in track_descendants()], asked_to_end, lifeline)
    deadline = time.monotonic() + KILL_SECONDS
    while True:
        left = track_descendants()
        if not left or time.monotonic() >= deadline:
            break
        for process in left:
            with suppress(psutil.Error):
                process.kill()
    return os.waitstatus_to_exitcode(wait_status)


if __name__ == "__main__":
    status = main(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
    if status < 0:  # Die of the same signal as the agent.
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)
