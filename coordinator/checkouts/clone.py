"""A private clone of the user's repository, so that a job's git cannot touch their settings, hooks, branches or stash.

It borrows the user's objects, as `git clone --shared` does. It is written by hand because that command copies a shallow
repository, renames the branches, drops the settings, and takes longer than all the rest of a small task.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import submodule_objects
from coordinator.checkouts.folders import make_git_dir, remove
from coordinator.git import config, encrypted
from coordinator.git.config import Setting
from coordinator.git.repository import GitError, Repository, fields
from coordinator.git.trees import SUBMODULE, FileChange, Index, TreeEntry
from coordinator.sandbox.temporary import temporary_folder

COPIED_REFS = ("refs/heads", "refs/remotes", "refs/tags", "refs/notes", "refs/replace")
COPIED_FILES = ("shallow", "info/exclude", "info/attributes")
NOT_COPIED = re.compile(
    # The layout of the user's repository, and files that are read in already.
    r"(extensions|include|includeif|maintenance)\..*|lfs\.storage|index\.sparse"
    r"|core\.(repositoryformatversion|bare|worktree|sparsecheckout|sparsecheckoutcone|splitindex|fsmonitor)"
    # Their hooks, where they push to, and their credentials.
    r"|hook\..*|.*\.(pushurl|pushinsteadof)"
    r"|credential\..*|http\.(.*\.)?(extraheader|cookiefile)|.*(token|pass|password|secret|api-?key)"
)
# In an address for ssh, a name without a password is no secret, and is needed. For http it may be a token.
LOGIN_IN_ADDRESS = re.compile(r"(?i)((?<=http://)|(?<=https://))[^/\s]*@|((?<=://)|^)[^/\s:]*:[^/\s]*@")
BY_CHANGE_TIME = "-c", "core.trustctime=true", "-c", "core.checkStat=default"
"""Whatever the user's settings are, git must notice a file that was edited and given its old date."""
NO_PUSH = "jobs-and-checks-cannot-push"
OWN_SETTINGS = (
    # Only `git push` reads the first, and stops at its value. The second is for other clients of the repository. It
    # would not do alone, since a `pushUrl` or a longer `pushInsteadOf` in the user's home wins over it.
    Setting("push.recursesubmodules", NO_PUSH),
    Setting(f"url./dev/null/{NO_PUSH}/.pushinsteadof", ""),
    # A job's commits are squashed into one, so nobody needs them signed, and nobody is there to unlock a key.
    Setting("commit.gpgsign", "false"),
    Setting("gc.auto", "0"),
    Setting("maintenance.auto", "false"),
)
# What git would read settings or programs from, in a repository that a job has had.
NOT_TRUSTED = ("config", "config.worktree", "commondir", "hooks", "HEAD")


class View(NamedTuple):
    """Reads a repository that a job has had, without the settings and hooks that the job may have written."""

    repository: Repository
    git_dir: Path
    folder: Path

    def git(self, *arguments: str, given: str = "") -> str:
        places = f"--git-dir={self.git_dir}", f"--work-tree={self.folder}"
        return self.repository.git(*places, *arguments, inside=self.folder, given=given)

    def answer(self, *arguments: str, given: str = "") -> str:
        """Empty if the command fails, as it may after all that a job can do to its repository."""
        try:
            return self.git(*arguments, given=given)
        except GitError:
            return ""


@contextmanager
def view(repository: Repository, git_dir: Path, folder: Path) -> Iterator[View]:
    with temporary_folder() as stand_in:
        for entry in git_dir.glob("*"):
            # git would follow a link, and wait for ever on a pipe.
            if entry.name not in NOT_TRUSTED and not entry.is_symlink() and (entry.is_file() or entry.is_dir()):
                (stand_in / entry.name).symlink_to(entry)
        if (git_dir / "HEAD").is_file():
            shutil.copyfile(git_dir / "HEAD", stand_in / "HEAD")
        settings = [*_layout(repository, is_reftable=(git_dir / "reftable").is_dir())]
        settings.append(Setting("uploadpack.allowanysha1inwant", "true"))
        (stand_in / "config").write_text(config.as_file(settings))
        yield View(repository, stand_in, folder if folder.is_dir() else stand_in)


