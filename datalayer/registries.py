"""Organisations, projects and agents."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from datalayer import fields
from datalayer.errors import Exists, NotFound, Refused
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
REGISTRY_TABLES = ("projects", "agents", "sightings", "select_lists", "tokens")


def no_organisation(name: str) -> NotFound:
    return NotFound(f"there is no organisation {name!r:.200}. Add it with: jetpack org add NAME")


def require_organisation(tx: Transaction) -> None:
    if not tx.rows("SELECT 1 FROM organisations WHERE name = :org"):
        raise no_organisation(tx.org)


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
        return self._write(sql, added, "added", Exists(f"the organisation {name!r} exists. Use: jetpack org edit"))

    def update(self, name: str, context: str) -> Organisation:
        edited = Organisation(fields.line(name, "organisation"), fields.text(context, "context"))
        sql = "UPDATE organisations SET context = :context WHERE name = :name RETURNING name"
        return self._write(sql, edited, "edited", no_organisation(name))

    def list(self) -> list[Organisation]:
        rows = self._store.read(lambda tx: tx.rows("SELECT name, context FROM organisations ORDER BY name"))
        return [Organisation(*row) for row in rows]

    def get(self, name: str) -> Organisation:
        return self._store.read(lambda tx: _organisation(tx, name))

    def rename(self, name: str, new_name: str) -> Organisation:
        """All that it has goes with it, its tokens too."""
        new_name = fields.line(new_name, "organisation")

        def work(tx: Transaction) -> Organisation:
            old = _other_than_default(tx, name)
            if tx.rows("SELECT 1 FROM organisations WHERE name = :new", new=new_name):
                raise Exists(f"the organisation {new_name!r} exists. Choose another name")
            tx.run("UPDATE organisations SET name = :new WHERE name = :org", org=old.name, new=new_name)
            for table in (*REGISTRY_TABLES, "items", "files", "sources", "events"):
                tx.run(f"UPDATE {table} SET org = :new WHERE org = :org", org=old.name, new=new_name)
            tx.log(None, "organisation renamed", f"from {old.name}", org=new_name)
            return old._replace(name=new_name)

        return self._store.write(work)

    def remove(self, name: str) -> None:
        """Only one that has never had a task. Its projects, agents, select lists and tokens go with it."""

        def work(tx: Transaction) -> None:
            org = _other_than_default(tx, name).name
            if tx.rows("SELECT 1 FROM items WHERE org = :org LIMIT 1", org=org):
                raise Refused(f"the organisation {org!r} has tasks, and no task is ever deleted. Revoke its tokens")
            tx.run("DELETE FROM organisations WHERE name = :org", org=org)
            for table in REGISTRY_TABLES:
                tx.run(f"DELETE FROM {table} WHERE org = :org", org=org)
            gone = f"{org}\n"  # No name can be this, so a later organisation of that name inherits no history.
            tx.run("UPDATE events SET org = :gone WHERE org = :org", org=org, gone=gone)
            tx.log(None, "organisation removed", org, org=gone)

        self._store.write(work)

    def _holding(self, item_id: str | None, project: str | None) -> str:
        """The organisation that has this item or else this project. If none or several do, the caller's own."""

        def work(tx: Transaction) -> str:
            if item_id:
                found = tx.column("SELECT org FROM items WHERE id = :id", id=fields.item_id(item_id))
            else:
                found = tx.column("SELECT org FROM projects WHERE name = :name", name=fields.text(project or ""))
            return str(found[0]) if len(found) == 1 else tx.org

        return self._store.read(work)

    def _write(self, sql: str, organisation: Organisation, verb: str, refusal: Exception) -> Organisation:
        def work(tx: Transaction) -> Organisation:
            if not tx.rows(sql, **organisation._asdict()):
                raise refusal
            tx.log(None, f"organisation {verb}", organisation.name, org=organisation.name)
            return organisation

        return self._store.write(work)


def _organisation(tx: Transaction, name: str) -> Organisation:
    name = fields.line(name, "organisation")
    for row in tx.rows("SELECT name, context FROM organisations WHERE name = :name", name=name):
        return Organisation(*row)
    raise no_organisation(name)


def _other_than_default(tx: Transaction, name: str) -> Organisation:
    if (organisation := _organisation(tx, name)).name == "default":
        raise Refused("the default organisation always stays, under that name. Add another")
    return organisation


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
                raise Exists(f"the project {name!r} exists. Use: jetpack project edit")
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

    def rename(self, name: str, new_name: str) -> Project:
        name, new_name = fields.line(name, "project"), fields.line(new_name, "project")

        def work(tx: Transaction) -> None:
            require_project(tx, name)
            if tx.rows("SELECT 1 FROM projects WHERE org = :org AND name = :new", new=new_name):
                raise Exists(f"the project {new_name!r} exists. Choose another name")
            tx.run("UPDATE projects SET name = :new WHERE org = :org AND name = :name", name=name, new=new_name)
            tx.run("UPDATE items SET project = :new WHERE org = :org AND project = :name", name=name, new=new_name)
            tx.log(None, "project renamed", f"from {name} to {new_name}")

        self._store.write(work)
        return self.get(new_name)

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
