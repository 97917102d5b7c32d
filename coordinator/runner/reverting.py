"""Takes a rejected task's commits off the integration branch, through the merge queue like any other change."""

from typing import BinaryIO

from coordinator.git import commits, trees
from coordinator.git.flags import Flag, named
from coordinator.runner.execution import Execution, Shared
from coordinator.runner.landing import Landing
from coordinator.runner.merge_queue import QueuedChange, Verdict
from coordinator.runner.outcomes import Outcome
from coordinator.runner.settings import Crew
from datalayer import Claim, Refused


class RevertExecution(Execution):
    def __init__(self, shared: Shared, crew: Crew, claim: Claim, landing: Landing) -> None:
        super().__init__(shared, crew, claim)
        self._landing, self._repository = landing, landing.source.repository

    def _attempt(self, log: BinaryIO) -> Outcome:
        repository = self._repository
        repository.refresh()
        # A run may have died after it had landed the revert.
        landed = [it for it in self._jetpack.landed_commits(self.task) if not repository.find([commits.REVERTS + it])]
        verdict = self._revert(landed, log) if landed else Verdict("landed")
        if verdict.kind == "stopped":
            return Outcome("stopped")
        if verdict.kind == "landed":
            self._enter("reverted", commit=verdict.commit)
            return Outcome("reverted", "Its earlier code has been reverted, and is no longer on the branch.")
        why = (
            verdict.failure.failure
            if verdict.failure
            else f"Later work conflicts with that, in: {named(verdict.conflicts)}"
        )
        self.flags.append(Flag("not_reverted", f"its code is still on the branch. {str(why).splitlines()[0]}"))
        return Outcome("conflict", f"Its earlier code could not be reverted, and is still on the branch. {why}")

    def _revert(self, landed: list[str], log: BinaryIO) -> Verdict:
        repository, tip = self._repository, self._repository.tip()
        tree = repository.tree_of(tip)
        for commit in reversed(landed):
            tree, conflicts = trees.merge(repository, commit, tree, f"{commit}^")
            if conflicts:
                return Verdict("conflict", conflicts=tuple(conflicts))
        trailers = [commits.TASK + self.task.id, *(commits.REVERTS + commit for commit in landed)]
        text = commits.message(f"Revert {self.task.id}: {self.task.title[:200]}", "It was rejected.", trailers)
        work = commits.create(repository, tip, tree, text)
        self._write_brief("")
        self._enter("revert")
        change = QueuedChange(
            self.task, commits.REVERT_PREFIX + self.name, work, self._variables, log,
            self._folder / "nothing", is_stopped=lambda: self.launcher.stopped, may_land=self._may_land,
            # A check that asks whether this task is done must fail without its code.
            needs_check="JETPACK_TASK_ID" not in (self._settings.verify or ""),
        )  # fmt: skip
        return self._landing.queue.submit(change)

    def _may_land(self) -> bool:
        try:
            return bool(self._enter("revert"))
        except Refused:
            return False
