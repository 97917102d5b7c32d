"""What waiting tests add to the evidence for a change."""

from collections.abc import Iterator, Sequence

from coordinator.git.repository import Repository
from coordinator.proof import junit, output, verdict
from coordinator.proof.junit import Status
from coordinator.proof.split import split
from coordinator.proof.verdict import Finding
from coordinator.runner.context import Run
from coordinator.runner.evidence.probes import Probe, Probes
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
        failure = checked.result.failure
        if not failure:
            if checked.cases and (lost := junit.lost(checked.cases, probes.once(Probe("change", commit)).cases)):
                return verdict.tests_lost(lost)
        elif checked.result.option != "setup" and not output.lacks_only_coverage(checked.result.output):
            names = junit.named(checked.cases, Status.FAILED) or output.failed_tests(checked.result.output)
            edited = sorted(layers.paths_of(run.repository, sets).intersection(parts.tests))
            return verdict.old_tests_fail(names or edited or parts.tests, failure)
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
