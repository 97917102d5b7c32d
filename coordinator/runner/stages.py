"""An attempt in a worktree: prepare, work, capture, screen, review, check, land. `production` has the first four.

Each stage is stored, and the work is on a branch from capture on, so any runner can go on where a dead one stopped.
"""

from contextlib import suppress
from itertools import takewhile
from typing import BinaryIO

from coordinator.git import commits
from coordinator.git.commits import Commit
from coordinator.git.flags import Flag, flags_for, named
from coordinator.git.repository import ATTEMPT_BRANCHES, GitError
from coordinator.git.worktrees import remove
from coordinator.processes.shell import RESULT_BYTES
from coordinator.runner.earlier_work import WAITING, branch_of
from coordinator.runner.execution import EDITED
from coordinator.runner.merge_queue import QueuedChange, Verdict
from coordinator.runner.outcomes import Outcome, failed
from coordinator.runner.production import ProducingExecution
from coordinator.runner.reviewer import REVIEW_FOLDER, Opinion, Reviewer
from datalayer import Refused, Task

NO_CHANGE = "[changed no files]"
KEPT = "Its work is on the branch"
FREE_CONFLICTS = 5
PREPARE_RETRIES = 2
REVIEW_ROUNDS = 3
OUTDATED = "Its change was approved, but the task or what it builds on has changed since. Bring the work up to date."


