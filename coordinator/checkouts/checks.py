"""Runs `--verify` on a clean checkout of one commit. Checkouts are used again, so that builds stay cheap."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import lru_cache
from math import ceil, inf
from typing import BinaryIO, NamedTuple

from coordinator.checkouts import junit_reports, slots
from coordinator.checkouts.admission import Admission, Visit
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.warm import Pass, Record, Trust, WarmCheckout
from coordinator.checkouts.workspace import Workspace
from coordinator.git.repository import Repository
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.shell import CommandResult, Shell
from coordinator.proof import junit
from coordinator.proof.junit import Case

# A check is stopped once it has taken this many times as long as the longest that passed, and at least so long.
TIMES_USUAL, LEAST_SECONDS = 10, 20
FIRST_OWN_SECONDS = 900
MOST_PASSES, MOST_HISTORY = 16, 500
SETS_FLAGS = re.compile(r"(^|\s)([A-Z_]{2,}\+?=|-D\w)")
"""make does not notice that a command asks for other flags than the products were built with."""


@lru_cache(maxsize=32)
def _history(repository: Repository, commit: str) -> frozenset[str]:
    """The commit, and the latest of those that it builds on."""
    return frozenset(repository.git("rev-list", f"-{MOST_HISTORY}", commit, "--").split())


class CheckCheckout(WarmCheckout):
    is_for_checks = True
    slot = 0
    was_probed = False
    """Whether its last use was for a commit or a command that nothing is kept of."""

    def trust(self, record: Record, commit: str) -> Trust:
        """Only the passing checks of commits that this one builds on, and so cannot land without."""
        passes = list(record.passes)
        while passes and passes[-1].commit not in _history(self.repository, commit):
            passes.pop()
        return Trust(passes[-1].commit, passes[-1].ended, passes) if passes else Trust(None, 0)

    def warmth(self, commit: str) -> tuple[bool, int]:
        """Whether it would lose nothing, and how recent the products that it would keep are."""
        if not self.record:
            return False, -1
        trust = self.trust(self.record, commit)
        return bool(trust.passes) and trust.passes == self.record.passes, trust.until

    def note_pass(self) -> None:
        if record := self.record:
            passes = [*record.passes, Pass(record.commit, self.now())]
            self.write_record(record._replace(passes=passes[-MOST_PASSES:]))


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
        from_cold: bool = False,
    ) -> None:
        """`from_cold` uses no checkout of an earlier run, and leaves none."""
        self.admission = Admission(most_at_once)
        self._source = source
        self._verify = verify
        self._workspace = workspace
        self._watchdog = watchdog
        self._reads_reports = reads_reports
        self._from_cold = from_cold
        self._failed_warm: set[tuple[str, str]] = set()
        """By commit and command. What was kept may be why, so the next try has no products."""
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
        is_probe: bool = False,
    ) -> Checked:
        """`patience` multiplies the time limit. The setup and the check run in the shell that `adapted` returns.
        A `command` takes the place of the project's check. The commit of a probe never lands."""
        visit = Visit(commit, command or self._verify, alone)

        def limit() -> float:
            # A task's own check is new each time, and one that hangs must not hold up the night.
            usual = self._longest_passed.get(visit.command)
            if usual is None and command:
                usual = max(self._longest_passed.get(self._verify, 0), FIRST_OWN_SECONDS / TIMES_USUAL)
            return inf if usual is None else patience * ceil(max(TIMES_USUAL * usual, LEAST_SECONDS))

        def shell_in(checkout: CheckCheckout) -> Shell:
            return adapted(checkout.shell(launcher, {**variables, "JETPACK_SLOT": str(checkout.slot)}, log))

        key = commit, visit.command
        may_land = not (is_probe or command)
        with self.admission.admitting(visit, launcher):
            checkout = self._take(commit, may_land)
            start = time.monotonic()
            try:
                is_doubtful = key in self._failed_warm or bool(SETS_FLAGS.search(command or ""))
                checkout.renew(commit, without_products=is_doubtful)
                prepared = self._prepare(checkout, commit, shell_in, limit)
                if isinstance(prepared, Shell):
                    checked = self._run(checkout, prepared, visit.command, limit)
                else:
                    checked = Checked(prepared)
                if checked.result.failure and checkout.is_warm:
                    self._failed_warm.add(key)
                elif may_land and not checked.result.failure:
                    checkout.note_pass()
            finally:
                self._idle.append(checkout)
            visit.passed = not checked.result.failure
            now = time.monotonic()
            visit.ran = now - checked.result.ended.seconds, now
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
            shell = shell_in(checkout)
            # The run's passing checks say nothing about how long an install takes that only a manifest asks for.
            setup = checkout.set_up(shell, self._watchdog, limit if self._source.setup else lambda: inf)
            if not (setup and setup.failure):
                return shell
            if not checkout.is_warm:
                return setup
            checkout.start_afresh(commit)

    def _run(self, checkout: CheckCheckout, shell: Shell, command: str, limit: Callable[[], float]) -> Checked:
        report = checkout.folder / "report" / "junit.xml"
        shell = junit_reports.asking(shell, report, asks_pytest=self.asks_pytest and "junit" not in command)
        option = "verify" if command == self._verify else "check"
        result = shell.run(option, checkout.with_own_python(command), limit=limit)
        result = result._replace(command=command, output=result.output.replace(f"{checkout.path}/", ""))
        cases = junit.read(report) if self._reads_reports else None
        return Checked(junit_reports.corrected(result, cases), cases)

    def _take(self, commit: str, may_land: bool) -> CheckCheckout:
        with self._mutex:
            if self._idle:
                checkout = self._choose(commit, may_land)
                self._idle.remove(checkout)
            else:
                checkout = self._open()
            checkout.was_probed = not may_land
            return checkout

    def _choose(self, commit: str, may_land: bool) -> CheckCheckout:
        """A probe leaves no products, so the checkouts that probes use stay warm only if other checks visit them."""
        if len(self._idle) == 1:
            return self._idle[0]
        probed = [it for it in self._idle if it.was_probed]
        if may_land and probed:
            return min(probed, key=lambda it: it.warmth(commit))
        return max(self._idle, key=lambda it: it.warmth(commit))

    def _open(self) -> CheckCheckout:
        prefix = "cold" if self._from_cold else "check"
        checkout = slots.take(lambda name: CheckCheckout(self._source, name, self._verify), prefix)
        self._opened.enter_context(slots.using(checkout, self._workspace))
        if self._from_cold:
            checkout.forget()
            self._opened.callback(checkout.forget)
        checkout.slot = self._opened.enter_context(self._workspace.slot())
        return checkout

    def close(self) -> None:
        self._opened.close()