class Staged(NamedTuple):
    """The listing of an index. It is searched as it is, since parsing that of a large project takes long."""

    text: str

    def submodules(self) -> dict[str, TreeEntry]:
        found = re.findall(rf"\x00{SUBMODULE} (\w+) \d\t([^\0]*)", self.text)
        return {path: TreeEntry(SUBMODULE, commit) for commit, path in found}

    def has_attributes(self) -> bool:
        return ".gitattributes\0" in self.text

    def paths(self) -> set[str]:
        return set(re.findall(r"\t([^\0]*)", self.text))


class Clone:
    def __init__(self, repository: Repository, path: Path, home: Path) -> None:
        """The files go in `path`. The repository goes in `home`, so that its commits outlive their removal."""
        self.repository = repository
        self.path = path
        self.git_dir = home / "git"
        self.index = Index(repository, path, home / "index")
        self.sparse_mark = home / "sparse"
        """It exists if the index passes over files that the job has hidden."""
        self._staged: tuple[bytes, Staged] | None = None
        self._given_refs = home / "given-refs"

    def check_out(self, commit: str, branch: str | None = None, *, is_as_indexed: bool = False) -> None:
        """Make the repository new, and the tracked files those of `commit`. Other files stay. It is quicker if the
        files are known to be as the index has them."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.make_repository(commit, branch)
        if not (is_as_indexed and self._merges(commit)):
            self.index.git(*BY_CHANGE_TIME, "read-tree", "-u", "--reset", commit)
        shutil.copy2(self.index.file, self.git_dir / "index")

    def _merges(self, commit: str) -> bool:
        """False if an untracked file is in the way."""
        try:
            self.index.git("read-tree", "-u", "-m", commit)
        except GitError:
            return False
        return True

    def edits_since(self, commit: str) -> list[FileChange]:
        """The tracked files that may differ from the commit's. One that is not as the index has it gets no blob."""
        options = "-z", "--no-renames", "--ignore-submodules=all"
        parts = fields(self.index.git(*BY_CHANGE_TIME, "diff-index", *options, commit, "--"))
        return [_edit(header, path) for header, path in zip(parts[::2], parts[1::2], strict=True)]

    def make_repository(self, commit: str, branch: str | None = None) -> None:
        repository = self.repository
        remove(self.git_dir)
        make_git_dir(self.git_dir, repository.common)
        _write(self.git_dir / "config", config.as_file([*_settings(repository), *self._own_hooks()]))
        for name in COPIED_FILES:
            source = repository.common / name
            if source.exists():
                shutil.copyfile(source, self.git_dir / name)
        self._write_refs(commit, branch)
        submodule_objects.lend(repository, self.git_dir, lambda own: [*_layout(repository), *_harmless(own)])
        remove(self.path / ".git")
        _write(self.path / ".git", f"gitdir: {self.git_dir}\n")

    def forget_settings(self) -> None:
        """Drop the settings and hooks that a job may have written, before the user looks round with their own git."""
        for name in set(NOT_TRUSTED) - {"HEAD"}:
            remove(self.git_dir / name)
        layout = _layout(self.repository, is_reftable=(self.git_dir / "reftable").is_dir())
        _write(self.git_dir / "config", config.as_file(layout))

    def _own_hooks(self) -> list[Setting]:
        """A tool that installs a hook must not put it in a folder of the user's."""
        folder = config.value_of([it for it in self.repository.config if it.scope != "command"], "core.hookspath")
        if folder and os.path.normpath(folder).startswith(("/", "~", "..")):
            return [Setting("core.hookspath", str(self.git_dir / "hooks"))]
        return []

    def _write_refs(self, commit: str, branch: str | None) -> None:
        refs = {}
        listed = self.repository.git("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *COPIED_REFS)
        for line in filter(None, listed.split("\n")):
            name, value, target = line.split(" ")
            if target:
                (self.git_dir / name).parent.mkdir(parents=True, exist_ok=True)
                _write(self.git_dir / name, f"ref: {target}\n")
            else:
                refs[name] = value
        if branch:
            refs[f"refs/heads/{branch}"] = commit
        _write(self.git_dir / "HEAD", f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n")
        _write(self.git_dir / "packed-refs", "".join(f"{value} {name}\n" for name, value in refs.items()))
        _write(self._given_refs, "\n".join({commit, *refs.values()}))

    def has_own_objects(self) -> bool:
        """If not, nothing was committed or stashed in it."""
        with suppress(OSError):
            return os.listdir(self.git_dir / "objects") != ["info"]
        return True

    def has_given_index(self) -> bool:
        """Whether its own index is still a copy of jetpack's."""
        own = self.git_dir / "index"
        with suppress(OSError):
            if own.is_file() and own.stat().st_size == self.index.file.stat().st_size:
                return own.read_bytes() == self.index.file.read_bytes()
        return False

    def staged(self) -> "Staged":
        """git is asked again only if the index has changed."""
        content = self.index.file.read_bytes()
        if not self._staged or self._staged[0] != content:
            self._staged = content, Staged("\0" + self.index.git("ls-files", "-z", "--stage"))
        return self._staged[1]

    def given_commits(self) -> set[str]:
        """What the clone's refs named when it was made."""
        return set(self._given_refs.read_text().split()) if self._given_refs.exists() else set()

    def untracked(self, *, only_ignored: bool) -> list[str]:
        """The files that jetpack's index lacks. A folder of only such files is listed in their place."""
        options = ["--ignored", "--exclude-standard"] if only_ignored else []
        found = fields(self.index.git("ls-files", "-z", "--others", "--directory", *options))
        # git also lists a folder that is not ignored itself, if all that it holds is.
        return [name for name, after in pairwise([*found, ""]) if not (name.endswith("/") and after.startswith(name))]


def _edit(header: str, path: str) -> FileChange:
    old_mode, new_mode, old_blob, new_blob, _ = header.removeprefix(":").split()
    return FileChange(path, TreeEntry(old_mode, old_blob), TreeEntry(new_mode, new_blob))


def _write(file: Path, text: str) -> None:
    file.write_bytes(os.fsencode(text))


def _layout(repository: Repository, *, is_reftable: bool = False) -> list[Setting]:
    extensions = []
    if repository.object_format != "sha1":
        extensions.append(Setting("extensions.objectformat", repository.object_format))
    if is_reftable:
        extensions.append(Setting("extensions.refstorage", "reftable"))
    return [Setting("core.repositoryformatversion", "1" if extensions else "0"), *extensions]


def global_settings(repository: Repository) -> list[Setting]:
    """For a private home, where git does not find those in the user's."""
    return _harmless(setting for setting in _everywhere(repository) if setting.scope == "global")


def _everywhere(repository: Repository) -> list[Setting]:
    return config.parse(repository.git(f"--git-dir={os.devnull}", *config.LIST, whole=True))


@lru_cache(maxsize=1)
def _settings(repository: Repository) -> list[Setting]:
    """The user's settings for this repository. Those that git finds from anywhere need no copy, but an `includeIf`
    in their home may apply only to the path of their own checkout."""
    everywhere = set(_everywhere(repository))
    copied = []
    for key, value, scope in repository.config:
        if (key, value, scope) in everywhere:
            continue
        if re.fullmatch(r"remote\..*\.url", key) and os.path.exists(repository.top / value):
            value = os.path.normpath(repository.top / value)
        copied.append(Setting(key, value))
    return [*_layout(repository), *_harmless(copied), *encrypted.locking(repository.config), *OWN_SETTINGS]


def _harmless(settings: Iterable[Setting]) -> list[Setting]:
    given = list(settings)
    # The command of a filter that encrypts may have the password in it.
    locked = {setting.key for setting in encrypted.locking(given)}
    kept = [setting for setting in given if setting.key not in locked and not NOT_COPIED.fullmatch(setting.key)]
    return [Setting(LOGIN_IN_ADDRESS.sub("", key), LOGIN_IN_ADDRESS.sub("", value)) for key, value, _ in kept]
