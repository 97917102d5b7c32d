"""Finds what only repeats a numbered heading: an entry in a summary, or a closing heading such as "Phase 1 done"."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from planloader.strategies.sections import is_named
from planloader.syntax.fields import Field
from planloader.syntax.inline import name_of
from planloader.syntax.labels import Label
from planloader.syntax.outline import Node, Outline
from planloader.syntax.tables import summary_rows

_FIRST_ENTRIES = 3


class Repeats:
    def __init__(self, outline: Outline, numbered: list[Node]) -> None:
        self.of: dict[Node, Node] = {}
        """The heading that each item, row or other heading repeats."""
        self.fields: dict[Node, list[Field]] = defaultdict(list)
        """What rows say of a heading's status and dependencies."""
        self.marks: dict[Node, list[Node]] = defaultdict(list)
        """The items with a box or a done mark that stand for a heading."""
        self._headings: dict[Hashable, list[Node]] = defaultdict(list)
        if not numbered:
            return
        self._find_headings(numbered)
        for heading in numbered:
            if heading not in self.of:
                for key in _keys(heading.label):
                    self._headings[key].append(heading)
        for parent in (outline.root, *(node for node in outline.nodes if node.kind == "heading")):
            self._find_items([item for item in parent.children if item.kind == "item"])
        # A heading over nothing but such items belongs to the summary too.
        for heading in numbered:
            holders = {self.of[child].parent if child in self.of else None for child in heading.children}
            main = next(iter(holders), None)
            if len(holders) == 1 and main and main.label.number == heading.label.number:
                self.of[heading] = main
        for table in outline.tables:
            rows = {row.node: row for row in summary_rows(table)}
            for node, heading in self._summarised({node: row.label for node, row in rows.items()}).items():
                self.of[node] = heading
                self.fields[heading] += rows[node].fields

    def _find_headings(self, numbered: list[Node]) -> None:
        """Of headings with one number, the longest is the work. Another repeats it if its title adds nothing."""
        alike: dict[Hashable, list[Node]] = defaultdict(list)
        for heading in numbered:
            scope = heading.parent if heading.parent.label.is_labelled else None
            is_its_own = scope and (scope.label.role, scope.label.number) == (heading.label.role, heading.label.number)
            if scope and is_its_own and _is_closing(heading):
                self.of[heading] = scope
            elif heading.label.number:
                alike[scope, heading.label.role, heading.label.number].append(heading)
        for headings in (headings for headings in alike.values() if len(headings) > 1):
            main = max(headings, key=lambda node: (not _is_closing(node), node.end - node.start))
            for other in headings:
                is_listed_again = other.parent is not main.parent and (
                    name_of(other.label.title) == name_of(main.label.title) or is_named(other.parent, "summary")
                )
                if other is not main and (_is_closing(other) or (is_listed_again and other.label.role)):
                    self.of[other] = main

    def _find_items(self, items: list[Node]) -> None:
        if not any(key in self._headings for item in items[:_FIRST_ENTRIES] for key in _keys(item.label)):
            return
        # A box with boxes under it lists work of its own.
        if any(child.has_box for item in items for child in item.children):
            return
        found = self._summarised({item: item.label for item in items})
        # A list of tasks counts as a summary only if every entry repeats a heading, or the others would be lost.
        is_work = is_named(items[0].parent, "work") or any(
            item.label.is_labelled for item in items if item not in found
        )
        if len(found) == len(items) or not is_work:
            self.of |= found
            for item, heading in found.items():
                if item.has_box or item.label.done:
                    self.marks[heading].append(item)

    def _summarised(self, entries: dict[Node, Label]) -> dict[Node, Node]:
        """The heading that each entry of a list or table repeats, if most of them repeat one."""
        found = {}
        for node, label in entries.items():
            headings = next(filter(None, map(self._headings.get, _keys(label))), [])
            if len(headings) == 1 and not headings[0].start <= node.start < headings[0].end:
                found[node] = headings[0]
        is_evident = len(found) > 1 or any(entries[node].word and entries[node].number for node in found)
        return found if is_evident and 2 * len(found) > len(entries) else {}


def _keys(label: Label) -> Iterator[Hashable]:
    """The keys by which an entry is matched to a heading. A bare number is none, as it restarts in every list."""
    if label.number and (label.role or not label.number[0].isdigit()):
        yield label.role, label.number
    yield name_of(label.title) or label.title


def _is_closing(heading: Node) -> bool:
    has_only_a_number = heading.label.done and heading.label.title.endswith(heading.label.number or "")
    return has_only_a_number or is_named(heading, "done", "summary", "criteria", "closing")
