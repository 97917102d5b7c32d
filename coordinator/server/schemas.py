"""JSON Schemas of the operations' requests."""

from collections.abc import Collection
from typing import Any

from coordinator.server.operations.base import Given

Schema = dict[str, Any]


def schema_of(takes: type[Given], without: Collection[str] = ()) -> Schema:
    """The schema with references inlined. Titles and the keywords in `without` are removed to save model tokens."""
    schema = takes.model_json_schema()
    definitions = schema.pop("$defs", {})

    def plain(part: Any) -> Any:
        if isinstance(part, list):
            return [plain(each) for each in part]
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            return plain(definitions[part["$ref"].rpartition("/")[2]])
        return {key: plain(value) for key, value in part.items() if not (key in without or _is_noise(key, value))}

    return {"required": [], **plain(schema)}


def without_nulls(part: Any) -> Any:
    """Remove null from optional fields' types. A model that is offered null sends it instead of omitting the field."""
    if isinstance(part, list):
        return [without_nulls(each) for each in part if each != {"type": "null"}]
    if not isinstance(part, dict):
        return part
    plain = {key: without_nulls(value) for key, value in part.items()}
    if len(plain.get("anyOf", ())) != 1:
        return plain
    [only_type] = plain.pop("anyOf")
    return only_type | plain


def _is_noise(key: str, value: Any) -> bool:
    return (key == "title" and isinstance(value, str)) or (key == "default" and value is None)
