"""Runs `--verify` on a clean checkout of one commit. Checkouts are used again, so that `--setup` stays cheap."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import count, filterfalse
from math import ceil, inf
from typing import BinaryIO

from coordinator.checkouts.checkout import Checkout, CheckoutSource
from coordinator.checkouts.environments import ignored
from coordinator.checkouts.folders import is_inside, remove
from coordinator.checkouts.workspace import Workspace
from coordinator.git import trees
from coordinator.git.repository import GitError
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.shell import CommandResult, Shell

# A check is stopped once it has taken this many times as long as the longest that passed, and at least so long.
TIMES_USUAL, LEAST_SECONDS = 10, 20


class CheckCheckout(Checkout):
    is_for_checks = True
    slot = 0
    commit: str | None = None
    """What it has checked out, unless it is not fit to be used again."""
    from_setup: Sequence[str] = ()

    def reset(self, commit: str) -> bool:
        """Leave the commit's files, and of the rest only what the last setup made. Returns whether any may be left."""
        earlier = self.commit
        self.commit = None
        had_setup = bool(self.setup)
        # What a setup installed or built for a change that has not landed must not help another one pass.
        if earlier and (not had_setup or self.repository.is_ancestor(earlier, commit)):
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


class Checker:
    """Threads may share one."""

    def __init__(self, source: CheckoutSource, verify: str, workspace: Workspace, watchdog: Watchdog) -> None:
        self._source = source
        self._verify = verify
        self._workspace = workspace
        self._watchdog = watchdog
        self._mutex = threading.Lock()
        self._idle: list[CheckCheckout] = []
        self._opened = ExitStack()
        self._longest_passed: float | None = None

    def check(
        self,
        commit: str,
        launcher: Launcher,
        variables: Mapping[str, str],
        log: BinaryIO,
        patience: int = 1,
        adapted: Callable[[Shell], Shell] = lambda shell: shell,
    ) -> CommandResult:
        """`patience` multiplies the time limit. The setup and the check run in the shell that `adapted` returns."""

        def limit() -> float:
            usual = self._longest_passed
            return inf if usual is None else patience * ceil(max(TIMES_USUAL * usual, LEAST_SECONDS))

        checkout = self._take()
        start = time.monotonic()
        try:
            while True:
                is_reused = checkout.reset(commit)
                checkout.from_setup = ()
                shell = adapted(checkout.shell(launcher, {**variables, "JETPACK_SLOT": str(checkout.slot)}, log))
                # The run's passing checks say nothing about how long an install takes that only a manifest asks for.
                setup = checkout.set_up(shell, self._watchdog, limit if self._source.setup else lambda: inf)
                if not (setup and setup.failure):
                    break
                if not is_reused:  # Many a setup fails on meeting what it made last time, so a fresh checkout decides.
                    return setup
            if setup:
                checkout.from_setup = list(filterfalse(ignored.is_cache, checkout.clone.untracked(only_ignored=True)))
            checkout.commit = commit
            result = shell.run("verify", checkout.with_own_python(self._verify), limit=limit)
            if not result.failure:
                self._longest_passed = max(self._longest_passed or 0, time.monotonic() - start)
            return result._replace(command=self._verify, output=result.output.replace(f"{checkout.path}/", ""))
        finally:
            self._idle.append(checkout)

    def _take(self) -> CheckCheckout:
        with self._mutex:
            if self._idle:
                return self._idle.pop()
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
