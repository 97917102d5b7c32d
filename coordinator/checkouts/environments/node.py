"""A copy of the user's `node_modules` for each checkout, with workspace links pointed at that checkout.

Links to the user's packages would not do: a tool could write through them, and Node follows them before it resolves
a package's own imports, which leads back to the user's sources.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from coordinator.checkouts.folders import is_inside

MODULES = "node_modules"
CACHES = frozenset({".cache", ".vite", ".vite-temp", ".tmp"})
INSTALLS = re.compile(r"\b(npm|pnpm|yarn|bun)\b[^;&|]*\b(ci|install|i)\b|\byarn\s*($|[;&|]|--)")
ONLY_NPM_CI = re.compile(r"(\s|&&|[()]|cd [\w./-]+|npm ci( --[\w=-]+)*)+")
SCRIPT_AT_INSTALL = r'"((pre|post)?(install|prepare)|prepublish)"[[:space:]]*:'
"""In a `package.json`. Such a script may read any file of the project."""


def installed(top: Path, manifests: Iterable[str]) -> list[Path]:
    """The user's folders of packages, relative to their checkout: at its root, and beside each `package.json`."""
    places = dict.fromkeys([Path(MODULES), *(Path(manifest).with_name(MODULES) for manifest in manifests)])
    return [place for place in places if MODULES not in place.parent.parts and (top / place).is_dir()]


def version(top: Path, folders: Iterable[Path]) -> str:
    """It differs after any change to the user's packages. What tools keep among them does not count."""
    latest = []
    for folder in folders:
        found = _change_times(top / folder)
        latest.append((str(folder), len(found), max(found, default=0)))
    return ascii(latest)


def _change_times(folder: Path) -> list[int]:
    times = []
    for parent, subfolders, files in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name not in CACHES]
        for name in files:
            with suppress(OSError):
                times.append(os.lstat(f"{parent}/{name}").st_ctime_ns)
    return times


def lend(top: Path, folders: Iterable[Path], checkout: Path) -> None:
    """Copy the user's folders of packages for a checkout.

    The top-level one goes in the checkout's parent, where Node still finds it, so a job or a setup can make its own.
    """
    for folder in folders:
        copy = checkout.parent / folder if len(folder.parts) == 1 else checkout / folder
        if copy.parent.is_dir() and not os.path.lexists(copy):
            _copy(top, folder, copy, checkout)


def repoint(top: Path, folders: Iterable[Path], checkout: Path) -> None:
    """Undo what a setup did that leads back to the user's checkout: a link to its packages, or copies of its links."""
    for folder in folders:
        own = checkout / folder
        if not is_inside(checkout, str(folder.parent)):
            continue
        if own.is_symlink() and own.resolve() == (top / folder).resolve():
            own.unlink()
            _copy(top, folder, own, checkout)
        elif not own.is_symlink():
            _repoint_links(top, own, own, checkout)


def _copy(top: Path, folder: Path, copy: Path, checkout: Path) -> None:
    # cp is many times quicker than shutil on small files, and shares their blocks where the file system can.
    done = subprocess.run(["cp", "-RPp", f"{top / folder}/.", copy], capture_output=True, start_new_session=True)
    if done.returncode:
        raise OSError(f"cannot copy {top / folder}: {os.fsdecode(done.stderr[-300:]).strip()}")
    _repoint_links(top, top / folder, copy, checkout)
    # pnpm's commands are scripts that add the folder that they were installed in to NODE_PATH.
    root = checkout / MODULES if (checkout / MODULES).is_dir() else checkout.parent / MODULES
    for script in copy.glob(".bin/*"):
        if script.is_symlink() or not script.is_file():
            continue
        text = script.read_bytes()
        if b"NODE_PATH" in text and b"\0" not in text:
            script.write_bytes(text.replace(os.fsencode(top / MODULES), os.fsencode(root)))


def _repoint_links(top: Path, original: Path, copy: Path, checkout: Path) -> None:
    for link in _links(copy):
        target = Path(os.path.normpath((original / link.relative_to(copy)).parent / os.readlink(link)))
        if target.is_relative_to(original):
            target = copy / target.relative_to(original)
        elif target.is_relative_to(top) and not target.is_relative_to(checkout):
            place = target.relative_to(top)
            target = checkout.parent / place if place.parts[:1] == (MODULES,) else checkout / place
        link.unlink()
        link.symlink_to(os.path.relpath(target, link.parent))


def _links(folder: Path) -> Iterator[Path]:
    """The symbolic links among packages, scoped packages, commands, and pnpm's hoisted packages."""
    for packages in (folder, folder / ".pnpm" / MODULES):
        for pattern in ("*", "@*/*", ".bin/*"):
            links = [it for it in packages.glob(pattern) if it.is_symlink()]
            yield from (it for it in links if is_inside(folder, str(it.parent.relative_to(folder))))
