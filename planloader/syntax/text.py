"""From a file's bytes to text with plain line ends."""

import re

from planloader.limits import MAX_BYTES
from planloader.plan import Note, PlanError

# NULs are valid UTF-8, but only binary and UTF-16 files hold them. Surrogates stand for undecodable bytes.
NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def size_in_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode(source: str | bytes) -> str:
    if (size_in_bytes(source) if isinstance(source, str) else len(source)) > MAX_BYTES:
        raise PlanError([Note(0, f"the plan is over the limit of {MAX_BYTES >> 20} MB; split it")])
    text = source if isinstance(source, str) else source.decode(errors="surrogateescape")
    text = unify_line_ends(text.removeprefix("\ufeff"))
    if stray := NOT_TEXT.search(text):
        line = text.count("\n", 0, stray.start()) + 1
        raise PlanError([Note(line, "this is not UTF-8 text; save it as UTF-8")])
    return text
