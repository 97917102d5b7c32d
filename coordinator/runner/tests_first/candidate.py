"""Runs the project's check on a change together with waiting tests, to find those that it passes."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from coordinator.git import commits, trees
from coordinator.git.commits import Commit
from coordinator.proof.names import is_prose, is_test_file
from coordinator.proof.split import split
from coordinator.runner.context import Attempt, Run
from coordinator.runner.evidence import check
from coordinator.runner.model import Outcome, Result
from coordinator.runner.queue.model import Failure
from coordinator.runner.tests_first import layers
from datalayer.model.changes import Change
from datalayer.model.flags import named
from datalayer.model.tests_first import Situation


class Combined(NamedTuple):
    """The tip, with some waiting tests and a change's own work."""

    commit: str
    carried: list[Change]
    conflicts: tuple[str, ...] = ()
    """If there are any, `commit` is of no use."""
    left_out: tuple[str, ...] = ()
    """The job's edits to tests that are not carried."""


class Tried(NamedTuple):
    best: Combined
    failures: dict[Change, str]
    """Of tests that were run with the change, and failed."""


class Candidate(NamedTuple):
    """A change, and the tip and the waiting tests that it is tried with."""

    run: Run
    attempt: Attempt
    change: Change
    own: Commit
    """What its job has made, without any tests that it was given."""
    tip: str
    situation: Situation

    def combine(self, sets: Sequence[Change], *, whole: bool = False) -> Combined:
        """With `whole`, no part of the work may be left out."""
        repository = self.run.repository
        layered = layers.lay(repository, self.tip, sets)
        tree, conflicts = commits.apply(repository, self.own, layered.commit)
        conflicts = list(map(trees.without_side, conflicts))
        left_out: tuple[str, ...] = ()
        if conflicts and not whole:
            absent = layers.paths_of(repository, [it for it in self.situation.waiting if it not in layered.applied])
            versions = {path: self._version(path, layered.commit) for path in absent.intersection(conflicts)}
            settled = {path: version for path, version in versions.items() if version}
            tree = trees.edit(repository, tree, settled)
            conflicts = [path for path in conflicts if path not in settled]
            left_out = tuple(sorted(path for path in settled if is_test_file(path, self.run.settings.tests)))
        commit = self.tip
        if tree != repository.tree_of(self.tip):
            commit = commits.create(repository, self.tip, tree, self.own.message, self.own.author).id
        return Combined(commit, layered.applied, tuple(conflicts), left_out)

    def _version(self, path: str, onto: str) -> trees.TreeEntry | None:
        """Of a file that the job has edited, and that tests which stay behind have made or changed. A test stays as it
        was. Other code, such as a stub that the job has filled in, is the job's."""
        repository = self.run.repository
        there = trees.find(repository, onto, path)
        jobs = trees.find(repository, self.own.tree, path)
        if is_test_file(path, self.run.settings.tests):
            return there or (jobs and jobs.removed())
        if there == trees.find(repository, layers.below(repository, self.own.parent), path):
            return jobs
        return None

    def failure(self, commit: str, *, confirm: bool = False) -> Failure | None:
        """A pass is stored as evidence, so the merge queue need not repeat it."""
        attempt = self.attempt
        gather = partial(check.gather, self.run, commit, [(attempt, self.change)], attempt.launcher, attempt.patience)
        failure = gather(alone=False)
        if failure and confirm:
            return gather(alone=True)
        return failure


def with_most_tests(candidate: Candidate) -> Tried:
    """All at once, since they may need each other, and otherwise one more at a time."""
    waiting = candidate.situation.waiting
    best = candidate.combine([])
    if not (waiting and candidate.run.landing.check):
        return Tried(best, {})
    if len(waiting) > 1:
        every = candidate.combine(list(waiting))
        if not (every.conflicts or candidate.failure(every.commit)):
            return Tried(every, {})
    failures = {}
    for tests, prospect in waiting.items():
        more = candidate.combine([*best.carried, tests])
        if more.conflicts or tests not in more.carried:
            continue
        if failure := candidate.failure(more.commit, confirm=prospect.is_heir and not prospect.has_hope):
            failures[tests] = failure.text
        else:
            best = more
    return Tried(best, failures)


def of_new_tests(candidate: Candidate) -> Tried | Result | None:
    """For a change that writes its tests first. None if those are to wait."""
    run = candidate.run
    repository = run.repository
    own = candidate.own
    parts = split(repository, own.parent, own.tree, run.settings.verify or "", run.settings.tests)
    code = [path for path in parts.code if not (path in parts.mixed or is_prose(path))]
    alone = candidate.combine([], whole=True)
    breaks_old_tests = _breaks_old_tests(candidate, parts.with_old_tests) if not parts.mixed else None
    if candidate.situation.waiting:
        every = candidate.combine(list(candidate.situation.waiting), whole=True)
        if not (every.conflicts or candidate.failure(every.commit)):
            return Tried(every, {})
    failure = None if alone.conflicts else candidate.failure(alone.commit)
    if not (alone.conflicts or failure):
        return Tried(alone, {})
    output = failure.text if failure else ""
    if not (parts.tests or parts.mixed):
        return _refusal(output, "none of its files counts as one. The run's --tests says which do")
    # The plan may ask for stubs with the tests. An agent's own word must not excuse code that does not work.
    if code and candidate.attempt.task.tests != "first":
        return _refusal(output, f"it also changes {named(code)}")
    if breaks_old_tests:
        return Result(Outcome.FAILED, f"Its code makes old tests fail. {breaks_old_tests}")
    return None


def _refusal(output: str, why: str) -> Result:
    return Result(Outcome.FAILED, f"Only tests can wait for a later task, and {why}. {output}".strip())


def _breaks_old_tests(candidate: Candidate, with_old_tests: str) -> str | None:
    """It comes first, since only a check that has passed gives a time limit to one that hangs."""
    on_tip = candidate.failure(candidate.tip)
    repository = candidate.run.repository
    if on_tip or repository.tree_of(with_old_tests) == repository.tree_of(candidate.own.parent):
        return None
    code = commits.create(repository, candidate.own.parent, repository.tree_of(with_old_tests), candidate.own.message)
    combined = candidate._replace(own=code).combine([])
    failure = None if combined.conflicts else candidate.failure(combined.commit, confirm=True)
    return failure.text if failure else None
