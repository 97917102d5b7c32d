"""Finds a clone's submodules, and what a job has done inside them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from coordinator.checkouts.clone import Clone, View, view
from coordinator.git.repository import Repository, fields
from coordinator.git.trees import SUBMODULE, TreeEntry


def declared(clone: Clone) -> list[str]:
    file = clone.path / ".gitmodules"
    if not file.exists():
        return []
    listed = clone.repository.answer("config", "-z", "--file", str(file), "--get-regexp", r"^submodule\..*\.path$")
    return [entry.partition("\n")[2] for entry in fields(listed or "")]


def find(clone: Clone, entries: Mapping[str, TreeEntry]) -> list[str]:
    """`.gitmodules` alone would not do: it may lack one, or still list what is now a plain folder."""
    linked = [path for path, entry in entries.items() if entry.mode == SUBMODULE]
    added = [path for path in declared(clone) if is_filled(clone.path / path)]
    return list(dict.fromkeys(linked + added))


def is_filled(folder: Path) -> bool:
    return (folder / ".git").exists()


def head(repository: Repository, folder: Path) -> TreeEntry:
    with _view(repository, folder) as submodule:
        return TreeEntry(SUBMODULE, submodule.git("rev-parse", "--verify", "HEAD"))


def unsaved(repository: Repository, folder: Path) -> str:
    """A description of what exists only in this copy of a submodule. Empty if nothing does."""
    if not is_filled(folder):
        return " ".join(sorted(os.listdir(folder))) if folder.is_dir() else ""
    # To look inside a nested submodule, git would start another git under that one's own settings.
    not_nested = "--ignore-submodules=dirty"
    with _view(repository, folder) as submodule:
        found = [
            submodule.git("status", "--porcelain", not_nested),
            submodule.git("diff", "--no-ext-diff", not_nested, "HEAD"),
            submodule.git("rev-list", "--all", "--not", "--remotes", "--tags"),
        ]
        entries = fields(submodule.git("ls-files", "-z", "--stage"))
    nested = [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]
    return "".join(found) + "".join(unsaved(repository, folder / path) for path in nested)


@contextmanager
def _view(repository: Repository, folder: Path) -> Iterator[View]:
    git_dir = folder / ".git"
    if git_dir.is_file():
        git_dir = folder / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
    with view(repository, git_dir, folder) as found:
        yield found
