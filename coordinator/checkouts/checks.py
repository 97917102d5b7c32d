"""Runs `--verify` on a clean checkout of one commit. Checkouts are used again, so that `--setup` stays cheap."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import count, filterfalse
from math import ceil, inf
from typing import BinaryIO, NamedTuple

from coordinator.checkouts import junit_reports
from coordinator.checkouts.admission import Admission, Visit
from coordinator.checkouts.checkout import Checkout, CheckoutSource
from coordinator.checkouts.environments import ignored
from coordinator.checkouts.folders import is_inside, remove
from coordinator.checkouts.workspace import Workspace
from coordinator.git import trees
from coordinator.git.repository import GitError
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.shell import CommandResult, Shell
from coordinator.proof import junit
from coordinator.proof.junit import Case

# A check is stopped once it has taken this many times as long as the longest that passed, and at least so long.
TIMES_USUAL, LEAST_SECONDS = 10, 20
FIRST_OWN_SECONDS = 900


class CheckCheckout(Checkout):
    is_for_checks = True
    slot = 0
    commit: str | None = None
    """What it has checked out, unless it is not fit to be used again."""
    from_setup: Sequence[str] = ()

    def is_warm_for(self, commit: str) -> bool:
        """What a setup installed or built for a change that has not landed must not help another one pass."""
        if not self.commit:
            return False
        return not self.setup or self.repository.is_ancestor(self.commit, commit)

    def reset(self, commit: str) -> bool:
        """Leave the commit's files, and of the rest only what the last setup made. Returns whether any may be left."""
        earlier = self.commit if self.is_warm_for(commit) else None
        self.commit = None
        had_setup = bool(self.setup)
        if earlier:
            with suppress(GitError, OSError):  # A check may have done anything to its checkout.
                self._reuse(earlier, commit)
                return had_setup
        self.remove()
        self.create(commit)
        return False

    def _reuse(self, earlier: str, commit: str) -> None:
        for folder in self.stand_ins:
            if is_inside(self.path, str(folder.parent.relative_to(self.path))):
                remove(folder)
        self.stand_ins.clear()
        had_setup = bool(self.setup)
        self.check_out(commit)
        kept = self.from_setup if self.setup else []
        # What a setup built from a file that has gone would outlive it.
        if kept and any(it.new.mode == trees.ABSENT for it in trees.diff(self.repository, earlier, commit)):
            kept = list(filter(ignored.is_dependency, kept))
        self._remove_untracked(kept)
        if not (had_setup and self.setup):
            self.make_layers()
        self.borrow_packages()

    def _remove_untracked(self, kept: Sequence[str]) -> None:
        stays = ignored.Paths(kept)
        partly_kept = {folder for path in kept for folder in ignored.folders_around(path)}
        paths = self.clone.untracked(only_ignored=False)
        while paths:
            path = paths.pop()
            if path in stays:
                continue
            if path not in partly_kept:
                remove(self.path / path)
                continue
            for entry in (self.path / path).iterdir():
                is_folder = entry.is_dir() and not entry.is_symlink()
                paths.append(f"{path}{entry.name}/" if is_folder else path + entry.name)


class Checked(NamedTuple):
    result: CommandResult
    cases: list[Case] | None = None
    """The tests that it ran, if it says so in JUnit XML."""
    had_company: bool = False


