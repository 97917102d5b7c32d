"""How other programs start this jetpack, and the small commands that stand in for other tools."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from coordinator.setup.changes import Edit

OPENING = "#!/bin/sh\n# Installed by jetpack setup.\n"


def jetpack(*, portable: bool = False) -> list[str]:
    """`portable` is for a file that may be committed: the bare name, where that finds it outside a virtual
    environment, which an agent may not have activated."""
    scripts = (Path(sys.argv[0]).absolute(), Path(sysconfig.get_path("scripts"), "jetpack"))
    script = next((path for path in scripts if path.name == "jetpack" and path.is_file()), None)
    if script is None:
        return [sys.executable, "-P", "-m", "coordinator"]
    found = shutil.which("jetpack")
    if portable and found and script.samefile(found) and not (Path(found).parents[1] / "pyvenv.cfg").exists():
        return ["jetpack"]
    return [str(script)]


def command(path: Path, arguments: list[str], preparation: str = "") -> Edit:
    script = f'{OPENING}{preparation}exec {shlex.join([*jetpack(), *arguments])} "$@"\n'
    return Edit(path, f"the {path.name} command", lambda _: script, lambda _: "", 0o777)


def is_anothers(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return os.path.lexists(path)
    with path.open("rb") as file:
        return file.read(len(OPENING)) != OPENING.encode()


def obstacle(path: Path) -> str | None:
    """Why typing its name would not run it."""
    folders = [os.path.realpath(folder) for folder in os.get_exec_path()]
    if (own := os.path.realpath(path.parent)) not in folders:
        return f"{path.parent} is not on your PATH. Add it, to run {path.name}"
    earlier = shutil.which(path.name, path=os.pathsep.join(folders[: folders.index(own)]))
    return earlier and f"{earlier} comes before ours on your PATH. Uninstall it"
