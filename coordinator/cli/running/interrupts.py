"""Passes Ctrl-C, other signals and the requests of `jetpack stop` on to a run."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from coordinator.cli.signals import interrupts_go_to
from coordinator.processes.presence import Presence, Request
from coordinator.runner.run import Runner
from datalayer import StoreError

GIVE_UP_SECONDS = 10
LOOK_SECONDS = 0.1
INTERRUPTED = 130


@contextmanager
def interruptible(runner: Runner, presence: Presence, wind_down: Callable[[], None]) -> Iterator[None]:
    # A suspended process may hold the store's lock for good. The jobs are stopped by then, and the next run tidies up.
    last_resort = threading.Timer(GIVE_UP_SECONDS, os._exit, [INTERRUPTED])
    last_resort.daemon = True

    def handle(number: int) -> None:
        runner.interrupt(now=number != signal.SIGINT)
        if runner.interrupts == 1:
            wind_down()
        elif not last_resort.ident:
            last_resort.start()

    try:
        with interrupts_go_to(handle), _heeding(presence, runner):
            yield
    except StoreError:
        if runner.interrupts < 2:
            raise
        raise KeyboardInterrupt from None  # It gave up waiting for the store because it was told to stop.
    finally:
        last_resort.cancel()


@contextmanager
def _heeding(presence: Presence, runner: Runner) -> Iterator[None]:
    """The run signals itself, so a request does just what the keys do. Asking twice to let jobs finish stops none."""

    def look() -> None:
        has_asked = False
        while not ended.wait(LOOK_SECONDS):
            if presence.is_asked(Request.NOW):
                os.kill(os.getpid(), signal.SIGTERM)
                return
            if presence.is_asked(Request.FINISH) and not (has_asked or runner.interrupts):
                has_asked = True
                os.kill(os.getpid(), signal.SIGINT)

    ended = threading.Event()
    thread = threading.Thread(target=look, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
