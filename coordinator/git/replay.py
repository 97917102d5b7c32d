"""Makes the changes of many commits again on another one, with a few git processes in all."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.git.trees import ABSENT, FileChange, TreeEntry

SCRATCH = "refs/jetpack/scratch"
"""fast-import builds on a branch, but this one is never written."""
NAMELESS = "committer jetpack <jetpack@localhost> 0 +0000\ndata 0"

Edits = dict[str, TreeEntry]


class Step(NamedTuple):
    """The change from one commit to another, each given by its whole id."""

    old: str
    new: str


class Replayed(NamedTuple):
    commits: list[str]
    """One for each step, each on the one before. They have no message."""
    trees: list[str]
    conflicts: list[str]


class NewCommit(NamedTuple):
    tree: str
    message: str
    author: str
    merges: Sequence[str] = ()
    """Its parents after the first."""


class _Sketch(NamedTuple):
    """A commit for fast-import to make."""

    edits: Edits
    parent: str | None = None
    """By default, the sketch before it."""
    tree: str | None = None
    """What is edited. By default, the parent's."""
    header: str = NAMELESS
    merges: Sequence[str] = ()


def replay(repository: Repository, onto: str, steps: Sequence[Step], resolved: str | None = None) -> Replayed:
    """A file that conflicts is left as it is from then on, unless the `resolved` tree gives its final version."""
    if not steps:
        return Replayed([], [], [])
    replaying = _Replay(repository, onto, steps, resolved)
    edits = replaying.run()
    made = _write(repository, [_Sketch(edits[0], onto), *map(_Sketch, edits[1:])])
    return Replayed([commit for commit, _ in made], [tree for _, tree in made], sorted(replaying.conflicts))


def before(repository: Repository, steps: Sequence[Step], resolved: str, paths: Iterable[str]) -> Edits:
    """Some files of `resolved`, as they were before the steps, as far as that can be told."""
    changes = trees.diff_each(repository, steps)
    files = trees.listing(repository, resolved)
    return {path: _rolled_back(path, entry_in(repository, files, path), changes) for path in paths}


def edit(repository: Repository, tree: str, edits: Edits) -> str:
    """`trees.edit` in one process."""
    return _write(repository, [_Sketch(edits, tree=tree)])[0][1] if edits else tree


def write_commits(repository: Repository, onto: str, new: Sequence[NewCommit], committer: str) -> list[str]:
    """Each is on the one before, and the first is on `onto`. `committer` is as `git var` gives it."""
    sketches: list[_Sketch] = []
    for tree, message, author, merges in new:
        header = f"author {author or committer}\ncommitter {committer}\ndata {len(os.fsencode(message))}\n{message}"
        sketches.append(_Sketch({}, None if sketches else onto, tree, header, merges))
    return [commit for commit, _ in _write(repository, sketches)]


def entry_in(repository: Repository, files: Mapping[str, TreeEntry], path: str) -> TreeEntry:
    """The entry that removes the path, if it is not among the files."""
    return files.get(path) or TreeEntry(ABSENT, "0" * len(trees.EMPTY_TREES[repository.object_format]))


