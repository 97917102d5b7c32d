"""The little inline markdown that titles need, without the cost of an inline pass."""

import re

from markdown_it.common.utils import unescapeAll

_CODE = re.compile(r"\\.|(?<!`)(?:``(?:[^`]|`(?!`))++``|`[^`]++`)")
_DECORATION = re.compile(r"\\.|\*\*(?=\S)(?![/.])((?:[^*]|\*(?!\*))++)\*\*|~~([^~]++)~~")
_MARKUP = re.compile(r"[*~\\&]")


def without_code(text: str) -> str:
    """`text` with its code spans blanked out, and everything else in the same place."""
    if "`" not in text:
        return text
    return _CODE.sub(lambda found: found[0] if found[0][0] == "\\" else "`" * len(found[0]), text)


def unescape(text: str) -> str:
    return unescapeAll(text)


def undecorate(text: str) -> str:
    """Drop bold and strike-through."""
    if "**" not in text and "~~" not in text:
        return text
    parts, position = [], 0
    for found in _DECORATION.finditer(without_code(text)):
        if found.lastindex:
            parts += text[position : found.start()], undecorate(text[found.start() + 2 : found.end() - 2])
            position = found.end()
    return "".join(parts) + text[position:]


def plain_title(text: str) -> str:
    """Single spaces, and escapes resolved outside code spans."""
    text = " ".join(text.split())
    if "\\" not in text and "&" not in text:
        return text
    parts, position = [], 0
    for found in _CODE.finditer(text):
        if found[0][0] == "`":
            parts += unescape(text[position : found.start()]), found[0]
            position = found.end()
    return "".join(parts) + unescape(text[position:])


def excerpt(text: str) -> str:
    """Short enough to quote in a message."""
    text = text.strip()
    return text if len(text) <= 60 else text[:57] + "..."
