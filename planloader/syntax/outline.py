"""The tree of headings, list items and table rows, each with the lines that it spans."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from markdown_it.token import Token

from planloader.limits import MAX_ITEMS, MAX_LIST_LINES, MAX_TITLE_CHARACTERS
from planloader.plan import Note, PlanError
from planloader.syntax.blocks import BULLET, COLOUR_CODE, read_blocks
from planloader.syntax.boxes import LEADING_BOX
from planloader.syntax.front_matter import FrontMatter, read_front_matter
from planloader.syntax.labels import Label, read_label, stem
from planloader.syntax.markers import ends_in_marker

_LIST_LINE = re.compile(rf"^[ \t]*+(?:{BULLET}|#++|\[[ xX]\])[ \t]", re.M)
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
_COLOUR_CODE = re.compile(COLOUR_CODE)
_WORD_LIKE = re.compile(r"[A-Z]{0,4}(?:\d++\.)*+([1-9]\d*+) (?![-–—])")
_UNFINISHED = re.compile(r"(?:,|\b(?:a|an|the|and|or|of|to|in|on|for|with|from|by|via))$")
_OWN_LINE = re.compile(r"[*_]*+[A-Z][\w ]{0,30}+[*_]*+:")
_BOLD_NUMBER = re.compile(r"\*\*(?:[^\W\d]++ )?\d[^*]*+\*\*")
_BOLD_LEVEL = 7
_LONGEST_ASIDE = 30
_WRAP_COLUMN = 60
_CODE_INDENT = 4


@dataclass(slots=True, eq=False)
class Node:
    """A heading, list item or table row. Positions are indexes into `Outline.lines`."""

    kind: Literal["root", "heading", "item", "row"]
    text: str
    label: Label
    level: int
    """A heading's level, or an item's indentation."""
    start: int
    body: int
    """The first line after its title."""
    end: int
    parent: "Node" = field(init=False)
    """The root is its own parent."""
    children: list["Node"] = field(default_factory=list)
    ordinal: str | None = None
    """An item's number in an ordered list."""
    lead: int | None = None
    """The last line of the paragraph that introduces an item's list or a row's table."""

    @property
    def line(self) -> int:
        return self.start + 1

    @property
    def has_box(self) -> bool:
        return self.label.ticked is not None


@dataclass(slots=True, eq=False)
class Table:
    start: int
    columns: list[str]
    rows: dict[Node, list[str]]


@dataclass(slots=True)
class Outline:
    lines: list[str]
    root: Node
    front_matter: FrontMatter
    exact: bool
    """The front matter says `jetpack: exact`, which turns off the rules for other tools' plans."""
    nodes: list[Node] = field(default_factory=list)
    """In file order, without the root."""
    tables: list[Table] = field(default_factory=list)
    fences: list[range] = field(default_factory=list)
    prose: list[range] = field(default_factory=list)
    """Every block outside the lists, except headings and horizontal rules."""
    bold_titles: dict[int, Node] = field(default_factory=dict)
    """The paragraphs that open with a number in bold, by first line, each with its unnumbered heading."""
    literal: set[int] = field(default_factory=set)
    """Lines of code and comments, which are not searched for fields or dependencies."""
    quoted: set[int] = field(default_factory=set)
    """The `literal` lines that are in a code fence or a comment, and not just indented."""
    omitted: set[int] = field(default_factory=set)
    """Lines that belong in no description."""
    unfilled: set[int] = field(default_factory=set)
    """Lines with a bullet or a box and nothing else, which are passed over."""
    warnings: list[Note] = field(default_factory=list)
    doubts: list[Note] = field(default_factory=list)
    """Text that may hold tasks, and could not be read."""

    def with_only(self, nodes: list[Node]) -> "Outline":
        """The same lines, with these nodes under the root in place of the markdown's."""
        children = [node for node in nodes if node.start >= self.root.body]
        root = Node("root", "", Label(), 0, self.root.start, self.root.body, self.root.end, children)
        for node in (root, *nodes):
            node.parent = root
        return replace(self, root=root, nodes=nodes, tables=[], warnings=[], doubts=[])


def read_outline(text: str, as_headings: Container[int] = ()) -> Outline:
    """`as_headings` names those of the `bold_titles` that are to be read as headings."""
    _check_list_length(text)
    lines = text.split("\n")
    front_matter = read_front_matter(text)
    first = front_matter.end
    root = Node("root", "", Label(), 0, first, first, len(lines))
    root.parent = root
    outline = Outline(lines, root, front_matter, front_matter.exact)
    if "\x1b" in text and not outline.exact:
        text = _COLOUR_CODE.sub("", text)
    tokens, indents = read_blocks(text if text.isascii() else _ODD_SPACE.sub(" ", text), first)
    _TreeBuilder(outline, indents, as_headings).read(iter(tokens))
    _settle_doubtful_numbers(outline.nodes)
    if "*" in text:
        _lift_optional_subtasks(outline.nodes)
    return outline


