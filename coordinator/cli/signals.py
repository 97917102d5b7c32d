"""Lets a command that starts other processes end them itself when it is told to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def interrupts_go_to(handle: Callable[[int], object]) -> Iterator[None]:
    """`handle` is given the signal's number. Under nohup, a hang-up stays ignored."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {}
    for number in numbers:
        before[number] = signal.signal(number, lambda caught, _: handle(caught))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
