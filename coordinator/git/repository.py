"""The user's repository, and the one integration branch that a run lands work on."""

import errno
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from coordinator.git import config, encrypted, filters
from coordinator.secrets.masking import mask
from datalayer import Invalid, JetpackError

OLDEST_GIT = (2, 39)
DEFAULT_BRANCH = "jetpack/work"
ATTEMPT_BRANCHES = "jetpack-attempt/"
RETIRED = "refs/jetpack/retired/"
"""Holds the tips that the integration branch had before it started again from its base."""
COMMIT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
MOVED_BY_RUN = "jetpack run"
"""The reason that the branch's reflog gives for each move by a run."""
SETTINGS = (
    # The user's hooks and signing key are for their own commits, and would stall or fail an unattended one.
    "core.hooksPath=/dev/null", "commit.gpgSign=false", "log.showSignature=false", "gc.auto=0",
    "maintenance.auto=false",
    # These would make git skip or refuse files in a checkout that must be whole.
    "core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "core.fsmonitor=false",
    "core.untrackedCache=false", "core.ignoreStat=false", "core.safecrlf=false", "submodule.recurse=false",
    "core.quotePath=false",
    # git reads a larger file in pieces, and compares it as it does a binary one.
    "core.bigFileThreshold=8m",
    # Several attempts move refs at once.
    "core.filesRefLockTimeout=5000", "reftable.lockTimeout=5000",
)  # fmt: skip
# jetpack reads git's errors, so they must be in English. Looking at the user's checkout must not rewrite their index.
OUR_VARIABLES = {"LANGUAGE": "en", "GIT_OPTIONAL_LOCKS": "0"}
STAND_IN_AUTHOR = ("user.name=jetpack", "user.email=jetpack@localhost")
# git sets these for a hook. If jetpack was started by one, they would point every command at the user's checkout.
CHECKOUT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(JetpackError):
    code = "git_error"

    def __init__(self, message: str, status: int = 0, output: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.output = output


class NoRepository(Invalid):
    pass


class BranchUnusable(Invalid):
    pass


class GaveUp(BranchUnusable):
    """The run was told to stop while it waited for its remote."""


def _failure(command: str, status: int, errors: bytes, output: str = "") -> GitError:
    said = os.strerror(errno.EFBIG) if status == -signal.SIGXFSZ else mask(errors.decode(errors="replace"))
    return GitError(f"git {command} failed: {' '.join(said.split())[-500:]}", status, output)


def is_out_of_space(error: GitError | OSError) -> bool:
    said = [*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "Out of diskspace"]
    return any(words in str(error) for words in said)


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in CHECKOUT_VARIABLES}


def fields(output: str) -> list[str]:
    """Splits the output of a command that was given -z."""
    return output.split("\0")[:-1]


def joined(paths: Sequence[str]) -> str:
    """The input for a command that was given -z. Paths go on stdin, since thousands do not fit in arguments."""
    return "".join(f"{path}\0" for path in paths)


