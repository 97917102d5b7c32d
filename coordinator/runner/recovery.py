"""Takes back the attempts of runs that have died, after storing what those had not: their cost and their work."""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from coordinator.agents.tally import Tally
from coordinator.checkouts.job_checkout import JobCheckout, with_work
from coordinator.checkouts.workspace import DeadAttempt
from coordinator.git.repository import GitError
from coordinator.runner import landings
from coordinator.runner.attempt import capture
from coordinator.runner.attempt.capture import INTERRUPTED, JobEnd, Site
from coordinator.runner.context import RESULT_FILE, REVIEW_FOLDER, Run
from coordinator.runner.journal import Step
from coordinator.runner.model import Outcome, Result
from datalayer import NotFound, Refused
from datalayer.model.records import Attempt, Usage, attempt_name

TIME_TO_WAKE = timedelta(seconds=5)


def recover(run: Run) -> None:
    run.workspace.recover(partial(_hand_back, run), partial(_clear, run))


def let_others_wake(run: Run) -> None:
    """The runs that `recover` has left are alive, and may have slept past their leases. Each gets a moment to renew
    them, so that the first run to wake does not take the tasks of the rest."""
    for proof in run.workspace.claims_of_others():
        with suppress(Refused, NotFound):
            if not run.jetpack.data.tasks.get(proof.task_id).held:
                run.jetpack.renew(proof, min(TIME_TO_WAKE, run.settings.lease))


def _hand_back(run: Run, dead: DeadAttempt) -> None:
    """Raises `Refused` if the attempt's claim has ended."""
    jetpack = run.jetpack
    task_id = dead.proof.task_id
    why = _name_kept_files(run, task_id, dead.kept) if dead.kept else ""
    tally = Tally.recover(dead.folder)
    attempts = jetpack.attempts(task_id)
    for attempt in attempts:
        if attempt_name(task_id, attempt.started_at) == dead.folder.name:
            _store_usage(run, attempt, attempts[attempt.number :], tally, Tally.recover(dead.folder / REVIEW_FOLDER))
            if run.lands_with:
                with suppress(GitError, OSError):  # Clearing the checkout meets the same fault, and deals with it.
                    _save_work(run, dead, tally)
                    landings.reconcile(run, task_id)
            jetpack.record_progress(task_id, attempt.number, ending=attempt.ending or Outcome.STOPPED)
    task = jetpack.hand_back(dead.proof, why)
    run.journal.note(task_id, f"the run that had {dead.folder.name} has died, so the task is handed back")
    run.journal.tell(Step("recovered", task, "its runner died"))


def _name_kept_files(run: Run, task_id: str, folder: Path) -> str:
    capture.flag_kept_work(run.jetpack, task_id, folder)
    run.journal.warn(f"the run that had {task_id} died. Its job's files are in {folder}")
    return f"Its runner died. Its files are in {folder}"


def _store_usage(run: Run, attempt: Attempt, later: list[Attempt], job: Tally | None, reviewer: Tally | None) -> None:
    # A later attempt in the same session has counted all of it.
    if job and job.session and any(it.session == job.session for it in later):
        return
    if job or reviewer:
        fields = Usage.total(tally.usage for tally in (job, reviewer) if tally)._asdict()
        if job:
            fields |= job.session_fields()
        run.jetpack.record_progress(attempt.task_id, attempt.number, **fields)


def _save_work(run: Run, dead: DeadAttempt, tally: Tally | None) -> None:
    checkout = next((it for it, left in with_work(run.landing.source) if left.attempt == dead.folder.name), None)
    is_ours = checkout and checkout.acquire(0)
    if not (checkout and is_ours):
        return
    try:
        handover = checkout.handover()
        if handover and handover.attempt == dead.folder.name:
            site = Site(run.jetpack, checkout, handover, run.screen(), dead.proof)
            capture.capture(site, _job_end(dead.folder, tally))
    finally:
        checkout.release()


def _job_end(folder: Path, tally: Tally | None) -> JobEnd:
    if (folder / RESULT_FILE).exists():
        return JobEnd(Result(Outcome.COMPLETED, (folder / RESULT_FILE).read_text("utf-8")), by_agent=bool(tally))
    if tally and tally.final_reply:
        return JobEnd(Result(Outcome.COMPLETED, tally.final_reply), by_agent=True)
    return INTERRUPTED


def _clear(run: Run, folder: Path) -> bool:
    """Save the work in a dead run's checkout, and remove it. False if that must wait."""
    if not run.lands_with:
        return False
    if not folder.is_absolute():
        return True  # The run died as it wrote the folder's name, so before it made the folder.
    checkout = JobCheckout(run.landing.source, str(folder))
    is_ours = checkout.acquire(0)
    if not is_ours:
        return True  # A live attempt has it, which it takes only once any work in it is saved.
    try:
        why = capture.clear(run.jetpack, checkout, run.screen())
        if why:
            run.journal.warn(why)
    except (GitError, OSError):
        return False
    finally:
        checkout.release()
    return True
