"""Step three: decide what carries the tasks in this file."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from planloader.plan import Leaves
from planloader.strategies.sections import (
    hidden_nodes,
    is_about_checks,
    is_backdrop,
    is_bucket,
    is_commentary,
    is_method,
    is_never_work,
    is_not_work,
    is_opening,
    is_remark,
    is_work,
    name_of,
    priority_of,
)
from planloader.syntax.fields import is_field, is_tracking, paths_in
from planloader.syntax.outline import Node, Outline
from planloader.syntax.tables import TaskRow, task_rows

_KEY_FIELD = re.compile(
    r"priority(?: p?\d| critical| high| medium| low)?|type(?: bug| feature| task| epic| chore)?"
    r"|id(?: \S+-\S+)?"
)
_OTHER_FIELDS = {"description", "design", "acceptance criteria", "assignee", "labels", "dependencies"}
_CRITERION = re.compile(r"(?:SC|AC|FR|NFR|REQ|CHK)-?\d")
_ORDER = re.compile(r"(?:\w+ )?(?:implementation|execution) order|order of (?:work|implementation|operations)")
_INTRODUCTION_LINES = 12
_FIELD_LINES = 6
_LONGEST_PATH = 300


@dataclass(slots=True)
class Carrier:
    kind: Leaves
    name: str
    nodes: list[Node]
    """The innermost of these are the tasks."""
    rows: dict[Node, TaskRow] = field(default_factory=dict)
    summaries: dict[Node, TaskRow] = field(default_factory=dict)
    """The rows that sum up Task headings, by heading."""


class Survey:
    """The ways in which one outline can be read."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.hidden = hidden_nodes(outline)
        self.headings = [node for node in outline.nodes if node.kind == "heading"]
        self.items = [node for node in outline.nodes if node.kind == "item" and not _is_placeholder(node)]
        self.top_level = [item for item in self.items if item.parent.kind != "item"]
        self.boxes = [item for item in self.items if item.has_box]
        self.labelled_boxes = [box for box in self.boxes if _has_own_label(box)]
        # The heading of the whole file is its title, even if it reads "Task 4" or "Phase 2".
        self.numbered = [node for node in self.headings if node.label.is_labelled and not self._is_title(node)]
        self.task_headings = [heading for heading in self.numbered if heading.label.role == "task"]

    def choose(self, leaves: Leaves | None) -> Carrier | None:
        carriers = (read() for kind, read in self._readings(leaves) if leaves in (None, kind))
        carrier = next((carrier for carrier in carriers if carrier.nodes), None)
        if carrier and self.task_headings and not (carrier.rows or self.outline.exact):
            carrier.summaries = self._summaries()
        return carrier

    def bold_headings(self) -> set[int]:
        """The lines such as "**1. Add a form**" that set out the work, in a plan that has no plainer way."""
        titles = self.outline.bold_titles
        if not titles or self.outline.exact or self.numbered or self._visible(self.boxes):
            return set()
        lines = {line for line, section in titles.items() if section in self._work_sections}
        return lines if len(lines) > 1 and not any(node.label.markers for node in self.outline.nodes) else set()

    def _summaries(self) -> dict[Node, TaskRow]:
        """The first table with a row for every Task heading may give their status and their order."""
        numbers = {heading.label.number for heading in self.task_headings}
        for _, rows in groupby(self._rows, key=lambda row: row.table):
            by_number = {row.label.number: row for row in rows if row.label.number}
            if len(numbers) == len(self.task_headings) and numbers <= by_number.keys():
                return {heading: by_number[heading.label.number or ""] for heading in self.task_headings}
        return {}

    def _readings(self, leaves: Leaves | None) -> Iterator[tuple[Leaves, Callable[[], Carrier]]]:
        """In order of preference. What sections hide is used only when there is nothing better."""
        if leaves == "bullets" or self.outline.exact or (leaves is None and self._is_own_syntax()):
            yield "bullets", self._own_syntax
        yield "fields", self._fields
        yield "table", self._table
        yield "boxes", self._boxes
        yield "headings", lambda: self._headings("Task headings", self.task_headings)
        yield "table", self._rows_of_phases
        yield "boxes", self._criteria_of_phases
        yield "headings", lambda: self._headings("numbered headings", self._phases_in_chapters())
        yield "headings", lambda: self._headings("numbered headings", self._series())
        yield "headings", lambda: self._headings("headings with fields", self._tracked_headings)
        yield "headings", lambda: self._headings("numbered headings", self._numbered_files())
        yield "table", self._tracked_rows
        yield "headings", lambda: self._headings("headings that name files", self._file_headings(self._work_sections))
        yield "bullets", lambda: self._bullets(self._listed_steps() or self._listed_order())
        yield "headings", lambda: self._headings("headings that name files", self._file_headings(self._file_lists()))
        yield "boxes", lambda: Carrier("boxes", "checkboxes", self.boxes)
        yield "headings", lambda: self._headings("numbered headings", [h for h in self.numbered if h.label.role])
        yield "bullets", lambda: self._bullets([item for item in self._foreground() if not is_field(item.text)])
        yield "headings", lambda: self._headings("numbered headings", self.numbered)
        yield "bullets", lambda: self._bullets([item for item in self.top_level if self._is_hidden_by("files", item)])
        yield "bullets", lambda: self._bullets(self.top_level)
        yield "table", lambda: _carried_by_rows(self._rows)
        yield "headings", lambda: self._headings("headings", self._entries_of_a_todo())
        if leaves:
            yield "headings", lambda: Carrier("headings", "headings", self._visible(self.headings))

    def _visible(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if node not in self.hidden]

    def _is_title(self, heading: Node) -> bool:
        return heading is self.outline.nodes[0] and heading.level == 1 and heading.end == len(self.outline.lines)

    def _is_own_syntax(self) -> bool:
        """Headings and lists with no sign of another tool, and either our markers or bullets and next to no prose."""
        items = self._visible(self.top_level)
        if self.labelled_boxes or any(box.label.role == "step" for box in self.boxes):
            return False
        if any(item.label.markers and not item.has_box for item in items):
            return True
        if any(is_field(item.text) and item.parent.label.is_labelled for item in items) or self._fields().nodes:
            return False
        if any(heading.label.tags for heading in self.numbered) or self._tracked_headings:
            return False
        if any(heading.label.markers for heading in self.headings) and not self.task_headings:
            return True
        if self._has_verification and self._listed_steps():
            return False
        return not (self.boxes and self._bullets_only_remark()) and self._has_only_an_introduction()

    def _bullets_only_remark(self) -> bool:
        """Whether boxes hold the work, and plain bullets keep to sections that say where things stand."""
        boxed = {item.parent for item in self._foreground() if item.has_box}
        plain = {item.parent for item in self._foreground() if not item.has_box}
        is_a_board = any(priority_of(section.label.title) for section in boxed)
        return not any(
            section in boxed
            or section.label.is_labelled
            or is_bucket(section.label.title)
            or not (is_a_board or is_commentary(section.label.title))
            for section in plain
        )

    def _has_only_an_introduction(self) -> bool:
        """Text under the title is an introduction. Text under "Context" or "Step 1" is not."""
        prose, limit = self.outline.prose, len(self.outline.lines)
        for place, heading in enumerate(self.headings[:2]):
            is_section = heading.level > 1 and (heading.label.is_labelled or is_not_work(name_of(heading.label.title)))
            if place or is_section:
                limit = min(limit, heading.start)
        is_brief = sum(map(len, prose)) <= _INTRODUCTION_LINES
        return is_brief and not self.outline.tables and all(span.start < limit for span in prose)

    def _own_syntax(self) -> Carrier:
        """Among plain bullets, few sections are not work, and among marked ones fewer still."""
        if self.hidden and not all(item.has_box for item in self._visible(self.top_level)):
            is_marked = any(node.label.markers for node in self.outline.nodes) and self._has_only_an_introduction()
            self.hidden = hidden_nodes(self.outline, only=is_never_work if is_marked else is_remark)
        return self._bullets(self._visible(self.top_level))

    def _foreground(self) -> list[Node]:
        """The top-level items, less those under headings such as "Goals" or "Current state"."""
        backdrops = {heading for heading in self.headings[1:] if is_backdrop(heading.label.title)}
        return [item for item in self._visible(self.top_level) if item.parent not in backdrops]

    def _criteria_of_phases(self) -> Carrier:
        """Some plans track each phase by nothing but the boxes of its Success Criteria."""
        criteria = [box for box in self.boxes if name_of(self.hidden.get(box, "")) == "success criteria"]
        return Carrier("boxes", "checkboxes", [box for box in criteria if _is_in_a_phase(box)])

    def _phases_in_chapters(self) -> list[Node]:
        """After "1. Overview", bare numbers count a document's chapters, and its work is in phases or steps."""
        first = next(iter(self.numbered), None)
        if first is None or first.label.role or not is_opening(first.label.title):
            return []
        phases = [heading for heading in self._visible(self.numbered) if heading.label.role]
        return phases + [heading for heading in self.numbered if _is_in_a_phase(heading)] if len(phases) > 1 else []

    def _series(self) -> list[Node]:
        """A plan may number its problems or its design as well as its work. Then only the work counts."""
        numbered = self._visible(self.numbered)
        if len(numbered) == 1 and numbered[0].label.number not in ("0", "1", "A"):
            return []
        steps = {heading for heading in numbered if heading.label.role in ("step", "phase")}
        firsts = {heading.parent: heading for heading in reversed(numbered)}
        rivals = {section for section, first in firsts.items() if _starts_anew(first)}
        rivals = rivals and rivals - self._work_sections - {step.parent for step in steps}
        if rivals and len(steps) < 2 and self._work_sections.isdisjoint(firsts):
            rivals = {section for section in rivals if is_backdrop(section.label.title) or _is_for_checks(section)}
        aside = _under(rivals, self.headings) - steps
        work = [heading for heading in numbered if heading not in aside] or numbered
        return work and work + self._tracked_headings

    @cached_property
    def _work_sections(self) -> set[Node]:
        """Headings such as "Implementation steps", with their subheadings."""
        titled = set(self.outline.bold_titles.values())
        sections = [h for h in self._visible(self.headings) if h.level > 1 and (h.children or h in titled)]
        named = {node for node in sections if is_work(node.label.title)}
        named = named or {node for node in sections if is_method(node.label.title)}
        return named | _under(named, self.headings)

    @cached_property
    def _tracked_headings(self) -> list[Node]:
        """Headings with no number, but with a Status or Priority field or a done mark of their own."""
        entries = [
            heading
            for heading in self._visible(self.headings[1:])
            if not (heading.label.is_labelled or heading.parent.label.is_labelled)
        ]
        tracked = set(filter(self._is_tracked, entries))
        levels = {heading.level for heading in tracked} if len(tracked) > 1 else set()
        found = (node for node in entries if node.level in levels and (node in tracked or node.label.done))
        return [node for node in found if not is_bucket(node.label.title)]

    def _is_tracked(self, heading: Node) -> bool:
        """A status over a list of plain bullets is a group's."""
        if any(child.kind == "item" and ":" not in child.text for child in heading.children):
            return False
        stop = next((child.start for child in heading.children[:_FIELD_LINES] if child.kind == "heading"), heading.end)
        return any(map(is_tracking, self.outline.lines[heading.body : min(stop, heading.body + _FIELD_LINES)]))

    def _listed_steps(self) -> list[Node]:
        """The list under "Steps" or "Changes", where the other lists only explain it.

        Either its numbers or a section on how to check the work tell such a plan from a list of things to do.
        """
        items = [item for item in self._visible(self.top_level) if item.parent in self._work_sections]
        ordered = {item.parent for item in items if item.ordinal}
        steps = [item for item in items if item.parent in ordered]
        if 2 * len(steps) >= len(items):
            return steps
        return items if self._has_verification else []

    @cached_property
    def _has_verification(self) -> bool:
        return any(node in self.hidden and _is_for_checks(node) for node in self.headings)

    def _listed_order(self) -> list[Node]:
        """An "Implementation order" sums up the work, unless nothing else sets it out."""
        return [item for item in self.top_level if item.ordinal and _ORDER.fullmatch(name_of(item.parent.label.title))]

    def _is_hidden_by(self, word: str, node: Node) -> bool:
        return node in self.hidden and word in name_of(self.hidden[node]).split()

    def _file_lists(self) -> set[Node]:
        return {heading for heading in self.headings if self._is_hidden_by("files", heading)}

    def _file_headings(self, sections: set[Node]) -> list[Node]:
        """Under "Changes", a heading for each file, and their siblings."""
        inside = [node for node in self.headings if node.parent in sections]
        parents = {node.parent for node in inside if any(paths_in(node.label.title[:_LONGEST_PATH]))}
        return [node for node in inside if node.parent in parents and not is_not_work(name_of(node.label.title))]

    def _entries_of_a_todo(self) -> list[Node]:
        """A TODO file with no list at all has a heading for each entry."""
        if not self.headings or "todo" not in name_of(self.headings[0].label.title).split():
            return []
        entries = (node for node in self._visible(self.headings[1:]) if not is_bucket(node.label.title))
        return [node for node in entries if node.parent is self.headings[0] or is_bucket(node.parent.label.title)]

    def _numbered_files(self) -> list[Node]:
        return [heading for heading in self.numbered if self._is_hidden_by("files", heading)]

    def _bullets(self, top_level: list[Node]) -> Carrier:
        subtasks = self._visible(
            item
            for item in self.items
            # Only numbering nests an item without indenting it.
            if item.parent.kind == "item"
            and (item.has_box or _is_marked(item) or (item.label.number and item.level == item.parent.level))
        )
        declared = [node for node in self.headings if "kind" in (node.label.markers or ())]
        return Carrier("bullets", "list items", top_level and top_level + subtasks + declared)

    def _fields(self) -> Carrier:
        keyed = {heading.parent for heading in self.headings if _is_key_field(heading)}
        levels = {heading.level for heading in keyed}
        peers = [heading for heading in self.headings if heading.level in levels]
        tasks = [peer for peer in peers if peer in keyed or any(map(_is_other_field, peer.children))]
        # One "Type" subheading in a long design is not a field.
        is_the_rule = 2 * len(tasks) >= len(self._visible(peers))
        return Carrier("fields", "headings with fields", tasks + self._marked() if tasks and is_the_rule else [])

    @cached_property
    def _rows(self) -> list[TaskRow]:
        return [row for table in self.outline.tables for row in task_rows(table)]

    @cached_property
    def _inside_task(self) -> set[Node]:
        tasks = {*self.task_headings, *(box for box in self.labelled_boxes if box.label.role == "task")}
        return _under(tasks, self.outline.nodes)

    def _table(self) -> Carrier:
        """Rows with ids, unless they only sum up tasks that are set out in another form."""
        with_ids = {row.table for row in self._rows if row.label.number}
        first_seen: dict[str, TaskRow] = {}
        rows = []
        for row in self._rows:
            if row.table in with_ids and row.node not in self.hidden and row.node not in self._inside_task:
                number = row.label.number or "0"
                # Plain numbers may start again in each table. Other ids come again only in summaries.
                if number.isdigit() or first_seen.setdefault(number, row).table is row.table:
                    rows.append(row)
        headings_above = sum(heading.start < rows[0].node.start for heading in self.task_headings) if rows else 0
        leads = len(rows) > max(len(self.labelled_boxes), headings_above) and len(rows) >= len(self.task_headings)
        carrier = _carried_by_rows(rows if leads else [])
        carrier.nodes += self._marked() if leads else []
        return carrier

    def _rows_of_phases(self) -> Carrier:
        """Rows need no ids where the phases set out their tasks in tables."""
        phases = {heading for heading in self.numbered if heading.label.role == "phase"} if self._rows else set()
        inside = _under(phases, self.outline.nodes)
        rows = [row for row in self._rows if row.node in inside and row.node not in self.hidden]
        return _carried_by_rows(rows if len(rows) > len(self.numbered) else [])

    def _tracked_rows(self) -> Carrier:
        rows = (row for table in self.outline.tables for row in task_rows(table, guess=True))
        return _carried_by_rows([r for r in rows if r.node not in self.hidden or self._is_hidden_by("task", r.node)])

    def _is_step(self, box: Node) -> bool:
        """A "Step 1" with no task to belong to is a task itself."""
        if box.label.role == "step" and (self.numbered or box.parent.kind == "item"):
            return True
        return box in self._inside_task

    def _boxes(self) -> Carrier:
        """Boxes other than steps, along with Task headings, which are groups if they hold such boxes."""
        labelled = self.labelled_boxes
        plain = [
            box
            for box in self._visible(self.boxes)
            if not (_has_own_label(box) or self._is_step(box) or _CRITERION.match(box.label.text))
        ]
        steps = sum(box in self._inside_task for box in self.boxes) if self.task_headings else 0
        named = sum(box.label.role == "task" for box in labelled)
        if max(named, len(self.task_headings) + steps) > len(plain):
            plain = list(_among_labelled(plain, labelled))
        elif len(labelled) > len(plain) or self.task_headings:
            beside_work = set(_among_labelled(plain, labelled))
            plain = [box for box in plain if box in beside_work or not _only_checks_work(box)]
        elif self.numbered and all(_only_checks_work(box) for box in plain):
            plain = []
        boxes = labelled + plain
        return Carrier("boxes", "checkboxes", boxes and boxes + self.task_headings + self._marked())

    def _headings(self, name: str, headings: list[Node]) -> Carrier:
        return Carrier("headings", name, headings and headings + self._marked())

    def _marked(self) -> list[Node]:
        return list(filter(_is_marked, self.items))


