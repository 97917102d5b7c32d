"""Takes back an attempt whose runner has died, after storing what that runner had not: its cost and its work."""

from contextlib import suppress
from pathlib import Path

from coordinator.agents.tally import Tally
from coordinator.checkouts.job_checkout import UNFINISHED, JobCheckout
from coordinator.git.repository import GitError
from coordinator.runner.earlier_work import branch_of, has_begun
from coordinator.runner.landing import Landing
from coordinator.runner.production import RESULT_FILE
from coordinator.runner.reviewer import REVIEW_FOLDER
from coordinator.service.operations import Service
from datalayer import Proof, Refused, Task
from datalayer.model.records import Attempt, Usage, attempt_name


class Recovery:
    def __init__(self, jetpack: Service, landing: Landing | None) -> None:
        self._jetpack, self._landing = jetpack, landing

    def hand_back(self, proof: Proof, folder: Path, why: str) -> Task:
        """`folder` is the attempt's. Raises `Refused` if its claim has ended."""
        attempts = self._jetpack.attempts(proof.task_id)
        for attempt in (it for it in attempts if attempt_name(it.task_id, it.started_at) == folder.name):
            tally = Tally.recover(folder)
            # A later attempt in the same session has counted all of it.
            if not (tally and tally.session and any(it.session == tally.session for it in attempts[attempt.number :])):
                self._store_usage(attempt, tally, Tally.recover(folder / REVIEW_FOLDER))
            with suppress(GitError, OSError):  # Clearing the checkout meets the same fault, and deals with it.
                self._save_work(proof, attempt, folder, tally.final_reply if tally else None)
        return self._jetpack.hand_back(proof, why)

    def _store_usage(self, attempt: Attempt, job: Tally | None, reviewer: Tally | None) -> None:
        if job or reviewer:
            usage = Usage.total(it.usage for it in (job, reviewer) if it)
            fields = usage._asdict() | (job.session_fields() if job else {})
            self._jetpack.record_progress(attempt.task_id, attempt.number, **fields)

    def _save_work(self, proof: Proof, attempt: Attempt, folder: Path, reply: str | None) -> None:
        """Finished work is handed in, so that its job need not run again."""
        if not (self._landing and (checkout := JobCheckout(self._landing.source, attempt.task_id)).acquire(0)):
            return
        try:
            if not (handover := checkout.handover()) or handover.attempt != folder.name:
                if not has_begun(attempt):
                    self._landing.source.repository.set_branch(branch_of(attempt), None)
                return
            screen, result = self._landing.screen, None
            said_done = bool(self._jetpack.data.tasks.get(attempt.task_id).result)
            # An agent's reply does not show that it has done anything, so its change or its `jetpack done` must.
            if (folder / RESULT_FILE).exists() or (reply and (said_done or checkout.has_changed(handover, screen))):
                result = self._result(proof, attempt, folder, reply)
            saved = checkout.save(handover, screen, result or UNFINISHED)
        finally:
            checkout.release()
        self._jetpack.flag(attempt.task_id, saved.flags)
        if result and (saved.changed or said_done) and not saved.marked:
            self._jetpack.record_attempt(proof, phase="check", commit=saved.commit.id)

    def _result(self, proof: Proof, attempt: Attempt, folder: Path, reply: str | None) -> str | None:
        """None if the job has ended its own claim, as by asking, or the task has changed since."""
        try:
            task = self._jetpack.record_attempt(proof, phase="capture")
        except Refused:
            return None
        if self._jetpack.outdated(attempt):
            return None
        return task.result or reply or (folder / RESULT_FILE).read_text("utf-8")
