"""The user's repository, and the one integration branch that a run lands work on."""

import errno
import fcntl
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from datalayer import Invalid, JetpackError

DEFAULT_BRANCH = "jetpack/work"
ATTEMPT_BRANCHES = "jetpack-attempt/"
RETIRED = "refs/jetpack/retired/"
"""Earlier tips of the integration branch, from before it started from the user's HEAD again."""
# It ends the committer's name of whatever a job does, which is how a reflog tells a job's doing from the user's.
JOB_MARK = " (jetpack job)"
MOVED_BY_RUN = "jetpack run"
"""The reason that the branch's reflog gives for each move of ours."""
LOCK_SECONDS = 5
# The user's hooks and signing key are for their own commits, and would stall or fail an unattended one. The rest
# would make git skip files, or refuse them, in a checkout that must be whole.
SETTINGS = (
    "core.hooksPath=/dev/null", "commit.gpgSign=false", "log.showSignature=false", "gc.auto=0",
    "core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "core.fsmonitor=false",
    "core.untrackedCache=false", "core.ignoreStat=false", "core.safecrlf=false", "submodule.recurse=false",
    "core.quotePath=false", f"core.filesRefLockTimeout={LOCK_SECONDS * 1000}",
)  # fmt: skip
NO_HOUSEKEEPING = {"gc.auto": "0", "maintenance.auto": "false"}
# Its errors are read, and it must not rewrite the user's index when it only looks at their checkout.
OUR_VARIABLES = {"LANGUAGE": "en", "GIT_OPTIONAL_LOCKS": "0"}
STAND_IN_AUTHOR = ("user.name=jetpack", "user.email=jetpack@localhost")
# Set inside a git hook, these would point every command at the user's own checkout.
CHECKOUT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(JetpackError):
    code = "git_error"
    status = 0
    """What git exited with."""


class BranchUnusable(Invalid):
    pass


class GaveUp(BranchUnusable):
    """The run was told to stop while it waited for its remote."""


def is_out_of_space(error: GitError | OSError) -> bool:
    said = [*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "Out of diskspace"]
    return any(words in str(error) for words in said)


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in CHECKOUT_VARIABLES}


def without_housekeeping(variables: Mapping[str, str]) -> dict[str, str]:
    """For a job's git. After a commit, it may start a `git gc` in the background. That would be killed with the job,
    and leave its locks in the user's repository."""
    given, result = variables.get("GIT_CONFIG_COUNT", ""), dict(variables)
    for number, (key, value) in enumerate(NO_HOUSEKEEPING.items(), int(given) if given.isdecimal() else 0):
        result |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        result["GIT_CONFIG_COUNT"] = str(number + 1)
    return result


def fields(output: str) -> list[str]:
    """Of a command that was given -z."""
    return output.split("\0")[:-1]


