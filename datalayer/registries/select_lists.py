"""Named sets of options, such as "size", from each of which a task may have one."""

import builtins
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import Exists, Invalid, NotFound
from datalayer.model import validation


class SelectList(NamedTuple):
    name: str
    options: list[str]


def _get(tx: Transaction, name: str) -> SelectList:
    name = validation.line(name, "select list")
    found = tx.column("SELECT options FROM select_lists WHERE org = :org AND name = :name", name=name)
    if not found:
        raise NotFound(f"there is no select list {name!r}. Add it first")
    return SelectList(name, found[0].splitlines())


def require_options(tx: Transaction, chosen: Mapping[str, str]) -> None:
    for name, option in chosen.items():
        options = _get(tx, name).options
        if option not in options:
            raise Invalid(f"{option!r} is not in the select list {name!r}. Use one of: {', '.join(options):.500}")


class SelectLists:
    """Removing an option or a list does not change the tasks that use it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, options: Iterable[str]) -> SelectList:
        name = validation.line(name, "select list")
        lines = _lines(options)

        def work(tx: Transaction) -> SelectList:
            sql = "INSERT INTO select_lists VALUES (:org, :name, :options) ON CONFLICT DO NOTHING RETURNING name"
            inserted = tx.rows(sql, name=name, options=lines)
            if not inserted:
                raise Exists(f"the select list {name!r} exists. Edit it, or choose another name")
            tx.log(None, "select list added", name)
            return SelectList(name, lines.splitlines())

        return self._store.write(work)

    def update(self, name: str, options: Iterable[str]) -> SelectList:
        lines = _lines(options)

        def work(tx: Transaction) -> SelectList:
            known = _get(tx, name).name
            tx.run(
                "UPDATE select_lists SET options = :lines WHERE org = :org AND name = :name", name=known, lines=lines
            )
            tx.log(None, "select list edited", known)
            return SelectList(known, lines.splitlines())

        return self._store.write(work)

    def remove(self, name: str) -> None:
        def work(tx: Transaction) -> None:
            known = _get(tx, name).name
            tx.run("DELETE FROM select_lists WHERE org = :org AND name = :name", name=known)
            tx.log(None, "select list removed", known)

        self._store.write(work)

    def get(self, name: str) -> SelectList:
        return self._store.read(lambda tx: _get(tx, name))

    def list(self) -> builtins.list[SelectList]:
        sql = "SELECT name, options FROM select_lists WHERE org = :org ORDER BY name"
        return [SelectList(name, options.splitlines()) for name, options in self._store.read(lambda tx: tx.rows(sql))]


def _lines(options: Iterable[str]) -> str:
    return validation.text(
        "\n".join(dict.fromkeys(validation.line(option, "option") for option in options)), "list of options"
    )
