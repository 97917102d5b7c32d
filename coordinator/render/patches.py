"""A git patch as numbered, highlighted lines of HTML."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Literal, NamedTuple

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, find_lexer_class_for_filename

from coordinator.render.svg.markup import showable

LONGEST_LINE = 500
HUNK = re.compile(r"(?m)^(@@ -(\d+)\S* \+(\d+)\S* @@.*)\n")
NAME = re.compile(r'(?m)^(?:\+\+\+ "?b/|--- "?a/|rename to "?)(.*?)"?\t?$')
REMARK = re.compile(r"(?m)^(?:new file|deleted file|new mode \d+|rename from .*|Binary files)")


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
        both = header.partition("\n")[0]
        path = [both[len(both) // 2 + 1 :].strip('"').removeprefix("b/"), *NAME.findall(header)][-1]
        lexer = (find_lexer_class_for_filename(path) or TextLexer)(stripnl=False)
        lines, more = list[PatchLine](), 0
        for title, old, new, body in zip(*[iter(hunks)] * 4, strict=True):
            rows = [row for row in body.split("\n") if row[:1] in (" ", "+", "-")]
            room = max(most_lines - len(lines), 0)
            more += len(rows[room:])
            if room:
                lines.append(PatchLine("hunk", None, Markup.escape(showable(title[:LONGEST_LINE]))))
                lines += _lines(rows[:room], int(old), int(new), lexer)
        remarks = [remark.replace("Binary files", "binary") for remark in REMARK.findall(header)]
        yield FilePatch(path, remarks, lines, more)


def _lines(rows: list[str], old: int, new: int, lexer: Lexer) -> Iterator[PatchLine]:
    """Each side is highlighted as a whole, since a string or a comment can span lines."""
    before, after = (_highlighted([row[1:] for row in rows if row[0] != other], lexer) for other in "+-")
    olds, news = zip(count(old), before, strict=False), zip(count(new), after, strict=False)
    for row in rows:
        if row[0] == " ":
            next(olds)
        yield (
            PatchLine("removed", *next(olds))
            if row[0] == "-"
            else PatchLine("same" if row[0] == " " else "added", *next(news))
        )


def _highlighted(lines: list[str], lexer: Lexer) -> list[Markup]:
    shown = [showable(line.removesuffix("\r")[:LONGEST_LINE]).replace("\r", "\ufffd") for line in lines]
    html = highlight("\n".join(shown) + "\n", lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]
    # A lexer may join or drop lines, and then the numbers would be wrong.
    rendered = map(Markup, html) if len(html) == len(lines) else map(Markup.escape, shown)
    return [it + " … (cut)" * (len(line) > LONGEST_LINE) for it, line in zip(rendered, lines, strict=True)]
