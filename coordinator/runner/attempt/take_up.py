"""Goes on with a change that waits for a run, which takes neither a worker nor money."""

from coordinator.git import commits
from coordinator.runner import landings
from coordinator.runner.attempt import leaks, waiting
from coordinator.runner.attempt.work import write_brief
from coordinator.runner.context import Attempt, Run, report
from coordinator.runner.evidence import needs
from coordinator.runner.model import PARENT_FAILED, HandedIn, Landed, Outcome, Result, Saved
from coordinator.runner.tests_first.sort_out import sort_out
from datalayer import Task
from datalayer.model.changes import Change, Kind, State, last_work, on_branch, text_digest
from datalayer.model.flags import named

OUTDATED = "The task, or what it builds on, has changed since its change was made. Bring the work up to date."
NOT_HERE = "Its change is not in this clone. Run where it is, or redo it with: jetpack reject"
REVERTED = Result(Outcome.REVERTED, "Its earlier code has been reverted, and is no longer on the branch.")


def awaited_change(task: Task, own: list[Change]) -> Change | None:
    """The change that a task waits for a run to land, or to revert."""
    if task.pending_change == "revert":
        return next(reversed(on_branch(own)), None)
    return last_work(own)


def take_up(run: Run, attempt: Attempt) -> HandedIn | Landed | Result:
    waiting.for_earlier_landing(run, attempt)
    run.repository.refresh()
    own = landings.reconcile(run, attempt.task.id)
    write_brief(run, attempt)
    if attempt.task.pending_change == "revert":
        return _revert(run, attempt, own)
    change = last_work(own)
    if not change or change.answers != text_digest(attempt.task):
        return Result(Outcome.EDITED, OUTDATED)
    if change.landed_at:
        landings.drop_branches(run, change)
        return Landed(_with_result(run, change, change.landed_as), change.landed_as)
    if not all(parent.landed_at for parent in run.jetpack.changes_by_id(change.parents)):
        return PARENT_FAILED
    if change.has_files:
        commit = commits.kept_commit(run.repository, change, run.repository.kept_branches(change.task))
        if not commit and change.state is State.APPROVED:
            return Result(Outcome.ELSEWHERE, NOT_HERE)
        if not (commit and run.repository.has(commit)):
            return Result(Outcome.LOST, "The branch that had its finished work is not in this clone.")
        if secrets := leaks.from_earlier_release(run.repository, change, commit):
            return Result(Outcome.EDITED, leaks.for_agent(secrets))
        if not leaks.awaits_approval(run.jetpack, change):
            run.repository.share(commits.branch_of(change), commit)
    change = _with_result(run, change, change.commit)._replace(needs=needs.after_take_up(run, change))
    run.jetpack.set_needs(change, change.needs)
    return sort_out(run, attempt, change)


def _with_result(run: Run, change: Change, commit: str | None) -> Change:
    """Format 2 kept a change's result only in its commit."""
    if change.result or not (commit and run.repository.has(commit)):
        return change
    return change._replace(result=commits.read(run.repository, commit).result)


def _revert(run: Run, attempt: Attempt, own: list[Change]) -> HandedIn | Result:
    repository = run.repository
    task = attempt.task
    landed = [str(change.landed_as) for change in on_branch(own) if change.branch == repository.branch]
    if not landed:
        return REVERTED
    if not all(map(repository.has, landed)):
        return Result(Outcome.ELSEWHERE, NOT_HERE)
    tip = repository.tip()
    tree, conflicts = commits.undo(repository, landed, tip)
    merge = run.jetpack.merge_of(task.id)
    trailers = [commits.TASK + task.id, *(commits.REVERTS + commit for commit in landed)]
    text = commits.message(f'Revert "{task.title}"', "It was rejected.", trailers)
    draft = Change(
        id=0,
        task=task.id,
        attempt=attempt.record.number,
        name=commits.REVERT_PREFIX + attempt.name,
        kind=Kind.REVERT,
        state=State.UNFINISHED,
        branch=repository.branch,
        base=tip,
        commit=tip if conflicts or merge else commits.create(repository, tip, tree, text).id,
    )
    change = run.jetpack.add_change(attempt.claim, draft)
    report(run, attempt, Saved(change))
    if merge:
        return Result(Outcome.CONFLICT, f"That would take out the commits of {merge.name} too.")
    if conflicts:
        return Result(Outcome.CONFLICT, f"Later work conflicts with that, in: {named(conflicts)}")
    return HandedIn(run.jetpack.propose(attempt.claim, change, needs.of_run(run, Kind.REVERT)))
