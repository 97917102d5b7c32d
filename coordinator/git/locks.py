"""Locks on files, which end with the process that holds them."""

import fcntl
import time


def wait_for_lock(descriptor: int, seconds: float) -> bool:
    """Take the lock, and return whether that worked. The wait is bounded, since the holder may be suspended."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
        time.sleep(0.005)
