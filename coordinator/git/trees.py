"""Compares, edits and merges git's trees, without touching anybody's checkout or index."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from coordinator.git import bounded, config, encrypted
from coordinator.git.repository import COMMIT_ID, GitError, Repository, fields, joined
from coordinator.sandbox.temporary import temporary_folder
from datalayer.model.changes import Size

ABSENT, LINK, SUBMODULE = "000000", "120000", "160000"
EMPTY_TREES = {
    "sha1": "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    "sha256": "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
}
DIFF = "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"
LONGEST_LINE = 10_000
MOST_READ = 2**23
CONFLICTED = 1
"""The exit status of `git merge-tree` for a merge with conflicts."""
DRIVER_FILE = re.compile(r"""%%|(['"]?)(?P<file>%[OAB])\1""")
"""What stands for a file in a merge driver's command, with any quotes around it. `%%` is a plain percent sign."""


class TreeEntry(NamedTuple):
    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")

    def removed(self) -> "TreeEntry":
        return TreeEntry(ABSENT, "0" * len(self.blob))


class FileChange(NamedTuple):
    path: str
    old: TreeEntry
    new: TreeEntry


class Merge(NamedTuple):
    tree: str
    conflicts: list[str]
    """Text files among these have conflict markers in the tree. Others have one side's version."""


class Index:
    """An index of jetpack's own over a folder, used with the user's repository and its settings. Whatever state that
    folder's own git is in makes no difference to it."""

    def __init__(self, repository: Repository, folder: Path, file: Path) -> None:
        self._repository = repository
        self.folder = folder
        self.file = file
        self._variables = {
            "GIT_DIR": str(repository.git_dir),
            "GIT_WORK_TREE": str(folder),
            "GIT_INDEX_FILE": str(file),
        }

    def git(self, *arguments: str, given: str = "") -> str:
        return self._repository.git(*arguments, inside=self.folder, given=given, variables=self._variables)

    def reading(self, *arguments: str) -> AbstractContextManager[IO[bytes]]:
        return self._repository.reading(*arguments, inside=self.folder, variables=self._variables)

    def entries(self) -> dict[str, TreeEntry]:
        found = {}
        for line in fields(self.git("ls-files", "-z", "--stage")):
            described, _, path = line.partition("\t")
            found[path] = TreeEntry(*described.split()[:2])
        return found

    def put(self, entries: Iterable[tuple[str, TreeEntry]]) -> None:
        # Removals go first, so that a file may take the place of a folder.
        ordered = sorted(entries, key=lambda named: named[1].mode != ABSENT)
        if ordered:
            given = "".join(f"{entry.mode} {entry.blob}\t{path}\0" for path, entry in ordered)
            self.git("update-index", "-z", "--index-info", given=given)


@contextmanager
def _scratch_index(repository: Repository) -> Iterator[Index]:
    with temporary_folder() as scratch:
        folder = scratch / "files"
        folder.mkdir()
        yield Index(repository, folder, scratch / "index")


def diff(repository: Repository, old: str, new: str, *patterns: str) -> list[FileChange]:
    if old == new:
        return []
    if not patterns and all(map(COMMIT_ID.fullmatch, (old, new))):
        output = _compared(repository, repository.trees.get(old, old), repository.trees.get(new, new))
    else:
        output = repository.git(*DIFF, old, new, "--", *patterns)
    parts = fields(output)
    return list(map(_file_change, parts[::2], parts[1::2]))


@lru_cache(maxsize=64)
def _compared(repository: Repository, old: str, new: str) -> str:
    """Each step from a job to its check compares the same two trees."""
    return repository.git(*DIFF, old, new, "--") if old != new else ""


def diff_each(repository: Repository, pairs: Sequence[tuple[str, str]]) -> list[list[FileChange]]:
    """`diff` of many pairs of commits, given by their whole ids, in one process."""
    given = "".join(f"{new} {old}\n" for old, new in pairs)
    parts = iter(fields(repository.git(*DIFF, "--stdin", "--always", given=given)))
    found: list[list[FileChange]] = []
    for part in parts:
        if part.startswith(":"):
            found[-1].append(_file_change(part, next(parts)))
        else:
            found.append([])
    return found


def _file_change(header: str, path: str) -> FileChange:
    old_mode, new_mode, old_blob, new_blob, _ = header.removeprefix(":").split()
    return FileChange(path, TreeEntry(old_mode, old_blob), TreeEntry(new_mode, new_blob))


def size(repository: Repository, old: str, new: str) -> Size:
    rows = [line.split("\t") for line in repository.git("diff-tree", "-r", "-M", "--numstat", old, new).split("\n")]
    texts = [row for row in rows if row[0].isdigit()]  # A binary file has no count of lines.
    return Size(sum(len(row) > 1 for row in rows), sum(int(row[0]) for row in texts), sum(int(row[1]) for row in texts))


def listing(repository: Repository, tree: str, *patterns: str) -> dict[str, TreeEntry]:
    """The files of a tree, or those that match one of git's pathspecs."""
    return {it.path: it.new for it in diff(repository, EMPTY_TREES[repository.object_format], tree, *patterns)}


def patch_lines(repository: Repository, old: str, new: str, *options: str) -> Iterator[str]:
    """The beginning of each line. The patch is made away from any checkout, whose attributes might hide a text file,
    as is often done for lock files."""
    with _scratch_index(repository) as index, index.reading("diff-tree", "-p", *options, old, new) as output:
        for line in bounded.lines(output, LONGEST_LINE):
            yield os.fsdecode(line).removesuffix("\n")


def find(repository: Repository, tree: str, path: str) -> TreeEntry | None:
    listed = repository.answer("--literal-pathspecs", "ls-tree", "-z", "--full-tree", tree, "--", path)
    if not listed:
        return None
    mode, _, blob = listed.partition("\t")[0].split()
    return TreeEntry(mode, blob)


def edit(repository: Repository, tree: str, entries: dict[str, TreeEntry]) -> str:
    if not entries:
        return tree
    with _scratch_index(repository) as index:
        index.git("read-tree", tree)
        index.put(entries.items())
        return index.git("write-tree")


def read(repository: Repository, entry: TreeEntry) -> str:
    """Of a huge file, only the beginning. See `is_whole`."""
    with repository.reading("cat-file", "blob", entry.blob) as output:
        return os.fsdecode(output.read(MOST_READ))


def is_whole(text: str) -> bool:
    """Whether `read` gave all of a file, so that the text may be edited and written back."""
    return len(os.fsencode(text)) < MOST_READ


def write(repository: Repository, text: str) -> str:
    return repository.git("hash-object", "-w", "--stdin", given=text)


def merge(repository: Repository, base: str, ours: str, theirs: str) -> Merge:
    """Merge as `git merge` would in a checkout of `ours`, with its attributes. `base` must be a commit."""
    # Before git 2.40, merge-tree cannot be told the base, so each side becomes a child of it.
    sides = [repository.git("commit-tree", "-p", base, "-m", "Side", f"{side}^{{tree}}") for side in (ours, theirs)]
    return merge_commits(repository, *sides)


def merge_commits(repository: Repository, ours: str, theirs: str) -> Merge:
    """From the ancestors that they share. Conflict markers are labelled with the two names as they are given."""
    try:
        return Merge(fields(_merge_tree(repository, ours, ours, theirs))[0], [])
    except GitError as error:
        if error.status != CONFLICTED or not error.output:
            raise
        tree, *conflicts = fields(error.output)
        # A conflict over a renamed folder may be about no one file.
        return Merge(tree, conflicts or ["."])


def merge_each(repository: Repository, ours: str, others: Sequence[str]) -> list[Merge]:
    """`merge_commits` of one commit with each of the others, in one process."""
    output = _merge_tree(repository, ours, "--stdin", given="".join(f"{ours} {theirs}\n" for theirs in others))
    merges = []
    for record in output.split("\0\0")[:-1]:
        is_clean, tree, *conflicts = record.split("\0")
        merges.append(Merge(tree, [] if is_clean == "1" else conflicts or ["."]))
    return merges


def _merge_tree(repository: Repository, ours: str, *arguments: str, given: str = "") -> str:
    with _scratch_index(repository) as index:
        _write_attributes(repository, ours, index.folder)
        options = "--write-tree", "-z", "--name-only", "--no-messages"
        return index.git(*_merge_drivers(repository, index.folder), "merge-tree", *options, *arguments, given=given)


def encrypted_among(repository: Repository, tree: str, paths: Sequence[str]) -> set[str]:
    """The paths that the user's git would encrypt, by the attributes of the tree."""
    names = encrypted.filters(repository.config)
    if not names:
        return set()
    with _scratch_index(repository) as index:
        _write_attributes(repository, tree, index.folder)
        used = fields(index.git("check-attr", "-z", "--stdin", "filter", given=joined(paths)))[2::3]
    return {path for path, name in zip(paths, used, strict=True) if name in names}


def without_side(path: str) -> str:
    """Where a file meets a folder of its name, git adds the commit that it came from to the file's name."""
    return re.sub(r"~[0-9a-f]{40,64}$", "", path)


def _write_attributes(repository: Repository, tree: str, folder: Path) -> None:
    """merge-tree reads them from the folder that it runs in, and not from the trees."""
    for path, entry in listing(repository, tree, ":(top,glob)**/.gitattributes").items():
        if entry.is_file and ".." not in path.split("/"):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(os.fsencode(read(repository, entry)))


def _merge_drivers(repository: Repository, folder: Path) -> Iterator[str]:
    """Options that run each of the user's merge drivers in their checkout, where one such as `./script` is found."""

    def in_folder(placeholder: re.Match[str]) -> str:
        return f"{_in_driver(folder)}/{placeholder['file']}" if placeholder["file"] else placeholder[0]

    for name, command in config.named(repository.config, "merge", "driver").items():
        yield "-c"
        yield f"merge.{name}.driver=cd {_in_driver(repository.top)} || exit; {DRIVER_FILE.sub(in_folder, command)}"


def _in_driver(path: Path) -> str:
    return shlex.quote(str(path)).replace("%", "%%")