class Checker:
    """Threads may share one."""

    def __init__(
        self,
        source: CheckoutSource,
        verify: str,
        workspace: Workspace,
        watchdog: Watchdog,
        most_at_once: float = inf,
        *,
        reads_reports: bool = False,
    ) -> None:
        self.admission = Admission(most_at_once)
        self._source = source
        self._verify = verify
        self._workspace = workspace
        self._watchdog = watchdog
        self._reads_reports = reads_reports
        options = source.environment.get("PYTEST_ADDOPTS", "")
        self.asks_pytest = reads_reports and junit_reports.may_ask_pytest(source.repository, verify, options)
        self._mutex = threading.Lock()
        self._idle: list[CheckCheckout] = []
        self._opened = ExitStack()
        self._longest_passed: dict[str, float] = {}
        """By command."""

    def check(
        self,
        commit: str,
        launcher: Launcher,
        variables: Mapping[str, str],
        log: BinaryIO,
        patience: int = 1,
        adapted: Callable[[Shell], Shell] = lambda shell: shell,
        *,
        command: str | None = None,
        alone: bool = False,
    ) -> Checked:
        """`patience` multiplies the time limit. The setup and the check run in the shell that `adapted` returns.
        A `command` takes the place of the project's check."""
        visit = Visit(commit, command or self._verify, alone)

        def limit() -> float:
            # A task's own check is new each time, and one that hangs must not hold up the night.
            usual = self._longest_passed.get(visit.command)
            if usual is None and command:
                usual = max(self._longest_passed.get(self._verify, 0), FIRST_OWN_SECONDS / TIMES_USUAL)
            return inf if usual is None else patience * ceil(max(TIMES_USUAL * usual, LEAST_SECONDS))

        def shell_in(checkout: CheckCheckout) -> Shell:
            return adapted(checkout.shell(launcher, {**variables, "JETPACK_SLOT": str(checkout.slot)}, log))

        with self.admission.admitting(visit, launcher):
            checkout = self._take(commit)
            start = time.monotonic()
            try:
                prepared = self._prepare(checkout, commit, shell_in, limit)
                if isinstance(prepared, Shell):
                    checked = self._run(checkout, prepared, visit.command, limit)
                else:
                    checked = Checked(prepared)
            finally:
                self._idle.append(checkout)
            visit.passed = not checked.result.failure
            if visit.passed:
                seconds = time.monotonic() - start
                self._longest_passed[visit.command] = max(self._longest_passed.get(visit.command, 0), seconds)
        return checked._replace(had_company=visit.had_company)

    def _prepare(
        self,
        checkout: CheckCheckout,
        commit: str,
        shell_in: Callable[[CheckCheckout], Shell],
        limit: Callable[[], float],
    ) -> Shell | CommandResult:
        """Returns the shell for the check, or how the setup has failed."""
        while True:
            is_reused = checkout.reset(commit)
            checkout.from_setup = ()
            shell = shell_in(checkout)
            # The run's passing checks say nothing about how long an install takes that only a manifest asks for.
            setup = checkout.set_up(shell, self._watchdog, limit if self._source.setup else lambda: inf)
            if not (setup and setup.failure):
                break
            if not is_reused:  # Many a setup fails on meeting what it made last time, so a fresh checkout decides.
                return setup
        if setup:
            checkout.from_setup = list(filterfalse(ignored.is_cache, checkout.clone.untracked(only_ignored=True)))
        checkout.commit = commit
        return shell

    def _run(self, checkout: CheckCheckout, shell: Shell, command: str, limit: Callable[[], float]) -> Checked:
        report = checkout.folder / "report" / "junit.xml"
        shell = junit_reports.asking(shell, report, asks_pytest=self.asks_pytest and "junit" not in command)
        option = "verify" if command == self._verify else "check"
        result = shell.run(option, checkout.with_own_python(command), limit=limit)
        result = result._replace(command=command, output=result.output.replace(f"{checkout.path}/", ""))
        cases = junit.read(report) if self._reads_reports else None
        return Checked(junit_reports.corrected(result, cases), cases)

    def _take(self, commit: str) -> CheckCheckout:
        with self._mutex:
            if self._idle:
                idle = self._idle[::-1]
                checkout = next((it for it in idle if len(idle) > 1 and it.is_warm_for(commit)), idle[0])
                self._idle.remove(checkout)
                return checkout
            checkout = self._acquire_new()
            self._opened.callback(checkout.release)
            self._opened.enter_context(self._workspace.noting(checkout.folder))
            self._opened.callback(checkout.remove)
            checkout.slot = self._opened.enter_context(self._workspace.slot())
            return checkout

    def _acquire_new(self) -> CheckCheckout:
        numbers = count(1)
        while True:
            checkout = CheckCheckout(self._source, f"check-{next(numbers)}")
            is_ours = checkout.acquire(0)
            if is_ours:
                return checkout

    def close(self) -> None:
        self._opened.close()
