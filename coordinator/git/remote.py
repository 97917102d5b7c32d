"""Talks to a git remote: with no prompts, for a bounded time, and again until it answers."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import IO

from coordinator.git.locks import wait_for_lock
from coordinator.git.repository import BranchUnusable, GaveUp, Repository
from coordinator.secrets.masking import mask

FIRST_LIMIT, LAST_LIMIT = 60, 1800
"""Seconds for one command. They double whenever they run out, since a large transfer may need them."""
LOOK_SECONDS, LONGEST_PAUSE = 0.1, 10
NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
# Errors that waiting does not mend.
FOR_GOOD = re.compile(
    r"permission|access denied|authentication failed|could not read (username|password)|not allowed"
    r"|verification failed|repository.* not found|returned error: 40[134]|dubious ownership|read.only"
    r"|\.lock': File exists|no space left|\bSAML\b|\bSSO\b|single sign.on|certificate|write access .* not granted",
    re.IGNORECASE,
)
NO_CONNECTION = re.compile(
    r"could not resolve host|couldn't connect|failed to connect|connection (refused|reset|closed)|timed out"
    r"|gave no answer|network is unreachable|no route to host|returned error: (5\d\d|429)|hung up unexpectedly",
    re.IGNORECASE,
)
# An error names the remote, and the name may have any of those words in it.
ADDRESS = re.compile(r"\S+://\S+|\b(host|hostname|connect to|Connection to):? (?!host)\S+")
MOST_SHOWN = 500


class NoAnswer(Exception):
    """A command failed. If it was a push, it may have been carried out all the same."""

    def __init__(self, said: str) -> None:
        self.is_for_good = bool(FOR_GOOD.search(ADDRESS.sub("", said)))
        self.is_outage = not self.is_for_good and bool(NO_CONNECTION.search(said))
        said = mask(said)
        if len(said) > MOST_SHOWN:  # The reason may come before advice, or after a server's greeting.
            said = f"{said[: MOST_SHOWN // 2]} ... {said[-MOST_SHOWN // 2 :]}"
        super().__init__(said)


class Silent(NoAnswer):
    """The command's time ran out."""


def said_in(output: IO[bytes]) -> str:
    """What a git command has written to this file, on one line and without its hints."""
    output.seek(0)
    lines = output.read().decode(errors="replace").splitlines()
    return " ".join(word for line in lines if not line.startswith("hint:") for word in line.split())


class Remote:
    """Threads may share one."""

    def __init__(self, repository: Repository, name: str) -> None:
        self._repository = repository
        self.name = name
        self.limit: float = FIRST_LIMIT
        self.announce: Callable[[str, str], None] = lambda event, text: None
        self.is_halted: Callable[[], bool] = lambda: False
        """Whether to end a command that is under way."""
        self.is_impatient: Callable[[], bool] = lambda: False
        """Whether to stop waiting for a remote that is away."""
        self.guard: Callable[[str, int], None] = lambda sign, group: None
        """Is told when each git process starts and ends, so that it can be killed if the run is."""
        self._waiting: set[int] = set()
        self._mutex = threading.Lock()

    @property
    def is_away(self) -> bool:
        return bool(self._waiting)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """A fetch beside a push of the same clone could bring back an older tip, so they take turns."""
        with (self._repository.common / "jetpack-remote.lock").open("a") as file:
            deadline = time.monotonic() + self.limit
            while time.monotonic() < deadline:
                is_ours = wait_for_lock(file.fileno(), LOOK_SECONDS)
                if is_ours:
                    break
                self._raise_if_halted()
            yield

    def fetch(self, *patterns: str) -> None:
        """Each pattern has a `*`, so it is no fault if the remote has no such branch."""
        options = "--prune", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--recurse-submodules=no"
        wanted = (f"+refs/heads/{pattern}:refs/remotes/{self.name}/{pattern}" for pattern in patterns)
        self._run("fetch", "-q", *options, "--refmap=", "--", self.name, *wanted)

    def push(self, *refspecs: str, option: str = "--no-force") -> None:
        """Only what is named, whatever the user's settings would add."""
        if option != "--dry-run":
            self.push_large_files(*filter(None, (it.partition(":")[0].lstrip("+") for it in refspecs)))
        options = "--no-follow-tags", "--no-signed", "--recurse-submodules=no", option
        self._run("push", "-q", *options, "--", self.name, *refspecs)

    def push_large_files(self, *commits: str) -> None:
        """Those of Git LFS. It sends them from a hook, which may not be installed, and which a run switches off."""
        if commits and self._has_large_files():
            self._run("lfs", "push", self.name, *commits, limit=LAST_LIMIT)

    def _has_large_files(self) -> bool:
        return bool(shutil.which("git-lfs")) and any(self._repository.lfs_objects.glob("*/*/*"))

    def _run(self, *arguments: str, limit: float | None = None) -> None:
        self._raise_if_halted()
        settings = "-c", f"remote.{self.name}.mirror=false", "-c", "fetch.pruneTags=false"
        # The output goes to a file, since a shared ssh connection may outlive the command and hold a pipe open.
        with tempfile.TemporaryFile() as output:
            process = self._repository.start(*settings, *arguments, variables=NO_PROMPTS, output=output)
            self.guard("+", process.pid)
            try:
                self._wait(process, limit or self.limit)
            finally:
                end(process)
                self.guard("-", process.pid)
            if process.returncode:
                raise NoAnswer(said_in(output) or f"git {arguments[0]} ended with status {process.returncode}")

    def _wait(self, process: "subprocess.Popen[bytes]", limit: float) -> None:
        start = time.monotonic()
        while time.monotonic() - start < limit:
            with suppress(subprocess.TimeoutExpired):
                process.wait(LOOK_SECONDS)
                return
            self._raise_if_halted()
        self.limit = min(2 * limit, LAST_LIMIT)
        raise Silent(f"it gave no answer in {limit:g} s")

    def _raise_if_halted(self) -> None:
        if self.is_halted() or (self.is_away and self.is_impatient()):
            raise GaveUp(f"the run stopped waiting for {self.name}")

    def insist(self, step: Callable[[], None]) -> None:
        """Repeat a step for as long as the remote is away."""
        try:
            for tries in count():
                try:
                    with self.alone():
                        step()
                    break
                except NoAnswer as error:
                    if error.is_for_good:
                        raise self.refusal(error) from None
                    if tries:  # One failure is not worth a word.
                        self._note_away(error)
                self.pause(tries)
            with self._mutex:
                if self._waiting == {threading.get_ident()}:
                    self.announce("", f"The remote {self.name} is back.")
                self._waiting.discard(threading.get_ident())
        finally:
            self._waiting.discard(threading.get_ident())

    def _note_away(self, error: NoAnswer) -> None:
        with self._mutex:
            if not (self._waiting or self.is_impatient()):
                self.announce("paused", f"The remote {self.name} cannot be reached, so the run waits for it: {error}")
            self._waiting.add(threading.get_ident())

    def pause(self, tries: int) -> None:
        deadline = time.monotonic() + min(0.2 * 2 ** min(tries, 10), LONGEST_PAUSE)
        while time.monotonic() < deadline:
            self._raise_if_halted()
            time.sleep(LOOK_SECONDS)

    def refusal(self, error: NoAnswer) -> BranchUnusable:
        return BranchUnusable(f"the remote {self.name} refuses. Mend that, and run again: no work is lost. {error}")


def end(process: "subprocess.Popen[bytes]") -> None:
    """Gently at first, so that git removes its locks."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(1)
