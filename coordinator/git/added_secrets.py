"""Finds the secrets that a change adds. Files are read in pieces, so their size does not matter."""

import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import IO, NamedTuple

from coordinator.git import replay, trees
from coordinator.git.commits import Commit
from coordinator.git.repository import GitError, Repository
from coordinator.git.trees import ABSENT, EMPTY_TREES, SUBMODULE, FileChange, TreeEntry
from coordinator.secrets import masking
from coordinator.secrets.scanner import Scanner
from datalayer.model.flags import named

PIECE, OVERLAP = 2**20, 2**15
MOST_NAMED = 20
MOST_REMEMBERED = 100_000
NO_MATCH = 1
LFS_POINTER = re.compile(rb"version https://git-lfs\S*\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n")
LONGEST_POINTER = 1024


class Secret(NamedTuple):
    path: str
    line: int
    """0 if it is in the file's name, or in no file."""
    what: str
    value: bytes

    @property
    def place(self) -> str:
        path = masking.mask(self.path)
        return f"{path}:{self.line}" if self.line else path

    @property
    def description(self) -> str:
        return f"{self.place} has {self.what}"


def find(
    repository: Repository,
    base: str,
    changes: Sequence[FileChange],
    is_allowed: Callable[[Secret], bool] = lambda secret: False,
) -> list[Secret]:
    """The first places of the first few values that `base` does not have. `changes` are those from `base`."""
    scanner = masking.scanner()
    moved = {change.old.blob for change in changes}
    written = [(change.path, change.new) for change in changes if change.new.blob not in moved]
    added = [change.path for change in changes if change.old.mode == ABSENT]
    seen: set[bytes] | None = None
    found: list[Secret] = []
    for secret in _in_names_and_files(repository, scanner, added, written):
        if seen is None:  # Most values that are not new were in the same files, and that saves searching the base.
            before = [(change.path, change.old) for change in changes]
            old_names = [path for path, entry in before if entry.mode != ABSENT]
            old = _in_names_and_files(repository, scanner, old_names, before)
            seen = {it.value for it in islice(old, MOST_REMEMBERED)}
        if secret.value not in seen and not is_in(repository, base, secret) and not is_allowed(secret):
            found.append(secret)
        seen.add(secret.value)
        if len(found) == MOST_NAMED:
            break
    return found


def in_commits(
    repository: Repository,
    new: Sequence[Commit],
    known: Sequence[str],
    is_approved: Callable[[Secret], bool] = lambda secret: False,
) -> list[Secret]:
    """Those that a push of the `new` commits would publish. The remote has the `known` ones already."""
    base, *others = known or [EMPTY_TREES[repository.object_format]]

    def is_allowed(secret: Secret) -> bool:
        return any(is_in(repository, commit, secret) for commit in others) or is_approved(secret)

    in_files = find(repository, base, _every_version(repository, base, new), is_allowed)
    in_messages = [secret for commit in new for secret in _in_message(commit)]
    return [*in_files, *in_messages]


def places(secrets: Sequence[Secret]) -> str:
    return named([secret.description for secret in secrets])


def _every_version(repository: Repository, base: str, new: Sequence[Commit]) -> list[FileChange]:
    """Each is compared with the base's file. A secret that a later commit takes out is published all the same."""
    pairs = [(commit.parent, commit.id) for commit in new if commit.parent]
    written = {(it.path, it.new) for own in trees.diff_each(repository, pairs) for it in own if it.new.mode != ABSENT}
    for commit in new:
        if not commit.parent:
            written.update(trees.listing(repository, commit.id).items())
    files = trees.listing(repository, base)
    found = [FileChange(path, replay.entry_in(repository, files, path), entry) for path, entry in sorted(written)]
    return [change for change in found if change.old != change.new]


def _in_message(commit: Commit) -> list[Secret]:
    text = os.fsencode(commit.message)
    found = [it for it in masking.scanner().find(text) if it.is_certain]
    return [Secret(f"the message of {commit.id[:12]}", 0, it.what, text[it.start : it.end]) for it in found]


def is_in(repository: Repository, commit: str, secret: Secret) -> bool:
    try:  # The value goes on stdin, since anybody can see a command's arguments.
        repository.git("grep", "-q", "-a", "-F", "-f", "-", commit, "--", given=os.fsdecode(secret.value))
    except GitError as error:
        if error.status != NO_MATCH:
            raise
        return False
    return True


def _in_names_and_files(
    repository: Repository, scanner: Scanner, names: Sequence[str], files: Sequence[tuple[str, TreeEntry]]
) -> Iterator[Secret]:
    for path in names:
        name = os.fsencode(path)
        yield from (Secret(path, 0, it.what, name[it.start : it.end]) for it in scanner.find(name) if it.is_certain)
    blobs = [(path, entry.blob) for path, entry in files if entry.mode not in (ABSENT, SUBMODULE)]
    if not blobs:
        return
    with repository.reading("cat-file", "--batch", given="".join(f"{blob}\n" for _, blob in blobs)) as output:
        for path, blob in blobs:
            size = output.readline().rpartition(b" ")[2].strip()
            if not size.isdigit():
                raise GitError(f"git cannot read {blob}, which is {path}")
            if int(size) > LONGEST_POINTER:
                yield from _in_file(scanner, path, output, int(size))
            else:
                yield from _in_small_file(repository, scanner, path, output.read(int(size)))
            output.readline()


def _in_small_file(repository: Repository, scanner: Scanner, path: str, content: bytes) -> Iterator[Secret]:
    """It may stand for a file in Git LFS, which is pushed with it."""
    yield from _in_file(scanner, path, io.BytesIO(content), len(content))
    if pointer := LFS_POINTER.match(content):
        name = pointer[1].decode()
        file = repository.lfs_objects / name[:2] / name[2:4] / name
        if file.is_file():
            with file.open("rb") as large:
                yield from _in_file(scanner, path, large, file.stat().st_size)


def _in_file(scanner: Scanner, path: str, output: IO[bytes], size: int) -> Iterator[Secret]:
    data = b""
    line = 1
    while size:
        piece = output.read(min(size, PIECE))
        if not piece:
            raise GitError(f"git stopped in the middle of {path}")
        size -= len(piece)
        # The pieces overlap, and each answers only for what lies well inside it.
        first = max(len(data) - OVERLAP, 0)
        data += piece
        last = len(data) - OVERLAP if size else len(data)
        counted = first
        for found in scanner.find(data):
            if found.is_certain and first <= found.start < last:
                line += data.count(b"\n", counted, found.start)
                counted = found.start
                yield Secret(path, line, found.what, data[found.start : found.end])
        line += data.count(b"\n", counted, last)
        data = data[-2 * OVERLAP :]
