"""Learns the secrets of the user's project: those in its `.env` files, and in the addresses of its remotes."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from coordinator.secrets import masking, values

ENV_FILE = re.compile(r"(?i)(?!.*(example|sample|template|dist|default))(\.env(rc|\..*)?|.*\.env|\.dev\.vars)")
ASSIGNMENT = re.compile(
    r"(?m)^[ \t]*+(?:export[ \t]++)?([\w.-]++)[ \t]*+(?:=|: )[ \t]*+"
    r"""(?:"((?:[^"\\]|\\.)*+)"|'([^']*)'|`([^`]*)`|(.*))"""
)
MOST_BYTES = 2**20


def learn(top: Path, store: str = "", granted: Collection[str] = ()) -> None:
    """`store` is its address, and `granted` are the names of the variables that jobs are given."""
    known = values.in_variables(os.environ, granted) | values.in_address(store, "the store's password")
    for setting in _git(top, "config", "-z", "--get-regexp", r"^(remote|url|submodule)\.") or ():
        for key_or_value in setting.split("\n", 1):
            known |= values.in_address(key_or_value, "the password of a remote")
    for name in _env_files(top):
        with suppress(OSError), (top / name).open(encoding="utf-8-sig", errors="replace") as file:
            for variable, value in _settings(file.read(MOST_BYTES)):
                known |= values.in_env_file({variable: value}, name)
    masking.learn(known)


def _env_files(top: Path) -> Iterator[str]:
    """Those that git does not track. A folder in which it tracks nothing, such as `node_modules`, is not searched."""
    names = _git(top, "ls-files", "-z", "--others", "--directory")
    if names is None:
        names = [path.name for path in top.glob("*")]
    # A folder that has only its `.env` is listed in that file's place.
    names = [f"{name}.env" if name.endswith("/") else name for name in names]
    return (name for name in names if ENV_FILE.fullmatch(os.path.basename(name)) and os.path.isfile(top / name))


def _settings(text: str) -> Iterator[tuple[str, str]]:
    """Every value of a name counts, though a later one replaces it. Programs differ on escapes, so both readings do."""
    for name, double_quoted, single_quoted, backquoted, bare in ASSIGNMENT.findall(text):
        yield name, double_quoted + single_quoted + backquoted + re.split(r"[ \t]#", bare)[0]
        if "\\" in double_quoted:
            yield name, re.sub(r"""\\([\\"$`])""", r"\1", double_quoted)


def _git(top: Path, *arguments: str) -> list[str] | None:
    """None if it fails, as outside a repository."""
    with suppress(OSError, subprocess.CalledProcessError):
        done = subprocess.run(["git", *arguments], cwd=top, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        return os.fsdecode(done.stdout).split("\0")[:-1]
    return None
