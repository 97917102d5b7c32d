"""What every request must pass before any route sees it: its Host, its Origin and its size."""

import asyncio
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coordinator.server.auth import Forbidden
from coordinator.server.errors import TooLarge, WrongHost
from coordinator.server.http.replies import refusal
from datalayer import JetpackError, StoreError
from planloader.limits import MAX_BYTES as MAX_PLAN_BYTES

MAX_BODY_BYTES = 2 * 2**20
PLAN_UPLOADS = ("/api/plans", "/board/plans")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
ON_EVERY_REPLY = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff"}


def _name(host: str) -> str:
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
    """A page elsewhere can make a browser call us, and through a name of its own can even read the reply. It cannot
    do that with a bare address, so a server for other machines answers to any."""

    def __init__(self, app: ASGIApp, host: str, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._allowed = [allowed.lower().split("//")[-1].rstrip("/") for allowed in allowed_hosts]
        self._names = [*LOOPBACK, host.lower(), *map(_name, self._allowed)]
        self._for_other_machines = not is_loopback(host)
        self._answers_to = lru_cache(maxsize=64)(self._is_ours)

    def _is_ours(self, host: str) -> bool:
        name = _name(host)
        return any(fnmatchcase(name, ours) for ours in self._names) or (self._for_other_machines and is_address(name))

    def _check(self, headers: dict[bytes, bytes], limit: int) -> None:
        host, origin = (headers.get(name, b"").decode("latin-1").lower() for name in (b"host", b"origin"))
        if not self._answers_to(host):
            raise WrongHost(f"this server does not answer to {host!r:.100}. Start it with --allow-host NAME")
        # A proxy may rewrite the Host, so an allowed name is our own origin too.
        if b"origin" in headers and origin.partition("://")[2] not in (host, *self._allowed):
            raise Forbidden(f"a page from {origin!r:.100} may not use this server. Call it from a program")
        _within(int(headers.get(b"content-length", 0)), limit)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit = MAX_PLAN_BYTES if scope["path"] in PLAN_UPLOADS else MAX_BODY_BYTES
        received, replying = 0, False

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _within(received, limit)
            return message

        async def marked(message: Message) -> None:
            nonlocal replying
            if message["type"] == "http.response.start":
                replying = True
                given = dict(message.setdefault("headers", []))
                message["headers"] = [*message["headers"], *(h for h in ON_EVERY_REPLY.items() if h[0] not in given)]
            await send(message)

        try:
            self._check(dict(scope["headers"]), limit)
        except JetpackError as error:
            return await refusal(error)(scope, receive, marked)
        try:
            return await self._app(scope, counted, marked)
        except asyncio.CancelledError:  # uvicorn ends what outlasts the exit, and would answer 500 with a traceback.
            if not replying:
                stopped = StoreError("the server stopped first. Look whether this was done before you repeat it")
                await refusal(stopped)(scope, receive, marked)


def _within(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the body is over the limit of {limit // 2**20} MB. Send less")