class StagedExecution(ProducingExecution):
    _was_edited = False
    _landed_before: Commit | None = None

    def run(self) -> tuple[Outcome, Task]:
        reported = super().run()
        with suppress(GitError, OSError):
            self._repository.tidy()
        return reported

    def _attempt(self, log: BinaryIO) -> Outcome:
        if self._settings.remote and self._settings.keeps_work(self.crew):
            self._earlier_work.wait_for_other_machines(self._shared.workspace.logs, self.launcher)
        self._repository.refresh()
        if self._has_landed():
            return self._landed_earlier()
        with self._shared.workspace.noting(self._ignored_files):
            try:
                work = self._take_over() or self._produce(log)
                outcome = work if isinstance(work, Outcome) else self._review(work, log) or self._land(work, log)
                if outcome.kind == "review" and self._ignored_files.exists():
                    self._ignored_files.rename(self._landing.source.root / (WAITING + self.name))
                return outcome
            except GitError as error:
                if self.phase != "prepare":
                    raise
                # It is not the task's fault, and may pass. If it does not, no task would get further.
                again = [it.phase for it in self._earlier[:PREPARE_RETRIES]] == ["prepare"] * PREPARE_RETRIES
                return Outcome("broken" if again else "postponed", f"cannot prepare a worktree: {error}")
            finally:
                with suppress(OSError):
                    remove(self._ignored_files)

    def _has_landed(self, *also: str) -> bool:
        self._landed_before = self._earlier_work.landed(*also)
        return bool(self._landed_before)

    def _landed_earlier(self) -> Outcome:
        assert self._landed_before
        self._superseded += [branch_of(it) for it in self._earlier if it.phase == "land"]
        self._record_files(self._landed_before)
        return Outcome("completed", self._landed_before.result or "(no output)", commit=self._landed_before.id)

    def _take_over(self) -> Commit | Outcome | None:
        """None if there is a job to run."""
        if not (found := self._earlier_work.handed_in()):
            self._earlier_work.take_installed(None, self._ignored_files)
            return Outcome("edited", OUTDATED) if self.task.pending_change else None
        branch, work = found
        own = None if commits.is_empty(self._repository, work) else ATTEMPT_BRANCHES + self.name
        if own:
            self._repository.share(own, work.id)
            self._repository.set_branch(own, work.id)
        self._earlier_work.take_installed(branch, self._ignored_files)
        self._write_brief("")
        self._hand_in(work)
        self._branch, self._superseded = own, [branch]
        return work

    def _review(self, work: Commit, log: BinaryIO) -> Outcome | None:
        """None if the change may join the queue."""
        if not (self._settings.review and self._branch) or self.task.pending_change == "approved":
            return None
        if (verdict := self._submit(work, log, lands=False)).kind != "passed":
            return self._turned_back(verdict)
        if self._is_outdated(self._enter("review")):
            return EDITED
        if not self._settings.reviewer:
            return Outcome("review", work.result)
        reviewer = Reviewer(self._shared, self._landing.source, self.claim, self._folder / REVIEW_FOLDER, self.log)
        self.reviewer = reviewer.job
        try:
            opinion = reviewer.review(work, self.launcher, log)
        finally:
            self.save_progress()
        return self._follow_opinion(opinion)

    def _follow_opinion(self, opinion: Opinion) -> Outcome | None:
        who = f"The reviewer, {self._settings.review},"
        if opinion.verdict == "approve":
            self._jetpack.record_approval(self.claim, str(self._settings.review), opinion.text)
            return None
        if opinion.verdict is None:
            return Outcome("review", f"{who} gave no verdict, so it is for you to decide.\n\n{opinion.text}")
        since_person = takewhile(lambda it: it.outcome != "asked", self._earlier)
        if sum(it.phase == "rejected" for it in since_person) + 1 >= REVIEW_ROUNDS:
            why = f"{who} has rejected it {REVIEW_ROUNDS} times, so it is for you to decide."
            return Outcome("review", f"{why}\n\n{opinion.text}")
        self._enter("rejected")
        return Outcome("rejected", f"{who} asks for changes.\n\n{opinion.text}")

    def _submit(self, work: Commit, log: BinaryIO, *, lands: bool) -> Verdict:
        change = QueuedChange(
            self.task, self.name, work, self._variables, log, self._ignored_files,
            is_stopped=lambda: self.launcher.stopped, may_land=self._may_land, lands=lands,
        )  # fmt: skip
        if (verdict := self._landing.queue.submit(change)).kind == "passed" and change.ignored_files.exists():
            change.ignored_files.rename(self._ignored_files)
        if verdict.kind in ("landed", "passed"):
            if change.flaky:
                self.flags.append(Flag("flaky", "the check failed, and passed when it ran again"))
            if change.needs_ignored_files:
                self.flags += flags_for("checked_with_ignored_files", "the check needs these", self._ignored_names)
        return verdict

    def _land(self, work: Commit, log: BinaryIO) -> Outcome:
        if self.phase != "check":
            self._enter("check")
        if (verdict := self._submit(work, log, lands=True)).kind == "landed":
            if not self._branch:
                self.flags.append(Flag("no_change", "it was completed without changing a file"))
            result = work.result if self._branch else f"{NO_CHANGE} {work.result[:RESULT_BYTES]}"
            return Outcome("completed", result, commit=verdict.commit)
        return self._landed_earlier() if self._landed_before else self._turned_back(verdict)

    def _may_land(self) -> bool:
        """Not if the claim is lost, the task was edited, or an earlier attempt has landed it meanwhile."""
        tried = [self.name] * (self.phase == "land")  # A push may arrive after it was given up.
        try:
            self._was_edited = self._is_outdated(self._enter("land"))
        except Refused:
            return False
        return not (self._has_landed(*tried) or self._was_edited)

    def _turned_back(self, verdict: Verdict) -> Outcome:
        if verdict.failure:
            outcome = failed(verdict.failure)
            hidden = f"\n\nThe check did not have these files, which git ignores: {named(self._ignored_names)}"
            return outcome._replace(detail=outcome.detail + hidden * bool(self._ignored_names))
        if verdict.kind == "stopped":
            return EDITED if self._was_edited else Outcome("stopped")
        self._enter("conflict")
        why = f"Its changes conflict with {self._repository.branch} in: {', '.join(verdict.conflicts[:100])}"
        too_many = sum(it.phase == "conflict" for it in self._earlier) >= FREE_CONFLICTS
        return Outcome("failed" if too_many else "conflict", why, conflicts=verdict.conflicts)

    def _concluding(self, outcome: Outcome) -> Outcome:
        """Delete the branches whose work is elsewhere now, and name the one that has work left."""
        done = outcome.kind == "completed"
        with suppress(GitError, OSError):
            if done and self._settings.remote:  # Each attempt that took the work over and died has left a copy.
                kept = self._repository.kept_branches(self.task.id)
                landed = {kept.get(branch or "") for branch in (*self._superseded, self._branch)}
                self._superseded += [branch for branch, commit in kept.items() if commit in landed]
            for branch in [*(self._superseded if done or self._branch else ()), *([self._branch] if done else ())]:
                if branch:
                    self._repository.set_branch(branch, None)
        if self._branch and outcome.kind in ("failed", "looped", "conflict"):
            return outcome._replace(detail=f"{outcome.detail}\n\n{KEPT} {self._branch}.")
        return outcome
