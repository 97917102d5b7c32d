"""Files that a job made and that no commit holds. A check may need some, such as packages that it installed."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path, PurePath

from coordinator.git.worktrees import remove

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
# The two folders that they are kept in.
DEPENDENCIES, OTHERS = "dependencies", "others"
# A virtual environment names its own place, and its editable installs', in these.
NAMING_PATHS = ("bin/*", ".bin/*", "*.pth", "__editable__*.py")
# What changes in a dependency folder when a package is installed. Tools keep caches under other hidden names.
PACKAGES = ("[!.]*", "@*/*", ".bin/*", "lib/*/site-packages/*.*")
ORIGIN = ".jetpack-origin"


def is_dependency(path: str) -> bool:
    return not DEPENDENCY_FOLDERS.isdisjoint(PurePath(path).parts)


def is_cache(path: str) -> bool:
    return not CACHES.isdisjoint(PurePath(path).parts) or path.endswith(".pyc")


def sources_in(checkout: Path, paths: Iterable[str]) -> list[str]:
    """The files at or under these paths that look written, and not built. A rule such as `lib/` can hide them."""
    found = []
    for path in filter(_may_be_written, paths):
        own = list(islice(_sources_under(checkout, path), MOST_SOURCES + 1))
        found += own if len(own) <= MOST_SOURCES else []
    return found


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


def packages_in(path: Path) -> set[tuple[Path, int]]:
    """Two answers differ if something was installed between them. Empty if it holds only caches."""
    found = [it for pattern in PACKAGES for it in path.glob(pattern)] if path.is_dir() else [path]
    return {(it, it.lstat().st_mtime_ns) for it in found if os.path.lexists(it) and not is_cache(it.name)}


def names_in(store: Path) -> frozenset[str]:
    paths = (os.path.join(parent, name) for parent, _, files in os.walk(store) for name in files)
    return frozenset(path.removeprefix(str(store)) for path in paths if not path.endswith(".pyc"))


def take(folder: Path, paths: Iterable[Path], store: Path) -> None:
    """Move files out of a checkout's folder, which is about to be removed."""
    for path in paths:
        (kept := store / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            path.rename(kept)
        (store / ORIGIN).write_bytes(os.fsencode(folder))


def lay_over(store: Path, folder: Path, *, leave: Collection[Path] = (), copy: bool = False) -> None:
    """Put what `take` kept into another checkout's folder, but for the places to `leave`. Files are shared with the
    store, unless they must be a `copy`."""
    origin, here = (store / ORIGIN).read_bytes(), os.fsencode(folder)
    for parent, folders, files in os.walk(store):
        folders[:] = [name for name in folders if folder / Path(parent, name).relative_to(store) not in leave]
        for source in (Path(parent, name) for name in (*folders, *files) if name not in (ORIGIN, ".git")):
            target = folder / source.relative_to(store)
            if source.is_dir() and not source.is_symlink():
                if target.is_symlink() or not target.is_dir():
                    remove(target)
                    target.mkdir()
                continue
            remove(target)
            if source.is_symlink():
                os.symlink(os.readlink(os.fsencode(source)).replace(origin, here), target)
            elif any(map(source.match, NAMING_PATHS)) and b"\0" not in (content := source.read_bytes()):
                target.write_bytes(content.replace(origin, here))
                target.chmod(source.stat().st_mode)
            else:
                (shutil.copy2 if copy else os.link)(source, target)
        folders[:] = [name for name in folders if name != ".git"]
