"""Finds lines of the file, and tells what the reading has made of the place where each stands."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import attrgetter

from planloader.items.draft import Draft
from planloader.order.references import References
from planloader.plan import Doubt
from planloader.syntax.blocks import BULLET
from planloader.syntax.inline import undecorate, without_code, without_comments
from planloader.syntax.outline import Node

_LEAD = re.compile(rf"[\s>]*+(?:(?:{BULLET}|#++)\s++)?(?:\[.?\]\*?\s++)?")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_CRITERIA_TAG = re.compile(r"\s*+<(/?)(?:verification|success_criteria)>")
_LONGEST_LINE = 2_000


class Places:
    """Lines are indexes into `Outline.lines`."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.outline = draft.outline
        self.references = References(draft, {})

    @cached_property
    def _lowered(self) -> str:
        return "\n".join(self.outline.lines).lower()

    @cached_property
    def _vocabulary(self) -> str:
        """The file's words without their digits, once each. A long plan is generated, and has few."""
        return " ".join(set(self._lowered.translate(_NO_DIGITS).split()))

    def _may_hold(self, part: str) -> bool:
        return all(word in self._vocabulary for word in part.translate(_NO_DIGITS).split())

    def lines_with(self, parts: Iterable[str]) -> Iterator[int]:
        """The lines outside code fences and comments that hold any of these, in any letter case.

        On a long plan this is many times faster than trying a regular expression on each line.
        """
        text = self._lowered
        positions = []
        for part in filter(self._may_hold, parts):
            position = text.find(part)
            while position >= 0:
                positions.append(position)
                line_end = text.find("\n", position)
                position = text.find(part, line_end) if line_end >= 0 else -1
        line, counted, last = 0, 0, -1
        for position in sorted(positions):
            line += text.count("\n", counted, position)
            counted = position
            if line != last and line not in self.outline.quoted:
                yield line
            last = line

    def plain(self, line: int) -> str:
        """A line without its bullet, box and emphasis."""
        text = self.outline.lines[line]
        if len(text) > _LONGEST_LINE:
            text = text[: _LONGEST_LINE // 2] + text[-_LONGEST_LINE // 2 :]
        return _LEAD.sub("", undecorate(without_comments(text)), count=1).strip()

    def words(self, line: int) -> str:
        """The same, with its code spans blanked out."""
        return without_code(self.plain(line))

    def doubt(self, line: int, reason: str) -> Doubt:
        return Doubt(line + 1, self.plain(line), reason)

    def holder(self, line: int) -> int | None:
        """The innermost item that spans a line."""
        draft = self.draft
        last = bisect_right(draft.items, line + 1, key=attrgetter("line")) - 1
        for index in draft.lineage(last if last >= 0 else None):
            if line < draft.items[index].last_line:
                return index
        return None

    def is_title(self, line: int, holder: int | None) -> bool:
        if holder is None:
            return False
        node = self.draft.nodes[holder]
        return line == node.start or line < node.body

    def node_at(self, line: int) -> Node:
        """The innermost heading, list item or row that spans a line, or the root."""
        last = bisect_right(self.outline.nodes, line, key=attrgetter("start")) - 1
        node = self.outline.nodes[last] if last >= 0 else self.outline.root
        while node.kind != "root" and line >= node.end:
            node = node.parent
        return node

    @cached_property
    def criteria(self) -> set[int]:
        """The lines inside the elements that say when a plan in XML is good enough."""
        found: set[int] = set()
        start = None
        for line in self.lines_with(("verification>", "success_criteria>")):
            tag = _CRITERIA_TAG.match(self.outline.lines[line])
            if tag and not tag[1]:
                start = line
            elif start is not None:
                found.update(range(start, line))
                start = None
        return found

    @cached_property
    def unfinished(self) -> set[int | None]:
        """The open tasks and all that holds one. None stands for the plan."""
        items = self.draft.items
        found: set[int | None] = {index for index in self.draft.tasks if not items[index].done}
        for parent in {items[index].parent for index in found if index is not None}:
            found.update(self.draft.lineage(parent), [None])
        return found

    @cached_property
    def passed_over(self) -> dict[Node, list[Node]]:
        """The nodes that are neither items nor inside a task, by the outermost such heading, or else by their group."""
        draft = self.draft
        if len(draft.nodes) == len(draft.outline.nodes):
            return {}
        chosen = set(draft.nodes)
        in_task = {*draft.tasks.values(), *draft.row_sections.values()}
        sections: dict[Node, Node] = {}
        found = defaultdict(list)
        for node in draft.outline.nodes:
            if node.parent in in_task:
                in_task.add(node)
            elif node not in chosen and node not in in_task:
                sections[node] = sections.get(node.parent, node if node.kind == "heading" else node.parent)
                found[sections[node]].append(node)
        return found
