"""Tells a check of the whole project from one that is about a single task, because it reads `JETPACK_TASK_ID`."""

import os
import posixpath
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from coordinator.git import trees
from coordinator.git.repository import Repository
from coordinator.git.trees import TreeEntry
from coordinator.proof.files import files_with
from coordinator.proof.names import MARKUP, is_test_file
from coordinator.proof.shell import words_in
from coordinator.proof.tools import TOOLS, configures
from datalayer.model.changes import Scope

VARIABLE = "JETPACK_TASK_ID"
MOST_FILES, MOST_BYTES = 100, 200_000
PROSE = (*MARKUP, ".txt")


def scope_of(repository: Repository, commit: str, verify: str, search_path: str) -> Scope:
    """It looks for the variable in the command, in the scripts that the command leads to, and in the tests.

    The project's other files do not count, since the script of a user's own agent reads the variable too.
    """
    readers = [path for path in files_with(repository, commit, VARIABLE) if not path.endswith(PROSE)]
    files = trees.listing(repository, commit)
    scripts = texts(repository, files, verify, search_path)
    if any(map(is_test_file, readers)) or any(VARIABLE in text for text in scripts):
        return Scope.TASK
    return Scope.PROJECT


def texts(repository: Repository, files: Mapping[str, TreeEntry], verify: str, search_path: str) -> Iterator[str]:
    """The command, then the files that its words name, then the files that theirs name, and so on.

    This is all that the command might lead to, the product included. `proof.reach` tells which of it is the check's.
    """
    by_name: dict[str, list[str]] = {}
    for path, entry in files.items():
        if entry.is_file and not path.endswith(PROSE):
            by_name.setdefault(posixpath.basename(path), []).append(path)
    queued = [verify]
    seen: set[str] = set()
    while queued:
        text = queued.pop(0)
        yield text
        for word in sorted(words_in(text)):
            # Only the command's own programs are followed out of the repository. A script names dozens.
            for path in _named_by(word, by_name, search_path if text is verify else ""):
                if path not in seen and len(seen) < MOST_FILES:
                    seen.add(path)
                    queued.append(trees.read(repository, files[path]) if path in files else _script(path))


def _named_by(word: str, by_name: Mapping[str, list[str]], search_path: str) -> list[str]:
    """Paths in the repository, or an absolute one. A script's folder is often in a variable, so only names count."""
    name = posixpath.basename(word)
    names = [name, f"{name}.js", f"{word.rpartition('.')[2]}.py"]  # Node and `python -m` need no suffix.
    if name in TOOLS:
        names += [other for other in by_name if configures(name, other)]
    paths = [path for name in names for path in by_name.get(name, ())]
    outside = os.path.expanduser(os.path.expandvars(word)) if "/" in word else shutil.which(word, path=search_path)
    return [*paths, outside] if outside and os.path.isabs(outside) else paths


def _script(path: str) -> str:
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= MOST_BYTES:
            content = Path(path).read_bytes()
            return "" if b"\0" in content else os.fsdecode(content)
    return ""
