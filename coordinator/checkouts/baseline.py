"""Tells what a job changed from what its setup did: the difference between the files after setup and the files now."""

from collections.abc import Sequence
from typing import NamedTuple

from coordinator.checkouts import huge_files, moves, snapshots, submodules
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


def take(clone: Clone, start: str, *, is_untouched: bool, kept: Sequence[str] = ()) -> Baseline:
    """`is_untouched` if it has only the commit's files, and the ignored ones that were `kept` from an earlier job."""
    start_tree = clone.repository.tree_of(start)
    staged = clone.staged()
    linked = submodules.find(clone, staged.submodules())
    unsaved = {path: submodules.unsaved(clone.repository, clone.path, path) for path in linked}
    # With attributes, a file that nobody has touched may not read back as the blob that it was written from.
    has_attributes = (clone.git_dir / "info/attributes").exists() or staged.has_attributes()
    if is_untouched and not has_attributes:
        return Baseline(start, start_tree, start_tree, list(kept), unsaved)
    tree = snapshots.snapshot(clone, linked).tree
    return Baseline(start, start_tree, tree, clone.untracked(only_ignored=True), unsaved)


def difference(clone: Clone, jobs_git: View, before: Baseline) -> Difference:
    repository = clone.repository
    now, huge = snapshots.snapshot_after_job(clone, jobs_git, before.submodules)
    changes = trees.diff(repository, before.tree, now)
    ignored_before = Paths(before.ignored)
    work = moves.into_ignored(clone, changes, ignored_before)
    too_large = flags_for("left_out", huge_files.WHY, huge)
    if before.tree == before.start_tree and not before.ignored:
        return Difference(trees.edit(repository, now, work), {}, too_large)
    from_setup = {change.path: change for change in trees.diff(repository, before.start_tree, before.tree)}
    left_out: dict[str, TreeEntry] = {}
    by_both = []
    for change in changes:
        earlier = from_setup.get(change.path)
        was_ignored = change.old.mode == ABSENT and change.path in ignored_before
        if was_ignored or (earlier and earlier.old.mode == ABSENT):
            if change.new.mode != ABSENT:
                left_out[change.path] = change.new
        else:
            work[change.path] = change.new
            if earlier and change.new.is_file and earlier.new.is_file:
                by_both.append(FileChange(change.path, earlier.old, change.new))
    apart = _without_setup(repository, before, by_both)
    work.update(apart)
    entangled = [change.path for change in by_both if change.path not in apart]
    flags = [
        *too_large,
        *flags_for("left_out", "made by --setup or copied from your checkout", list(left_out)),
        *flags_for("setup_changes_included", "changed by both --setup and the job, and taken whole", entangled),
    ]
    return Difference(trees.edit(repository, before.start_tree, work), left_out, flags)


def _without_setup(repository: Repository, before: Baseline, by_both: list[FileChange]) -> dict[str, TreeEntry]:
    """The tracked files that both changed, with only the job's change, wherever that applies by itself."""
    if not by_both:
        return {}
    base = commits.create(repository, before.start, before.tree, "After setup\n")
    reverted = trees.edit(repository, before.tree, {it.path: it.old for it in by_both})
    changed = trees.edit(repository, before.tree, {it.path: it.new for it in by_both})
    merged, conflicts = trees.merge(repository, base.id, reverted, changed)
    entangled = set(map(trees.without_side, conflicts))
    files = trees.listing(repository, merged)
    return {it.path: files[it.path] for it in by_both if it.path not in entangled}