class _Replay:
    """Most steps change files that are as they found them, and need no merge. git is asked about the others."""

    def __init__(self, repository: Repository, onto: str, steps: Sequence[Step], resolved: str | None) -> None:
        self._repository = repository
        self._onto = onto
        self._steps = steps
        self._changes = trees.diff_each(repository, steps)
        self._resolved = resolved
        self._files = trees.listing(repository, onto)
        self._folders = {folder for path in self._files for folder in _folders_of(path)}
        self._edits: list[Edits] = []
        self.conflicts: set[str] = set()

    @cached_property
    def _resolved_files(self) -> dict[str, TreeEntry]:
        return trees.listing(self._repository, str(self._resolved))

    def run(self) -> list[Edits]:
        while len(self._edits) < len(self._steps):
            changes = self._changes[len(self._edits)]
            if all(map(self._is_plain, changes)):
                self._take(changes, [])
            else:
                self._merge_series()
        return self._edits

    def _is_plain(self, change: FileChange) -> bool:
        if change.path in self.conflicts:
            return True
        now = self._files.get(change.path)
        if now:
            return now in (change.old, change.new)
        is_in_the_way = change.path in self._folders or any(it in self._files for it in _folders_of(change.path))
        return change.old.mode == ABSENT and not is_in_the_way

    def _merge_series(self) -> None:
        """Merges the next step, and all that follow it without a gap, in one process.

        Each prefix of that series is merged with the files so far. A step's edits are then the difference between two
        neighbouring merges.
        """
        repository = self._repository
        first = len(self._edits)
        end = first + 1
        while end < len(self._steps) and self._steps[end].old == self._steps[end - 1].new:
            end += 1
        start = self._steps[first].old
        so_far = {path: entry for edits in self._edits for path, entry in edits.items()}
        series = [{it.path: it.new for it in changes} for changes in self._changes[first:end]]
        sides = [_Sketch(so_far, start, repository.tree_of(self._onto)), _Sketch(series[0], start)]
        ours, *theirs = (commit for commit, _ in _write(repository, [*sides, *map(_Sketch, series[1:])]))
        merges = trees.merge_each(repository, ours, theirs)
        merged = [commit for commit, _ in _write(repository, [_Sketch({}, ours, it.tree) for it in merges])]
        differences = trees.diff_each(repository, list(pairwise([ours, *merged])))
        for merge, changes in zip(merges, differences, strict=True):
            self._take([it for it in changes if trees.without_side(it.path) == it.path], merge.conflicts)

    def _take(self, changes: Sequence[FileChange], conflicts: Sequence[str]) -> None:
        position = len(self._edits)
        new_conflicts = set(map(trees.without_side, conflicts)) - self.conflicts
        self.conflicts |= new_conflicts
        edits = {change.path: change.new for change in changes if change.path not in self.conflicts}
        if self._resolved is not None:
            again = self.conflicts.intersection(change.path for change in self._changes[position])
            for path in (new_conflicts | again) - {"."}:
                last = entry_in(self._repository, self._resolved_files, path)
                edits[path] = _rolled_back(path, last, self._changes[position + 1 :])
        for path, entry in edits.items():
            if entry.mode == ABSENT:
                self._files.pop(path, None)
            else:
                self._files[path] = entry
                self._folders.update(_folders_of(path))
        self._edits.append(edits)


def _rolled_back(path: str, entry: TreeEntry, later: Sequence[Sequence[FileChange]]) -> TreeEntry:
    """A file's last version, without what these steps have done to it since its conflict was resolved."""
    for changes in reversed(later):
        for change in changes:
            if change.path == path and change.new == entry:
                entry = change.old
    return entry


def _folders_of(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path


def _write(repository: Repository, sketches: Sequence[_Sketch]) -> list[tuple[str, str]]:
    """A commit and its tree for each."""
    lines = []
    for mark, (edits, parent, tree, header, merges) in enumerate(sketches, start=1):
        lines += [f"commit {SCRATCH}", f"mark :{mark}", header]
        if parent:
            lines.append(f"from {parent}")
        lines += [f"merge {other}" for other in merges]
        if tree:
            lines.append(f'M 040000 {tree} ""')
        # Removals go first, so that a file may take the place of a folder.
        lines += [f"D {_quoted(path)}" for path, entry in edits.items() if entry.mode == ABSENT]
        lines += [f"M {it.mode} {it.blob} {_quoted(path)}" for path, it in edits.items() if it.mode != ABSENT]
        lines += ["", f"get-mark :{mark}", f'ls :{mark} ""']
    lines += [f"reset {SCRATCH}", ""]
    options = "--quiet", "--date-format=raw-permissive"
    output = repository.git("-c", "core.ignoreCase=false", "fast-import", *options, given="\n".join(lines) + "\n")
    answers = output.split("\n")
    made = [(commit, listed.split()[2]) for commit, listed in zip(answers[::2], answers[1::2], strict=True)]
    repository.trees.update(made)
    return made


def _quoted(path: str) -> str:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
