"""The folders that jobs and checks run in. Each holds a worktree and what it borrows from the user's environment.

They lie outside the user's checkout, so that no tool finds the user's sources by looking upward.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import BinaryIO

from coordinator.fleet.environments import node
from coordinator.fleet.environments.python import PythonEnvironment
from coordinator.fleet.git.repository import JOB_MARK, Repository, fields, wait_for_lock
from coordinator.fleet.git.worktrees import Worktree, remove
from coordinator.fleet.processes import Launcher, Watchdog
from coordinator.fleet.shell import CommandResult, Shell

SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "PATH")


def root_for(repository: Repository) -> Path:
    """Among the user's state, not their caches, since a folder here may hold the only copy of some work."""
    name = f"{repository.common.parent.name[:40]}-{hashlib.sha256(os.fsencode(repository.common)).hexdigest()[:8]}"
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "jetpack").resolve()
    with suppress(OSError):
        if not state.is_relative_to(repository.top):
            (state / name).mkdir(parents=True, exist_ok=True)
            return state / name
    (own := Path(tempfile.gettempdir(), f"jetpack-{os.getuid()}").resolve()).mkdir(mode=0o700, exist_ok=True)
    (own / name).mkdir(exist_ok=True)
    return own / name


class CheckoutSource:
    """What every checkout of one run is made from."""

    def __init__(self, repository: Repository, setup: str | None, environment: Mapping[str, str]) -> None:
        self.repository, self.setup, self.environment = repository, setup, environment
        self.name = (repository.common.parent if repository.common.name == ".git" else repository.common).name
        self.root = root_for(repository)
        self.python = PythonEnvironment.find(repository.top, environment)
        manifests = fields(repository.git("ls-files", "-z", "--", ":(glob)**/package.json"))
        self.node_modules = node.installed(repository.top, manifests)


class Checkout:
    """A folder, which only one attempt or check uses at a time, in whichever runner."""

    def __init__(self, source: CheckoutSource, name: str) -> None:
        """`name` is relative to the source's root, or absolute."""
        self._source, self.folder = source, source.root / name
        self.worktree = Worktree(source.repository, self.folder / "checkout" / source.name)
        self.path = self.worktree.path
        self.layer = self.folder / "python"
        self._lock: int | None = None
        self._survivors: list[int] = []
        self._watchdog: Watchdog | None = None

    def acquire(self, seconds: float) -> bool:
        (locks := self.folder.with_name("locks")).mkdir(parents=True, exist_ok=True)
        lock = os.open(locks / self.folder.name, os.O_RDONLY | os.O_CREAT, 0o600)
        if wait_for_lock(lock, seconds):
            self._lock = lock
        else:
            os.close(lock)
        return self._lock is not None

    def release(self) -> None:
        self.end_services()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def create(self, commit: str, branch: str | None = None) -> None:
        source = self._source
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.worktree.create(commit, branch)
        if source.python:
            source.python.layer(self.layer, self.path)
        self.borrow_packages()

    def borrow_packages(self) -> None:
        if not node.INSTALLS.search(self._source.setup or ""):
            node.lend(self._source.repository.top, self._source.node_modules, self.path)

    def shell(self, launcher: Launcher, variables: Mapping[str, str], log: BinaryIO) -> Shell:
        """In the folder that matches the one that the run was started in."""
        source, top = self._source, self._source.repository.top
        (folder := self.path / source.repository.prefix).mkdir(parents=True, exist_ok=True)
        environment = {
            **source.environment,
            **variables,
            "GIT_COMMITTER_NAME": source.repository.committer + JOB_MARK,
        }
        for name in filter(environment.get, SEARCH_PATHS):
            entries = environment[name].split(os.pathsep)
            ours = list(map(self.translate, entries))
            environment[name] = os.pathsep.join(dict.fromkeys(ours + entries * (name == "PATH")))
        if (modules := self.path.parent / node.MODULES).is_dir():
            borrowed = str(top / node.MODULES)
            environment["PATH"] = environment.get("PATH", os.defpath).replace(borrowed, str(modules))
        if source.python:
            search_path = f"{self.layer / 'bin'}{os.pathsep}{environment.get('PATH', os.defpath)}"
            environment |= {"VIRTUAL_ENV": str(self.layer), "PATH": search_path}
        return Shell(launcher, folder, environment, log)

    def translate(self, path: str) -> str:
        """The same place in this checkout, if the path is in the user's and this one has it too."""
        top, real = self._source.repository.top, Path(os.path.realpath(path))
        here = self.path / real.relative_to(top) if os.path.isabs(path) and real.is_relative_to(top) else None
        return str(here) if here and here.exists() else path

    def with_own_python(self, command: str) -> str:
        """A command may name a program of the user's Python environment by its path."""
        if not (python := self._source.python):
            return command

        def in_layer(named: re.Match[str]) -> str:
            return str(own) if (own := self.layer / "bin" / named[1]).exists() else named[0]

        return re.sub(rf"(?<![\w/]){re.escape(str(python.bin))}/([\w.-]+)", in_layer, command)

    def set_up(
        self, shell: Shell, watchdog: Watchdog, limit: Callable[[], float] = lambda: inf
    ) -> CommandResult | None:
        """What the setup starts lives as long as the checkout, or until it is set up again."""
        source = self._source
        if not source.setup:
            return None
        self.end_services()
        self._watchdog = watchdog
        result = shell.run("setup", self.with_own_python(source.setup), limit=limit, survivors=self._survivors)
        node.repoint(source.repository.top, source.node_modules, self.path)
        return result

    def end_services(self) -> None:
        while self._survivors and self._watchdog:
            self._watchdog.kill(self._survivors.pop())

    def remove(self) -> None:
        self.end_services()
        self.worktree.remove()
        remove(self.folder)
