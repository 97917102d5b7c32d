"""The checkout that a job works in. Nothing in it is deleted before it is saved under a ref."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import baseline, snapshots
from coordinator.checkouts.baseline import Baseline
from coordinator.checkouts.checkout import Checkout, CheckoutSource
from coordinator.checkouts.clone import View, view
from coordinator.checkouts.environments import ignored
from coordinator.checkouts.folders import remove, write_whole
from coordinator.checkouts.screen import Screen
from coordinator.checkouts.warm import WarmCheckout
from coordinator.git import commits, trees
from coordinator.git.commits import Commit
from coordinator.git.repository import ATTEMPT_BRANCHES, GitError
from coordinator.git.trees import FileChange, TreeEntry
from datalayer.model.flags import Flag, flags_for, named

UNSCREENED = "refs/jetpack/unscreened/"
HELD = "refs/jetpack/held/"
"""A clone borrows the user's objects, so a ref under this keeps those that it needs from the user's `git gc`."""
KEPT = "kept-"
"""Begins the name of a folder whose work no commit could hold."""
HANDOVER = "handover.json"
MOST_SUBJECTS = 50


class Handover(NamedTuple):
    """What it takes to save a job's work. It is on disk while the job runs, so that any run can do that."""

    attempt: str
    subject: str
    trailers: list[str]
    parent: str
    """The tip that the work is on top of."""
    baseline: Baseline
    conflicts: tuple[str, ...] = ()
    """The files in which the earlier work that the job was given conflicts with the tip."""
    earlier_counts: bool | None = None
    """Whether that earlier work may count as the task's, if the job adds nothing. None if there is none."""
    earlier_results: Sequence[str] = ()
    """What was said about that earlier work, which the same commit will hold."""


class Work(NamedTuple):
    """What a job has made, after screening."""

    tree: str
    changes: list[FileChange]
    """From the tip, so with any earlier work."""
    touched: set[str]
    """The files that this job has changed itself."""
    unresolved: tuple[str, ...]
    left_out: dict[str, TreeEntry]
    ignored: list[str]
    """What else the job made. No check gets it."""
    flags: list[Flag]


class CheckoutRemoved(GitError):
    pass


