"""The places that programs must be able to read: the system, and whatever the user's PATH and commands lead to."""

import os
import re
import site
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from coordinator.sandbox.policy import Access, Policy, links_on_the_way

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/etc/resolv.conf"),
    *("/var/cache/fontconfig", "/var/lib/dpkg", "/var/lib/ca-certificates", "/var/lib/locales", "/var/lib/texmf"),
    *("/nix/store", "/run/current-system", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew"),
    *("/Applications", "/Library", "/private/var/db", "/private/var/select"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
)
# Root could read these.
SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"),
    *("/etc/pki/tls/private", "/etc/letsencrypt", "/etc/wireguard", "/etc/kubernetes", "/etc/NetworkManager"),
)
# Variables that name a toolchain, or a file that one reads.
NAMING_PATHS = re.compile(
    r"(PYTHON|NODE_|LD_LIBRARY_|LIBRARY_|PKG_CONFIG_|CLASS|C|GEM_|PLAYWRIGHT_BROWSERS_)PATH|GOROOT|CONDA_PREFIX|NVM_DIR"
    r"|(JAVA|RUSTUP|GEM|ANDROID|VOLTA|MAVEN)_HOME|(PYENV|RBENV|DOTNET)_ROOT|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|NODE_EXTRA_CA_CERTS|PIP_(CERT|FIND_LINKS|CONSTRAINT)|UV_FIND_LINKS|GIT_SSL_CAINFO|CARGO_HTTP_CAINFO"
)
PROGRAM_FOLDERS = ("bin", "sbin", "shims")
OF_AN_INSTALLATION = ("lib", "libexec", "pkg", "pyvenv.cfg", "conda-meta")
SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar")
PATH_IN_TEXT = re.compile(
    r"""'(/[^'\n]+)'|"((?:/|\$HOME/|\$\{HOME\}/)[^"\n]+)"|(?<![\w.$}/])((?:~|\$HOME|\$\{HOME\})?/[\w@%+.,/-]+)"""
)
SCRIPT_BYTES = 8000


@cache
def system() -> Policy:
    return Policy().allowing(Access.READ, map(Path, SYSTEM)).limiting(Access.NONE, map(Path, SYSTEM_SECRETS))


def own_packages() -> list[Path]:
    """jetpack's code, since a job may run `jetpack`."""
    here = Path(__file__).parents[2]
    packages = [here / name for name in ("coordinator", "datalayer", "planloader")]
    libraries = [it for it in sys.path if it.endswith(("site-packages", "dist-packages"))]
    return [*packages, *map(Path, [sys.prefix, sys.base_prefix, site.getusersitepackages(), *libraries])]


class Finder:
    """Collects what is reached from programs. It never takes a folder whole that holds one of the `private` ones."""

    def __init__(self, home: Path, private: Iterable[Path]) -> None:
        self._home = home
        self._too_wide = {place for path in (home / ".local", *private) for place in (path, *path.parents)}
        self._seen: set[Path] = set()
        self._seen_words: set[tuple[str, ...]] = set()
        self.found: list[Path] = []

    def add(self, path: Path) -> None:
        if path.is_absolute() and Path(os.path.realpath(path)) not in self._too_wide:
            self.found.append(path)

    def add_variables(self, environment: Mapping[str, str]) -> None:
        for folder in os.get_exec_path(environment):
            self.add_program_folder(Path(folder))
        for name in filter(NAMING_PATHS.fullmatch, environment):
            for path in environment[name].split(os.pathsep):
                self.add(Path(path))

    def add_program_folder(self, folder: Path) -> None:
        if not folder.is_absolute() or folder in self._seen:
            return
        self._seen.add(folder)
        self.add(folder)
        look_at = self.add_program if folder.resolve() in self._too_wide else self._read_if_script
        if _is_in_installation(folder):
            self.add(folder.parent)
        with suppress(OSError), os.scandir(folder) as entries:
            # A run waits for this, and the system's folders have thousands of programs that lead nowhere else.
            is_systems = _is_systems(os.path.realpath(folder))
            for entry in entries:
                if entry.is_symlink():
                    self._follow(entry.path, is_systems=is_systems)
                elif not is_systems and os.access(entry, os.X_OK):
                    look_at(Path(entry))

    def _follow(self, link: str, *, is_systems: bool) -> None:
        target = os.readlink(link)
        if is_systems and ("/" not in target or _is_systems(os.path.normpath(os.path.join(link, "..", target)))):
            return
        if os.access(link, os.X_OK):
            self.add_program(Path(link))

    def add_program(self, program: Path) -> None:
        """With its installation, and the programs that it is a link to or a script for."""
        if program in self._seen or not os.path.isfile(program):
            return
        self._seen.add(program)
        self.add(program)
        real = program.resolve()
        # A virtual environment's Python is a link, and needs both its own folder and that of its target.
        for hop in (*(link for link, _ in links_on_the_way(program) if link.is_file()), real):
            if not _is_systems(hop):
                self._add_surroundings(hop)
        if not _is_systems(real):
            self._read_if_script(real)

    def _read_if_script(self, program: Path) -> None:
        if os.path.isfile(program):
            with suppress(OSError), open(program, "rb") as file:
                if file.read(2) == b"#!":
                    self.add_script(os.fsdecode(file.read(SCRIPT_BYTES)))

    def _add_surroundings(self, program: Path) -> None:
        folder = program.parent
        in_home = folder.relative_to(self._home).parts if folder.is_relative_to(self._home) else ()
        if "node_modules" in program.parts:
            self.add(Path(*program.parts[: program.parts.index("node_modules") + 1]))
        elif _is_in_installation(folder):
            self.add_program_folder(folder)
        elif len(in_home) > 2 and in_home[0].startswith("."):  # Such as ~/.local/share/TOOL/versions/1.2
            self.add(folder)

    def add_script(self, text: str) -> None:
        """Only the programs that it names. Other paths in it may be just what it is meant not to get."""
        for found in set(PATH_IN_TEXT.findall(text)) - self._seen_words:
            self._seen_words.add(found)
            path = Path(re.sub(r"^(~|\$HOME|\$\{HOME\})", lambda _: str(self._home), "".join(found)))
            if "\0" in str(path):
                continue
            if path.suffix in SCRIPT_SUFFIXES or path.name == "activate" or os.access(path, os.X_OK):
                self.add_program(path)


def _is_systems(path: Path | str) -> bool:
    return f"{path}/".startswith(("/usr/", "/bin/", "/sbin/", "/lib/", "/etc/", "/nix/store/"))


def _is_in_installation(folder: Path) -> bool:
    """A project of the user's may have `bin` and `lib` too, but then it has a repository."""
    prefix = folder.parent
    if folder.name == "shims" or prefix.name == "node_modules":
        return True
    if folder.name not in PROGRAM_FOLDERS or os.path.exists(prefix / ".git"):
        return False
    return any(os.path.exists(prefix / name) for name in OF_AN_INSTALLATION)
