"""Tells apart the kinds of file that git ignores: packages, caches, and source that a rule hides by mistake."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path, PurePath

DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", ".venv", "venv", "vendor", "bower_components", "Pods", ".bundle", ".tox"}
)
CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage", ".jetpack"}
)
BUILD_FOLDERS = frozenset({"build", "_build", "dist", "target", "out", "obj", "coverage", "htmlcov", "site-packages"})
SOURCE_SUFFIXES = frozenset(
    ".py .js .mjs .cjs .jsx .ts .mts .cts .tsx .sh .bash .rs .go .c .h .cc .cpp .hpp .cs .java .kt .scala .swift .zig "  # noqa: SIM905
    ".rb .php .pl .pm .lua .ex .hs .ml .dart".split()
)
MOST_SOURCES = 100
"""More ignored files of one kind than this were generated, and not written by hand."""


def is_dependency(path: str) -> bool:
    return not DEPENDENCY_FOLDERS.isdisjoint(PurePath(path).parts)


def is_cache(path: str) -> bool:
    return not CACHES.isdisjoint(PurePath(path).parts) or path.endswith(".pyc")


class Paths:
    """Files and folders as git lists them, where a folder ends with a slash and stands for all that is in it."""

    def __init__(self, listed: Iterable[str]) -> None:
        self._listed = frozenset(listed)

    def __contains__(self, path: str) -> bool:
        return path in self._listed or any(folder in self._listed for folder in folders_around(path))


def folders_around(path: str) -> Iterator[str]:
    """Each with its closing slash, outermost first."""
    return (path[: position + 1] for position, character in enumerate(path) if character == "/")


def sources_in(checkout: Path, paths: Iterable[str]) -> list[str]:
    """The files at or under these paths that look written, and not built. A rule such as `lib/` can hide them."""
    by_suffix = defaultdict(list)
    for path in filter(_may_be_written, paths):
        own = list(islice(_sources_under(checkout, path), MOST_SOURCES + 1))
        if len(own) <= MOST_SOURCES:
            for source in own:
                by_suffix[PurePath(source).suffix].append(source)
    return sorted(source for found in by_suffix.values() if len(found) <= MOST_SOURCES for source in found)


def _may_be_written(path: str) -> bool:
    parts = PurePath(path).parts
    is_built = not BUILD_FOLDERS.isdisjoint(parts) or any(part.startswith(".") for part in parts)
    return not (is_built or is_dependency(path) or is_cache(path))


def _sources_under(checkout: Path, path: str) -> Iterator[str]:
    mode = (checkout / path).lstat().st_mode
    if stat.S_ISREG(mode) and PurePath(path).suffix in SOURCE_SUFFIXES:
        yield path
    elif stat.S_ISDIR(mode):
        for name in filter(_may_be_written, sorted(os.listdir(checkout / path))):
            yield from _sources_under(checkout, os.path.join(path, name))
