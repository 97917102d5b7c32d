"""Keeps a store from `git clean` where `location.protect` cannot, because the user's rules do not ignore its folder.

The file then lies in git's own folder, and `.jetpack` has a link to it, which is made again after each clean.
"""

import fcntl
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from datalayer.engine.location import FOLDER, SHELTER, make_folder

# Processes that have the store open hold these too, and must go on sharing them with those that open it later.
LOG_FILES = ("-wal", "-shm")
LOCK = "-lock"


def _sheltered(store: Path) -> Path | None:
    """Where this store would be kept. None unless it is in the `.jetpack` of a main checkout."""
    top = store.parent.parent
    if store.parent.name == FOLDER and os.path.isfile(top / ".git" / "HEAD"):
        return top / SHELTER / store.name
    return None


def restore_link(store: Path) -> None:
    if os.path.lexists(store):
        return
    kept = _sheltered(store)
    if kept and os.path.exists(kept):
        with suppress(OSError):
            make_folder(store.parent)
            _link(store)


def shelter(store: Path) -> None:
    """Call it after `protect`. The store need not exist yet."""
    kept = _sheltered(store)
    if not kept or os.path.exists(store.parent / ".git") or os.path.islink(store):
        return
    with suppress(OSError, sqlite3.Error):  # A sandbox may forbid writing to .git. The store works without this.
        kept.parent.mkdir(exist_ok=True)
        if store.exists():
            _move(store, kept)
        else:
            _link(store)


def _link(store: Path, link: Path | None = None) -> None:
    (link or store).symlink_to(Path("..", SHELTER, store.name))


def _move(store: Path, kept: Path) -> None:
    """Other processes may be using it, so the files get their new names before they lose the old."""
    with open(f"{store}{LOCK}", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if store.is_symlink():
            return
        with closing(sqlite3.connect(store)) as db:
            db.execute("PRAGMA user_version")  # While this has it open, nobody makes or removes its log.
            _set_aside(kept)
            for ending in ("", LOCK, *LOG_FILES):
                if os.path.exists(f"{store}{ending}"):
                    os.link(f"{store}{ending}", f"{kept}{ending}")
            link = Path(f"{store}-link")
            link.unlink(missing_ok=True)
            _link(store, link)
            link.replace(store)
        for ending in LOG_FILES:
            Path(f"{store}{ending}").unlink(missing_ok=True)


def _set_aside(kept: Path) -> None:
    """There is an earlier store if the user has put a file in the place of the link, as to restore a backup."""
    earlier = f"{kept}.replaced-{os.urandom(4).hex()}"
    for ending in ("", LOCK, *LOG_FILES):
        with suppress(FileNotFoundError):
            os.rename(f"{kept}{ending}", f"{earlier}{ending}")
