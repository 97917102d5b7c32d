"""A run's part in following its base: it brings the base in as it starts, and prepares the jobs that must merge it."""

from collections.abc import Callable
from typing import NamedTuple

from coordinator.checkouts.checkout import CheckoutSource
from coordinator.delivery.base.choice import Choice
from coordinator.delivery.base.update import Update
from coordinator.delivery.check import Check
from coordinator.git import commits, incoming, trees
from coordinator.git.repository import GaveUp, Repository
from coordinator.processes.launcher import Stopped
from coordinator.runner.context import Run
from coordinator.runner.journal import Journal
from coordinator.runner.settings import Settings
from coordinator.service.operations import Service
from datalayer.model.changes import on_branch
from datalayer.model.flags import named
from datalayer.registries.deliveries import Incoming

BRIEF = """
# The merge

The files have the work so far, which is commit {tip}, merged with {name}, which is commit {commit}.
Keep what both sides meant to do, and make the check pass. Do not merge or rebase with git: only the files count.
"""
CONFLICTS = """They conflict in: {paths}
Between conflict markers, the first side is the work, and the second is {name}. A file with no markers, such as a
binary or a deleted one, has only one side's version.
"""


class Merging(NamedTuple):
    """What the job of a merge begins with."""

    what: Incoming
    draft: str
    """What its change is measured from."""
    commit: str
    conflicts: tuple[str, ...]
    brief: str


def look(
    jetpack: Service,
    repository: Repository,
    base: Choice,
    settings: Settings,
    journal: Journal,
    is_interrupted: Callable[[], bool],
) -> Update:
    """Fetches. With --pr, it raises if no pull request could be opened in the end."""
    update = jetpack.look_at_base(repository, base, settings.plan, is_interrupted)
    for note in update.check_pull_request() if settings.pr else ():
        journal.warn(note)
    journal.announce("", f"The base is {base.name}, and the work lands on {base.branch}.")
    return update


def bring_in(
    update: Update,
    source: CheckoutSource,
    settings: Settings,
    journal: Journal,
    is_interrupted: Callable[[], bool],
) -> None:
    def say(text: str) -> None:
        journal.announce("", text)

    timeout = settings.timeout.total_seconds() if settings.timeout else None
    check = Check(source, settings.verify, timeout, set(), is_interrupted) if settings.verify else None
    try:
        followed = update.bring_in(check, settings.crews[0].lane, say)
    except Stopped:
        raise GaveUp("the run was stopped while it checked its base") from None
    for note in followed.notes:
        say(note)


def merging(run: Run, task_id: str, tip: str) -> Merging | None:
    """None for any other task, and for one whose merge has landed."""
    what = run.jetpack.merge_of(task_id)
    if not what or on_branch(run.jetpack.changes(task_id)):
        return None
    repository = run.repository
    merge = incoming.merge(repository, tip, what)
    draft = incoming.draft(repository, tip, what, merge)
    brief = BRIEF.format(tip=tip[:12], name=what.name, commit=what.commit[:12])
    conflicts: list[str] = []
    if merge.conflicts:
        present = trees.listing(repository, merge.tree)
        conflicts = [path for path in merge.conflicts if path in present]
        brief += CONFLICTS.format(paths=named(merge.conflicts), name=what.name)
    start = commits.create(repository, draft, merge.tree, f"Merge {what.name}\n")
    return Merging(what, draft, start.id, tuple(conflicts), brief)
