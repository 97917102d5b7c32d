"""Finds tracked files that a job has moved to where git ignores them. `git add` would take them for deleted."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from coordinator.checkouts import snapshots
from coordinator.checkouts.clone import Clone
from coordinator.checkouts.environments.ignored import Paths, folders_around
from coordinator.git.trees import ABSENT, FileChange, TreeEntry


def into_ignored(clone: Clone, changes: list[FileChange], ignored_before: Paths) -> dict[str, TreeEntry]:
    """Those files, by their new paths. What was there before the job is never one: it may be the user's own secret."""
    deleted = {change.path: change.old for change in changes if change.new.mode == ABSENT and change.old.is_file}
    if not deleted:
        return {}
    listed = clone.untracked(only_ignored=True)
    ignored = Paths(listed)

    def is_new_and_ignored(path: str) -> bool:
        file = clone.path / path
        return path in ignored and path not in ignored_before and os.path.isfile(file) and not file.is_symlink()

    added = [change.path for change in changes if change.old.mode == ABSENT]
    modes = {new: deleted[old].mode for old, new in _with_folders(deleted, added) if is_new_and_ignored(new)}
    # A folder that git ignores whole is not searched, since a build may have copied the file there.
    loose = filter(is_new_and_ignored, listed)
    return snapshots.store_files(clone, modes | _unchanged(clone, deleted, loose))


def _with_folders(deleted: Mapping[str, TreeEntry], added: list[str]) -> Iterator[tuple[str, str]]:
    """Where each deleted file would be now, if it went the way of other files in its folder."""
    arrived = _by_name(added)
    destinations: dict[str, str] = {}
    for name, paths in _by_name(deleted).items():
        destinations.update(map(_moved_folder, paths, arrived[name]))
    for path in deleted:
        for folder in folders_around(path):
            if folder in destinations:
                yield path, destinations[folder] + path.removeprefix(folder)


def _by_name(paths: Iterable[str]) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for path in paths:
        found[posixpath.basename(path)].append(path)
    return found


def _moved_folder(old: str, new: str) -> tuple[str, str]:
    """What differs between two paths of a file, each with its closing slash: `a/x/f` and `b/x/f` give `a/` and `b/`."""
    old_parts = old.split("/")
    new_parts = new.split("/")
    while len(old_parts) > 1 and new_parts and old_parts[-1] == new_parts[-1]:
        old_parts.pop()
        new_parts.pop()
    return "".join(f"{part}/" for part in old_parts), "".join(f"{part}/" for part in new_parts)


def _unchanged(clone: Clone, deleted: Mapping[str, TreeEntry], paths: Iterable[str]) -> dict[str, str]:
    """The modes of those among `paths` that have the name and the content of a deleted file."""
    modes = {(posixpath.basename(path), entry.blob): entry.mode for path, entry in deleted.items()}
    names = {name for name, _ in modes}
    blobs = snapshots.blobs_of(clone, [path for path in paths if posixpath.basename(path) in names])
    keys = {path: (posixpath.basename(path), blob) for path, blob in blobs.items()}
    return {path: modes[key] for path, key in keys.items() if key in modes}
