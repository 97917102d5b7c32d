"""A worktree and a branch for each attempt, and the one integration branch that their work is merged into."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from datalayer import Invalid, JetpackError

ATTEMPT_BRANCHES = "jetpack-attempt/"
TRAILER = "Jetpack-Attempt: "
# The user's hooks and signing key are for their own commits, and would stall or fail an unattended one.
UNATTENDED = ("-c", "core.hooksPath=/dev/null", "-c", "commit.gpgSign=false", "-c", "gc.auto=0")
STAND_IN_AUTHOR = ("-c", "user.name=jetpack", "-c", "user.email=jetpack@localhost")
# Set inside a git hook, these would point every command at the user's own checkout.
CHECKOUT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(JetpackError):
    code = "git_error"


class BranchUnusable(Invalid):
    pass


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in CHECKOUT_VARIABLES}


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Against other threads and other runners alike."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class Repository:
    def __init__(self, folder: Path, branch: str) -> None:
        self.branch, self.ref = branch, f"refs/heads/{branch}"
        self._folder, self._options = folder, list(UNATTENDED)
        if not (shutil.which("git") and self.holds("rev-parse", "--verify", "HEAD")):
            raise Invalid("--worktrees needs a git repository with a commit. Make one, or leave the option out")
        self.common = Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir"))
        self.prefix = self.git("rev-parse", "--show-prefix")
        if not self.holds("var", "GIT_COMMITTER_IDENT"):
            self._options += STAND_IN_AUTHOR

    def git(self, *arguments: str, inside: Path | None = None, given: str = "") -> str:
        # A session of its own keeps the first Ctrl-C, which is to let jobs finish, from reaching it.
        outcome = subprocess.run(
            ["git", *self._options, "-C", inside or self._folder, *arguments],
            input=os.fsencode(given),
            capture_output=True,
            env=environment(),
            start_new_session=True,
        )
        if outcome.returncode:
            said = (outcome.stderr or outcome.stdout).decode(errors="replace").strip()
            raise GitError(f"git {arguments[0]} failed: {' '.join(said.split())[-500:]}")
        return os.fsdecode(outcome.stdout).removesuffix("\n")

    def holds(self, *arguments: str, inside: Path | None = None) -> bool:
        try:
            self.git(*arguments, inside=inside)
        except GitError:
            return False
        return True

    def prepare(self) -> None:
        """Cut the branch from HEAD. One that HEAD already contains, as after the user's merge, catches up."""
        if not self.holds("check-ref-format", self.ref) or self.branch.startswith("-"):
            raise Invalid(f"{self.branch!r} cannot be the name of a branch. Give --branch another")
        with self.merging():
            self._require_not_checked_out()
            exists = self.holds("rev-parse", "--verify", self.ref)
            if not exists or self.holds("merge-base", "--is-ancestor", self.ref, "HEAD"):
                self.git("update-ref", self.ref, "HEAD")

    def _require_not_checked_out(self) -> None:
        with self.listing():
            if f"branch {self.ref}" in self.git("worktree", "list", "--porcelain").splitlines():
                raise BranchUnusable(f"{self.branch} is checked out, and would change under you. Switch away from it")

    def merging(self) -> AbstractContextManager[None]:
        return locked(self.common / "jetpack-merge.lock")

    def listing(self) -> AbstractContextManager[None]:
        """git trips over a worktree that is half added or half removed."""
        return locked(self.common / "jetpack-worktrees.lock")

    def tip(self) -> str:
        try:
            return self.git("rev-parse", "--verify", self.ref)
        except GitError:
            raise BranchUnusable(f"{self.branch} has been deleted. A new run cuts it from HEAD again") from None

    def advance(self, old: str, new: str) -> None:
        self._require_not_checked_out()
        self.git("update-ref", "-m", "jetpack run", self.ref, new, old)

    def apart(self) -> list[int]:
        """How many commits only HEAD has, and how many only the branch."""
        with suppress(GitError):
            return list(map(int, self.git("rev-list", "--count", "--left-right", f"HEAD...{self.ref}", "--").split()))
        return [0, 0]

    def merged_result(self, attempts: Iterable[str]) -> str | None:
        """The result in the merge of one of these attempts, if the branch has one. There must be at least one."""
        wanted = [f"--grep={TRAILER}{attempt}" for attempt in attempts]
        message = self.git("log", "-1", "--first-parent", "-F", *wanted, "--format=%b", self.tip(), "--")
        return message.rpartition(TRAILER)[0].strip() or None

    def kept_branches(self, task_id: str) -> list[str]:
        pattern = f"refs/heads/{ATTEMPT_BRANCHES}{task_id}-*"
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)", pattern).split()


