"""A run's sandbox, and the enclosure that it makes for the processes of one job or check."""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from coordinator.sandbox import hints, home, places, variables
from coordinator.sandbox.backend import Backend
from coordinator.sandbox.grants import Grants
from coordinator.sandbox.home import RegistrySettings, UsersHome
from coordinator.sandbox.logins import Login, PrivateFile, UsersFile
from coordinator.sandbox.needs import MOVED, TOOLCHAINS, Needs
from coordinator.sandbox.policy import Access, Policy
from datalayer.engine.location import THROUGH_RUN

PRIVATE = "private"
"""In the folder that an enclosure belongs to: a link to its home and its temporary files."""
# These would lead a program to a place of the user's. Without them it uses the private home.
LEADING_OUT = re.compile(
    r"(?i)(PIP|UV|POETRY|RUFF|MYPY)_CACHE_DIR|npm_config_(cache|prefix|userconfig)|YARN_CACHE_FOLDER|GO(MOD)?CACHE|GOBIN"
    r"|CARGO_TARGET_DIR|PYTHONPYCACHEPREFIX|PNPM_HOME|XDG_RUNTIME_DIR|GIT_CONFIG_GLOBAL|BASH_ENV"
)


class Project(NamedTuple):
    """What the sandbox is told of the work that it is for."""

    top: Path
    """The user's checkout."""
    hidden: Sequence[Path]
    readable: Sequence[Path]
    for_setup: Sequence[Path]
    """What a setup may read besides."""
    programs: Sequence[Path]
    scripts: Sequence[str]
    """The user's commands, and the scripts that those lead to."""
    git_settings: str
    caches: Path
    store_port: int | None
    """If the store's server asks for no password there."""


class Sandbox:
    def __init__(self, backend: Backend, grants: Grants, environment: Mapping[str, str], project: Project) -> None:
        self.backend = backend
        self.grants = grants
        self.project = project
        self.users_home = UsersHome(environment)
        self.hidden_variables = {name for name, value in environment.items() if variables.is_hidden(name, value)}
        self.hidden_variables -= set(grants.variables)
        users = self.users_home.folder
        finder = places.Finder(users.resolve(), [project.top, *project.hidden, Path(tempfile.gettempdir()).resolve()])
        finder.add_variables(environment)
        for program in (Path(sys.executable), *project.programs):
            finder.add_program(program)
        for script in project.scripts:
            finder.add_script(script)
        for path in (*places.own_packages(), *project.readable):
            finder.add(path)
        toolchains = dict(self.users_home.find(TOOLCHAINS.reads))
        private = [path for path in (users, project.top, *project.hidden) if path != Path("/")]
        policy = places.system().limiting(Access.NONE, private)
        policy = policy.allowing(Access.READ, dict.fromkeys([*toolchains.values(), *finder.found]))
        policy = policy.allowing(Access.LIST, [places.own_packages()[0].parent])
        if "JETPACK_DB" not in grants.variables:
            policy = policy._replace(closed_port=project.store_port)
        granted = list(map(Path, [*grants.readable, *grants.writable]))
        self.policy = policy.allowing(Access.READ, granted).allowing(Access.WRITE, map(Path, grants.writable))
        # So that `~/...` still leads to what is granted, or named in a command.
        in_home = [path for path in (*finder.found, *granted) if users in path.parents and os.path.exists(path)]
        self.in_home = toolchains | {str(path.relative_to(users)): path for path in in_home}
        if users in granted:
            self.in_home |= {path.name: path for path in users.iterdir()}

    def enclose(self, owner: Path, writable: Iterable[Path], *, is_check: bool) -> "Enclosure":
        """`owner` is a folder that the processes can only read, and that has no enclosure yet."""
        # A socket's path has a limit of about a hundred bytes, so the temporary folder's must be short.
        private = Path(tempfile.gettempdir()).resolve() / f"jetpack-{os.urandom(6).hex()}"
        (owner / PRIVATE).symlink_to(private)  # This comes first, so that no kill leaves a folder that nobody knows of.
        private.mkdir(0o700)
        caches = self.project.caches / ("checks" if is_check else "jobs")
        for folder in (private / "home", private / "tmp", private / "settings", caches):
            folder.mkdir(parents=True, exist_ok=True)
        policy = self.policy.allowing(Access.READ, [private, owner])
        policy = policy.allowing(Access.WRITE, [private / "home", private / "tmp", caches, *writable])
        enclosure = Enclosure(self, policy, private, caches, self.users_home.registry_settings())
        (enclosure.home / ".gitconfig").write_bytes(os.fsencode(self.project.git_settings))
        settings = {it.name: enclosure.settings_file(it.name) for it in enclosure.registries}
        home.link(enclosure.home, enclosure.kept(TOOLCHAINS.keeps) | settings | self.in_home)
        return enclosure


