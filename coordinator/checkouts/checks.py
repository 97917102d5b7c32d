"""Runs `--verify` on a clean checkout of one commit. Checkouts are used again, so that `--setup` stays cheap."""

import re
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import count, filterfalse
from math import ceil, inf
from pathlib import Path
from typing import BinaryIO

from coordinator.checkouts.checkout import Checkout, CheckoutSource
from coordinator.checkouts.environments import ignored
from coordinator.checkouts.workspace import Workspace
from coordinator.git import capture, trees
from coordinator.git.repository import GitError
from coordinator.git.worktrees import remove
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.shell import CommandResult

# A check is stopped after this many times the longest that has passed, but never sooner than the least.
TIMES_USUAL, LEAST_SECONDS = 10, 20


class CheckCheckout(Checkout):
    slot = 0
    commit: str | None = None
    """What it has checked out, unless it is not fit to be used again."""
    from_setup: Sequence[str] = ()

    def reset(self, commit: str) -> bool:
        """Leave the commit's files, and of the rest only what the last setup made. Returns whether that may be so."""
        earlier, self.commit = self.commit, None
        if earlier:
            try:
                # What a setup installed or built for a change that has not landed must not help another one pass.
                if not self._source.setup or self._source.repository.succeeds(
                    "merge-base", "--is-ancestor", earlier, commit
                ):
                    return self._reuse(earlier, commit)
            except (GitError, OSError):
                pass  # A check may have done anything to its checkout.
        self.remove()
        self.stand_ins.clear()
        self.create(commit)
        return False

    def _reuse(self, earlier: str, commit: str) -> bool:
        kept, repository = self.from_setup, self.worktree.repository
        for folder in self.stand_ins:
            remove(folder)
        self.stand_ins.clear()
        # What a setup built from a file that has gone would outlive it.
        if kept and any(it.new.mode == trees.ABSENT for it in trees.diff(repository, earlier, commit)):
            kept = list(filter(ignored.is_dependency, kept))
        self.worktree.switch(commit)
        for path in self.worktree.untracked(only_ignored=False):
            if not capture.is_under(path, kept):
                self._remove_except(path, kept)
        if not self._source.setup:
            self.make_layers()
        self.borrow_packages()
        return bool(self._source.setup)

    def _remove_except(self, path: str, kept: Sequence[str]) -> None:
        if not any(name.startswith(path) for name in kept) or not path.endswith("/"):
            return remove(self.path / path)
        for entry in (self.path / path).iterdir():
            if not capture.is_under(inner := path + entry.name + "/" * entry.is_dir(), kept):
                self._remove_except(inner, kept)
        return None


class Checker:
    """Threads may share one."""

    def __init__(self, source: CheckoutSource, verify: str, workspace: Workspace, watchdog: Watchdog) -> None:
        self._source, self._verify, self._workspace, self._watchdog = source, verify, workspace, watchdog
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
        overlays: Sequence[Path] = (),
        patience: int = 1,
    ) -> CommandResult:
        """`overlays` hold ignored files that are laid over the checkout. `patience` multiplies the time limit."""

        def limit() -> float:
            usual = self._longest_passed
            return inf if usual is None else patience * ceil(max(TIMES_USUAL * usual, LEAST_SECONDS))

        checkout, start = self._take(), time.monotonic()
        try:
            while True:
                reused, checkout.from_setup = checkout.reset(commit), ()
                shell = checkout.shell(launcher, {**variables, "JETPACK_SLOT": str(checkout.slot)}, log)
                if not ((result := checkout.set_up(shell, self._watchdog, limit)) and result.failure):
                    break
                if not reused:  # Many a setup fails on meeting what it made last time, so a fresh checkout decides.
                    return result
            if self._source.setup:
                checkout.from_setup = list(
                    filterfalse(ignored.is_cache, checkout.worktree.untracked(only_ignored=True))
                )
            overlays = [*self._source.installed, *overlays]
            for overlay in overlays:
                ignored.lay_over(overlay, checkout.folder)
            checkout.commit = None if overlays else commit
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
            candidates = (CheckCheckout(self._source, f"check-{number}") for number in count(1))
            checkout = next(checkout for checkout in candidates if checkout.acquire(0))
            self._opened.callback(checkout.release)
            self._opened.enter_context(self._workspace.noting(checkout.folder))
            self._opened.callback(checkout.remove)
            checkout.slot = self._opened.enter_context(self._workspace.slot())
            return checkout

    def close(self) -> None:
        self._opened.close()


def fail_alike(one: CommandResult, other: CommandResult) -> bool:
    """Numbers aside, since times and counts of tests differ from one run to the next."""

    def signature(result: CommandResult) -> object:
        return result.option, result.ended.status, re.sub(r"[\d.]+|=+", "", result.output).split("\n")[-3:]

    return signature(one) == signature(other)
