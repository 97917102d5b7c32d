"""Who worked on what, from when to when, and how it ended, read from the log."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from datalayer import Event, Task
from datalayer.engine.transaction import Transaction
from datalayer.model.transitions import STATUSES
from datalayer.queries import dashboard, listing

MOST_EVENTS = 4000
# The events that end an attempt, each with the state that it is shown as.
ENDINGS = {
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


class Attempt(NamedTuple):
    task: Task
    agent: str
    start: datetime
    ending: Event | None = None
    log: str = ""

    @property
    def end(self) -> datetime | None:
        return self.ending.time if self.ending else None

    @property
    def outcome(self) -> str:
        return ENDINGS[self.ending.kind] if self.ending else "working"


class History(NamedTuple):
    now: datetime
    tasks: list[Task]
    attempts: list[Attempt]
    """The latest, oldest first."""


def history(tx: Transaction, root: str | None) -> History:
    tasks = listing.listing(tx, root, STATUSES, archived=0)
    events = dashboard.latest_events(tx, root, ["claimed", "resumed", *ENDINGS], MOST_EVENTS)
    attempts = from_events(events, {task.id: task for task in tasks})
    under_way = {attempt.task.id for attempt in attempts if not attempt.ending}
    earlier = [task for task in tasks if task.held and task.id not in under_way]
    attempts += [Attempt(task, task.assigned_agent or "", task.claimed_at or tx.now) for task in earlier]
    return History(tx.now, tasks, sorted(attempts, key=lambda attempt: attempt.start))


def from_events(events: Iterable[Event], tasks: Mapping[str, Task]) -> list[Attempt]:
    attempts: list[Attempt] = []
    latest: dict[str | None, int] = {}
    for event in events:
        index = latest.get(event.item_id)
        if event.kind == "claimed" and (task := tasks.get(event.item_id or "")):
            latest[event.item_id] = len(attempts)
            attempts.append(Attempt(task, event.actor, event.time))
        elif index is None:
            continue
        elif event.kind == "resumed":
            attempts[index] = attempts[index]._replace(ending=None)
        elif event.kind == "started" and event.detail:
            attempts[index] = attempts[index]._replace(log=event.detail)
        elif event.kind == "split" or (event.kind in ENDINGS and not attempts[index].ending):  # A split releases first.
            attempts[index] = attempts[index]._replace(ending=event)
    return attempts
