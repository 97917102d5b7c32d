"""Lays waiting tests on a commit, and tells a change's own work from the tests under it."""

from collections.abc import Sequence
from typing import NamedTuple

from coordinator.git import commits, trees
from coordinator.git.repository import Repository
from coordinator.runner.context import Run
from datalayer.model.changes import Change

MESSAGE = "Tests that wait for their code\n"


class Layered(NamedTuple):
    commit: str
    """The commit that was given if it has gained nothing, and otherwise a child of that."""
    applied: list[Change]
    refused: list[Change]
    """They conflict, or are not in this clone."""


def lay(repository: Repository, base: str, sets: Sequence[Change]) -> Layered:
    tree = repository.tree_of(base)
    applied: list[Change] = []
    left = [it for it in sets if repository.has(str(it.commit))]
    has_gained = True
    # Tests that were written on top of others fit only once those are there.
    while left and has_gained:
        has_gained = False
        for tests in list(left):
            merged, conflicts = trees.merge(repository, tests.base, tree, str(tests.commit))
            if not conflicts:
                tree = merged
                applied.append(tests)
                left.remove(tests)
                has_gained = True
    commit = base if tree == repository.tree_of(base) else commits.create(repository, base, tree, MESSAGE).id
    return Layered(commit, applied, [it for it in sets if it not in applied])


def paths_of(repository: Repository, sets: Sequence[Change]) -> set[str]:
    present = [it for it in sets if repository.has(str(it.commit))]
    return {file.path for it in present for file in trees.diff(repository, it.base, str(it.commit))}


def below(repository: Repository, commit: str) -> str:
    """The commit that tests were laid on, or this one if it has none."""
    found = commits.read(repository, commit)
    return found.parent if found.message.strip() == MESSAGE.strip() else commit


def reference(run: Run, change: Change) -> str:
    """The change's base, with the waiting tests that it carries as their writers left them."""
    if not change.carries:
        return change.base
    return lay(run.repository, change.base, run.jetpack.changes_by_id(change.carries)).commit


def own_work(run: Run, change: Change, commit: str) -> str:
    """A commit with what the change's own job has made, and not the tests that it carries."""
    if not change.carries:
        return commit
    whole = commits.read(run.repository, commit)
    return commits.create(run.repository, reference(run, change), whole.tree, whole.message, whole.author).id
