"""A private home folder. Programs write all over a home, and most stop at a file that they may not read. Here they find
links to what they may have, and what they write is thrown away."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.sandbox.needs import MOVED, REGISTRY_LOGINS, REGISTRY_SETTINGS
from coordinator.sandbox.variables import is_secret

SETTING = re.compile(r"\s*<?(.*?)(?:\s*=|: |>)(.*)")
LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]*@")


class RegistrySettings(NamedTuple):
    name: str
    path: Path
    whole: str
    without_logins: str


class UsersHome:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.folder = Path(environment.get("HOME") or os.path.expanduser("~")).absolute()
        moved = {place: environment.get(name, "") for name, place in MOVED.items()}
        self._moved = {place: Path(value) for place, value in moved.items() if os.path.isabs(value)}
        if ".gemini" in self._moved:  # Its variable names the folder above.
            self._moved[".gemini"] /= ".gemini"
        if ".claude" in self._moved:
            self._moved[".claude.json"] = self._moved[".claude"] / ".claude.json"

    def path(self, name: str) -> Path:
        """Where the user really has what is usually at `name`."""
        for place in (Path(name), *Path(name).parents):
            if str(place) in self._moved:
                return self._moved[str(place)] / Path(name).relative_to(place)
        return self.folder / name

    def find(self, patterns: Iterable[str]) -> Iterator[tuple[str, Path]]:
        """The usual name and the real path of each match. Only the last part of a pattern may vary."""
        for pattern in patterns:
            folder, last = os.path.split(pattern)
            if "*" in last:
                yield from ((os.path.join(folder, it.name), it) for it in self.path(folder).glob(last))
            elif os.path.exists(self.path(pattern)):
                yield pattern, self.path(pattern)

    def registry_settings(self) -> list[RegistrySettings]:
        found = []
        for name, path in self.find([*REGISTRY_SETTINGS, *REGISTRY_LOGINS]):
            with suppress(OSError):
                text = os.fsdecode(path.read_bytes())
                found.append(
                    RegistrySettings(name, path, text, "" if name in REGISTRY_LOGINS else without_logins(text))
                )
        return found


def without_logins(settings: str) -> str:
    kept = []
    for line in LOGIN_IN_ADDRESS.sub("", settings).splitlines(keepends=True):
        setting = SETTING.match(line)
        if not (setting and is_secret(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", setting[1]), setting[2])):
            kept.append(line)
    return "".join(kept)


def make_room(home: Path, name: str) -> Path:
    """Returns a path in the private home that nothing is at. A process may have had that home, and what it has put in
    the way could lead anywhere."""
    path = home
    for part in Path(name).parts[:-1]:
        path /= part
        if path.is_symlink() or path.is_file():
            path.unlink()
        path.mkdir(exist_ok=True)
    path /= Path(name).name
    if os.path.lexists(path):
        path.rename(path.with_name(f"{path.name}.{os.urandom(4).hex()}"))
    return path


def link(home: Path, targets: Mapping[str, Path]) -> None:
    """A link to a folder makes those to what is in it needless."""
    for name, target in targets.items():
        is_covered = any(str(folder) in targets for folder in Path(name).parents)
        if not (is_covered or os.path.realpath(home / name) == os.path.realpath(target)):
            make_room(home, name).symlink_to(target)
