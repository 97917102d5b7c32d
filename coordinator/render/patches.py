"""A git patch as numbered, highlighted lines of HTML."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, find_lexer_class_for_filename

from coordinator.git.bounded import FILE_IS_CUT, PATCH_IS_CUT
from coordinator.render.svg.markup import showable

LONGEST_LINE = 500
HUNK = re.compile(r"(?m)^(@@ -(\d+)\S* \+(\d+)\S* @@.*)\n")
NAME = re.compile(r'(?m)^(?:\+\+\+ (?="?b/)|--- (?="?a/))(.*?)\t?$')
RENAME = re.compile(r"(?m)^rename from (.*)\nrename to (.*)$")
REMARK = re.compile(r"(?m)^(?:new file|deleted file|new mode \d+|Binary files)")


class PatchLine(NamedTuple):
    kind: Literal["hunk", "same", "added", "removed"]
    number: int | None
    """In the new file, or for a removed line in the old."""
    html: Markup


class FilePatch(NamedTuple):
    path: str
    remarks: list[str]
    lines: list[PatchLine]
    more: int
    """How many lines are left out."""


def parse(patch: str, most_lines: int) -> Iterator[FilePatch]:
    """`most_lines` is for each file."""
    for part in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, *hunks = HUNK.split(part)
        path = _path(header)
        lexer = (find_lexer_class_for_filename(path) or TextLexer)(stripnl=False)
        lines: list[PatchLine] = []
        more = 0
        # Each hunk was split into four pieces: the three groups of `HUNK`, and its body.
        for title, old, new, body in zip(*[iter(hunks)] * 4, strict=True):
            rows = [row for row in body.split("\n") if row[:1] in (" ", "+", "-")]
            room = max(most_lines - len(lines), 0)
            more += len(rows[room:])
            if room:
                lines.append(PatchLine("hunk", None, Markup.escape(showable(title[:LONGEST_LINE]))))
                lines += _lines(rows[:room], int(old), int(new), lexer)
        remarks = [remark.replace("Binary files", "binary") for remark in REMARK.findall(header)]
        if rename := RENAME.search(header):
            remarks.append(f"renamed from {_unquoted(rename[1])}")
        if f"\n{FILE_IS_CUT}" in part or f"\n{PATCH_IS_CUT}" in part:
            remarks.append("too large to show whole")
        yield FilePatch(path, remarks, lines, more)


def _path(header: str) -> str:
    """The file's last name in the header. Without one, the first line has the same path twice, as `a/X b/X`."""
    if rename := RENAME.search(header):
        return _unquoted(rename[2])
    if names := NAME.findall(header):
        return _unquoted(names[-1])[len("b/") :]
    both = header.partition("\n")[0]
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: str) -> str:
    """Git puts an unusual name in quotes, and escapes its bytes as C does."""
    if not name.startswith('"'):
        return name
    escaped = name[1:-1].encode(errors="replace")
    return escaped.decode("unicode_escape", errors="replace").encode("latin-1", "replace").decode(errors="replace")


def _lines(rows: list[str], old: int, new: int, lexer: Lexer) -> Iterator[PatchLine]:
    """Each side is highlighted as a whole, since a string or a comment can span lines."""
    before = _highlighted([row[1:] for row in rows if row[0] != "+"], lexer)
    after = _highlighted([row[1:] for row in rows if row[0] != "-"], lexer)
    olds = enumerate(before, start=old)
    news = enumerate(after, start=new)
    for row in rows:
        if row[0] == "-":
            yield PatchLine("removed", *next(olds))
        elif row[0] == "+":
            yield PatchLine("added", *next(news))
        else:
            next(olds)
            yield PatchLine("same", *next(news))


def _highlighted(lines: list[str], lexer: Lexer) -> list[Markup]:
    shown = [showable(line.removesuffix("\r")[:LONGEST_LINE]).replace("\r", "\ufffd") for line in lines]
    html = highlight("\n".join(shown) + "\n", lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]
    # A lexer may join or drop lines, and then the numbers would be wrong.
    rendered = map(Markup, html) if len(html) == len(lines) else map(Markup.escape, shown)
    return [it + " … (cut)" if len(line) > LONGEST_LINE else it for it, line in zip(rendered, lines, strict=True)]
