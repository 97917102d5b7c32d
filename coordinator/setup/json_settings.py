"""One MCP server in a JSON settings file. The text is spliced, so that comments and layout stay as they are."""

import json
import re
from typing import Any, NamedTuple

from coordinator.setup.text import appended, newline
from datalayer import Invalid

SERVERS = "mcpServers"
STRING = r'"(?:[^"\\]|\\.)*"'

_decoder = json.JSONDecoder()


class _Member(NamedTuple):
    start: int
    value_start: int
    end: int
    value: Any


def get(text: str, name: str) -> Any:
    server = _locate(_bare(text), name)[1]
    return server and server.value


def put(text: str, name: str, entry: dict[str, Any]) -> str:
    text = text if _without_comments(text).strip() else appended(text, "{}\n")
    bare = _bare(text)
    servers, server = _locate(bare, name)
    if server:
        return text[: server.start] + _spell(text, name, entry, 2) + text[server.end :]
    if servers:
        return _insert(text, bare, servers.value_start, _spell(text, name, entry, 2), 2)
    return _insert(text, bare, bare.index("{"), _spell(text, SERVERS, {name: entry}, 1), 1)


def remove(text: str, name: str) -> str:
    """What is left with nothing in it, not even a comment, goes too."""
    server = _locate(_bare(text), name)[1]
    assert server
    text = _cut(text, server)
    servers = _locate(_bare(text), name)[0]
    if servers and _is_hollow(text[servers.value_start : servers.end]):
        text = _cut(text, servers)
    return "" if _is_hollow(text) else text


def enabled_plugins(text: str) -> list[str]:
    plugins = json.loads(_bare(text).strip() or "{}").get("enabledPlugins")
    return [name for name, enabled in plugins.items() if enabled] if isinstance(plugins, dict) else []


def _is_hollow(text: str) -> bool:
    return "".join(text.split()) == "{}"


def _blanking(pattern: str, text: str) -> str:
    """Spaces take the place of each match outside a string, so that positions and line numbers hold."""
    return re.sub(f"({STRING})|{pattern}", lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _without_comments(text: str) -> str:
    return _blanking(r"//[^\n]*|/\*(?s:.*?)\*/", text)


def _bare(text: str) -> str:
    """Editors allow comments and trailing commas. This is the same text as strict JSON."""
    bare = _blanking(r",(?=\s*[}\]])", _without_comments(text))
    try:
        settings = json.loads(bare) if bare.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid(f"it is not JSON: {error}. Mend it") from None
    if not isinstance(settings, dict):
        raise Invalid("it does not hold a JSON object. Mend it")
    return bare


def _locate(bare: str, name: str) -> tuple[_Member | None, _Member | None]:
    servers = _members(bare, bare.index("{")).get(SERVERS) if bare.strip() else None
    if servers and not isinstance(servers.value, dict):
        raise Invalid(f'its "{SERVERS}" is not a JSON object. Mend or remove it')
    return servers, servers and _members(bare, servers.value_start).get(name)


def _members(bare: str, brace: int) -> dict[str, _Member]:
    members = {}
    position = brace + 1
    while key := re.compile(rf"[\s,]*({STRING})\s*:\s*").match(bare, position):
        value, position = _decoder.raw_decode(bare, key.end())
        members[json.loads(key[1])] = _Member(key.start(1), key.end(), position, value)
    return members


def _indent(text: str) -> str:
    first = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return first[1] if first else "  "


def _spell(text: str, name: str, value: Any, depth: int) -> str:
    spelt = f"{json.dumps(name)}: {json.dumps(value, indent=_indent(text))}"
    return spelt.replace("\n", newline(text) + _indent(text) * depth)


def _insert(text: str, bare: str, brace: int, member: str, depth: int) -> str:
    """It goes first, where it parts no member from the comment behind it."""
    rest = text[brace + 1 :]
    if _members(bare, brace):
        member += ","
    elif rest.startswith("}"):
        member += newline(text) + _indent(text) * (depth - 1)
    return text[: brace + 1] + newline(text) + _indent(text) * depth + member + rest


def _cut(text: str, member: _Member) -> str:
    code = _without_comments(text)
    before, after = text[: member.start], text[member.end :]
    if comma := re.compile(r"\s*,").match(code, member.end):
        after = text[member.end : comma.end() - 1] + text[comma.end() :]
    elif (head := code[: member.start].rstrip()).endswith(","):
        before = before[: len(head) - 1] + before[len(head) :]
    # The line break before it may be what ends a comment.
    ends_comment = "//" in before.rstrip().rpartition("\n")[2] and not after.startswith(("\r", "\n"))
    return (before if ends_comment else before.rstrip()) + after
