"""Landlock needs only the kernel. Its rules can only add rights, so a folder with something hidden in it is granted
entry by entry."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from coordinator.sandbox import landlock_exec
from coordinator.sandbox.backend import ROOT_KEEPS, Backend, Unavailable
from coordinator.sandbox.policy import Access, Policy

OLDEST_VERSION = 3
"""Before this, which came with Linux 6.2, it cannot stop a file from being truncated."""
DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
LETTERS = {Access.LIST: "l", Access.READ: "r", Access.WRITE: "w"}


def find() -> Backend:
    if landlock_exec.version() < OLDEST_VERSION:
        raise Unavailable("it needs Linux 6.2 or newer, with Landlock switched on")
    return Backend("landlock", _prefix, _gaps(landlock_exec.version()))


def _gaps(version: int) -> str:
    reached = ["change the modes and dates of your files"]
    if version < landlock_exec.CONNECT_SINCE:
        reached.append("use sockets such as Docker's")
    if version < landlock_exec.SCOPES_SINCE:
        reached.append("kill your processes")
    remedy = "Install bubblewrap and allow user namespaces to stop that"
    return f"the sandbox is Landlock, so an agent's code can still {', and '.join(reached)}. {remedy}"


def _prefix(policy: Policy, folder: Path) -> list[str]:
    # A browser writes to /proc to make its own sandbox. Root could change the kernel's settings there.
    rules = ["r/proc" if os.geteuid() == 0 else "w/proc", *(f"w/dev/{name}" for name in DEVICES)]
    around_hidden = {place for path, access in policy.rules.items() if access is Access.NONE for place in path.parents}
    for path, access in policy.rules.items():
        if access is not Access.NONE:
            rules += _granted(policy, around_hidden, path, access)
    return _confining([*_port_rules(policy), *rules])


def closing_port(policy: Policy) -> list[str]:
    """The words that go before a command to keep only that part of the policy, which bubblewrap cannot."""
    rules = _port_rules(policy)
    return _confining(rules) if rules else []


def _port_rules(policy: Policy) -> list[str]:
    if policy.closed_port and landlock_exec.version() >= landlock_exec.PORTS_SINCE:
        return [f"c{policy.closed_port}"]
    return []


def _confining(rules: list[str]) -> list[str]:
    kept = ",".join(map(str, ROOT_KEEPS.values()))
    return [sys.executable, "-I", "-S", landlock_exec.__file__, kept, *rules, "--"]


def _granted(policy: Policy, around_hidden: set[Path], path: Path, access: Access) -> Iterator[str]:
    # A folder that is granted entry by entry could get no new files, so one that is writable is granted whole.
    if access is not Access.READ or path not in around_hidden:
        yield LETTERS[access] + str(path)
        return
    yield LETTERS[Access.LIST] + str(path)
    if os.access(path, os.R_OK):
        for entry in path.iterdir():
            if entry not in policy.rules and not entry.is_symlink():
                yield from _granted(policy, around_hidden, entry, access)
