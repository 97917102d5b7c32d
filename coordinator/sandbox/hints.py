"""Reads a failed command's output for what the sandbox has kept from it."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from coordinator.sandbox.policy import Access, Policy

REFUSED_WRITE = re.compile(r"(?i)read-only|EROFS|cannot (create|touch|remove)|nonexistent|mkdir")
REFUSED = re.compile(r"(?i)denied|not permitted|EACCES|EPERM")
MISSING = re.compile(r"(?i)no such file|not found|ENOENT|does not exist|can(not|'t) (open|find|access|cd)")
PATH = re.compile(r"""(?<=['"`‘])/[^'"`’\n]+(?=['"`’])|(?<![\w./~-])/[^\s'"`’:;,()]+""")
OWN_FOLDERS = (".git", ".jetpack", "jetpack")
"""A grant of these is never the remedy."""
MOST_NAMED = 3


def for_variables(text: str, hidden: Collection[str]) -> list[str]:
    return [f"--env {name}" for name in sorted(set(re.findall(r"\w+", text)).intersection(hidden))]


def for_paths(output: str, policy: Policy, private_home: Path, users_home: Path) -> list[str]:
    options = [option for line in output.splitlines() for option in _for_line(line, policy, private_home, users_home)]
    return list(dict.fromkeys(options))


def _for_line(line: str, policy: Policy, private: Path, users: Path) -> Iterator[str]:
    paths = PATH.findall(line)
    if not (paths and (REFUSED_WRITE.search(line) or REFUSED.search(line) or MISSING.search(line))):
        return
    # A line often begins with the path of the program that complains.
    path = Path(os.path.realpath(paths[-1]))
    if path.is_relative_to(private):
        path = users / path.relative_to(private)
    is_write = bool(REFUSED_WRITE.search(line))
    if not os.path.exists(path):
        if not (is_write or REFUSED.search(line)):
            return
        is_write = True
        path = next(filter(os.path.exists, path.parents))
    access = policy.access(path)
    is_withheld = any(policy.rules.get(it) is Access.NONE and it.name in OWN_FOLDERS for it in (path, *path.parents))
    if is_withheld or (path in (users, *users.parents) and path != Path("/tmp")):
        return
    if access < Access.READ and not is_write and (path.is_file() or path.is_dir()):
        yield f"--readable {shlex.quote(str(path))}"
    elif access < Access.READ or (access is Access.READ and not MISSING.search(line)):
        yield f"--writable {shlex.quote(str(path))}"
