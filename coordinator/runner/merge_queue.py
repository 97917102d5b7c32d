"""Checks waiting changes on top of each other, all at once, and lands them in order.

Each change is put on top of those ahead of it, and that very commit is checked. One that fails leaves the stack, and
those behind it are checked again without it. Its failure counts only once all that was ahead of it has landed, and
then it is checked once more, alone on the tip. One thread makes every decision, and each check has a thread of its own.
"""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from math import ceil, inf
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from coordinator.checkouts.checks import Checker, fail_alike
from coordinator.checkouts.environments import ignored
from coordinator.git import commits
from coordinator.git.commits import Commit
from coordinator.git.repository import GaveUp, GitError, Repository
from coordinator.git.worktrees import remove
from coordinator.processes.launcher import Launcher, Stopped
from coordinator.processes.shell import CommandResult
from datalayer import Task

LOOK_SECONDS = 0.5
FAILURES_THAT_BLAME_THE_BASE = 3
GIT_FAULTS_TO_BEAR = 3


class Verdict(NamedTuple):
    kind: Literal["landed", "passed", "failed", "conflict", "stopped"]
    commit: str | None = None
    """What landed. None if there was nothing to add to the branch."""
    failure: CommandResult | None = None
    conflicts: tuple[str, ...] = ()


@dataclass(eq=False)
class QueuedChange:
    task: Task
    attempt: str
    work: Commit
    variables: Mapping[str, str]
    log: BinaryIO
    ignored_files: Path
    """Where what the job made, and git ignores, is kept."""
    is_stopped: Callable[[], bool]
    may_land: Callable[[], bool]
    """Asked just before the branch moves."""
    lands: bool = True
    """If not, it is only checked, alone on the tip."""
    needs_check: bool = True
    verdict: Future[Verdict] = field(default_factory=Future)
    flaky: bool = False
    needs_ignored_files: bool = False

    # Its place in the stack.
    onto: str = ""
    commit: str = ""
    conflicts: list[str] = field(default_factory=list)
    check: "Check | None" = None
    state: Literal["stacked", "to recheck", "failed twice"] = "stacked"
    largest_batch: int = 1
    timeouts: int = 0
    was_disturbed: bool = False
    """Whether another check was running when its first one failed."""

    @property
    def passed(self) -> bool:
        return not self.needs_check or bool(self.check and self.check.result and not self.check.result.failure)

    @property
    def failed(self) -> bool:
        return self.needs_check and bool(self.check and self.check.result and self.check.result.failure)

    def overlays(self) -> list[Path]:
        kinds = [ignored.DEPENDENCIES, *[ignored.OTHERS] * self.needs_ignored_files]
        return [self.ignored_files / kind for kind in kinds if (self.ignored_files / kind).exists()]


@dataclass(eq=False)
class Check:
    changes: list[QueuedChange]
    """Those that it covers. None, for the check of the base."""
    launcher: Launcher
    exclusive: bool = False
    overlapped: set["Check"] = field(default_factory=set)
    running: Future[CommandResult] = field(default_factory=Future)
    result: CommandResult | None = None
    started: float = field(default_factory=time.monotonic)


class QueueSettings(NamedTuple):
    slots: int
    batch: int
    base_log: Path | None
    """Where the check of the untouched base writes, if there is to be one."""
    base_needs_slot: bool
    """The user has said how many checks the machine can take."""
    store: Path | None = None
    """Where the changes' ignored files are moved to. The checks of changes behind one may outlast its attempt."""