def _check_list_length(text: str) -> None:
    if text.count("\n") > MAX_LIST_LINES and any(islice(_LIST_LINE.finditer(text), MAX_LIST_LINES, None)):
        message = f"the plan has over {MAX_LIST_LINES:,} list lines, and the limit is {MAX_ITEMS:,} items"
        raise PlanError([Note(0, f"{message}; split it")])


def _settle_doubtful_numbers(nodes: list[Node]) -> None:
    """Keep a number that could be part of its title, as in "S3 bucket", only if the file has others of its series.

    One that reads like a word, as in "404 page" or "1.5 GB", must also be at most the size of that series,
    or have a sibling, as 3.5 has in 3.4.
    """
    doubtful = [node for node in nodes if node.label.doubtful]
    if not doubtful:
        return
    numbers = {node.label.number for node in nodes if node.label.number}
    series = Counter(map(stem, numbers))
    families = Counter(number.rpartition(".")[0] for number in numbers if "." in number)
    for node in doubtful:
        number = node.label.number or ""
        size = series[stem(number)]
        word = _WORD_LIKE.match(node.label.text)
        if size < 2 or (word and int(word[1]) > size and families[number.rpartition(".")[0]] < 2):
            node.label = read_label(node.text, heading=node.kind == "heading", numbered=False)


def _lift_optional_subtasks(nodes: list[Node]) -> None:
    """Make starred (optional) subtasks the siblings of their numbered parent, if its other children are plain details.

    Otherwise the parent would be a group with only optional tasks, and the work in its details would be lost.
    """
    lifted_to = set()
    for node in (node for node in nodes if node.children and node.label.number and node.has_box):
        first = next((place for place, child in enumerate(node.children) if child.has_box), 0)
        if first and all("optional" in (child.label.tags or ()) for child in node.children[first:]):
            boxes = node.children[first:]
            node.children = node.children[:first]
            node.end = boxes[0].start
            node.parent.children += boxes
            lifted_to.add(node.parent)
            for box in boxes:
                box.parent = node.parent
    for parent in lifted_to:
        parent.children.sort(key=lambda child: child.start)


