"""Evidence from the project's own check: old tests on the new code, and new tests on the old code."""

from coordinator.checkouts.checks import Checked
from coordinator.git import trees
from coordinator.proof import junit, output, verdict
from coordinator.proof.junit import Status
from coordinator.proof.names import is_test_file
from coordinator.proof.split import Split
from coordinator.proof.verdict import Finding
from coordinator.runner.evidence import check, silenced
from coordinator.runner.evidence.probes import Probes
from coordinator.runner.evidence.trial import Passed, Started, Trial


def start(probes: Probes, parts: Split, base: str) -> Trial:
    """With no tests, the old ones are those that the merge queue runs. With no code, so are the new ones."""
    trial = Trial(probes, parts, base)
    if parts.tests:
        old = probes.of("old-tests", parts.with_old_tests, base)
        trial = trial._replace(old_tests=Started(old, probes.start(old)))
    if parts.tests and parts.code:
        new = probes.of("new-tests", parts.with_old_code, base)
        trial = trial._replace(new_tests=Started(new, probes.start(new)))
    return trial


def finish(trial: Trial, passed: Passed) -> Finding:
    """The worst that the runs show."""
    probes, parts, _, old_tests, new_tests = trial
    after = check.recent_pass(probes.run, probes.change.task, passed.commit)
    if not after or output.tells_of_failure(after.result.output):  # A change ahead of it may be why.
        after = trial.by_itself()
    old = probes.confirmed(old_tests.probe, old_tests.first.result()) if old_tests else None
    found = of_old_tests(trial, old) if old else None
    if old and found and found.is_alarm and _has_no_old_tests(trial, old):
        found = None
    if not (found and found.is_alarm):
        found = silenced.find(trial, passed, after, old) or found
    if found:
        return found
    if parts.mixed:
        return verdict.inseparable(parts.mixed)
    if not (old and new_tests):
        return verdict.untested(parts)
    return _of_new_tests(trial, new_tests, old, after)


def _failing(checked: Checked) -> list[str]:
    return junit.named(checked.cases, Status.FAILED) or output.failed_tests(checked.result.output)


def of_old_tests(trial: Trial, old: Checked) -> Finding | None:
    """None if they give no cause for doubt."""
    failure = old.result.failure
    if not failure:
        return None
    if old.result.option == "setup":
        return verdict.not_run("the setup fails with the old tests", failure)
    if names := _failing(old):
        return verdict.old_tests_fail(names, failure)
    if output.lacks_only_coverage(old.result.output):
        return None if old.cases else verdict.not_run("the old tests fail for too little coverage", failure)
    return verdict.old_tests_fail(_edited_tests(trial) or trial.parts.tests, failure)


def _has_no_old_tests(trial: Trial, old: Checked) -> bool:
    """The check of a project that is only now getting its first test failed before as well, and names no test."""
    if _failing(old) or output.tells_of_failure(old.result.output) or _edited_tests(trial):
        return False
    return bool(trial.on_base().result.failure)


def _edited_tests(trial: Trial) -> list[str]:
    """The files of tests that were there before. The settings that run tests do not count."""
    changes = trees.diff(trial.probes.run.repository, trial.base, str(trial.probes.change.commit))
    paths = [it.path for it in changes if it.old.mode != trees.ABSENT and it.path in trial.parts.tests]
    return [path for path in paths if is_test_file(path, trial.probes.run.settings.tests)]


def _of_new_tests(trial: Trial, started: Started, old: Checked, after: Checked) -> Finding:
    new = started.first.result()
    if _may_be_chance(trial, new, old):
        new = trial.probes.confirmed(started.probe, new)
    if not new.result.failure:
        return verdict.PASSES_WITHOUT
    if new.result.option == "setup":
        return verdict.not_run("the setup fails without it", new.result.failure)
    names = _failing(new)
    if not names and output.lacks_only_coverage(new.result.output):
        return verdict.PASSES_WITHOUT
    if after.cases:  # A file that cannot be loaded is reported as if it were one test.
        names = [name for name in names if name in junit.named(after.cases, Status.PASSED)]
    return verdict.new_tests_fail(names, trial.parts.tests, hangs=new.result.ended.timed_out_after is not None)


def _may_be_chance(trial: Trial, new: Checked, old: Checked) -> bool:
    admission = trial.probes.run.landing.checker.admission
    if new.result.ended.timed_out_after is not None:
        return False
    if admission.has_seen_chance or (new.had_company and not admission.checks_get_on):
        return True
    # An old test that fails may have been made stricter, or may be flaky.
    return bool(new.cases) and set(_failing(new)) <= set(junit.named(old.cases, Status.PASSED))
