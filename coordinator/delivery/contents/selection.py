"""Which of the integration branch's commits a delivery takes, and what it says of the others."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from coordinator.delivery.contents.scope import Scope
from coordinator.git import commits, incoming, merged, trees
from coordinator.git.commits import Commit
from coordinator.git.merged import Own
from coordinator.git.repository import Repository
from coordinator.render.words import count
from coordinator.reports.flags import TESTS_WAITING
from datalayer import Task
from datalayer.model import validation
from datalayer.model.changes import Change, Kind


class Selection(NamedTuple):
    new: list[tuple[str, Commit]]
    """Each with its task. One that a person put on the branch stands for itself."""
    left_out: list[Commit]
    merges: list[Commit]
    """The commits that brought in the base, or what others had added to this delivery."""
    keys: set[str]
    """The keys of all that the delivered branch will have, old and new."""
    tasks: list[Task]
    """The tasks whose code it will have."""
    undelivered: set[str]
    """The tasks whose code has landed, or is tests that wait, and is not in it."""
    notes: list[str]


class Known(NamedTuple):
    """What is known of the delivered branch."""

    keys: set[str]
    """The keys of the work that it has already."""
    names: Collection[str]
    """Its own, here and on the remote, if the delivery goes on from it."""
    earlier_names: Collection[str]
    """Those of the branches that this work was delivered to before."""


class _Sorted(NamedTuple):
    chosen: list[tuple[str, Commit]]
    left_out: list[Commit]
    merges: list[Commit]
    reopened: dict[str, Change]
    """The last change of each task that is left out because it is no longer completed."""


def select(repository: Repository, scope: Scope, ours: Own, known: Known) -> Selection:
    chosen, left_out, merges, reopened = _sort(scope, ours, known)
    by_people = [commit for owner, commit in chosen if owner == commit.id]
    out = _about_other_work(repository, ours.commits, left_out, by_people) | {commit.id for commit in left_out}
    chosen = [(owner, commit) for owner, commit in chosen if commit.id not in out]
    left_out = [commit for commit in ours.commits if commit.id in out]

    keys = known.keys | {merged.key(commit) for _, commit in chosen}
    # What was mended in a merge may be for work that is left out, and is then still to be delivered.
    keys |= {merged.key(commit) for commit in merges if not left_out or incoming.added_by(commit)}
    reverted = _reverted_by_hand(scope, [commit for commit in ours.commits if commit.id not in out])
    tasks = [task for task in _tasks(scope, keys.union(map(merged.key, merges))) if task.id not in reverted]
    undelivered = (_tasks_of(scope, left_out) | reverted | with_waiting_tests(scope)) - {task.id for task in tasks}
    notes = _notes(scope, reopened, left_out, reverted, tasks)
    return Selection(chosen, left_out, merges, keys, tasks, undelivered, notes)


def _sort(scope: Scope, ours: Own, known: Known) -> _Sorted:
    stored = scope.stored
    found = _Sorted([], [], list(ours.merges), {})
    for commit in ours.commits:
        change = stored.changes.get(merged.key(commit))
        added = incoming.added_by(commit)
        if added and added.name in known.names:
            found.merges.append(commit)
        elif merged.key(commit) in known.keys or not commit.parent:
            continue
        elif added and added.name not in known.earlier_names:  # It is from another plan's pull request.
            found.left_out.append(commit)
        elif added or not commit.trailers(commits.ATTEMPT):  # It is a person's.
            found.chosen.append((commit.id, commit))
        elif not (change and scope.covers(change.task)):
            found.left_out.append(commit)
        elif stored.items[change.task].status == "completed":
            found.chosen.append((change.task, commit))
        elif change.kind is Kind.REVERT and change.task not in found.reopened:
            # The base or the delivered branch has the code that it takes out.
            found.chosen.append((change.task, commit))
        else:
            found.left_out.append(commit)
            found.reopened[change.task] = change
    return found


def _tasks_of(scope: Scope, landed: Sequence[Commit]) -> set[str]:
    changes = scope.stored.changes
    return {changes[name].task for name in map(merged.key, landed) if name in changes}


def with_waiting_tests(scope: Scope) -> set[str]:
    """The completed tasks whose tests stay off the branch until a later task passes them."""
    return {flag.id for flag in scope.stored.report.flags if flag.kind == TESTS_WAITING and scope.covers(flag.id)}


def _about_other_work(
    repository: Repository, everything: Sequence[Commit], left_out: Sequence[Commit], by_people: Sequence[Commit]
) -> set[str]:
    """A person's commit stays with the work that is left out, if it changes files of that and none of the rest."""
    if not (left_out and by_people):
        return set()
    listed = [commit for commit in everything if commit.parent]
    changes = trees.diff_each(repository, [(commit.parent, commit.id) for commit in listed])
    paths = {commit.id: {it.path for it in own} for commit, own in zip(listed, changes, strict=True)}
    theirs = {path for commit in left_out for path in paths[commit.id]}
    others = {commit.id for commit in (*left_out, *by_people)}
    delivered = {path for id, own in paths.items() if id not in others for path in own}
    strays = set()
    for commit in by_people:
        if paths[commit.id] & theirs and not paths[commit.id] & delivered:
            strays.add(commit.id)
            theirs |= paths[commit.id]
    return strays


