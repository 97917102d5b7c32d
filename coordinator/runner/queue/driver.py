"""Merges, checks and lands as `state` tells it to, in a thread of its own. Each running check has one more."""

import queue
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from coordinator.git import commits, incoming, trees
from coordinator.git.commits import Commit
from coordinator.git.repository import GaveUp, GitError
from coordinator.processes.launcher import Launcher, Stopped
from coordinator.runner import landings
from coordinator.runner.context import Run
from coordinator.runner.evidence import check, needs
from coordinator.runner.model import (
    TEXT_EDITED,
    AttemptEvent,
    Blame,
    Flagged,
    Landed,
    Outcome,
    QueueBroke,
    Report,
    Result,
)
from coordinator.runner.queue import model
from coordinator.runner.queue.examiner import Examiner, News
from coordinator.runner.queue.model import Action, Check, Entry, Event, Fate, Hold, Question
from coordinator.runner.queue.state import step
from coordinator.runner.queue.translate import STOPPED, Submission, entry_of, report_of, settings_of
from coordinator.runner.queue.turns import Turns
from datalayer import Refused
from datalayer.errors import Outdated
from datalayer.model.changes import Change, Kind, NeedKind, is_met, own_check_of
from datalayer.model.flags import Flag

LOOK_SECONDS = 0.5
GIT_FAULTS_TO_BEAR = 3
MOST_UNRECORDED = 64
FLAKY = Flag("flaky", "the check failed, and passed when it ran again")


class CheckBroke(NamedTuple):
    launcher: Launcher
    error: Exception


Message = Submission | CheckBroke | News | Event


class RunningCheck(NamedTuple):
    launcher: Launcher
    thread: threading.Thread


