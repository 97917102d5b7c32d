"""One driver for each kind of store, and the choice between them."""

import os

from datalayer.engine.drivers.base import Driver
from datalayer.engine.location import THROUGH_RUN, plain
from datalayer.errors import StoreError


def connect(location: str | os.PathLike[str]) -> Driver:
    """Only the driver that is needed is imported: the other two take longer to load than a command to run."""
    location = plain(os.fspath(location))
    if location == THROUGH_RUN:
        raise StoreError(
            "the store is hidden in this sandbox. Only a run's jobs, setups and checks reach it, with jetpack's own"
            " commands and in the run's organisation. Name another store with --db or JETPACK_DB, or have a person"
            " set JETPACK_SANDBOX=off"
        )
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        from datalayer.engine.drivers.file import FileDriver

        return FileDriver(location)
    if scheme in ("libsql", "ws", "wss"):
        from datalayer.engine.drivers.libsql_server import LibsqlServerDriver

        return LibsqlServerDriver(location)
    if scheme not in ("postgresql", "postgres"):
        raise StoreError(
            f"{scheme:.20}:// is no kind of store. Give a path, or postgresql://, libsql://, ws:// or wss://"
        )
    try:
        from datalayer.engine.drivers.postgres import PostgresDriver
    except ImportError:
        raise StoreError("PostgreSQL needs psycopg. Install jetpack-coordinator with its [postgres] extra") from None
    return PostgresDriver(location)
