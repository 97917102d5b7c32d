"""Runs an attempt's job, and reminds an agent that has ended with nothing to show."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from coordinator.agents.jobs import JobRequest
from coordinator.checkouts.folders import write_whole
from coordinator.processes.launcher import Stopped
from coordinator.processes.shell import Shell
from coordinator.render.code_spans import code_span
from coordinator.runner.context import RESULT_FILE, Attempt, Run, enter
from coordinator.runner.model import Outcome, Result, Stage
from coordinator.runner.settings import AUTO
from datalayer import Refused, Task

REMINDER = """
You have changed no files, and have not run `jetpack done {id}`. If the task is not done, do it now. If it needs no
change, say why with `jetpack done {id} -r "..."`. If you cannot do it, use `jetpack ask` or `jetpack fail`.
"""
ABOUT_TESTS = re.compile(r"(?i)test|\bspecs?\b|\btdd\b")

Localiser = Callable[[str], str]
"""Turns one of the user's commands into the form that runs where the job does."""


def write_brief(run: Run, attempt: Attempt, more: str = "", localised: Localiser = str) -> None:
    instructions = attempt.job.instructions(" ".join(_how_it_is_judged(run, attempt.task, localised)))
    attempt.brief.write_text(attempt.claim.brief + more + instructions, "utf-8", "replace")


def _how_it_is_judged(run: Run, task: Task, localised: Localiser) -> Iterator[str]:
    """The brief itself has the task's own check, and its rule for tests."""
    settings = run.settings
    verify = settings.verify and code_span(localised(settings.verify))
    gets_verdict = bool(verify and settings.evidence and run.lands_with and task.tests != "first")
    if verify and task.tests == "first":
        yield f"The project's check is {verify}."
    elif gets_verdict and task.tests != "change":
        yield f"{verify} must pass, also with the old tests."
    elif verify:
        yield f"{verify} must pass."
    if gets_verdict and not run.jetpack.merge_of(task.id):
        otherwise = "goes to review" if settings.review == AUTO else "counts as unproved"
        yield f"Add a test that fails without your change, or it {otherwise}."
    if settings.review and not (gets_verdict and settings.review == AUTO):
        yield "A reviewer reads your change."
    if gets_verdict and not task.tests and ABOUT_TESTS.search(task.title):
        yield "If your tests are to fail until a later task, give `done --tests-first`."
    yield "If a test or the plan is wrong, `ask`; do not work round it."


def work(run: Run, attempt: Attempt, shell: Shell, localised: Localiser = str) -> Result:
    last = next((earlier for earlier in attempt.earlier if earlier.preset), None)
    if last and run.settings.keeps_work(attempt.crew):
        attempt.job.go_on_from(last)
    ended = _run_job(run, attempt, shell, localised, "")
    if ended.rule.uses_attempt:
        return ended._replace(detail=shell.explained(ended.detail))
    if ended.outcome is Outcome.COMPLETED and not attempt.crew.preset:
        _keep_result(attempt, ended)
    return ended


def _keep_result(attempt: Attempt, finished: Result) -> None:
    with suppress(OSError):  # It matters only if the run dies before the work is saved.
        write_whole(attempt.folder / RESULT_FILE, finished.detail.encode(errors="replace"))


def remind(run: Run, attempt: Attempt, shell: Shell, localised: Localiser) -> Result:
    return _run_job(run, attempt, shell, localised, REMINDER.format(id=attempt.task.id))


def ask(run: Run, attempt: Attempt, shell: Shell, localised: Localiser, finished: Result, question: str) -> Result:
    """For an agent that has finished. From here on, the end of its stream no longer shows that."""
    _keep_result(attempt, finished)
    return _run_job(run, attempt, shell, localised, question, is_aside=True)


def _run_job(
    run: Run, attempt: Attempt, shell: Shell, localised: Localiser, reminder: str, *, is_aside: bool = False
) -> Result:
    """It raises nothing for a job that is stopped, since that job's work is still to be saved."""
    settings = run.settings
    commands = settings.setup, settings.verify, attempt.task.check, *settings.allow
    allowed = [localised(command) for command in commands if command]
    program = localised(attempt.crew.command[0])
    try:
        enter(run, attempt, Stage.WORK)
        shell = run.workspace.with_jetpack(shell)
        return attempt.job.run(JobRequest(shell, program, attempt.brief, allowed, reminder, is_aside=is_aside))
    except Stopped:
        return Result(Outcome.STOPPED)
    except Refused:
        return Result(Outcome.OVERTAKEN)
    finally:
        run.jetpack.record_progress(attempt.task.id, attempt.record.number, **attempt.progress())
