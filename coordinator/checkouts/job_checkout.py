"""The checkout that a job works in. Nothing in it is deleted before it is saved under a ref."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts.checkout import Checkout, CheckoutSource
from coordinator.checkouts.environments import ignored
from coordinator.git import capture, commits, stash, trees
from coordinator.git.capture import Baseline
from coordinator.git.commits import Commit
from coordinator.git.flags import Flag, flags_for, named
from coordinator.git.repository import ATTEMPT_BRANCHES, BranchUnusable, GitError, is_out_of_space
from coordinator.git.screen import Screen
from coordinator.git.stash import StashEntry
from coordinator.git.trees import TreeEntry
from coordinator.processes.launcher import Watchdog
from coordinator.processes.shell import CommandResult, Shell

UNSCREENED = "refs/jetpack/unscreened/"
HELD = "refs/jetpack/held/"
"""Keeps what saving a job's work will need, and the user's stash entries, from a `git gc` while the job runs."""
UNFINISHED = "The job did not finish."


class Handover(NamedTuple):
    """What it takes to save a job's work. It is on disk while the job runs, so that any runner can do that."""

    attempt: str
    subject: str
    trailers: list[str]
    parent: str
    """The tip that the work is on top of."""
    baseline: Baseline
    stash: list[StashEntry]

    @property
    def holds_objects(self) -> bool:
        """Whether it names any that the integration branch does not keep."""
        baseline = self.baseline
        return bool(self.stash) or baseline.tree != baseline.start_tree or baseline.start != self.parent


class SavedWork(NamedTuple):
    commit: Commit
    changed: bool
    marked: list[str]
    flags: list[Flag]


