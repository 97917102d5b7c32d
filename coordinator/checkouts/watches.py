"""Has Linux say whether anything in a large folder has changed, which spares looking at each file for every task.

It is only a short cut. Elsewhere, or if the kernel has no room for more watches, nothing is known to be unchanged.
"""

import ctypes
import os
import select
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import NamedTuple

# inotify's bits for a write, a change of mode or date, closing after a write, moves, creations and removals.
ANY_CHANGE = 0x2 | 0x4 | 0x8 | 0xC0 | 0x100 | 0x200 | 0x400 | 0x800
LEAST_FOLDERS = 50
# The user's editor draws on the same limits.
MOST_WATCHED = 32
SHARE_OF_LIMIT = 4
LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")


class Watch(NamedTuple):
    events: FileIO
    inode: int
    folders: int
    since: int


class Watches:
    """Threads may share one, if each asks about its own folders."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._watches: dict[Path, Watch] = {}
        self._passed_over: set[Path] = set()
        """Those that are too small to gain, or that there was no room for."""
        weakref.finalize(self, _close, self._watches)

    def is_unchanged(self, folder: Path, since: int) -> bool:
        """False may also mean that it is not known."""
        watch = self._watches.get(folder)
        if not watch:
            return False
        waiting = select.poll()
        waiting.register(watch.events, select.POLLIN)
        if not waiting.poll(0) and watch.since <= since and watch.inode == folder.lstat().st_ino:
            return True
        with self._mutex:
            del self._watches[folder]
        watch.events.close()
        return False

    def add(self, folder: Path, since: int) -> None:
        """The caller has found it unchanged since that time."""
        if sys.platform != "linux" or folder in self._passed_over:
            return
        found = subprocess.run(["find", folder, "-type", "d", "-print0"], capture_output=True, start_new_session=True)
        folders = found.stdout.split(b"\0")[:-1]
        self._passed_over.add(folder)
        if found.returncode or len(folders) < LEAST_FOLDERS:
            return
        with self._mutex, suppress(OSError):
            total = len(folders) + sum(it.folders for it in self._watches.values())
            if len(self._watches) < MOST_WATCHED and total <= int(LIMIT.read_text()) // SHARE_OF_LIMIT:
                self._watches[folder] = Watch(_watching(folders), folder.lstat().st_ino, len(folders), since)
                self._passed_over.remove(folder)


def _close(watches: dict[Path, Watch]) -> None:
    for watch in watches.values():
        watch.events.close()


def _watching(folders: list[bytes]) -> FileIO:
    libc = ctypes.CDLL(None)
    descriptor = libc.inotify_init1(os.O_CLOEXEC)
    if descriptor < 0:
        raise OSError("inotify is not available")
    events = FileIO(descriptor)
    if any(libc.inotify_add_watch(descriptor, folder, ANY_CHANGE) < 0 for folder in folders):
        events.close()
        raise OSError("there is no room for more watches")
    return events
