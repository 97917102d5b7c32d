"""The ASGI application, which serves REST, MCP and the board."""

from collections.abc import Iterable

from fastapi import FastAPI
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coordinator.server import board
from coordinator.server.errors import WrongMethod
from coordinator.server.http import discovery, monitoring, rest
from coordinator.server.http.metrics import Traffic
from coordinator.server.http.middleware import Guard
from coordinator.server.http.replies import caller_of, error_reply
from coordinator.server.mcp.tools import Toolbox
from coordinator.server.store_pool import StorePool
from datalayer import Invalid, JetpackError, NotFound


def create_app(pool: StorePool, host: str = "127.0.0.1", allowed_hosts: Iterable[str] = ()) -> ASGIApp:
    """`host` is the address that it will listen on."""
    traffic = Traffic()
    tools = _McpEndpoint(pool)
    app = FastAPI(openapi_url=None, redirect_slashes=False, lifespan=lambda _: tools.manager.run())
    app.router.routes += [*monitoring.routes(pool, traffic), *discovery.routes()]
    app.router.routes.append(Route("/mcp", tools, methods=["POST"]))
    app.include_router(board.router(pool))
    for kind in (JetpackError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _handle_error)
    return Guard(_RestFirst(rest.routes(pool, traffic), app), host, allowed_hosts)


class _RestFirst:
    """The REST routes handle their own errors, so they go round FastAPI's layers, which are slow beside a claim."""

    def __init__(self, routes: Iterable[Route], others: ASGIApp) -> None:
        self._routes = list(routes)
        self._others = others

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            for route in self._routes:
                if found := route.path_regex.match(scope["path"]):
                    scope["path_params"] = found.groupdict()
                    return await route.app(scope, receive, send)
        return await self._others(scope, receive, send)


async def _handle_error(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return error_reply(error)
    kind = {404: NotFound, 405: WrongMethod}.get(error.status_code, Invalid)
    response = error_reply(kind(f"{error.detail.lower()}. The routes are in {discovery.OPENAPI}"))
    response.headers.update(error.headers or {})
    return response


class _McpEndpoint:
    """The MCP endpoint. It is stateless and pushes nothing, so any of several servers can answer any request."""

    def __init__(self, pool: StorePool) -> None:
        self._pool = pool
        self.manager = StreamableHTTPSessionManager(
            Toolbox(pool).server, json_response=True, stateless=True, json_cancel_on_disconnect=True
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        scope["caller"] = await caller_of(self._pool, request)
        # Read the body before the SDK does, so that an oversized one gets our `too_large` error.
        unread: list[Message] = [{"type": "http.request", "body": await request.body()}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.manager.handle_request(scope, replay, send)