def _carried_by_rows(rows: list[TaskRow]) -> Carrier:
    return Carrier("table", "table rows", [row.node for row in rows], {row.node: row for row in rows})


def _starts_anew(first: Node) -> bool:
    """Whether a heading opens a bare series of its own, in a section that has no number."""
    section = first.parent
    is_apart = section.level > 1 and not section.label.is_labelled and not _is_in_a_phase(section)
    return is_apart and first.label.role in (None, "topic") and first.label.number in ("1", "A")


def _under(sections: set[Node], nodes: list[Node]) -> set[Node]:
    inside: set[Node] = set()
    for node in nodes if sections else ():
        if node.parent in sections or node.parent in inside:
            inside.add(node)
    return inside


def _is_in_a_phase(node: Node) -> bool:
    while node.kind != "root" and node.label.role != "phase":
        node = node.parent
    return node.kind == "heading"


def _among_labelled(plain: list[Node], labelled: list[Node]) -> Iterator[Node]:
    """Where tasks have labels, a plain box counts only beside them, or in a section of evident work."""
    work = {box.parent for box in labelled} | set(labelled)
    for box in plain:
        section = box.parent.label
        if box.parent in work or (labelled and (section.is_labelled or is_bucket(section.title))):
            work.add(box)
            yield box


def _has_own_label(box: Node) -> bool:
    """Not so a step, a criterion, or a box that tracks a whole phase."""
    label = box.label
    is_task = label.role == "task" or (label.role is None and label.number is not None)
    return is_task and not _CRITERION.match(label.text)


def _only_checks_work(box: Node) -> bool:
    return _is_for_checks(box.parent)


def _is_for_checks(section: Node) -> bool:
    return not section.label.is_labelled and is_about_checks(section.label.title)


def _is_key_field(heading: Node) -> bool:
    is_bare = heading.parent.level > 1 and not heading.children
    return is_bare and bool(_KEY_FIELD.fullmatch(name_of(heading.label.title)))


def _is_other_field(node: Node) -> bool:
    return node.kind == "heading" and name_of(node.label.title) in _OTHER_FIELDS


def _is_marked(item: Node) -> bool:
    """A bullet with our markers was meant as a task, unless it has nothing else."""
    return bool(item.label.markers and item.label.title)


def _is_placeholder(item: Node) -> bool:
    """Templates leave empty boxes to be filled in."""
    return not item.label.title and item.has_box and not (item.label.markers or item.label.errors or item.children)
