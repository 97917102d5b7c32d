"""Reads the file that an agent prints to. It can print faster than we read, so reading is bounded by time."""

import time
from collections.abc import Iterator
from typing import BinaryIO

from coordinator.processes.shell import size_of

LONGEST_LINE = 2**23
LOOK_SECONDS = 0.1
LAST_LOOK_SECONDS = 3
LAST_LINES = 1000


def new_lines(reader: BinaryIO, seconds: float = LOOK_SECONDS) -> Iterator[bytes]:
    """The whole lines that have been written since the last call, for as long as there is time."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        line = reader.readline(LONGEST_LINE)
        if not line.endswith(b"\n") and len(line) < LONGEST_LINE:
            reader.seek(-len(line), 1)
            return
        yield line


def remaining_lines(reader: BinaryIO) -> Iterator[bytes]:
    """The lines left after the agent has ended. If there are too many to read in time, the middle ones are skipped.

    The last line is returned even if it has no newline.
    """
    yield from new_lines(reader, LAST_LOOK_SECONDS)
    start = max(reader.tell(), size_of(reader) - LONGEST_LINE)
    is_cut = start > reader.tell()
    reader.seek(start)
    lines = reader.read(LONGEST_LINE).rsplit(b"\n", LAST_LINES)
    if is_cut or len(lines) > LAST_LINES:
        lines[0] = b"[... more than could be read in time ...]"
    yield from filter(None, lines)
