"""Whether the user has accepted a reading that has doubts about its tasks. Until then no agent is started on it."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple

from coordinator.plans.readings import doubts_of
from datalayer.engine.transaction import Transaction
from datalayer.registries import sources
from datalayer.registries.sources import UNCONFIRMED, Source
from datalayer.tasks import rows
from planloader import Note, Plan

CONFIRMED = "confirmed"
MOST_KEYS = 500


class Unconfirmed(NamedTuple):
    plan_id: str
    path: str | None
    doubts: list[Note]
    keys: list[str]
    """What `confirm` takes, so that it covers only what the user was shown."""


def keys_of(plan: Plan) -> list[str]:
    """A short digest for each doubt about the tasks. Past a limit, one stands for all the rest."""
    doubted = sorted(plan.doubted)
    texts = [*doubted[:MOST_KEYS], "\n".join(doubted[MOST_KEYS:])]
    return [sha256(text.encode(errors="replace")).hexdigest()[:12] for text in texts if text]


def settings_for(keys: list[str], confirmed: Iterable[str]) -> dict[str, Any]:
    """What is stored with a plan that has these doubts. A doubt that has gone takes its confirmation with it."""
    accepted = set(confirmed)
    settings = {
        CONFIRMED: [key for key in keys if key in accepted],
        UNCONFIRMED: [key for key in keys if key not in accepted],
    }
    return {name: value for name, value in settings.items() if value}


def carried_over(plan: Plan, before: Source | None) -> dict[str, Any]:
    return settings_for(keys_of(plan), before.settings.get(CONFIRMED, ()) if before else ())


def confirm(tx: Transaction, plan_id: str, keys: Iterable[str]) -> None:
    for source in sources.select(tx, "plan_id = :id", id=plan_id):
        settings = dict(source.settings)
        confirmed = settings.pop(CONFIRMED, [])
        stored = [*confirmed, *settings.pop(UNCONFIRMED, [])]
        sources.save(tx, source._replace(settings=settings | settings_for(stored, [*confirmed, *keys])))


def awaited(tx: Transaction, root: str | None, lanes: list[str]) -> list[Unconfirmed]:
    """The unconfirmed plans that a run would work on.

    One that the run names counts even with no open task, since the doubt may be whether it is really finished.
    """
    found = sources.unconfirmed(tx)
    if root:
        plan_id = rows.get(tx, root).plan_id
        found = [source for source in found if source.plan_id == plan_id]
    else:
        found = [source for source in found if sources.has_open_tasks(tx, source.plan_id, lanes)]
    return [Unconfirmed(it.plan_id, it.path, doubts_of(it, "tasks"), it.settings[UNCONFIRMED]) for it in found]
