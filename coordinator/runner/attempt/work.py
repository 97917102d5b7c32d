"""Runs an attempt's job, and reminds an agent that has ended with nothing to show."""

from collections.abc import Callable
from contextlib import suppress

from coordinator.agents.jobs import JobRequest
from coordinator.checkouts.folders import write_whole
from coordinator.processes.launcher import Stopped
from coordinator.processes.shell import Shell
from coordinator.runner.context import RESULT_FILE, Attempt, Run, enter
from coordinator.runner.model import Outcome, Result, Stage
from datalayer import Refused

REMINDER = """
You have changed no files, and have not run `jetpack done {id}`. If the task is not done, do it now. If it needs no
change, say why with `jetpack done {id} -r "..."`. If you cannot do it, use `jetpack ask` or `jetpack fail`.
"""

Localiser = Callable[[str], str]
"""Turns one of the user's commands into the form that runs where the job does."""


def write_brief(run: Run, attempt: Attempt, more: str = "", localised: Localiser = str) -> None:
    verify = run.settings.verify
    instructions = attempt.job.instructions(localised(verify) if verify else None)
    attempt.brief.write_text(attempt.claim.brief + more + instructions, "utf-8", "replace")


def work(run: Run, attempt: Attempt, shell: Shell, localised: Localiser = str) -> Result:
    last = next((earlier for earlier in attempt.earlier if earlier.preset), None)
    if last and run.settings.keeps_work(attempt.crew):
        attempt.job.go_on_from(last)
    ended = _run_job(run, attempt, shell, localised, "")
    if ended.rule.uses_attempt:
        return ended._replace(detail=shell.explained(ended.detail))
    if ended.outcome is Outcome.COMPLETED and not attempt.crew.preset:
        with suppress(OSError):  # It matters only if the run dies before the work is saved.
            write_whole(attempt.folder / RESULT_FILE, ended.detail.encode(errors="replace"))
    return ended


def remind(run: Run, attempt: Attempt, shell: Shell, localised: Localiser) -> Result:
    return _run_job(run, attempt, shell, localised, REMINDER.format(id=attempt.task.id))


def ask(run: Run, attempt: Attempt, shell: Shell, localised: Localiser, question: str) -> Result:
    return _run_job(run, attempt, shell, localised, question)


def _run_job(run: Run, attempt: Attempt, shell: Shell, localised: Localiser, reminder: str) -> Result:
    """It raises nothing for a job that is stopped, since that job's work is still to be saved."""
    settings = run.settings
    allowed = [localised(command) for command in (settings.setup, settings.verify, *settings.allow) if command]
    program = localised(attempt.crew.command[0])
    try:
        enter(run, attempt, Stage.WORK)
        return attempt.job.run(JobRequest(run.workspace.with_jetpack(shell), program, attempt.brief, allowed, reminder))
    except Stopped:
        return Result(Outcome.STOPPED)
    except Refused:
        return Result(Outcome.OVERTAKEN)
    finally:
        run.jetpack.record_progress(attempt.task.id, attempt.record.number, **attempt.progress())