class JobCheckout(WarmCheckout):
    def __init__(self, source: CheckoutSource, name: str) -> None:
        super().__init__(source, name)
        self._handover_file = self.folder / HANDOVER

    def hand_over(self, handover: Handover) -> None:
        if _needs_ref(handover):
            before = handover.baseline
            held = commits.create(self.repository, before.start, before.tree, "Kept while a job runs\n")
            self.repository.git("update-ref", HELD + handover.attempt, held.id)
        stored = handover._asdict() | {"baseline": handover.baseline._asdict()}
        write_whole(self._handover_file, json.dumps(stored).encode())

    def handover(self) -> Handover | None:
        """None unless a job may have left work here."""
        try:
            stored = json.loads(self._handover_file.read_text())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        stored["baseline"] = Baseline(**stored["baseline"])
        return Handover(**{name: stored[name] for name in Handover._fields if name in stored})

    def read(self, handover: Handover, screen: Screen) -> Work:
        """Only the files count, whatever the job did with its git."""
        repository = self.repository
        before = handover.baseline
        with view(repository, self.clone.git_dir, self.path) as jobs_git:
            if not self.is_in_place():
                raise self._removed(handover, jobs_git)
            difference = baseline.difference(self.clone, jobs_git, before)
        screened = screen.leave_out(handover.parent, difference.tree)
        touched = {change.path for change in trees.diff(repository, before.start_tree, screened.tree)}
        made = self._made_and_ignored(before)
        hidden = self._ignored_sources(made)
        refused = {change.path: change.new for change in trees.diff(repository, screened.tree, difference.tree)}
        flags = flags_for("left_out", "git ignores this, though it looks like source", list(hidden))
        return Work(
            screened.tree,
            screened.changes,
            touched=touched,
            unresolved=tuple(path for path in handover.conflicts if path not in touched),
            left_out=refused | difference.left_out | hidden,
            ignored=made,
            flags=[*flags, *difference.flags, *screened.flags],
        )

    def _removed(self, handover: Handover, jobs_git: View) -> CheckoutRemoved:
        kept = self._keep_commits(handover, jobs_git, has_files=False)
        if kept:
            return CheckoutRemoved(f"the job removed its checkout. Its commits are on {named(kept)}")
        return CheckoutRemoved("the job removed its checkout")

    def _made_and_ignored(self, before: Baseline) -> list[str]:
        known = ignored.Paths(before.ignored)
        found = self.clone.untracked(only_ignored=True)
        return [path for path in found if path not in known and not ignored.is_cache(path)]

    def _ignored_sources(self, made: list[str]) -> dict[str, TreeEntry]:
        paths: list[str] = []
        with suppress(OSError):  # A folder that cannot be read is no reason to lose the rest.
            paths = ignored.sources_in(self.path, made)
        return snapshots.store_files(self.clone, dict.fromkeys(paths, "100644"))

    def save(self, handover: Handover, work: Work, result: str) -> tuple[Commit | None, list[Flag]]:
        """Put the work on the attempt's branch as one commit, unless it changes nothing. Returns that commit, and a
        flag for any commits of the job's that are not part of it."""
        repository = self.repository
        subjects = self.subjects(handover)
        stranded = []
        if self.clone.has_own_objects():
            with view(repository, self.clone.git_dir, self.path) as jobs_git:
                stranded = self._keep_commits(handover, jobs_git, has_files=True)
        trailers = [*handover.trailers, *(commits.JOB_COMMIT + subject for subject in subjects)]
        text = commits.message(handover.subject, commits.as_a_whole([*handover.earlier_results, result]), trailers)
        if work.left_out:
            whole = commits.create(repository, handover.parent, trees.edit(repository, work.tree, work.left_out), text)
            repository.git("update-ref", UNSCREENED + handover.attempt, whole.id)
        flags = flags_for("left_out", "commits that the job stashed or switched away from", stranded)
        # A merge has something to land even if the job leaves its draft as it is.
        if not (work.changes or any(it.startswith(commits.BRINGS) for it in trailers)):
            return None, flags
        commit = commits.create(repository, handover.parent, work.tree, text)
        repository.set_branch(ATTEMPT_BRANCHES + handover.attempt, commit.id)
        return commit, flags

    def subjects(self, handover: Handover) -> list[str]:
        """Those of the job's own commits, oldest first."""
        if not self.clone.has_own_objects():
            return []
        with view(self.repository, self.clone.git_dir, self.path) as jobs_git:
            return _subjects(handover, jobs_git)

    def _keep_commits(self, handover: Handover, jobs_git: View, *, has_files: bool) -> list[str]:
        """Give a branch of the user's to the job's commits that its files do not show. Returns those branches."""
        saved = self.clone.given_commits()
        tips = _tips(jobs_git)
        if has_files and saved.issuperset(tips):
            return []
        head = jobs_git.answer("rev-parse", "--verify", "-q", "HEAD").split()
        if has_files:
            saved.update(head)
        else:
            tips += head
        tips = [tip for tip in dict.fromkeys(tips) if tip not in saved]
        if not tips:
            return []
        revisions = "".join(f"{line}\n" for line in [*tips, *(f"^{commit}" for commit in saved)])
        own = set(jobs_git.answer("rev-list", "--ignore-missing", "--stdin", given=revisions).split())
        stranded = [tip for tip in tips if tip in own]
        branches = {f"{ATTEMPT_BRANCHES}{handover.attempt}-commits-{tip[:8]}": tip for tip in stranded}
        if branches:
            options = "-q", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--stdin"
            wanted = "".join(f"+{tip}:refs/heads/{branch}\n" for branch, tip in branches.items())
            self.repository.git(
                "-c", "protocol.file.allow=always", "fetch", *options, str(jobs_git.git_dir), given=wanted
            )
        return list(branches)

    def take_back(self, handover: Handover) -> None:
        """The work is saved, so from here on the folder may be removed or used again."""
        self._handover_file.unlink(missing_ok=True)
        if _needs_ref(handover):
            self.repository.answer("update-ref", "-d", HELD + handover.attempt)

    def move_aside(self, handover: Handover) -> Path:
        """For work that no commit can hold. Returns where its files now are."""
        kept = Checkout(self._source, KEPT + handover.attempt)
        self.end_use()
        self.forget()
        shutil.move(self.folder, kept.folder)
        with suppress(OSError):  # The files are what matters, and the job may have put anything there.
            remove(kept.path / ".git")  # Writing would follow a link.
            (kept.path / ".git").write_text(f"gitdir: {kept.clone.git_dir}\n")
            kept.clone.forget_settings()
        self.take_back(handover)
        return kept.path


def with_work(source: CheckoutSource) -> Iterator[tuple[JobCheckout, Handover]]:
    """The checkouts that may have a job's unsaved work. They come without their locks."""
    for file in sorted(source.root.glob(f"*/{HANDOVER}")):
        checkout = JobCheckout(source, file.parent.name)
        handover = checkout.handover()
        if handover and not file.parent.name.startswith(KEPT):
            yield checkout, handover


def _subjects(handover: Handover, jobs_git: View) -> list[str]:
    since = "HEAD", "--not", handover.baseline.start
    log = jobs_git.answer("log", "--no-merges", "--reverse", f"-{MOST_SUBJECTS}", "--format=%s", *since, "--")
    return log.splitlines()


def _tips(jobs_git: View) -> list[str]:
    """The commits of a job's branches and of its stash, and those that it left while it was on no branch."""
    listed = jobs_git.answer("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/stash")
    refs = dict(line.split(" ") for line in listed.split("\n") if line)
    tips = list(refs.values())
    if "refs/stash" in refs:
        tips += jobs_git.answer("log", "--walk-reflogs", "--format=%H", "refs/stash", "--").split()
    moves = jobs_git.answer("log", "--walk-reflogs", "--format=%gs", "HEAD", "--")
    return tips + re.findall(r"(?m)^checkout: moving from ([0-9a-f]{40,64}) ", moves)


def _needs_ref(handover: Handover) -> bool:
    before = handover.baseline
    return before.tree != before.start_tree or before.start != handover.parent
