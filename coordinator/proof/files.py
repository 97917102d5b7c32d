"""Reads the two sides of a change, with few git processes and none until something is asked."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from coordinator.git import trees
from coordinator.git.repository import GitError, Repository, fields
from coordinator.git.trees import ABSENT, LINK, FileChange, TreeEntry

MOST_LINKS = 8


class Blobs:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._texts: dict[str, str] = {}

    def text(self, entry: TreeEntry) -> str:
        """Empty for what is absent. Of a huge file, only the beginning."""
        if not (entry.is_file or entry.mode == LINK):
            return ""
        if entry.blob not in self._texts:
            self._texts[entry.blob] = trees.read(self._repository, entry)
        return self._texts[entry.blob]

    def pairs(self, changes: Sequence[FileChange]) -> Iterator[tuple[FileChange, str, str]]:
        """Each change with its old and its new text. One process reads them all, and none is kept."""
        if not changes:
            return
        wanted = "".join(f"{entry.blob}\n" for it in changes for entry in (it.old, it.new) if entry.is_file)
        with self._repository.reading("cat-file", "--batch", given=wanted) as output:

            def read(entry: TreeEntry) -> str:
                if not entry.is_file:
                    return ""
                header = output.readline().split()
                if not header or not header[-1].isdigit():
                    raise GitError(f"git cannot read the file {entry.blob}. Run git fsck")
                size = int(header[-1])
                content = output.read(min(size, trees.MOST_READ))
                left = size + 1 - len(content)
                while left and (skipped := output.read(min(left, trees.MOST_READ))):
                    left -= len(skipped)
                return os.fsdecode(content)

            for change in changes:
                yield change, read(change.old), read(change.new)


class Files:
    """One tree."""

    def __init__(self, blobs: Blobs, listing: Callable[[], Mapping[str, TreeEntry]]) -> None:
        self.blobs = blobs
        self._listing = listing

    @classmethod
    def of(cls, repository: Repository, tree: str) -> "Files":
        return cls(Blobs(repository), lambda: trees.listing(repository, tree))

    def after(self, changes: Iterable[FileChange]) -> "Files":
        def listing() -> dict[str, TreeEntry]:
            entries = {**self.entries, **{it.path: it.new for it in changes}}
            return {path: entry for path, entry in entries.items() if entry.mode != ABSENT}

        return Files(self.blobs, listing)

    @cached_property
    def entries(self) -> Mapping[str, TreeEntry]:
        return self._listing()

    @cached_property
    def folders(self) -> set[str]:
        found = {""}
        for path in self.entries:
            while (path := posixpath.dirname(path)) not in found:
                found.add(path)
        return found

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    def target(self, path: str) -> str:
        """Where a symbolic link leads, or else the path itself."""
        for _ in range(MOST_LINKS):
            if path not in self or self.entries[path].mode != LINK:
                break
            path = join(posixpath.dirname(path), self.blobs.text(self.entries[path]))
        return path

    def text(self, path: str) -> str:
        entry = self.entries.get(self.target(path))
        return self.blobs.text(entry) if entry else ""


def files_with(repository: Repository, tree: str, pattern: str) -> list[str]:
    """The text files in which a line matches one of git's extended regular expressions."""
    found = repository.answer("grep", "--no-color", "-I", "-l", "-z", "-E", "-e", pattern, tree, "--")
    return [name.removeprefix(f"{tree}:") for name in fields(found or "")]


def join(folder: str, path: str) -> str:
    """The top of the repository is the empty path."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def importing(path: str) -> str:
    """A pattern, which git also reads, of the lines that import a module."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    if stem in ("__init__", "index"):
        stem = posixpath.basename(folder)
    if not re.fullmatch(r"[\w-]+", stem):
        return r"""(require\(|from )['"]\.\./?(index(\.js)?)?['"]"""
    return rf"""^ *(from|import) (.*[ .,/'"])?{stem}([ .,'"]|$)|require\(['"]\.(.*/)?{stem}(\.[a-z]+)?['"]"""
