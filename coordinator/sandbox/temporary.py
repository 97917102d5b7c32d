"""Temporary folders that a later run removes if their process is killed. Each is locked for as long as it is used."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "jetpack-scratch-"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    while True:
        folder = Path(tempfile.mkdtemp(prefix=PREFIX))
        with _locking(folder, fcntl.LOCK_EX) as is_ours:
            if not is_ours:
                continue  # Another run has taken it for abandoned before it was locked.
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
            return


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError), _locking(folder, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_ours:
            if is_ours and folder.lstat().st_uid == os.geteuid():
                shutil.rmtree(folder)


@contextmanager
def _locking(folder: Path, how: int) -> Iterator[bool]:
    """Gives whether the folder is still there."""
    try:
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        yield False
        return
    try:
        fcntl.flock(lock, how)
        yield folder.exists()
    finally:
        os.close(lock)
