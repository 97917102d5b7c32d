"""Middleware that checks each request's Host, Origin and body size before routing."""

import asyncio
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coordinator.server.auth import Forbidden
from coordinator.server.errors import TooLarge, WrongHost
from coordinator.server.http.replies import error_reply
from datalayer import JetpackError, StoreError
from planloader.limits import MAX_BYTES as MAX_PLAN_BYTES

MAX_BODY_BYTES = 2 * 2**20
PLAN_UPLOADS = ("/api/plans", "/board/plans")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
DEFAULT_HEADERS = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff"}


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def is_address(name: str) -> bool:
    try:
        return ip_address(name) is not None
    except ValueError:
        return False


def is_loopback(name: str) -> bool:
    return name == "localhost" or (is_address(name) and ip_address(name).is_loopback)


class Guard:
    """Protects against cross-origin requests, DNS rebinding and oversized bodies.

    DNS rebinding needs a host name, so a server that listens beyond loopback accepts any IP address as the Host.
    """

    def __init__(self, app: ASGIApp, host: str, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._allowed = [allowed.lower().split("//")[-1].rstrip("/") for allowed in allowed_hosts]
        self._names = [*LOOPBACK, host.lower(), *map(_hostname, self._allowed)]
        self._public = not is_loopback(host)
        self._accepts = lru_cache(maxsize=64)(self._is_allowed)

    def _is_allowed(self, host: str) -> bool:
        name = _hostname(host)
        return any(fnmatchcase(name, ours) for ours in self._names) or (self._public and is_address(name))

    def _check(self, headers: dict[bytes, bytes], limit: int) -> None:
        host, origin = (headers.get(name, b"").decode("latin-1").lower() for name in (b"host", b"origin"))
        if not self._accepts(host):
            raise WrongHost(f"this server does not answer to {host!r:.100}. Start it with --allow-host NAME")
        # A proxy may rewrite the Host header, so the allowed hosts also count as our origin.
        if b"origin" in headers and origin.partition("://")[2] not in (host, *self._allowed):
            raise Forbidden(f"a page from {origin!r:.100} may not use this server. Call it from a program")
        _check_size(int(headers.get(b"content-length", 0)), limit)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit = MAX_PLAN_BYTES if scope["path"] in PLAN_UPLOADS else MAX_BODY_BYTES
        received = 0
        replying = False

        async def limited_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, limit)
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal replying
            if message["type"] == "http.response.start":
                replying = True
                headers = message.get("headers", [])
                given = dict(headers)
                defaults = [(name, value) for name, value in DEFAULT_HEADERS.items() if name not in given]
                message["headers"] = [*headers, *defaults]
            await send(message)

        try:
            self._check(dict(scope["headers"]), limit)
        except JetpackError as error:
            return await error_reply(error)(scope, receive, send_with_headers)
        try:
            return await self._app(scope, limited_receive, send_with_headers)
        # uvicorn cancels requests that outlast the shutdown timeout. Answer 503 instead of its 500 and traceback.
        except asyncio.CancelledError:
            if not replying:
                stopped = StoreError("the server stopped first. Look whether this was done before you repeat it")
                await error_reply(stopped)(scope, receive, send_with_headers)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the body is over the limit of {limit // 2**20} MB. Send less")
