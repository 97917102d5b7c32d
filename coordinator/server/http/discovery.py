"""Discovery documents, served without a token: OpenAPI, the manifest and llms.txt."""

from collections.abc import Iterator

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from coordinator.server.http import openapi
from coordinator.server.http.replies import reply
from coordinator.server.mcp.tools import TOOLS
from coordinator.server.operations import OPERATIONS
from coordinator.server.operations.tasks import NewTask
from coordinator.server.schemas import schema_of
from datalayer.registries.tokens import SCOPES

OPENAPI, MANIFEST, GUIDE = "/api/openapi.json", "/.well-known/agent-tasks.json", "/llms.txt"
GUIDE_TEMPLATE = """\
# jetpack

> A task queue for agents, with one global order. {specification}

Send `Authorization: Bearer TOKEN` with every call. A person makes a token with `jetpack token create NAME`.

## The loop

1. `GET {base}/api/next` leases the best ready task to you for 15 minutes.
2. If `task` is null, read `reason`: `waiting` means ask again (add `?wait=60`), `drained` and `stuck` mean stop.
3. Do what `context` says. For long work, `POST /api/tasks/ID/renew` before the lease ends.
4. `POST /api/tasks/ID/complete` with `{{"result": "what you did", "token": "the token from step 1"}}`.

An error is `{{"error": {{"code", "message"}}}}`. On `lease_lost`, stop work on that task and go to step 1.

## Contracts

- [OpenAPI 3.1]({base}{openapi})
- [Manifest]({base}{manifest})
- [MCP, streamable HTTP, same token]({base}/mcp): {tools}

## Operations

"""


def _base(request: Request) -> str:
    return str(request.base_url).rstrip("/")


async def _openapi(request: Request) -> Response:
    return reply(openapi.document())


async def _manifest(request: Request) -> Response:
    base = _base(request)
    return reply(
        {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "A new task",
            "description": openapi.SPECIFICATION,
            **schema_of(NewTask),
            "x-aceschema-version": "0.1.0",
            "x-implementor": {"name": "jetpack", "url": base},
            "x-discovery": {
                "well_known_uri": base + MANIFEST,
                "openapi_uri": base + OPENAPI,
                "openapi_version": "3.1.0",
                "llms_txt_uri": base + GUIDE,
            },
            "x-api": {
                "base_url": f"{base}/api",
                "transport": ["rest", "mcp"],
                "auth": {"model": "bearer", "header": "Authorization", "scopes": SCOPES},
                "mcp": {"url": f"{base}/mcp", "tools": list(TOOLS)},
            },
        }
    )


async def _guide(request: Request) -> Response:
    links = {"base": _base(request), "openapi": OPENAPI, "manifest": MANIFEST}
    listed = (f"- `{each.routes[0]}`: {each.description}\n" for each in OPERATIONS.values() if each.routes)
    head = GUIDE_TEMPLATE.format(specification=openapi.SPECIFICATION, tools=", ".join(TOOLS), **links)
    return PlainTextResponse(head + "".join(listed))


def routes() -> Iterator[Route]:
    yield from (Route(OPENAPI, _openapi), Route(MANIFEST, _manifest), Route(GUIDE, _guide))
