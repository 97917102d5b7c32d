"""Reads a project's files, whatever is in them."""

import json
import tomllib
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

PYTHON_INSTALLERS = ("uv", "poetry")


class ProjectFiles(NamedTuple):
    folder: Path
    committed: Collection[str]
    """The paths that git has, relative to the folder."""
    editable: bool
    """Whether the active Python environment has an editable install of the project."""
    warn: Callable[[str], None]
    installers: Collection[str] = PYTHON_INSTALLERS
    """Those that may be proposed in place of pip."""

    def inside(self, folder: str) -> "ProjectFiles":
        if not folder:
            return self
        return self._replace(
            folder=self.folder / folder,
            committed=_under(tuple(self.committed), f"{folder}/"),
            warn=lambda message: self.warn(f"in {folder}, {message}"),
        )

    def has(self, name: str) -> bool:
        with suppress(OSError):
            return (self.folder / name).is_file()
        return False

    def text(self, name: str) -> str:
        with suppress(OSError):
            if self.has(name):
                return (self.folder / name).read_text("utf-8-sig", "replace")
        return ""

    def table(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        if not self.has(name):
            return {}
        parse = json.loads if name.endswith(".json") else tomllib.loads
        try:
            return table_at(parse(self.text(name)))
        except (ValueError, RecursionError) as error:
            self.warn(f"{name} cannot be read, so nothing is proposed from it: {error}")
            return {}


@lru_cache(maxsize=64)
def _under(paths: tuple[str, ...], prefix: str) -> tuple[str, ...]:
    return tuple(path.removeprefix(prefix) for path in paths if path.startswith(prefix))


def table_at(value: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty if the file has anything else there."""
    if not isinstance(value, dict):
        return {}
    return table_at(value.get(keys[0]), *keys[1:]) if keys else value
