"""The inline markdown that titles need. Regular expressions are cheaper here than markdown-it's inline parser."""

import re
import sys
from collections.abc import Callable
from functools import lru_cache

_CODE = re.compile(r"\\.|(?<!`)(?:``(?:[^`]|`(?!`))++``|`[^`]++`)")
# Stars before a slash or a dot are a glob.
_DECORATION = re.compile(r"\\.|(\*\*(?![\s/.])(?:[^*]|\*(?!\*))++\*\*|~~[^~]++~~)")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|&#([1-9][0-9]{0,6});")
_ASIDE = re.compile(r"\([^()]*+\)|（[^（）]*+）")
_WORD = re.compile(r"[^\W_]++(?:-[^\W_]++)*+")
_LONGEST_EXCERPT = 60
LONGEST_NAME = 100


def without_code(text: str) -> str:
    """`text` with its code spans blanked out, and everything else in the same place."""
    if "`" not in text:
        return text
    return _CODE.sub(lambda found: found[0] if found[0][0] == "\\" else "`" * len(found[0]), text)


def undecorate(text: str) -> str:
    """Drop bold and strike-through."""
    if "**" not in text and "~~" not in text:
        return text
    spans = [found.span() for found in _DECORATION.finditer(without_code(text)) if found[1]]
    return _rewrite(text, spans, inside=lambda span: undecorate(span[2:-2]), outside=str)


def without_comments(text: str) -> str:
    masked = without_code(text)
    spans = []
    start = masked.find("<!--")
    while start >= 0:
        end = masked.find("-->", start)
        if end < 0:
            break
        spans.append((start, end + len("-->")))
        start = masked.find("<!--", end)
    return _rewrite(text, spans, inside=lambda comment: "", outside=str).strip()


def plain_title(text: str) -> str:
    """Collapse white space, and resolve escapes outside code spans."""
    text = " ".join(text.split())
    if "\\" not in text and "&" not in text:
        return text
    spans = [found.span() for found in _CODE.finditer(text) if found[0][0] == "`"]
    return _rewrite(text, spans, inside=str, outside=lambda part: _ESCAPE.sub(_unescape, part))


def _unescape(escape: re.Match[str]) -> str:
    if escape[1]:
        return escape[1]
    code = int(escape[2])
    return escape[0] if code > sys.maxunicode or 0xD800 <= code <= 0xDFFF else chr(code)


def _rewrite(
    text: str, spans: list[tuple[int, int]], inside: Callable[[str], str], outside: Callable[[str], str]
) -> str:
    parts: list[str] = []
    position = 0
    for start, end in spans:
        parts += outside(text[position:start]), inside(text[start:end])
        position = end
    return "".join(parts) + outside(text[position:])


def words_of(text: str) -> str:
    return " ".join(_WORD.findall(text[:LONGEST_NAME].casefold()))


@lru_cache(maxsize=4096)
def name_of(title: str) -> str:
    """A title's words in lower case, without emoji, punctuation or asides."""
    return words_of(_ASIDE.sub(" ", title[:LONGEST_NAME]))


def excerpt(text: str) -> str:
    """`text`, shortened to be quoted in a message."""
    text = text.strip()
    return text if len(text) <= _LONGEST_EXCERPT else text[: _LONGEST_EXCERPT - 3] + "..."
