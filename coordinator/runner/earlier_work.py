"""What a task's earlier attempts have left in git, and so what the next one begins with."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.job_checkout import UNFINISHED, JobCheckout
from coordinator.git import commits
from coordinator.git.commits import Commit
from coordinator.git.flags import named
from coordinator.git.repository import ATTEMPT_BRANCHES
from coordinator.git.worktrees import remove
from coordinator.processes.launcher import Launcher
from coordinator.service.operations import Service
from datalayer import Task
from datalayer.model.records import Attempt, attempt_name

# The attempt before may still be saving its work: a job that has failed or split its task has a moment to exit.
HANDOVER_SECONDS = 30
LOOK_SECONDS = 0.2

WAITING = "waiting-"
"""With an attempt's name, the folder of what its job installed, while its change waits for a person."""


class StartingPoint(NamedTuple):
    """What a job's worktree begins with."""

    commit: str
    tree: str
    trailers: list[str]
    brief: str
    replaces: str | None = None
    """The branch of the earlier attempt whose work this has."""
    is_evidence: bool = False
    """Whether that work counts as this job's own: it was handed in, or only interrupted, for the task as it is now."""


def branch_of(attempt: Attempt) -> str:
    return ATTEMPT_BRANCHES + attempt_name(attempt.task_id, attempt.started_at)


def has_begun(attempt: Attempt) -> bool:
    """If not, it has made nothing, and its branch only marks where it would have started."""
    return attempt.phase not in (None, "prepare")


class EarlierWork:
    def __init__(self, jetpack: Service, source: CheckoutSource, task: Task, attempts: Sequence[Attempt]) -> None:
        """`attempts` are those since the task was last completed, newest first."""
        self._jetpack, self._source, self._repository = jetpack, source, source.repository
        self._task, self._attempts = task, attempts
        self._begun = [it for it in attempts if has_begun(it)]

    def wait_for_other_machines(self, logs: Path, launcher: Launcher) -> None:
        """A job that fails or splits its task ends the claim before its work is pushed. Here, a lock tells of that."""

        def is_saving() -> bool:
            parents = (it for parent in self._jetpack.lineage(self._task.id) for it in self._jetpack.attempts(parent))
            own = self._jetpack.attempts(self._task.id)[-2:-1]
            ended = [*own, *(it for it in parents if it.outcome == "split")]
            return any(
                it.phase == "work" and it.outcome != "expired" and it.log and not (logs / Path(it.log).name).exists()
                for it in ended
            )

        if is_saving():
            self._repository.refresh()  # The time in which the remote is away does not count.
            deadline = time.monotonic() + HANDOVER_SECONDS
            while is_saving() and time.monotonic() < deadline:
                launcher.raise_if_stopped()
                time.sleep(LOOK_SECONDS)

    def landed(self, *also: str) -> Commit | None:
        """A runner may have died between moving the branch and completing the task. If that work has been rejected
        or the task edited since, it no longer completes the task. `also` names more attempts."""
        current = [it for it in self._attempts if not (it.phase == "land" and self._jetpack.outdated(it))]
        names = [*also, *(attempt_name(it.task_id, it.started_at) for it in current)]
        found = self._repository.find([commits.ATTEMPT + name for name in names])
        return commits.read(self._repository, found) if found else None

    def handed_in(self) -> tuple[str, Commit] | None:
        """Finished work that needs no job, with its branch: it is approved, or its run ended before it could land."""
        last = next(iter(self._begun), None)
        if not (last and last.commit):
            return None
        was_cut_off = last.phase in ("check", "review", "land") and last.outcome in ("released", "expired")
        if not (was_cut_off or self._task.pending_change == "approved") or self._jetpack.outdated(last):
            return None
        is_kept = self._repository.kept_branches(self._task.id).get(branch := branch_of(last)) == last.commit
        if not (is_kept or self._repository.has(last.commit)):
            return None
        work = commits.read(self._repository, last.commit)
        # Work that changes nothing never has a branch. Any other without one has been thrown away.
        return (branch, work) if is_kept or commits.is_empty(self._repository, work) else None

    def take_installed(self, branch: str | None, folder: Path) -> None:
        """Move to `folder` what the job of `branch` installed. What other attempts have left is of no more use."""
        for attempt in self._attempts:
            waiting = self._source.root / (WAITING + attempt_name(attempt.task_id, attempt.started_at))
            with suppress(OSError):
                if branch_of(attempt) == branch:
                    waiting.rename(folder)
                elif waiting.exists():
                    remove(waiting)

    def starting_point(self, tip: str, *, keep_work: bool) -> StartingPoint:
        repository, task = self._repository, self._task
        kept = repository.kept_branches(task.id) if self._attempts or task.attempts else {}
        clean = StartingPoint(tip, repository.tree_of(tip), [], "")
        if not keep_work:
            unmerged = f"\n# Earlier work\n\nThese branches were not merged: {', '.join(list(kept)[-5:])}\n"
            return clean._replace(brief=unmerged if kept else "")
        maker = next((attempt for attempt in self._begun if branch_of(attempt) in kept), None)
        own = branch_of(maker) if maker else None
        if not (found := kept[own] if own else self._of_split_parent(tip)):
            return clean
        work = commits.read(repository, found)
        tree, conflicts = commits.apply(repository, work, tip)
        whose = "the last attempt" if own else "the task that was split"
        brief = f"\n# Earlier work\n\nThe files already have the work of {whose}. Go on from there.\n"
        if conflicts:
            brief += f"It conflicts with what has landed since. Resolve that first, in: {named(conflicts)}\n"
        includes = work.trailers(commits.INCLUDES) + [work.id] * (not own)
        commit = commits.create(repository, tip, tree, f"Earlier work on {task.id}\n")
        was_interrupted = all(it.outcome in ("released", "expired") for it in self._attempts)
        since = maker if work.result != UNFINISHED else self._attempts[-1] if own and was_interrupted else None
        is_empty = commits.is_empty(repository, work)  # Its branch stays if git cannot delete it.
        is_evidence = bool(since and not is_empty and not self._jetpack.outdated(since))
        return StartingPoint(commit.id, tree, [commits.INCLUDES + id for id in includes], brief, own, is_evidence)

    def _of_split_parent(self, tip: str) -> str | None:
        """That of the nearest task above that was split, unless another subtask has landed it."""
        for parent in self._jetpack.lineage(self._task.id):
            if not (split := [it for it in self._jetpack.attempts(parent) if it.outcome == "split"]):
                continue
            theirs = JobCheckout(self._source, parent)
            if theirs.acquire(HANDOVER_SECONDS):
                theirs.release()
            if work := self._repository.kept_branches(parent).get(branch_of(split[-1])):
                return None if commits.has_landed(self._repository, work, tip) else work
        return None
