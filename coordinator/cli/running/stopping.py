"""Asks the runs of this repository to end, and waits until they have."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from coordinator.processes.presence import Presence, Request

LOOK_SECONDS = 0.05
EXIT_SECONDS = 2


def stop_and_wait(runs: Sequence[Presence], request: Request) -> None:
    processes = [process for process in map(_process_of, runs) if process]
    for run in runs:
        run.ask(request)
    while any(run.is_alive() for run in runs):
        for process in processes:
            if _status(process) == psutil.STATUS_STOPPED:  # After Ctrl-Z, it would never see the request.
                with suppress(psutil.Error):
                    process.resume()
        time.sleep(LOOK_SECONDS)
    for run in runs:
        if run.is_alive() is None:  # It may have ended just before it was asked.
            run.remove()
    # A run lets go of its lock a moment before its process exits.
    deadline = time.monotonic() + EXIT_SECONDS
    while time.monotonic() < deadline and any(_status(it) != psutil.STATUS_ZOMBIE for it in processes):
        time.sleep(LOOK_SECONDS)


def _process_of(run: Presence) -> psutil.Process | None:
    """The number that a run has written down counts only if that process has the run's file open."""
    pid = run.pid()
    if not pid:
        return None
    with suppress(psutil.Error, ValueError, OverflowError):
        process = psutil.Process(pid)
        if os.path.realpath(run.file) in (file.path for file in process.open_files()):
            return process
    return None


def _status(process: psutil.Process) -> str:
    """One that has gone counts as a zombie. psutil notices if its number has been given to another."""
    with suppress(psutil.Error):
        if process.is_running():
            return process.status()
    return psutil.STATUS_ZOMBIE
