"""Notices tests that pass only because their failure is hidden, or because they no longer run."""

import re

from coordinator.checkouts.checks import Checked
from coordinator.proof import junit, output, verdict
from coordinator.proof.junit import Status
from coordinator.proof.verdict import Finding
from coordinator.runner.evidence.trial import Passed, Trial

PYTEST = re.compile(r"\bpytest(\s|$)")


def find(trial: Trial, passed: Passed, after: Checked, old: Checked | None) -> Finding | None:
    """`after` is the check with the change, and `old` is the run of the old tests, if the change edits any."""
    return _hidden(trial, after, old) or _lost(trial, passed, after, old) or _fewer(trial, passed, after, old)


def _hidden(trial: Trial, after: Checked, old: Checked | None) -> Finding | None:
    """Code can force an exit status of 0, but the test tool has then told of the failure already."""
    for checked in filter(None, (old, after)):
        text = checked.result.output
        if checked.result.failure or not output.tells_of_failure(text):
            continue
        before = trial.on_base().result.output
        failed_before = set(output.failed_tests(before))
        names = [name for name in output.failed_tests(text) if name not in failed_before]
        if names or not output.tells_of_failure(before):
            return verdict.failure_hidden(names, text)
    return None


def _lost(trial: Trial, passed: Passed, after: Checked, old: Checked | None) -> Finding | None:
    """The runs that have been made anyway can raise a suspicion. Only those of the base and the change confirm it."""
    if not _may_have_lost(trial, passed, after, old):
        return None
    before = trial.on_base()
    if not before.cases:
        return None
    exact = trial.by_itself()
    if exact.result.failure:  # It passes only together with another change.
        exact = after
    names = junit.lost(before.cases, exact.cases)
    return verdict.tests_lost(names) if names else None


def _may_have_lost(trial: Trial, passed: Passed, after: Checked, old: Checked | None) -> bool:
    run = trial.probes.run
    if before := trial.known_before(passed):
        return bool(junit.gone(before.cases, after.cases))
    if after.cases is None:
        is_report_due = run.landing.checker.asks_pytest and bool(PYTEST.search(str(run.settings.verify)))
        return is_report_due or bool(old and old.cases)
    if junit.named(after.cases, Status.SKIPPED):
        return True
    return bool(old and junit.gone(old.cases, after.cases))


def _fewer(trial: Trial, passed: Passed, after: Checked, old: Checked | None) -> Finding | None:
    """With no report, the tool's own count shows code that keeps the same tests from running."""
    now = old or after
    if now.cases is not None or now.result.failure:
        return None
    if known := trial.known_before(passed):
        is_suspect = _has_fewer(known, now)
    else:
        other = trial.new_tests.first.result().result.output if trial.new_tests else ""
        has_lost_summary = output.has_summary(other) and not output.has_summary(now.result.output)
        is_suspect = has_lost_summary or output.count_passed(now.result.output) == 0
    if not is_suspect:
        return None
    before = trial.on_base()
    now = old or trial.by_itself()
    if now.result.failure or not _has_fewer(before, now):
        return None
    return verdict.fewer_run(output.count_passed(before.result.output) or 0, now.result.output)


def _has_fewer(before: Checked, now: Checked) -> bool:
    earlier = output.count_passed(before.result.output)
    if not earlier:
        return False
    count = output.count_passed(now.result.output)
    return not output.has_summary(now.result.output) if count is None else count < earlier
