"""The runs that a page shows."""

from typing import NamedTuple

from coordinator.server.board.visit import Visit
from datalayer.registries.runs import StoredRun


class Runs(NamedTuple):
    alive: list[StoredRun]
    last: StoredRun | None
    """If none is alive."""
    here: dict[str, str | None]
    """Those that can be stopped from this checkout, each with the request to stop that it has had."""


def shown(visit: Visit, plan: str | None = None) -> Runs:
    jetpack = visit.jetpack
    alive = jetpack.live_runs()
    return Runs(alive, None if alive else jetpack.last_run(plan), jetpack.stopping_runs() if alive else {})
