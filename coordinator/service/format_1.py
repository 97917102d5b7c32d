"""Completes the migration from format 1, whose runs recorded their work only in git. Its changes name no branch."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from coordinator.checkouts.screen import Screen
from coordinator.git import commits, merged
from coordinator.git.commits import Commit
from coordinator.git.repository import DEFAULT_BRANCH, GitError, NoRepository, Repository
from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model.changes import Change, State, text_digest
from datalayer.tasks import attempts, changes, lifecycle, rows

QUEUED = ("ready", "blocked", "claimed", "in_progress")


def after_migration(store: Store) -> None:
    """What this does not find, in another repository or on another branch, the first run there will."""
    with suppress(NoRepository, GitError):
        if _without_branch(store, State.REPLACED):
            find_landed(store, Repository(Path.cwd(), DEFAULT_BRANCH))


def _without_branch(store: Store, state: State) -> list[Change]:
    where = f"branch = '' AND state = :state AND {rows.about('org = :org')}"
    return store.read(lambda tx: changes.select(tx, where, state=str(state)))


def find_landed(store: Store, repository: Repository) -> None:
    """The migration took the changes of completed tasks for replaced, since they may have been made outside git."""
    unknown = _without_branch(store, State.REPLACED)
    if not (unknown and repository.resolve(repository.ref)):
        return
    landed = {merged.key(merge): merge.id for merge in merged.landed_by_format_1(repository, repository.ref)}

    def record(tx: Transaction) -> None:
        for change in unknown:
            if commit := landed.get(change.name):
                ended_at = attempts.of(tx, change.task)[change.attempt - 1].ended_at
                found = {"branch": repository.branch, "landed_at": ended_at, "landed_as": commit}
                changes.update(tx, [change], state=State.LANDED, **found)

    store.write(record)


def find_finished(store: Store, repository: Repository) -> None:
    """Proposes the work of jobs that had succeeded when their run was cut off, so that no agent does it again."""
    for change in _without_branch(store, State.UNFINISHED):
        task = store.read(partial(_waiting_task, change=change))
        kept = task and commits.kept_commit(repository, change, repository.kept_branches(change.task))
        if not (task and kept) or commits.find_landed(repository, change):
            continue
        work = commits.read(repository, kept)
        if not _may_land_as_it_is(repository, task, work):
            continue
        text = commits.message(task.title, "", [commits.TASK + task.id, commits.ATTEMPT + change.name])
        commit = commits.create(repository, work.parent, work.tree, text)
        _propose(store, change, repository, commit)


def _may_land_as_it_is(repository: Repository, task: Task, work: Commit) -> bool:
    """Format 1 gave this subject only to the work of a job that had succeeded. It left nothing out of a commit."""
    if work.subject != f"{task.id}: {task.title[:200]}":
        return False
    screen = Screen(repository, verify=None, plans=())
    screened = screen.leave_out(work.parent, work.tree)
    return not screened.flags and not screen.inspect(work.parent, work.tree, screened.changes).marked


def _waiting_task(tx: Transaction, change: Change) -> Task | None:
    """The change's task, unless somebody has edited, claimed or closed it since."""
    task = rows.get(tx, change.task)
    is_for_a_run = task.status in QUEUED and task.assignee != "human" and not task.pending_change
    if is_for_a_run and change.answers == text_digest(task) and change.attempt == len(attempts.of(tx, task.id)):
        return task
    return None


def _propose(store: Store, change: Change, repository: Repository, commit: Commit) -> None:
    def work(tx: Transaction) -> None:
        if task := _waiting_task(tx, change):
            found = {"branch": repository.branch, "base": commit.parent, "commit": commit.id}
            changes.update(tx, [change], state=State.PROPOSED, **found)
            lifecycle.change(tx, [task], pending_change="proposed")

    store.write(work)
    repository.set_branch(commits.branch_of(change), commit.id)
