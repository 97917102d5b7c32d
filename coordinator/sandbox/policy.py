"""What a process may reach. Every back end carries out this one value."""

import os
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

MOST_LINKS = 40


class Access(IntEnum):
    NONE = 0
    LIST = 1
    """Only the names in a folder, which Python needs to find a package there."""
    READ = 2
    WRITE = 3


class Policy(NamedTuple):
    rules: Mapping[Path, Access] = {}
    """By real path. A rule covers all that is below it, up to the next rule. What no rule covers is hidden."""
    links: Mapping[Path, str] = {}
    """The symbolic links that lead to those paths."""
    closed_port: int | None = None
    """The one TCP port that it cannot connect to."""

    def access(self, path: Path) -> Access:
        for place in (path, *path.parents):
            if place in self.rules:
                return self.rules[place]
        return Access.NONE

    def allowing(self, access: Access, paths: Iterable[Path]) -> "Policy":
        """What is hidden further down stays hidden. Paths that do not exist are passed over."""
        rules = dict(self.rules)
        links = dict(self.links)
        wider = self._replace(rules=rules, links=links)
        for path in filter(os.path.exists, paths):
            links.update(links_on_the_way(path))
            real = path.resolve()
            if wider.access(real) >= access:
                continue
            rules[real] = access
            inside = f"{real}/"
            for inner in sorted(it for it in rules if str(it).startswith(inside)):
                if Access.NONE < rules[inner] <= access <= wider.access(inner.parent):
                    del rules[inner]
        return wider

    def limiting(self, access: Access, paths: Iterable[Path]) -> "Policy":
        limited = {path.resolve(): access for path in paths if os.path.exists(path)}
        return self._replace(rules={**self.rules, **limited})

    def outermost_first(self) -> list[tuple[Path, Access]]:
        return sorted(self.rules.items(), key=lambda rule: len(rule[0].parts))


def links_on_the_way(path: Path) -> Iterator[tuple[Path, str]]:
    """Each symbolic link that is followed to reach the path, with its target."""
    reached = "/"
    left = list(reversed(path.absolute().parts))
    followed = 0
    while left and followed < MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, left.pop()))
        if os.path.islink(step):
            target = os.readlink(step)
            yield Path(step), target
            left += reversed(Path(target).parts)
            followed += 1
        else:
            reached = step
