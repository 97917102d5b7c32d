"""Compares, edits and merges git's trees, without touching anybody's checkout or index."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from coordinator.git.repository import GitError, Repository, fields

ABSENT, LINK, SUBMODULE = "000000", "120000", "160000"


class TreeEntry(NamedTuple):
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class FileChange(NamedTuple):
    path: str
    old: TreeEntry
    new: TreeEntry


class Index:
    """An index of our own over a folder. Whatever state that folder's own git is in makes no difference to it."""

    def __init__(self, repository: Repository, folder: Path, file: Path) -> None:
        self._repository, self.folder, self.file = repository, folder, file
        self._variables = {"GIT_DIR": str(repository.common), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(file)}

    def git(self, *arguments: str, given: str = "") -> str:
        return self._repository.git(*arguments, inside=self.folder, given=given, variables=self._variables)

    def put(self, entries: Iterable[tuple[str, TreeEntry]]) -> None:
        # Removals go first, so that a file may take the place of a folder.
        ordered = sorted(entries, key=lambda named: named[1].mode != ABSENT)
        given = "".join(f"{entry.mode} {entry.blob}\t{path}\0" for path, entry in ordered)
        self.git("update-index", "-z", "--index-info", given=given)


@contextmanager
def _scratch_index(repository: Repository, tree: str | None) -> Iterator[Index]:
    with TemporaryDirectory(prefix="jetpack-") as scratch:
        (folder := Path(scratch, "files")).mkdir()
        index = Index(repository, folder, Path(scratch, "index"))
        if tree:
            index.git("read-tree", tree)
        yield index


def diff(repository: Repository, old: str, new: str) -> list[FileChange]:
    if old == new:
        return []
    parts = fields(repository.git("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new))
    described = (
        (path, *header.removeprefix(":").split()) for header, path in zip(parts[::2], parts[1::2], strict=True)
    )
    return [FileChange(path, TreeEntry(a, one), TreeEntry(b, two)) for path, a, b, one, two, _ in described]


def patch(repository: Repository, old: str, new: str, *options: str) -> str:
    """Made away from any checkout, whose attributes might hide a text file, as is often done for lock files."""
    with _scratch_index(repository, None) as index:
        return index.git("diff-tree", "-p", *options, old, new)


def find(repository: Repository, tree: str, path: str) -> TreeEntry | None:
    listed = repository.answer("--literal-pathspecs", "ls-tree", "-z", "--full-tree", tree, "--", path) or ""
    return TreeEntry(listed.split()[0], listed.split()[2]) if listed else None


def edit(repository: Repository, tree: str, entries: dict[str, TreeEntry]) -> str:
    if not entries:
        return tree
    with _scratch_index(repository, tree) as index:
        index.put(entries.items())
        return index.git("write-tree")


def read(repository: Repository, entry: TreeEntry) -> str:
    return repository.git("cat-file", "blob", entry.blob, whole=True)


def write(repository: Repository, text: str) -> str:
    return repository.git("hash-object", "-w", "--stdin", given=text)


def merge(repository: Repository, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """Merge as `git merge` would, with its renames and drivers. Returns the tree, and the files that are in conflict.
    Those have conflict markers in that tree. (`git merge-tree` can do this only from git 2.40.)"""
    with _scratch_index(repository, ours) as index:
        try:
            index.git("merge-recursive", base, "--", ours, theirs)
            conflicts = []
        except GitError:
            if not (conflicts := sorted({line.partition("\t")[2] for line in fields(index.git("ls-files", "-zu"))})):
                raise
            # A file that only one side has is not written out. Theirs is the work that must not be lost.
            for stage in ("3", "2"):
                for path in (path for path in conflicts if not os.path.lexists(index.folder / path)):
                    with suppress(GitError):
                        index.git("checkout-index", f"--stage={stage}", "--", path)
            given = "".join(f"{path}\0" for path in conflicts)
            index.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=given)
        return index.git("write-tree"), conflicts
