"""The part of the loop that follows attempts: it starts their steps, and takes each report to the next step."""

import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from coordinator.agents.agent_job import AgentJob
from coordinator.runner.ahead import Ahead
from coordinator.runner.attempt import conclude, steps
from coordinator.runner.attempt.begin import begin
from coordinator.runner.attempt.in_place import in_users_folder
from coordinator.runner.attempt.take_up import awaited_change, take_up
from coordinator.runner.budget import Budget, Reviews, Role
from coordinator.runner.context import Attempt, Run
from coordinator.runner.crews import Crews
from coordinator.runner.evidence import needs, review
from coordinator.runner.evidence.inspection import Inspection
from coordinator.runner.journal import Concluded, Step
from coordinator.runner.model import (
    TEXT_EDITED,
    AttemptEvent,
    Blame,
    CheckedAlone,
    Crashed,
    Flagged,
    Gathered,
    HandedIn,
    Landed,
    Move,
    Outcome,
    Reached,
    Report,
    Result,
    Saved,
    Stage,
)
from coordinator.runner.progress import Place, Progress
from coordinator.runner.queue.driver import MergeQueue
from coordinator.runner.queue.translate import Submission
from coordinator.runner.settings import AUTO, Crew, Settings
from datalayer import Claim, Refused, Task
from datalayer.model.changes import Change, Kind, text_digest
from datalayer.model.flags import flags_for
from datalayer.model.records import Usage


def seconds_since(moment: float) -> float:
    """By the wall clock, as leases are. The monotonic one stands still while a laptop sleeps."""
    return abs(time.time() - moment)


def _reviews(settings: Settings) -> Reviews:
    if not settings.reviewer:
        return Reviews.NONE
    return Reviews.SOME if settings.review == AUTO else Reviews.ALL


def _reviewer_asked(progress: Progress) -> Crew | None:
    if progress.place is Place.GATHERING and progress.need:
        return review.agent_for(progress.attempt, progress.need)
    return None


