"""Finds the repository and its store. It reads git's files itself: starting git would cost a tenth of a command."""

import os
from pathlib import Path
from typing import NamedTuple

FOLDER = ".jetpack"
OWN_REPOSITORY = "."


class Place(NamedTuple):
    repository: str
    """The name by which a store knows it. Empty outside any."""
    top: Path
    """The root of the worktree, against which the paths of plan files are kept."""


def _checkout(folder: Path) -> tuple[Path, Path] | None:
    """The root of the worktree that `folder` is in, and that of the main checkout."""
    for top in (folder, *folder.parents):
        if common := _common_directory(top / ".git"):
            return top, common.parent if common.name == ".git" else common
    return None


def _common_directory(git: Path) -> Path | None:
    if os.path.isfile(git):
        git = git.parent / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
    if os.path.isfile(git / "commondir"):
        git /= os.fsdecode((git / "commondir").read_bytes()).strip()
    return git.resolve() if os.path.exists(git / "HEAD") else None


def default_store() -> str:
    if named := os.environ.get("JETPACK_DB"):
        return named
    here = Path.cwd()
    if checkout := _checkout(here):
        return str(checkout[1] / FOLDER / "jetpack.db")
    return str(
        next((top for top in (here, *here.parents) if os.path.isdir(top / FOLDER)), here) / FOLDER / "jetpack.db"
    )


def home(store: str) -> Path | None:
    """The folder whose own store this is."""
    folder = Path(store).expanduser().resolve().parent
    return folder.parent if "://" not in store and folder.name == FOLDER else None


def place(folder: Path, store: str) -> Place:
    """A store inside a repository calls it ".", so that the two can be moved together. A server goes by the
    remote, because each machine has its clone in another place."""
    own = home(store)
    if checkout := _checkout(folder):
        top, main = checkout
        return Place(OWN_REPOSITORY if main == own else ("://" in store and _remote(main)) or str(main), top)
    return Place(OWN_REPOSITORY, own) if own and folder.is_relative_to(own) else Place("", Path())


def _remote(main: Path) -> str:
    """The host and path of `origin`, the same for its SSH and HTTPS spellings, and with no credentials."""
    import subprocess

    try:
        git = subprocess.run(["git", "-C", main, "remote", "get-url", "origin"], capture_output=True, check=False)
    except FileNotFoundError:
        return ""
    address = os.fsdecode(git.stdout).strip().rpartition("://")[2].rpartition("@")[2]
    return address.replace(":", "/").rstrip("/").removesuffix(".git")


def default_agent() -> str:
    if name := os.environ.get("JETPACK_AGENT"):
        return name
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return f"user-{os.getuid()}"
