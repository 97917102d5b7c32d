"""Who worked on what, from when to when, and how it ended."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.records import Attempt, Pace, Task
from datalayer.model.transitions import STATUSES
from datalayer.queries import dashboard, elsewhere, listing
from datalayer.tasks.attempts import pace

MOST_ATTEMPTS = 2000
# The state that each outcome of an attempt is shown as.
SHOWN_AS = {
    None: "working",
    "completed": "completed",
    "split": "completed",
    "failed": "failed",
    "exhausted": "failed",
    "expired": "failed",
    "asked": "needs_human",
    "released": "pending_retry",
    "postponed": "pending_retry",
    "dropped": "dropped",
}


class History(NamedTuple):
    now: datetime
    tasks: list[Task]
    attempts: list[Attempt]
    """The latest, oldest first."""
    pace: Pace
    awaited: Sequence[Task] = ()
    """The work in other plans that `tasks` wait for."""


def history(tx: Transaction, root: str | None) -> History:
    tasks = listing.listing(tx, root, STATUSES, archived=0)
    awaited = elsewhere.awaited(tx, tasks) if root else []
    return History(tx.now, tasks, dashboard.latest_attempts(tx, root, MOST_ATTEMPTS), pace(tx), awaited)
