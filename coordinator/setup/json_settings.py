"""Edits one MCP server in a JSON settings file. The text is spliced, to preserve comments and layout."""

import json
import re
from typing import Any, NamedTuple

from coordinator.setup.text import appended, newline
from datalayer import Invalid

SERVERS = "mcpServers"
STRING = r'(?<!\\)"(?:[^"\\]|\\.)*"'

_decoder = json.JSONDecoder()


class _Member(NamedTuple):
    start: int
    value_start: int
    end: int
    value: Any


def get(text: str, name: str) -> Any:
    server = _locate(_strict_json(text), name)[1]
    return server and server.value


def put(text: str, name: str, entry: dict[str, Any]) -> str:
    if not _without_comments(text).strip():
        text = appended(text, "{}\n")
    strict = _strict_json(text)
    servers, server = _locate(strict, name)
    if server:
        return text[: server.start] + _format_member(text, name, entry, 2) + text[server.end :]
    if servers:
        return _insert(text, strict, servers.value_start, _format_member(text, name, entry, 2), 2)
    return _insert(text, strict, strict.index("{"), _format_member(text, SERVERS, {name: entry}, 1), 1)


def remove(text: str, name: str) -> str:
    """Remove a server, and the objects around it if that leaves them with no members and no comments."""
    server = _locate(_strict_json(text), name)[1]
    assert server
    text = _cut(text, server)
    servers = _locate(_strict_json(text), name)[0]
    if servers and _is_empty_object(text[servers.value_start : servers.end]):
        text = _cut(text, servers)
    return "" if _is_empty_object(text) else text


def parse(text: str) -> Any:
    return json.loads(_strict_json(text).strip() or "{}")


def enabled_plugins(text: str) -> list[str]:
    plugins = parse(text).get("enabledPlugins")
    return [name for name, enabled in plugins.items() if enabled] if isinstance(plugins, dict) else []


def _is_empty_object(text: str) -> bool:
    return "".join(text.split()) == "{}"


def _blank_out(pattern: str, text: str) -> str:
    """Replace each match outside a string with spaces, which preserves offsets and line numbers."""
    return re.sub(f"({STRING})|{pattern}", lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _without_comments(text: str) -> str:
    return _blank_out(r"//[^\n]*|/\*(?s:.*?)\*/", text)


def _strict_json(text: str) -> str:
    """The text as strict JSON with the same offsets: comments and trailing commas become spaces."""
    strict = _blank_out(r",(?=\s*[}\]])", _without_comments(text))
    try:
        settings = json.loads(strict) if strict.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid(f"it is not JSON: {error}. Mend it") from None
    if not isinstance(settings, dict):
        raise Invalid("it does not hold a JSON object. Mend it")
    return strict


def _locate(strict: str, name: str) -> tuple[_Member | None, _Member | None]:
    servers = _members(strict, strict.index("{")).get(SERVERS) if strict.strip() else None
    if servers and not isinstance(servers.value, dict):
        raise Invalid(f'its "{SERVERS}" is not a JSON object. Mend or remove it')
    return servers, servers and _members(strict, servers.value_start).get(name)


def _members(strict: str, brace: int) -> dict[str, _Member]:
    members = {}
    position = brace + 1
    while key := re.compile(rf"[\s,]*({STRING})\s*:\s*").match(strict, position):
        value, position = _decoder.raw_decode(strict, key.end())
        members[json.loads(key[1])] = _Member(key.start(1), key.end(), position, value)
    return members


def _indent(text: str) -> str:
    first = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return first[1] if first else "  "


def _format_member(text: str, name: str, value: Any, depth: int) -> str:
    member = f"{json.dumps(name)}: {json.dumps(value, indent=_indent(text))}"
    return member.replace("\n", newline(text) + _indent(text) * depth)


def _insert(text: str, strict: str, brace: int, member: str, depth: int) -> str:
    """Insert a member first in its object, where it cannot separate another member from its trailing comment."""
    rest = text[brace + 1 :]
    if _members(strict, brace):
        member += ","
    elif rest.startswith("}"):
        member += newline(text) + _indent(text) * (depth - 1)
    return text[: brace + 1] + newline(text) + _indent(text) * depth + member + rest


def _cut(text: str, member: _Member) -> str:
    code = _without_comments(text)
    before, after = text[: member.start], text[member.end :]
    if comma := re.compile(r"\s*,").match(code, member.end):
        after = text[member.end : comma.end() - 1] + text[comma.end() :]
    else:
        head = code[: member.start].rstrip()
        if head.endswith(","):
            before = before[: len(head) - 1] + before[len(head) :]
    # Keep the preceding line break if it ends a // comment.
    ends_comment = "//" in before.rstrip().rpartition("\n")[2] and not after.startswith(("\r", "\n"))
    return (before if ends_comment else before.rstrip()) + after
