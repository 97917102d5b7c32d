"""Finds a clone's submodules, and what a job has done inside them."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from coordinator.checkouts.clone import Clone, View, view
from coordinator.checkouts.folders import is_inside
from coordinator.git.repository import Repository, fields
from coordinator.git.trees import SUBMODULE, TreeEntry


def declared(clone: Clone) -> list[str]:
    file = clone.path / ".gitmodules"
    if file.is_symlink() or not file.is_file():
        return []
    listed = clone.repository.answer("config", "-z", "--file", str(file), "--get-regexp", r"^submodule\..*\.path$")
    return [entry.partition("\n")[2] for entry in fields(listed or "")]


def find(clone: Clone, entries: Mapping[str, TreeEntry]) -> list[str]:
    """`.gitmodules` alone would not do: it may lack one, or still list what is now a plain folder."""
    linked = [path for path, entry in entries.items() if entry.mode == SUBMODULE]
    added = [path for path in declared(clone) if is_filled(clone.path, path)]
    return list(dict.fromkeys(linked + added))


def is_filled(top: Path, path: str) -> bool:
    folder = top / path
    return folder != top and is_inside(top, path) and (folder / ".git").exists()


def head(repository: Repository, folder: Path) -> TreeEntry:
    with _view(repository, folder) as submodule:
        return TreeEntry(SUBMODULE, submodule.git("rev-parse", "--verify", "HEAD"))


def unsaved(repository: Repository, top: Path, path: str) -> str:
    """A description of what exists only in this copy of a submodule. Empty if nothing does."""
    folder = top / path
    if not is_inside(top, path):
        return ""
    if not is_filled(top, path):
        return " ".join(sorted(os.listdir(folder))) if folder.is_dir() else ""
    # To look inside a nested submodule, git would start another git under that one's own settings.
    not_nested = "--ignore-submodules=dirty"
    with _view(repository, folder) as submodule:
        found = [
            submodule.git("status", "--porcelain", not_nested),
            _digest(submodule, "diff", "--no-ext-diff", "--no-textconv", not_nested, "HEAD"),
            submodule.git("rev-list", "--all", "--not", "--remotes", "--tags"),
        ]
        entries = fields(submodule.git("ls-files", "-z", "--stage"))
    nested = [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]
    return "".join(found) + "".join(unsaved(repository, folder, inner) for inner in nested)


def _digest(submodule: View, *arguments: str) -> str:
    """Of output that may be huge. Empty if there is none."""
    places = f"--git-dir={submodule.git_dir}", f"--work-tree={submodule.folder}"
    with submodule.repository.reading(*places, *arguments, inside=submodule.folder) as output:
        digest = hashlib.sha256()
        while piece := output.read(2**16):
            digest.update(piece)
    return "" if digest.digest() == hashlib.sha256().digest() else digest.hexdigest()


@contextmanager
def _view(repository: Repository, folder: Path) -> Iterator[View]:
    git_dir = folder / ".git"
    if git_dir.is_file():
        git_dir = folder / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
    with view(repository, git_dir, folder) as found:
        yield found
