"""Organisations, projects and agents."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from datalayer import fields
from datalayer.errors import Invalid, NotFound
from datalayer.records import Terms, from_millis
from datalayer.store import Store
from datalayer.transaction import Transaction


class Organisation(NamedTuple):
    name: str
    context: str = ""


class Project(NamedTuple):
    """A name, and the eight fields of context that open the brief of each of its tasks."""

    name: str
    working_dir: str = ""
    stack: str = ""
    commands: str = ""
    repo: str = ""
    persona: str = ""
    dont_do: str = ""
    definition_of_done: str = ""
    instructions: str = ""


class Agent(NamedTuple):
    name: str
    skills: list[str]
    registered: bool
    last_seen: datetime


PROJECT = ", ".join(Project._fields)


def require_organisation(tx: Transaction) -> None:
    if not tx.rows("SELECT 1 FROM organisations WHERE name = :org"):
        raise NotFound(f"there is no organisation {tx.org!r}. Add it with: jetpack org add NAME")


def require_project(tx: Transaction, name: str | None) -> Project | None:
    if name is None:
        return None
    rows = tx.rows(f"SELECT {PROJECT} FROM projects WHERE org = :org AND name = :name", name=name)
    if not rows:
        raise NotFound(f"there is no project {name!r}. Add it with: jetpack project add NAME")
    return Project(*rows[0])


def sightings(tx: Transaction) -> list[tuple[Terms, datetime]]:
    """Who has asked for what, and when last. Joining the registry counts, and so does holding a lease now."""
    registry = {
        name: (tuple(skills.split("\n")) if skills else (), added)
        for name, skills, added in tx.rows("SELECT name, skills, added_at FROM agents WHERE org = :org")
    }
    seen = [(Terms(name), added) for name, (_, added) in registry.items()]
    holders = "SELECT terms, CAST(:now AS {int}) FROM items WHERE lease_until IS NOT NULL AND org = :org"
    asked = tx.rows(f"SELECT terms, seen_at FROM sightings WHERE org = :org UNION ALL {holders}")
    seen += [(Terms.load(terms), time) for terms, time in asked]
    return [
        (terms._replace(skills=terms.skills or registry.get(terms.agent, [()])[0]), from_millis(time))
        for terms, time in sorted(seen, key=lambda sighting: sighting[1])
    ]


class Organisations:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, context: str = "") -> Organisation:
        added = Organisation(fields.line(name, "organisation"), fields.text(context, "context"))
        sql = "INSERT INTO organisations VALUES (:name, :context) ON CONFLICT DO NOTHING RETURNING name"
        return self._write(sql, added, "added", Invalid(f"the organisation {name!r} exists. Use: jetpack org edit"))

    def update(self, name: str, context: str) -> Organisation:
        edited = Organisation(fields.line(name, "organisation"), fields.text(context, "context"))
        sql = "UPDATE organisations SET context = :context WHERE name = :name RETURNING name"
        return self._write(sql, edited, "edited", NotFound(f"there is no organisation {name!r}. See: jetpack org list"))

    def list(self) -> list[Organisation]:
        rows = self._store.read(lambda tx: tx.rows("SELECT name, context FROM organisations ORDER BY name"))
        return [Organisation(*row) for row in rows]

    def _write(self, sql: str, organisation: Organisation, verb: str, refusal: Exception) -> Organisation:
        def work(tx: Transaction) -> Organisation:
            if not tx.rows(sql, **organisation._asdict()):
                raise refusal
            tx.log(None, f"organisation {verb}", organisation.name, org=organisation.name)
            return organisation

        return self._store.write(work)


class Projects:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, **context: str) -> Project:
        project = Project(fields.line(name, "project"), **_context(context))

        def work(tx: Transaction) -> Project:
            require_organisation(tx)
            values = ", ".join(f":{column}" for column in Project._fields)
            sql = f"INSERT INTO projects (org, {PROJECT}) VALUES (:org, {values}) ON CONFLICT DO NOTHING RETURNING name"
            if not tx.rows(sql, **project._asdict()):
                raise Invalid(f"the project {name!r} exists. Use: jetpack project edit")
            tx.log(None, "project added", project.name)
            return project

        return self._store.write(work)

    def update(self, name: str, **context: str) -> Project:
        name, context = fields.line(name, "project"), _context(context)

        def work(tx: Transaction) -> None:
            require_project(tx, name)
            for column, value in context.items():
                tx.run(
                    f"UPDATE projects SET {column} = :value WHERE org = :org AND name = :name",
                    name=name,
                    value=value,
                )
            tx.log(None, "project edited", name)

        self._store.write(work)
        return self.get(name)

    def remove(self, name: str) -> None:
        """Its tasks stay, with no project."""
        name = fields.line(name, "project")

        def work(tx: Transaction) -> None:
            require_project(tx, name)
            tx.run("UPDATE items SET project = NULL WHERE org = :org AND project = :name", name=name)
            tx.run("DELETE FROM projects WHERE org = :org AND name = :name", name=name)
            tx.log(None, "project removed", name)

        self._store.write(work)

    def get(self, name: str) -> Project:
        project = self._store.read(lambda tx: require_project(tx, fields.line(name, "project")))
        assert project
        return project

    def list(self) -> list[Project]:
        rows = self._store.read(lambda tx: tx.rows(f"SELECT {PROJECT} FROM projects WHERE org = :org ORDER BY name"))
        return [Project(*row) for row in rows]


def _context(values: dict[str, str]) -> dict[str, str]:
    known = Project._fields[1:]
    return {fields.choice(name, "context field", known): fields.text(value, name) for name, value in values.items()}


class Agents:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, skills: Iterable[str] = ()) -> Agent:
        """Register an agent, or replace its skills. They apply whenever it claims without naming any."""
        name, declared = fields.line(name, "agent's name"), fields.skills(skills)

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
        name = fields.line(name, "agent's name")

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
