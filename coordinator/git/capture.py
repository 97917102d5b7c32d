"""Tells what a job changed from what its setup did: the difference between the files after setup and the files now."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from coordinator.git import trees
from coordinator.git.flags import Flag, flags_for
from coordinator.git.repository import fields
from coordinator.git.trees import ABSENT, FileChange, TreeEntry
from coordinator.git.worktrees import CannotCapture as CannotCapture
from coordinator.git.worktrees import Worktree

MOST_SUBJECTS = 50


class Baseline(NamedTuple):
    """A worktree as its job was given it."""

    start: str
    """The commit that was checked out."""
    start_tree: str
    tree: str
    """The files after setup."""
    ignored: list[str]
    submodules: dict[str, str]


class Capture(NamedTuple):
    tree: str
    """That of `Baseline.start`, with the job's change."""
    whole: str
    """The same, with the job's edits to files that setup made."""
    flags: list[Flag]


def baseline(worktree: Worktree, start: str, start_tree: str, *, untouched: bool) -> Baseline:
    submodules = {path: _unsaved_in(worktree, path) for path in worktree.submodules()}
    # With attributes, a file that nobody has touched may not read back as the blob that it was written from.
    if untouched and not (worktree.path / ".gitattributes").exists():
        return Baseline(start, start_tree, start_tree, [], submodules)
    return Baseline(start, start_tree, worktree.snapshot(), worktree.untracked(only_ignored=True), submodules)


def is_under(path: str, listed: Iterable[str]) -> bool:
    return any(path == name or (name.endswith("/") and path.startswith(name)) for name in listed)


def capture(worktree: Worktree, before: Baseline) -> Capture:
    repository = worktree.repository
    now = _files_now(worktree, before)
    if before.tree == before.start_tree and not before.ignored:
        return Capture(now, now, [])
    from_setup = {change.path: change for change in trees.diff(repository, before.start_tree, before.tree)}
    work: dict[str, TreeEntry] = {}
    left_out: dict[str, TreeEntry] = {}
    entangled = []
    for change in trees.diff(repository, before.tree, now):
        path, earlier = change.path, from_setup.get(change.path)
        if (earlier and earlier.old.mode == ABSENT) or (change.old.mode == ABSENT and is_under(path, before.ignored)):
            left_out |= {} if change.new.mode == ABSENT else {path: change.new}
        elif earlier and change.new.is_file and earlier.new.is_file:
            apart = _without_setup(worktree, before, earlier, change)
            work[path] = apart or change.new
            entangled += [] if apart else [path]
        else:
            work[path] = change.new
    tree = trees.edit(repository, before.start_tree, work)
    flags = [
        *flags_for("left_out", "made by --setup or copied from your checkout", list(left_out)),
        *flags_for("setup_changes_included", "changed by both --setup and the job, and taken whole", entangled),
    ]
    return Capture(tree, trees.edit(repository, tree, left_out), flags)


def _files_now(worktree: Worktree, before: Baseline) -> str:
    worktree.forget_submodules_turned_to_files(before.submodules)
    for path in worktree.submodules():
        if _unsaved_in(worktree, path) not in ("", before.submodules.get(path)):
            raise CannotCapture(f"the job changed the submodule {path}, and no remote has those changes")
    # The job's own index knows two things that the files do not: which ignored ones it added by force, and which are
    # missing only because it made the checkout sparse.
    own = [(line[0], line[2:]) for line in fields(worktree.ask_own_git("ls-files", "-zt"))]
    hidden = [path for tag, path in own if tag == "S" and not os.path.lexists(worktree.path / path)]
    known = set(fields(worktree.index.git("ls-files", "-z")))
    added = [path for _, path in own if path not in known and os.path.isfile(worktree.path / path)]
    for option, paths in (("--add", added), ("--skip-worktree", [path for path in hidden if path in known])):
        if paths:
            worktree.index.git("update-index", "--replace", option, "-z", "--stdin", given="\0".join(paths) + "\0")
    return worktree.snapshot()


def _unsaved_in(worktree: Worktree, submodule: str) -> str:
    """A description of what exists only in this copy of a submodule. Empty if nothing does."""
    folder = worktree.path / submodule
    if not (folder / ".git").exists():
        return " ".join(sorted(os.listdir(folder))) if folder.is_dir() else ""
    asked = [("status", "--porcelain"), ("diff", "HEAD"), ("rev-list", "--all", "--not", "--remotes", "--tags")]
    return "".join(worktree.repository.git(*question, inside=folder) for question in asked)


def _without_setup(worktree: Worktree, before: Baseline, setup: FileChange, job: FileChange) -> TreeEntry | None:
    """A tracked file that both changed, with only the job's change. None if that does not apply by itself."""
    repository = worktree.repository
    reverted, changed = (trees.edit(repository, before.tree, {job.path: entry}) for entry in (setup.old, job.new))
    merged, conflicts = trees.merge(repository, before.tree, reverted, changed)
    return None if conflicts else next((it.new for it in trees.diff(repository, reverted, merged)), setup.old)


def own_commits(worktree: Worktree, start: str, tip: str) -> list[str]:
    """The subjects of the commits that the job made, oldest first."""
    log = worktree.ask_own_git("log", "--no-merges", f"-{MOST_SUBJECTS}", "--format=%s", "HEAD", "--not", start, tip)
    return [subject[:200] for subject in log.splitlines()[::-1]]
