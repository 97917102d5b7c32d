"""A copy of the user's files, for an agent that only has to look at them. Nothing done there reaches the user's."""

import os
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from coordinator.checkouts.clone import Clone
from coordinator.checkouts.environments import ignored
from coordinator.git import trees
from coordinator.git.repository import DEFAULT_BRANCH, NoRepository, Repository, fields

# Outside git nothing says what belongs to the project, and the folder may be somebody's whole home.
MOST_FILES = 5_000
MOST_FILE_BYTES = 1_000_000
MOST_BYTES = 100_000_000
CLONE = ".jetpack-clone"


def find_repository() -> Repository | None:
    with suppress(NoRepository):
        return Repository(Path.cwd(), DEFAULT_BRANCH)
    return None


def copy_project(into: Path) -> Path:
    """Copies the files as they are now, but for those that git ignores or encrypts. Returns the root of the copy."""
    repository = find_repository()
    if not repository:
        top = Path.cwd()
        copy = into / (top.name or "project")
        copy.mkdir(parents=True)
        _copy(top, copy, list(islice(_nearest_files(top), MOST_FILES)), MOST_FILE_BYTES, MOST_BYTES)
        return copy
    top = repository.top
    copy = into / top.name
    copy.mkdir(parents=True)
    Clone(repository, copy, into / CLONE).make_repository(repository.git("rev-parse", "HEAD"))
    repository.git("read-tree", "HEAD", inside=copy)
    names = fields(repository.git("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    encrypted = trees.encrypted_among(repository, "HEAD", names)
    _copy(top, copy, [name for name in names if name not in encrypted], MOST_BYTES, float("inf"))
    return copy


def _nearest_files(top: Path) -> Iterator[str]:
    folders = deque([top])
    while folders:
        with suppress(OSError):
            for path in sorted(folders.popleft().iterdir()):
                name = str(path.relative_to(top))
                if not (path.name.startswith(".") or ignored.is_dependency(name)):
                    if path.is_dir() and not path.is_symlink():
                        folders.append(path)
                    yield name


def _copy(top: Path, copy: Path, names: list[str], largest: int, room: float) -> None:
    for name in names:
        old, new = top / name, copy / name
        with suppress(OSError):  # It may be deleted, or not ours to read.
            new.parent.mkdir(parents=True, exist_ok=True)
            if old.is_symlink():
                # A link that leads out of the project could be written through.
                target = Path(os.path.realpath(old))
                if target.is_relative_to(top):
                    new.symlink_to(os.path.relpath(target, old.parent))
            elif old.is_file() and old.stat().st_size <= min(largest, room):
                shutil.copy(old, new)
                room -= new.stat().st_size