class MergeQueue:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._repository = run.repository
        self._turns = Turns(run.jetpack, run.repository.branch, run.workspace.has_attempt)
        tip = run.repository.tip()
        self._state = model.State(settings_of(run), base=tip, tip=tip)
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._news: list[Event] = []
        """What the state has yet to be told."""
        self._submissions: dict[str, Submission] = {}
        self._commits: dict[str, Commit] = {}
        self._checks: dict[int, RunningCheck] = {}
        self._examiner = Examiner(run, self._inbox.put)
        self._just_landed: deque[Change] = deque(maxlen=MOST_UNRECORDED)
        """The loop may not have recorded these yet."""
        self._halt = run.new_launcher()
        """It runs nothing, so it is stopped only when the whole run is."""
        self._longest_check = 0.0
        self._git_faults = 0
        """Since a change last left the queue."""
        self._is_closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, submission: Submission) -> None:
        """The loop is told what becomes of it. Stopping the attempt's launcher takes the change back."""
        self._inbox.put(submission)

    def expect(self, attempts: int) -> None:
        self._inbox.put(model.Expecting(attempts))

    def close(self) -> None:
        """Returns once every check has ended."""
        self._is_closing = True
        self._inbox.put(model.Closed())
        self._thread.join()

    def _serve(self) -> None:
        try:
            while not self._state.is_closed:
                self._look_bearing_faults()
        except Exception as error:  # Whatever it is, the waiting changes are stored, and the run can say why it stops.
            self._run.post(QueueBroke(str(error) or type(error).__name__, Blame.MACHINE))
        self._wind_up()

    def _wind_up(self) -> None:
        """The loop waits to hear of each change, even if an error has cut a step short."""
        self._stop_checks()
        for name in list(self._submissions):
            self._report(name, STOPPED)
        while not (self._is_closing and self._inbox.empty()):
            message = self._inbox.get()
            if isinstance(message, Submission):
                self._run.post(AttemptEvent(message.attempt.name, STOPPED))
        for running in self._checks.values():
            running.thread.join()
        self._examiner.join()

    def _stop_checks(self) -> None:
        for running in self._checks.values():
            running.launcher.stop()

    def _look_bearing_faults(self) -> None:
        try:
            self._read_inbox()
            self._look()
        except GaveUp:
            for name in list(self._submissions):
                self._news.append(self._withdraw(name, STOPPED))
        except GitError as error:
            self._git_faults += 1
            if self._git_faults > GIT_FAULTS_TO_BEAR:
                raise
            self._run.journal.note(None, f"the merge queue starts afresh, since {error}")
            self._stop_checks()  # The same fault may break each of them, and is to count once.
            self._news.append(model.Restarted())

    def _read_inbox(self) -> None:
        """It waits a little for one message, and then takes those that are there already."""
        with suppress(queue.Empty):
            self._receive(self._inbox.get(timeout=LOOK_SECONDS))
            for _ in range(self._inbox.qsize()):
                self._receive(self._inbox.get_nowait())

    def _receive(self, message: Message) -> None:
        match message:
            case Submission(attempt):
                self._submissions[attempt.name] = message
                self._news.append(model.Submitted(entry_of(message, self._unlanded_parents(message.change))))
            case CheckBroke(launcher, error):
                if not launcher.stopped:
                    raise error
            case News():
                if self._examiner.counts(message):
                    self._note_examination(message)
            case model.CheckEnded(check_id):
                del self._checks[check_id]
                self._news.append(message)
            case _:
                self._news.append(message)

    def _unlanded_parents(self, change: Change) -> frozenset[str]:
        ids = set(change.parents) - {landed.id for landed in self._just_landed}
        parents = self._run.jetpack.changes_by_id(ids) if ids else []
        return frozenset(parent.task for parent in parents if not parent.landed_at)

    def _note_examination(self, news: News) -> None:
        name, _, ended = news
        if ended is None:
            self._news.append(model.Doubted(name))
            return
        self._examiner.stop(name)
        if isinstance(ended, Stopped | Result):
            self._news.append(self._withdraw(name, ended if isinstance(ended, Result) else STOPPED))
        elif isinstance(ended, Exception):
            self._news.append(model.Held(name, Hold.TO_EXAMINE))
            raise ended
        else:
            evidence = self._run.jetpack.evidence(ended)
            self._submissions[name] = self._submissions[name]._replace(change=ended, evidence=evidence, ending=())
            if needs.first_unmet(ended, evidence):
                self._news.append(model.Doubted(name))
            self._news.append(model.Held(name, Hold.NONE))

    def _look(self) -> None:
        if self._halt.stopped:
            self._step(model.Closed())
            return
        for name, submission in list(self._submissions.items()):
            if submission.attempt.launcher.stopped:
                self._news.append(self._withdraw(name, STOPPED))
        tip = self._repository.tip() if self._submissions else self._state.tip
        question = self._step(model.TipSeen(tip))
        while question:
            question = self._step(self._answer(question))
        self._examiner.note_checks(self._state.entries)
        if not (self._submissions or self._state.is_closed) and self._inbox.empty():
            with suppress(GitError, OSError):
                self._repository.tidy()

    def _step(self, event: Event) -> Question | None:
        self._state, actions = step(self._state, *self._news, event)
        self._news.clear()
        for action in actions:
            if isinstance(action, Question):
                return action
            self._perform(action)
        return None

    # Actions. These raise no `GitError`, so an error in one ends the queue

    def _perform(self, action: Action) -> None:
        match action:
            case model.StartCheck(started):
                self._start(started)
            case model.StopCheck(check_id):
                self._run.journal.note(None, f"check {check_id} is stopped, since its answer no longer counts")
                if running := self._checks.get(check_id):
                    running.launcher.stop()
            case model.Examine(entry):
                submission = self._submissions[entry.name]
                self._examiner.start(entry, submission.attempt, submission.change, submission.ending)
            case model.Conclude(entry, fate):
                self._conclude(entry, fate)
            case model.WarnOfBase(failure):
                self._repository.warn(
                    f"{self._repository.branch} fails the check in a clean checkout, before any change. If the plan "
                    f"is not meant to mend that, commit what the check needs, or make it with --setup. {failure.text}"
                )
            case model.WarnOfTurns():
                self._repository.warn(
                    "checks fail together and pass alone, so they take turns from here on. "
                    "JETPACK_SLOT can give each its own port"
                )
            case model.BlameBase(failure, tasks):
                reason = (
                    f"the check fails on the untouched base, and {tasks} tasks failed it in the same way, so the run "
                    f"stopped. Their attempts were given back, and their work waits for the next run. {failure.text}"
                )
                self._run.post(QueueBroke(reason, Blame.BASE))

    def _start(self, started: Check) -> None:
        covered = [(self._submissions[name].attempt, self._submissions[name].change) for name in started.names]
        tasks = ", ".join(change.task for _, change in covered) or "the base"
        self._run.journal.note(None, f"check {started.id} starts on {started.commit[:12]}, for {tasks}")
        launcher = self._run.new_launcher()

        def run_check() -> None:
            start = time.monotonic()
            try:
                failure = check.gather(
                    self._run, started.commit, covered, launcher, started.patience, alone=started.is_exclusive
                )
            except Exception as error:
                self._inbox.put(CheckBroke(launcher, error))
                self._inbox.put(model.CheckEnded(started.id, was_cut_off=True))
            else:
                self._longest_check = max(self._longest_check, time.monotonic() - start)
                self._run.journal.note(None, f"check {started.id} {'fails' if failure else 'passes'}")
                self._inbox.put(model.CheckEnded(started.id, failure))

        thread = threading.Thread(target=run_check, daemon=True)
        thread.start()
        self._checks[started.id] = RunningCheck(launcher, thread)

    def _conclude(self, entry: Entry, fate: Fate) -> None:
        change = self._submissions[entry.name].change
        if entry.is_flaky and fate in (Fate.LANDED, Fate.PASSED):
            self._run.post(AttemptEvent(entry.name, Flagged((FLAKY,))))
        self._report(entry.name, report_of(entry, fate, change))

    def _withdraw(self, name: str, report: Report) -> model.Withdrawn:
        self._report(name, report)
        return model.Withdrawn(name)

    def _report(self, name: str, report: Report) -> None:
        self._git_faults = 0
        self._commits.pop(name, None)
        self._examiner.stop(name)
        del self._submissions[name]
        self._run.post(AttemptEvent(name, report))
        if isinstance(report, Landed):
            self._just_landed.append(report.change)
            landings.drop_branches(self._run, report.change)

    # Questions

    def _answer(self, question: Question) -> Event:
        match question:
            case model.Merge(name, onto):
                return self._merge(name, onto)
            case model.Land(tip, entries):
                return self._land(tip, entries)
            case model.AskForTurn(names):
                if not self._turns.is_ours(names, self._longest_check):
                    return model.Turn(False, self._state.tip)
                if self._run.settings.remote:
                    self._repository.refresh()
                    return model.Turn(True, self._repository.tip())
                return model.Turn(True, self._state.tip)

    def _merge(self, name: str, onto: str) -> Event:
        repository = self._repository
        _, change, evidence, *_ = self._submissions[name]
        commit = onto
        if change.has_files:
            if name not in self._commits:
                self._commits[name] = commits.read(repository, str(change.commit))
            work = self._commits[name]
            tree, conflicts = commits.apply(repository, work, onto)
            if conflicts:
                paths = tuple(map(trees.without_side, conflicts))
                return self._withdraw_if_landed(name) or model.Merged(name, onto, onto, paths)
            text = f"{work.message.rstrip()}\n{commits.ATTEMPT}{change.name}\n"
            commit = incoming.land(repository, work, onto, tree, text)
        checks = [need for need in change.needs if need.kind is NeedKind.CHECK]
        has_passed = bool(evidence) and all(is_met(need, evidence, repository.tree_of(commit)) for need in checks)
        return model.Merged(name, onto, commit, has_passed=has_passed)

    def _withdraw_if_landed(self, name: str) -> Event | None:
        """A push may arrive after it was given up, and a run that was suspended may wake and land the same change."""
        change = self._submissions[name].change
        if not change.has_files or change.base == self._state.tip:
            return None
        commit = commits.find_landed(self._repository, change)
        return self._withdraw(name, Landed(change, commit)) if commit else None

    def _land(self, tip: str, entries: Sequence[Entry]) -> Event:
        repository = self._repository
        held = self._hold_for_own_checks(entries)
        if held:
            return held
        for entry in entries:
            attempt, change, *_ = self._submissions[entry.name]
            landed = self._withdraw_if_landed(entry.name)
            if landed:
                return landed
            checked_tree = entry.passed_as and repository.tree_of(entry.passed_as)
            try:
                self._run.jetpack.begin_landing(attempt.claim, change, repository.branch, checked_tree)
            except Outdated:
                return self._withdraw(entry.name, TEXT_EDITED)
            except Refused as refusal:
                return self._withdraw(entry.name, Result(Outcome.FAILED, str(refusal)))
        new = entries[-1].commit
        has_moved = new == tip or repository.advance(tip, new)
        if not has_moved:
            return model.TipSeen(repository.tip())
        return model.Moved(tuple(entry.name for entry in entries))

    def _hold_for_own_checks(self, entries: Sequence[Entry]) -> model.Held | None:
        """Only now is it known which task is the last of its group. A task's check may have been edited, too."""
        done = {change.task for change in self._just_landed}
        for entry in entries:
            submission = self._submissions[entry.name]
            if submission.change.kind is not Kind.WORK:
                continue
            due = self._run.jetpack.checks_due(entry.task, done)
            tree = self._repository.tree_of(entry.commit) if due else None
            if unmet := [item for item in due if not is_met(own_check_of(item), submission.evidence, tree)]:
                self._submissions[entry.name] = submission._replace(ending=[it for it in unmet if it.id != entry.task])
                return model.Held(entry.name, Hold.TO_EXAMINE)
            done.add(entry.task)
        return None
