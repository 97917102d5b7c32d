"""Finds the repository and its store. It reads git's files itself: starting git would cost a tenth of a command."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

FOLDER = ".jetpack"
SHELTER = Path(".git", "jetpack-store")
"""Where the file of a store is, if `.jetpack` has only a link. See `drivers/shelter.py`."""
OWN_REPOSITORY = "."
THROUGH_RUN = "jetpack://run"
"""The address that a sandboxed process is given in place of the store's."""


class Place(NamedTuple):
    repository: str
    """The name by which a store knows it. Empty outside any."""
    top: Path
    """The root of the worktree, against which the paths of plan files are kept."""


def _checkout(folder: Path) -> tuple[Path, Path] | None:
    """The root of the worktree that `folder` is in, and that of the main checkout."""
    for top in (folder, *folder.parents):
        if top.name == FOLDER:
            continue
        if common := common_directory(top / ".git"):
            return top, common.parent if common.name == ".git" else common
    return None


def common_directory(git: Path) -> Path | None:
    if os.path.isfile(git):
        git = git.parent / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
    if os.path.isfile(git / "commondir"):
        git /= os.fsdecode((git / "commondir").read_bytes()).strip()
    return git.resolve() if os.path.exists(git / "HEAD") else None


def own_folder() -> Path:
    """`.jetpack` in the main checkout. Outside git, the nearest one upward, or else one right here."""
    here = Path.cwd()
    if checkout := _checkout(here):
        return checkout[1] / FOLDER
    return next((top for top in (here, *here.parents) if os.path.isdir(top / FOLDER)), here) / FOLDER


def make_folder(folder: Path) -> None:
    """Create the store's folder. A `.jetpack` folder is also hidden from git."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.name == FOLDER and not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
    protect(folder)


def protect(folder: Path) -> None:
    """`git clean -fdx` spares a nested repository, so an empty one is made in our own folder.

    The outer repository then does not read the `.gitignore` inside, so it must ignore the folder by a rule of its own,
    or `git add -A` would fail. Where the user's rules do not allow that, none is made: see `drivers/shelter.py`.
    """
    checkout = _checkout(folder) if folder.name == FOLDER else None
    if not checkout:
        return
    exclude = (common_directory(checkout[0] / ".git") or folder) / "info" / "exclude"
    rules = (checkout[0] / ".gitignore", exclude)
    checked = folder / "ignore-rules"

    def version() -> str:
        return " ".join(str(file.exists() and file.stat().st_mtime_ns) for file in rules)

    with suppress(OSError):  # A sandbox may forbid writing to .git. The store works without this.
        if not (checked.exists() and checked.read_text() == version()):
            _nest_repository(folder, exclude)
            checked.write_text(version())


def _nest_repository(folder: Path, exclude: Path) -> None:
    import shutil
    import subprocess

    line = f"{FOLDER}/".encode()
    if not (exclude.exists() and line in exclude.read_bytes().splitlines()):
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("ab") as file:
            if file.tell():  # The last line may lack its line end.
                file.write(b"\n")
            file.write(line + b"\n")
    check_ignore = subprocess.run(["git", "-C", folder.parent, "check-ignore", "-q", FOLDER], capture_output=True)
    if check_ignore.returncode:
        if not any((folder / ".git" / "objects").glob("*")):  # A repository with anything in it is the user's.
            shutil.rmtree(folder / ".git", ignore_errors=True)
    else:
        for name in ("objects", "refs"):
            (folder / ".git" / name).mkdir(parents=True, exist_ok=True)
        head = folder / ".git" / "HEAD"
        if not head.exists():
            head.write_text("ref: refs/heads/main\n")


def default_store() -> str:
    return os.environ.get("JETPACK_DB") or str(own_folder() / "jetpack.db")


def is_sandboxed() -> bool:
    return os.environ.get("JETPACK_DB") == THROUGH_RUN


def plain(store: str) -> str:
    """libSQL's own tools write a path as a file: URL."""
    return store.removeprefix("file://").removeprefix("file:")


def absolute(store: str) -> str:
    store = plain(store)
    return store if "://" in store else os.path.abspath(os.path.expanduser(store))


def home(store: str) -> Path | None:
    """The folder whose `.jetpack` holds this store, if any."""
    if "://" in store:
        return None
    folder = real_name(store).parent
    return folder.parent if folder.name == FOLDER else None


def real_name(store: str) -> Path:
    """A file's path without links, except that of a sheltered store, so it is the same before and after that moves."""
    path = Path(os.path.realpath(os.path.expanduser(store)))
    return path.parents[2] / FOLDER / path.name if path.parent.parts[-2:] == SHELTER.parts else path


def place(folder: Path, store: str) -> Place:
    """The repository and worktree of `folder`. A store inside the repository names it ".", so that the two can be moved
    together. A server names it by its remote, because the clone's path differs between machines."""
    own = home(store)
    if checkout := _checkout(folder):
        top, main = checkout
        if main == own:
            return Place(OWN_REPOSITORY, top)
        remote = _remote(main) if "://" in store else ""
        return Place(remote or str(main), top)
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
    except (KeyError, OSError):  # A container's uid may have no user name.
        return f"user-{os.getuid()}"
