"""Which of the integration branch's commits the user's branch has, however they were merged.

A merge keeps the commits, and a rebase keeps their trailers. A squash may keep only their effect on the files.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from coordinator.git import commits, trees
from coordinator.git.commits import Commit
from coordinator.git.repository import RETIRED, GitError, Repository, fields

DELIVERIES = "refs/jetpack/deliveries/"
"""Each names a commit on top of a delivered one. Its message has the branch's name, and then the keys that it holds."""
MOST_CANDIDATES = 100
RETIRES = "Jetpack-Retires: second parent"
STARTED_AGAIN = f"Start again from the merged work\n\n{RETIRES}\n"
"""A branch on a remote is never rewritten. It starts again with a merge that takes nothing from its earlier tip."""


class DeliveryRecord(NamedTuple):
    branch: str
    commit: str
    keys: list[str]


def key(commit: Commit) -> str:
    """What a commit is known by, also after it has been made again on another parent."""
    return next(reversed(commit.trailers(commits.ATTEMPT)), commit.id)


def record(repository: Repository, branch: str, commit: str, delivered: Iterable[Commit]) -> None:
    text = "\n".join([branch, "", *map(key, delivered)]) + "\n"
    note = commits.create(repository, commit, repository.tree_of(commit), text)
    repository.git("update-ref", DELIVERIES + commit, note.id)


def deliveries(repository: Repository) -> list[DeliveryRecord]:
    names = repository.git("for-each-ref", "--format=%(objectname)", DELIVERIES).split()
    found = (commits.read(repository, name) for name in names)
    return [DeliveryRecord(it.message.split()[0], it.parent, it.message.split()[1:]) for it in found]


def contains(repository: Repository, head: str, commit: str) -> bool:
    """Whether `head` has the commit, or has at some time had all that it changes. Later edits make no difference."""
    base = repository.answer("merge-base", head, commit)
    if base is None or base == commit:
        return base == commit
    paths = {change.path for change in trees.diff(repository, base, commit)}
    for candidate in _touching(repository, f"{base}..{head}", paths):
        with suppress(GitError):
            if trees.merge(repository, base, candidate, commit) == (repository.tree_of(candidate), []):
                return True
    return False


def _touching(repository: Repository, within: str, paths: set[str]) -> list[str]:
    """The commits, oldest first, by which all the paths have been changed, and which change one of them."""
    log = repository.git("log", "--reverse", "-z", "--no-renames", "--name-only", "--format=%x01%H", within, "--")
    found = []
    untouched = set(paths)
    for entry in log.split("\1")[1:]:
        commit, *changed = (name.removeprefix("\n") for name in fields(entry))
        untouched.difference_update(changed)
        if not untouched and not paths.isdisjoint(changed):
            found.append(commit)
    return found[:MOST_CANDIDATES]


def _beyond(repository: Repository, head: str, tip: str) -> list[Commit]:
    """The commits that only `tip` has, since its branch last started again."""
    again = repository.git("rev-list", "-1", "--merges", "-F", f"--grep={RETIRES}", f"{head}..{tip}", "--")
    return commits.between(repository, head, tip, without=[f"{again}^2"] if again else [])


def unmerged(repository: Repository, head: str, tip: str) -> list[Commit]:
    """The commits up to `tip` that `head` lacks, oldest first."""
    ours = _beyond(repository, head, tip)
    if not ours or repository.is_ancestor(head, tip):
        return ours
    if contains(repository, head, tip):
        return []
    merged = names_in(repository, f"{tip}..{head}")
    keys = set(map(key, ours))
    for delivery in deliveries(repository):
        if not keys.isdisjoint(delivery.keys) and _was_merged(repository, head, delivery):
            merged.update(delivery.keys)
    return [commit for commit in ours if key(commit) not in merged]


def _was_merged(repository: Repository, head: str, delivery: DeliveryRecord) -> bool:
    if contains(repository, head, delivery.commit):
        return True
    # The user may have added to the delivered branch before they merged it.
    amended = repository.resolve(f"refs/heads/{delivery.branch}")
    if not amended or amended == delivery.commit:
        return False
    return repository.is_ancestor(delivery.commit, amended) and contains(repository, head, amended)


def names_in(repository: Repository, *revisions: str) -> set[str]:
    """The names of the changes that these commits have landed."""
    messages = repository.git("log", "--format=%B", "-F", f"--grep={commits.ATTEMPT}", *revisions, "--")
    return set(re.findall(rf"(?m)^\s*{commits.ATTEMPT}(\S+)", messages))


def ever_landed(repository: Repository, branch: str) -> set[str]:
    """The names of the changes that are on an integration branch, or have gone from there to the user's."""
    # A pattern without a wildcard would stand for a folder, so the last letter of the name is made one.
    on_remotes = f"--remotes=*/{branch[:-1]}[{branch[-1]}]"
    tips = "HEAD", f"refs/heads/{branch}", on_remotes, f"--glob={RETIRED}*", f"--glob={DELIVERIES}*"
    return names_in(repository, "--ignore-missing", *tips)


def catch_up(repository: Repository) -> None:
    """Once the user has merged some of the branch, start it from their HEAD again, with the rest on top."""
    tip = repository.tip()
    head = repository.git("rev-parse", "HEAD")
    rest = unmerged(repository, head, tip)
    if len(rest) == len(_beyond(repository, head, tip)):
        return
    try:
        repository.start_again(tip, _on_top(repository, head, rest))
    except commits.Conflict as conflict:
        repository.warn(f"you have merged part of {repository.branch}, but the rest {conflict}")


def _on_top(repository: Repository, head: str, rest: Sequence[Commit]) -> str:
    new = commits.replay(repository, head, [[commit] for commit in rest])
    return new[-1].id if new and new[-1].tree != repository.tree_of(head) else head
