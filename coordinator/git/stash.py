"""All worktrees share one stash, so a job can pop or drop the user's entries. This puts them back."""

import threading
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.repository import JOB_MARK, Repository

_restoring = threading.Lock()


class StashEntry(NamedTuple):
    commit: str
    by_job: bool
    message: str


def entries(repository: Repository) -> list[StashEntry]:
    """Newest first."""
    if not any((repository.common / name).exists() for name in ("logs/refs/stash", "reftable")):
        return []
    listed = repository.answer("log", "--walk-reflogs", "--format=%H%x00%gn%x00%gs", "refs/stash", "--") or ""
    found = (line.split("\0") for line in listed.splitlines())
    return [StashEntry(commit, who.endswith(JOB_MARK), message) for commit, who, message in found]


def restore(repository: Repository, before: list[StashEntry]) -> list[StashEntry]:
    """Put the user's entries among `before` back in their order, and return those that were missing."""
    if not (theirs := [entry for entry in before if not entry.by_job]):
        return []
    with _restoring:
        now = [entry.commit for entry in entries(repository)]
        if not (missing := [entry for entry in theirs if entry.commit not in now]):
            return []
        # An entry can only be added on top, so the ones that belong above it are added again, and then dropped below.
        again = theirs[: theirs.index(missing[-1]) + 1]
        for entry in reversed(again):
            repository.git("update-ref", "--create-reflog", "-m", entry.message, "refs/stash", entry.commit)
        now = [entry.commit for entry in entries(repository)]
        for position in reversed(range(len(now))):
            if now[position] in now[:position]:
                repository.git("stash", "drop", "-q", f"stash@{{{position}}}")
    return missing


def take_out(repository: Repository, branch: str) -> list[str]:
    """Move the entries that a job made on its branch out of the stash, where the user would pop them as their own.
    Returns the branches that they are on now."""
    kept: list[str] = []
    with _restoring:
        for position, entry in reversed(list(enumerate(entries(repository)))):
            if entry.by_job and f" {branch}: " in entry.message:
                kept.append(f"{branch}-stash-{entry.commit[:8]}")
                repository.set_branch(kept[-1], entry.commit)
                # Another job may have stashed meanwhile.
                if repository.answer("rev-parse", name := f"stash@{{{position}}}") == entry.commit:
                    repository.git("stash", "drop", "-q", name)
    return kept


def files_in(repository: Repository, stashed: list[StashEntry]) -> set[tuple[str, str]]:
    """The path and blob of each file that these entries change."""
    found = set()
    for entry in stashed:
        found |= {(it.path, it.new.blob) for it in trees.diff(repository, f"{entry.commit}^", entry.commit)}
        untracked = repository.answer("ls-tree", "-r", "-z", f"{entry.commit}^3") or ""
        found |= {(line.partition("\t")[2], line.split()[2]) for line in untracked.split("\0") if line}
    return found