class JobCheckout(Checkout):
    def __init__(self, source: CheckoutSource, name: str) -> None:
        super().__init__(source, name)
        self._handover_file = self.folder / "handover.json"
        self._installed: set[Path] = set()
        self._lent: dict[str, set[tuple[Path, int]]] = {}
        """Each folder of packages that was put inside the worktree, as the job found it."""

    def set_up(
        self, shell: Shell, watchdog: Watchdog, limit: Callable[[], float] = lambda: inf
    ) -> CommandResult | None:
        source = self._source
        copies = [self.path / it for it in source.node_modules if (self.path / it).is_dir()]
        result = super().set_up(shell, watchdog, limit)
        lent = [*self.stand_ins, *copies]
        if stores := list(source.installed):
            before = set(self.worktree.untracked(only_ignored=True))
            submodules = [self.path / path for path in self.worktree.submodules()]
            for store in stores:
                ignored.lay_over(store, self.folder, leave=submodules, copy=True)
            lent += [self.path / it for it in self.worktree.untracked(only_ignored=True) if it not in before]
        self._lent = {f"{it.relative_to(self.path)}{'/' * it.is_dir()}": ignored.packages_in(it) for it in lent}
        return result

    def hand_over(self, handover: Handover) -> None:
        repository, baseline = self.worktree.repository, handover.baseline
        self._installed = set(self._python_packages())
        if handover.holds_objects:
            held = dict.fromkeys([baseline.start, *(entry.commit for entry in handover.stash)])
            parents = [word for commit in held for word in ("-p", commit)]
            commit = repository.git("commit-tree", *parents, baseline.tree, given="Kept while a job runs\n")
            repository.git("update-ref", HELD + handover.attempt, commit)
        self._handover_file.write_text(json.dumps(handover._asdict() | {"baseline": handover.baseline._asdict()}))

    def handover(self) -> Handover | None:
        """None unless a job may have left work here."""
        with suppress(FileNotFoundError, ValueError):
            stored = json.loads(self._handover_file.read_text())
            nested = {"baseline": Baseline(**stored["baseline"]), "stash": [StashEntry(*it) for it in stored["stash"]]}
            return Handover(**stored | nested)
        return None

    def save(self, handover: Handover, screen: Screen, result: str) -> SavedWork:
        """Put the job's change on the attempt's branch, as one screened commit."""
        repository, worktree, branch = self.worktree.repository, self.worktree, ATTEMPT_BRANCHES + handover.attempt
        taken = stash.restore(repository, handover.stash)
        flags = [
            Flag("stash_restored", f"the job dropped your stash entry, which was put back: {it.message}")
            for it in taken
        ]
        flags += flags_for("left_out", "what the job stashed", stash.take_out(repository, branch))
        with suppress(BranchUnusable):  # If the job has moved the integration branch, this puts it back.
            repository.tip()
        if not self.path.is_dir():
            kept = self._keep_commits(handover, branch, lost_files=True)
            self._take_back(handover)
            raise GitError("the job removed its worktree" + f". Its commits are on {named(kept)}" * bool(kept))
        captured = capture.capture(worktree, handover.baseline)
        screened = screen.run(handover.parent, captured.tree, stash.files_in(repository, taken))
        subjects = capture.own_commits(worktree, handover.baseline.start, repository.ref)
        text = commits.message(
            handover.subject, result, [*handover.trailers, *(commits.JOB_COMMIT + it for it in subjects)]
        )
        commit = commits.create(repository, handover.parent, screened.tree, text)
        hidden = self._ignored_sources(handover.baseline)
        flags += flags_for("left_out", "git ignores this, though it looks like source", list(hidden))
        if (whole := trees.edit(repository, captured.whole, hidden)) != screened.tree:
            unscreened = commits.create(repository, handover.parent, whole, text)
            repository.git("update-ref", UNSCREENED + handover.attempt, unscreened.id)
        stranded = self._keep_commits(handover, branch, lost_files=False)
        flags += flags_for("left_out", "commits that the job made and then switched away from", stranded)
        repository.set_branch(branch, commit.id)
        if not screened.changed:
            with suppress(GitError):  # Deleting takes a lock that all refs share, and an empty commit does no harm.
                repository.set_branch(branch, None)
        self._take_back(handover)
        return SavedWork(commit, screened.changed, screened.marked, [*flags, *captured.flags, *screened.flags])

    def _made_and_ignored(self, baseline: Baseline) -> list[str]:
        known = [*baseline.ignored, *self._lent]
        found = (it for it in self.worktree.untracked(only_ignored=True) if not capture.is_under(it, known))
        return [path for path in found if not ignored.is_cache(path)]

    def _ignored_sources(self, baseline: Baseline) -> dict[str, TreeEntry]:
        paths: list[str] = []
        with suppress(OSError):  # Such as a folder that cannot be read. That is no reason to lose the rest.
            paths = ignored.sources_in(self.path, self._made_and_ignored(baseline))
        blobs = self.worktree.index.git("hash-object", "-w", "--", *paths).split() if paths else []
        return {path: TreeEntry("100644", blob) for path, blob in zip(paths, blobs, strict=True)}

    def has_changed(self, handover: Handover, screen: Screen) -> bool:
        """Whether this job has made a change that could land. Earlier work that it began with does not count."""
        return screen.run(handover.baseline.start, capture.capture(self.worktree, handover.baseline).tree).changed

    def _take_back(self, handover: Handover) -> None:
        self._handover_file.unlink()
        self._let_go(handover)

    def _let_go(self, handover: Handover) -> None:
        if handover.holds_objects:
            self.worktree.repository.succeeds("update-ref", "-d", HELD + handover.attempt)

    def _keep_commits(self, handover: Handover, branch: str, *, lost_files: bool) -> list[str]:
        """Give a branch to the job's commits whose files are not in the worktree. Returns those branches."""
        repository, start = self.worktree.repository, handover.baseline.start
        head = self.worktree.ask_own_git("rev-parse", "--verify", "-q", "HEAD")
        tips = {f"{branch}-commits": repository.answer("rev-parse", "--verify", "-q", f"refs/heads/{branch}")}
        if lost_files and head not in tips.values():
            tips[f"{branch}-head"] = head
        safe = [start, head] if head and not lost_files else [start]
        kept = []
        for name, tip in tips.items():
            if tip and tip not in safe and repository.git("rev-list", "-1", tip, "--not", *safe):
                repository.set_branch(name, tip)
                kept.append(name)
        return kept

    def take_ignored(self, baseline: Baseline, store: Path) -> tuple[list[str], list[str]]:
        """Move the ignored files that the job made into `store`. Returns the dependencies, and the others."""
        made = self._made_and_ignored(baseline)
        filled = [path for path in self.worktree.submodules() if (self.path / path / ".git").exists()]
        candidates = [*filter(ignored.is_dependency, made), *self._lent]
        dependencies = [it for it in candidates if ignored.packages_in(self.path / it) - self._lent.get(it, set())]
        dependencies += [] if self._source.setup else filled
        others = [path for path in made if not ignored.is_dependency(path)]
        packages = sorted(set(self._python_packages()) - self._installed)
        ignored.take(
            self.folder, [*(self.path / path for path in dependencies), *packages], store / ignored.DEPENDENCIES
        )
        ignored.take(self.folder, (self.path / path for path in others), store / ignored.OTHERS)
        return dependencies + [path.stem for path in packages if path.suffix == ".dist-info"], others

    def _python_packages(self) -> list[Path]:
        places = ((layer, self._source.pythons[prefix].library) for prefix, layer in self.layers.items())
        folders = [layer / inner for layer, library in places for inner in (library, "bin")]
        return [path for folder in folders for path in folder.glob("*") if not ignored.is_cache(path.name)]

    def clear(self, screen: Screen) -> Path | None:
        """Remove what an earlier attempt left, once its work is saved. If that cannot be done, the folder is moved
        aside, and this returns where its files are."""
        if handover := self.handover():
            try:
                self.save(handover, screen, UNFINISHED)
            except GitError as error:
                # Any other fault would be met again by each attempt at the task.
                if is_out_of_space(error):
                    raise
                if self.path.is_dir():
                    return self._move_aside(handover)
        if self.folder.exists():
            self.remove()
        return None

    def _move_aside(self, handover: Handover) -> Path:
        kept = Checkout(self._source, str(self.folder.with_name(f"kept-{handover.attempt}")))
        # Submodules keep their commits in the worktree's git directory, which is no use under another path.
        with self.worktree.repository.changing_worktrees():
            if own := self.worktree.git_directory():
                shutil.move(own, self.folder / "git")
        self.folder.rename(kept.folder)
        self._let_go(handover)
        return kept.path
