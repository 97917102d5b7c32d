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
from coordinator.runner.model import NEEDS_VERIFY, Result
from coordinator.runner.tests_first import judging
from datalayer import Task
from datalayer.model.changes import (
    ONLY_MERGES,
    Change,
    Evidence,
    NeedKind,
    State,
    Verdict,
    is_met,
    on_branch,
    own_check_of,
)
from datalayer.model.flags import Flag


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
        if needs.EXAMINED in change.needs and not is_met(needs.EXAMINED, evidence):
            return _weigh(probes, asked, task)
        due = [(group, asked.onto, asked.commit) for group in asked.ending]
        if task.check and not is_met(own_check_of(task), evidence):
            due.insert(0, (task, probes.change.base, str(probes.change.commit)))
        for item, base, commit in due:
            ended = own_check.require(probes, item, task, base, commit)
            if isinstance(ended, Result):
                return ended
    return change


@contextmanager
def _probing(run: Run, asked: Examination) -> Iterator[Probes]:
    """A change is tried on its own base. One that is empty, or whose commits format 2 did not record, is tried where
    the queue has put it."""
    change = asked.change
    if not (change.has_files and change.base and change.commit):
        change = change._replace(base=asked.onto, commit=asked.commit)
    with ThreadPoolExecutor(2) as pool:
        try:
            yield Probes(run, asked.attempt, change, asked.launcher, pool)
        finally:
            asked.launcher.stop()  # Some runs may have become needless.


def _weigh(probes: Probes, asked: Examination, task: Task) -> Change | Result:
    run = probes.run
    settings = run.settings
    change = asked.change
    base, commit = probes.change.base, str(probes.change.commit)
    if not settings.verify and any(need.kind is NeedKind.CHECK for need in change.needs):
        return NEEDS_VERIFY
    parts = split(run.repository, base, commit, settings.verify or "", settings.tests)
    flags = doubts(run.repository, base, commit, parts) if settings.evidence else []
    runs_tests = bool(settings.evidence and settings.verify)
    is_merge = bool(run.jetpack.merge_of(task.id))
    may_be_beyond_doubt = (runs_tests and (parts.tests or is_merge)) or (settings.evidence and task.check)
    at_best = Verdict.PROVED if may_be_beyond_doubt else None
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
    if is_merge and runs_tests and found and found.verdict is Verdict.UNPROVED and not found.is_blind:
        found = found._replace(shown=ONLY_MERGES)
    return _record(run, task, change, parts, found, flags)


def _record(run: Run, task: Task, change: Change, parts: Split, found: Finding | None, flags: list[Flag]) -> Change:
    if found:
        found = verdict.with_flags(found, flags)
        change = change._replace(verdict=found.verdict, shown=found.shown)
    own = run.jetpack.changes(task.id)
    if need := needs.to_look(run, change, _doubt(run, task, change, parts, flags, own)):
        change = change._replace(needs=(*change.needs, need))
    run.journal.note(task.id, f"{change.name} is {change.verdict or 'without a verdict'}: {change.shown or ''}")
    evidence = Evidence(change.id, needs.EXAMINED, None, True, found.output if found else "")
    return run.jetpack.record_verdict(change, evidence, [*flags, *_flags_for(change, parts, own)])


def _doubt(run: Run, task: Task, change: Change, parts: Split, flags: list[Flag], own: Sequence[Change]) -> Doubt:
    may_change_tests = task.tests == "change"
    if not may_change_tests:  # Only a reader can tell whether the tests that it has removed were needed.
        flags = [*flags, *(flag for flag in run.jetpack.flags_of(change) if flag.kind == "tests_removed")]
    counts_as = Verdict.PROVED if change.shown == ONLY_MERGES else change.verdict
    doubt = verdict.doubt(counts_as, parts, flags, may_change_tests=may_change_tests)
    # No test shows that what was asked of a rejected change has been done.
    if doubt is Doubt.NONE and any(it.state is State.REJECTED and not it.landed_at for it in own):
        return Doubt.SOME
    return doubt


def _flags_for(change: Change, parts: Split, own: Sequence[Change]) -> Iterator[Flag]:
    """A task shows the flags of its latest change, and the tests that it changed earlier are changed still."""
    for it in (*on_branch(own), change):
        if it.verdict is Verdict.TESTS_CHANGED:
            yield Flag(Verdict.TESTS_CHANGED.value, str(it.shown))
    needs_no_proof = parts.is_prose or change.shown == ONLY_MERGES
    if change.verdict is Verdict.UNPROVED and change.has_files and not needs_no_proof:
        yield Flag(Verdict.UNPROVED.value, str(change.shown))
