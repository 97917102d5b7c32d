"""Measures the time for which this process has been awake, so that a time limit is not used up by a suspension."""

import time

# The monotonic clock runs on through Ctrl-Z, and while a virtual machine's host sleeps.
LONGEST_GAP_SECONDS = 1


class Stopwatch:
    """It must be read often. Of a long gap between two readings, only the start counts."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._read_at = time.monotonic()

    def seconds(self) -> float:
        now = time.monotonic()
        self._seconds += min(now - self._read_at, LONGEST_GAP_SECONDS)
        self._read_at = now
        return self._seconds
