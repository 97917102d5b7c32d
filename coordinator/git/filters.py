"""Keeps the user's filters from running a job's code.

git starts a filter in the folder that it is reading. There, `./clean.sh` or `python -m tool` would find a job's file.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from coordinator.git import config
from coordinator.git.config import Setting

# It runs nothing from the folder, and would store too little if it met a shorter file of the same name.
LFS = re.compile(r"git[- ]lfs [\w %-]+")


def in_users_checkout(settings: Sequence[Setting], top: Path, folder: Path) -> Iterator[str]:
    """Settings that start each filter in `top`, while git reads or writes the files in `folder`."""
    for step in config.FILTER_STEPS:
        for name, command in config.named(settings, "filter", step).items():
            if command and not LFS.fullmatch(command):
                yield f"filter.{name}.{step}={_moved(command, top, folder, has_placeholders=step != 'process')}"


def _moved(command: str, top: Path, folder: Path, *, has_placeholders: bool) -> str:
    start = f'cd {shlex.quote(str(top))} || exit; export GIT_WORK_TREE="$PWD"; unset GIT_INDEX_FILE; '
    if not has_placeholders:
        return start + command
    file = f"{shlex.quote(str(folder)).replace('%', '%%')}/%f"
    return start.replace("%", "%%") + re.sub("%%|%f", lambda it: file if it[0] == "%f" else it[0], command)
