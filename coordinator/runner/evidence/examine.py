"""Finds what shows a change to be done, beside its check in the merge queue, and so who must look at it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from coordinator.processes.launcher import Launcher
from coordinator.proof import verdict
from coordinator.proof.doubts import doubts
from coordinator.proof.split import Split, split
from coordinator.proof.verdict import Doubt, Finding
from coordinator.runner.context import Attempt, Run
from coordinator.runner.evidence import needs, own_check, tests
from coordinator.runner.evidence.probes import Probes
from coordinator.runner.evidence.trial import Passed
from coordinator.runner.model import Outcome, Result
from coordinator.runner.tests_first import judging
from datalayer import Task
from datalayer.model.changes import Change, Evidence, NeedKind, State, Verdict, is_met, on_branch, own_check_of
from datalayer.model.flags import Flag

NEEDS_VERIFY = Result(Outcome.ELSEWHERE, "Its change must pass a check before it lands. Run with --verify")


class Examination(NamedTuple):
    """What the merge queue gives."""

    attempt: Attempt
    change: Change
    launcher: Launcher
    onto: str
    commit: str
    """`onto`, with the change."""
    ending: Sequence[Task]
    """The groups with a check that end if the change lands now."""
    await_check: Callable[[], Passed]
    report_doubt: Callable[[], None]
    """For as soon as it is sure that somebody must look, so that the queue builds nothing on the change."""


def examine(run: Run, asked: Examination) -> Change | Result:
    """Returns the change, with its verdict and any new need."""
    change = asked.change
    task = run.jetpack.data.tasks.get(change.task)
    evidence = run.jetpack.evidence(change)
    with _probing(run, asked) as probes:
        if any(need.kind is NeedKind.TESTS and not is_met(need, evidence) for need in change.needs):
            return _weigh(probes, asked, task)
        due = [(group, asked.onto, asked.commit) for group in asked.ending]
        if task.check and not is_met(own_check_of(task), evidence):
            due.insert(0, (task, change.base or asked.onto, change.commit or asked.commit))
        for item, base, commit in due:
            ended = own_check.require(probes, item, task, base, commit)
            if isinstance(ended, Result):
                return ended
    return change


@contextmanager
def _probing(run: Run, asked: Examination) -> Iterator[Probes]:
    with ThreadPoolExecutor(2) as pool:
        try:
            yield Probes(run, asked.attempt, asked.change, asked.launcher, pool)
        finally:
            asked.launcher.stop()  # Some runs may have become needless.


def _weigh(probes: Probes, asked: Examination, task: Task) -> Change | Result:
    run = probes.run
    settings = run.settings
    change = asked.change
    if not (change.has_files and change.base and change.commit):  # Format 2 did not record its commits.
        probes = probes._replace(change=change._replace(base=asked.onto, commit=asked.commit))
    base = probes.change.base
    commit = str(probes.change.commit)
    if not settings.verify and any(need.kind is NeedKind.CHECK for need in change.needs):
        return NEEDS_VERIFY
    parts = split(run.repository, base, commit, settings.verify or "", settings.tests)
    flags = doubts(run.repository, base, commit, parts) if settings.evidence else []
    runs_tests = bool(settings.evidence and settings.verify)
    may_be_proved = (runs_tests and parts.tests) or (settings.evidence and task.check)
    at_best = Verdict.PROVED if may_be_proved else None
    if needs.to_look(run, change, verdict.doubt(at_best, parts, flags, may_change_tests=True)):
        asked.report_doubt()

    trial = None
    if runs_tests and run.landing.checker.admission.has_room_for_more:
        trial = tests.start(probes, parts, base)
    own = own_check.require(probes, task, task, base, commit) if task.check else None
    if isinstance(own, Result):
        return own
    fails_without = bool(own and settings.evidence and own_check.fails_without(probes, own, base))
    passed = asked.await_check()
    found = None
    if runs_tests:
        found = tests.finish(trial or tests.start(probes, parts, base), passed)
        if not found.is_alarm:
            found = judging.weakened(probes) or found
    if own and settings.evidence:
        found = verdict.with_own_check(found or verdict.NO_CHECK, fails_without=fails_without)
    return _record(run, task, change, parts, found, flags)


def _record(run: Run, task: Task, change: Change, parts: Split, found: Finding | None, flags: list[Flag]) -> Change:
    jetpack = run.jetpack
    may_change_tests = task.tests == "change"
    if found:
        found = verdict.with_flags(found, flags)
        change = change._replace(verdict=found.verdict, shown=found.shown)
    # Only a reader can tell whether the tests that it has removed were needed.
    removed = [flag for flag in jetpack.flags_of(change) if flag.kind == "tests_removed" and not may_change_tests]
    doubt = verdict.doubt(change.verdict, parts, [*flags, *removed], may_change_tests=may_change_tests)
    own = jetpack.changes(task.id)
    # No test shows that what was asked of a rejected change has been done.
    if doubt is Doubt.NONE and any(it.state is State.REJECTED and not it.landed_at for it in own):
        doubt = Doubt.SOME
    if need := needs.to_look(run, change, doubt):
        change = change._replace(needs=(*change.needs, need))
    flags = [*flags, *_flags_for(change, parts, own)]
    [examined] = [need for need in change.needs if need.kind is NeedKind.TESTS]
    run.journal.note(task.id, f"{change.name} is {change.verdict or 'without a verdict'}: {change.shown or ''}")
    return jetpack.record_verdict(
        change, Evidence(change.id, examined, None, True, found.output if found else ""), flags
    )


def _flags_for(change: Change, parts: Split, own: Sequence[Change]) -> Iterator[Flag]:
    """A task shows the flags of its latest change, and the tests that it changed earlier are changed still."""
    for it in (*on_branch(own), change):
        if it.verdict is Verdict.TESTS_CHANGED:
            yield Flag(Verdict.TESTS_CHANGED.value, str(it.shown))
    if change.verdict is Verdict.UNPROVED and change.has_files and not parts.is_prose:
        yield Flag(Verdict.UNPROVED.value, str(change.shown))
