"""The facts about an outline that the strategies share."""

import re
from collections.abc import Iterable
from functools import cached_property

from planloader.plan import Leaves
from planloader.strategies.repeats import Repeats
from planloader.strategies.sections import Kind, hidden_nodes, is_named, sorts_tasks
from planloader.syntax.fields import is_status_or_priority
from planloader.syntax.markers import ABOUT_THE_WORK
from planloader.syntax.outline import Node, Outline, read_outline
from planloader.syntax.tables import TaskRow, task_rows

_CRITERION = re.compile(r"(?:SC|AC|FR|NFR|REQ|CHK)-?\d")
_FIELD_LINES = 6
_FEWEST_CHAPTERS = 4


class Survey:
    """One outline's nodes, sorted into the sets that strategies choose from. Lists are in file order."""

    def __init__(self, outline: Outline, *, asked: bool = False, everywhere: bool = False) -> None:
        self.outline = outline
        self.asked = asked
        """The caller chose the strategy, which therefore needs no sign that the file is of its kind."""
        self.everywhere = everywhere
        """No section is hidden."""
        self.headings = [node for node in outline.nodes if node.kind == "heading"]
        self.items = [node for node in outline.nodes if node.kind == "item" and not _is_placeholder(node)]
        self.top_level = [item for item in self.items if item.parent.kind != "item"]
        self.boxes = [item for item in self.items if item.has_box]
        self.labelled_boxes = [box for box in self.boxes if has_task_label(box)]
        # The heading of the whole file is its title, even if it reads "Task 4" or "Phase 2".
        self.numbered = [node for node in self.headings if node.label.is_labelled and not self._is_title(node)]
        self.task_headings = [heading for heading in self.numbered if heading.label.role == "task"]
        self.has_markers = outline.exact or any(map(shows_own_syntax, outline.nodes))

    def visible(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if node not in self.hidden]

    @cached_property
    def hidden(self) -> dict[Node, str]:
        """The nodes in sections that are not work, such as "Notes", each with its section's title."""
        phases = [node.start for node in self.numbered if node.label.role in ("phase", "step", "task")]

        def hides(node: Node, kinds: frozenset[Kind]) -> bool:
            # "Implementation strategy" is the plan itself if all the phases are in it.
            holds_all = bool(phases) and node.start < phases[0] and phases[-1] < node.end
            is_plan = "method" in kinds and holds_all and not self.labelled_boxes
            return self._goes_by_name(node) and not (is_plan or kinds.isdisjoint(("notes", "ruled_out", "criteria")))

        return {} if self.everywhere else hidden_nodes(self.outline, hides)

    @cached_property
    def asides(self) -> set[Node]:
        """Sections such as "Design decisions" or "Timeline", with their content. Only boxes count there."""
        if self.everywhere:
            return set()
        candidates = filter(self._goes_by_name, self.headings[1:])
        named = {node for node in candidates if is_named(node, "reasoning", "summary") and not is_named(node, "work")}
        return named | descendants(named, self.outline.nodes)

    @cached_property
    def has_chapters(self) -> bool:
        """Whether numbers count chapters: the first is an overview, one holds all phases, or several only explain."""
        bare = [node for node in self.numbered if not (node.label.role or node.parent.label.is_labelled)]
        if bare and bare[0] is self.numbered[0] and is_named(bare[0], "introduction"):
            return True
        holders = {node.parent for node in self.numbered if node.label.role == "phase"}
        if len(holders) == 1 and holders.issubset(bare) and len(bare) >= _FEWEST_CHAPTERS:
            return True
        return sum(is_named(node, "introduction", "background", "reasoning", "ruled_out") for node in bare) > 1

    @cached_property
    def work_sections(self) -> set[Node]:
        """Headings such as "Implementation steps", with their subheadings."""
        titled = set(self.outline.bold_titles.values())
        sections = [
            heading
            for heading in self.visible(filter(self._goes_by_name, self.headings))
            if heading.level > 1 and (heading.children or heading in titled)
        ]
        kinds: tuple[Kind, ...] = ("work", "files") if self.everywhere else ("work",)
        named = {node for node in sections if is_named(node, *kinds)}
        # A title such as "Plan: Add a form" holds everything, so it counts only if nothing in it does.
        if len(named) > 1 and self._spans_all(self.headings[0]):
            named.discard(self.headings[0])
        named = named or {node for node in sections if is_named(node, "method")}
        return named | descendants(named, self.headings)

    @cached_property
    def status_headings(self) -> list[Node]:
        """Headings with no number, but with a Status or Priority field or a done mark of their own."""
        entries = [node for node in self.headings[1:] if not (node.label.is_labelled or node.parent.label.is_labelled)]
        tracked = set(self.visible(filter(self._has_status_or_priority, entries)))
        levels = {heading.level for heading in tracked} if len(tracked) > 1 else set()
        found = (node for node in entries if node.level in levels and (node in tracked or node.label.done))
        return [node for node in self.visible(found) if not sorts_tasks(node)]

    @cached_property
    def rows(self) -> list[TaskRow]:
        """The rows of all tables that have a task column."""
        return [row for table in self.outline.tables for row in task_rows(table)]

    @cached_property
    def inside_tasks(self) -> set[Node]:
        """Everything under a heading or box that is labelled as a task, as "Task 3" and "T012" are."""
        tasks = {*self.task_headings, *(box for box in self.labelled_boxes if box.label.role == "task")}
        return descendants(tasks, self.outline.nodes)

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats(self.outline, self.numbered)

    def _goes_by_name(self, node: Node) -> bool:
        """Whether a node's title decides if it is work.

        A numbered heading is work whatever its title, unless it is a chapter or reuses an earlier heading's number.
        """
        if node.kind != "heading" or not node.label.is_labelled or node in self._sequels:
            return True
        return self.has_chapters and not is_in_a_phase(node) and not node.label.role

    @cached_property
    def _sequels(self) -> set[Node]:
        """Headings such as "Phase 1 risks", beside or under an earlier "Phase 1"."""
        seen, found = set(), set()
        for node in (node for node in self.headings if node.label.role and node.label.number):
            place = node.parent, node.label.role, node.label.number
            if place in seen:
                found.add(node)
            seen |= {place, (node, *place[1:])}
        return found

    def _is_title(self, heading: Node) -> bool:
        return heading.level == 1 and self._spans_all(heading)

    def _spans_all(self, heading: Node) -> bool:
        return heading is self.outline.nodes[0] and heading.end == len(self.outline.lines)

    def _has_status_or_priority(self, heading: Node) -> bool:
        # A heading over plain bullets is a group of tasks, even if it has a status.
        if any(child.kind == "item" and ":" not in child.text for child in heading.children):
            return False
        return any(is_status_or_priority(text) for _, text in self.opening(heading))

    def opening(self, heading: Node) -> list[tuple[int, str]]:
        """The first few lines under a heading, where its fields are, with their numbers."""
        stop = next((child.start for child in heading.children[:_FIELD_LINES] if child.kind == "heading"), heading.end)
        lines = range(heading.body, min(stop, heading.body + _FIELD_LINES))
        return [(line + 1, self.outline.lines[line]) for line in lines]


