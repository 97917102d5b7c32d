"""Records as JSON objects. A field that has its default is left out, so a later format can add fields freely."""

import json
from typing import Any, NamedTuple

encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


def dump(record: NamedTuple) -> str:
    defaults: dict[str, Any] = record._field_defaults
    fields = zip(record._fields, record, strict=True)
    return encode({name: value for name, value in fields if name not in defaults or value != defaults[name]})
