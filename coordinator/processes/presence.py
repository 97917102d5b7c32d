"""How the runs of a repository are found on this machine, and asked to stop.

Each run holds a lock on a file of its own. The system lets go of that lock however the run ends, so it stays true
after a kill or a reboot, when a process id may have come to mean another program. A request to stop is a file beside
it, which the run looks for.
"""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from datalayer.engine import location

ID = re.compile("[0-9a-f]{16}")


class Request(StrEnum):
    FINISH = "finish"
    """As one Ctrl-C."""
    NOW = "now"
    """As two."""


class Presence(NamedTuple):
    file: Path

    @property
    def id(self) -> str:
        return self.file.name

    def is_alive(self) -> bool | None:
        """None if the run has left no file here: it has ended, or it belongs to another checkout or machine."""
        try:
            with self.file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            return None
        return False

    def pid(self) -> int | None:
        """As the run knows it. In a container, that is not the number that others see."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            return int(json.loads(self.file.read_bytes())["pid"])
        return None

    def ask(self, request: Request) -> None:
        self._file_of(request).touch()

    def is_asked(self, request: Request) -> bool:
        return os.path.exists(self._file_of(request))

    def remove(self) -> None:
        for file in (self.file, *map(self._file_of, Request)):
            with suppress(OSError):
                file.unlink()

    def _file_of(self, request: Request) -> Path:
        return self.file.with_suffix(f".{request}")


def _folder() -> Path:
    return location.own_folder() / "alive"


def everyone() -> list[Presence]:
    """With the runs that have died, until a later run clears them away."""
    with suppress(OSError):
        return [Presence(file) for file in sorted(_folder().iterdir()) if ID.fullmatch(file.name)]
    return []


def new_id() -> str:
    return os.urandom(8).hex()


@contextmanager
def present(id: str) -> Iterator[Presence]:
    folder = _folder()
    location.make_folder(folder.parent)
    folder.mkdir(exist_ok=True)
    own = Presence(folder / id)
    # The file has another name until it is locked, or the run could be taken for dead.
    draft = own.file.with_suffix(".draft")
    with draft.open("x") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump({"pid": os.getpid()}, file)
        file.flush()
        draft.rename(own.file)
        try:
            yield own
        finally:
            own.remove()