def survey_of(text: str, leaves: Leaves | None) -> Survey:
    """Lines such as "**1. Add a form**" in a work section are read as headings, if nothing else marks the tasks."""
    asked = leaves is not None
    survey = Survey(read_outline(text), asked=asked)
    if not survey.outline.bold_titles or survey.outline.exact or survey.numbered:
        return survey
    has_boxes = any(not is_check_section(box.parent) for box in survey.visible(survey.boxes))
    if leaves != "headings" and (has_boxes or survey.has_markers):
        return survey
    lines = {line for line, section in survey.outline.bold_titles.items() if section in survey.work_sections}
    return Survey(read_outline(text, as_headings=lines), asked=asked) if len(lines) > 1 else survey


def descendants(ancestors: set[Node], nodes: list[Node]) -> set[Node]:
    """Those of `nodes` that are under one of `ancestors`. `nodes` must list parents before their children."""
    inside: set[Node] = set()
    if not ancestors:
        return inside
    for node in nodes:
        if node.parent in ancestors or node.parent in inside:
            inside.add(node)
    return inside


def ancestors(nodes: Iterable[Node]) -> set[Node]:
    """All that hold any of these nodes, the root included."""
    found: set[Node] = set()
    for node in nodes:
        parent = node.parent
        while parent not in found:
            found.add(parent)
            parent = parent.parent
    return found


def section_of(node: Node) -> Node:
    """The nearest heading above a node, or the root."""
    section = node.parent
    while section.kind == "item":
        section = section.parent
    return section


def is_in_a_phase(node: Node) -> bool:
    while node.kind != "root" and node.label.role != "phase":
        node = node.parent
    return node.kind == "heading"


def is_check_section(section: Node) -> bool:
    """Whether a section is about testing the work or going over it, and is not a numbered part of it."""
    return not (section.label.is_labelled or section.label.markers) and is_named(section, "checks", "summary")


def is_criterion(box: Node) -> bool:
    """Whether a box opens with the id of a requirement or a check, such as "FR-001"."""
    return bool(_CRITERION.match(box.label.text))


def has_task_label(box: Node) -> bool:
    """Whether a box opens with "Task", an id or a number. Steps, phases and criteria do not count."""
    label = box.label
    is_task = label.role == "task" or (label.role is None and label.number is not None)
    return is_task and not is_criterion(box)


def shows_own_syntax(node: Node) -> bool:
    """Giving another tool's box or numbered heading a check must not change how the rest of its file is read."""
    label = node.label
    if not label.markers:
        return False
    return not ((label.is_labelled or node.has_box) and ABOUT_THE_WORK.issuperset(label.markers))


def is_marked(item: Node) -> bool:
    """Whether an item has our markers and a title, which makes it a task."""
    return bool(item.label.markers and item.label.title)


def _is_placeholder(item: Node) -> bool:
    """Whether an item is an empty box, as templates leave to be filled in."""
    return not item.label.title and item.has_box and not (item.label.markers or item.label.errors or item.children)
