"""Tells the sandbox about a project: what of it to hide, and what its clones and commands must be able to read."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from coordinator.checkouts import check_scope, clone, setup_rights, submodule_objects
from coordinator.checkouts.folders import own_name, remove, state_folder
from coordinator.git import config, trees
from coordinator.git.repository import Repository
from coordinator.processes import strays
from coordinator.sandbox import choice, enclosure
from coordinator.sandbox.enclosure import Project, Sandbox
from coordinator.sandbox.grants import Grants
from datalayer.engine import location
from datalayer.engine.drivers.open_port import open_port

STORE_FILES = ("", "-wal", "-shm")
SETTINGS_THAT_NAME_FILES = ("core.excludesfile", "core.attributesfile", "commit.template", "http.sslcainfo")


def open_sandbox(
    grants: Grants | None,
    repository: Repository | None,
    environment: Mapping[str, str],
    commands: Iterable[str],
    borrowed: Iterable[Path] = (),
    setup: str | None = None,
) -> Sandbox | None:
    """There is none without `grants`. `commands` are the words of what will run, and a line for a shell is one."""
    if grants is None:
        return None
    backend = choice.choose()
    top = repository.top if repository else Path.cwd()
    words = list(filter(None, [setup, *commands]))
    # A file that is an argument by itself is one that the user means the command to have.
    named = [Path(word) for word in words if os.path.isabs(word) and os.path.isfile(word)]
    readable = list(borrowed)
    scripts = list(words)
    settings = []
    for_setup = []
    hidden = _hidden(repository, environment)
    if repository:
        committed = trees.listing(repository, "HEAD")
        search_path = environment.get("PATH", os.defpath)
        scripts += check_scope.texts(repository, committed, " ".join(words), search_path)
        for_setup = setup_rights.named_files(top, check_scope.texts(repository, committed, setup or "", search_path))
        settings = clone.global_settings(repository)
        files = filter(None, (config.value_of(repository.config, key) for key in SETTINGS_THAT_NAME_FILES))
        readable += [*_object_folders(repository.common / "objects"), *(Path(os.path.expanduser(it)) for it in files)]
        readable += [it / "objects" for it in submodule_objects.repositories(repository.common)]
    project = Project(
        top=top,
        hidden=hidden,
        readable=readable,
        for_setup=[path for path in for_setup if not any(map(path.resolve().is_relative_to, hidden))],
        programs=named,
        scripts=scripts,
        git_settings=config.as_file(settings),
        caches=caches_for(repository.common if repository else top / ".git"),
        store_port=open_port(environment.get("JETPACK_DB", "")),
    )
    return Sandbox(backend, grants, environment, project)


def caches_for(common: Path) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "jetpack", own_name(common))


def _hidden(repository: Repository | None, environment: Mapping[str, str]) -> list[Path]:
    hidden = [location.own_folder(), state_folder()]
    if store := environment.get("JETPACK_DB"):
        hidden += [Path(store + ending) for ending in STORE_FILES if os.path.isfile(store + ending)]
    if repository:
        hidden.append(repository.common)
    return [path.resolve() for path in hidden]


def _object_folders(objects: Path, depth: int = 5) -> Iterator[Path]:
    """The user's repository may itself borrow objects."""
    yield objects
    alternates = objects / "info/alternates"
    if depth and alternates.is_file():
        for line in filter(None, os.fsdecode(alternates.read_bytes()).splitlines()):
            yield from _object_folders((objects / line).resolve(), depth - 1)


def discard(owner: Path, *, may_have_strays: bool = True) -> None:
    """Remove the private home and the temporary files that belong to a folder, and end what still uses them."""
    if private := enclosure.private_folder(owner):
        if may_have_strays:
            marks = {"HOME": str(private / "home"), "TMPDIR": str(private / "tmp")}
            strays.end(marks, since=(owner / enclosure.PRIVATE).lstat().st_mtime)
        remove(private)
        remove(owner / enclosure.PRIVATE)
