"""The one commit that holds a task's work: its message, and moving it onto another commit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.repository import GitError, Repository
from datalayer.model.validation import NOT_TEXT

ATTEMPT = "Jetpack-Attempt: "
"""Only a commit that is on its way to the integration branch has this one."""
TASK = "Jetpack-Task: "
JOB_COMMIT = "Job-Commit: "
INCLUDES = "Jetpack-Includes: "
"""The work of a task that was split, from which this subtask started."""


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
    return re.sub(NOT_TEXT, "\ufffd", "\n\n".join([subject, result.strip(), "\n".join(trailers)]) + "\n")


def create(repository: Repository, parent: str, tree: str, text: str) -> Commit:
    repository.trees[id := repository.git("commit-tree", "-p", parent, tree, given=text)] = tree
    return Commit(id, parent, tree, text)


def read(repository: Repository, id: str) -> Commit:
    id, parents, tree, text = repository.git("log", "-1", "--format=%H%n%P%n%T%n%B", id, "--").split("\n", 3)
    return Commit(id, parents.partition(" ")[0], tree, text)


def catch_up(repository: Repository) -> None:
    """If HEAD has all of the branch's work without its commits, as after a squash or a rebase, give the branch HEAD's
    files. A merge commit does that, so that the commits of completed tasks stay on the branch."""
    tip, head = repository.tip(), repository.git("rev-parse", "HEAD")
    if (base := repository.answer("merge-base", tip, head)) in (None, tip, head):
        return
    tree = repository.tree_of(head)
    with suppress(GitError):
        if trees.merge(repository, str(base), head, tip) == (tree, []):
            text = "Catch up with the branch that this work was merged into\n"
            repository.advance(tip, repository.git("commit-tree", "-p", head, "-p", tip, tree, given=text))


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
        if has_landed(repository, work, f"{commit.parent}..{onto}") and repository.succeeds("cat-file", "-e", work):
            base = apply(repository, read(repository, work), commit.parent)[0]
    return trees.merge(repository, base, onto, commit.tree)
