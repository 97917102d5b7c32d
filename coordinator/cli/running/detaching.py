"""`run --detach`. The command starts itself again in a session of its own, and waits until that run has started.

Until then the run writes to the user's terminal, so one that cannot start fails as it always does.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TextIO

from coordinator.cli.signals import interrupts_go_to
from datalayer import JetpackError
from datalayer.engine import location

STARTED_PIPE = "JETPACK_STARTED_PIPE"


def start_in_background(arguments: Sequence[str]) -> int:
    """Returns 0 once the run has started, or else its exit code."""
    reading, writing = os.pipe()
    # -P keeps a project's own package of the same name from being imported in place of jetpack's.
    command = [sys.executable, "-P", "-m", "coordinator", *arguments]
    environment = {**os.environ, STARTED_PIPE: str(writing)}
    run = subprocess.Popen(command, env=environment, pass_fds=[writing], start_new_session=True)
    os.close(writing)
    with open(reading, "rb", buffering=0) as pipe, interrupts_go_to(run.send_signal):
        has_started = pipe.read(1)
        if has_started:
            return 0
        status = run.wait()
    if status < 0:
        raise JetpackError(f"the run was ended by {signal.Signals(-status).name} before it had started. Run it again")
    return status


class Background:
    """The other side: the process that goes on."""

    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._own_streams = sys.stdout, sys.stderr
        # What the run starts must not inherit the terminal, or whoever reads the command's output would wait for it.
        sys.stdout, sys.stderr = map(_moved_aside, self._own_streams)

    @classmethod
    def of_this_process(cls) -> Self | None:
        pipe = os.environ.pop(STARTED_PIPE, "")  # Jobs must not see it.
        return cls(int(pipe)) if pipe.isdecimal() else None

    def new_log(self) -> Path:
        return location.own_folder() / "logs" / f"output-{time.time_ns() // 10**6}.log"

    def leave_terminal(self, log: Path) -> None:
        """From here on all output goes to the log, and the command that the user typed returns."""
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        terminal = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = self._own_streams
        for stream in terminal:
            with suppress(OSError):  # It may have gone already.
                stream.close()
        with suppress(OSError):
            os.write(self._pipe, b"\n")
        os.close(self._pipe)


def _moved_aside(stream: TextIO) -> TextIO:
    """The same stream under a number that is not inherited. Its old number leads nowhere."""
    stream.flush()
    moved = os.fdopen(os.dup(stream.fileno()), "w", buffering=1, encoding=stream.encoding, errors=stream.errors)
    with open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), stream.fileno())
    return moved
