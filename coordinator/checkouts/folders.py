"""Writes and removes files in ways that a kill, a full disk or a job's odd modes do not defeat."""

import shutil
import stat
from contextlib import suppress
from pathlib import Path


def write_whole(file: Path, content: bytes) -> None:
    """Neither a kill nor a full disk leaves half of it."""
    draft = file.with_suffix(".draft")
    draft.write_bytes(content)
    draft.rename(file)


def remove(path: Path) -> None:
    """Also what is read-only, as Go's module cache is. A link is not followed."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for inner in path.iterdir():
            remove(inner)
        path.rmdir()
