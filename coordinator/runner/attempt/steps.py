"""The order of an attempt's steps, from its claim until its change is handed in."""

from collections.abc import Callable
from functools import partial

from coordinator.checkouts import slots
from coordinator.git.repository import BranchUnusable, GaveUp, GitError
from coordinator.processes.launcher import Stopped
from coordinator.processes.shell import Shell
from coordinator.runner.attempt import capture, place, subject
from coordinator.runner.attempt.capture import JobEnd, Site
from coordinator.runner.attempt.prepare import prepare
from coordinator.runner.attempt.work import ask, remind, work
from coordinator.runner.context import Attempt, Run, enter, report
from coordinator.runner.model import HandedIn, Outcome, Reached, Report, Result, Saved, Stage
from coordinator.runner.tests_first.sort_out import sort_out
from datalayer import Refused
from datalayer.model.changes import Change
from datalayer.model.flags import named


def guarded(attempt: Attempt, step: Callable[[], Report]) -> Report:
    """Gives each error that any step can meet its outcome."""
    try:
        return step()
    except (Stopped, GaveUp):
        return Result(Outcome.STOPPED)
    except Refused:
        return Result(Outcome.OVERTAKEN)
    except (GitError, OSError, BranchUnusable) as error:
        return Result(Outcome.BROKEN, f"cannot go on with {attempt.crew.name}: {error}")


def in_own_checkout(run: Run, attempt: Attempt, is_winding_down: Callable[[], bool]) -> HandedIn | Result:
    try:
        place.save_earlier_work(run, attempt)
    except GitError as error:
        return _no_checkout(error)
    checkout, has_moved = place.take(run, attempt)
    with slots.using(checkout, run.workspace), attempt.open_log() as log, run.workspace.slot() as slot:
        news = ""
        if has_moved:
            attempt = place.in_new_folder(attempt)
            news = place.MOVED.format(path=checkout.path)
        try:
            prepared = prepare(run, attempt, checkout, slot, log, news)
        except GitError as error:
            return _no_checkout(error)
        if isinstance(prepared, Result):
            return prepared
        site = Site(run.jetpack, checkout, prepared.handover, run.screen(), attempt.claim, shares=True)
        handed_in = _work_and_capture(run, attempt, site, prepared.shell, is_winding_down)
    if isinstance(handed_in, Result):
        return handed_in
    return sort_out(run, attempt, handed_in.change)


def _no_checkout(error: GitError) -> Result:
    return Result(Outcome.NO_CHECKOUT, f"cannot prepare a checkout: {error}")


def _work_and_capture(
    run: Run, attempt: Attempt, site: Site, shell: Shell, is_winding_down: Callable[[], bool]
) -> HandedIn | Result:
    localised = site.checkout.with_own_python
    ended = JobEnd(work(run, attempt, shell, localised), by_agent=bool(attempt.crew.preset))
    first_reply = ended.result.detail
    if capture.is_idle(site, ended):
        run.journal.note(attempt.task.id, "its agent has nothing to show")
        if is_winding_down():
            ended = capture.INTERRUPTED
        else:
            ended = ended._replace(result=remind(run, attempt, shell, localised))
    can_ask = ended.by_agent and not is_winding_down()
    asking = partial(ask, run, attempt, shell, localised, ended.result) if can_ask else None
    site = subject.choose(run, attempt, site, ended, shell.log, asking)
    site.checkout.end_services()
    report(run, attempt, Reached(Stage.CAPTURE))
    return _capture(run, attempt, site, ended, first_reply)


def _capture(run: Run, attempt: Attempt, site: Site, ended: JobEnd, first_reply: str) -> HandedIn | Result:
    try:
        result, change, ignored = capture.capture(site, ended)
    except (GitError, OSError) as error:
        if not site.checkout.handover():
            raise
        why = f"The job's work could not be saved: {error}. Its files are in {site.checkout.path}"
        return Result(Outcome.BROKEN, why)
    assert change
    report(run, attempt, Saved(change, tuple(ignored)))
    if result.outcome is Outcome.COMPLETED:
        return HandedIn(change)
    if result.outcome is not Outcome.IDLE:
        return result
    return _with_nothing_to_show(run, attempt, change, [first_reply, result.detail])


def _with_nothing_to_show(run: Run, attempt: Attempt, change: Change, replies: list[str]) -> Result:
    said = "\n\n".join(dict.fromkeys(replies))
    why = f"The agent changed nothing, and did not call jetpack done. It said:\n\n{said}"
    if attempt.job.refused:
        why += f"\n\nIt was refused: {named(attempt.job.refused)}"
    if not change.has_files:
        enter(run, attempt, Stage.SCREEN)
        return Result(Outcome.IDLE, why)
    enter(run, attempt, Stage.REVIEW)
    return Result(Outcome.REVIEW, f"{why}\n\nThe work of earlier attempts is there for you to review, unchecked.")
