"""Puts the work that earlier attempts have left on top of the commit that a job starts from."""

from typing import NamedTuple

from coordinator.git import commits, incoming, trees
from coordinator.runner import follow, landings
from coordinator.runner.context import Attempt, Run
from coordinator.runner.tests_first import layers
from datalayer.model.changes import Change, unlanded
from datalayer.model.flags import named

MOST_BRANCHES_NAMED = 5
CONFLICTS = """It conflicts with what has landed since. Resolve that first, in: {paths}
A file with no conflict markers, such as a binary one, has only one side's version. Yours is on: {branches}
"""


class Start(NamedTuple):
    """What a job's checkout begins with."""

    commit: str
    brief: str = ""
    own: Change | None = None
    """The task's earlier change, if the commit has its work."""
    includes: tuple[str, ...] = ()
    """The commits of split tasks whose work it has."""
    conflicts: tuple[str, ...] = ()


def start_on(run: Run, attempt: Attempt, tip: str) -> Start:
    task = attempt.task
    own = landings.reconcile(run, task.id)
    has_history = attempt.record.number > 1
    branches = run.repository.kept_branches(task.id) if has_history else {}
    names = ", ".join(list(branches)[-MOST_BRANCHES_NAMED:])
    if not run.settings.keeps_work(attempt.crew):
        return Start(tip, f"\n# Earlier work\n\nThese branches were not merged: {names}\n" if branches else "")
    for earlier in reversed(own):
        commit = commits.kept_commit(run.repository, earlier, branches) if earlier.is_unlanded_work else None
        # A run on another machine may have died after it had stored a new commit for the change, and before its push.
        if commit and run.repository.has(commit):
            return _going_on_from(run, layers.own_work(run, earlier, commit), tip, earlier, names)
    if commit := _work_of_split_task(run, task.id, tip):
        return _going_on_from(run, commit, tip, None, commit)
    return Start(tip)


def start_of_merge(run: Run, attempt: Attempt, tip: str, merge: follow.Merging) -> Start:
    """Earlier work on a merge counts only while the same commit is to be merged."""
    start = start_on(run, attempt, tip)
    brought = incoming.brought_by(commits.read(run.repository, str(start.own.commit))) if start.own else None
    if brought and brought.commit == merge.what.commit:
        return start._replace(brief=merge.brief + start.brief)
    return Start(merge.commit, merge.brief, conflicts=merge.conflicts)


def _going_on_from(run: Run, commit: str, tip: str, own: Change | None, branches: str) -> Start:
    repository = run.repository
    work = commits.read(repository, commit)
    tree, new_conflicts = commits.apply(repository, work, tip)
    if tree == repository.tree_of(tip) and not new_conflicts:
        return Start(tip)
    conflicts = list(dict.fromkeys([*(own.unresolved if own else ()), *new_conflicts]))
    if conflicts:
        present = trees.listing(repository, tree)
        conflicts = [path for path in conflicts if path in present]
    whose = "the last attempt" if own else "the task that was split"
    brief = f"\n# Earlier work\n\nThe files already have the work of {whose}. Go on from there.\n"
    if conflicts:
        brief += CONFLICTS.format(paths=named(conflicts), branches=branches)
    includes = work.trailers(commits.INCLUDES)
    if not own:
        includes.append(work.id)
    start = commits.create(repository, tip, tree, "Earlier work\n")
    return Start(start.id, brief, own, tuple(includes), tuple(conflicts))


def _work_of_split_task(run: Run, task_id: str, tip: str) -> str | None:
    """That of the nearest group around the task that was once a task with work, unless a subtask has landed it."""
    for group in run.jetpack.lineage(task_id):
        for change in unlanded(run.jetpack.changes(group)):
            if commit := commits.kept_commit(run.repository, change, run.repository.kept_branches(group)):
                return None if commits.has_landed(run.repository, commit, tip) else commit
    return None