class MergeQueue:
    def __init__(
        self,
        repository: Repository,
        checker: Checker | None,
        settings: QueueSettings,
        new_launcher: Callable[[], Launcher],
        keep: Callable[[Path], None],
        has_turn: Callable[[Collection[str], float], bool] = lambda attempts, seconds: True,
    ) -> None:
        """`keep` is given the dependencies that the job of a landed change installed. `has_turn` is given the waiting
        attempts and the time that a check takes, and says whether other runs should go first."""
        self._repository, self._checker, self._settings = repository, checker, settings
        self._new_launcher, self._keep, self._has_turn = new_launcher, keep, has_turn
        self._longest_check = 0.0
        self.attempts_under_way = inf
        """The runner keeps this count. Each attempt that has no change here may yet bring one."""
        self.broken: str | None = None
        self.blamed_on_base: dict[str, Task] = {}
        """Each task that failed as the base does, as it was before that used an attempt."""
        self._slots = settings.slots
        self._arrivals: list[QueuedChange] = []
        self._changes: list[QueuedChange] = []
        self._running: list[Check] = []
        self._spent: list[Path] = []
        """Ignored files to remove once no check can be reading them."""
        self._base = repository.tip()
        self._base_check: Check | None = None
        self._anything_passed = False
        self._disturbed = self._passed_together = 0
        self._git_faults = 0
        """Since the last verdict."""
        self._wake, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._loop, daemon=True)
        self._thread.start()

    def submit(self, change: QueuedChange) -> Verdict:
        """Blocks until the change has landed or been turned back."""
        change.largest_batch = self._settings.batch
        if self._settings.store and change.ignored_files.exists():
            change.ignored_files = change.ignored_files.rename(self._settings.store / change.attempt)
        self._arrivals.append(change)
        self._wake.set()
        return change.verdict.result()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()

    def _loop(self) -> None:
        while not (self._closing and not self._running):
            self._wake.clear()
            while self._arrivals:
                self._changes.append(self._arrivals.pop(0))
            try:
                self._step()
            except GaveUp:
                for change in list(self._changes):
                    self._conclude(change, Verdict("stopped"))
            except Exception as error:  # Whatever it is, the waiting changes are saved, and the run can say so.
                if isinstance(error, GitError) and self._git_faults < GIT_FAULTS_TO_BEAR:
                    self._git_faults += 1
                    self._start_afresh()
                else:
                    self.broken = self.broken or str(error)
                self._wake.set()
            self._wake.wait(0 if self._closing and not self._running else LOOK_SECONDS)

    def _start_afresh(self) -> None:
        """No ref holds the commits of the stack, so a job's `git gc` can take them. They are quickly made again."""
        for change in self._changes:
            if change.state != "failed twice":
                self._forget_check(change)
                change.onto = ""
        if self._base_check and not self._base_check.result:
            self._base_check.launcher.stop()
            self._base_check = None

    def _step(self) -> None:
        for change in [change for change in self._changes if self.broken or change.is_stopped()]:
            self._conclude(change, Verdict("stopped"))
        for check in self._running if self.broken or self._closing else ():
            check.launcher.stop()
        for check in [check for check in self._running if check.running.done()]:
            self._running.remove(check)
            with suppress(Stopped):
                self._note_result(check, check.running.result())
        while self._settings.store and self._spent and not self._running:
            remove(self._spent.pop())
        if not (self.broken or self._closing):
            tip, stack = self._base, list[QueuedChange]()
            while self._changes and self._land(tip := self._repository.tip(), stack := self._restack(tip)):
                stack = []
            self._judge_second_failures()
            self._judge_trials()
            if self._checker and not self.broken:
                self._start_checks(tip, stack)

    # The stack

    def _restack(self, tip: str) -> list[QueuedChange]:
        """Put each change on top of those ahead of it that are not known to fail."""
        stack: list[QueuedChange] = []
        for change in [change for change in self._changes if change.state == "stacked" and change.lands]:
            onto = stack[-1].commit if stack else tip
            # Any that could not be checked yet stay off the stack, or each failure would mean merging them all again.
            if change.onto != onto and sum(not it.check for it in stack) >= self._slots * self._settings.batch:
                self._forget_check(change)
                change.onto = ""
                continue
            self._put(change, onto)
            if not (change.conflicts or change.failed):
                stack.append(change)
            elif onto == tip and change.failed:
                self._to_recheck(change)
            elif onto == tip:
                self._conclude(change, Verdict("conflict", conflicts=tuple(change.conflicts)))
        return stack

    def _put(self, change: QueuedChange, onto: str) -> None:
        if change.onto == onto:
            return
        self._forget_check(change)
        tree, change.conflicts = commits.apply(self._repository, change.work, onto)
        change.onto = change.commit = onto
        if not change.conflicts and tree != self._repository.tree_of(onto):
            text = f"{change.work.message.rstrip()}\n{commits.ATTEMPT}{change.attempt}\n"
            change.commit = commits.create(self._repository, onto, tree, text).id

    def _forget_check(self, change: QueuedChange) -> None:
        if check := change.check:
            check.launcher.stop()
            for covered in check.changes:
                covered.check = None

    def _to_recheck(self, change: QueuedChange) -> None:
        change.state, change.was_disturbed = "to recheck", bool(change.check and change.check.overlapped)
        self._forget_check(change)

    def _land(self, tip: str, stack: list[QueuedChange]) -> bool:
        """Land the changes at the bottom of the stack that have passed. False if there are none."""
        passed = next((n for n, change in enumerate(stack) if self._checker and not change.passed), len(stack))
        if not (landing := stack[:passed]):
            return False
        for change in landing:
            if not change.may_land():
                self._conclude(change, Verdict("stopped"))
                return True
        if landing[-1].commit == tip or self._repository.advance(tip, landing[-1].commit):
            commits_landed = {change.commit for change in landing}
            for change in landing:
                if (installed := change.ignored_files / ignored.DEPENDENCIES).exists():
                    self._keep(installed)
                change.check = None
                self._conclude(change, Verdict("landed", None if change.commit == change.onto else change.commit))
            for change in self._changes:
                if change.state == "stacked" and change.failed and change.onto in commits_landed:
                    self._to_recheck(change)
        return True

    def _conclude(self, change: QueuedChange, verdict: Verdict) -> None:
        self._forget_check(change)
        self._changes.remove(change)
        if verdict.kind != "passed":  # It will be back to land, and need them again.
            self._spent.append(change.ignored_files / (ignored.OTHERS if verdict.kind == "landed" else ""))
        self._git_faults = 0
        change.verdict.set_result(verdict)

    # Checks

    def _start_checks(self, tip: str, stack: list[QueuedChange]) -> None:
        if any(check.exclusive for check in self._running):
            return
        for change in [it for it in self._changes if it.state == "to recheck" and not it.check]:
            # Others need not stand still for it if checks are known to get on. A last attempt takes no such chance.
            last = change.task.max_attempts == change.task.attempts + 1
            exclusive = last or self._disturbed >= self._passed_together
            if (exclusive and self._running) or self._free_slots() <= 0:
                return
            self._put(change, tip)
            if change.conflicts:
                self._conclude(change, Verdict("conflict", conflicts=tuple(change.conflicts)))
                continue
            self._start(Check([change], self._new_launcher(), exclusive), self._recheck)
            if exclusive:
                return
        if self._may_start(tip, stack):
            self._start_stacked(stack)
        for change in [it for it in self._changes if it.state == "stacked" and not (it.lands or it.check)]:
            self._start_trial(change, tip)
        wanted = self._settings.base_log and not self._anything_passed and not self._base_check
        if wanted and self._free_slots() > 0:
            self._base_check = Check([], self._new_launcher())
            self._start(self._base_check, self._check_base)

    def _may_start(self, tip: str, stack: list[QueuedChange]) -> bool:
        """Not while another run is about to move the branch, or if one has."""
        if all(change.check for change in stack) or self._free_slots() <= 0:
            return True  # Nothing would start.
        if not self._has_turn([change.attempt for change in stack], self._longest_check):
            return False
        self._repository.refresh()
        if moved := self._repository.tip() != tip:
            self._wake.set()
        return not moved

    def _start_stacked(self, stack: list[QueuedChange]) -> None:
        while waiting := [change for change in stack if not change.check]:
            if (free := self._free_slots()) <= 0:
                if self._settings.base_needs_slot:  # It must delay nothing, so it gives way.
                    self._cancel_base_check()
                return
            first, size = stack.index(waiting[0]), min(ceil(len(waiting) / free), waiting[0].largest_batch)
            batch = list(takewhile(lambda change: not change.check, stack[first : first + size]))
            overlays = [overlay for change in stack[: first + len(batch)] for overlay in change.overlays()]
            self._start(Check(batch, self._new_launcher()), partial(self._check, batch[-1].commit, overlays))

    def _start_trial(self, change: QueuedChange, tip: str) -> None:
        if self._free_slots() <= 0:
            return self._cancel_base_check() if self._settings.base_needs_slot else None
        self._put(change, tip)
        if change.conflicts:
            return self._conclude(change, Verdict("conflict", conflicts=tuple(change.conflicts)))
        return self._start(
            Check([change], self._new_launcher()), partial(self._check, change.commit, change.overlays())
        )

    def _judge_trials(self) -> None:
        for change in [it for it in self._changes if it.state == "stacked" and not it.lands]:
            if change.passed or not self._checker:
                self._conclude(change, Verdict("passed"))
            elif change.failed:
                self._to_recheck(change)

    def _free_slots(self) -> int:
        return self._slots - sum(bool(check.changes) or self._settings.base_needs_slot for check in self._running)

    def _cancel_base_check(self) -> None:
        if self._base_check and self._base_check in self._running:
            self._base_check.launcher.stop()
            self._base_check = None

    def _start(self, check: Check, run: Callable[[Check], CommandResult]) -> None:
        def in_thread() -> None:
            try:
                check.running.set_result(run(check))
            except Exception as error:
                check.running.set_exception(Stopped() if check.launcher.stopped else error)
            self._wake.set()

        for other in self._running:
            other.overlapped.add(check)
            check.overlapped.add(other)
        for change in check.changes:
            change.check = check
        self._running.append(check)
        threading.Thread(target=in_thread, daemon=True).start()

    def _check(self, commit: str, overlays: list[Path], check: Check) -> CommandResult:
        assert self._checker
        last = check.changes[-1]
        patience = 2 ** (last.timeouts + last.task.attempts)  # A change may make the check longer for good reason.
        return self._checker.check(commit, check.launcher, last.variables, last.log, overlays, patience)

    def _recheck(self, check: Check) -> CommandResult:
        [change] = check.changes
        result = self._check(change.commit, change.overlays(), check)
        change.flaky |= not result.failure
        others = change.ignored_files / ignored.OTHERS
        # The job's other ignored files are let in only if the check cannot pass without the change either.
        if result.failure and others.exists() and not change.needs_ignored_files:
            if not self._check(change.onto, [], check).failure:
                return result
            with_them = self._check(change.commit, [*change.overlays(), others], check)
            change.needs_ignored_files = not with_them.failure
            return result if with_them.failure else with_them
        return result

    def _check_base(self, check: Check) -> CommandResult:
        assert self._checker
        assert self._settings.base_log
        with self._settings.base_log.open("a+b", buffering=0) as log:
            return self._checker.check(self._base, check.launcher, {}, log)

    def _note_result(self, check: Check, result: CommandResult) -> None:
        if check.launcher.stopped:
            return
        check.result = result
        self._longest_check = max(self._longest_check, time.monotonic() - check.started)
        if result.failure:
            self._note_failure(check, result)
            return
        self._passed_together += any(other.result and not other.result.failure for other in check.overlapped)
        if not self._anything_passed:
            self._anything_passed = True
            self._cancel_base_check()
            # What has passed may have mended the base, so those that failed on it go on top of that.
            for change in [it for it in self._changes if check.changes and it.state == "failed twice"]:
                self._forget_check(change)
                change.state, change.onto = "stacked", ""
                self._changes.append(self._changes.pop(self._changes.index(change)))
        for change in check.changes:
            if change.state == "to recheck":
                change.state = "stacked"
                if change.onto == self._repository.tip():
                    self._changes.sort(key=lambda other: other is not change)
                self._note_disturbance(change)

    def _note_disturbance(self, change: QueuedChange) -> None:
        self._disturbed += change.was_disturbed and change.flaky
        if self._slots > 1 and self._disturbed > max(self._passed_together, 1):
            self._slots = 1
            self._repository.warn(
                "checks fail together and pass alone, so they take turns from here on. "
                "JETPACK_SLOT can give each its own port"
            )

    def _note_failure(self, check: Check, result: CommandResult) -> None:
        if not check.changes:
            self._repository.warn(
                f"{self._repository.branch} fails the check in a clean checkout, before any change. If the plan is not "
                f"meant to mend that, commit what the check needs, or make it with --setup. {result.failure}"
            )
        for change in check.changes:
            change.timeouts += result.ended.timed_out_after is not None
            if len(check.changes) > 1:
                change.check, change.largest_batch = None, ceil(len(check.changes) / 2)
            elif change.state == "to recheck":
                change.state = "failed twice"

    def _judge_second_failures(self) -> None:
        """While nothing has passed, a change that fails as the base does waits to see whether others do too."""
        base = self._base_check and self._base_check.result
        in_doubt = self._settings.base_log and not self._anything_passed
        failures: dict[QueuedChange, CommandResult] = {}
        for change in [it for it in self._changes if it.state == "failed twice"]:
            assert change.check
            assert change.check.result
            failures[change] = change.check.result
        alike = [it for it, failure in failures.items() if in_doubt and base and fail_alike(base, failure)]
        for change in alike:
            self.blamed_on_base.setdefault(change.task.id, change.task)
        if base and alike and len(self.blamed_on_base) >= FAILURES_THAT_BLAME_THE_BASE:
            self.broken = (
                f"the check fails on the untouched base, and {len(self.blamed_on_base)} tasks failed it in the same "
                "way, so the run stopped. Their attempts were given back, and their work waits for the next run. "
                f"{base.failure}"
            )
            self._wake.set()
            return
        more_to_come = max(self.attempts_under_way, len(self._changes)) > len(failures)
        for change, failure in failures.items():
            if (base or not in_doubt) and not (more_to_come and change in alike):
                self._conclude(change, Verdict("failed", failure=failure))
                self._wake.set()
