"""The setup and the check of the last run on a branch, so that later commands check in the same way.

They are kept with the repository and not in the store, where others could put commands for this machine to run.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from coordinator.checkouts.folders import write_whole
from coordinator.git.mirror import Mirror
from coordinator.git.remote import NoAnswer
from coordinator.git.repository import BranchUnusable, Repository
from coordinator.sandbox.grants import Grants

READING_SECONDS = 30


class LastRun(NamedTuple):
    setup: str | None = None
    verify: str | None = None
    folder: str = ""
    """Within the repository."""
    timeout: float | None = None
    remote: str | None = None
    grants: Grants | None = Grants()
    """None if it had no sandbox."""


def _file(repository: Repository) -> Path:
    return repository.common / "jetpack-runs" / f"{quote(repository.branch, safe='')}.json"


def save(repository: Repository, run: LastRun) -> None:
    with suppress(OSError):  # A run does not need it.
        _file(repository).parent.mkdir(exist_ok=True)
        write_whole(_file(repository), json.dumps(run._asdict()).encode())


def read(repository: Repository) -> LastRun:
    """A file that is damaged counts as none. What another version has added to it is passed over."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        stored = LastRun()._asdict() | json.loads(_file(repository).read_text())
        run = LastRun(*(stored[name] for name in LastRun._fields))
        run = run._replace(grants=None if run.grants is None else Grants(*run.grants))
        if _is_sound(run):
            return run
    return LastRun()


def _is_sound(run: LastRun) -> bool:
    texts = [run.folder, *(it for it in (run.setup, run.verify, run.remote) if it is not None)]
    texts += [it for granted in run.grants or () for it in granted]
    return all(isinstance(it, str) for it in texts) and isinstance(run.timeout, int | float | None)


def up_to_date(repository: Repository, warn: Callable[[str], None] = lambda text: None) -> Repository:
    """For a command that reads: the repository with what other machines have landed, if runs use a remote."""
    name = _remote(repository)
    if not name:
        return repository
    mirror = Mirror(Path.cwd(), repository.branch, name)
    mirror.remote.limit = READING_SECONDS
    try:
        with mirror.remote.alone():
            mirror.fetch()
    except (NoAnswer, BranchUnusable, OSError) as error:
        warn(f"{repository.branch} may lack work that is on {name}: {error}")
    return mirror


def _remote(repository: Repository) -> str | None:
    """That of the last run. In a clone that has had none, the one that is known or likely to have the branch."""
    known = repository.git("remote").split()
    if _file(repository).exists():
        likely = [read(repository).remote]
    else:
        likely = [it for it in known if repository.has(f"refs/remotes/{it}/{repository.branch}")]
        if not repository.has(repository.ref):
            likely += known if len(known) == 1 else ["origin"]
    return next((name for name in likely if name in known), None)
