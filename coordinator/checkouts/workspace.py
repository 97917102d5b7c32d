"""The files of runs: logs that stay, and a folder for each attempt that lets a later run clear up after a dead one."""

import fcntl
import json
import os
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import confinement, old_worktree
from coordinator.checkouts.folders import remove, write_whole
from coordinator.git.locks import wait_for_lock
from coordinator.processes.shell import Shell
from coordinator.sandbox import temporary
from datalayer import Claim, NotFound, Proof, Refused
from datalayer.engine import location
from datalayer.model.records import attempt_name

CLAIM = "claim.json"
NOTE = ".checkout"


class DeadAttempt(NamedTuple):
    proof: Proof
    folder: Path
    kept: Path | None = None
    """Where the files of a job of format 1 now are."""


def owner(store: str, org: str) -> list[str]:
    return [store if "://" in store else str(location.real_name(store)), org]


def started(run: Path) -> float:
    """When the run that has this folder began."""
    match = re.match(r"run\.(\d+)-", run.name)
    return int(match[1]) / 1000 if match else 0


class Workspace:
    """A run is alive for as long as the lock on its folder is held."""

    def __init__(self, store: str, org: str, *, home: Path | None = None) -> None:
        self._whose = owner(store, org)
        self._home = home or location.own_folder()
        location.make_folder(self._home)
        self.logs, self._runs, self._slots = (self._home / name for name in ("logs", "runs", "slots"))
        for folder in (self.logs, self._runs, self._slots):
            folder.mkdir(exist_ok=True)
        # The folder has a hidden name until it is locked, or another run could take this one for dead.
        unborn = Path(tempfile.mkdtemp(prefix=f".{time.time_ns() // 10**6}-", dir=self._runs))
        self.lock = os.open(unborn, os.O_RDONLY)
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        self._folder = unborn.rename(unborn.with_name(f"run{unborn.name}"))
        self.jetpack = self._folder / "bin" / "jetpack"
        """Starts the very jetpack that this run is, whatever a job has installed."""
        self.jetpack.parent.mkdir()
        start = (
            f"import sys; sys.path[:] = {list(map(os.path.abspath, sys.path))!a}; import coordinator.cli as c; c.main()"
        )
        self.jetpack.write_bytes(
            os.fsencode(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-c", start])} "$@"\n')
        )
        self.jetpack.chmod(0o755)

    def with_jetpack(self, shell: Shell) -> Shell:
        search_path = f"{self.jetpack.parent}{os.pathsep}{shell.environment.get('PATH', os.defpath)}"
        return shell._replace(environment={**shell.environment, "PATH": search_path}).reading(self.jetpack.parent)

    def open_attempt(self, claim: Claim) -> Path:
        folder = self._folder / attempt_name(claim.task.id, claim.task.claimed_at or claim.task.updated_at)
        folder.mkdir(exist_ok=True)
        (folder / CLAIM).write_text(json.dumps([self._whose, claim.task.id, claim.token]))
        return folder

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that is removed afterwards, or by a later run if this one dies."""
        folder = Path(tempfile.mkdtemp(prefix="scratch-", dir=self._folder))
        try:
            yield folder
        finally:
            with suppress(OSError):
                remove(folder)

    def has_attempt(self, name: str) -> bool:
        return (self._folder / name).exists()

    @contextmanager
    def noting(self, folder: Path, is_left: Callable[[], bool] | None = None) -> Iterator[None]:
        """If this run dies, or leaves the folder behind, a later one is told to clear it."""
        note = self._folder / f"{folder.name}{NOTE}"
        write_whole(note, os.fsencode(folder))  # Half a path would name a folder that must not be cleared.
        try:
            yield
        finally:
            if not (is_left or folder.exists)():
                note.unlink(missing_ok=True)

    @contextmanager
    def slot(self) -> Iterator[int]:
        """The lowest number that no other job or check in this repository has."""
        for number in count():
            with (self._slots / str(number)).open("a") as file:
                is_ours = wait_for_lock(file.fileno(), 0)
                if is_ours:
                    yield number
                    return

    def close(self) -> None:
        with suppress(OSError):  # What an attempt could not clear away is left for the next run.
            remove(self.jetpack.parent)
            self._folder.rmdir()
        os.close(self.lock)

    def recover(self, hand_back: Callable[[DeadAttempt], None], clear: Callable[[Path], bool]) -> None:
        """Have the attempts of dead runs handed back, and then their checkouts cleared."""
        temporary.remove_abandoned()
        for run in self._runs.glob("run*"):
            with suppress(BlockingIOError, FileNotFoundError), _locking(run):
                for folder in list(filter(Path.is_dir, run.iterdir())):
                    self._recover_attempt(hand_back, folder)
                for note in run.glob(f"*{NOTE}"):
                    is_cleared = clear(Path(os.fsdecode(note.read_bytes())))
                    if is_cleared:
                        note.unlink()
                with suppress(OSError):
                    run.rmdir()

    def claims_of_others(self) -> list[Proof]:
        """Those of the other runs that use this folder and this store."""
        found = []
        for file in self._runs.glob(f"run*/*/{CLAIM}"):
            with suppress(OSError, ValueError):
                whose, task_id, token, *_ = json.loads(file.read_text())
                if whose == self._whose and not file.is_relative_to(self._folder):
                    found.append(Proof(task_id, token=token))
        return found

    def _recover_attempt(self, hand_back: Callable[[DeadAttempt], None], folder: Path) -> None:
        with suppress(OSError, ValueError, Refused, NotFound):
            whose, task_id, token, *_ = json.loads((folder / CLAIM).read_text())
            if whose != self._whose:
                return
            kept = old_worktree.rescue(folder, self._home / "kept")
            hand_back(DeadAttempt(Proof(task_id, token=token), folder, kept))
        with suppress(OSError):
            confinement.discard(folder)
            if not old_worktree.has_work(folder):
                old_worktree.forget(folder)
                remove(folder)


@contextmanager
def _locking(run: Path) -> Iterator[None]:
    lock = os.open(run, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(lock)
