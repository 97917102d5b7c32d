"""JSON replies, error replies, and the caller named by a request's bearer token."""

from typing import Any

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from coordinator.server import errors
from coordinator.server.auth import Caller, Unauthorised
from coordinator.server.store_pool import StorePool
from datalayer import Invalid


async def caller_of(pool: StorePool, request: Request, *, allow_cached: bool = False) -> Caller:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorised
    return await pool.identify(secret.strip(), allow_cached=allow_cached)


def reply(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


def error_reply(error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        error = Invalid("the body broke off. Send it again")
    status, content = errors.explain(error)
    response = reply(content, status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
