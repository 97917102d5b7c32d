"""A small virtual environment for each checkout, layered on the user's active one.

`PYTHONPATH` would not do. An editable install's finder would still serve a module that the job deleted, and
`pip install -e .` would point the user's own environment at a folder that is about to be removed.
"""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Self
from urllib.parse import unquote, urlparse

PROBE = """
import json, os, site, sys, sysconfig
sites = site.getsitepackages()
if site.ENABLE_USER_SITE:
    sites.append(site.getusersitepackages())
print(json.dumps({
    "prefix": sys.prefix, "executable": sys.executable, "version": "%d.%d" % sys.version_info[:2],
    "base": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    "scripts": sysconfig.get_path("scripts"),
    "sites": [path for path in sys.path if path in sites and os.path.isdir(path)],
    "library": sysconfig.get_path("purelib", "posix_prefix", {"base": "."}),
}))"""
# An absolute path in a path file, or in the quotes of a finder module.
ABSOLUTE_PATH = re.compile(r"""(?m)^/[^\r\n]*|(?<=['"])/[^'"\r\n]*""")
ACTIVATE = 'export VIRTUAL_ENV={folder}\nexport PATH="$VIRTUAL_ENV/bin:$PATH"\ndeactivate() {{ :; }}\n'
# Python would otherwise write bytecode into the user's own environment.
NO_BYTECODE = "import sys; sys.dont_write_bytecode = True"
# The last path file that Python reads. It makes an editable install of the checkout win over any copy of the
# project among the user's packages.
EDITABLES_FIRST = (
    "import sys; sys.path.sort(key=lambda path: path in {sites!r}); "
    "sys.meta_path.sort(key=lambda finder: not getattr(finder, '__module__', '').startswith('__editable__'))"
)
SOURCE_FOLDERS = ("src", "lib", "")
NOT_COPIED = re.compile(r"^\.\./|\.dist-info/|\.pyc$")
"""The files of an installed package that its installer has made."""
USUAL_FOLDERS = (".venv", "venv", "env")
# A path such as `.venv/bin/pytest` in a command. The groups are the folder above `bin`, and the program's name.
PROGRAM = re.compile(r"""(?<![^\s;&|<>()'"=])((?:"\$[\w{}]+")?[^\s;&|<>()'"=]*)/bin/([\w.-]+)""")


def is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def named_folder(text: str, variables: Mapping[str, str]) -> Path | None:
    """The folder that a shell would take this for, if it is an absolute one."""
    text = re.sub(r"^~(?=/)", "${HOME}", text.replace('"', ""))
    text = Template(text).safe_substitute(variables)
    return Path(os.path.realpath(text)) if os.path.isabs(text) else None


