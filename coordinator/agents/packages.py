"""The commands with which an agent that may not run just any can still add a dependency."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from coordinator.checkouts.environments.detection import MANIFESTS, NODE_TOOLS, PYTHON_INSTALLERS

PIP = ("install", "uninstall")
VERBS = {
    "npm": ("install", "i", "uninstall", "ci"),
    "pnpm": ("add", "install", "remove"),
    "yarn": ("add", "install", "remove"),
    "bun": ("add", "install", "remove"),
    "uv": ("add", "remove", "sync", "lock"),
    "poetry": ("add", "remove", "install", "lock"),
    "pip": PIP,
    "python -m pip": PIP,
    "python3 -m pip": PIP,
    "cargo": ("add", "remove", "fetch"),
    "go": ("get", "mod tidy", "mod download"),
}
# For each language: the tool that a lock file stands for, and the tools to use if there is none.
LOCKS = {
    "node": {lock: tool for tool, (lock, _, _) in NODE_TOOLS.items()},
    "python": {f"{tool}.lock": tool for tool in PYTHON_INSTALLERS},
}
USUAL = {"node": ["npm"], "python": ["pip", "python -m pip", "python3 -m pip"], "cargo": ["cargo"], "go": ["go"]}


def package_commands(folder: Path) -> list[str]:
    """It goes by the names of files, here and one folder down, since a job may have written what is in them."""
    names = _names_in(folder)
    for name in list(names):
        if not name.startswith(".") and not (folder / name).is_symlink():
            names |= _names_in(folder / name)
    tools = [tool for language in MANIFESTS for tool in _tools(language, names)]
    return [f"{tool} {verb}" for tool in tools for verb in VERBS[tool]]


def _tools(language: str, names: Collection[str]) -> list[str]:
    if not any(map(MANIFESTS[language].search, names)):
        return []
    return [tool for lock, tool in LOCKS.get(language, {}).items() if lock in names] or USUAL[language]


def _names_in(folder: Path) -> set[str]:
    with suppress(OSError):
        return set(os.listdir(folder))
    return set()
