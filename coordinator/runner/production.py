"""The stages of an attempt that produce its change: prepare, work, capture and screen. `stages` has the rest."""

import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from coordinator.checkouts.job_checkout import UNFINISHED, Handover, JobCheckout, SavedWork
from coordinator.checkouts.workspace import write_whole
from coordinator.git import capture, commits, stash, trees
from coordinator.git.capture import CannotCapture
from coordinator.git.commits import Commit
from coordinator.git.flags import Flag, flags_for, named
from coordinator.git.repository import ATTEMPT_BRANCHES, BranchUnusable, GitError
from coordinator.processes.launcher import Stopped
from coordinator.processes.shell import Shell
from coordinator.runner.earlier_work import HANDOVER_SECONDS, EarlierWork
from coordinator.runner.execution import EDITED, Execution, Shared
from coordinator.runner.landing import Landing
from coordinator.runner.outcomes import Outcome, failed
from coordinator.runner.settings import Crew
from datalayer import Claim, Refused

RESULT_FILE = "result"
"""In the attempt's folder, once its job has finished, for whoever finds that its runner has died."""
REMINDER = """
You have changed no files, and have not run `jetpack done {id}`. If the task is not done, do it now. If it needs no
change, say why with `jetpack done {id} -r "..."`. If you cannot do it, use `jetpack ask` or `jetpack fail`.
"""


