"""The part of the loop that claims: tasks for idle workers, and changes that wait for a run."""

import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

from coordinator.runner import policy
from coordinator.runner.attempt import take_up
from coordinator.runner.context import Run
from coordinator.runner.crews import Crews
from coordinator.runner.journal import Step
from coordinator.runner.model import Blame
from coordinator.runner.progress import Place
from coordinator.runner.settings import Crew
from coordinator.runner.tracker import Tracker
from datalayer import Claim, Task
from datalayer.model import validation
from datalayer.model.changes import Change

MOST_TAKEN_UP_AT_ONCE = 4


class Claimer:
    def __init__(self, run: Run, crews: Crews, attempts: Tracker, is_interrupted: Callable[[], bool]) -> None:
        self._run = run
        self._crews = crews
        self._attempts = attempts
        self._is_interrupted = is_interrupted
        self.has_more_to_take_up = False
        self._opened: dict[str, Path] = {}
        """By token, the folders of the claims that are being made."""
        self._merge: str | None = None
        """The last task that it has started for a merge."""

    def employ(self, crew: Crew) -> None:
        run = self._run
        if self._attempts.is_winding_down() or (run.lands_with and run.repository.is_away):
            return
        breaker = self._crews.breakers[crew.name]
        might_trip = policy.trips(breaker, has_more_to_try=False)  # This much is known without reading the store.
        if might_trip and policy.trips(breaker, has_more_to_try=bool(self._upcoming(crew))):
            self._trip(crew)
            return
        busy = {progress.attempt.task.assigned_agent for progress in self._attempts.at(Place.WITH_WORKER)}
        for worker in crew.workers:
            if worker in busy or self._attempts.broken or not self._crews.may_work(crew):
                continue
            if self._is_merging() or not self._attempts.budget.admits_job():
                return
            try:
                has_started = self._start_job(crew, worker)
            except OSError as error:
                self._attempts.stop(f"cannot go on with {crew.name}: {error}")
                return
            if not has_started:
                return

    def _start_job(self, crew: Crew, worker: str) -> bool:
        """Returns whether there was a task for the worker."""
        run = self._run
        claim = run.jetpack.claim_for_job(run.settings.terms(crew)._replace(agent=worker), self._keep_proof)
        parents: list[Change] = []
        if not claim:
            found = self._attempts.ahead.claim(crew, worker, self._attempts.all(), self._keep_proof)
            if not found:
                return False
            claim, parents = found
        if run.lands_with and run.jetpack.merge_of(claim.task.id):
            self._merge = claim.task.id
        self._attempts.start(crew, claim, self._folder_of(claim), parents)
        return True

    def _keep_proof(self, claim: Claim) -> None:
        self._opened[claim.token] = self._run.workspace.open_attempt(claim)

    def _folder_of(self, claim: Claim) -> Path:
        """It removes the folders of claims that were rolled back."""
        folder = self._opened[claim.token]
        for other in set(self._opened.values()) - {folder}:
            shutil.rmtree(other, ignore_errors=True)
        self._opened.clear()
        return folder

    def _is_merging(self) -> bool:
        """Work that started while an agent brings the base in would be made for the old code."""
        return any(progress.attempt.task.id == self._merge for progress in self._attempts.all())

    def _upcoming(self, crew: Crew) -> Task | None:
        return self._run.jetpack.peek(crew.workers[0], **self._run.settings.asking(crew))

    def _trip(self, crew: Crew) -> None:
        if any(progress.attempt.crew is crew for progress in self._attempts.all()):
            return  # One of those may yet succeed.
        streak = self._crews.breakers[crew.name].streak
        reason = (
            f"{crew.name} failed at once on {len(streak)} tasks in a row, so the run stopped and their attempts were "
            f"given back. Try its command by hand. The last time: {self._crews.last_failures[crew.name][:500]}"
        )
        self._attempts.stop_and_refund(reason, Blame.CREW, only=streak)

    def take_up_changes(self) -> None:
        run = self._run
        self.has_more_to_take_up = False
        if not run.lands_with or self._is_interrupted() or self._attempts.broken or run.repository.is_away:
            return
        for task in run.jetpack.make_way():
            run.journal.note(task.id, "its change holds files that a task before it needs, so it goes back")
            run.journal.tell(Step("sent back", task))
        for task in run.jetpack.waiting_for_run():
            if len(self._attempts.at(Place.BEING_TAKEN_UP)) >= MOST_TAKEN_UP_AT_ONCE:
                self.has_more_to_take_up = True
                return
            crew = self._crew_for_change(task)
            if not crew:
                continue
            try:
                claim = run.jetpack.claim_pending_change(task.id, run.settings.terms(crew), self._keep_proof)
            except OSError as error:
                self._attempts.stop(f"cannot go on with {crew.name}: {error}")
                return
            if claim:
                self._attempts.start(crew, claim, self._folder_of(claim))

    def _crew_for_change(self, task: Task) -> Crew | None:
        """None if the task's change is not for this run."""
        run = self._run
        crew = next((crew for crew in run.settings.crews if crew.lane == task.lane), None)
        is_in_other_plan = run.settings.plan and validation.item_id(run.settings.plan) != validation.root_of(task.id)
        if not crew or is_in_other_plan:
            return None
        change = take_up.awaited_change(task, run.jetpack.changes(task.id))
        if change and change.id in self._attempts.passed_over:
            return None
        if change and change.branch != run.repository.branch:
            run.journal.warn(
                f"the change of {task.id} is for {change.branch}, so it waits for a run with --branch "
                f"{shlex.quote(change.branch)}. To have it done again here: jetpack reject {task.id} -r WHY"
            )
            return None
        return crew
