"""Picks the secrets out of variables and addresses. A short or ordinary value is none, whatever its name."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import quote, unquote

from coordinator.sandbox.variables import is_secret
from coordinator.secrets.scanner import LONGEST

SHORTEST = 8
PIECE = LONGEST // 4
"""A longer value is looked for in pieces. Escapes can make a piece several times as long."""
ORDINARY = (
    r"[a-z]{1,11}|[A-Z][a-z]{1,10}|[A-Z]{1,11}|[\d.:,_-]{1,15}"  # A word, a number, or a numeric address.
    r"|(~|\.{1,2})?(/[\w.@ -]+)+/?|[\w./-]+\.(json|pem|key|crt|pub|txt|ya?ml|toml|db|sqlite3?)"  # A path.
    r"|(localhost|[\d.]+)(:\d+)?|\$\{?\w+\}?|<.*>|(?P<one>.)(?P=one)*"
    r"|(?i:(change|replace)[_ -]?(me|this).*|your[_ -].*|placeholder)"
)
HOST_OR_MAIL = r"([\w.+-]+@)?([a-z0-9-]+\.)+[a-z]{2,}(:\d+)?"
LOGIN = r"://([^/\s:@]*)(?::([^/ ]*))?@"
SETTING = r"""(?i)(?:password|pwd|token|secret|key|sig)=([^\s;&"']+)"""
QUOTED = r'(?<!\\)"((?:[^"\\]|\\.)*)"'


def in_variables(variables: Mapping[str, str], granted: Collection[str] = ()) -> dict[str, str]:
    """Each secret value, with what to call it."""
    found: dict[str, str] = {}
    for name, value in variables.items():
        if name in granted or is_secret(name, value):
            found |= _spellings(_parts(value), f"the value of {name}")
    return found


def in_env_file(variables: Mapping[str, str], file: str) -> dict[str, str]:
    """Such a file has plain settings too, so a value under a plain name must look like a secret."""
    found: dict[str, str] = {}
    for name, value in variables.items():
        parts = _parts(value)
        if not is_secret(name, value):
            parts = filter(_looks_made_up, parts)
        found |= _spellings(parts, f"the value of {name} in {file}")
    return found


def in_address(address: str, what: str) -> dict[str, str]:
    return _spellings(_credentials(address), what)


def _parts(value: str) -> Iterator[str]:
    """Of an address, a key or a document, only some parts are secret."""
    value = value.strip()
    if value.startswith("{") and '"' in value:
        texts = (line for text in re.findall(QUOTED, value) for line in text.split("\\n"))
        yield from (text for text in texts if "://" not in text and _looks_made_up(text))
    elif "\n" in value or "-----BEGIN" in value:
        yield from filter(_looks_made_up, re.split(r"\s+|\\n", value))
    elif "://" in value:
        yield from _credentials(value)
        path = value.partition("://")[2].partition("/")[2]
        yield from (word for word in re.findall(r"[\w-]{20,}", path) if _looks_random(word))  # As in a webhook.
    elif re.search(r"[; ]\w+=", value):
        yield from _credentials(value)
    else:
        yield re.sub(r"^(Bearer|Basic|token) ", "", value)


def _credentials(address: str) -> Iterator[str]:
    for user, password in re.findall(LOGIN, address):
        if password not in (user, "x-oauth-basic"):
            yield from (*password.split(), unquote(password))
        if len(user) >= 20 and _looks_random(user):  # A token may stand in the place of the name.
            yield user
    yield from re.findall(SETTING, address)


def _looks_random(text: str) -> bool:
    """Whether some long word in it keeps changing between digits, capitals and small letters."""
    words = re.findall(r"[A-Za-z0-9]{8,}", text)
    return any(len(re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", word)) >= max(4, len(word) / 4) for word in words)


def _looks_made_up(text: str) -> bool:
    if " " in text or re.fullmatch(HOST_OR_MAIL, text):
        return False
    # A date ends the name of many a model, image and bucket.
    has_number = re.search(r"\d{4}", re.sub(r"20\d\d(-?\d\d){0,2}", "", text))
    is_uuid = re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text)
    return _looks_random(text) or bool(is_uuid or (has_number and len(text) >= 20))


def _is_ordinary(value: str) -> bool:
    if re.fullmatch(r"/[A-Za-z0-9/]{30,}", value) and _looks_random(value):  # Base64 may begin with a slash.
        return False
    return len(value) < SHORTEST or bool(re.fullmatch(ORDINARY, value))


def _spellings(values: Iterator[str], what: str) -> dict[str, str]:
    """As it is, as an agent's stream has it, and as an address does."""
    found: dict[str, str] = {}
    for piece in (piece for value in values for piece in _pieces(value)):
        in_json = (json.dumps(piece, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
        found |= dict.fromkeys([piece, *in_json, quote(piece, safe="", errors="surrogateescape")], what)
    return found


def _pieces(value: str) -> Iterator[str]:
    """Output is masked a line at a time, and a very long line in parts."""
    for line in re.split(r"[\r\n]", value):
        if not _is_ordinary(line):
            yield from (line[start : start + PIECE] for start in range(0, len(line) - PIECE, PIECE))
            yield line[-PIECE:]  # It overlaps the one before, since a short rest might be found anywhere.