def _text(file: Path, most: int = -1) -> str:
    """Empty for anything but a file that can be read."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return os.fsdecode(opened.read(most))
    return ""


class PythonEnvironment:
    def __init__(self, facts: Mapping[str, str], sites: list[Path], top: Path, search_path: list[str]) -> None:
        self._facts = facts
        self._sites = sites
        self._top = top
        self.prefix = Path(facts["prefix"]).resolve()
        self.bin = Path(facts["executable"]).parent
        self.library = Path(facts["library"])
        self._files = dict(self._start_up_files())
        self._copies = dict(self._installed_copies())
        self._links = {it.name: it.resolve() for site in sites for it in site.iterdir() if self._is_link_to_source(it)}
        self._scripts = dict(self._scripts_in([*search_path, facts["scripts"]]))

    @classmethod
    def find(cls, top: Path, variables: Mapping[str, str], folder: Path | None = None) -> Self | None:
        """The one in `folder`, or else that of the first Python on the PATH. `top` is the user's checkout."""
        search_path = [str(folder / "bin")] if folder else os.get_exec_path(variables)
        found = (shutil.which(name, path=place) for place in search_path for name in ("python", "python3"))
        with suppress(OSError, ValueError, IndexError, subprocess.SubprocessError):
            python = next(filter(None, found), None)
            if python is None:
                return None
            command = [python, "-EB", "-c", PROBE]
            probe = subprocess.run(command, cwd=top, env=variables, capture_output=True, check=True, timeout=30)
            facts = json.loads(probe.stdout.splitlines()[-1])
            sites = [Path(site) for site in facts.pop("sites")]
            return cls(facts, sites, top, search_path)
        return None

    def source(self, path: str | Path) -> Path | None:
        """Where in the user's checkout a path is, if it is there and is no part of the environment."""
        real = Path(os.path.realpath(path))
        inside = real.is_relative_to(self._top) and not (real.is_relative_to(self.prefix) and self._is_in_checkout)
        return real.relative_to(self._top) if inside else None

    @property
    def _is_in_checkout(self) -> bool:
        return self._top in self.prefix.parents

    def _is_link_to_source(self, entry: Path) -> bool:
        return entry.is_symlink() and self.source(entry) is not None

    def _start_up_files(self) -> Iterator[tuple[str, str]]:
        """The path files, and the modules beside them that name the user's checkout, as an editable's finder does."""
        for site in reversed(self._sites):
            for file in site.glob("*.pth"):
                lines = _text(file).splitlines()
                as_is = ("#", "import ", "import\t")
                yield file.name, "\n".join(it if it.startswith(as_is) else str(site / it) for it in lines if it.strip())
            for file in site.glob("_*.py"):
                text = _text(file)
                if any(map(self.source, ABSOLUTE_PATH.findall(text))):
                    yield file.name, text

    def _scripts_in(self, folders: list[str]) -> Iterator[tuple[str, str]]:
        """The name and text of each script that this Python runs, with a NUL in place of the interpreter's path.

        jetpack's own script is left out, because it must work whatever a job does to the checkout.
        """
        interpreter = re.compile(rf"{re.escape(str(self.bin))}/python[\d.]*")
        seen = {"jetpack"}
        for folder in dict.fromkeys(map(os.path.realpath, filter(os.path.isdir, folders))):
            for file in Path(folder).glob("*"):
                if file.name in seen:
                    continue
                head = _text(file, 400)
                if head.startswith("#!") and interpreter.search(head):
                    seen.add(file.name)
                    yield file.name, interpreter.sub("\0", _text(file), 1)

    def sources(self) -> set[Path]:
        """The parts of the user's checkout that editable installs point at."""
        paths = [path for text in self._files.values() for path in ABSOLUTE_PATH.findall(text)]
        sources = map(self.source, [*paths, *self._links.values()])
        return {source for source in sources if source is not None}

    def places(self) -> list[Path]:
        """What a layer over it reads. That includes other projects that are installed as editable."""
        named = [path for text in self._files.values() for path in ABSOLUTE_PATH.findall(text)]
        elsewhere = [Path(path) for path in named if self.source(path) is None]
        return [self.prefix, Path(self._facts["base"]).resolve().parent.parent, *self._sites, *elsewhere]

    @property
    def description(self) -> str:
        """It differs if a layer over it would."""
        return ascii(
            (
                self._facts,
                self._sites,
                *(sorted(it.items()) for it in (self._files, self._copies, self._links, self._scripts)),
            )
        )

    @property
    def has_pip(self) -> bool:
        return any((site / "pip").is_dir() for site in self._sites)

    def copied_projects(self) -> list[str]:
        """The packages that were installed from the user's checkout as copies, and that no change can reach."""
        return [name for name, folder in self._copies.items() if folder is None]

    def _installed_copies(self) -> Iterator[tuple[str, Path | None]]:
        """Each with the folder of the user's checkout that has all its files, if one does."""
        records = [file for site in self._sites for file in site.glob("*.dist-info/direct_url.json")]
        for file in records:
            with suppress(ValueError, LookupError):
                origin = json.loads(_text(file))
                project = self.source(unquote(urlparse(origin["url"]).path))
                if not origin["dir_info"].get("editable") and project is not None:
                    yield file.parent.name.partition("-")[0], self._copied_from(project, file.with_name("RECORD"))

    def _copied_from(self, project: Path, record: Path) -> Path | None:
        listed = [row[0] for row in csv.reader(_text(record).splitlines()) if row]
        copied = [path for path in listed if not NOT_COPIED.search(path)]
        for folder in (project / name for name in SOURCE_FOLDERS):
            if copied and all((self._top / folder / path).exists() for path in copied):
                return folder
        return None

    def layer(self, folder: Path, checkout: Path, over: Path | None = None) -> None:
        """Make the environment in `folder`, with editable installs pointed at `checkout`. It may lie `over` another
        layer, and then has what is installed there too."""

        def repointed(match: re.Match[str]) -> str:
            source = self.source(match[0])
            return match[0] if source is None else str(checkout / source)

        base = Path(self._facts["base"])
        scripts = folder / "bin"
        library = folder / self.library
        for made in (scripts, library):
            made.mkdir(parents=True)
        (folder / "pyvenv.cfg").write_bytes(
            os.fsencode(f"home = {base.parent}\ninclude-system-site-packages = false\n")
        )
        (folder / ".gitignore").write_text("*\n")
        (scripts / "activate").write_bytes(os.fsencode(ACTIVATE.format(folder=shlex.quote(str(folder)))))
        for name in ("python", "python3", f"python{self._facts['version']}"):
            (scripts / name).symlink_to(base)
        # Python reads path files in order of name, so "!" comes first and "~" last. It does not read those of a folder
        # that another path file adds, so the user's path files are copied into the layer.
        below = [f"import site; site.addsitedir({str(over / self.library)!r})"] if over else []
        files = {"!jetpack.pth": "\n".join([NO_BYTECODE, *below, *map(str, self._sites)])}
        files |= {name: ABSOLUTE_PATH.sub(repointed, text) for name, text in self._files.items()}
        # A check would import the user's copy of the project, and so pass whatever the change is.
        files |= {f"{name}-source.pth": str(checkout / folder) for name, folder in self._copies.items() if folder}
        files["~jetpack.pth"] = EDITABLES_FIRST.format(sites=list(map(str, self._sites)))
        for name, text in files.items():
            (library / name).write_bytes(os.fsencode(text + "\n"))
        for name, target in self._links.items():
            (library / name).symlink_to(checkout / target.relative_to(self._top))
        for name, text in self._scripts.items():
            script = scripts / name
            if not script.exists():
                script.write_bytes(os.fsencode(_run_by(text, scripts / "python")))
                script.chmod(0o755)


def _run_by(script: str, python: Path) -> str:
    """Put the path of `python` in place of the NUL in `script`.

    A `#!` line cannot hold a path with a space. `env` is used then, and finds the layer first on the PATH.
    """
    spaced = " " in str(python) and script.startswith("#!\0")
    return script.replace("\0", "/usr/bin/env python" if spaced else str(python))
