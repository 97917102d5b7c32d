"""The facts about an outline that the strategies share."""

import re
from collections.abc import Iterable
from functools import cached_property

from planloader.plan import Leaves
from planloader.strategies.sections import (
    hidden_nodes,
    is_about_checks,
    is_background,
    is_bucket,
    is_method,
    is_work,
    name_of,
)
from planloader.syntax.fields import is_status_or_priority
from planloader.syntax.outline import Node, Outline
from planloader.syntax.tables import TaskRow, task_rows

_CRITERION = re.compile(r"(?:SC|AC|FR|NFR|REQ|CHK)-?\d")
_FIELD_LINES = 6


class Survey:
    """One outline's nodes, sorted into the sets that strategies choose from. Lists are in file order."""

    def __init__(self, outline: Outline, leaves: Leaves | None) -> None:
        self.outline = outline
        self.leaves = leaves
        """The kind of task that the caller asked for, if any."""
        self.hidden = hidden_nodes(outline)
        """The nodes in sections that are not work, such as "Notes", each with its section's title."""
        self.headings = [node for node in outline.nodes if node.kind == "heading"]
        self.items = [node for node in outline.nodes if node.kind == "item" and not _is_placeholder(node)]
        self.top_level = [item for item in self.items if item.parent.kind != "item"]
        self.boxes = [item for item in self.items if item.has_box]
        self.labelled_boxes = [box for box in self.boxes if has_task_label(box)]
        # The heading of the whole file is its title, even if it reads "Task 4" or "Phase 2".
        self.numbered = [node for node in self.headings if node.label.is_labelled and not self._is_title(node)]
        self.task_headings = [heading for heading in self.numbered if heading.label.role == "task"]

    def visible(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if node not in self.hidden]

    def is_hidden_by(self, word: str, node: Node) -> bool:
        """Whether the node is hidden by a section with this word in its title."""
        return node in self.hidden and word in name_of(self.hidden[node]).split()

    def marked_items(self) -> list[Node]:
        return list(filter(is_marked, self.items))

    def items_outside_background(self) -> list[Node]:
        """The visible top-level items, except those under headings such as "Goals" or "Current state"."""
        background = {heading for heading in self.headings[1:] if is_background(heading.label.title)}
        return [item for item in self.visible(self.top_level) if item.parent not in background]

    @cached_property
    def work_sections(self) -> set[Node]:
        """Headings such as "Implementation steps", with their subheadings."""
        titled = set(self.outline.bold_titles.values())
        sections = [h for h in self.visible(self.headings) if h.level > 1 and (h.children or h in titled)]
        named = {node for node in sections if is_work(node.label.title)}
        named = named or {node for node in sections if is_method(node.label.title)}
        return named | descendants(named, self.headings)

    @cached_property
    def status_headings(self) -> list[Node]:
        """Headings with no number, but with a Status or Priority field or a done mark of their own."""
        entries = [
            heading
            for heading in self.visible(self.headings[1:])
            if not (heading.label.is_labelled or heading.parent.label.is_labelled)
        ]
        tracked = set(filter(self._has_status_or_priority, entries))
        levels = {heading.level for heading in tracked} if len(tracked) > 1 else set()
        found = (node for node in entries if node.level in levels and (node in tracked or node.label.done))
        return [node for node in found if not is_bucket(node.label.title)]

    @cached_property
    def has_verification(self) -> bool:
        """Whether a section such as "Verification" says how to check the work."""
        return any(node in self.hidden and is_check_section(node) for node in self.headings)

    @cached_property
    def rows(self) -> list[TaskRow]:
        """The rows of all tables that have a task column."""
        return [row for table in self.outline.tables for row in task_rows(table)]

    @cached_property
    def inside_tasks(self) -> set[Node]:
        """Everything under a heading or box that is labelled as a task, as "Task 3" and "T012" are."""
        tasks = {*self.task_headings, *(box for box in self.labelled_boxes if box.label.role == "task")}
        return descendants(tasks, self.outline.nodes)

    def _is_title(self, heading: Node) -> bool:
        return heading is self.outline.nodes[0] and heading.level == 1 and heading.end == len(self.outline.lines)

    def _has_status_or_priority(self, heading: Node) -> bool:
        # A heading over plain bullets is a group of tasks, even if it has a status.
        if any(child.kind == "item" and ":" not in child.text for child in heading.children):
            return False
        stop = next((child.start for child in heading.children[:_FIELD_LINES] if child.kind == "heading"), heading.end)
        lines = self.outline.lines[heading.body : min(stop, heading.body + _FIELD_LINES)]
        return any(map(is_status_or_priority, lines))


def descendants(ancestors: set[Node], nodes: list[Node]) -> set[Node]:
    """Those of `nodes` that are under one of `ancestors`. `nodes` must list parents before their children."""
    inside: set[Node] = set()
    for node in nodes if ancestors else ():
        if node.parent in ancestors or node.parent in inside:
            inside.add(node)
    return inside


def is_in_a_phase(node: Node) -> bool:
    while node.kind != "root" and node.label.role != "phase":
        node = node.parent
    return node.kind == "heading"


def is_check_section(section: Node) -> bool:
    """Whether a section is about testing the work, and is not a numbered part of it."""
    return not section.label.is_labelled and is_about_checks(section.label.title)


def is_criterion(box: Node) -> bool:
    """Whether a box opens with the id of a requirement or a check, such as "FR-001"."""
    return bool(_CRITERION.match(box.label.text))


def has_task_label(box: Node) -> bool:
    """Whether a box opens with "Task", an id or a number. Steps, phases and criteria do not count."""
    label = box.label
    is_task = label.role == "task" or (label.role is None and label.number is not None)
    return is_task and not is_criterion(box)


def is_marked(item: Node) -> bool:
    """Whether an item has our markers and a title, which makes it a task."""
    return bool(item.label.markers and item.label.title)


def _is_placeholder(item: Node) -> bool:
    """Whether an item is an empty box, as templates leave to be filled in."""
    return not item.label.title and item.has_box and not (item.label.markers or item.label.errors or item.children)
