"""Listens, and serves until it is told to stop."""

import gc
import os
import socket
import ssl
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

import uvicorn

from coordinator.server.http.app import create_app
from coordinator.server.store_pool import StorePool
from datalayer import Invalid

BACKLOG = 2048
PARTING_SECONDS = 5
# A proxy reuses a connection for about a minute, and a request that meets our closing it is lost.
KEEP_ALIVE_SECONDS = 75


class Server(uvicorn.Server):
    def __init__(
        self,
        pool: StorePool,
        host: str = "127.0.0.1",
        port: int = 0,
        allowed_hosts: Iterable[str] = (),
        certificate: str | None = None,
        key: str | None = None,
        on_ready: Callable[[str], None] = lambda url: None,
    ) -> None:
        config = uvicorn.Config(
            create_app(pool, host, allowed_hosts),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=PARTING_SECONDS,
        )
        try:
            config.load()
        except (OSError, ssl.SSLError) as error:
            raise Invalid(
                f"cannot use the certificate and key: {error.strerror}. Give two PEM files that match"
            ) from None
        super().__init__(config)
        self._pool, self._on_ready, self.listener = pool, on_ready, _listen(host, port)
        name = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if certificate else 'http'}://{name}:{self.listener.getsockname()[1]}"

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._on_ready(self.url)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A second signal changes nothing: a terminal and a wrapper may both send one, and the exit is bounded."""
        self._pool.close_soon()
        self.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=BACKLOG
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise Invalid(f"cannot listen on {host} port {port}: {cause}. Choose another with --host or --port") from None
    # asyncio sets this only on sockets that it made. Without it, every reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(pool: StorePool, *, on_ready: Callable[[str], None], **options: Any) -> None:
    """`on_ready` is given the URL once requests are answered. The options are those of `Server`."""
    server = Server(pool, on_ready=on_ready, **options)
    # Requests that wait for their batch outlive young collections, and each full one would walk every import.
    gc.freeze()
    gc.set_threshold(10_000)
    with server.listener:
        server.run([server.listener])
