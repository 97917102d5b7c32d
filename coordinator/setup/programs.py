"""Programs: the command line that starts jetpack, and the wrapper scripts that stand in for other tools."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from coordinator.setup.changes import Edit

HEADER = "#!/bin/sh\n# Installed by jetpack setup.\n"


def jetpack(*, portable: bool = False) -> list[str]:
    """The command line that starts this jetpack.

    `portable` is for files that may be committed. It gives the bare name if PATH finds this jetpack outside a virtual
    environment, which an agent may not have activated.
    """
    scripts = (Path(sys.argv[0]).absolute(), Path(sysconfig.get_path("scripts"), "jetpack"))
    script = next((path for path in scripts if path.name == "jetpack" and path.is_file()), None)
    if script is None:
        return [sys.executable, "-P", "-m", "coordinator"]
    found = shutil.which("jetpack")
    if portable and found and script.samefile(found) and not (Path(found).parents[1] / "pyvenv.cfg").exists():
        return ["jetpack"]
    return [str(script)]


def command(path: Path, arguments: list[str], preparation: str = "") -> Edit:
    script = f'{HEADER}{preparation}exec {shlex.join([*jetpack(), *arguments])} "$@"\n'
    return Edit(path, f"the {path.name} command", lambda _: script, lambda _: "", 0o777)


def is_foreign(path: Path) -> bool:
    """Whether something that setup did not install is at this path."""
    if path.is_symlink() or not path.is_file():
        return os.path.lexists(path)
    with path.open("rb") as file:
        return file.read(len(HEADER)) != HEADER.encode()


def path_problem(path: Path) -> str | None:
    """Why the shell would not find this command by its name, or None if it would."""
    folders = [os.path.realpath(folder) for folder in os.get_exec_path()]
    own = os.path.realpath(path.parent)
    if own not in folders:
        return f"{path.parent} is not on your PATH. Add it, to run {path.name}"
    earlier = shutil.which(path.name, path=os.pathsep.join(folders[: folders.index(own)]))
    return earlier and f"{earlier} comes before ours on your PATH. Uninstall it"
