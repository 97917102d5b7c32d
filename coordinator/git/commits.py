"""The one commit that holds a task's work: its message, and moving it onto another commit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.repository import Repository, fields
from datalayer import JetpackError
from datalayer.model.validation import NOT_TEXT

ATTEMPT = "Jetpack-Attempt: "
"""Only a commit that is on its way to the integration branch has this one."""
TASK = "Jetpack-Task: "
JOB_COMMIT = "Job-Commit: "
INCLUDES = "Jetpack-Includes: "
"""The work of a task that was split, from which this subtask started."""
REVERTS = "Jetpack-Reverts: "
REVERT_PREFIX = "revert-"
"""Before the attempt's name in the trailer of a revert, or the next attempt would take that for the task's work."""
FORMAT = "--format=%H%n%P%n%T%n%B"


class Conflict(JetpackError):
    code = "conflict"

    def __init__(self, files: list[str], message: str = "") -> None:
        super().__init__(message or f"conflicts with your branch in: {', '.join(files[:100])}")
        self.files = files


class Commit(NamedTuple):
    id: str
    parent: str
    tree: str
    message: str

    @property
    def result(self) -> str:
        """What lies between the subject and the trailers."""
        return self.message.strip().partition("\n\n")[2].rpartition("\n\n")[0]

    def trailers(self, key: str) -> list[str]:
        last = self.message.strip().rpartition("\n\n")[2]
        return [line.removeprefix(key) for line in last.splitlines() if line.startswith(key)]


def message(subject: str, result: str, trailers: Sequence[str]) -> str:
    """Our trailers are searched for anywhere, since a squash indents them. So quoted ones lose their space."""
    quoting = [re.sub(r"(?<!\A)(Jetpack-\w+:) ", r"\1", text) for text in (f" {subject}", f" {result}", *trailers)]
    text = "\n\n".join([quoting[0].strip(), quoting[1].strip(), "\n".join(quoting[2:])])
    return re.sub(NOT_TEXT, "\ufffd", text + "\n")


def create(repository: Repository, parent: str, tree: str, text: str) -> Commit:
    repository.trees[id := repository.git("commit-tree", "-p", parent, tree, given=text)] = tree
    return Commit(id, parent, tree, text)


def read(repository: Repository, id: str) -> Commit:
    return _parse(repository.git("log", "-1", FORMAT, id, "--"))


def _parse(entry: str) -> Commit:
    id, parents, tree, text = entry.split("\n", 3)
    return Commit(id, parents.partition(" ")[0], tree, text)


def is_empty(repository: Repository, commit: Commit) -> bool:
    return commit.tree == repository.tree_of(commit.parent)


def has_landed(repository: Repository, work: str, within: str) -> bool:
    """Whether a subtask that started from this work of its parent is in the range."""
    return repository.find([INCLUDES + work], within) is not None


def apply(repository: Repository, commit: Commit, onto: str) -> tuple[str, list[str]]:
    """The tree of `onto` with the commit's change made to it, and the files that are in conflict."""
    if commit.parent == onto:
        return commit.tree, []
    base = commit.parent
    for work in commit.trailers(INCLUDES):
        # A sibling has brought the parent's work in since, so only what this subtask added to it is new.
        if has_landed(repository, work, f"{commit.parent}..{onto}") and repository.has(work):
            base = apply(repository, read(repository, work), commit.parent)[0]
    return trees.merge(repository, base, onto, commit.tree)


def between(repository: Repository, old: str, new: str, without: Sequence[str] = ()) -> list[Commit]:
    """Those that only `new` has, oldest first, without merges."""
    log = repository.git(
        "log", "-z", "--reverse", "--topo-order", "--no-merges", FORMAT, new, "--not", old, *without, "--"
    )
    return list(map(_parse, fields(log)))


def combine(repository: Repository, onto: str, changes: Sequence[Commit]) -> str:
    """The tree of `onto` with these changes made in turn. Raises `Conflict`."""
    tree = repository.tree_of(onto)
    for commit in changes:
        if repository.tree_of(commit.parent) == tree:
            tree = commit.tree
            continue
        tree, conflicts = trees.merge(repository, commit.parent, tree, commit.tree)
        if conflicts:
            raise Conflict(conflicts)
    return tree


def replay(repository: Repository, onto: str, groups: Sequence[Sequence[Commit]]) -> list[Commit]:
    """One commit for each group that changes anything, with the message of the group's last. Raises `Conflict`."""
    made = []
    for group in groups:
        if (tree := combine(repository, onto, group)) != repository.tree_of(onto):
            made.append(create(repository, onto, tree, group[-1].message))
            onto = made[-1].id
    return made