def wait_for_lock(descriptor: int, seconds: float) -> bool:
    """The wait is bounded, because the holder may be a runner that is suspended."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.005)


class Repository:
    def __init__(self, folder: Path, branch: str, warn: Callable[[str], None] = lambda message: None) -> None:
        self.branch, self.ref, self.warn = branch, f"refs/heads/{branch}", warn
        self.top, self._settings, self._environment = folder, list(SETTINGS), environment() | OUR_VARIABLES
        self._program = shutil.which("git") or ""
        self._last_tip: str | None = None
        self._moving = threading.RLock()
        self.held_open: tuple[int, ...] = ()
        """Each git command inherits these. One outlives a killed runner, whose lock must last until it has ended."""
        self.trees: dict[str, str] = {}
        """Of the commits that this run has met."""
        try:
            places = "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-prefix"
            top, common, self.prefix, _ = self.git("rev-parse", *places, "--verify", "HEAD").split("\n")
        except (GitError, OSError, ValueError) as error:
            if "safe.directory" in str(error):
                raise
            raise Invalid(
                "--worktrees needs a git repository with a commit. Make one, or leave the option out"
            ) from None
        self.top, self.common = Path(top), Path(common)
        try:
            self.committer = self.git("var", "GIT_COMMITTER_IDENT").rpartition(" <")[0].removesuffix(JOB_MARK)
        except GitError:
            self.committer = "jetpack"
            self._settings += STAND_IN_AUTHOR
        self._environment["GIT_COMMITTER_NAME"] = self.committer

    @classmethod
    def for_reading(cls, folder: Path, branch: str) -> "Repository":
        """For a command that looks at what runs have landed."""
        try:
            return cls(folder, branch)
        except Invalid:
            raise Invalid("the work of runs is in their git repository. Go there, and try again") from None

    def git(
        self,
        *arguments: str,
        inside: Path | None = None,
        given: str = "",
        variables: Mapping[str, str] | None = None,
        whole: bool = False,
    ) -> str:
        """Returns what it printed, without the last line end unless that is wanted `whole`."""
        # A session of its own keeps the first Ctrl-C, which is to let jobs finish, from reaching it.
        outcome = subprocess.run(
            [*self._command(inside), *arguments],
            input=os.fsencode(given),
            capture_output=True,
            env={**self._environment, **(variables or {})},
            pass_fds=self.held_open,
            start_new_session=True,
        )
        if outcome.returncode:
            said = (outcome.stderr or outcome.stdout).decode(errors="replace").strip()
            if outcome.returncode == -signal.SIGXFSZ:
                said = os.strerror(errno.EFBIG)
            error = GitError(f"git {arguments[0]} failed: {' '.join(said.split())[-500:]}")
            error.status = outcome.returncode
            raise error
        output = os.fsdecode(outcome.stdout)
        return output if whole else output.removesuffix("\n")

    def _command(self, inside: Path | None = None) -> list[str | Path]:
        settings = [word for setting in self._settings for word in ("-c", setting)]
        return [self._program, *settings, "-C", inside or self.top]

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

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", older, newer)

    def tree_of(self, commit: str) -> str:
        if commit not in self.trees:
            self.trees[commit] = self.git("rev-parse", f"{commit}^{{tree}}")
        return self.trees[commit]

    def has(self, commit: str) -> bool:
        return self.succeeds("cat-file", "-e", f"{commit}^{{commit}}")

    def succeeds(self, *arguments: str) -> bool:
        return self.answer(*arguments) is not None

    def answer(self, *arguments: str, inside: Path | None = None) -> str | None:
        """None if the command fails."""
        try:
            return self.git(*arguments, inside=inside)
        except GitError:
            return None

    @contextmanager
    def changing_worktrees(self) -> Iterator[None]:
        """git fails on meeting a worktree that is half added or half removed, so runners take turns at that."""
        with (self.common / "jetpack-worktrees.lock").open("a") as file:
            wait_for_lock(file.fileno(), LOCK_SECONDS)
            yield

    def worktree_directories(self) -> list[Path]:
        """The git directory of each linked worktree."""
        return list(self.common.glob("worktrees/*"))

    # The integration branch

    def prepare(self) -> None:
        """Cut the branch from HEAD. One that HEAD already contains, as after the user's merge, catches up."""
        self._require_fit()
        old = self.answer("rev-parse", "--verify", "-q", self.ref) and self.tip()
        if not old or self.succeeds("merge-base", "--is-ancestor", old, "HEAD"):
            self.advance(old or "", self.git("rev-parse", "HEAD"))

    def start_again(self, old: str, new: str) -> None:
        """Move the branch to a commit that is built on the user's HEAD, and not on its tip."""
        self.git("update-ref", RETIRED + old, old)  # Completed tasks name its commits.
        self.advance(old, new)

    def _require_fit(self) -> None:
        if not self.succeeds("check-ref-format", self.ref) or self.branch.startswith("-"):
            raise Invalid(f"{self.branch!r} cannot be the name of a branch. Give --branch another")
        self._require_usable()

    def _require_usable(self) -> None:
        with self.changing_worktrees():
            listed = self.git("worktree", "list", "--porcelain").split("\n\n")
        # A job's worktree is locked. If it has switched to the branch, that is its own business.
        if any(
            f"branch {self.ref}" in lines and "locked jetpack" not in lines for lines in map(str.splitlines, listed)
        ):
            raise BranchUnusable(f"{self.branch} is checked out, and would change under you. Switch away from it")

    def tip(self) -> str:
        """If a job has moved the branch, it is put back first."""
        with self._moving:
            while (now := self.answer("rev-parse", "--verify", "-q", self.ref)) != self._last_tip or not now:
                if not now:
                    raise BranchUnusable(f"{self.branch} has been deleted. {self._keep_last_tip()}")
                if (rightful := self._rightful(now)) == now:
                    self._last_tip = now
                    break
                kept = f"{ATTEMPT_BRANCHES}moved-{now[:12]}"
                self.git("update-ref", f"refs/heads/{kept}", now)
                if self._swap(now, rightful):
                    self.warn(f"a job moved {self.branch}, and it was put back. What the job put there is on {kept}")
            return now

    def _keep_last_tip(self) -> str:
        """Returns what the user can do about a branch that has gone."""
        if not self._last_tip or self.succeeds("merge-base", "--is-ancestor", self._last_tip, "HEAD"):
            return "A new run cuts it from HEAD again"
        kept = f"{ATTEMPT_BRANCHES}deleted-{self._last_tip[:12]}"
        self.git("update-ref", f"refs/heads/{kept}", self._last_tip)
        return f"To go on from what had landed, run: git branch {self.branch} {kept}"

    def _rightful(self, now: str) -> str:
        """Where the last move that was not a job's put the branch."""
        log = self.answer("log", "--walk-reflogs", "-n", "100", "--format=%H%x00%gn%x00%gs", self.ref, "--") or ""
        moves = [line.split("\0") for line in log.splitlines()]
        # The reflog may have been expired since the last move, and then cannot say who made it.
        if not moves or moves[0][0] != now:
            moves.insert(0, [now, "", ""])
        for commit, who, why in moves:
            # What a run has landed stands, whatever a job has done with that commit since.
            if not who.endswith(JOB_MARK) and (why == MOVED_BY_RUN or not self._made_by_job(commit)):
                return commit
        return self._last_tip or now

    def _made_by_job(self, commit: str) -> bool:
        """For a job that commits under a name of its own."""
        for directory in self.worktree_directories():
            with suppress(OSError):
                ours = (directory / "locked").read_text() == "jetpack"
                made = rf"(?m)^\w+ {commit} [^\t\n]*\t(commit|cherry-pick|revert|am|.*Merge made)"
                if ours and re.search(made, (directory / "logs" / "HEAD").read_text(errors="replace")):
                    return True
        return False

    def advance(self, old: str, new: str) -> bool:
        """False if the branch is no longer at `old`."""
        self._require_usable()
        return self._swap(old, new)

    def _swap(self, old: str, new: str) -> bool:
        try:
            with self._moving:
                self.git("update-ref", "--create-reflog", "-m", MOVED_BY_RUN, self.ref, new, old)
                self._last_tip = new
        except GitError as error:
            # If a job had moved it, another run may have put it back by now.
            if "but expected" in str(error) or (self.answer("rev-parse", "--verify", "-q", self.ref) or "") != old:
                return False
            if (lock := self.common / f"{self.ref}.lock").exists():
                raise BranchUnusable(f"{self.branch} is locked. If no git is running, delete {lock}") from None
            raise BranchUnusable(f"{self.branch} cannot be moved: {error}") from None
        return True

    def apart(self) -> list[int]:
        """How many commits only HEAD has, and how many only the branch."""
        counts = self.answer("rev-list", "--count", "--left-right", f"HEAD...{self.ref}", "--")
        return list(map(int, (counts or "0 0").split()))

    def find(self, lines: Sequence[str], within: str | None = None) -> str | None:
        """The newest commit whose message has one of these lines: in a range, or among all that have ever landed."""
        where = [within] if within else [self.ref, f"--glob={RETIRED}*"]
        wanted = [f"--grep={line}" for line in lines]
        return (self.git("rev-list", "-1", "-F", *wanted, *where, "--") or None) if lines else None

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

    # The branches of attempts

    def kept_branches(self, task_id: str) -> dict[str, str]:
        """Each with its commit, oldest first."""
        pattern = f"refs/heads/{ATTEMPT_BRANCHES}{task_id}-*"
        listed = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", pattern)
        return dict(line.split(" ") for line in listed.splitlines())

    def set_branch(self, branch: str, commit: str | None) -> None:
        """Point an attempt's branch at a commit, or delete it."""
        # Only the attempt's own job uses the branch, and it has ended, so a lock on it is a leftover.
        (self.common / "refs" / "heads" / f"{branch}.lock").unlink(missing_ok=True)
        self.git("update-ref", *([f"refs/heads/{branch}", commit] if commit else ["-d", f"refs/heads/{branch}"]))
