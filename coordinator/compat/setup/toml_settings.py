"""One MCP server in Codex's config.toml."""

import tomllib
from contextlib import suppress
from typing import Any

import tomlkit

from coordinator.compat.setup.text import appended, cut, newline
from datalayer import Invalid

SERVERS = "mcp_servers"


def get(text: str, name: str) -> Any:
    try:
        servers = tomllib.loads(text).get(SERVERS, {})
    except (ValueError, RecursionError) as error:
        raise Invalid(f"it is not TOML: {error}. Mend it") from None
    if not isinstance(servers, dict):
        raise Invalid(f"its {SERVERS} is not a table. Mend or remove it")
    return servers.get(name)


def put(text: str, name: str, entry: dict[str, Any]) -> str:
    text = text if get(text, name) is None else remove(text, name)
    longer = appended(text, _table(name, entry))
    with suppress(Invalid):
        if get(longer, name) == entry:
            return longer
    # The servers are in an inline table, which no later header may add to.
    document: Any = tomlkit.parse(text)
    server = tomlkit.inline_table()
    server.update(entry)
    document[SERVERS][name] = server
    return tomlkit.dumps(document)


def remove(text: str, name: str) -> str:
    table = _table(name, get(text, name)).replace("\n", newline(text))
    if (start := text.find(table)) >= 0 and get(shorter := cut(text, start, start + len(table)), name) is None:
        return shorter
    document: Any = tomlkit.parse(text)
    # To tomlkit, the comments that open the next table are the end of this one.
    written = document[SERVERS][name].as_string().splitlines(keepends=True)
    comments = "".join(line for line in written if line.lstrip().startswith("#"))
    del document[SERVERS][name]
    shorter = tomlkit.dumps(document)
    return appended(shorter, comments.replace("\r\n", "\n")) if comments else shorter


def _table(name: str, entry: dict[str, Any]) -> str:
    return tomlkit.dumps({SERVERS: {name: entry}})