class _TreeBuilder:
    """Builds the tree: each block goes under the nearest open heading, or the nearest item that is indented less."""

    def __init__(self, outline: Outline, indents: Sequence[int], as_headings: Container[int]) -> None:
        self.outline = outline
        self.indents = indents
        self.as_headings = as_headings
        self.open = outline.root
        self.leads: dict[Node, int | None] = {}
        self.in_code = False

    def read(self, tokens: Iterator[Token]) -> None:
        for token in tokens:
            if token.map is None or token.type == "inline":
                continue
            start, end = token.map
            if token.type == "comment":
                self._comment(range(start, end))
                continue
            indent = self.indents[start]
            # One stray space does not make a child.
            while self.open.kind == "item" and indent < self.open.level + 2 and not self._is_detail(token, start):
                self._close(start)
            if indent >= _CODE_INDENT and self._is_indented_code(token, start):
                if token.type == "item" and self._follows_paragraph(start):
                    self._report_skipped(start, "this list is skipped as code; indent it less to load it")
                self._prose("code", range(start, end))
            elif token.type == "item":
                self._item(token, indent, start, end)
            elif token.type == "heading_open" and end - start <= 2:
                self._heading(next(tokens).content, int(token.tag[1]), start, end)
            elif token.type == "table_open":
                self._table(tokens, range(start, end))
            elif token.type == "paragraph_open" and (bold := _BOLD_NUMBER.match(self.outline.lines[start])):
                self._bold_title(bold[0], start, end)
            else:
                self._prose(token.type, range(start, end))
        while self.open.kind != "root":
            self._close(len(self.outline.lines))

    def _is_detail(self, token: Token, start: int) -> bool:
        """Plain bullets right under "1. **A bold title**" belong to it, though they are not indented."""
        above = self.open
        if above.ordinal is None or token.type != "item" or len(token.markup) > 1 or self.indents[start] < above.level:
            return False
        is_plain = not token.content.startswith("[") and not ends_in_marker(token.content)
        return is_plain and above.text.rstrip().endswith(("**", ":")) and bool(self.outline.lines[start - 1].strip())

    def _is_indented_code(self, token: Token, start: int) -> bool:
        """Outside lists, a deeply indented block is code. A list is code only after a paragraph or other code."""
        if self.open.kind == "item" or token.type == "table_open":
            return False
        if token.type != "item":
            return token.type in ("heading_open", "paragraph_open")
        return self._follows_paragraph(start) or self.in_code

    def _follows_paragraph(self, start: int) -> bool:
        return self.leads.get(self.open) == start - 2

    def _add(self, node: Node) -> Node:
        node.lead = self.leads.get(self.open)
        self.in_code = False
        node.parent = _parent_by_number(node, self.open) if node.label.number else self.open
        node.parent.children.append(node)
        self.outline.nodes.append(node)
        return node

    def _close(self, end: int) -> None:
        self.open.end = end
        self.open = self.open.parent

    def _item(self, token: Token, indent: int, start: int, end: int) -> None:
        text = token.content
        body = start + 1
        if end > body:
            text, wrapped = _unwrap(text, self.outline.lines[body:end])
            body += wrapped
        label = read_label(text, exact=self.outline.exact)
        if not (label.text or label.markers or label.errors):
            self.outline.unfilled.add(start)
            self.outline.omitted.update(range(start, body))
            return
        item = Node("item", text, label, indent, start, body, end)
        if len(token.markup) > 1:
            item.ordinal = token.markup[:-1]
        self.open = self._add(item)
        if body < end:
            self.leads[item] = end - 1

    def _heading(self, text: str, level: int, start: int, end: int) -> None:
        label = read_label(text, heading=True, exact=self.outline.exact)
        # A heading inside an item is its description, unless it carries on the numbering, as 2.1 does.
        if self.open.kind == "item" and "." not in (label.number or ""):
            return
        while self.open.kind == "item" or self.open.level >= level:
            self._close(start)
        self.open = self._add(Node("heading", text, label, level, start, end, end))

    def _bold_title(self, bold: str, start: int, end: int) -> None:
        """A short aside after the bold words is part of the title. A sentence is description."""
        body = start
        if start in self.as_headings:
            line = self.outline.lines[start]
            label = read_label(bold, heading=True)
            runs_on = len(line) > len(bold) + _LONGEST_ASIDE and label.title != label.text
            body = start if runs_on else start + 1
            self._heading(bold if runs_on else line, _BOLD_LEVEL, start, body)
        elif not self.open.label.is_labelled and read_label(bold, heading=True).number:
            self.outline.bold_titles[start] = self.open
        if body < end:
            self._prose("paragraph_open", range(body, end))

    def _table(self, tokens: Iterator[Token], span: range) -> None:
        cells: list[list[str]] = []
        for token in tokens:
            if token.type == "table_close":
                break
            if token.type == "tr_open":
                cells.append([])
            elif token.type == "inline":
                cells[-1].append(token.content)
        if self.open.kind != "item":
            rows = [Node("row", "", Label(), 0, line, line + 1, line + 1) for line in span[2:]]
            for row in rows:
                self._add(row)
            self.outline.tables.append(Table(span.start, cells[0], dict(zip(rows, cells[1:], strict=True))))
        self._prose("table", span)

    def _comment(self, span: range) -> None:
        self.outline.literal.update(span)
        self.outline.quoted.update(span)
        if self.outline.lines[span[-1]].rstrip().endswith("-->"):
            self.outline.omitted.update(span)

    def _prose(self, kind: str, span: range) -> None:
        self.in_code = kind == "code"
        self.leads[self.open] = span[-1] if kind == "paragraph_open" else None
        if self.open.kind != "item" and kind != "hr":
            self.outline.prose.append(span)
        if kind == "fence":
            self.outline.fences.append(span)
        if kind in ("fence", "code") or kind.startswith("unclosed_"):
            self.outline.literal.update(span)
            if kind != "code":
                self.outline.quoted.update(span)
        if kind.startswith("unclosed_"):
            what = kind.removeprefix("unclosed_")
            message = f"this {what} never closes, so no task is read from here to line {span.stop}; close it"
            self._report_skipped(span.start, message)

    def _report_skipped(self, start: int, message: str) -> None:
        self.outline.warnings.append(Note(start + 1, message))
        self.outline.doubts.append(Note(start + 1, message))


def _parent_by_number(node: Node, parent: Node) -> Node:
    """1.1 is a child of the 1 or 1.0 before it, indented or not. A 2.5 right after 2 is its sibling."""
    number = node.label.number or ""
    while "." in number and parent.children:
        last = parent.children[-1]
        prefix = (last.label.number or last.ordinal or "").removesuffix(".0") + "."
        if last.kind != node.kind or last.level != node.level or not number.startswith(prefix):
            break
        has_numbered_child = bool(last.children) and (last.children[-1].label.number or "").startswith(prefix)
        is_parent = has_numbered_child or number == prefix + "1" or last.label.number == prefix + "0"
        if number == last.label.number or not is_parent:
            break
        parent = last
    return parent


def _unwrap(first: str, following: list[str]) -> tuple[str, int]:
    """An item's title, and how many of the following lines of its paragraph it takes up."""
    lines = [first.strip(), *(line.strip() for line in following)]
    count = 1
    length = len(lines[0])
    while count < len(lines) and _wraps(lines[count - 1], lines[count], boxed=first.startswith("[")):
        length += len(lines[count]) + 1
        count += 1
    if length > MAX_TITLE_CHARACTERS:
        count = 1
    return " ".join(lines[:count]), count - 1


def _wraps(line: str, following: str, boxed: bool) -> bool:
    if not line or (boxed and LEADING_BOX.fullmatch(line)):
        return True
    if ends_in_marker(following):
        return following.startswith("[") or not ends_in_marker(line)
    if ends_in_marker(line) or _OWN_LINE.match(following):
        return False
    if _UNFINISHED.search(line[-5:]):
        return True
    if following[:1].islower() or following[:1] in "`(":
        return boxed or len(line) >= _WRAP_COLUMN
    return boxed and len(line) >= _WRAP_COLUMN and not line.endswith("**")
