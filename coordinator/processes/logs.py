"""The two ways into a log: what jetpack writes itself, and what a command prints. Both are masked and capped."""

import io
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from coordinator.processes import scribe
from coordinator.processes.log_cap import Cap, Gap
from coordinator.secrets import masking

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

START_SCRIBE = f"import sys; sys.path.append(sys.argv[1]); from {scribe.__name__} import main; main()"


class Log(io.FileIO):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "a+")
        self._cap: Cap | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        given = bytes(data)
        self._cap = self._cap or Cap(self.fileno())
        self._cap.write(masking.scanner().mask(given))
        self._cap.cut_if_full()
        return len(given)


def progress_of(log: BinaryIO) -> int:
    """A number that changes whenever a command prints. The size would not do, since half a line is held back."""
    status = os.fstat(log.fileno())
    return status.st_size + status.st_mtime_ns


class Scribe:
    """Threads may share one."""

    def __init__(self, inherit: int) -> None:
        """`inherit` is the run's lock, so that no later run reads a log before it is whole."""
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", START_SCRIBE, Path(__file__).parents[2]],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                pass_fds=[inherit],
                start_new_session=True,
            )

    @contextmanager
    def copying_to(self, log: BinaryIO, follower: BinaryIO | None = None) -> Iterator["Output"]:
        """When the block ends, the log has all that was written to the pipe. `follower` reads the log meanwhile."""
        requests, theirs = socket.socketpair()
        source, sink = os.pipe()
        with requests, requests.makefile("rb") as answers, open(sink, "wb") as pipe:
            with theirs, open(source, "rb"):
                socket.send_fds(self._socket, [b"+"], [source, log.fileno(), theirs.fileno()])
            known = json.dumps(masking.scanner().known).encode()
            requests.sendall(len(known).to_bytes(4) + known)
            output = Output(pipe, requests, answers, follower)
            try:
                yield output
            finally:
                pipe.close()
                output.ask(scribe.FLUSH)

    def close(self) -> None:
        self._socket.close()
        self._process.wait()


class Output:
    """One command's."""

    def __init__(self, pipe: BinaryIO, requests: socket.socket, answers: BinaryIO, follower: BinaryIO | None) -> None:
        self.pipe = pipe
        self._requests = requests
        self._answers = answers
        self._follower = follower
        self._shift = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        """While the follower reads, the log is not cut."""
        if not self._follower:
            yield
            return
        self.ask(scribe.HOLD)
        try:
            yield
        finally:
            self.ask(scribe.RELEASE)

    def ask(self, request: bytes) -> None:
        with suppress(OSError, ValueError):  # The scribe was killed. The next command cannot start, and says so.
            self._requests.sendall(request)
            self._move_follower(Gap(*json.loads(self._answers.readline())))

    def _move_follower(self, gap: Gap) -> None:
        """To where the text that it would have read next now is, or to the gap if that text has gone."""
        moved = gap.shift - self._shift
        self._shift = gap.shift
        if not (moved and self._follower):
            return
        position = self._follower.tell()
        if position > gap.start:
            position = position - moved if position - moved >= gap.end else gap.start
        self._follower.seek(0, os.SEEK_END)  # This drops what it has read ahead.
        self._follower.seek(position)
