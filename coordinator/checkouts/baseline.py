"""Tells what a job changed from what its setup did: the difference between the files after setup and the files now."""

from typing import NamedTuple

from coordinator.checkouts import snapshots, submodules
from coordinator.checkouts.clone import Clone, View
from coordinator.checkouts.environments.ignored import Paths
from coordinator.git import commits, trees
from coordinator.git.repository import Repository
from coordinator.git.trees import ABSENT, FileChange, TreeEntry
from datalayer.model.flags import Flag, flags_for


class Baseline(NamedTuple):
    """A clone as its job was given it."""

    start: str
    """The commit that was checked out."""
    start_tree: str
    tree: str
    """The files after setup."""
    ignored: list[str]
    submodules: dict[str, str]


class Difference(NamedTuple):
    tree: str
    """That of `Baseline.start`, with the job's change."""
    left_out: dict[str, TreeEntry]
    """The job's edits to files that setup made."""
    flags: list[Flag]


def take(clone: Clone, start: str, *, is_untouched: bool) -> Baseline:
    start_tree = clone.repository.tree_of(start)
    entries = clone.index.entries()
    linked = submodules.find(clone, entries)
    unsaved = {path: submodules.unsaved(clone.repository, clone.path / path) for path in linked}
    # With attributes, a file that nobody has touched may not read back as the blob that it was written from.
    if is_untouched and not any(path.endswith(".gitattributes") for path in entries):
        return Baseline(start, start_tree, start_tree, [], unsaved)
    tree = snapshots.snapshot(clone, linked)
    return Baseline(start, start_tree, tree, clone.untracked(only_ignored=True), unsaved)


def difference(clone: Clone, jobs_git: View, before: Baseline) -> Difference:
    repository = clone.repository
    now = snapshots.snapshot_after_job(clone, jobs_git, before.submodules)
    changes = trees.diff(repository, before.tree, now)
    work = snapshots.moved_into_ignored(clone, changes)
    if before.tree == before.start_tree and not before.ignored:
        return Difference(trees.edit(repository, now, work), {}, [])
    from_setup = {change.path: change for change in trees.diff(repository, before.start_tree, before.tree)}
    ignored_before = Paths(before.ignored)
    left_out: dict[str, TreeEntry] = {}
    entangled = []
    for change in changes:
        earlier = from_setup.get(change.path)
        was_ignored = change.old.mode == ABSENT and change.path in ignored_before
        if was_ignored or (earlier and earlier.old.mode == ABSENT):
            if change.new.mode != ABSENT:
                left_out[change.path] = change.new
        elif earlier and change.new.is_file and earlier.new.is_file:
            apart = _without_setup(repository, before, earlier, change)
            work[change.path] = apart or change.new
            if not apart:
                entangled.append(change.path)
        else:
            work[change.path] = change.new
    flags = [
        *flags_for("left_out", "made by --setup or copied from your checkout", list(left_out)),
        *flags_for("setup_changes_included", "changed by both --setup and the job, and taken whole", entangled),
    ]
    return Difference(trees.edit(repository, before.start_tree, work), left_out, flags)


def _without_setup(repository: Repository, before: Baseline, setup: FileChange, job: FileChange) -> TreeEntry | None:
    """A tracked file that both changed, with only the job's change. None if that does not apply by itself."""
    base = commits.create(repository, before.start, before.tree, "After setup\n")
    reverted = trees.edit(repository, before.tree, {job.path: setup.old})
    changed = trees.edit(repository, before.tree, {job.path: job.new})
    merged, conflicts = trees.merge(repository, base.id, reverted, changed)
    return None if conflicts else trees.find(repository, merged, job.path)
