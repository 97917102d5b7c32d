"""Decides, before a change joins the merge queue, which waiting tests it takes along, or whether it waits itself."""

import time
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from functools import partial

from coordinator.checkouts.job_checkout import UNSCREENED
from coordinator.git import commits, trees
from coordinator.git.commits import Commit
from coordinator.runner import landings
from coordinator.runner.attempt import leaks
from coordinator.runner.context import Attempt, Run, enter, report
from coordinator.runner.evidence import needs, own_check, review
from coordinator.runner.evidence.probes import Probes
from coordinator.runner.model import PARENT_WAITS, TEXT_EDITED, HandedIn, Outcome, Result, Saved, Stage
from coordinator.runner.tests_first import layers
from coordinator.runner.tests_first.candidate import Candidate, Combined, Tried, of_new_tests, with_most_tests
from datalayer.model.changes import NO_OUTPUT, PERSON, Change, Evidence, Kind, text_digest
from datalayer.model.flags import flags_for, named

LOOK_SECONDS = 0.2
# A change in the merge queue may itself be waiting to see what becomes of this one.
PATIENCE_SECONDS = 600
NO_TESTS = Result(Outcome.FAILED, "It was done with --tests-first, but has written no tests.")
NO_HEIR = Result(
    Outcome.FAILED,
    "It was done with --tests-first, but no open task is left to pass its tests. Write the code too, or `ask`.",
)
LEFT_OUT = "edits to tests that still wait for another task"
MUST_PASS = "No other task is left to pass the tests that {writer} wrote first, so this one must."


class Next(Enum):
    WAIT = auto()
    TRY_AGAIN = auto()


def sort_out(run: Run, attempt: Attempt, change: Change) -> HandedIn | Result:
    """While it runs, the attempt's stage tells others that it may yet pass their tests."""
    jetpack = run.jetpack
    is_marked = attempt.task.tests == "first"
    if change.kind is not Kind.WORK or not (is_marked or jetpack.has_tests_first()):
        return HandedIn(change)
    if change.tests_first and not (change.has_files or is_marked):
        return NO_TESTS
    is_first = bool((is_marked or change.tests_first) and change.has_files and run.landing.check)
    own = _own_work(run, attempt, change) if is_first or _meets_tests(run, attempt, change) else None
    if own is None:
        return HandedIn(change)
    enter(run, attempt, Stage.SCREEN)
    if not _await_parents(run, attempt, change):
        return PARENT_WAITS
    fails_on = None  # The tip on which its own tests have been seen to fail.
    while True:
        situation = jetpack.tests_situation(change.task, change.branch)
        run.repository.refresh()
        candidate = Candidate(run, attempt, change, own, run.repository.tip(), situation)
        if not is_first:
            tried: Tried | Result | None = with_most_tests(candidate)
        elif fails_on == candidate.tip and situation.own.has_hope:
            tried = None  # Only other tests have come to wait, and a later task will try them all together.
        else:
            tried = of_new_tests(candidate)
        if isinstance(tried, Result):
            return tried
        fails_on = None if tried else candidate.tip
        decided = _decide(candidate, tried, is_first=is_first)
        if not isinstance(decided, Next):
            return decided


def _meets_tests(run: Run, attempt: Attempt, change: Change) -> bool:
    enter(run, attempt, Stage.CHECK)  # From here on, tests that come to wait know of this change.
    if change.carries or run.jetpack.tests_situation(change.task, change.branch).waiting:
        return True
    return _has_tests_under_it(run, change)


def _has_tests_under_it(run: Run, change: Change) -> bool:
    repository = run.repository
    return bool(change.base) and repository.has(change.base) and layers.below(repository, change.base) != change.base


