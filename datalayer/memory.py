"""Keeps Python's garbage collector out of work on very many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collection() -> Iterator[None]:
    """A large plan is millions of objects that all stay alive, and the collector would walk them over and over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Move them to the oldest generation, which skips two collections.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
