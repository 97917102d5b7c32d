"""The registry of organisations. Each one's tasks, projects and agents are isolated from the others'."""

from typing import NamedTuple

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import Exists, NotFound, Refused
from datalayer.model import validation


class Organisation(NamedTuple):
    name: str
    context: str = ""


REGISTRY_TABLES = ("projects", "agents", "sightings", "select_lists", "tokens")


def no_organisation(name: str) -> NotFound:
    return NotFound(f"there is no organisation {name!r:.200}. Add it with: jetpack org add NAME")


def require_organisation(tx: Transaction) -> None:
    if not tx.rows("SELECT 1 FROM organisations WHERE name = :org"):
        raise no_organisation(tx.org)


def organisation_of(tx: Transaction, item_id: str | None, project: str | None) -> str:
    """The organisation that has this item or else this project. If none or several do, the caller's own."""
    if item_id:
        found = tx.column("SELECT org FROM items WHERE id = :id", id=validation.item_id(item_id))
    else:
        found = tx.column("SELECT org FROM projects WHERE name = :name", name=validation.text(project or ""))
    return str(found[0]) if len(found) == 1 else tx.org


class Organisations:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, context: str = "") -> Organisation:
        added = Organisation(validation.line(name, "organisation"), validation.text(context, "context"))
        sql = "INSERT INTO organisations VALUES (:name, :context) ON CONFLICT DO NOTHING RETURNING name"
        return self._write(sql, added, "added", Exists(f"the organisation {name!r} exists. Use: jetpack org edit"))

    def update(self, name: str, context: str) -> Organisation:
        edited = Organisation(validation.line(name, "organisation"), validation.text(context, "context"))
        sql = "UPDATE organisations SET context = :context WHERE name = :name RETURNING name"
        return self._write(sql, edited, "edited", no_organisation(name))

    def list(self) -> list[Organisation]:
        rows = self._store.read(lambda tx: tx.rows("SELECT name, context FROM organisations ORDER BY name"))
        return [Organisation(*row) for row in rows]

    def get(self, name: str) -> Organisation:
        return self._store.read(lambda tx: _organisation(tx, name))

    def rename(self, name: str, new_name: str) -> Organisation:
        """Rename it everywhere, including in its tokens."""
        new_name = validation.line(new_name, "organisation")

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
        """Remove an organisation that has never had a task, with its projects, agents, select lists and tokens."""

        def work(tx: Transaction) -> None:
            org = _other_than_default(tx, name).name
            if tx.rows("SELECT 1 FROM items WHERE org = :org LIMIT 1", org=org):
                raise Refused(f"the organisation {org!r} has tasks, and no task is ever deleted. Revoke its tokens")
            tx.run("DELETE FROM organisations WHERE name = :org", org=org)
            for table in REGISTRY_TABLES:
                tx.run(f"DELETE FROM {table} WHERE org = :org", org=org)
            gone = f"{org}\n"  # Not a valid name, so a new organisation cannot inherit these events.
            tx.run("UPDATE events SET org = :gone WHERE org = :org", org=org, gone=gone)
            tx.log(None, "organisation removed", org, org=gone)

        self._store.write(work)

    def _write(self, sql: str, organisation: Organisation, verb: str, refusal: Exception) -> Organisation:
        def work(tx: Transaction) -> Organisation:
            written = tx.rows(sql, **organisation._asdict())
            if not written:
                raise refusal
            tx.log(None, f"organisation {verb}", organisation.name, org=organisation.name)
            return organisation

        return self._store.write(work)


def _organisation(tx: Transaction, name: str) -> Organisation:
    name = validation.line(name, "organisation")
    rows = tx.rows("SELECT name, context FROM organisations WHERE name = :name", name=name)
    if not rows:
        raise no_organisation(name)
    return Organisation(*rows[0])


def _other_than_default(tx: Transaction, name: str) -> Organisation:
    organisation = _organisation(tx, name)
    if organisation.name == "default":
        raise Refused("the default organisation always stays, under that name. Add another")
    return organisation
