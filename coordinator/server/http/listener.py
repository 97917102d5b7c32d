"""The listener: opens the socket and runs uvicorn until a signal stops it."""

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
SHUTDOWN_SECONDS = 5
# Longer than the minute or so for which proxies reuse a connection: a request sent as we close it is lost.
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
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        try:
            config.load()
        except (OSError, ssl.SSLError) as error:
            raise Invalid(
                f"cannot use the certificate and key: {error.strerror}. Give two PEM files that match"
            ) from None
        super().__init__(config)
        self._pool = pool
        self._on_ready = on_ready
        self.listener = _listen(host, port)
        name = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if certificate else 'http'}://{name}:{self.listener.getsockname()[1]}"

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._on_ready(self.url)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Begin a graceful shutdown.

        Unlike in uvicorn, a second signal does not force the exit: a terminal and a wrapper may each send one, and the
        shutdown has a time limit anyway.
        """
        self._pool.begin_shutdown()
        self.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=BACKLOG
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise Invalid(f"cannot listen on {host} port {port}: {cause}. Choose another with --host or --port") from None
    # asyncio sets this only on sockets that it creates. Without it, each reply waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(pool: StorePool, *, on_ready: Callable[[str], None], **options: Any) -> None:
    """Run the server. `on_ready` gets its URL once it accepts requests. `options` are those of `Server`."""
    server = Server(pool, on_ready=on_ready, **options)
    # Requests that wait for a batch survive into the oldest generation and trigger full garbage collections. Make those
    # rarer, and keep the imported modules out of them.
    gc.freeze()
    gc.set_threshold(10_000)
    with server.listener:
        server.run([server.listener])
