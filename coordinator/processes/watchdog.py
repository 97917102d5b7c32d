"""Kills the runner's jobs if the runner itself is killed. It runs as a script, and ends when its input does.

Each line of that input is `+` or `-`, and then a process group, or the mark of a command that is being started.
"""

import os
import signal
import sys
import time
from contextlib import suppress

MARK = "JETPACK_MARK"
"""The variable that has a command's mark."""
SEARCHES, SEARCH_SECONDS = 10, 0.1


def main(libraries: list[str]) -> None:
    watched: set[str] = set()
    for line in sys.stdin:
        name = line[1:].strip()
        if line.startswith("+"):
            watched.add(name)
        else:
            watched.discard(name)
    groups = set(filter(str.isdigit, watched))
    for group in groups:
        with suppress(OSError):
            os.killpg(int(group), signal.SIGKILL)
    sys.path += libraries
    for mark in watched - groups:
        end_marked(mark)


def end_marked(mark: str) -> None:
    """The runner was killed as it started this command, which may not have its variables yet."""
    from coordinator.processes import strays

    for _ in range(SEARCHES):
        if strays.end({MARK: mark}, since=0):
            return
        time.sleep(SEARCH_SECONDS)


if __name__ == "__main__":
    main(sys.argv[1:])
