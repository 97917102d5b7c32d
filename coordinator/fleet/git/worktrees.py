"""A git worktree, and an index of our own through which its files are written and read."""

import os
import shutil
import stat
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from coordinator.fleet.git import trees
from coordinator.fleet.git.repository import Repository, fields
from coordinator.fleet.git.trees import Index, TreeEntry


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


class Worktree:
    def __init__(self, repository: Repository, path: Path) -> None:
        """Its own files are kept two folders above `path`."""
        self.repository, self.path = repository, path
        self.index = Index(repository, path, path.parents[1] / "index")
        self._own_git = path.parents[1] / "git-directory"
        """Holds the path of the worktree's own git directory, since a job may remove the `.git` that names it."""

    @property
    def git_directory(self) -> Path:
        return Path(os.fsdecode(self._own_git.read_bytes()))

    def create(self, commit: str, branch: str | None = None) -> None:
        how = ["-B", branch] if branch else ["--detach"]
        with self.repository.changing_worktrees():
            # Twice forced, it takes the place of one whose folder has gone.
            self.repository.git("worktree", "add", "-qff", "--no-checkout", *how, str(self.path), commit)
        own = self.path / os.fsdecode((self.path / ".git").read_bytes()).removeprefix("gitdir:").strip()
        self._own_git.write_bytes(os.fsencode(own.resolve()))
        (own / "locked").write_text("jetpack")
        if (keys := self.repository.common / "git-crypt").is_dir():  # It looks for them beside each worktree's HEAD.
            (own / keys.name).symlink_to(keys)
        self._write_files(commit)

    def switch(self, commit: str) -> None:
        """Make the tracked files those of `commit`. Other files stay."""
        for lock in self.git_directory.glob("*.lock"):
            lock.unlink()
        self.repository.git("update-ref", "--no-deref", "HEAD", commit, variables={"GIT_DIR": str(self.git_directory)})
        self._write_files(commit)

    def _write_files(self, commit: str) -> None:
        self.index.git("read-tree", "-u", "--reset", commit)
        shutil.copy2(self.index.file, self.git_directory / "index")

    def ask_own_git(self, *arguments: str) -> str:
        """What the worktree's own git says, or nothing if a job has broken that."""
        own = f"--git-dir={self.git_directory}", f"--work-tree={self.path}"
        return self.repository.answer(*own, *arguments, inside=self.path) or ""

    def untracked(self, *, only_ignored: bool) -> list[str]:
        """The files that our index lacks. A folder of only such files is named in their place, with a closing slash."""
        options = ["--ignored", "--exclude-standard"] if only_ignored else []
        found = fields(self.index.git("ls-files", "-z", "--others", "--directory", *options))
        # git also lists a folder that is not ignored itself, if all that it holds is.
        return [name for name, after in pairwise([*found, ""]) if not (name.endswith("/") and after.startswith(name))]

    def snapshot(self) -> str:
        """The tree of the files as they are now, but for those that git ignores."""
        seen = {f"{path}/" for path in self.submodules()}
        # git would store a nested repository as a link to a commit that goes when the folder does. If the index has
        # a file inside it, git takes it for a plain folder.
        while nested := {name for name in self._others() if name.endswith("/")} - seen:
            seen |= nested
            empty = TreeEntry("100644", trees.write(self.repository, ""))
            self.index.put((f"{folder}.jetpack-placeholder", empty) for folder in nested)
        self.index.git("add", "--all")
        return self.index.git("write-tree")

    def _others(self) -> list[str]:
        return fields(self.index.git("ls-files", "-z", "--others", "--exclude-standard"))

    def submodules(self) -> list[str]:
        if not (file := self.path / ".gitmodules").exists():
            return []
        listed = self.repository.answer("config", "-z", "--file", str(file), "--get-regexp", r"^submodule\..*\.path$")
        return [entry.partition("\n")[2] for entry in fields(listed or "")]

    def remove(self) -> None:
        remove(self.path)
        with suppress(FileNotFoundError), self.repository.changing_worktrees():
            remove(self.git_directory)
        remove(self._own_git)
        remove(self.index.file)
