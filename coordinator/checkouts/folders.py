"""Writes and removes files in ways that a kill, a full disk or a job's odd modes do not defeat."""

import hashlib
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path, PurePath


def state_folder() -> Path:
    """jetpack's own, among the user's state. The sandbox hides it."""
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "jetpack")


def own_name(common: Path) -> str:
    """For a folder of jetpack's that belongs to the repository with this git folder."""
    return f"{common.parent.name[:40]}-{hashlib.sha256(os.fsencode(common)).hexdigest()[:8]}"


def write_whole(file: Path, content: bytes) -> None:
    """Neither a kill nor a full disk leaves half of it."""
    draft = file.with_suffix(f".{os.getpid()}.draft")  # Two runs may write the same file.
    draft.write_bytes(content)
    draft.rename(file)


def make_git_dir(git_dir: Path, lender: Path) -> None:
    """The folders of a repository that borrows the objects of another."""
    for folder in ("objects/info", "refs/heads", "refs/tags", "info", "hooks"):
        (git_dir / folder).mkdir(parents=True)
    (git_dir / "objects/info/alternates").write_bytes(os.fsencode(lender / "objects") + b"\n")


def is_inside(folder: Path, path: str) -> bool:
    """Whether a relative path stays in the folder, with no link on its way. A job may have put one anywhere."""
    parts = PurePath(path).parts
    if os.path.isabs(path) or ".." in parts:
        return False
    return not any(os.path.islink(folder.joinpath(*parts[:length])) for length in range(1, len(parts) + 1))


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
