"""Finds the TCP port on which a store's server lets in whoever knows the store's address."""

import os
from contextlib import suppress
from urllib.parse import urlsplit

CONNECT_SECONDS = 5
LISTENING = "SELECT current_setting('listen_addresses'), current_setting('port')"


def open_port(location: str) -> int | None:
    """None for a file, and for a server that asks for a password or a token."""
    scheme = location.partition("://")[0]
    with suppress(ImportError, ValueError):  # Opening the store reports these.
        if scheme in ("postgresql", "postgres"):
            return _of_postgres(location)
        if scheme == "ws" and not os.environ.get("JETPACK_DB_TOKEN"):
            return urlsplit(location).port
    return None


def _of_postgres(url: str) -> int | None:
    import psycopg

    with suppress(psycopg.Error):
        with psycopg.connect(url, connect_timeout=CONNECT_SECONDS) as connection:
            if not connection.info.host.startswith(("/", "@")):
                return None if connection.pgconn.used_password else connection.info.port
            # A server that is reached through a socket may listen on loopback too, under other rules.
            [(addresses, port)] = connection.execute(LISTENING)
        if addresses:
            with psycopg.connect(url, host="localhost", port=port, connect_timeout=CONNECT_SECONDS) as connection:
                return None if connection.pgconn.used_password else int(port)
    return None
