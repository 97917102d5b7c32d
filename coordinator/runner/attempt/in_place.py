"""An attempt without `--worktrees`. The job and the check run where the run was started, and there is no change."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coordinator.checkouts import confinement
from coordinator.processes.shell import Shell
from coordinator.runner.attempt.work import work, write_brief
from coordinator.runner.context import Attempt, Run, enter
from coordinator.runner.evidence import own_check
from coordinator.runner.evidence.check import failure_of
from coordinator.runner.model import TEXT_EDITED, Outcome, Result, Stage
from coordinator.runner.reading import reading_store
from coordinator.runner.settings import PROJECT_FILE
from coordinator.sandbox.enclosure import Enclosure
from coordinator.sandbox.policy import Access
from datalayer import Task
from datalayer.model.changes import text_digest


def in_users_folder(run: Run, attempt: Attempt) -> Result:
    with attempt.open_log() as log, run.workspace.slot() as slot, _enclosure(run, attempt) as enclosure:
        variables = run.environment | attempt.variables | {"JETPACK_SLOT": str(slot)}
        shell = Shell(attempt.launcher, Path.cwd(), variables, log, enclosure)
        write_brief(run, attempt)
        ended = work(run, attempt, shell)
        if ended.outcome is not Outcome.COMPLETED:
            return ended
        task = enter(run, attempt, Stage.CHECK)
        if not _was_edited(run, attempt, task):
            failed = _check_in_place(run, task, shell)
            if failed:
                return failed
            task = run.jetpack.data.tasks.get(task.id)
        if _was_edited(run, attempt, task):
            return TEXT_EDITED
        # What the job said with its own `done` is a better result than the end of its output.
        return Result(Outcome.COMPLETED, task.result or ended.detail)


def _check_in_place(run: Run, task: Task, shell: Shell) -> Result | None:
    due = run.jetpack.checks_due(task.id)
    verify = run.settings.verify
    # There is no branch to keep the tests from. They stay in the folder, where the next task has to pass them.
    if task.tests == "first" and run.jetpack.has_heir_left(task.id):
        verify = None
    if not (verify or due):
        return None
    with reading_store(run) as connected:
        shell = connected(shell)
        failure = failure_of(shell.run("verify", verify)) if verify else None
        if failure:
            return Result(Outcome.FAILED_AT_ONCE if failure.at_once else Outcome.FAILED, failure.text)
        for item in due:
            text = shell.run("check", str(item.check)).failure
            if text:
                return Result(Outcome.FAILED, own_check.failure_for(item, task, text))
    return None


@contextmanager
def _enclosure(run: Run, attempt: Attempt) -> Iterator[Enclosure | None]:
    """A job may change the user's files, but none that git or jetpack would later take commands from."""
    if not run.sandbox:
        yield None
        return
    top = run.sandbox.project.top
    try:
        enclosure = run.sandbox.enclose(attempt.folder, [top], is_check=False)
        yield enclosure._replace(policy=enclosure.policy.limiting(Access.READ, [top / ".git", top / PROJECT_FILE]))
    finally:
        confinement.discard(attempt.folder)


def _was_edited(run: Run, attempt: Attempt, now: Task) -> bool:
    return text_digest(now) != text_digest(attempt.claim.task) and run.jetpack.was_edited(attempt.record)
