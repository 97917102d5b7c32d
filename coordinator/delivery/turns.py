"""The processes of one clone take turns at delivering, and at looking at pull requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from coordinator.git.locks import wait_for_lock
from coordinator.git.repository import Repository
from coordinator.github.errors import Unavailable

WAIT_SECONDS = 120


@contextmanager
def alone(repository: Repository, job: Literal["delivering", "following"]) -> Iterator[int]:
    """Gives the lock's file descriptor. A process that inherits that holds the lock too."""
    with (repository.common / f"jetpack-{job}.lock").open("a") as file:
        is_ours = wait_for_lock(file.fileno(), WAIT_SECONDS)
        if not is_ours:
            raise Unavailable(f"another jetpack is still {job} in this repository. Try again later")
        yield file.fileno()
