"""The OpenAPI 3.1 document, generated from the operations."""

from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, Literal, NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from coordinator.server.errors import HTTP_STATUS
from coordinator.server.http import rest
from coordinator.server.http.monitoring import EventsRequest
from coordinator.server.operations import OPERATIONS, Operation
from coordinator.server.operations.base import Given
from coordinator.server.schemas import Schema, schema_of

SPECIFICATION = "This server follows AceProtocol 0.1, and adds plans, skills, lanes and fenced leases."


class Problem(TypedDict):
    code: str
    message: str
    hint: NotRequired[str]


class Error(TypedDict):
    error: Problem


ERROR_RESPONSES = {
    str(status): {
        "description": HTTPStatus(status).phrase,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
    }
    for status in sorted(set(HTTP_STATUS.values()) - {405})
}


@cache
def document() -> dict[str, Any]:
    mode: Literal["serialization"] = "serialization"
    kinds = dict.fromkeys([Error, *(operation.gives for operation in OPERATIONS.values())])
    replies, definitions = TypeAdapter.json_schemas(
        [(kind, mode, TypeAdapter(kind)) for kind in kinds], ref_template="#/components/schemas/{model}"
    )
    paths: dict[str, Any] = {
        path: {
            method.lower(): _operation(method, path, operation, replies[operation.gives, mode])
            for method, operation in by_method.items()
        }
        for path, by_method in rest.paths().items()
    }
    paths["/api/events"] = _monitoring_path(
        "follow_events", "The log, as server-sent events.", "text/event-stream", EventsRequest
    )
    paths["/metrics"] = _monitoring_path("get_metrics", "Figures for Prometheus.", "text/plain", Given)
    paths["/healthz"] = _monitoring_path("get_health", "Whether the store answers.", "application/json", None)
    return {
        "openapi": "3.1.0",
        "info": {"title": "jetpack", "version": version("jetpack-coordinator"), "description": SPECIFICATION},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(method: str, path: str, operation: Operation, gives: Schema) -> dict[str, Any]:
    takes = schema_of(operation.takes)
    place = operation.routes.index(f"{method} {path}")
    described: dict[str, Any] = {
        "operationId": operation.name + (f"_{place + 1}" if place else ""),
        "description": f"{operation.description} Scope: {operation.scope}.",
        "parameters": [],
        "responses": _responses(operation.status, "application/json", gives),
    }
    if "{id}" in path:
        takes["required"].remove("id")
        id_schema = takes["properties"].pop("id")
        described["parameters"] = [{"name": "id", "in": "path", "required": True, "schema": id_schema}]
    if method in ("GET", "DELETE"):
        described["parameters"] += _query_parameters(takes)
    else:
        content = {"application/json": {"schema": takes}}
        if "markdown" in takes["properties"]:
            content["text/markdown"] = {"schema": {"type": "string"}}
            options = {name: field for name, field in takes["properties"].items() if name != "markdown"}
            described["parameters"] += _query_parameters({"properties": options, "required": []})
        described["requestBody"] = {"required": bool(takes["required"]), "content": content}
    return described


def _query_parameters(takes: Schema) -> list[dict[str, Any]]:
    """The fields as query parameters. A union is described by its string member, or else by its first."""
    parameters = []
    for name, field in takes["properties"].items():
        forms = [form for form in field.get("anyOf", [field]) if form.get("type") != "null"]
        form = next((form for form in forms if form.get("type") == "string"), forms[0])
        described = {"description": field["description"]} if "description" in field else {}
        parameters.append(
            {"name": name, "in": "query", "required": name in takes["required"], "schema": form, **described}
        )
    return parameters


def _responses(status: int, media_type: str, schema: Schema) -> dict[str, Any]:
    return {
        str(status): {"description": HTTPStatus(status).phrase, "content": {media_type: {"schema": schema}}}
    } | ERROR_RESPONSES


def _monitoring_path(name: str, description: str, media_type: str, takes: type[Given] | None) -> dict[str, Any]:
    asked = {"parameters": _query_parameters(schema_of(takes))} if takes else {"security": []}
    return {
        "get": {"operationId": name, "description": description, "responses": _responses(200, media_type, {}), **asked}
    }
