"""Step three: decide what carries the tasks in this file."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from .fields import is_field
from .inline import excerpt
from .outline import Node, Outline
from .plan import Leaves, Note
from .sections import hidden_nodes, is_backdrop, is_bucket, name_of
from .tables import Row, task_rows

_KEY_FIELD = re.compile(r"(?:priority|type|id)(?: \S+)?")
_OTHER_FIELDS = frozenset(
    {"description", "design", "acceptance criteria", "assignee", "labels", "dependencies"}
)
_CRITERION = re.compile(r"(?:SC|AC|FR|NFR|REQ|CHK)-?\d")
_LONGEST_INTRODUCTION = 12
"""In lines."""
_MOST_SKIPS_SHOWN = 5


@dataclass(slots=True)
class Carrier:
    kind: Leaves
    name: str
    nodes: list[Node]
    """The innermost of these are the tasks."""
    rows: dict[Node, Row] = field(default_factory=dict)


class Survey:
    """The ways in which one outline can be read."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.hidden = hidden_nodes(outline)
        self.headings = [node for node in outline.nodes if node.kind == "heading"]
        self.items = [node for node in outline.nodes if node.kind == "item"]
        self.boxes = [node for node in self.items if node.label.ticked is not None]
        self.task_headings = [node for node in self.headings if _is_task_heading(node)]

    def choose(self, leaves: Leaves | None) -> Carrier | None:
        """The first carrier that fits. Those that look into hidden sections come after those that do not."""
        readings: list[tuple[Leaves, Callable[[], Carrier]]] = [
            ("fields", self._fields),
            ("table", self._table),
            ("boxes", self._boxes),
            ("headings", self._numbered_headings),
            ("boxes", lambda: Carrier("boxes", "checkboxes", self.boxes)),
            ("bullets", lambda: self._bullets(self._top_level(among_prose=not leaves))),
            ("bullets", lambda: self._bullets([item for item in self.items if item.parent.kind != "item"])),
            ("table", self._any_table),
        ]
        if leaves:
            readings.append(("headings", self._any_headings))
        elif self.outline.exact or self._is_own_syntax():
            readings.insert(0, ("bullets", lambda: self._bullets(self._top_level(among_prose=False))))
        carriers = (read() for kind, read in readings if leaves in (None, kind))
        if leaves == "headings" and self.task_headings:
            return Carrier("headings", "Task headings", self.task_headings)
        return next((carrier for carrier in carriers if carrier.nodes), None)

    def _visible(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if node not in self.hidden]

    def _is_own_syntax(self) -> bool:
        """Headings and lists with no sign of another tool, and either our markers or next to no prose."""
        top_level = self._top_level(among_prose=False)
        if any(map(_has_own_label, self.boxes)) or any(box.label.role == "step" for box in self.boxes):
            return False
        if any(item.label.markers and item.label.ticked is None for item in top_level):
            return True
        if self.task_headings or any(is_field(item.text) for item in top_level) or self._fields().nodes:
            return False
        if any(heading.label.markers for heading in self.headings) and not self.outline.fences:
            return True
        second_heading = self.headings[1].start if len(self.headings) > 1 else len(self.outline.lines)
        prose = self.outline.prose
        is_introduction = all(span.start < second_heading for span in prose) and not self.outline.tables
        return is_introduction and sum(map(len, prose)) <= _LONGEST_INTRODUCTION

    def _top_level(self, among_prose: bool) -> list[Node]:
        items = self._visible(item for item in self.items if item.parent.kind != "item")
        if not among_prose:
            return items
        backdrops = {heading for heading in self.headings[1:] if is_backdrop(heading.label.title)}
        return [item for item in items if item.parent not in backdrops and not is_field(item.text)]

    def _bullets(self, top_level: list[Node]) -> Carrier:
        subtasks = self._visible(
            item
            for item in self.items
            if item.parent.kind == "item"
            and (item.label.ticked is not None or _is_marked(item) or item.level == item.parent.level)
        )
        declared = [node for node in self.headings if "kind" in (node.label.markers or ())]
        return Carrier("bullets", "list items", top_level and top_level + subtasks + declared)

    def _fields(self) -> Carrier:
        keyed = {
            heading.parent
            for heading in self.headings
            if heading.parent.kind == "heading"
            and not heading.children
            and _KEY_FIELD.fullmatch(name_of(heading.text))
        }
        levels = {heading.level for heading in keyed}
        peers = [heading for heading in self.headings if heading.level in levels]
        tasks = [
            heading
            for heading in peers
            if heading in keyed
            or any(
                child.kind == "heading" and name_of(child.text) in _OTHER_FIELDS for child in heading.children
            )
        ]
        # One "Type" subheading in a long design is not a field.
        return Carrier(
            "fields", "headings with fields", tasks if 2 * len(tasks) >= len(self._visible(peers)) else []
        )

    @cached_property
    def _rows(self) -> list[Row]:
        return [row for table in self.outline.tables for row in task_rows(table)]

    @cached_property
    def _inside_task(self) -> set[Node]:
        inside: set[Node] = set()
        for node in self.outline.nodes:
            if node.parent in inside or node.parent.label.role == "task":
                inside.add(node)
        return inside

    def _table(self) -> Carrier:
        """Rows with ids, unless they only sum up tasks that are set out in another form."""
        numbered = {id(row.table) for row in self._rows if row.label.number and row.table.columns}
        first_seen: dict[str, Row] = {}
        rows = []
        for row in self._rows:
            if (
                id(row.table) in numbered
                and row.node not in self.hidden
                and row.node not in self._inside_task
            ):
                number = row.label.number or ""
                # Plain numbers may start again in each table. Other ids come again only in summaries.
                if number.isdigit() or not number or first_seen.setdefault(number, row).table is row.table:
                    rows.append(row)
        headings = [heading for heading in self.task_headings if rows and heading.start < rows[0].node.start]
        rivals = max(sum(map(_has_own_label, self.boxes)), len(headings), len(self.task_headings) - 1)
        return _carried_by_rows(rows if len(rows) > rivals else [])

    def _any_table(self) -> Carrier:
        return _carried_by_rows(self._rows)

    def _boxes(self) -> Carrier:
        """Boxes other than steps, and Task headings, which are groups if they hold such boxes."""
        labelled = [box for box in self.boxes if _has_own_label(box)]
        plain = [
            box
            for box in self._visible(self.boxes)
            if not _has_own_label(box)
            and box.label.role != "step"
            and box not in self._inside_task
            and box.label.title
        ]
        in_tasks = sum(box in self._inside_task for box in self.boxes)
        if max(len(labelled), len(self.task_headings) + in_tasks if self.task_headings else 0) > len(plain):
            plain = list(_among_labelled(plain, labelled))
        boxes = labelled + plain
        tasks = boxes + self.task_headings
        marked = [item for item in self.items if tasks and _is_marked(item)]
        if boxes:
            return Carrier("boxes", "checkboxes", tasks + marked)
        return Carrier("headings", "Task headings", tasks + marked)

    def _numbered_headings(self) -> Carrier:
        labelled = [node for node in self.headings if node.label.is_labelled and not self._is_title(node)]
        headings = self._visible(labelled)
        if not headings and not self.boxes:
            headings = [heading for heading in labelled if heading.label.role]
        marked = [item for item in self.items if headings and _is_marked(item)]
        return Carrier("headings", "numbered headings", headings + marked)

    def _any_headings(self) -> Carrier:
        return Carrier("headings", "headings", self._visible(self.headings))

    def _is_title(self, heading: Node) -> bool:
        """Whether it heads the whole file, as "# Phase 2: Search" may."""
        return (
            heading is self.outline.nodes[0] and heading.end == len(self.outline.lines) and heading.level == 1
        )

    def skipped_lists(self, owners: dict[Node, bool]) -> list[Note]:
        """A note for each list that is neither work nor part of a task. `owners` says which items are tasks."""
        in_task: set[Node] = set()
        lists: dict[Node, list[Node]] = {}
        sections: dict[Node, Node] = {}
        for node in self.outline.nodes:
            if node in owners:
                continue
            sections[node] = sections.get(node.parent, node if node.kind == "heading" else node.parent)
            if node.parent in in_task or owners.get(node.parent):
                in_task.add(node)
            elif node.kind == "item" and (node.parent.kind != "item" or node.label.ticked is not None):
                lists.setdefault(sections[node], []).append(node)
        notes = [Note(items[0].line, self._describe_skip(section, items)) for section, items in lists.items()]
        if len(notes) <= _MOST_SKIPS_SHOWN:
            return notes
        # Boxes are likelier than bullets to have been meant as work.
        boxes = Counter(
            {items[0].line: sum(i.label.ticked is not None for i in items) for items in lists.values()}
        )
        notes.sort(key=lambda note: -boxes[note.line])
        rest = sorted(note.line for note in notes[_MOST_SKIPS_SHOWN - 1 :])
        lines = excerpt(", ".join(map(str, rest)))
        return [
            *notes[: _MOST_SKIPS_SHOWN - 1],
            Note(rest[0], f"skipped {len(rest)} more lists, on lines {lines}"),
        ]

    def _describe_skip(self, section: Node, items: list[Node]) -> str:
        name = self.hidden.get(items[0]) or section.label.title
        count = f"{len(items)} list item{'s' * (len(items) > 1)}"
        return (
            f"skipped {count}"
            + (f' under "{excerpt(name)}"' if name else "")
            + ": read as description, not work"
        )


def _carried_by_rows(rows: list[Row]) -> Carrier:
    return Carrier("table", "table rows", [row.node for row in rows], {row.node: row for row in rows})


def _among_labelled(plain: list[Node], labelled: list[Node]) -> Iterator[Node]:
    """Where tasks have labels, a plain box is one only beside them, or in a section that is evidently work."""
    work = {box.parent for box in labelled} | set(labelled)
    for box in plain:
        section = box.parent.label
        if box.parent in work or (labelled and (section.is_labelled or is_bucket(section.title))):
            work.add(box)
            if not _CRITERION.match(box.label.text):
                yield box


def _is_task_heading(heading: Node) -> bool:
    return heading.label.role == "task" and (heading.level > 1 or heading.label.number is not None)


def _has_own_label(box: Node) -> bool:
    label = box.label
    return label.is_labelled and label.role != "step" and not _CRITERION.match(label.text)


def _is_marked(item: Node) -> bool:
    """A bullet with our markers was meant as a task, unless it has nothing else."""
    return bool(item.label.markers and item.label.title)
