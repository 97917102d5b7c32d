"""What a job starts on: the integration branch, and for a task that starts ahead, its parents' changes."""

from typing import NamedTuple

from coordinator.git import commits
from coordinator.render.words import ending
from coordinator.runner.context import Attempt, Run
from coordinator.runner.model import Outcome, Result

MOST_SAID = 1000
BRIEF = "\n# Work that is still being checked\n\nThe files already have the work of these tasks. Build on it.\n\n"
NO_FOOTING = Result(Outcome.AHEAD_IN_VAIN, "The changes that it was to start on conflict with what has landed.")


class Footing(NamedTuple):
    commit: str
    brief: str = ""


def find(run: Run, attempt: Attempt) -> Footing | Result:
    repository = run.repository
    if not attempt.parents:
        return Footing(repository.tip())
    # Read before the tip, so that a parent which lands in between is not missed. Applying one twice changes nothing.
    parents = run.jetpack.changes_by_id([parent.id for parent in attempt.parents])
    commit = repository.tip()
    brief = BRIEF
    for parent in parents:
        title = run.jetpack.data.tasks.get(parent.task).title
        brief += f"- {parent.task} ({title}): {' '.join(ending(parent.result or '', MOST_SAID).split())}\n"
        if parent.landed_at or not parent.has_files:
            continue
        tree, conflicts = commits.apply(repository, commits.read(repository, str(parent.commit)), commit)
        if conflicts:
            return NO_FOOTING
        if tree != repository.tree_of(commit):
            commit = commits.create(repository, commit, tree, f"{title}\n").id
    return Footing(commit, brief)
