"""A git worktree, and an index of our own through which its files are written and read."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from coordinator.git import trees
from coordinator.git.repository import GitError, Repository, fields, is_out_of_space
from coordinator.git.trees import Index, TreeEntry


class CannotCapture(GitError):
    """The worktree holds work that no commit can."""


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
        self._git_directory: Path | None = None

    def git_directory(self) -> Path | None:
        """The worktree's own, if it has one. A job may remove the `.git` that names it, so this goes the other way."""
        likely = [self._git_directory] if self._git_directory else []
        self._git_directory = next(filter(self._is_named_in, likely), None) or next(
            filter(self._is_named_in, self.repository.worktree_directories()), None
        )
        return self._git_directory

    def _is_named_in(self, directory: Path) -> bool:
        with suppress(OSError):
            named = directory / os.fsdecode((directory / "gitdir").read_bytes()).removesuffix("\n")
            return os.path.normpath(named) == str(self.path / ".git")
        return False

    def _require_git_directory(self) -> Path:
        if not ((directory := self.git_directory()) and (self.path / ".git").is_file()):
            raise GitError(f"{self.path} is not a worktree")
        return directory

    def create(self, commit: str, branch: str | None = None) -> None:
        how = ["-B", branch] if branch else ["--detach"]
        with self.repository.changing_worktrees():
            # Twice forced, it takes the place of one whose folder has gone.
            self.repository.git("worktree", "add", "-qff", "--no-checkout", *how, str(self.path), commit)
        own = self._require_git_directory()
        (own / "locked").write_text("jetpack")
        if (keys := self.repository.common / "git-crypt").is_dir():  # It looks for them beside each worktree's HEAD.
            (own / keys.name).symlink_to(keys)
        self._write_files(commit, own)

    def switch(self, commit: str) -> None:
        """Make the tracked files those of `commit`. Other files stay."""
        own = self._require_git_directory()
        for lock in own.glob("*.lock"):
            lock.unlink()
        self.repository.git("update-ref", "--no-deref", "HEAD", commit, variables={"GIT_DIR": str(own)})
        self._write_files(commit, own)

    def _write_files(self, commit: str, own: Path) -> None:
        self.index.git("read-tree", "-u", "--reset", commit)
        shutil.copy2(self.index.file, own / "index")

    def ask_own_git(self, *arguments: str) -> str:
        """What the worktree's own git says, or nothing if a job has broken that."""
        if not (own := self.git_directory()):
            return ""
        inside = self.path if self.path.is_dir() else own
        return self.repository.answer(f"--git-dir={own}", f"--work-tree={inside}", *arguments, inside=inside) or ""

    def untracked(self, *, only_ignored: bool) -> list[str]:
        """The files that our index lacks. A folder of only such files is named in their place, with a closing slash."""
        options = ["--ignored", "--exclude-standard"] if only_ignored else []
        found = fields(self.index.git("ls-files", "-z", "--others", "--directory", *options))
        # git also lists a folder that is not ignored itself, if all that it holds is.
        return [name for name, after in pairwise([*found, ""]) if not (name.endswith("/") and after.startswith(name))]

    def snapshot(self) -> str:
        """The tree of the files as they are now, but for those that git ignores."""
        seen = {f"{path}/" for path in self._declared_submodules()}
        # git would store a nested repository as a link to a commit that goes when the folder does. If the index has
        # a file inside it, git takes it for a plain folder.
        while nested := {name for name in self._others() if name.endswith("/")} - seen:
            seen |= nested
            empty = TreeEntry("100644", trees.write(self.repository, ""))
            self.index.put((f"{folder}.jetpack-placeholder", empty) for folder in nested)
        try:
            self.index.git("add", "--all", "--ignore-errors")
        except GitError as error:
            # It exits with 1 if some files are at fault, such as by their names, and not the repository.
            if error.status == 1 and not is_out_of_space(error):
                raise CannotCapture(str(error)) from None
            raise
        return self.index.git("write-tree")

    def _others(self) -> list[str]:
        return fields(self.index.git("ls-files", "-z", "--others", "--exclude-standard"))

    def submodules(self) -> list[str]:
        """`.gitmodules` alone would not do: it may lack one, or still list what is now a plain folder."""
        entries = fields(self.index.git("ls-files", "-z", "--stage"))
        linked = [entry.partition("\t")[2] for entry in entries if entry.startswith(trees.SUBMODULE)]
        added = [path for path in self._declared_submodules() if (self.path / path / ".git").exists()]
        return list(dict.fromkeys(linked + added))

    def forget_submodules_turned_to_files(self, earlier: Iterable[str]) -> None:
        """git passes over the files in a folder that its index has as a submodule."""
        for path in earlier:
            folder = self.path / path
            if any(folder.glob("*")) and not (folder / ".git").exists() and path not in self._declared_submodules():
                self.index.git("update-index", "--force-remove", "--", path)

    def _declared_submodules(self) -> list[str]:
        if not (file := self.path / ".gitmodules").exists():
            return []
        listed = self.repository.answer("config", "-z", "--file", str(file), "--get-regexp", r"^submodule\..*\.path$")
        return [entry.partition("\n")[2] for entry in fields(listed or "")]

    def remove(self) -> None:
        remove(self.path)
        with self.repository.changing_worktrees():
            if own := self.git_directory():
                remove(own)
        remove(self.index.file)
