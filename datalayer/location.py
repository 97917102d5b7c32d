"""Finds the repository and its store. It reads git's files itself: starting git would cost a tenth of a command."""

import os
from pathlib import Path
from typing import NamedTuple

FOLDER = ".jetpack"
OWN_REPOSITORY = "."


class Checkout(NamedTuple):
    top: Path
    """The root of the worktree that the folder is in."""
    main: Path
    """The root of the main checkout, which all its worktrees have in common."""


def checkout(folder: Path) -> Checkout:
    """Outside git, the nearest folder upward that has a store stands in, or else the folder itself."""
    upward = (folder, *folder.parents)
    for top in upward:
        if common := _common_directory(top / ".git"):
            return Checkout(top, common.parent if common.name == ".git" else common)
    top = next((top for top in upward if os.path.isdir(top / FOLDER)), folder)
    return Checkout(top, top)


def _common_directory(git: Path) -> Path | None:
    if os.path.isfile(git):
        git = git.parent / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
    if os.path.isfile(git / "commondir"):
        git /= os.fsdecode((git / "commondir").read_bytes()).strip()
    return git.resolve() if os.path.exists(git / "HEAD") else None


def default_store() -> str:
    return os.environ.get("JETPACK_DB") or str(checkout(Path.cwd()).main / FOLDER / "jetpack.db")


def repository(folder: Path, store: str) -> str:
    """The name by which a store knows the repository that `folder` is in. Empty if there is none.

    A store inside the repository calls it ".", so that the two can be moved together. A server goes by the
    remote, because each machine has its clone in another place.
    """
    main = checkout(folder).main
    if "://" not in store and Path(store).expanduser().resolve().parent == main / FOLDER:
        return OWN_REPOSITORY
    if not (os.path.exists(main / ".git") or os.path.exists(main / "HEAD")):
        return ""
    return ("://" in store and _remote(main)) or str(main)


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