def _await_parents(run: Run, attempt: Attempt, change: Change) -> bool:
    """What a change that started ahead passes is known only once the work under it has landed."""
    patient_until = time.monotonic() + PATIENCE_SECONDS
    while True:
        # Read in this order, a parent that lands meanwhile is not taken for one that has left the queue.
        is_held = {it.id: run.jetpack.data.tasks.get(it.task).held for it in run.jetpack.changes_by_id(change.parents)}
        unlanded = [it for it in run.jetpack.changes_by_id(change.parents) if not it.landed_at]
        if not unlanded:
            return True
        attempt.launcher.raise_if_stopped()
        if not all(is_held[it.id] for it in unlanded) or time.monotonic() > patient_until:
            return False
        time.sleep(LOOK_SECONDS)


def _own_work(run: Run, attempt: Attempt, change: Change) -> Commit | None:
    """None for a change that cannot be moved onto other files."""
    repository = run.repository
    if not change.base:  # Format 2 did not record it.
        return None
    if change.has_files:
        own = commits.read(repository, layers.own_work(run, change, str(change.commit)))
        return None if own.trailers(commits.BRINGS) else own
    base = change.base if repository.has(change.base) else repository.tip()
    text = commits.message(attempt.task.title, change.result or "", [commits.TASK + change.task])
    return commits.create(repository, base, repository.tree_of(base), text)


def _decide(candidate: Candidate, tried: Tried | None, *, is_first: bool) -> HandedIn | Result | Next:
    """With nothing `tried`, the change's own tests are to wait."""
    run, attempt, change, *_ = candidate
    if tried and tried.best.conflicts:
        return _conflict(change, tried.best.conflicts)
    unfit = None if tried else _why_it_cannot_wait(candidate)
    if unfit:
        # A group's check may have failed for want of tests that a neighbour has handed in meanwhile.
        now = run.jetpack.tests_situation(change.task, change.branch)
        return unfit if now.waiting.keys() <= candidate.situation.waiting.keys() else Next.TRY_AGAIN
    patient_until = time.monotonic() + PATIENCE_SECONDS
    while True:
        is_patient = time.monotonic() < patient_until
        decided = run.jetpack.atomically(partial(_settle, candidate, tried, is_first=is_first, is_patient=is_patient))
        if decided is not Next.WAIT:
            break
        attempt.launcher.raise_if_stopped()
        time.sleep(LOOK_SECONDS)
    if isinstance(decided, Next | Result):
        return decided
    _move_branch(run, change, decided, tried.best if tried else None)
    report(run, attempt, Saved(decided))
    if tried:
        return HandedIn(decided)
    landings.drop_earlier_branches(run, decided)
    return Result(Outcome.COMPLETED, change.result or NO_OUTPUT)


def _conflict(change: Change, paths: tuple[str, ...], other: str | None = None) -> Result:
    why = f"Its changes conflict with {other or change.branch} in: {named(paths)}"
    return Result(Outcome.CONFLICT, why, conflicts=paths)


def _why_it_cannot_wait(candidate: Candidate) -> Result | None:
    """Tests that wait complete their task, so they must meet all that a change must, except the project's check."""
    run, attempt, change, *_ = candidate
    beside_others = candidate.combine(list(candidate.situation.waiting), whole=True)
    if beside_others.conflicts:
        return _conflict(change, beside_others.conflicts, f"{change.branch} or with other tests that wait,")
    task = run.jetpack.data.tasks.get(change.task)
    with ThreadPoolExecutor(1) as pool:
        probes = Probes(run, attempt, change, attempt.launcher, pool)
        base = layers.lay(run.repository, candidate.tip, beside_others.carried).commit
        for item in run.jetpack.checks_due(task.id):
            passed = own_check.require(probes, item, task, base, beside_others.commit)
            if isinstance(passed, Result):
                return passed
    # A reviewing agent reads them as part of the change that lands them.
    need = needs.first_unmet(change, run.jetpack.evidence(change))
    if need and need.digest == PERSON:
        enter(run, attempt, Stage.REVIEW)
        asked = review.gather(run, attempt, change, need)
        assert isinstance(asked, Result)
        return asked
    return None


