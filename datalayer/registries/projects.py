"""Projects: the context that opens the brief of each of their tasks."""

from typing import NamedTuple

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import Exists, NotFound
from datalayer.model import validation
from datalayer.registries.organisations import require_organisation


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


PROJECT = ", ".join(Project._fields)


def require_project(tx: Transaction, name: str | None) -> Project | None:
    if name is None:
        return None
    rows = tx.rows(f"SELECT {PROJECT} FROM projects WHERE org = :org AND name = :name", name=name)
    if not rows:
        raise NotFound(f"there is no project {name!r}. Add it with: jetpack project add NAME")
    return Project(*rows[0])


class Projects:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, **context: str) -> Project:
        project = Project(validation.line(name, "project"), **_context(context))

        def work(tx: Transaction) -> Project:
            require_organisation(tx)
            values = ", ".join(f":{column}" for column in Project._fields)
            sql = f"INSERT INTO projects (org, {PROJECT}) VALUES (:org, {values}) ON CONFLICT DO NOTHING RETURNING name"
            inserted = tx.rows(sql, **project._asdict())
            if not inserted:
                raise Exists(f"the project {name!r} exists. Use: jetpack project edit")
            tx.log(None, "project added", project.name)
            return project

        return self._store.write(work)

    def update(self, name: str, **context: str) -> Project:
        name = validation.line(name, "project")
        context = _context(context)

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
        name = validation.line(name, "project")
        new_name = validation.line(new_name, "project")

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
        name = validation.line(name, "project")

        def work(tx: Transaction) -> None:
            require_project(tx, name)
            tx.run("UPDATE items SET project = NULL WHERE org = :org AND project = :name", name=name)
            tx.run("DELETE FROM projects WHERE org = :org AND name = :name", name=name)
            tx.log(None, "project removed", name)

        self._store.write(work)

    def get(self, name: str) -> Project:
        project = self._store.read(lambda tx: require_project(tx, validation.line(name, "project")))
        assert project
        return project

    def list(self) -> list[Project]:
        rows = self._store.read(lambda tx: tx.rows(f"SELECT {PROJECT} FROM projects WHERE org = :org ORDER BY name"))
        return [Project(*row) for row in rows]


def _context(values: dict[str, str]) -> dict[str, str]:
    known = Project._fields[1:]
    return {
        validation.choice(name, "context field", known): validation.text(value, name) for name, value in values.items()
    }
