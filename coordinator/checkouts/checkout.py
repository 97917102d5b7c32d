"""The folders that jobs and checks run in. Each holds a clone, and what it borrows from the user's environment.

They lie outside the user's checkout, so that no tool finds the user's sources by looking upward.
"""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf
from pathlib import Path
from typing import BinaryIO

from coordinator.checkouts import confinement, setup_rights
from coordinator.checkouts.clone import Clone
from coordinator.checkouts.environments import detection, node, python, redirect
from coordinator.checkouts.environments.project_files import PYTHON_INSTALLERS, ProjectFiles
from coordinator.checkouts.environments.python import PythonEnvironment
from coordinator.checkouts.folders import is_inside, own_name, remove, state_folder
from coordinator.checkouts.watches import Watches
from coordinator.git import trees
from coordinator.git.locks import wait_for_lock
from coordinator.git.repository import Repository, fields
from coordinator.processes import strays
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.shell import CommandResult, Shell
from coordinator.sandbox.enclosure import Enclosure
from coordinator.sandbox.grants import Grants

SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "PATH")
REDIRECT = "JETPACK_REDIRECT"
NO_LOGINS = b"\nThe work has changed code that the setup runs, so that gets no login of a package registry.\n"


def root_for(repository: Repository) -> Path:
    """Among the user's state, not their caches, since a folder here may hold the only copy of some work."""
    name = own_name(repository.common)
    state = state_folder().resolve()
    with suppress(OSError):
        if not state.is_relative_to(repository.top):
            (state / name).mkdir(parents=True, exist_ok=True)
            return state / name
    own = Path(tempfile.gettempdir(), f"jetpack-{os.getuid()}").resolve()
    own.mkdir(mode=0o700, exist_ok=True)
    (own / name).mkdir(exist_ok=True)
    return own / name


class CheckoutSource:
    """What every checkout of one run is made from."""

    def __init__(
        self,
        repository: Repository,
        setup: str | None,
        environment: Mapping[str, str],
        commands: Sequence[str] = (),
        grants: Grants | None = None,
    ) -> None:
        """An empty `setup` means none, whatever a change declares. `commands` are the words of the others that will
        run. There is a sandbox if there are `grants`."""
        self.repository = repository
        self.setup = setup
        self.environment = environment
        self.name = (repository.common.parent if repository.common.name == ".git" else repository.common).name
        self.root = root_for(repository)
        self.head = repository.git("rev-parse", "HEAD")
        """The user's commit, which is the one that their installed packages are for."""
        self.python = PythonEnvironment.find(repository.top, environment)
        """The active one."""
        places = [Path(folder, name) for folder in {"", repository.prefix} for name in python.USUAL_FOLDERS]
        words = [found[1] for text in (setup or "", *commands) for found in python.PROGRAM.finditer(text)]
        named = list(filter(None, (python.named_folder(word, environment) for word in words)))
        self.pythons = {self.python.prefix: self.python} if self.python else {}
        """By their folders: the active one, those in the user's checkout, and those that commands name."""
        for folder in filter(python.is_environment, [*((repository.top / it).resolve() for it in places), *named]):
            if found := self.pythons.get(folder) or PythonEnvironment.find(repository.top, environment, folder):
                self.pythons[folder] = found
        self.layered = [it for it in self.pythons if it in named or self.pythons[it] is self.python]
        """Those that get a layer beside each checkout."""
        folders = {place: (repository.top / place).resolve() for place in places}
        self.pythons_in_checkout = {place: self.pythons[it] for place, it in folders.items() if it in self.pythons}
        manifests = fields(repository.git("ls-files", "-z", "--", ":(glob)**/package.json"))
        self.node_modules = node.installed(repository.top, manifests)
        self.watches = Watches()
        borrowed = [place for it in self.pythons.values() for place in it.places()]
        self.sandbox = confinement.open_sandbox(grants, repository, environment, commands, borrowed, setup)

    @cached_property
    def node_modules_version(self) -> str:
        return node.version(self.repository.top, self.node_modules)

    def installers(self) -> list[str]:
        """Many a project has the lock file of a tool that this user does not develop it with."""
        if self.python and self.python.has_pip and self.python.sources():
            return []
        search_path = self.environment.get("PATH", os.defpath)
        return [name for name in PYTHON_INSTALLERS if shutil.which(name, path=search_path)]


