"""Files that a job made and that no commit holds. A check may need some, such as packages that it installed."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath

from coordinator.fleet.git.worktrees import remove

DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", ".venv", "venv", "vendor", "bower_components", "Pods", ".bundle", ".tox"}
)
CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage", ".jetpack"}
)
# The two folders that they are kept in.
DEPENDENCIES, OTHERS = "dependencies", "others"
# A virtual environment names its own place, and its editable installs', in these.
NAMING_PATHS = ("bin/*", "*.pth", "__editable__*.py")
ORIGIN = ".jetpack-origin"


def is_dependency(path: str) -> bool:
    return not DEPENDENCY_FOLDERS.isdisjoint(PurePath(path).parts)


def is_cache(path: str) -> bool:
    return not CACHES.isdisjoint(PurePath(path).parts) or path.endswith(".pyc")


def take(folder: Path, paths: Iterable[Path], store: Path) -> None:
    """Move files out of a checkout's folder, which is about to be removed."""
    for path in paths:
        (kept := store / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            path.rename(kept)
        (store / ORIGIN).write_bytes(os.fsencode(folder))


def lay_over(store: Path, folder: Path) -> None:
    """Put what `take` kept into another checkout's folder."""
    origin, here = (store / ORIGIN).read_bytes(), os.fsencode(folder)
    for parent, folders, files in os.walk(store):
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
                os.link(source, target)
        folders[:] = [name for name in folders if name != ".git"]
