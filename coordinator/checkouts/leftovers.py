"""Finds and removes what was left in a checkout. A file's change time, which no program can set, tells when it was."""

import os
import posixpath
import stat
import subprocess
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import products
from coordinator.checkouts.clone import Clone
from coordinator.checkouts.environments import ignored, node
from coordinator.checkouts.folders import remove
from coordinator.checkouts.watches import Watches
from coordinator.git.repository import Repository, fields
from coordinator.git.trees import SUBMODULE

CACHES_AMONG_PACKAGES = node.CACHES | {"__pycache__"}
TICK_SECONDS = 0.001


class Unfit(OSError):
    """Only a new checkout will do."""


class Limits(NamedTuple):
    """Times on the disk's clock, in nanoseconds. What was written later does not stay."""

    anything: int
    products: int


def now(clock: Path) -> int:
    """No file has been changed later than this, and any that is changed from here on will be."""
    clock.touch()
    moment = clock.stat().st_ctime_ns
    clock.touch()
    while clock.stat().st_ctime_ns == moment:
        time.sleep(TICK_SECONDS)
        clock.touch()
    return moment


def keep_if_untouched(packages: Path, since: int, clock: Path, watches: Watches) -> bool:
    """Packages stay or go together, since a part of them is of no use. Returns whether they are there."""
    if not os.path.lexists(packages):
        return False
    with suppress(OSError):  # Only an empty folder goes here.
        packages.rmdir()
        return False
    if watches.is_unchanged(packages, since):
        return True
    if not packages.is_dir():
        is_untouched = packages.lstat().st_ctime_ns <= since
        if not is_untouched:
            packages.unlink()
        return is_untouched
    os.utime(clock, ns=(since, since))
    # find is three times as quick as Python here, and there may be a hundred thousand files.
    found = subprocess.run(["find", packages, "-cnewer", clock, "-print0"], capture_output=True, start_new_session=True)
    touched = set(fields(os.fsdecode(found.stdout)))
    caches = {path for path in touched if os.path.basename(path) in CACHES_AMONG_PACKAGES}
    in_caches = ignored.Paths(f"{path}/" for path in caches)
    others = touched - caches - set(map(os.path.dirname, caches))
    if found.returncode or not all(path in in_caches for path in others):
        remove(packages)
        return False
    for path in sorted(caches):
        remove(Path(path))
    if not touched:
        watches.add(packages, since)
    return True


def tidy_tracked_folders(clone: Clone, commit: str, since: int) -> None:
    """Remove what git neither lists nor resets: nested repositories, sockets, pipes, and the files of submodules."""
    top = str(clone.path)
    for line in ["\t", *_folders(clone.repository, clone.repository.tree_of(commit))]:
        name = line.partition("\t")[2]
        folder = f"{top}/{name}" if name else top
        facts = os.lstat(folder)
        if not stat.S_ISDIR(facts.st_mode) or facts.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            raise Unfit(folder)
        is_submodule = line.startswith(SUBMODULE)
        if not is_submodule and facts.st_ctime_ns <= since:
            continue
        for entry in list(os.scandir(folder)):
            is_listed = entry.is_symlink() or entry.is_file() or entry.is_dir()
            if is_submodule or not is_listed or (name and entry.name == ".git"):
                remove(Path(entry))


@lru_cache(maxsize=8)
def _folders(repository: Repository, tree: str) -> list[str]:
    """With the submodules. A job mostly starts from the tree that a check has just had."""
    return fields(repository.git("ls-tree", "-rdz", "--full-tree", tree))


def remove_unignored(clone: Clone) -> list[str]:
    """Remove the untracked files that git does not ignore. Returns those that it does, as it lists them."""
    paths = clone.untracked(only_ignored=False)
    if any(posixpath.basename(path) == ".gitattributes" for path in paths):
        raise Unfit("git may have followed these attributes as it wrote the tracked files")
    kept = clone.untracked(only_ignored=True) if paths else []
    stays = ignored.Paths(kept)
    partly_kept = {folder for path in kept for folder in ignored.folders_around(path)}
    while paths:
        path = paths.pop()
        if path in stays:
            continue
        if path not in partly_kept:
            remove(clone.path / path)
            continue
        for entry in os.scandir(clone.path / path):
            paths.append(f"{path}{entry.name}/" if entry.is_dir(follow_symlinks=False) else path + entry.name)
    return kept


def sift(top: Path, listed: Sequence[str], limits: Limits, changed_stems: Collection[str]) -> list[str]:
    """Remove those of the ignored files that may not stay. Returns the files that are left."""
    untracked = set(listed)

    @cache
    def sources_in(folder: str) -> set[str]:
        paths = (posixpath.join(folder, name) for name in os.listdir(top / folder))
        return {products.stem(path) for path in paths if path not in untracked and products.is_source(path)}

    def is_product(path: str) -> bool:
        return products.is_product(path, sources_in(posixpath.dirname(path)) if path in untracked else ())

    def may_stay(path: str, facts: os.stat_result) -> bool:
        if facts.st_ctime_ns > limits.anything and not (facts.st_ctime_ns <= limits.products and is_product(path)):
            return False
        # One that is dated ahead would look newer than its sources, whatever became of them.
        if facts.st_mtime_ns > facts.st_ctime_ns:
            return False
        # Python and some makes compare whole seconds, and so miss a source that changes twice in one.
        is_outdated = products.suffix(path) in products.OBJECTS and products.stem(path) in changed_stems
        return not (is_outdated or path.endswith(".pyc"))

    left = []
    for entry in listed:
        files = {path: may_stay(path, facts) for path, facts in _files(str(top), entry)}
        going = [path for path, stays in files.items() if not stays]
        # A part of a database, say, is of no use, whereas a build makes again what it lacks.
        is_spoilt = not products.is_in_build_folder(entry) and not all(map(_is_made_again, going))
        if is_spoilt or (len(going) == len(files) and (files or _is_newer(top / entry, limits.anything))):
            remove(top / entry)
            continue
        for path in going:
            remove(top / path)
        left += [path for path, stays in files.items() if stays]
    return left


def remove_stamps(top: Path, built: Sequence[str], since: int) -> list[str]:
    """Of the files that a check has written since then, remove those by which the next could skip its work, or pass
    on what this one did. Returns the others."""
    names_in = cache(lambda folder: frozenset(os.listdir(top / folder)))
    going = set()
    for path in built:
        facts = os.lstat(f"{top}/{path}")
        if facts.st_ctime_ns > since and products.is_stamp(path, facts.st_mode, names_in):
            going.add(path)
    if going:  # With this record, TypeScript would not write again what is missing.
        going.update(path for path in built if path.endswith(".tsbuildinfo"))
    for path in going:
        remove(top / path)
    return [path for path in built if path not in going]


def _is_made_again(path: str) -> bool:
    return path.endswith(".pyc") or products.is_product(path, ())


def _is_newer(path: Path, moment: int) -> bool:
    return path.lstat().st_ctime_ns > moment


def _files(top: str, entry: str) -> Iterator[tuple[str, os.stat_result]]:
    if not entry.endswith("/"):
        yield entry, os.lstat(f"{top}/{entry}")
        return
    for inner in list(os.scandir(f"{top}/{entry}")):
        if inner.is_dir(follow_symlinks=False):
            yield from _files(top, f"{entry}{inner.name}/")
        else:
            yield entry + inner.name, inner.stat(follow_symlinks=False)