def private_folder(owner: Path) -> Path | None:
    link = owner / PRIVATE
    return link.readlink() if link.is_symlink() else None


class Enclosure(NamedTuple):
    sandbox: Sandbox
    policy: Policy
    private: Path
    caches: Path
    registries: Sequence[RegistrySettings]
    is_setup: bool = False
    has_registry_logins: bool = False
    agents_variables: Sequence[str] = ()
    logins: Sequence[Login] = ()

    @property
    def home(self) -> Path:
        return self.private / "home"

    @property
    def is_whole(self) -> bool:
        return self.sandbox.backend.is_whole

    def allowing(self, access: Access, *paths: Path) -> "Enclosure":
        return self._replace(policy=self.policy.allowing(access, paths))

    def for_setup(self, *, with_logins: bool) -> "Enclosure":
        wider = self.allowing(Access.READ, *self.sandbox.project.for_setup)
        return wider._replace(is_setup=True, has_registry_logins=with_logins)

    def registry_logins(self) -> list[str]:
        """Those that the user has, each as the option that would grant it."""
        names = sorted(filter(variables.REGISTRIES.fullmatch, self.sandbox.hidden_variables))
        files = [it.path for it in self.registries if it.whole != it.without_logins]
        return [*(f"--env {name}" for name in names), *(f"--readable {shlex.quote(str(path))}" for path in files)]

    def for_agent(self, name: str, needs: Needs) -> "Enclosure":
        """Its `logins` must be carried while the agent runs, and once it has ended."""
        users = self.sandbox.users_home
        read = dict(users.find(needs.reads))
        # Its sessions may hold its login, so no other agent shares their folder.
        own = self._replace(caches=self.caches.with_name(f"{self.caches.name}-{name}"))
        own.caches.mkdir(0o700, exist_ok=True)
        home.link(self.home, own.kept(needs.keeps) | read)
        for copy, path in users.find(needs.copies):
            with suppress(OSError):
                PrivateFile(self.home, copy).write(path.read_bytes())
        logins = [Login(UsersFile(path), PrivateFile(self.home, copy)) for copy, path in users.find(needs.logins)]
        own = own.allowing(Access.READ, *read.values(), *needs.files).allowing(Access.WRITE, own.caches)
        return own._replace(agents_variables=needs.variables, logins=logins)

    def kept(self, names: Iterable[str]) -> dict[str, Path]:
        """They lie side by side, since a process could replace a folder between them with a link."""
        found = {}
        for name in names:
            found[name.rstrip("/")] = path = self.caches / name.rstrip("/").replace("/", "_")
            if name.endswith("/"):
                with suppress(FileExistsError):
                    path.mkdir()
        return found

    def settings_file(self, name: str) -> Path:
        return self.private / "settings" / name.replace("/", "_")

    def command(self, words: Sequence[str], folder: Path) -> list[str]:
        """Makes ready to start it, and returns the command that does."""
        for settings in self.registries:
            text = settings.whole if self.has_registry_logins else settings.without_logins
            self.settings_file(settings.name).write_bytes(os.fsencode(text))
        return [*self.sandbox.backend.prefix(self.policy, folder), *words]

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        kept = {name: value for name, value in given.items() if self._passes(name, value)}
        temporary = str(self.private / "tmp")
        # Java reads neither HOME nor TMPDIR.
        java = f"""-Duser.home="{self.home}" -Djava.io.tmpdir="{temporary}" {given.get("JAVA_TOOL_OPTIONS", "")}"""
        own = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temporary)
        if "JETPACK_DB" not in self.sandbox.grants.variables:
            own["JETPACK_DB"] = THROUGH_RUN
        return kept | own | {"HOME": str(self.home), "JAVA_TOOL_OPTIONS": java.strip()}

    def _passes(self, name: str, value: str) -> bool:
        if name in self.sandbox.grants.variables:
            return True
        if name in MOVED or LEADING_OUT.fullmatch(name):
            return os.path.isabs(value) and self.policy.access(Path(os.path.realpath(value))) is Access.WRITE
        if any(fnmatchcase(name, pattern) for pattern in self.agents_variables):
            return True
        if self.has_registry_logins and variables.REGISTRIES.fullmatch(name):
            return True
        return not variables.is_hidden(name, value)

    def grants_for(self, output: str, command: str) -> list[str]:
        """The options that may mend a command which has failed with this output."""
        options = hints.for_variables(f"{command} {output}", self.sandbox.hidden_variables)
        options += hints.for_paths(output, self.policy, self.home, self.sandbox.users_home.folder)
        if self.policy.closed_port and re.search(rf"\b{self.policy.closed_port}\b", output):
            options.append("--env JETPACK_DB")
        if self.is_setup and not self.has_registry_logins:
            options += self.registry_logins()
        return list(dict.fromkeys(options))[: hints.MOST_NAMED]
