"""Step one: the tree of headings, list items and table rows, each with the lines that it spans."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from markdown_it.token import Token

from .blocks import BULLET, read_blocks
from .limits import MAX_ITEMS, MAX_LIST_LINES
from .plan import Note, PlanError

_FRONT_MATTER = re.compile(
    r"\s*+---[ \t]*\n(?=[\w-]+[ \t]*:)((?:(?!##|- \[.\]).*\n)*?)(?:---|\.\.\.)[ \t]*$", re.M
)
_LIST_LINE = re.compile(rf"^[ \t]*+(?:{BULLET}|#++)[ \t]", re.M)
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")


@dataclass(slots=True, eq=False)
class Node:
    """A heading, list item or table row. Positions are indexes into `Outline.lines`."""

    kind: Literal["root", "heading", "item", "row"]
    text: str
    level: int
    """A heading's level, or an item's indentation."""
    start: int
    body: int
    """Where its first block ends."""
    end: int
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    bullet: str = ""
    lead: int | None = None
    """The last line of the paragraph that introduces an item's list or a row's table."""
    cells: dict[str, str] | None = None

    @property
    def line(self) -> int:
        return self.start + 1


@dataclass(slots=True)
class Outline:
    lines: list[str]
    root: Node
    nodes: list[Node] = field(default_factory=list)
    """In file order, without the root."""
    front_matter: str = ""
    fences: list[range] = field(default_factory=list)
    literal: set[int] = field(default_factory=set)
    """Lines of code and quotes, which say nothing about the plan."""
    comments: set[int] = field(default_factory=set)
    warnings: list[Note] = field(default_factory=list)


def read_outline(text: str) -> Outline:
    _refuse_endless_lists(text)
    lines = text.split("\n")
    front_matter = _FRONT_MATTER.match(text)
    first = front_matter[0].count("\n") + 1 if front_matter else 0
    outline = Outline(lines, Node("root", "", 0, first, first, len(lines)))
    outline.front_matter = front_matter[1] if front_matter else ""
    tokens, indents = read_blocks(text if text.isascii() else _ODD_SPACE.sub(" ", text), first)
    _Nester(outline, indents).read(iter(tokens))
    return outline


def _refuse_endless_lists(text: str) -> None:
    if text.count("\n") > MAX_LIST_LINES and any(islice(_LIST_LINE.finditer(text), MAX_LIST_LINES, None)):
        message = f"the plan has over {MAX_LIST_LINES:,} list lines, and the limit is {MAX_ITEMS:,} items"
        raise PlanError([Note(0, f"{message}; split it")])


class _Nester:
    """Hangs each block under the nearest open heading, or the nearest item that is indented less."""

    def __init__(self, outline: Outline, indents: Sequence[int]) -> None:
        self.outline = outline
        self.indents = indents
        self.open = outline.root
        self.lead: int | None = None

    def read(self, tokens: Iterator[Token]) -> None:
        for token in tokens:
            if token.map is None or token.type == "inline":
                continue
            start, end = token.map
            if token.type == "comment":
                self.outline.comments.update(range(start, end))
                continue
            indent = self.indents[start]
            # One stray space does not make a child.
            while self.open.kind == "item" and indent < self.open.level + 2:
                self._close(start)
            if token.type == "item":
                self.open = self._add(
                    Node("item", token.content, indent, start, end, end, bullet=token.markup)
                )
            elif (
                token.type == "heading_open" and self.open.kind != "item" and indent < 4 and end - start <= 2
            ):
                self._heading(Node("heading", next(tokens).content, int(token.tag[1]), start, end, end))
            elif token.type == "table_open":
                self._table(tokens)
            else:
                self._prose(token.type, range(start, end))
        while self.open.parent:
            self._close(len(self.outline.lines))

    def _add(self, node: Node) -> Node:
        node.parent = self.open
        if self.open.kind != "item":
            node.lead = self.lead
        self.open.children.append(node)
        self.outline.nodes.append(node)
        return node

    def _close(self, end: int) -> None:
        self.open.end = end
        self.open = self.open.parent or self.open

    def _heading(self, heading: Node) -> None:
        while self.open.level >= heading.level:
            self._close(heading.start)
        self.lead = None
        self.open = self._add(heading)

    def _table(self, tokens: Iterator[Token]) -> None:
        rows: list[tuple[int, list[str]]] = []
        while (token := next(tokens)).type != "table_close":
            if token.type == "tr_open" and token.map:
                rows.append((token.map[0], []))
            elif token.type == "inline":
                rows[-1][1].append(token.content)
        for start, cells in rows[1:]:
            self._add(
                Node(
                    "row", "", 0, start, start + 1, start + 1, cells=dict(zip(rows[0][1], cells, strict=True))
                )
            )

    def _prose(self, kind: str, span: range) -> None:
        if self.open.kind != "item":
            self.lead = span[-1] if kind == "paragraph_open" else None
        if kind in ("fence", "unclosed_fence"):
            self.outline.fences.append(span)
        if kind in ("fence", "unclosed_fence", "unclosed_comment", "quote"):
            self.outline.literal.update(span)
        if kind.startswith("unclosed_"):
            message = (
                f"this {kind.removeprefix('unclosed_')} never closes, so no task is read from it up to line"
            )
            self.outline.warnings.append(Note(span.start + 1, f"{message} {span.stop}"))
