"""Edits one MCP server in a TOML settings file, Codex's config.toml."""

import re
import tomllib
from contextlib import suppress
from typing import Any

import tomlkit

from coordinator.setup.text import appended, cut
from datalayer import Invalid

SERVERS = "mcp_servers"


def get(text: str, name: str) -> Any:
    servers = _parse(text).get(SERVERS, {})
    if not isinstance(servers, dict):
        raise Invalid(f"its {SERVERS} is not a table. Mend or remove it")
    return servers.get(name)


def put(text: str, name: str, entry: dict[str, Any]) -> str:
    if get(text, name) is not None:
        text = remove(text, name)
    longer = appended(text, tomlkit.dumps({SERVERS: {name: entry}}))
    with suppress(Invalid):
        if get(longer, name) == entry:
            return longer
    # The servers are in an inline table, which TOML does not let a later header extend.
    document: Any = tomlkit.parse(text)
    server = tomlkit.inline_table()
    server.update(entry)
    document[SERVERS][name] = server
    return tomlkit.dumps(document)


def remove(text: str, name: str) -> str:
    """Remove a server. Its table is cut out as text, since tomlkit would also delete the comments above the next."""
    table = re.search(rf"^[ \t]*\[{SERVERS}\.{name}\].*\n?(?:\s*[^\s\[#].*\n?)*", text, re.MULTILINE)
    if table:
        shorter = cut(text, *table.span())
        with suppress(Invalid):
            if _others(shorter, None) == _others(text, name):
                return shorter
    document: Any = tomlkit.parse(text)
    del document[SERVERS][name]
    return tomlkit.dumps(document)


def _others(text: str, name: str | None) -> str:
    """All the settings but one server's, in a form that can be compared."""
    settings = _parse(text)
    servers = settings.pop(SERVERS, {})
    return repr((settings, {other: entry for other, entry in servers.items() if other != name}))


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"it is not TOML: {error}. Mend it") from None
