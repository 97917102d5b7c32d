"""Keeps the beginning and the end of what one writer adds to a log."""

import os
from typing import NamedTuple

HEAD, TAIL = 2 * 2**20, 8 * 2**20
LEFT_OUT = "\n[... {:,} bytes are left out ...]\n"
LINE_SEARCH = 2**16


class Gap(NamedTuple):
    """Where the note of what is left out stands in the file."""

    start: int
    end: int
    shift: int
    """How far all cuts together have moved what comes after it."""


class Cap:
    def __init__(self, descriptor: int) -> None:
        """The file is open for reading and appending."""
        self._descriptor = descriptor
        start = os.fstat(descriptor).st_size + HEAD
        self.gap = Gap(start, start, 0)
        self._room = HEAD + 2 * TAIL
        self._left_out = 0

    def write(self, data: bytes) -> None:
        self._room -= len(data)
        while data:
            data = data[os.write(self._descriptor, data) :]

    def cut_if_full(self) -> None:
        if self._room >= 0:
            return
        self._room = TAIL
        start, end, shift = self.gap
        resumes = os.fstat(self._descriptor).st_size - TAIL
        if resumes <= end:  # Another writer has cut the file.
            return
        tail = os.pread(self._descriptor, 2 * TAIL, resumes)
        rest_of_line = tail.find(b"\n", 0, LINE_SEARCH) + 1
        resumes += rest_of_line
        self._left_out += resumes - end
        note = LEFT_OUT.format(self._left_out).encode()
        self.gap = Gap(start, start + len(note), shift + resumes - start - len(note))
        os.ftruncate(self._descriptor, start)
        self.write(note + tail[rest_of_line:])
        self._room = TAIL
