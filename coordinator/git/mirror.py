"""A repository whose integration branch lives on a remote, where runners on other machines land too.

The remote's branch only ever gains commits. So nothing that has landed can be lost, and whether a push went through
can be seen afterwards.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from coordinator.git import added_secrets, commits, merged, trees
from coordinator.git.remote import NoAnswer, Remote
from coordinator.git.repository import ATTEMPT_BRANCHES, RETIRED, BranchUnusable, Repository
from datalayer import Invalid

# How many pushes in a row may fail while the remote answers, and how many it may reject outright.
MOST_FAILURES, MOST_REJECTIONS = 8, 3


class Mirror(Repository):
    def __init__(self, folder: Path, branch: str, remote: str, warn: Callable[[str], None] = lambda text: None) -> None:
        super().__init__(folder, branch, warn)
        known = self.git("remote").split()
        if remote not in known:
            remedy = f"Use one of: {', '.join(known)}" if known else "Add it with: git remote add NAME URL"
            raise Invalid(f"this repository has no remote named {remote!r:.80}. {remedy}")
        self.remote = Remote(self, remote)
        self._fetched = f"refs/remotes/{remote}/"
        self._theirs = ""
        """The remote's tip, as last seen."""
        self._failures: dict[str, int] = {}
        self._unwanted: set[str] = set()

    @property
    def is_away(self) -> bool:
        return self.remote.is_away

    # From the remote

    def refresh(self) -> None:
        self.remote.insist(self.fetch)

    def fetch(self) -> None:
        """One try. Raises `NoAnswer`."""
        self.remote.fetch(f"{self.branch}*", f"{ATTEMPT_BRANCHES}*")
        theirs = self.resolve(self._fetched + self.branch) or ""
        if self._theirs not in ("", theirs) and not (theirs and self.is_ancestor(self._theirs, theirs)):
            raise BranchUnusable(
                f"{self.branch} was deleted or rewritten on {self.remote.name}. What had landed is on the local branch"
            )
        self._follow(theirs)

    def _ours(self) -> str:
        return self.tip() if self.resolve(self.ref) else ""

    def _follow(self, theirs: str) -> None:
        self._theirs = theirs
        while theirs:
            ours = self._ours()
            if ours == theirs:
                return
            if ours and not self.is_ancestor(ours, theirs):
                if self.is_ancestor(theirs, ours):
                    return  # The next push takes the rest along.
                self._set_aside(ours, theirs)
            super().advance(ours, theirs)

    def _set_aside(self, ours: str, theirs: str) -> None:
        if all(merged.unmerged(self, head, ours) for head in (self.base, theirs)):
            raise BranchUnusable(
                f"{self.branch} and {self.remote.name}/{self.branch} each have commits that the other lacks. Merge "
                f"{self.remote.name}/{self.branch} into yours, or set yours aside: git branch -m {self.branch} NAME"
            )
        self.git("update-ref", RETIRED + ours, ours)

    # To the remote

    def prepare(self) -> None:
        self._require_fit()
        self.refresh()
        while not self._theirs or self.tip() != self._theirs:
            ours = self._ours()
            self.advance(ours, ours or self.git("rev-parse", self.base))
        head = self.git("rev-parse", self.base)
        tip = self.tip()
        if head != tip and self.is_ancestor(tip, head):
            self.start_again(tip, head, head)

    def start_again(self, old: str, new: str, base: str = "HEAD") -> None:
        if not (self._is_pushed(base) or self._keeps_work(old, new)):
            self.warn(
                f"your branch changes work that has landed, so {self.branch} does not catch up with it until you "
                f"have pushed it to {self.remote.name}"
            )
            return
        if not self.is_ancestor(old, new):
            new = self.git("commit-tree", "-p", new, "-p", old, self.tree_of(new), given=merged.STARTED_AGAIN)
        has_moved = False
        while not has_moved and self.tip() == old:
            has_moved = self.advance(old, new)

    def _beyond_other_branches(self, *arguments: str) -> list[str]:
        """Lists commits that none of the remote's branches has, but for those that runs push."""
        ours = (f"--exclude={self.remote.name}/{name}" for name in (self.branch, f"{ATTEMPT_BRANCHES}*"))
        return self.git("rev-list", *arguments, "--not", *ours, f"--remotes={self.remote.name}", "--").split()

    def _is_pushed(self, commit: str) -> bool:
        return not self._beyond_other_branches("-1", commit)

    def _keeps_work(self, old: str, new: str) -> bool:
        landed = self._beyond_other_branches("--first-parent", "-F", f"--grep={commits.ATTEMPT}", old)
        return not landed or trees.merge(self, f"{landed[-1]}^", new, old) == (self.tree_of(new), [])

    def advance(self, old: str, new: str) -> bool:
        """Also False if the push is to be tried again: the remote may have been away for so long that the caller no
        longer wants it."""
        self._require_usable()
        with self.remote.alone():
            seen = self._theirs
            if seen and not self.is_ancestor(seen, new):
                return self.is_ancestor(new, seen)
            if self._ours() != old:
                return False
            error = self._push(new, self.ref, f"--force-with-lease={self.ref}:{seen}")
            if not error:
                self._follow(new)
                return True
        self.remote.insist(partial(self._look_again, new))
        if self._theirs == seen:
            self._note_failure(self.ref, error)
            return False
        self._failures.pop(self.ref, None)
        return self.is_ancestor(new, self._theirs)

    def _push(self, commit: str, ref: str, option: str = "--no-force") -> NoAnswer | None:
        self._require_no_secret(commit)
        try:
            self.remote.push(f"{commit}:{ref}", option=option)
        except NoAnswer as error:
            return error
        self._failures.pop(ref, None)
        return None

    def _require_no_secret(self, commit: str) -> None:
        """A run searches each change as it takes it in, but nothing has searched the commits of the user's own."""
        pushed = [f"--remotes={self.remote.name}", *filter(None, [self._theirs])]
        plain, merges = commits.history(self, commit, pushed)
        users = [it for it in (*plain, *merges) if not it.trailers(commits.ANY_TRAILER)]
        if not users:
            return
        listed = self.git("rev-list", "--boundary", commit, "--not", *pushed, "--").split()
        known = [it.removeprefix("-") for it in listed if it.startswith("-")]
        secrets = added_secrets.in_commits(self, users, known)
        if secrets:
            raise BranchUnusable(
                f"{self.branch} is not pushed, since in commits of yours {added_secrets.places(secrets)}. Take it out "
                f"of the history. If it may be published, push your branch to {self.remote.name} yourself first"
            )

    def _look_again(self, commit: str) -> None:
        """A remote that can be read may still be away for pushes."""
        self.remote.push(f"+{commit}:{self.ref}", option="--dry-run")
        self.fetch()

    def _note_failure(self, ref: str, error: NoAnswer) -> None:
        failures = self._failures.get(ref, 0) + 1
        self._failures[ref] = failures
        is_rejected = error.is_for_good or "rejected]" in str(error)
        if failures >= (MOST_REJECTIONS if is_rejected else MOST_FAILURES):
            raise self.remote.refusal(error)
        self.remote.pause(failures - 1)

    # The branches of attempts

    def share(self, branch: str, commit: str) -> None:
        """The branch is one attempt's own, whose commit is made anew if it takes waiting tests along."""
        while True:
            with self.remote.alone():
                error = self._push(commit, f"refs/heads/{branch}", "--force")
                if not error:
                    # git updates the tracking branch itself only if the clone is set to fetch every branch.
                    self.answer("update-ref", self._fetched + branch, commit)
                    return
            self.remote.insist(partial(self._look_again, commit))
            if self.shared_branches().get(branch) == commit:
                return
            self._note_failure(branch, error)

    def shared_branches(self, prefix: str = "") -> dict[str, str]:
        """Those of attempts that the remote had when it was last seen, each with its commit."""
        pattern = f"{self._fetched}{ATTEMPT_BRANCHES}{prefix}*"
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname)", pattern)
        return dict(line.removeprefix(self._fetched).split(" ") for line in listed.splitlines())

    def kept_branches(self, task_id: str = "") -> dict[str, str]:
        return super().kept_branches(task_id) | self.shared_branches(f"{task_id}-" if task_id else "")

    def delete_branch(self, branch: str) -> None:
        super().delete_branch(branch)
        self._unwanted.add(branch)

    def drop_landed(self, is_done: Callable[[str], bool]) -> None:
        """Delete from the remote what a run that died could not, and the work of split tasks that are done."""
        shared = self.shared_branches()
        landed = set()
        for branch, commit in shared.items():
            if named := re.fullmatch(r"(bd-[\d.]+)-\d+", branch.removeprefix(ATTEMPT_BRANCHES)):
                was_included = self.find(commits.INCLUDES + commit) and is_done(named[1])
                if was_included or self.find(commits.ATTEMPT + named[0]):
                    landed.add(commit)
        self._unwanted.update(branch for branch, commit in shared.items() if commit in landed)
        self.tidy()

    def tidy(self) -> None:
        if self.is_away or not self._unwanted:
            return
        with suppress(NoAnswer, BranchUnusable), self.remote.alone():
            wanted_gone = set(self._unwanted)
            if branches := wanted_gone.intersection(self.shared_branches()):
                self.remote.push(*(f":refs/heads/{branch}" for branch in branches))
                for branch in branches:
                    self.answer("update-ref", "-d", self._fetched + branch)
            self._unwanted -= wanted_gone
