"""Lets a clone fill its submodules from the user's copies, so that this needs no network and no login."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from coordinator.checkouts.folders import make_git_dir
from coordinator.git import config
from coordinator.git.config import Setting
from coordinator.git.repository import GitError, Repository


def repositories(common: Path) -> Iterator[Path]:
    """Those of the user's submodules, with the nested ones. A submodule's name may have slashes."""
    for folder, subfolders, files in os.walk(common / "modules"):
        if "HEAD" in files and "objects" in subfolders:
            subfolders[:] = [name for name in subfolders if name == "modules"]
            yield Path(folder)


def lend(repository: Repository, git_dir: Path, settings_for: Callable[[list[Setting]], list[Setting]]) -> None:
    """`git submodule update` clones nothing where it finds a repository, and fetches only a commit that this lacks.

    `settings_for` completes the settings of such a repository, and takes the credentials out.
    """
    if os.path.lexists(git_dir / "modules"):
        return
    for original in repositories(repository.common):
        where = f"--git-dir={original}", f"--work-tree={repository.top}"
        try:
            # Only what its remote has, since a commit that was never pushed is of no use to anybody else.
            refs = repository.git(
                *where, "for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes", "refs/tags"
            )
            address = repository.git(*where, "config", "--get", "remote.origin.url")
        except GitError:
            continue
        copy = git_dir / original.relative_to(repository.common)
        make_git_dir(copy, original)
        remote = [
            Setting("remote.origin.url", address),
            Setting("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"),
        ]
        texts = {
            "HEAD": "ref: refs/heads/none",
            "packed-refs": refs,
            "config": config.as_file(settings_for(remote)),
        }
        for name, text in texts.items():
            (copy / name).write_bytes(os.fsencode(f"{text}\n" if text else ""))
        if (original / "shallow").is_file():
            shutil.copyfile(original / "shallow", copy / "shallow")
