"""Keeps a browser signed in while `jetpack board` is stopped and started again."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256

from coordinator.checkouts.folders import state_folder
from datalayer.registries.tokens import new_secret

KEPT_SECONDS = 24 * 3600


@contextmanager
def cookie_for(store: str) -> Iterator[str]:
    """The secret of the last board on this store, if that started or stopped within a day. Otherwise a new one."""
    path = state_folder() / "boards" / sha256(os.fsencode(store)).hexdigest()[:16]
    secret = new_secret()
    with suppress(OSError, ValueError):
        if time.time() - path.stat().st_mtime < KEPT_SECONDS:
            kept = path.read_text()
            if len(kept) == len(secret):
                secret = kept
    with suppress(OSError):  # Without the file, a restart only means opening the new link.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(secret)
    try:
        yield secret
    finally:
        with suppress(OSError):
            os.utime(path)
