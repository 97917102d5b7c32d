"""Gives a job the waiting tests that it is to pass."""

from collections.abc import Sequence
from typing import NamedTuple

from coordinator.git import commits
from coordinator.git.repository import Repository
from coordinator.runner.context import Attempt, Run
from coordinator.runner.journal import Step
from coordinator.runner.model import Outcome, Result
from coordinator.runner.tests_first import layers
from datalayer import Task
from datalayer.model.changes import Change
from datalayer.model.flags import named
from datalayer.model.paths import overlap
from datalayer.model.tests_first import Situation

BRIEF = """
# Tests that wait

Your checkout has tests from {writers} that fail until their code is written: {paths}
They land with the first change that passes them. {duty} Do not weaken them: if one is wrong, `ask`.
"""
SOME = "Pass those that your task is about. The others may go on failing."
ALL = "No later task is left to pass those of {writers}, so your change must."
OUTDATED = "Its tests no longer fit the branch, or their commit is not in this clone. Bring them up to date."


class Given(NamedTuple):
    commit: str
    brief: str = ""


def given(run: Run, attempt: Attempt, tip: str) -> Given | Result:
    """The tip, with those tests."""
    if not run.jetpack.has_tests_first():
        return Given(tip)
    repository = run.repository
    task = attempt.task
    situation = run.jetpack.tests_situation(task.id, repository.branch)
    # A task that starts ahead has those already.
    carried = {tests for parent in attempt.parents for tests in parent.carries}
    layered = layers.lay(repository, tip, [it for it in wanted(repository, task, situation) if it.id not in carried])
    if outdated := [it for it in layered.refused if situation.waiting[it].is_heir]:
        for tests in outdated:
            writer = run.jetpack.send_tests_back(tests, OUTDATED)
            if writer:
                run.journal.tell(Step("sent back", writer, "its tests no longer fit"))
        return Result(Outcome.CONFLICT, f"It waits for {_writers(outdated)} to bring its tests up to date.")
    if not layered.applied:
        return Given(tip)
    for tests in layered.applied:
        _keep(repository, tests)
    last = [it for it in layered.applied if situation.waiting[it].is_heir and not situation.waiting[it].has_hope]
    duty = ALL.format(writers=_writers(last)) if last and task.tests != "first" else SOME
    paths = named(sorted(layers.paths_of(repository, layered.applied)))
    return Given(layered.commit, BRIEF.format(writers=_writers(layered.applied), paths=paths, duty=duty))


def wanted(repository: Repository, task: Task, situation: Situation) -> list[Change]:
    """Those that the task is an heir of, and any others in the same files, with which its work would conflict."""
    chosen = {tests for tests, prospect in situation.waiting.items() if prospect.is_heir}
    others = {tests: layers.paths_of(repository, [tests]) for tests in situation.waiting if tests not in chosen}
    if others:
        paths = {*task.files, *layers.paths_of(repository, list(chosen))}
        while near := [it for it in others if any(overlap(ours, theirs) for ours in paths for theirs in others[it])]:
            chosen.update(near)
            paths.update(path for tests in near for path in others.pop(tests))
    return [tests for tests in situation.waiting if tests in chosen]


def _keep(repository: Repository, tests: Change) -> None:
    """Tests wait again when the change that carried them is reverted, and their branch has gone by then."""
    branch = commits.branch_of(tests)
    if branch not in repository.kept_branches(tests.task):
        repository.set_branch(branch, str(tests.commit))
        repository.share(branch, str(tests.commit))


def _writers(sets: Sequence[Change]) -> str:
    return named([tests.task for tests in sets])