class Tracker:
    """Other threads may read it, but only the loop's thread calls the methods that change it."""

    def __init__(self, run: Run, crews: Crews, queue: MergeQueue | None, is_interrupted: Callable[[], bool]) -> None:
        self._run = run
        self._crews = crews
        self._queue = queue
        self._is_interrupted = is_interrupted
        self._under_way: dict[str, Progress] = {}
        self._spent = Usage()
        """By the attempts that have ended."""
        self._unenforceable: str | None = None
        self._expected: int | None = None
        """How many attempts the merge queue was last told of."""
        settings = run.settings
        self.budget = Budget(settings.bounds, settings.workers, _reviews(settings))
        self.ahead = Ahead(run)
        self.broken: str | None = None
        """Why the run cannot go on."""
        self.counts: Counter[str] = Counter()
        self._suspects: dict[tuple[Blame, str], Task] = {}
        """Each task that has used an attempt for what may not be its fault, as it was before that."""
        self.inspections: dict[str, Inspection] = {}
        """Those of finished plans that are under way. They spend from the same budget."""
        self.passed_over: set[int] = set()
        """The changes that this run cannot go on with, and has handed back as they were."""

    def all(self) -> list[Progress]:
        return list(self._under_way.values())

    def at(self, place: Place) -> list[Progress]:
        return [progress for progress in self.all() if progress.place is place]

    @property
    def spent(self) -> Usage:
        of_audits = [inspection.usage for inspection in self.inspections.copy().values()]
        return Usage.total([self._spent, *of_audits, *(progress.attempt.usage for progress in self.all())])

    def close_inspection(self, plan: str) -> Inspection:
        inspection = self.inspections.pop(plan)
        self._spent = Usage.total([self._spent, inspection.usage])
        self.budget.close(inspection.account, None)
        return inspection

    def bound_reached(self) -> str | None:
        reached = self._run.settings.bounds.reached(self.spent, datetime.now(UTC))
        return reached or self._why_unenforceable()

    def _why_unenforceable(self) -> str | None:
        """A job that has finished without telling what it spent may have spent any amount."""
        finished = [job for progress in self.all() for job in progress.attempt.jobs if job.has_finished]
        reasons = [self._unenforceable, *(self._run.settings.bounds.unenforceable(job.usage) for job in finished)]
        return next(filter(None, reasons), None)

    def is_winding_down(self) -> bool:
        """Whether the run is to start no more agents."""
        return bool(self._is_interrupted() or self.broken or self.bound_reached())

    def stop(self, reason: str) -> None:
        """The run starts nothing more, and ends as broken. The first reason counts."""
        self.broken = self.broken or reason

    def stop_and_refund(self, reason: str, culprit: Blame, only: Collection[str] | None = None) -> None:
        """Tasks get back the attempts that they have lost to the `culprit`: all of them, or `only` these."""
        self.stop(reason)
        suspects = [task for (blame, _), task in self._suspects.items() if blame is culprit]
        cleared = [task for task in suspects if only is None or task.id in only]
        self._run.journal.note(None, f"stops, and gives {len(cleared)} tasks their attempts back: {reason}")
        for task in cleared:
            self._run.jetpack.refund(task)

    # Starting steps

    def start(self, crew: Crew, claim: Claim, folder: Path, parents: Sequence[Change] = ()) -> None:
        run = self._run
        for earlier in self.all():
            if earlier.attempt.task.id == claim.task.id:  # It has lost its claim, and may not know yet.
                earlier.attempt.launcher.stop()
        try:
            attempt = begin(run, crew, claim, folder)._replace(parents=tuple(parents))
        except Refused:
            return
        except OSError as error:
            self.stop(f"cannot go on with {crew.name}: {error}")
            run.jetpack.hand_back(claim, "")
            return
        progress = Progress(attempt, Place.WITH_WORKER, parents=list(parents), stored=attempt.progress())
        self._under_way[attempt.name] = progress
        self._open_accounts(progress)
        if not attempt.runs_job:
            progress.place = Place.BEING_TAKEN_UP
            self._in_thread(attempt, partial(take_up, run, attempt))
        elif run.lands_with:
            self._in_thread(attempt, partial(steps.in_own_checkout, run, attempt, self.is_winding_down))
        else:
            self._in_thread(attempt, partial(in_users_folder, run, attempt))
        remark = attempt.task.pending_change or str(attempt.task.assigned_agent)
        if attempt.runs_job and attempt.record.model:
            remark += f" with {attempt.record.model}"
        if parents:
            remark += f", on top of {', '.join(parent.task for parent in parents)}"
        run.journal.note(attempt.task.id, f"{attempt.name} starts ({remark})")
        run.journal.tell(Step("started", claim.task, remark))

    def _open_accounts(self, progress: Progress) -> None:
        attempt = progress.attempt
        author = attempt.job if attempt.runs_job else None
        for job, role in ((author, Role.WORK), (attempt.reviewer, Role.REVIEW)):
            if isinstance(job, AgentJob):
                progress.accounts[job] = self.budget.open(role, progress.accounts.get(attempt.job))
                job.spend_from(progress.accounts[job])

    def _in_thread(self, attempt: Attempt, step: Callable[[], Report]) -> None:
        def carry_out() -> None:
            try:
                self._run.post(AttemptEvent(attempt.name, steps.guarded(attempt, step)))
            except Exception as error:
                self._run.post(Crashed(attempt.name, error))

        threading.Thread(target=carry_out, daemon=True).start()

    def gather_evidence(self) -> None:
        """Start the steps that changes wait for, as many at once as the run has workers."""
        run = self._run
        for progress in self.at(Place.AWAITING_EVIDENCE):
            attempt, change, need = progress.attempt, progress.change, progress.need
            assert change
            assert need
            reviewer = review.agent_for(attempt, need)
            is_resting = bool(reviewer and not self._crews.may_work(reviewer))
            # A change that this run has paid for is still reviewed as the run ends, unless that would mean waiting.
            is_left_for_next_run = reviewer and self.is_winding_down() and (is_resting or not attempt.runs_job)
            if is_resting and review.may_go_unread(run, attempt, change):
                run.journal.note(change.task, f"{change.name} goes on unread, since its reviewer cannot work")
                progress.change = change._replace(needs=tuple(it for it in change.needs if it != need))
                run.jetpack.set_needs(change, progress.change.needs)
                self._go_on(progress, is_checked=True)
            elif reviewer and reviewer.command in self._crews.logged_out:
                why = self._crews.logged_out[reviewer.command]
                self._conclude(progress, review.without_verdict(run, reviewer, change, why))
            elif attempt.launcher.stopped or is_left_for_next_run:
                self._conclude(progress, Result(Outcome.STOPPED))
            elif not is_resting and len(self.at(Place.GATHERING)) < run.settings.workers:
                progress.place = Place.GATHERING
                self._in_thread(attempt, partial(needs.GATHERERS[need.kind], run, attempt, change, need))

    def tell_queue_what_to_expect(self) -> None:
        if self._queue and self._expected != len(self._under_way):
            self._expected = len(self._under_way)
            self._queue.expect(self._expected)

    def keep_leases(self, renew_every: float) -> None:
        jetpack = self._run.jetpack
        for progress in self.all():
            attempt = progress.attempt
            # The session and the cost must outlive a crash.
            latest = attempt.progress()
            if latest != progress.stored:
                jetpack.record_progress(attempt.task.id, attempt.record.number, **latest)
                progress.stored = latest
            if ended_by := jetpack.ended_by(attempt.claim):
                is_own_doing = ended_by == attempt.task.assigned_agent
                attempt.launcher.stop(attempt.job.grace_seconds if is_own_doing else 0)
            elif seconds_since(progress.renewed) >= renew_every:
                progress.renewed = time.time()
                try:
                    jetpack.renew(attempt.claim)
                except Refused:
                    attempt.launcher.stop()

    # Taking reports

    def note(self, name: str, report: Report) -> None:
        progress = self._under_way[name]
        match report:
            case Reached(stage):
                progress.stage = stage
            case Saved(change, ignored):
                progress.change = change
                progress.ignored = ignored
            case Flagged(flags):
                self._run.jetpack.flag(progress.attempt.task.id, flags, progress.change)
            case HandedIn(change):
                self._note_job(progress, Result(Outcome.COMPLETED))
                progress.change = change
                self._go_on(progress, is_checked=False)
            case CheckedAlone(change):
                progress.change = change
                self._go_on(progress, is_checked=True)
            case Gathered():
                if reviewer := _reviewer_asked(progress):
                    self._crews.note_job(reviewer, Result(Outcome.COMPLETED))
                self._go_on(progress, is_checked=True)
            case Landed(change):
                progress.change = change
                self._conclude(progress, conclude.after_landing(self._run, report))
            case Result():
                self._note_result(progress, report)

    def forget(self, name: str) -> None:
        """Its folder stays, so the next run hands its task back."""
        if name in self._under_way:
            self._remove(self._under_way[name])

    def _remove(self, progress: Progress) -> None:
        del self._under_way[progress.attempt.name]
        for job, account in progress.accounts.items():
            self.budget.close(account, job.session().get("session"))

    def _note_job(self, progress: Progress, result: Result) -> None:
        if progress.place is not Place.WITH_WORKER:
            return
        attempt = progress.attempt
        self._crews.note_job(attempt.crew, result)
        why = "the agent was refused this. --allow grants a command"
        progress.flags = flags_for("tools_refused", why, attempt.job.refused)
        self._run.jetpack.flag(attempt.task.id, progress.flags)

    def _note_result(self, progress: Progress, result: Result) -> None:
        reviewer = _reviewer_asked(progress)
        if reviewer and result.rule.blames is Blame.CREW:
            self._crews.note_job(reviewer, result)
            progress.place = Place.AWAITING_EVIDENCE
        elif result.outcome is Outcome.REFUSED:
            self._conclude(progress, self._judge_refusal(progress.attempt, result))
        else:
            self._conclude(progress, result)

    def _judge_refusal(self, attempt: Attempt, refusal: Result) -> Result:
        command = attempt.crew.command
        working = [it.attempt for it in self.at(Place.WITH_WORKER) if it.attempt.job.activity]
        others_work = any(other is not attempt and other.crew.command == command for other in working)
        return self._crews.refusals[command].judge(attempt.task.id, refusal, others_work=others_work)

    def _go_on(self, progress: Progress, *, is_checked: bool) -> None:
        """A change is checked by itself before anyone is asked to look at it, and then joins the merge queue."""
        run = self._run
        attempt, change = progress.attempt, progress.change
        assert change
        assert self._queue
        evidence = run.jetpack.evidence(change)
        progress.need = needs.first_unmet(change, evidence)
        progress.place = Place.AWAITING_EVIDENCE if progress.need and is_checked else Place.IN_QUEUE
        progress.stage = Stage.CHECK if progress.place is Place.IN_QUEUE else Stage.REVIEW
        try:
            task = run.jetpack.record_attempt(attempt.claim, phase=progress.stage)
        except Refused:
            self._conclude(progress, Result(Outcome.OVERTAKEN))
            return
        if change.kind is Kind.WORK and change.answers != text_digest(task):
            self._conclude(progress, TEXT_EDITED)
            return
        run.journal.note(task.id, f"{change.name} waits for its {progress.stage}")
        if progress.place is Place.IN_QUEUE:
            self._queue.submit(Submission(attempt, change, evidence, lands=not progress.need))
            self._expected = None

    def _conclude(self, progress: Progress, result: Result) -> None:
        run = self._run
        attempt, change = progress.attempt, progress.change
        self._unenforceable = self._why_unenforceable()
        self._remove(progress)
        self._spent = Usage.total([self._spent, attempt.usage])
        if result.outcome is Outcome.STOPPED:
            result = progress.called_back or result
        reported = result
        ignored = progress.ignored if progress.place is Place.IN_QUEUE else ()
        result = conclude.settled(run, attempt, result, change, ignored)
        result, task = conclude.conclude(run, attempt, result, change)
        shutil.rmtree(attempt.folder, ignore_errors=True)
        # A job that releases its own task asks for a pause, as one that exits with 75 does.
        is_released = result.rule.move is Move.NONE and task.status == "ready" and task.note == attempt.task.note
        self._note_job(progress, Result(Outcome.POSTPONED) if is_released else reported)
        self._count(attempt, result, task)
        self._pass_over(result, task)
        if reported.rule.stops_run or result.rule.stops_run:
            self.stop(reported.detail)
        self._tell_of_end(progress, result, task)

    def _tell_of_end(self, progress: Progress, result: Result, task: Task) -> None:
        run = self._run
        attempt, change = progress.attempt, progress.change
        flags = [*(run.jetpack.flags_of(change) if change else ()), *progress.flags]
        changed_nothing = bool(result.rule.move is Move.COMPLETE and change and not change.has_files)
        kept = conclude.kept_branch(result, change)
        run.journal.note(task.id, f"{attempt.name} ends as {result.outcome}, and the task is {task.status}")
        judged = run.jetpack.judged(task.id) if change else None
        run.journal.tell(Concluded(task, result, attempt.log, flags, attempt.usage, kept, changed_nothing, judged))

    def _count(self, attempt: Attempt, result: Result, task: Task) -> None:
        rule = result.rule
        if rule.move is Move.COMPLETE:
            self.counts["completed"] += 1
        elif rule.uses_attempt or (rule.move is Move.NONE and task.attempts > attempt.task.attempts):
            self.counts["failed"] += 1
            if attempt.parents:
                self.ahead.note_charge(attempt.task, attempt.parents)
        self._crews.note_attempt(attempt.crew, attempt.task, result)
        if rule.uses_attempt and rule.blames is Blame.TASK:
            self._suspects = {key: before for key, before in self._suspects.items() if key[1] != task.id}
        elif rule.uses_attempt:
            self._suspects.setdefault((rule.blames, task.id), attempt.task)

    def _pass_over(self, result: Result, task: Task) -> None:
        """Or the run would take a change up again and again that it has just handed back as it was."""
        if result.rule.move is Move.RETRY and task.pending_change and result.outcome is not Outcome.BEHIND:
            waiting = awaited_change(task, self._run.jetpack.changes(task.id))
            if waiting:
                self.passed_over.add(waiting.id)
