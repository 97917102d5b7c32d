"""Lends an agent its login. It gets a copy, since it may replace the file, and a refresh on either side is carried to
the other at once, since the old token then stops working.

Only new values of tokens come back. A login can also hold addresses and commands, which a job must not set.
"""

import errno
import json
import os
import re
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

MOST_BYTES = 10_000_000
RENEWED = re.compile(r"(?i)\w*token|access|(last_)?refresh|\w*expir\w*")
# Jobs that run at once lend the same file.
CARRYING = threading.Lock()


class Holder(Protocol):
    """Where a login is kept, as JSON. Both methods may raise OSError."""

    def read(self) -> bytes: ...

    def write(self, login: bytes, /) -> None: ...


class Login:
    def __init__(self, users: Holder, lent: Holder) -> None:
        self._users = users
        self._lent = lent
        self._given: bytes | None = None
        """What both sides last had."""
        self.carry()

    def carry(self) -> None:
        with CARRYING, suppress(OSError, ValueError, RecursionError):
            theirs = self._users.read()
            if self._given is not None:
                theirs = self._take_back(self._given, theirs)
            if theirs != self._given:
                self._lent.write(theirs)
                self._given = theirs

    def _take_back(self, given: bytes, theirs: bytes) -> bytes:
        """Returns the user's login as it then is. Raises ValueError if their own program has half written it."""
        users = json.loads(theirs)
        try:
            copy = self._lent.read()
            if copy == given:
                return theirs
            lent = json.loads(copy)
            merged = _renewed(users, json.loads(given), lent)
        except (OSError, ValueError, RecursionError):
            return theirs
        if merged == users:
            return theirs
        renewed = json.dumps(merged, indent=2).encode()
        self._users.write(renewed)
        if merged == lent:  # The agent may be renewing it again, so its copy is left alone.
            self._given = renewed
        return renewed


def _renewed(users: Any, given: Any, lent: Any) -> Any:
    """The user's login, with each token that the job has renewed and the user has not."""
    if not (isinstance(users, dict) and isinstance(given, dict) and isinstance(lent, dict)):
        return users
    tokens = {name: value for name, value in lent.items() if RENEWED.fullmatch(name) and value != given.get(name)}
    merged = {name: _renewed(value, given.get(name), lent.get(name)) for name, value in users.items()}
    # An access token, its refresh token and their expiry go together.
    are_untouched = all(users.get(name) == given.get(name) for name in tokens)
    if are_untouched and all(_is_token(value, given.get(name)) for name, value in tokens.items()):
        merged |= tokens
    return merged


def _is_token(new: Any, old: Any) -> bool:
    """A program logs out by emptying its tokens."""
    if isinstance(new, str):
        return bool(new.strip()) and isinstance(old, str | None)
    return type(new) in (int, float) and new > 0 and isinstance(old, int | float | None)


class UsersFile(NamedTuple):
    path: Path

    def read(self) -> bytes:
        return self.path.read_bytes()

    def write(self, login: bytes) -> None:
        real = self.path.resolve()
        descriptor, draft = tempfile.mkstemp(dir=real.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(login)
            os.replace(draft, real)
        except OSError as error:
            os.unlink(draft)
            if error.errno != errno.EBUSY:
                raise
            real.write_bytes(login)  # It is mounted by itself, as in a container.


class PrivateFile(NamedTuple):
    """A file in a folder that a running job can change, so no link on the way to it is followed."""

    top: Path
    name: str

    def read(self) -> bytes:
        with self._folder(create=False) as folder:
            descriptor = os.open(os.path.basename(self.name), os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise OSError(errno.EINVAL, "not a file", self.name)
            return os.read(descriptor, MOST_BYTES)
        finally:
            os.close(descriptor)

    def write(self, content: bytes) -> None:
        draft = f".draft-{os.urandom(8).hex()}"
        with self._folder(create=True) as folder:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                file.write(content)
            try:
                os.rename(draft, os.path.basename(self.name), src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(draft, dir_fd=folder)
                raise

    @contextmanager
    def _folder(self, *, create: bool) -> Iterator[int]:
        flags = os.O_DIRECTORY | os.O_NOFOLLOW
        folder = os.open(self.top, flags)
        try:
            for part in Path(self.name).parts[:-1]:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(part, 0o700, dir_fd=folder)
                outer, folder = folder, os.open(part, flags, dir_fd=folder)
                os.close(outer)
            yield folder
        finally:
            os.close(folder)
