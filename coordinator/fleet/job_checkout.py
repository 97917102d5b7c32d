"""The checkout that a job works in. Nothing in it is deleted before it is saved under a ref."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.fleet.checkouts import Checkout, CheckoutSource
from coordinator.fleet.environments import ignored
from coordinator.fleet.flags import Flag, flags_for
from coordinator.fleet.git import capture, commits, stash
from coordinator.fleet.git.capture import Baseline, CannotCapture
from coordinator.fleet.git.commits import Commit
from coordinator.fleet.git.repository import ATTEMPT_BRANCHES, GitError
from coordinator.fleet.git.screen import Screen
from coordinator.fleet.git.stash import StashEntry

UNSCREENED = "refs/jetpack/unscreened/"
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

    def hand_over(self, handover: Handover) -> None:
        self._installed = set(self._python_packages())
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
        if not self.path.is_dir():
            raise GitError("the job removed its worktree")
        captured = capture.capture(worktree, handover.baseline)
        screened = screen.run(handover.parent, captured.tree, stash.files_in(repository, taken))
        subjects, stranded = self._own_commits(handover, branch)
        text = commits.message(
            handover.subject, result, [*handover.trailers, *(commits.JOB_COMMIT + it for it in subjects)]
        )
        commit = commits.create(repository, handover.parent, screened.tree, text)
        if captured.whole != screened.tree:
            unscreened = commits.create(repository, handover.parent, captured.whole, text)
            repository.git("update-ref", UNSCREENED + handover.attempt, unscreened.id)
        if stranded:
            repository.set_branch(f"{branch}-commits", stranded)
            flags += flags_for(
                "left_out", "commits that the job made and then switched away from", [f"{branch}-commits"]
            )
        repository.set_branch(branch, commit.id if screened.changed else None)
        self._handover_file.unlink()
        return SavedWork(commit, screened.changed, screened.marked, [*flags, *captured.flags, *screened.flags])

    def has_changed(self, handover: Handover, screen: Screen) -> bool:
        """Whether this job has made a change that could land. Earlier work that it began with does not count."""
        return screen.run(handover.baseline.start, capture.capture(self.worktree, handover.baseline).tree).changed

    def _own_commits(self, handover: Handover, branch: str) -> tuple[list[str], str | None]:
        """The subjects of what the job committed, and the tip of its branch if its HEAD has left that behind."""
        worktree, start = self.worktree, handover.baseline.start
        head, _, tip = worktree.ask_own_git("rev-parse", "HEAD", f"refs/heads/{branch}").partition("\n")
        left = tip not in ("", head, start) and not worktree.repository.succeeds(
            "merge-base", "--is-ancestor", tip, head
        )
        return [] if head == start else capture.own_commits(
            worktree, start, worktree.repository.ref
        ), tip if left else None

    def take_ignored(self, baseline: Baseline, store: Path) -> tuple[list[str], list[str]]:
        """Move the ignored files that the job made into `store`. Returns the dependencies, and the others."""
        found = (it for it in self.worktree.untracked(only_ignored=True) if not capture.is_under(it, baseline.ignored))
        made = [path for path in found if not ignored.is_cache(path)]
        filled = [path for path in self.worktree.submodules() if (self.path / path / ".git").exists()]
        dependencies = [*filter(ignored.is_dependency, made), *([] if self._source.setup else filled)]
        others = [path for path in made if not ignored.is_dependency(path)]
        packages = sorted(set(self._python_packages()) - self._installed)
        ignored.take(
            self.folder, [*(self.path / path for path in dependencies), *packages], store / ignored.DEPENDENCIES
        )
        ignored.take(self.folder, (self.path / path for path in others), store / ignored.OTHERS)
        return dependencies + [path.stem for path in packages if path.suffix == ".dist-info"], others

    def _python_packages(self) -> list[Path]:
        python = self._source.python
        folders = (self.layer / python.library, self.layer / "bin") if python else ()
        return [path for folder in folders for path in folder.glob("*") if not ignored.is_cache(path.name)]

    def clear(self, screen: Screen) -> Path | None:
        """Remove what an earlier attempt left, once its work is saved. If that cannot be done, the folder is moved
        aside, and this returns where its files are."""
        if (handover := self.handover()) and self.path.is_dir():
            try:
                self.save(handover, screen, UNFINISHED)
            except CannotCapture:
                return self._move_aside(handover.attempt)
        if self.folder.exists():
            self.remove()
        return None

    def _move_aside(self, attempt: str) -> Path:
        kept = Checkout(self._source, f"kept-{attempt}")
        # Submodules keep their commits in the worktree's git directory, which is no use under another path.
        with suppress(FileNotFoundError), self.worktree.repository.changing_worktrees():
            shutil.move(self.worktree.git_directory, self.folder / "git")
        self.folder.rename(kept.folder)
        return kept.path
