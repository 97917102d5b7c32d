"""Evidence from the project's own check: old tests on the new code, and new tests on the old code."""

from concurrent.futures import Future
from typing import NamedTuple

from coordinator.checkouts.checks import Checked
from coordinator.git import trees
from coordinator.proof import junit, output, verdict
from coordinator.proof.junit import Status
from coordinator.proof.names import is_test_file
from coordinator.proof.split import Split
from coordinator.proof.verdict import Finding
from coordinator.runner.evidence import check
from coordinator.runner.evidence.probes import Probe, Probes


class Passed(NamedTuple):
    """How a change has passed the check in the merge queue, where other changes may be with it."""

    commit: str
    onto: str


class Started(NamedTuple):
    probe: Probe
    first: Future[Checked]


class Trial(NamedTuple):
    """The runs for one change."""

    probes: Probes
    parts: Split
    base: str
    old_tests: Started | None = None
    new_tests: Started | None = None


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
        after = _by_itself(trial)
    old = probes.confirmed(old_tests.probe, old_tests.first.result()) if old_tests else None
    found = _of_old_tests(trial, old) if old else None
    if not (found and found.is_alarm):
        found = _hidden(trial, after, old) or _lost(trial, passed, after, old) or found
    if found:
        return found
    if parts.mixed:
        return verdict.inseparable(parts.mixed)
    if not (old and new_tests):
        return verdict.untested(parts)
    return _of_new_tests(trial, new_tests, old, after)


def _on_base(trial: Trial) -> Checked:
    return trial.probes.once(Probe("base", trial.base))


def _by_itself(trial: Trial) -> Checked:
    return trial.probes.once(Probe("change", str(trial.probes.change.commit)))


def _failing(checked: Checked) -> list[str]:
    return junit.named(checked.cases, Status.FAILED) or output.failed_tests(checked.result.output)


def _of_old_tests(trial: Trial, old: Checked) -> Finding | None:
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
    edited = _edited_tests(trial)
    if output.tells_of_failure(old.result.output) or edited or not _on_base(trial).result.failure:
        return verdict.old_tests_fail(edited or trial.parts.tests, failure)
    return None  # The check failed before as well, as it does in a project that is only now getting its first test.


def _edited_tests(trial: Trial) -> list[str]:
    """The files of tests that were there before. The settings that run tests do not count."""
    changes = trees.diff(trial.probes.run.repository, trial.base, str(trial.probes.change.commit))
    paths = [it.path for it in changes if it.old.mode != trees.ABSENT and it.path in trial.parts.tests]
    return [path for path in paths if is_test_file(path, trial.probes.run.settings.tests)]


def _hidden(trial: Trial, after: Checked, old: Checked | None) -> Finding | None:
    """Code can force an exit status of 0, but the test tool has then told of the failure already."""
    for checked in filter(None, (old, after)):
        text = checked.result.output
        if checked.result.failure or not output.tells_of_failure(text):
            continue
        before = _on_base(trial).result.output
        names = [name for name in output.failed_tests(text) if name not in output.failed_tests(before)]
        if names or not output.tells_of_failure(before):
            return verdict.failure_hidden(names, text)
    return None


def _lost(trial: Trial, passed: Passed, after: Checked, old: Checked | None) -> Finding | None:
    """The runs that have been made anyway can raise a suspicion. Only those of the base and the change confirm it."""
    if not _may_have_lost(trial, passed, after, old):
        return None
    before = _on_base(trial)
    if not before.cases:
        return None
    exact = _by_itself(trial)
    if exact.result.failure:  # It passes only together with another change.
        exact = after
    names = junit.lost(before.cases, exact.cases)
    return verdict.tests_lost(names) if names else None


def _may_have_lost(trial: Trial, passed: Passed, after: Checked, old: Checked | None) -> bool:
    run = trial.probes.run
    for commit in (trial.base, passed.onto):
        if before := check.recent_pass(run, trial.probes.change.task, commit):
            return bool(junit.gone(before.cases, after.cases))
    if after.cases is None:
        is_report_due = run.landing.checker.asks_pytest and "pytest" in str(run.settings.verify)
        return is_report_due or bool(old and old.cases)
    if junit.named(after.cases, Status.SKIPPED):
        return True
    return bool(old and junit.gone(old.cases, after.cases))


def _of_new_tests(trial: Trial, started: Started, old: Checked, after: Checked) -> Finding:
    new = started.first.result()
    if _may_be_chance(trial, new, old):
        new = trial.probes.confirmed(started.probe, new)
    if not new.result.failure:
        return verdict.PASSES_WITHOUT
    if new.result.option == "setup":
        return verdict.not_run("the setup fails without it", new.result.failure)
    if not _failing(new) and output.lacks_only_coverage(new.result.output):
        return verdict.PASSES_WITHOUT
    names = _failing(new)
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
