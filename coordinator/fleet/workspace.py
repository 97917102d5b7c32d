"""The files of runs: logs that stay, and a folder for each attempt that lets a later run clear up after a dead one."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from coordinator.fleet.git.worktrees import GitError, Repository, Worktree
from coordinator.service.operations import Service
from datalayer import Claim, Invalid, NotFound, Proof, Refused, Task
from datalayer.engine import location
from datalayer.model.records import to_millis

CLAIM = "claim.json"


def attempt_name(task_id: str, claimed_at: datetime) -> str:
    return f"{task_id}-{to_millis(claimed_at)}"


class Workspace:
    """A run is alive for as long as the lock on its folder is held."""

    def __init__(self, store: str, org: str) -> None:
        self._whose = [store if "://" in store else os.path.realpath(store), org]
        home = location.own_folder()
        location.make_folder(home)
        self.logs, self._runs = home / "logs", home / "runs"
        for folder in (self.logs, self._runs):
            folder.mkdir(exist_ok=True)
        # Under a hidden name until it is locked, or another run could take it for dead.
        unborn = Path(tempfile.mkdtemp(prefix=".", dir=self._runs))
        self.lock = os.open(unborn, os.O_RDONLY)
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        self._folder = unborn.rename(unborn.with_name(f"run{unborn.name}"))

    def open_attempt(self, claim: Claim, branch: str | None) -> Path:
        folder = self._folder / attempt_name(claim.task.id, claim.task.claimed_at or claim.task.updated_at)
        folder.mkdir(exist_ok=True)
        (folder / CLAIM).write_text(json.dumps([self._whose, claim.task.id, claim.token, branch]))
        return folder

    def close(self) -> None:
        with suppress(OSError):  # What an attempt could not clear away is left for the next run.
            self._folder.rmdir()
        os.close(self.lock)

    def recover(self, jetpack: Service) -> Iterator[Task]:
        """Hand back the tasks of dead runs, and remove their worktrees. Yields those tasks."""
        for run in self._runs.glob("run*"):
            with suppress(BlockingIOError, FileNotFoundError), _locking(run):
                for attempt in list(run.iterdir()):
                    yield from self._recover_attempt(jetpack, attempt)
                with suppress(OSError):
                    run.rmdir()

    def _recover_attempt(self, jetpack: Service, attempt: Path) -> Iterator[Task]:
        with suppress(OSError, ValueError, Refused, NotFound):
            whose, task_id, token, branch = json.loads((attempt / CLAIM).read_text())
            if whose != self._whose:
                return
            if branch:
                with suppress(GitError, Invalid):
                    Worktree(Repository(Path.cwd(), branch), attempt).close()
            yield jetpack.release(Proof(task_id, token=token))
        shutil.rmtree(attempt, ignore_errors=True)


@contextmanager
def _locking(run: Path) -> Iterator[None]:
    lock = os.open(run, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(lock)
