"""Where the work of runs is: on the branch, waiting, or not landed. `diff`, `report` and the board all show this."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from coordinator.git import commits, merged
from coordinator.git.repository import GitError, Repository
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.model import changes as rules
from datalayer.model.changes import WAITING, Change, State
from datalayer.queries import listing
from datalayer.tasks import changes, rows


class Work(NamedTuple):
    landed: list[Change]
    """In the order in which they landed. Rejected ones are among them, until they are reverted."""
    waiting: list[Change]
    not_landed: list[Change]
    """Of each open task whose work no waiting change holds, newest first. Only the newest that git still has counts."""


class Records(NamedTuple):
    tasks: dict[str, Task]
    changes: dict[str, list[Change]]
    """By task, oldest first."""

    def work(self) -> Work:
        work = Work([], [], [])
        for task_id, own in self.changes.items():
            task = self.tasks[task_id]
            work.landed.extend(rules.on_branch(own))
            waiting = [change for change in own if change.is_unlanded_work and change.state in WAITING]
            work.waiting.extend(waiting)
            # A change with an unresolved conflict lacks some of the earlier work, which a person must see to decide.
            is_covered = any(not change.unresolved for change in waiting)
            if task.claimable and not (task.closed or is_covered):
                work.not_landed.extend(change for change in rules.unlanded(own) if change not in waiting)
        work.landed.sort(key=lambda change: (change.landed_at, change.id))
        return work

    def tests_first(self, state: State) -> list[Change]:
        """The tests of completed tasks that wait, or that were carried by a change which is not among these."""
        made = [change for own in self.changes.values() for change in own]
        shown = {tests for change in made if change.is_on_branch for tests in change.carries}
        return [
            it for it in made if it.state is state and it.id not in shown and self.tasks[it.task].status == "completed"
        ]

    def rejected(self) -> list[Change]:
        """Those that are on the branch. A task that was split counts as mended once its subtasks are done."""
        found = []
        for task_id, own in self.changes.items():
            task = self.tasks[task_id]
            if task.claimable or task.status != "completed":
                found += rules.rejected_on_branch(own)
        return found

    def branch(self) -> str | None:
        """The integration branch that work last landed on, or was last made for."""
        made = [change for own in self.changes.values() for change in own if change.branch]
        if landed := [change for change in made if change.landed_as]:
            return max(landed, key=lambda change: (change.landed_at, change.id)).branch
        return max(made, key=lambda change: change.id).branch if made else None


def read(tx: Transaction, root: str | None) -> Records:
    where, arguments = listing.scope(tx, root)
    return _read(tx, where, **arguments)


def read_rejected(tx: Transaction) -> Records:
    """Of every task in the organisation whose rejected code has landed."""
    with_code = f"SELECT item_id FROM changes WHERE state = '{State.REJECTED}' AND landed_as IS NOT NULL"
    return _read(tx, f"org = :org AND id IN ({with_code})")


def _read(tx: Transaction, where: str, **arguments: object) -> Records:
    tasks = rows.select(tx, f"({where}) AND id IN (SELECT item_id FROM changes)", **arguments)
    return Records({task.id: task for task in tasks}, changes.by_task(tx, where, **arguments))


def still_kept(not_landed: Sequence[Change], repository: Repository) -> list[Change]:
    """Of each task, the newest whose branch the user has not deleted."""
    branches = repository.kept_branches() | repository.fetched_branches()
    found: dict[str, Change] = {}
    for change in not_landed:
        commit = commits.kept_commit(repository, change, branches)
        if commit and change.task not in found:
            found[change.task] = change._replace(commit=commit)
    return list(found.values())


def is_still_there(repository: Repository, landed: Sequence[Change]) -> bool:
    """Whether one task's landed changes are still on their branch. The user may have reverted them by hand, or have
    deleted the branch. What this clone cannot tell counts as there."""
    landed_as = [str(change.landed_as) for change in landed]
    branch = landed[-1].branch
    tips = repository.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}", f"refs/remotes/*/{branch}")
    with suppress(GitError):
        for tip in set(tips.split()) or {repository.git("rev-parse", "HEAD")}:
            tree, conflicts = commits.undo(repository, landed_as, tip)
            if conflicts and landed[-1].name in merged.ever_landed(repository, branch):
                return True
            if not conflicts and tree != repository.tree_of(tip):
                return True
        return False
    return True
