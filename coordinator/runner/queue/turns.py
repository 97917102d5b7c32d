"""Runs that land on one branch take turns at checking, since each landing makes the others' checks worthless.

It is a courtesy, and no lock: the branch is safe without it, and a run that is dead or stuck is not waited for long.
"""

import time
from collections.abc import Callable, Collection

from coordinator.runner.model import Stage
from coordinator.service.operations import Service
from datalayer.model.records import attempt_name

# Another run is waited for as long as a few checks take.
TIMES_A_CHECK = 3
LEAST_SECONDS = 10


class Turns:
    def __init__(self, jetpack: Service, branch: str, is_own_attempt: Callable[[str], bool]) -> None:
        self._jetpack = jetpack
        self._branch = branch
        self._is_own_attempt = is_own_attempt
        self._first_seen: dict[str, float] = {}

    def is_ours(self, waiting: Collection[str], check_seconds: float) -> bool:
        """Whether one of these attempts has waited longer than any of another run."""
        now = time.monotonic()
        patience = max(LEAST_SECONDS, TIMES_A_CHECK * check_seconds)
        # One that is landing goes first: it is about to move the branch, or has lost a race for it.
        line = sorted(
            (it.phase != Stage.LAND, it.phase_at, attempt_name(it.task_id, it.started_at))
            for it in self._jetpack.under_way().values()
            if it.branch == self._branch and it.phase in (Stage.CHECK, Stage.LAND)
        )
        for _, _, name in line:
            if name in waiting:
                break
            if self._is_own_attempt(name):
                continue
            first_seen = self._first_seen.setdefault(name, now)
            if now - first_seen < patience:
                return False
        return True