class Checkout:
    """A folder, which only one attempt or check uses at a time, in whichever run."""

    is_for_checks = False

    def __init__(self, source: CheckoutSource, name: str) -> None:
        """`name` is relative to the source's root, or absolute."""
        self._source = source
        self.repository = source.repository
        self.folder = source.root / name
        self.path = self.folder / "checkout" / source.name
        self.clone = Clone(source.repository, self.path, self.folder)
        self.commit = source.head
        """The one that is checked out."""
        self.setup: str | None = None
        """The command that prepares what is checked out."""
        self.is_set_up = False
        """Whether it still has all that the setup would make."""
        self.layer = self.folder / "python"
        self.layers = {
            prefix: self.layer if source.pythons[prefix] is source.python else self.folder / f"python-{number}"
            for number, prefix in enumerate(source.layered)
        }
        self.stand_ins: list[Path] = []
        """The layers that stand where the user's checkout has a virtual environment."""
        self._unconfined_since: float | None = None
        self._lock: int | None = None
        self._survivors: list[int] = []
        self._watchdog: Watchdog | None = None

    def acquire(self, seconds: float) -> bool:
        locks = self.folder.with_name("locks")
        locks.mkdir(parents=True, exist_ok=True)
        lock = os.open(locks / self.folder.name, os.O_RDONLY | os.O_CREAT, 0o600)
        is_ours = wait_for_lock(lock, seconds)
        if is_ours:
            self._lock = lock
        else:
            os.close(lock)
        return is_ours

    def release(self) -> None:
        self.end_services()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def is_in_place(self) -> bool:
        """A job may have removed it, or put a link in its place."""
        return self.path.is_dir() and is_inside(self.folder, str(self.path.relative_to(self.folder)))

    def create(self, commit: str, branch: str | None = None) -> None:
        self.check_out(commit, branch)
        self.furnish()

    def furnish(self) -> None:
        """Give it whatever it lacks of the user's environment."""
        (self.folder / "start-up").mkdir(exist_ok=True)
        shutil.copyfile(redirect.__file__, self.folder / "start-up" / "sitecustomize.py")
        self.make_layers()
        self.borrow_packages()

    def check_out(self, commit: str, branch: str | None = None, *, is_as_indexed: bool = False) -> None:
        self.clone.check_out(commit, branch, is_as_indexed=is_as_indexed)
        self.commit = commit
        self.setup = self.setup_for(commit)

    def setup_for(self, commit: str) -> str | None:
        if self._source.setup is None:
            return self._setup_for_manifests(commit)
        return self._source.setup

    def _setup_for_manifests(self, commit: str) -> str | None:
        """The packages that are borrowed from the user lack whatever a manifest has gained since their commit."""
        prefix = self.repository.prefix
        changed = [change.path for change in trees.diff(self.repository, self._source.head, commit)]
        manifests = [path for path in changed if path.startswith(prefix) and detection.is_manifest(path)]
        if not manifests:
            return None
        committed = [path.removeprefix(prefix) for path in self.clone.index.entries() if path.startswith(prefix)]
        files = ProjectFiles(
            self.path / prefix, committed, editable=False, warn=lambda _: None, installers=self._source.installers()
        )
        return detection.setup_for(files, manifests)

    def make_layers(self) -> None:
        for prefix, layer in self.layers.items():
            if not layer.exists():
                self._source.pythons[prefix].layer(layer, self.path)

    def borrow_packages(self) -> None:
        if node.INSTALLS.search(self.setup or ""):
            remove(self.path.parent / node.MODULES)  # Node would still find what was lent for an earlier commit.
        else:
            node.lend(self.repository.top, self._source.node_modules, self.path)

    def shell(self, launcher: Launcher, variables: Mapping[str, str], log: BinaryIO) -> Shell:
        """In the folder that matches the one that the run was started in."""
        folder = self.path / self.repository.prefix
        folder.mkdir(parents=True, exist_ok=True)
        if not (self._source.sandbox or self._unconfined_since):
            self._unconfined_since = time.time()
        return Shell(launcher, folder, self._environment(variables), log, self._enclosure())

    def _environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The user's, with the paths that lead to their sources and packages pointed at this checkout's."""
        source = self._source
        environment = {**source.environment, **variables}
        for name in filter(environment.get, SEARCH_PATHS):
            entries = environment[name].split(os.pathsep)
            translated = list(map(self.translate, entries))
            if name == "PATH":  # A program that the checkout lacks is still found among the user's.
                translated += entries
            environment[name] = os.pathsep.join(dict.fromkeys(translated))
        modules = self.path.parent / node.MODULES
        if modules.is_dir():
            borrowed = str(self.repository.top / node.MODULES)
            environment["PATH"] = environment.get("PATH", os.defpath).replace(borrowed, str(modules))
            if (modules / ".pnpm").is_dir():  # Unlike npm, pnpm does not look upward for commands.
                environment["PATH"] = f"{modules / '.bin'}{os.pathsep}{environment['PATH']}"
        if source.python:
            # If the active environment is in the user's checkout, a setup may well make this checkout's own there.
            own = [self.path / it for it, found in source.pythons_in_checkout.items() if found is source.python]
            search_path = [*(str(it / "bin") for it in (*own, self.layer)), environment.get("PATH", os.defpath)]
            environment |= {"VIRTUAL_ENV": str(self.layer), "PATH": os.pathsep.join(search_path)}
        of_uv = environment.get("UV_PROJECT_ENVIRONMENT", "")
        if os.path.isabs(of_uv):
            environment["UV_PROJECT_ENVIRONMENT"] = str(self.layers.get(Path(of_uv).resolve(), self.folder / "uv"))
        start_up = [str(self.folder / "start-up"), environment.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, start_up))
        environment[REDIRECT] = self._redirection
        return environment

    @property
    def _redirection(self) -> str:
        return f"{self.repository.top}\n{self.path}"

    def _enclosure(self) -> Enclosure | None:
        """The rest of the folder stays read-only, since jetpack trusts what it has written there."""
        sandbox = self._source.sandbox
        if not sandbox:
            return None
        confinement.discard(self.folder)
        (self.folder / "uv").mkdir(exist_ok=True)
        own = [self.path, self.path.parent / node.MODULES, self.clone.git_dir, self.folder / "uv"]
        return sandbox.enclose(self.folder, [*own, *self.layers.values()], is_check=self.is_for_checks)

    def translate(self, path: str) -> str:
        """The same place in this checkout, if the path is in the user's and this one has it too."""
        real = Path(os.path.realpath(path))
        if not (os.path.isabs(path) and real.is_relative_to(self.repository.top)):
            return path
        here = self.path / real.relative_to(self.repository.top)
        return str(here) if here.exists() else path

    def with_own_python(self, command: str) -> str:
        """A command may name a program of one of the user's Python environments by its path."""
        source = self._source

        def in_layer(named: re.Match[str]) -> str:
            folder = python.named_folder(named[1], source.environment)
            if folder not in self.layers:
                return named[0]
            # These are in the order of the PATH, so that a program is the same one by its name and by its path.
            inside = [self.path / it for it, found in source.pythons_in_checkout.items() if found.prefix == folder]
            programs = (layer / "bin" / named[2] for layer in (*inside, self.layers[folder]))
            return str(next(filter(Path.exists, programs), named[0]))

        if source.python:  # The general pattern below would miss its path if that has a space.
            pattern = rf"(?<![\w/])({re.escape(str(source.python.bin.parent))})/bin/([\w.-]+)"
            command = re.sub(pattern, in_layer, command)
        return python.PROGRAM.sub(in_layer, command)

    def set_up(
        self, shell: Shell, watchdog: Watchdog, limit: Callable[[], float] = lambda: inf
    ) -> CommandResult | None:
        """What the setup starts lives as long as the checkout, or until it is set up again."""
        result = self.run_setup(shell, watchdog, limit) if self.setup and not self.is_set_up else None
        # These come after the setup, since one that makes its own environment expects to find none.
        for place, environment in self._source.pythons_in_checkout.items():
            folder = self.path / place
            if folder.parent.is_dir() and not os.path.lexists(folder):
                environment.layer(folder, self.path, over=self.layers.get(environment.prefix))
                self.stand_ins.append(folder)
        return result

    def run_setup(self, shell: Shell, watchdog: Watchdog, limit: Callable[[], float]) -> CommandResult:
        assert self.setup
        self.end_services()
        self._watchdog = watchdog
        if shell.sandbox:
            has_logins = bool(shell.sandbox.registry_logins())
            is_trusted = has_logins and setup_rights.is_users_own(
                self.repository, self._source.head, self.commit, self.setup
            )
            if has_logins and not is_trusted:
                shell.log.write(NO_LOGINS)
            shell = shell._replace(sandbox=shell.sandbox.for_setup(with_logins=is_trusted))
        result = shell.run("setup", self.with_own_python(self.setup), limit=limit, survivors=self._survivors)
        node.repoint(self.repository.top, self._source.node_modules, self.path)
        return result

    def end_services(self) -> None:
        while self._survivors and self._watchdog:
            self._watchdog.kill(self._survivors.pop())

    def end_use(self) -> None:
        """End its processes, and remove its home and its temporary files."""
        self.end_services()
        if self._unconfined_since:
            strays.end({REDIRECT: self._redirection}, self._unconfined_since)
            self._unconfined_since = None
        sandbox = self._source.sandbox
        confinement.discard(self.folder, may_have_strays=not (sandbox and sandbox.backend.is_whole))
        self.stand_ins.clear()

    def remove(self) -> None:
        self.end_services()
        # A run that died under format 2 has left a linked worktree, which the user's repository has a record of.
        if (self.path / ".git").is_file() and not self.clone.git_dir.exists():
            self.repository.answer("worktree", "remove", "--force", "--force", str(self.path))
        confinement.discard(self.folder)
        remove(self.folder)
        self.stand_ins.clear()
