"""The setup and the check of the last run on a branch, so that later commands check in the same way.

They are kept with the repository and not in the store, where others could put commands for this machine to run.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from coordinator.git.repository import Repository


class LastRun(NamedTuple):
    setup: str | None = None
    verify: str | None = None
    folder: str = ""
    """Within the repository."""
    timeout: float | None = None


def _file(repository: Repository) -> Path:
    return repository.common / "jetpack-runs" / f"{quote(repository.branch, safe='')}.json"


def save(repository: Repository, run: LastRun) -> None:
    with suppress(OSError):  # A run does not need it.
        _file(repository).parent.mkdir(exist_ok=True)
        _file(repository).write_text(json.dumps(run._asdict()))


def read(repository: Repository) -> LastRun:
    with suppress(OSError, ValueError):
        return LastRun(**json.loads(_file(repository).read_text()))
    return LastRun()
