"""`DataLayer`, the public entry point of this package, and the functions that open a store."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from datalayer.engine import drivers, location
from datalayer.engine.store import Store
from datalayer.model import validation
from datalayer.queries.events import Events
from datalayer.registries.agents import Agents
from datalayer.registries.organisations import Organisations
from datalayer.registries.projects import Projects
from datalayer.tasks import lifecycle

if TYPE_CHECKING:
    from datalayer.registries.select_lists import SelectLists
    from datalayer.registries.tokens import Tokens
    from datalayer.tasks.operations import Tasks


class DataLayer:
    """One organisation's view of a store. Get one from `open_datalayer`; threads may share it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.events = Events(store)
        self.agents = Agents(store)
        self.projects = Projects(store)
        self.organisations = Organisations(store)

    # These three are imported lazily to keep start-up fast: agents start a process per step, and claims need none.

    @cached_property
    def tasks(self) -> "Tasks":
        from datalayer.tasks.operations import Tasks

        return Tasks(self._store)

    @cached_property
    def select_lists(self) -> "SelectLists":
        from datalayer.registries.select_lists import SelectLists

        return SelectLists(self._store)

    @cached_property
    def tokens(self) -> "Tokens":
        from datalayer.registries.tokens import Tokens

        return Tokens(self._store)

    def now(self) -> datetime:
        """The time by the store's clock."""
        return self._store.read(lambda tx: tx.now)

    def doctor(self) -> list[str]:
        """What is wrong with the statuses, counts, leases, ranks and log, recomputed from scratch."""
        from datalayer.admin.doctor import faults

        return self._store.read(faults)

    def export(self) -> Iterator[dict[str, Any]]:
        """The whole store, with every organisation, as records that are ready for JSON."""
        from datalayer.admin.export import export

        return export(self._store)

    def restore(self, records: Iterable[dict[str, Any]], *, dry_run: bool = False) -> int:
        """Put what `export` gave into a store that has no items, and return how many were added."""
        from datalayer.admin.export import restore

        return restore(self._store, records, dry_run=dry_run)

    def close(self) -> None:
        self._store.driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_store(
    db: str | os.PathLike[str] | None,
    org: str,
    actor: str | None,
    clock: Callable[[], datetime] | None,
    create: bool,
) -> Store:
    org = validation.line(org, "organisation")
    actor = validation.line(actor or location.default_agent(), "agent's name")
    driver = drivers.connect(db or location.default_store())
    store = Store(driver, org, actor, clock, lifecycle.settle)
    try:
        migrated = store.find(create=create)
        if not migrated:
            store.migrate()
    except BaseException:
        driver.close()
        raise
    return store


def open_datalayer(
    db: str | os.PathLike[str] | None = None,
    *,
    org: str = "default",
    actor: str | None = None,
    clock: Callable[[], datetime] | None = None,
    create: bool = True,
) -> DataLayer:
    """Open a path or a URL, by default `JETPACK_DB` or the repository's own store.

    `actor` is who the log names. `clock` replaces the store's, for tests. Without `create`, a missing file reads
    as an empty store until the first change.
    """
    return DataLayer(open_store(db, org, actor, clock, create))
