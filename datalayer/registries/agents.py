"""Agents: those that are registered, and those that have asked for work."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import NotFound
from datalayer.model import validation
from datalayer.model.records import from_millis
from datalayer.model.terms import Terms
from datalayer.registries.organisations import require_organisation


class Agent(NamedTuple):
    name: str
    skills: list[str]
    registered: bool
    last_seen: datetime


def sightings(tx: Transaction) -> list[tuple[Terms, datetime]]:
    """Each agent's claim terms and when they were seen, oldest first. Registering or holding a lease counts too."""
    registry = {
        name: (tuple(skills.split("\n")) if skills else (), added)
        for name, skills, added in tx.rows("SELECT name, skills, added_at FROM agents WHERE org = :org")
    }
    seen = [(Terms(name), added) for name, (_, added) in registry.items()]
    holders = "SELECT terms, CAST(:now AS {int}) FROM items WHERE lease_until IS NOT NULL AND org = :org"
    asked = tx.rows(f"SELECT terms, seen_at FROM sightings WHERE org = :org UNION ALL {holders}")
    seen += [(Terms.load(terms), time) for terms, time in asked]
    found = []
    for terms, time in sorted(seen, key=lambda sighting: sighting[1]):
        if not terms.skills and terms.agent in registry:
            registered_skills, _ = registry[terms.agent]
            terms = terms._replace(skills=registered_skills)
        found.append((terms, from_millis(time)))
    return found


class Agents:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, skills: Iterable[str] = ()) -> Agent:
        """Register an agent, or replace its skills. They apply whenever it claims without naming any."""
        name = validation.line(name, "agent's name")
        declared = validation.skills(skills)

        def work(tx: Transaction) -> Agent:
            require_organisation(tx)
            tx.run(
                "INSERT INTO agents VALUES (:org, :name, :skills, :now)"
                " ON CONFLICT (org, name) DO UPDATE SET skills = :skills, added_at = :now",
                name=name,
                skills="\n".join(declared),
            )
            tx.log(None, "agent added", name)
            return Agent(name, declared, True, tx.now)

        return self._store.write(work)

    def remove(self, name: str) -> None:
        name = validation.line(name, "agent's name")

        def work(tx: Transaction) -> None:
            seen = tx.rows("DELETE FROM sightings WHERE org = :org AND agent = :name RETURNING agent", name=name)
            registered = tx.rows("DELETE FROM agents WHERE org = :org AND name = :name RETURNING name", name=name)
            if not (seen or registered):
                raise NotFound(f"there is no agent {name!r}. See: jetpack agent list")
            tx.log(None, "agent removed", name)

        self._store.write(work)

    def list(self) -> list[Agent]:
        """The registered agents, and the others that have asked for work, with the skills they last named."""

        def work(tx: Transaction) -> list[Agent]:
            registry: dict[str, str] = dict(tx.rows("SELECT name, skills FROM agents WHERE org = :org"))
            latest = {terms.agent: (list(terms.skills), time) for terms, time in sightings(tx)}
            return [
                Agent(name, registry[name].splitlines() if name in registry else skills, name in registry, time)
                for name, (skills, time) in sorted(latest.items())
            ]

        return self._store.read(work)
