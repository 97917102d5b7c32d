"""Finds processes by their variables, and ends them. That reaches a daemon which has left its process group."""

import os
import signal
from collections.abc import Mapping
from contextlib import suppress

import psutil

CLOCK_SLACK_SECONDS = 5


def end(marks: Mapping[str, str], since: float) -> bool:
    """Those that have started since that time and have one of these variables. Returns whether there were any."""
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_new = process.create_time() >= since - CLOCK_SLACK_SECONDS
            if is_new and process.environ().items() & marks.items():
                found = True
                process.kill()
                os.killpg(process.pid, signal.SIGKILL)  # It may lead a group.
    return found
