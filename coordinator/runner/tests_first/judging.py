"""What waiting tests add to the evidence for a change."""

from collections.abc import Iterator, Sequence

from coordinator.git.repository import Repository
from coordinator.proof import junit, verdict
from coordinator.proof.split import split
from coordinator.proof.verdict import Finding
from coordinator.runner.context import Run
from coordinator.runner.evidence.probes import Probes
from coordinator.runner.evidence.tests import of_old_tests
from coordinator.runner.evidence.trial import Trial
from coordinator.runner.tests_first import hand_out, layers
from datalayer import Task
from datalayer.model.changes import Change


def weakened(probes: Probes) -> Finding | None:
    """Runs the tests that a change carries as their writers left them. The branch never had that version, so the run of
    the old tests knows nothing of it."""
    run = probes.run
    change = probes.change
    commit = str(change.commit)
    for sets in _versions(run.repository, run.jetpack.changes_by_id(change.carries)):
        written = layers.lay(run.repository, change.base, sets).commit
        parts = split(run.repository, written, commit, run.settings.verify or "", run.settings.tests)
        if not parts.tests:
            continue
        probe = probes.of("waiting-tests", parts.with_old_tests, change.base)
        checked = probes.confirmed(probe, probes.once(probe))
        trial = Trial(probes, parts, written)
        found = of_old_tests(trial, checked)
        if found and found.is_alarm:
            return found
        if checked.cases and not checked.result.failure:
            lost = junit.lost(checked.cases, trial.by_itself().cases)
            if lost:
                return verdict.tests_lost(lost)
    return None


def _versions(repository: Repository, sets: Sequence[Change]) -> Iterator[Sequence[Change]]:
    """All of them, and those before each writer who went on in another's files, and so may have weakened them."""
    if sets:
        yield sets
    for index in range(1, len(sets)):
        if layers.paths_of(repository, sets[:index]) & layers.paths_of(repository, [sets[index]]):
            yield sets[:index]


def for_own_check(run: Run, task: Task, change: Change, base: str, commit: str) -> tuple[str, str]:
    """Both commits with the tests that the task was given. Its check may name one whose neighbours still fail."""
    if not run.jetpack.has_tests_first():
        return base, commit
    repository = run.repository
    given = hand_out.wanted(repository, task, run.jetpack.tests_situation(task.id, repository.branch))
    left = [tests for tests in given if tests.id not in change.carries]
    before = layers.lay(repository, base, [*run.jetpack.changes_by_id(change.carries), *left]).commit
    return before, layers.lay(repository, commit, left).commit