def _reverted_by_hand(scope: Scope, delivered: Sequence[Commit]) -> set[str]:
    """The tasks whose last commit a person has taken back with `git revert`."""
    undone: set[str] = set()
    for commit in reversed(delivered):
        if commit.id not in undone and not commit.trailers(commits.ATTEMPT):
            undone.update(re.findall(r"(?m)^This reverts commit ([0-9a-f]+)", commit.message))
    names = {merged.key(commit) for commit in delivered if commit.id in undone}
    last = {change.task: change for change in scope.stored.changes.values() if change.is_on_branch}
    return {task for task, it in last.items() if (it.name in names or it.landed_as in undone) and scope.covers(task)}


def _tasks(scope: Scope, keys: Collection[str]) -> list[Task]:
    """A task whose work and whose revert are both among the keys has no code in the delivery."""
    stored = scope.stored
    landed = [change for name, change in stored.changes.items() if name in keys and scope.covers(change.task)]
    landed.sort(key=lambda change: change.landed_at.timestamp() if change.landed_at else 0)
    with_work = {change.task for change in landed if change.kind is Kind.WORK}
    last = {change.task: change for change in landed}
    return [stored.items[id] for id, change in last.items() if change.kind is Kind.WORK or id not in with_work]


def _notes(
    scope: Scope, open_work: dict[str, Change], left_out: Sequence[Commit], reverted: set[str], tasks: Sequence[Task]
) -> list[str]:
    stored = scope.stored
    rejected = {change.task for change in stored.report.rejected if scope.covers(change.task)}
    reopened = {task for task, change in open_work.items() if change.kind is Kind.WORK} - rejected
    other_plans = {validation.root_of(task) for task in _tasks_of(scope, left_out) if not scope.covers(task)}
    notes = []
    for why, ids in (
        ("rejected", rejected.intersection(open_work)),
        ("no longer completed", reopened),
        ("reverted by hand", reverted),
        ("still waiting to land", {change.task for change in stored.report.work.waiting if scope.covers(change.task)}),
        ("its tests still wait for the code that passes them", with_waiting_tests(scope)),
        ("the work of other plans", set() if stored.named else other_plans),
    ):
        if ids:
            notes.append(f"Left out, as {why}: {', '.join(sorted(ids))}.")
    unknown = [it for it in left_out if merged.key(it) not in stored.changes and not incoming.added_by(it)]
    if unknown:
        notes.append(f"Left out, as the work of no task here: {count(len(unknown), 'commit')}.")
    included = (rejected - open_work.keys() - reverted) | (rejected & {task.id for task in tasks})
    if included:
        notes.append(f"The branch has the rejected code of: {', '.join(sorted(included))}.")
    return notes


def lost(repository: Repository, scope: Scope, plans: Collection[str], ours: Own) -> list[str]:
    """The tasks that landed on another branch, or on one that has been deleted, and are not known to be merged."""
    stored = scope.stored
    landed = [it for it in stored.report.work.landed if validation.root_of(it.task) in plans and scope.covers(it.task)]
    names = set(map(merged.key, [*ours.commits, *ours.merges]))
    if any(change.name not in names for change in landed):  # The rest may have been merged.
        names = merged.ever_landed(repository, repository.branch)
    found = {change.task for change in landed if change.name in names}
    return sorted({it.task for it in landed if stored.items[it.task].status == "completed"} - found)
