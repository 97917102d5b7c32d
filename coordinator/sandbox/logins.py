"""Lends an agent its login. It gets a copy, since it may replace the file, and a refresh on either side is carried to
the other at once, since the old token then stops working."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from coordinator.sandbox.home import make_room

MOST_BYTES = 1_000_000


class Login:
    def __init__(self, users: Path, home: Path, name: str) -> None:
        self._users = users.resolve()
        self._home = home
        self._name = name
        self._agreed = b""
        self.carry()

    def carry(self) -> None:
        with suppress(OSError):
            theirs = self._users.read_bytes()
            if theirs != self._agreed:
                make_room(self._home, self._name).write_bytes(theirs)
                self._agreed = theirs
                return
            lent = self._read_copy()
            if lent != theirs and _is_refreshed(theirs, lent):
                with tempfile.NamedTemporaryFile(dir=self._users.parent, delete=False) as draft:
                    draft.write(lent)
                os.replace(draft.name, self._users)
                self._agreed = lent

    def _read_copy(self) -> bytes:
        copy = self._home / self._name
        if copy.resolve() != copy or not copy.is_file():
            return self._agreed
        with copy.open("rb") as file:
            return file.read(MOST_BYTES)


def _is_refreshed(before: bytes, after: bytes) -> bool:
    try:
        old, new = json.loads(before), json.loads(after)
    except (ValueError, RecursionError):
        return False
    return isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys()
