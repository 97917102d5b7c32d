"""Copies commands' output from their pipes to their logs, masked and capped. `logs.py` is the runner's side.

It is a process of its own, so that all that a job has printed reaches its log even if the run is suspended or killed.
"""

import fcntl
import json
import os
import select
import socket
import sys
import termios
import threading
from contextlib import suppress

from coordinator.processes.log_cap import Cap
from coordinator.secrets.scanner import Scanner
from coordinator.secrets.stream import StreamMasker

HOLD, RELEASE, FLUSH = b"h", b"r", b"f"
"""What the runner may ask. While it holds a log, that is not cut. Each request is answered with the log's `Gap`."""
PIECE = 2**18


def main() -> None:
    """Each byte on the standard input comes with a pipe, a log and a socket for requests. It ends with that input."""
    runner = socket.socket(fileno=0)
    ending, end = os.pipe()
    copies: list[threading.Thread] = []
    while descriptors := socket.recv_fds(runner, 1, 3)[1]:
        copy = threading.Thread(target=_copy, args=(*descriptors, ending))
        copy.start()
        copies = [*filter(threading.Thread.is_alive, copies), copy]
    os.close(end)
    for copy in copies:
        copy.join()


def _copy(pipe: int, log: int, control: int, ending: int) -> None:
    with open(pipe, "rb"), open(log, "rb"), socket.socket(fileno=control) as requests:
        size = int.from_bytes(requests.recv(4, socket.MSG_WAITALL))
        known = requests.recv(size, socket.MSG_WAITALL)
        if size and len(known) == size:  # If not, the run died before it started the command.
            Copy(pipe, log, requests, Scanner(json.loads(known))).run(ending)


class Copy:
    def __init__(self, pipe: int, log: int, requests: socket.socket, scanner: Scanner) -> None:
        self._pipe = pipe
        self._log = log
        self._requests = requests
        self._masker = StreamMasker(scanner)
        self._cap = Cap(log)
        self._is_held = False

    def run(self, ending: int) -> None:
        """A service that a setup has started keeps the pipe open after the runner has stopped asking."""
        awaited = {self._pipe: self._read, self._requests.fileno(): self._answer}
        poll = select.poll()
        for descriptor in (*awaited, ending):
            poll.register(descriptor, select.POLLIN)
        while awaited:
            descriptor = self._next(poll, ending)
            if descriptor == ending:
                break
            is_open = awaited[descriptor]()
            if not is_open:
                poll.unregister(descriptor)
                del awaited[descriptor]
        self._flush()

    def _next(self, poll: "select.poll", ending: int) -> int:
        """The pipe comes last, since a flood would keep it ready for ever."""
        ready = {descriptor for descriptor, _ in poll.poll()}
        return next(it for it in (ending, self._requests.fileno(), self._pipe) if it in ready)

    def _read(self, most: int = PIECE) -> int:
        data = os.read(self._pipe, most)
        if data:
            self._write(self._masker.feed(data))
            with suppress(OSError):  # Half a line is held back, but shows that the command has not stalled.
                os.utime(self._log)
        return len(data)

    def _answer(self) -> int:
        request = b""
        with suppress(OSError):
            request = self._requests.recv(1)
        self._is_held = request == HOLD
        if request == FLUSH:
            self._flush()
        self._write(b"")
        with suppress(OSError):
            self._requests.sendall(json.dumps(self._cap.gap).encode() + b"\n")
        return len(request)

    def _flush(self) -> None:
        """Only what is in the pipe now, since something may still be writing to it."""
        waiting = int.from_bytes(fcntl.ioctl(self._pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
        while waiting > 0:
            waiting -= self._read(waiting)
        self._write(self._masker.flush())

    def _write(self, data: bytes) -> None:
        with suppress(OSError):  # On a full disk the command must not be left waiting.
            self._cap.write(data)
            if not self._is_held:
                self._cap.cut_if_full()
