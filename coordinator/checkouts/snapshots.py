"""Reads the files of a clone into a tree, through jetpack's own index."""

import os
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from coordinator.checkouts import huge_files, submodules
from coordinator.checkouts.clone import Clone, View
from coordinator.checkouts.environments.ignored import folders_around
from coordinator.checkouts.folders import is_inside
from coordinator.git import config, trees
from coordinator.git.repository import GitError, fields, is_out_of_space, joined
from coordinator.git.trees import TreeEntry

MOST_ADDED_BY_NAME = 20
SOME_FILES_REFUSED = 1
"""The exit status of `git add --ignore-errors` if single files are at fault, such as by their names."""


class CannotCapture(GitError):
    """The clone holds work that no commit can."""


class Snapshot(NamedTuple):
    tree: str
    huge: list[str]
    """The files that were passed over for their size."""


def snapshot(clone: Clone, linked: list[str]) -> Snapshot:
    """The files as they are now, but for those that git ignores. `linked` are the submodules."""
    changed = _open_nested_repositories(clone, linked)
    huge = huge_files.among(clone, changed)
    # `git add` would start a git in each filled submodule, under settings that a job may have written there.
    filled = [path for path in linked if submodules.is_filled(clone.path, path)]
    clone.index.put((path, submodules.head(clone.repository, clone.path / path)) for path in filled)
    try:
        if linked or huge or not _add_by_name(clone, changed):
            _add(clone, [".", *(f":(exclude,literal){path}" for path in (*filled, *huge))])
    except GitError as error:
        if error.status == SOME_FILES_REFUSED and not is_out_of_space(error):
            raise CannotCapture(str(error)) from None
        raise
    return Snapshot(clone.index.git("write-tree"), huge)


def _add(clone: Clone, pathspecs: list[str]) -> None:
    options = "--all", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul"
    clone.index.git("add", *options, given=joined(pathspecs))


def _add_by_name(clone: Clone, paths: list[str]) -> bool:
    """It spares git a second look at every file. False for many paths, which git matches slowly, and if git refuses
    one, as it does a tracked file in an ignored folder."""
    if len(paths) > MOST_ADDED_BY_NAME:
        return False
    try:
        if paths:
            _add(clone, [f":(literal){path}" for path in paths])
    except GitError:
        return False
    return True


def _open_nested_repositories(clone: Clone, linked: list[str]) -> list[str]:
    """git would store a nested repository as a link to a commit that is lost with the folder. If the index has a file
    inside it, git takes it for a plain folder. Returns the files that are then new or changed."""
    seen = {f"{path}/" for path in linked}
    while True:
        found = fields(clone.index.git("ls-files", "-z", "--others", "--modified", "--exclude-standard"))
        # One that has taken the place of a file is listed as that file.
        nested = {f"{name.removesuffix('/')}/" for name in found if _is_repository(clone, name)} - seen
        if not nested:
            return found
        seen |= nested
        empty = TreeEntry("100644", trees.write(clone.repository, ""))
        clone.index.put((f"{folder}.jetpack-placeholder", empty) for folder in nested)


def _is_repository(clone: Clone, name: str) -> bool:
    return name.endswith("/") or (os.path.lexists(clone.path / name / ".git") and is_inside(clone.path, name))


def snapshot_after_job(clone: Clone, jobs_git: View, unsaved_before: Mapping[str, str]) -> Snapshot:
    """Like `snapshot`, with what only the job's own git or the disk can tell. `unsaved_before` has each submodule
    that the job was given, with what was unsaved in it then."""
    has_given_index = clone.has_given_index()
    staged = clone.staged()
    edits = dict(_submodules_turned_to_files(clone, staged.submodules()))
    on_disk: Callable[[str], str] = str
    if config.is_on(clone.repository.config, "core.ignorecase"):
        entries = clone.index.entries()
        on_disk = _spelling(clone, entries)
        for path, entry in entries.items():
            if on_disk(path) != path:
                edits[path] = entry.removed()
                edits[on_disk(path)] = entry
    if edits:
        clone.index.put(edits.items())
        staged = clone.staged()
    linked = submodules.find(clone, staged.submodules())
    for path in linked:
        if submodules.unsaved(clone.repository, clone.path, path) not in ("", unsaved_before.get(path)):
            raise CannotCapture(f"the job changed the submodule {path}, and no remote has those changes")
    forced = [] if has_given_index else _follow_jobs_index(clone, jobs_git, staged.paths(), on_disk)
    tree, huge = snapshot(clone, linked)
    return Snapshot(tree, sorted({*forced, *huge}))


def _submodules_turned_to_files(clone: Clone, entries: Mapping[str, TreeEntry]) -> Iterator[tuple[str, TreeEntry]]:
    """git passes over the files in a folder that its index has as a submodule."""
    for path, entry in entries.items():
        has_plain_files = any((clone.path / path).glob("*")) and not submodules.is_filled(clone.path, path)
        if has_plain_files and path not in submodules.declared(clone):
            yield path, entry.removed()


def _spelling(clone: Clone, entries: Mapping[str, TreeEntry]) -> Callable[[str], str]:
    """Gives a path as the disk now spells it. Where case is ignored, a renamed file's old name still leads to it, so
    git would miss the rename."""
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

    return on_disk


def _follow_jobs_index(
    clone: Clone, jobs_git: View, entries: Collection[str], on_disk: Callable[[str], str]
) -> list[str]:
    """It knows two things that the files do not: which ignored files the job added by force, and which files are
    missing only because the job made its checkout sparse. Returns those that were too large to add."""
    added = []
    hidden = []
    for line in fields(jobs_git.answer("ls-files", "-z", "-t")):
        tag, _, listed = line.partition(" ")
        path = on_disk(listed)
        if path not in entries and os.path.isfile(clone.path / path) and _is_reachable(clone, path):
            added.append(path)
        elif path in entries and tag == "S" and not os.path.lexists(clone.path / path):
            hidden.append(path)
    huge = huge_files.among(clone, added)
    added = [path for path in added if path not in huge]
    if added:
        clone.index.git("update-index", "--replace", "--add", "-z", "--stdin", given=joined(added))
    if hidden:
        clone.sparse_mark.touch()
        clone.index.git("update-index", "--skip-worktree", "-z", "--stdin", given=joined(hidden))
    return huge


def _is_reachable(clone: Clone, path: str) -> bool:
    """git stores a link as a link, but refuses a path that leads through one."""
    return is_inside(clone.path, posixpath.dirname(path))


def store_files(clone: Clone, modes: Mapping[str, str]) -> dict[str, TreeEntry]:
    """Write these files to the user's repository, whether or not git ignores them."""
    huge = huge_files.among(clone, modes)
    blobs = blobs_of(clone, [path for path in modes if path not in huge], "-w")
    return {path: TreeEntry(modes[path], blob) for path, blob in blobs.items()}


def blobs_of(clone: Clone, files: Iterable[str], *options: str) -> dict[str, str]:
    paths = [path for path in files if "\n" not in path and not path.startswith('"') and is_inside(clone.path, path)]
    if not paths:
        return {}
    blobs = clone.index.git("hash-object", *options, "--stdin-paths", given="".join(f"{path}\n" for path in paths))
    return dict(zip(paths, blobs.split(), strict=True))