class Worktree:
    def __init__(self, repository: Repository, attempt: Path) -> None:
        """`attempt` is the attempt's folder, and names its branch."""
        self._repository = repository
        self._attempt = attempt.name
        self._from_setup = attempt / "from-setup"
        self._in_use = attempt / "in-use"
        """It exists while the worktree is the job's, and so may hold work that is on no branch."""
        self.path = attempt / "tree"
        self.branch = ATTEMPT_BRANCHES + attempt.name

    def _git(self, *arguments: str, given: str = "") -> str:
        # Without its link, git would climb to the checkout that this folder lies in.
        if not (self.path / ".git").exists():
            raise GitError("the job removed its worktree")
        return self._repository.git(*arguments, inside=self.path, given=given)

    def create(self) -> Path:
        """Returns the folder in it that matches the one that the run was started in."""
        self._base = self._repository.tip()
        with self._repository.listing():
            self._repository.git(
                "worktree", "add", "-q", "--no-checkout", "-b", self.branch, str(self.path), self._base
            )
        self._git("reset", "-q", "--hard")
        (folder := self.path / self._repository.prefix).mkdir(parents=True, exist_ok=True)
        return folder

    def hand_over(self) -> None:
        """The job is about to start. What --setup has put here, such as a copied .env, is not its work."""
        self._from_setup.write_bytes(os.fsencode("\0".join(self._untracked())))
        self._in_use.touch()

    def _untracked(self) -> list[str]:
        """Files, and with a closing slash, repositories of their own."""
        return self._git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]

    def commit(self, subject: str) -> None:
        """Put all that the job did on the attempt's branch, wherever it has left HEAD."""
        from_setup = set(os.fsdecode(self._from_setup.read_bytes()).split("\0")) - {""}
        # A project generator may have run `git init`. git would keep only a link to that, and the files would be lost.
        seen = set(from_setup)
        while nested := {name for name in self._untracked() if name.endswith("/")} - seen:
            seen |= nested
            for name in nested:
                shutil.rmtree(self.path / name / ".git", ignore_errors=True)
        self._git("add", "--all")
        not_work = "".join(name.removesuffix("/") + "\0" for name in from_setup)
        self._git("update-index", "--force-remove", "-z", "--stdin", given=not_work)
        tree, head = self._git("write-tree"), self._git("rev-parse", "HEAD")
        if tree != self._git("rev-parse", "HEAD^{tree}"):
            head = self._git("commit-tree", "-p", head, tree, given=subject)
        self._git("update-ref", f"refs/heads/{self.branch}", head)
        self._in_use.unlink()
        self._git("update-ref", "--no-deref", "HEAD", head)

    def changed_anything(self) -> bool:
        return len(set(self._git("rev-parse", "HEAD^{tree}", f"{self._base}^{{tree}}").split())) > 1

    def merge_into(self, tip: str, subject: str, result: str) -> tuple[str, list[str]]:
        """Check out `tip` with the attempt merged in. Returns that commit, or the files in conflict."""
        self._git("checkout", "-q", "--force", "--detach", tip)
        try:
            self._git("merge", "-q", "--no-ff", "--no-commit", "--no-rerere-autoupdate", self.branch)
        except GitError:
            if conflicts := self._git("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]:
                return tip, conflicts
            raise
        message = f"{subject}\n\n{result}\n\n{TRAILER}{self._attempt}\n"
        self._git("commit", "-q", "--allow-empty", "--cleanup=whitespace", "-F", "-", given=message)
        return self._git("rev-parse", "HEAD"), []

    def close(self) -> bool:
        """Remove the worktree, after committing what is in it. Returns whether its branch is kept,
        as it is if it holds anything that the integration branch lacks."""
        repository = self._repository
        if self._in_use.exists():
            with suppress(GitError):
                self.commit(f"Unfinished work on {self._attempt}")
        shutil.rmtree(self.path, ignore_errors=True)
        with repository.listing():
            repository.holds("worktree", "remove", "--force", "--force", str(self.path))
            if repository.holds("merge-base", "--is-ancestor", self.branch, repository.ref):
                repository.git("update-ref", "-d", f"refs/heads/{self.branch}")
        return repository.holds("rev-parse", "--verify", f"refs/heads/{self.branch}")