def _settle(candidate: Candidate, tried: Tried | None, *, is_first: bool, is_patient: bool) -> Change | Result | Next:
    """It is one transaction, so of two changes that end together, one always knows of the other."""
    run, attempt, change, _, _, seen = candidate
    now = run.jetpack.tests_situation(change.task, change.branch)
    if not now.waiting.keys() <= seen.waiting.keys():
        return Next.TRY_AGAIN
    carried = tried.best.carried if tried else []
    hopeless = {tests: it for tests, it in now.waiting.items() if tests not in carried and not it.has_hope}
    if not (tried or now.own.has_hope):
        hopeless[change] = now.own
    is_contested = any(prospect.is_contested for prospect in hopeless.values())
    if is_contested and is_patient:
        return Next.WAIT
    if hopeless and now.completed != seen.completed:
        return Next.TRY_AGAIN
    if change in hopeless and attempt.task.tests != "first" and not is_contested:
        return NO_HEIR
    due = [tests for tests, prospect in hopeless.items() if prospect.is_heir]
    must_pass = due and run.landing.check and not (is_first or is_contested)
    if tried and must_pass and (failed := _failure(candidate, tried, due)):
        return failed
    task = run.jetpack.record_attempt(attempt.claim, phase=Stage.CHECK)
    if change.answers != text_digest(task):
        return TEXT_EDITED
    if tried:
        return _store(candidate, tried.best)
    waits = _store(candidate, None)
    run.jetpack.set_tests_aside(waits)
    run.jetpack.complete_with_commit(attempt.claim, change.result or NO_OUTPUT, None)
    return run.jetpack.changes_by_id([change.id])[0]


def _failure(candidate: Candidate, tried: Tried, due: list[Change]) -> Result | None:
    for tests in due:
        if tests in tried.failures:
            return Result(Outcome.FAILED, f"{MUST_PASS.format(writer=tests.task)} {tried.failures[tests]}")
    repository = candidate.run.repository
    # Tests that were written on top of another task's cannot be tried before those have passed.
    beneath = layers.paths_of(repository, list(tried.failures))
    for tests in due:
        paths = layers.paths_of(repository, [tests])
        if not paths & beneath:
            return _conflict(candidate.change, tuple(sorted(paths)), f"the tests of {tests.task}")
    return None


def _store(candidate: Candidate, combined: Combined | None) -> Change:
    """The change as it goes on: combined with the tests that it passes, or by itself if it waits."""
    run, _, change, own, tip, _ = candidate
    repository = run.repository
    base, commit = (tip, combined.commit) if combined else (own.parent, own.id)
    carries = tuple(tests.id for tests in combined.carried) if combined else ()
    if combined and carries == change.carries and not _has_tests_under_it(run, change):
        return change
    size = trees.size(repository, base, commit) if commit != base else None
    made = change._replace(base=base, commit=commit, carries=carries, size=size)
    if carries != change.carries:
        made = made._replace(needs=needs.after_take_up(run, made))
        if change.verdict:  # That was about other tests.
            run.jetpack.add_evidence(Evidence(change.id, needs.EXAMINED, None, False, ""))
    files = [it.path for it in trees.diff(repository, base, commit)]
    run.jetpack.save_change(made, files, flags_for("left_out", LEFT_OUT, combined.left_out if combined else ()))
    run.jetpack.record_carrying(made)
    return made


def _move_branch(run: Run, old: Change, new: Change, combined: Combined | None) -> None:
    if new.commit == old.commit:
        return
    repository = run.repository
    branch = commits.branch_of(new)
    if combined and combined.left_out:
        repository.git("update-ref", f"{UNSCREENED}{old.name}-tests", str(old.commit))
    if not new.has_files:
        repository.delete_branch(branch)
        return
    repository.set_branch(branch, str(new.commit))
    if not leaks.awaits_approval(run.jetpack, new):
        repository.share(branch, str(new.commit))
