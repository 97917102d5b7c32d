"""What follows a landing, and how a run learns of one that a dead run never recorded."""

from contextlib import suppress

from coordinator.git import commits
from coordinator.git.repository import GitError
from coordinator.runner.context import Attempt, Run
from coordinator.runner.model import Outcome, Result, Stage
from datalayer import StoreError
from datalayer.model.changes import NO_OUTPUT, Change, State, text_digest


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


def under_format_1(run: Run, attempt: Attempt) -> Result | None:
    """Completes a task whose run died after it had moved the branch. Format 1 recorded no stages, so such a task does
    not wait for a run to land it, and is claimed for a job."""
    without_stage = {earlier.number for earlier in attempt.earlier if not earlier.phase}
    if not without_stage:
        return None
    for change in run.jetpack.changes(attempt.task.id):
        counts = change.state is not State.REJECTED and change.answers == text_digest(attempt.task)
        commit = commits.find_landed(run.repository, change) if counts and change.attempt in without_stage else None
        if commit:
            run.journal.note(change.task, f"{change.name} is on the branch already, as {commit[:12]}")
            run.jetpack.record_landing(change._replace(branch=run.repository.branch), commit)
            drop_branches(run, change)
            return Result(Outcome.COMPLETED, commits.read(run.repository, commit).result or NO_OUTPUT, commit)
    return None


def drop_branches(run: Run, landed: Change) -> None:
    """Delete the branches of a change that has landed, of the tests that it carried, and of its earlier work."""
    with suppress(GitError, OSError, StoreError):  # `jetpack clean` finds what is left.
        carried = run.jetpack.changes_by_id(landed.carries) if landed.carries else []
        _delete_branches(run, [landed, *carried])
    drop_earlier_branches(run, landed)


def drop_earlier_branches(run: Run, change: Change) -> None:
    """Those of the changes that it went on from."""
    if not change.started_from:
        return
    with suppress(GitError, OSError, StoreError):
        own = {it.id: it for it in run.jetpack.changes(change.task)}
        earlier = []
        while change.started_from in own:
            change = own[change.started_from]
            earlier.append(change)
        _delete_branches(run, earlier)


def _delete_branches(run: Run, spent: list[Change]) -> None:
    for change in spent:
        if change.has_files:
            run.repository.delete_branch(commits.branch_of(change))