class ProducingExecution(Execution):
    def __init__(self, shared: Shared, crew: Crew, claim: Claim, landing: Landing) -> None:
        super().__init__(shared, crew, claim)
        self._landing, self._repository = landing, landing.source.repository
        self._branch: str | None = None
        """Where its work is saved, once there is any."""
        self._superseded: list[str] = []
        self._ignored_files = landing.source.root / f"ignored-{self.name}"
        self._ignored_names: list[str] = []
        self._checkout: JobCheckout | None = None
        self._may_be_idle = False

    @property
    def _earlier_work(self) -> EarlierWork:
        return EarlierWork(self._jetpack, self._landing.source, self.task, self._earlier)

    def _hand_in(self, work: Commit) -> None:
        self._enter("check", commit=work.id)
        self._free_worker()
        self._record_files(work)

    def _record_files(self, work: Commit) -> None:
        changes = trees.diff(self._repository, work.parent, work.id)
        self._jetpack.record_attempt(self.claim, files=[change.path for change in changes])

    def _free_worker(self) -> None:
        self.needs_worker = False
        self._shared.wake()

    def _produce(self, log: BinaryIO) -> Commit | Outcome:
        checkout = JobCheckout(self._landing.source, self.task.id)
        if not checkout.acquire(HANDOVER_SECONDS):  # A suspended runner has it.
            checkout = JobCheckout(self._landing.source, self.name)
            checkout.acquire(0)
        with ExitStack() as stack:
            stack.callback(checkout.release)
            stack.enter_context(self._shared.workspace.noting(checkout.folder))
            stack.callback(self._remove_if_saved, checkout)
            if kept := checkout.clear(self._landing.screen):
                self.flags.append(Flag("work_kept", f"the files of an earlier attempt were moved to {kept}"))
            variables = self._variables | {"JETPACK_SLOT": str(stack.enter_context(self._shared.workspace.slot()))}
            tip = self._repository.tip()
            self._landing.prerequisites.look_for(self.task, tip)
            start = self._earlier_work.starting_point(tip, keep_work=self._settings.keeps_work(self.crew))
            checkout.create(start.commit, ATTEMPT_BRANCHES + self.name)
            self._checkout = checkout
            shell = checkout.shell(self.launcher, variables, log)
            copied = self._copy_documents(checkout.path)
            self._write_brief(start.brief)
            setup = checkout.set_up(shell, self._shared.watchdog)
            if setup and setup.failure:
                if start.commit == tip:
                    return failed(setup)
                self._write_brief(f"{start.brief}\nWith that work, the setup fails. Mend that too. {setup.failure}\n")
            untouched = not (setup or copied or self._landing.source.node_modules)
            baseline = capture.baseline(checkout.worktree, start.commit, start.tree, untouched=untouched)
            subject = f"{self.task.id}: {self.task.title[:200]}"
            trailers = [commits.TASK + self.task.id, *start.trailers]
            handover = Handover(self.name, subject, trailers, tip, baseline, stash.entries(self._repository))
            checkout.hand_over(handover)
            self._superseded += filter(None, [start.replaces])
            self._resume_session()
            outcome = self._job(shell)
            if not start.is_evidence and self._is_idle(checkout, handover, outcome):
                outcome = self._remind(shell, checkout, handover, outcome)
            checkout.end_services()
            return self._capture(checkout, handover, outcome)

    def _localised(self, command: str) -> str:
        return self._checkout.with_own_python(command) if self._checkout else command

    def _job(self, shell: Shell, reminder: str = "") -> Outcome:
        """Whatever ends it, its work is still to be saved."""
        try:
            return self._work(shell, reminder)
        except Stopped:
            return Outcome("stopped")
        except Refused:
            return Outcome("overtaken")

    def _is_idle(self, checkout: JobCheckout, handover: Handover, outcome: Outcome) -> bool:
        """Whether an agent has ended with nothing to show that it did the task: no change, and no `jetpack done`."""
        if not (self.crew.preset and outcome.kind == "completed"):
            return False
        task = self._jetpack.data.tasks.get(self.task.id)
        if task.result or self._jetpack.ended_by(self.claim) or self._is_outdated(task):
            return False
        try:
            return not checkout.has_changed(handover, self._landing.screen)
        except (GitError, OSError):
            self._may_be_idle = True  # Saving its work will tell, or will report the fault.
            return False

    def _remind(self, shell: Shell, checkout: JobCheckout, handover: Handover, first: Outcome) -> Outcome:
        if self._shared.is_winding_down():
            return Outcome("stopped")
        second = self._job(shell, REMINDER.format(id=self.task.id))
        if not self._is_idle(checkout, handover, second):
            return second
        return self._idle("\n\n".join(dict.fromkeys([first.detail, second.detail])))

    def _idle(self, words: str) -> Outcome:
        refused = f"\n\nIt was refused: {named(self.job.refused)}" * bool(self.job.refused)
        return Outcome(
            "idle", f"The agent changed nothing, and did not call jetpack done. It said:\n\n{words}{refused}"
        )

    def _leave_to_person(self, saved: SavedWork, why: str) -> Outcome:
        """If the task has earlier work, it is that which an approval must land."""
        if saved.changed and not saved.marked:
            self._enter("review", commit=saved.commit.id)
            self._record_files(saved.commit)
            return Outcome("review", f"{why}\n\nThe work of earlier attempts is there for you to review, unchecked.")
        self.flags.append(Flag("no_change", "the agent changed nothing, and did not say that it was done"))
        self._enter("screen")
        return Outcome("asked", why)

    def _remove_if_saved(self, checkout: JobCheckout) -> None:
        if not (checkout.handover() and checkout.path.exists()):
            with suppress(OSError, GitError):  # The next run tries again.
                checkout.remove()
                if not self._branch:
                    self._repository.set_branch(ATTEMPT_BRANCHES + self.name, None)

    def _copy_documents(self, checkout: Path) -> bool:
        missing = [path for path in self._landing.documents if not (checkout / path).exists()]
        for path in missing:
            with suppress(FileNotFoundError):
                (checkout / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self._repository.top / path, checkout / path)
        return bool(missing)

    def _capture(self, checkout: JobCheckout, handover: Handover, outcome: Outcome) -> Commit | Outcome:
        result = outcome.detail if outcome.kind == "idle" else UNFINISHED
        if outcome.kind == "completed":
            with suppress(OSError):
                write_whole(self._folder / RESULT_FILE, outcome.detail.encode(errors="replace"))
            try:
                task = self._enter("capture")
                # What the agent said with its own `done` is a better result than the end of its output.
                outcome, result = (
                    (EDITED, result) if self._is_outdated(task) else (outcome, task.result or outcome.detail)
                )
            except Refused:
                outcome = Outcome("overtaken")
        try:
            saved = checkout.save(handover, self._landing.screen, result)
        except (GitError, OSError) as error:
            if not checkout.path.exists():
                raise
            why = f"The job's work could not be saved: {error}. Its files are in {checkout.path}"
            self.flags.append(Flag("work_kept", f"the job's files are in {checkout.path}"))
            return Outcome("asked" if isinstance(error, CannotCapture) else "broken", why)
        if outcome.kind == "completed" and self._may_be_idle and not saved.changed:
            outcome = self._idle(outcome.detail)
        self._branch = ATTEMPT_BRANCHES + self.name if saved.changed else None
        self.flags += saved.flags
        self._store_flags()  # An attempt that takes this work over does not screen it again.
        # First the store learns of finished work, so that no job runs again if the run ends while the remote is away.
        try:
            if outcome.kind == "idle":
                return self._leave_to_person(saved, outcome.detail)
            return self._screened(checkout, handover, saved) if outcome.kind == "completed" else outcome
        finally:
            self._share(saved.commit)

    def _share(self, work: Commit) -> None:
        try:
            if self._branch:
                self._repository.share(self._branch, work.id)
        except BranchUnusable:
            self._superseded = []  # Other machines have only those.
            raise
        finally:
            if self._settings.remote and self._record:  # Other machines wait for the attempt to leave that stage.
                number = self._record.number
                if any((it.number, it.phase) == (number, "work") for it in self._jetpack.attempts(self.task.id)):
                    self._jetpack.record_progress(self.task.id, number, phase="capture")

    def _screened(self, checkout: JobCheckout, handover: Handover, saved: SavedWork) -> Commit | Outcome:
        if saved.marked:
            self._enter("screen", commit=saved.commit.id)
            return Outcome("failed", f"It left conflict markers in: {named(saved.marked)}")
        self._hand_in(saved.commit)
        if self._settings.verify:
            installed, self._ignored_names = checkout.take_ignored(handover.baseline, self._ignored_files)
            self.flags += flags_for("checked_with_ignored_files", "installed by the job, and not in git", installed)
            self._store_flags()
        return saved.commit
