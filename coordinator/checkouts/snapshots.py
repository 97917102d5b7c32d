"""Reads the files of a clone into a tree, through jetpack's own index."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from functools import cache

from coordinator.checkouts import submodules
from coordinator.checkouts.clone import Clone, View
from coordinator.checkouts.environments.ignored import folders_around
from coordinator.git import config, trees
from coordinator.git.repository import GitError, fields, is_out_of_space, joined
from coordinator.git.trees import ABSENT, SUBMODULE, FileChange, TreeEntry

SOME_FILES_REFUSED = 1
"""The exit status of `git add --ignore-errors` if single files are at fault, such as by their names."""


class CannotCapture(GitError):
    """The clone holds work that no commit can."""


def snapshot(clone: Clone, linked: list[str]) -> str:
    """The tree of the files as they are now, but for those that git ignores. `linked` are the submodules."""
    _open_nested_repositories(clone, linked)
    # `git add` would start a git in each filled submodule, under settings that a job may have written there.
    filled = [path for path in linked if submodules.is_filled(clone.path / path)]
    clone.index.put((path, submodules.head(clone.repository, clone.path / path)) for path in filled)
    wanted = joined([".", *(f":(exclude,literal){path}" for path in filled)])
    try:
        clone.index.git(
            "add", "--all", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul", given=wanted
        )
    except GitError as error:
        if error.status == SOME_FILES_REFUSED and not is_out_of_space(error):
            raise CannotCapture(str(error)) from None
        raise
    return clone.index.git("write-tree")


def _open_nested_repositories(clone: Clone, linked: list[str]) -> None:
    """git would store a nested repository as a link to a commit that is lost with the folder. If the index has a file
    inside it, git takes it for a plain folder."""
    seen = {f"{path}/" for path in linked}
    while True:
        others = fields(clone.index.git("ls-files", "-z", "--others", "--exclude-standard"))
        nested = {name for name in others if name.endswith("/")} - seen
        if not nested:
            return
        seen |= nested
        empty = TreeEntry("100644", trees.write(clone.repository, ""))
        clone.index.put((f"{folder}.jetpack-placeholder", empty) for folder in nested)


def snapshot_after_job(clone: Clone, jobs_git: View, unsaved_before: Mapping[str, str]) -> str:
    """Like `snapshot`, with what only the job's own git or the disk can tell. `unsaved_before` has each submodule
    that the job was given, with what was unsaved in it then."""
    entries = clone.index.entries()
    edits = dict(_submodules_turned_to_files(clone, entries))
    if config.is_on(clone.repository.config, "core.ignorecase"):
        edits.update(_renamed_by_case(clone, entries))
    clone.index.put(edits.items())
    entries = {path: entry for path, entry in (entries | edits).items() if entry.mode != ABSENT}
    linked = submodules.find(clone, entries)
    for path in linked:
        if submodules.unsaved(clone.repository, clone.path / path) not in ("", unsaved_before.get(path)):
            raise CannotCapture(f"the job changed the submodule {path}, and no remote has those changes")
    _follow_jobs_index(clone, jobs_git, entries)
    return snapshot(clone, linked)


def _submodules_turned_to_files(clone: Clone, entries: Mapping[str, TreeEntry]) -> Iterator[tuple[str, TreeEntry]]:
    """git passes over the files in a folder that its index has as a submodule."""
    for path, entry in entries.items():
        if entry.mode != SUBMODULE:
            continue
        folder = clone.path / path
        if any(folder.glob("*")) and not submodules.is_filled(folder) and path not in submodules.declared(clone):
            yield path, entry.removed()


def _renamed_by_case(clone: Clone, entries: Mapping[str, TreeEntry]) -> Iterator[tuple[str, TreeEntry]]:
    """On a disk that ignores case, the old name of such a file still leads to it, so git would miss the rename."""
    tracked = {*entries, *(folder.removesuffix("/") for path in entries for folder in folders_around(path))}

    @cache
    def names_in(folder: str) -> dict[str, str]:
        """Each name on the disk, by itself and by its folded form."""
        names = os.listdir(clone.path / folder) if (clone.path / folder).is_dir() else []
        return {name.casefold(): name for name in names} | {name: name for name in names}

    @cache
    def on_disk(path: str) -> str:
        folder, name = posixpath.split(path)
        folder = on_disk(folder) if folder else ""
        names = names_in(folder)
        spelt = posixpath.join(folder, names.get(name) or names.get(name.casefold(), name))
        # If git has both spellings, the disk has merged them, and the job has renamed nothing.
        return posixpath.join(folder, name) if spelt in tracked else spelt

    for path, entry in entries.items():
        if on_disk(path) != path:
            yield path, entry.removed()
            yield on_disk(path), entry


def _follow_jobs_index(clone: Clone, jobs_git: View, entries: Mapping[str, TreeEntry]) -> None:
    """It knows two things that the files do not: which ignored files the job added by force, and which files are
    missing only because the job made its checkout sparse."""
    added = []
    hidden = []
    for line in fields(jobs_git.answer("ls-files", "-z", "-t")):
        tag, _, path = line.partition(" ")
        if path not in entries and os.path.isfile(clone.path / path):
            added.append(path)
        elif path in entries and tag == "S" and not os.path.lexists(clone.path / path):
            hidden.append(path)
    if added:
        clone.index.git("update-index", "--replace", "--add", "-z", "--stdin", given=joined(added))
    if hidden:
        clone.index.git("update-index", "--skip-worktree", "-z", "--stdin", given=joined(hidden))


def moved_into_ignored(clone: Clone, changes: list[FileChange]) -> dict[str, TreeEntry]:
    """Files that git tracked although a rule ignores them, and that the job moved along with their folder."""
    deleted = [change for change in changes if change.new.mode == ABSENT and change.old.is_file]
    arrived = {change.new: change.path for change in changes if change.old.mode == ABSENT}
    moves = {_moved_folder(it.path, arrived[it.old]) for it in deleted if it.old in arrived}
    destinations = {old: new for old, new in moves if old}
    found = {}
    for change in deleted:
        if change.old in arrived:
            continue
        for folder in folders_around(change.path):
            if folder in destinations:
                path = destinations[folder] + change.path.removeprefix(folder)
                if os.path.isfile(clone.path / path):
                    found[path] = change.old.mode
    added = {change.path for change in changes}
    return store_files(clone, {path: mode for path, mode in found.items() if path not in added})


def _moved_folder(old: str, new: str) -> tuple[str, str]:
    """What differs between two paths of a file, each with its closing slash: `a/x/f` and `b/x/f` give `a/` and `b/`."""
    old_parts = old.split("/")
    new_parts = new.split("/")
    while len(old_parts) > 1 and new_parts and old_parts[-1] == new_parts[-1]:
        old_parts.pop()
        new_parts.pop()
    return "".join(f"{part}/" for part in old_parts), "".join(f"{part}/" for part in new_parts)


def store_files(clone: Clone, modes: Mapping[str, str]) -> dict[str, TreeEntry]:
    """Write these files to the user's repository, whether or not git ignores them."""
    paths = [path for path in modes if "\n" not in path and not path.startswith('"')]
    if not paths:
        return {}
    blobs = clone.index.git("hash-object", "-w", "--stdin-paths", given="".join(f"{path}\n" for path in paths))
    return {path: TreeEntry(modes[path], blob) for path, blob in zip(paths, blobs.split(), strict=True)}
