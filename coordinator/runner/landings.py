"""What follows a landing, and how a run learns of one that a dead run never recorded."""

from contextlib import suppress

from coordinator.git import commits
from coordinator.git.repository import GitError
from coordinator.runner.context import Run
from coordinator.runner.model import Stage
from datalayer import StoreError
from datalayer.model.changes import Change, State


def reconcile(run: Run, task_id: str) -> list[Change]:
    """Returns the task's changes, after recording each that git has on the branch and the store does not."""
    jetpack = run.jetpack
    own = jetpack.changes(task_id)
    in_doubt = [
        change
        for change in own
        if change.has_files
        and change.branch == run.repository.branch
        and not (change.landed_at or change.state is State.REPLACED)
    ]
    if not in_doubt or all(attempt.phase != Stage.LAND for attempt in jetpack.attempts(task_id)):
        return own
    for change in in_doubt:
        if commit := commits.find_landed(run.repository, change):
            run.journal.note(task_id, f"{change.name} is on the branch already, as {commit[:12]}")
            jetpack.record_landing(change, commit)
    return jetpack.changes(task_id)


def drop_branches(run: Run, landed: Change) -> None:
    """Delete the branch of a change that has landed, and those of the earlier changes that it went on from."""
    with suppress(GitError, OSError, StoreError):  # `jetpack clean` finds what is left.
        spent = [landed]
        if landed.started_from:
            own = {change.id: change for change in run.jetpack.changes(landed.task)}
            while spent[-1].started_from in own:
                spent.append(own[spent[-1].started_from or 0])
        for change in spent:
            if change.has_files:
                run.repository.delete_branch(commits.branch_of(change))