class Repository:
    def __init__(self, folder: Path, branch: str, warn: Callable[[str], None] = lambda message: None) -> None:
        self.branch = branch
        self.ref = f"refs/heads/{branch}"
        self.base = "HEAD"
        """What the branch is cut from."""
        self.warn = warn
        self.top = folder
        self.held_open: tuple[int, ...] = ()
        """Each git command inherits these locks, so that a killed run counts as alive until its git has ended."""
        self.trees: dict[str, str] = {}
        """The tree of each commit that this process has met."""
        self._merge_bases: dict[frozenset[str], str] = {}
        program = shutil.which("git")
        self._program = os.path.abspath(program) if program else ""
        self._settings = list(SETTINGS)
        self._environment = environment() | OUR_VARIABLES
        # With a relative folder on the PATH, git would find a job's program when it runs in that job's checkout.
        search_path = os.environ.get("PATH", os.defpath).split(os.pathsep)
        self._environment["PATH"] = os.pathsep.join(map(os.path.abspath, search_path))
        self._last_tip: str | None = None
        self._moving = threading.Lock()
        self._find()
        self.config = config.parse(self.git(*config.LIST, whole=True))
        self._settings += config.hooks_off(self.config)
        if not self.succeeds("var", "GIT_COMMITTER_IDENT"):
            self._settings += STAND_IN_AUTHOR

    def _find(self) -> None:
        places = "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix"
        try:
            self._require_recent_git()
            top, git_dir, common, self.prefix, head = self.git("rev-parse", *places, "--verify", "HEAD").split("\n")
        except Invalid:
            raise
        except (GitError, OSError, ValueError) as error:
            if "safe.directory" in str(error):
                raise
            raise NoRepository(
                "--worktrees needs a git repository with a commit. Make one, or leave the option out"
            ) from None
        self.top = Path(top)
        self.git_dir = Path(git_dir)
        """A linked worktree has its own, and may have settings of its own there."""
        self.common = Path(common)
        self.object_format = "sha1" if len(head) == 40 else "sha256"

    @property
    def lfs_objects(self) -> Path:
        """Where Git LFS keeps the files that its pointers stand for."""
        return self.common / (config.value_of(self.config, "lfs.storage") or "lfs") / "objects"

    def _require_recent_git(self) -> None:
        version = self.git("version").removeprefix("git version ")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
            oldest = ".".join(map(str, OLDEST_GIT))
            raise Invalid(f"{self._program} is git {version}, and jetpack needs {oldest} or newer. Upgrade git")

    @classmethod
    def for_reading(cls, folder: Path, branch: str) -> "Repository":
        """For a command that looks at what runs have landed."""
        try:
            return cls(folder, branch)
        except NoRepository:
            raise NoRepository("the work of runs is in their git repository. Go there, and try again") from None

    def git(
        self,
        *arguments: str,
        inside: Path | None = None,
        given: str = "",
        variables: Mapping[str, str] | None = None,
        whole: bool = False,
    ) -> str:
        """Returns what it printed, without the last line end unless that is wanted `whole`."""
        # In a session of its own, git does not get the first Ctrl-C, which is meant to let the work finish.
        done = subprocess.run(
            [*self._command(inside), *arguments],
            input=os.fsencode(given),
            capture_output=True,
            env={**self._environment, **(variables or {})},
            pass_fds=self.held_open,
            start_new_session=True,
        )
        output = os.fsdecode(done.stdout)
        if done.returncode:
            raise _failure(arguments[0], done.returncode, done.stderr or done.stdout, output)
        return output if whole else output.removesuffix("\n")

    @contextmanager
    def reading(
        self, *arguments: str, inside: Path | None = None, given: str = "", variables: Mapping[str, str] | None = None
    ) -> Iterator[IO[bytes]]:
        """For output that may be too large to hold. The reader may stop early."""
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as errors:
            stdin.write(os.fsencode(given))
            stdin.seek(0)
            with subprocess.Popen(
                [*self._command(inside), *arguments],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**self._environment, **(variables or {})},
                pass_fds=self.held_open,
                start_new_session=True,
            ) as process:
                assert process.stdout
                yield process.stdout
                has_more = bool(process.stdout.read(1))
            if process.returncode and not has_more:
                errors.seek(0)
                raise _failure(arguments[0], process.returncode, errors.read())

    def _command(self, inside: Path | None = None) -> list[str | Path]:
        settings = self._settings
        if inside:
            locks = [f"{key}={value}" for key, value, _ in encrypted.locking(self.config)]
            settings = [*settings, *filters.in_users_checkout(self.config, self.top, inside), *locks]
        return [self._program, *(word for setting in settings for word in ("-c", setting)), "-C", inside or self.top]

    def start(self, *arguments: str, variables: Mapping[str, str], output: IO[bytes]) -> "subprocess.Popen[bytes]":
        """For a command that may have to be ended. It has no terminal to ask questions on."""
        return subprocess.Popen(
            [*self._command(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**self._environment, **variables},
            start_new_session=True,
        )

    def answer(self, *arguments: str, inside: Path | None = None) -> str | None:
        """None if the command fails."""
        try:
            return self.git(*arguments, inside=inside)
        except GitError:
            return None

    def succeeds(self, *arguments: str) -> bool:
        return self.answer(*arguments) is not None

    def resolve(self, ref: str) -> str | None:
        return self.answer("rev-parse", "--verify", "-q", ref)

    def has(self, commit: str) -> bool:
        return self.succeeds("cat-file", "-e", f"{commit}^{{commit}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        if COMMIT_ID.fullmatch(older):
            return self.merge_base(older, newer) == older
        return self.succeeds("merge-base", "--is-ancestor", older, newer)

    def merge_base(self, one: str, other: str) -> str | None:
        """The answer for two ids never changes, so git is asked once."""
        pair = frozenset((one, other))
        found = self._merge_bases.get(pair) or self.answer("merge-base", one, other)
        if found and all(map(COMMIT_ID.fullmatch, pair)):
            self._merge_bases[pair] = found
        return found

    def note_commit(self, commit: str, tree: str, parents: Sequence[str]) -> None:
        """Spares asking git about a commit that has just been made."""
        self.trees[commit] = tree
        self._merge_bases.update(
            (frozenset((commit, parent)), parent) for parent in filter(COMMIT_ID.fullmatch, parents)
        )

    def tree_of(self, commit: str) -> str:
        if commit not in self.trees:
            self.trees[commit] = self.git("rev-parse", f"{commit}^{{tree}}")
        return self.trees[commit]

    # The integration branch

    def prepare(self) -> None:
        """Cut the branch from its base. One that the base already contains, as after the user's merge, catches up."""
        self._require_fit()
        old = self.resolve(self.ref)
        if not old or self.is_ancestor(old, self.base):
            self.advance(old or "", self.git("rev-parse", self.base))

    def start_again(self, old: str, new: str, base: str = "HEAD") -> None:
        """Move the branch to a commit that is built on `base`, and perhaps not on its tip."""
        if not self.is_ancestor(old, new):
            self.git("update-ref", RETIRED + old, old)  # The store still names the commits below the old tip.
        self.advance(old, new)

    def _require_fit(self) -> None:
        if not self.succeeds("check-ref-format", self.ref) or self.branch.startswith("-"):
            raise Invalid(f"{self.branch!r} cannot be the name of a branch. Give --branch another")
        self._require_usable()

    def _require_usable(self) -> None:
        if self.is_checked_out(self.branch):
            raise BranchUnusable(f"{self.branch} is checked out, and would change under you. Switch away from it")

    def is_checked_out(self, branch: str) -> bool:
        return f"branch refs/heads/{branch}" in fields(self.git("worktree", "list", "--porcelain", "-z"))

    def tip(self) -> str:
        with self._moving:
            tip = self.resolve(self.ref)
            if not tip:
                raise BranchUnusable(f"{self.branch} has been deleted. {self._keep_last_tip()}")
            self._last_tip = tip
            return tip

    def _keep_last_tip(self) -> str:
        """Returns what the user can do about a branch that has gone."""
        if not self._last_tip or self.is_ancestor(self._last_tip, "HEAD"):
            return "A new run cuts it from HEAD again"
        kept = f"{ATTEMPT_BRANCHES}deleted-{self._last_tip[:12]}"
        self.git("update-ref", f"refs/heads/{kept}", self._last_tip)
        return f"To go on from what had landed, run: git branch {self.branch} {kept}"

    def advance(self, old: str, new: str) -> bool:
        """False if the branch is no longer at `old`."""
        self._require_usable()
        try:
            with self._moving:
                self.git("update-ref", "--create-reflog", "-m", MOVED_BY_RUN, self.ref, new, old)
                self._last_tip = new
        except GitError as error:
            if "but expected" in str(error) or (self.resolve(self.ref) or "") != old:
                return False
            if lock := re.search(r"'([^']*\.lock)': File exists", str(error)):
                raise BranchUnusable(f"{self.branch} is locked. If no git is running, delete {lock[1]}") from None
            raise BranchUnusable(f"{self.branch} cannot be moved: {error}") from None
        return True

    def find(self, line: str, *within: str) -> str | None:
        """The newest commit whose message has this line. By default it looks among all that have ever landed."""
        within = within or (self.ref, f"--glob={RETIRED}*")
        return self.git("rev-list", "-1", "-F", f"--grep={line}", *within, "--") or None

    # Other machines. Only a `Mirror` has any

    @property
    def is_away(self) -> bool:
        """Whether the run is waiting for its remote."""
        return False

    def refresh(self) -> None:
        """Bring in what other machines have landed and shared."""

    def share(self, branch: str, commit: str) -> None:
        """Let other machines have an attempt's work. The commit must be a screened one."""

    def tidy(self) -> None:
        """Take back the shared branches that have been deleted here, if that can be done without waiting."""

    # The branches that keep changes

    def kept_branches(self, task_id: str = "") -> dict[str, str]:
        """Those of one task or of all, each with its commit."""
        pattern = f"refs/heads/{ATTEMPT_BRANCHES}{task_id}{'-*' if task_id else ''}"
        listed = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", pattern)
        return dict(line.split(" ") for line in listed.splitlines())

    def fetched_branches(self) -> dict[str, str]:
        """Those that other machines have pushed, as they were when this clone last fetched."""
        pattern = f"refs/remotes/*/{ATTEMPT_BRANCHES}*"
        listed = self.git("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", pattern)
        return dict(line.split(" ") for line in listed.splitlines())

    def set_branch(self, branch: str, commit: str) -> None:
        self.git("update-ref", f"refs/heads/{branch}", commit)

    def delete_branch(self, branch: str) -> None:
        """One that cannot be deleted now does no harm, and is left for `jetpack clean`."""
        self.answer("update-ref", "-d", f"refs/heads/{branch}")
