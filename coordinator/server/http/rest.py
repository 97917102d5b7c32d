"""The REST routes, generated from the operations."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from pydantic_core import from_json
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from coordinator.server.auth import Forbidden
from coordinator.server.errors import WrongMethod
from coordinator.server.http.metrics import Traffic
from coordinator.server.http.replies import caller_of, error_reply, reply
from coordinator.server.operations import OPERATIONS, Operation
from coordinator.server.operations.base import Given
from coordinator.server.store_pool import StorePool
from datalayer import Invalid

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def paths() -> dict[str, dict[str, Operation]]:
    """The operation for each path and method."""
    found: defaultdict[str, dict[str, Operation]] = defaultdict(dict)
    for operation in OPERATIONS.values():
        for method, path in map(str.split, operation.routes):
            found[path][method] = operation
    return found


def routes(pool: StorePool, traffic: Traffic) -> Iterator[Route]:
    for path, by_method in paths().items():
        # Outside /api/tasks the id is a name, which may contain a slash.
        pattern = path if path.startswith("/api/tasks") else path.replace("{id}", "{id:path}")
        yield Route(pattern, _Resource(pool, traffic, by_method))


class _Resource:
    """The ASGI handler of one path. It authenticates before it reads the body, which a FastAPI route would not."""

    def __init__(self, pool: StorePool, traffic: Traffic, by_method: dict[str, Operation]) -> None:
        self._pool, self._traffic = pool, traffic
        reading = by_method.get("GET")
        self._by_method = by_method | ({"HEAD": reading} if reading and reading.scope == "read" else {})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        started = time.monotonic()
        operation = self._by_method.get(request.method)
        if operation is None:
            allowed = ", ".join(self._by_method)
            response = error_reply(WrongMethod(f"this path does not take {request.method:.20}. Use one of: {allowed}"))
            response.headers["Allow"] = allowed
        else:
            try:
                response = reply(await self._answer(operation, request), operation.status)
            except Exception as error:
                response = error_reply(error)
            self._traffic.count(operation.name, response.status_code, time.monotonic() - started)
        await response(scope, receive, send)

    async def _answer(self, operation: Operation, request: Request) -> Any:
        caller = await caller_of(self._pool, request, allow_cached=True)
        try:
            caller.require(operation.scope)
            pairs = request.query_params.multi_items() if request.scope["query_string"] else []
            arguments = query(pairs, operation.takes)
            arguments |= await _body(request, operation) | request.path_params
            return await operation.perform(self._pool, caller, arguments, partial(_has_hung_up, request))
        except (Forbidden, Invalid):
            # The caller may be a cached one. If its token has been revoked, answer 401 instead.
            await caller_of(self._pool, request)
            raise


async def _has_hung_up(request: Request) -> bool:
    """`Request.is_disconnected` without anyio's cancel scope, which is slow beside a claim."""
    try:
        async with asyncio.timeout(0):
            return bool((await request.receive())["type"] == "http.disconnect")
    except TimeoutError:
        return False


def query(pairs: Iterable[tuple[str, str]], takes: type[Given]) -> dict[str, Any]:
    """Convert query parameters to the types of their fields. The values of a repeated name are joined by commas."""
    texts = defaultdict(list)
    for name, text in pairs:
        texts[name].append(text)
    return {name: _typed(",".join(parts), takes.kinds().get(name)) for name, parts in texts.items()}


def _typed(text: str, kind: object) -> object:
    if kind is bool:
        return BOOLEANS.get(text.lower(), text)
    return int(text) if kind in (int, int | None) and re.fullmatch("-?[0-9]{1,18}", text) else text


async def _body(request: Request, operation: Operation) -> dict[str, Any]:
    if request.method in ("GET", "HEAD"):
        return {}
    body = await request.body()
    media_type = request.headers.get("content-type", "").lower()
    if media_type.startswith("multipart/"):
        raise Invalid("the body is a form. Send the content alone, as with curl --data-binary @FILE")
    if "markdown" in operation.takes.model_fields and not ("json" in media_type or body.startswith(b'{"')):
        return {"markdown": body}
    try:
        content = from_json(body.decode("utf-8-sig") or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(f"the body is not JSON: {error}. Send a JSON object, in UTF-8") from None
    if not isinstance(content, dict):
        raise Invalid("the body is not a JSON object. Send one")
    return content
