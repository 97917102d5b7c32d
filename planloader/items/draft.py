"""Turn the nodes that a strategy chose, and their ancestors, into plan items."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from planloader.items import descriptions
from planloader.limits import MAX_DESCRIPTION_BYTES, MAX_ITEMS, MAX_LEVELS, MAX_NAMES, MAX_TITLE_CHARACTERS
from planloader.plan import Doubt, Note, PlanError, PlanItem
from planloader.strategies import sections
from planloader.strategies.reading import Reading
from planloader.strategies.survey import ancestors
from planloader.syntax.derived import FROM
from planloader.syntax.fields import Field, apply_field, changed_by, paths_in, read_fields, says_done
from planloader.syntax.labels import TICKS, Label
from planloader.syntax.outline import Node, Outline
from planloader.syntax.text import size_in_bytes

_NOTHING: dict[str, Any] = {}
_SCOPED = frozenset({"priority", "skills", "files", "estimate", "assignee", "lane", "optional", "tests", "model"})
_DEFAULTS = PlanItem(title="", line=0)


@dataclass(slots=True)
class Draft:
    """A plan whose items have no dependencies yet."""

    outline: Outline
    reading: Reading
    items: list[PlanItem] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    """The node behind each item."""
    tasks: dict[int, Node] = field(default_factory=dict)
    """The node behind each task, by the task's index in `items`."""
    depends: list[tuple[int, Field]] = field(default_factory=list)
    """Each Dependencies field, with the index of its item."""
    row_sections: dict[Node, Node] = field(default_factory=dict)
    """For a table row, the section whose heading repeats its id and which describes it."""
    description: str = ""
    has_boxes: bool = False
    errors: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    task_doubts: list[Doubt] = field(default_factory=list)
    order_doubts: list[Note] = field(default_factory=list)

    def warn_and_doubt(self, *notes: Note) -> None:
        """Report a fault as a warning, since the author can fix it, and as a doubt, since the order may be wrong."""
        self.warnings += notes
        self.order_doubts += notes

    def lineage(self, index: int | None) -> Iterator[int]:
        """An item and its ancestors."""
        while index is not None:
            yield index
            index = self.items[index].parent


class Drafter:
    def __init__(self, reading: Reading, loaded_titles: Container[str] = ()) -> None:
        outline = reading.survey.outline
        self.loaded_titles = loaded_titles
        self.outline = outline
        self.draft = Draft(outline, reading, warnings=outline.warnings)
        self.draft.task_doubts += (Doubt(line, "", message) for line, message in outline.doubts)
        self.groups = ancestors(reading.nodes)
        self.chosen = self.groups.union(reading.nodes)
        # Ticking a box in a summary must not change the description that holds it.
        outline.omitted.update(box.start for boxes in reading.boxes.values() for box in boxes if box.has_box)
        self.under_done_heading: set[Node] = set()
        self.under_done_mark: set[Node] = set()
        self.closed_by_heading: set[Node] = set()
        self.files_of_group: dict[int | None, list[str]] = {}
        if reading.rows:
            self._adopt_rows()

    def _adopt_rows(self) -> None:
        """Give each row's node its label, and find the section that describes it."""
        by_number = {
            node.label.number: node
            for node in self.outline.nodes
            if node.kind == "heading" and node not in self.chosen and node.label.role in (None, "task")
        }
        for node, row in self.draft.reading.rows.items():
            node.label = row.label
            self.outline.omitted.update((row.table.start, row.table.start + 1))
            if row.label.number and row.label.number in by_number:
                self.draft.row_sections[node] = by_number.pop(row.label.number)

    def run(self) -> Draft:
        draft = self.draft
        draft.nodes = [node for node in self.outline.nodes if node in self.chosen]
        if len(draft.nodes) > MAX_ITEMS:
            line = draft.nodes[MAX_ITEMS].line
            raise PlanError([Note(line, f"the plan is over the limit of {MAX_ITEMS:,} items; split it")])
        draft.description, _ = self._read_body(self.outline.root, steps=[])
        places: dict[Node, tuple[int | None, int]] = {self.outline.root: (None, 0)}
        for index, node in enumerate(draft.nodes):
            parent, depth = places[node.parent]
            if depth == MAX_LEVELS:
                message = f"this item is nested deeper than the limit of {MAX_LEVELS} levels; move it up"
                raise PlanError([*draft.errors, Note(node.line, message)])
            if node in self.groups:
                places[node] = index, depth + 1
            item = self._item(index, node, parent)
            draft.items.append(item)
            if item.kind == "task":
                draft.tasks[index] = node
        if draft.tasks and not draft.reading.own_syntax:
            self._read_status_of_plan()
        return draft

    def _read_status_of_plan(self) -> None:
        """A status in the front matter or under the title applies to all tasks, if none has a mark of its own."""
        draft, outline = self.draft, self.outline
        first_task = next(iter(draft.tasks.values()))
        header_end = next(
            node.start for node in outline.nodes if node is first_task or (node.kind == "heading" and node.level > 1)
        )
        header = (line for line in range(header_end) if line not in outline.literal)
        line = next((line + 1 for line in header if says_done(outline.lines[line])), 0)
        if not line or draft.has_boxes or any(item.done for item in draft.items):
            return
        if any(node.label.has_status for node in draft.nodes):
            return
        for index in draft.tasks:
            draft.items[index].done = True
        draft.task_doubts.append(Doubt(line, "", "this says that the work is done, so every task counts as done"))

    def _item(self, index: int, node: Node, parent: int | None) -> PlanItem:
        label = node.label
        line = node.line
        kind = self._kind(node)
        item = PlanItem(title=label.title, line=line, last_line=max(node.end, line), kind=kind, parent=parent)
        body = self.draft.row_sections.get(node, node)
        steps = descriptions.steps_of(body) if body.children and item.kind == "task" else []
        if body.end > body.body or node.kind == "row" or node in self.draft.reading.fields:
            item.description, fields = self._read_body(node, steps)
            # Fields under a heading such as "Tasks" are about something else.
            if fields and (item.kind == "task" or node.kind == "item" or label.is_labelled):
                self._apply_fields(index, label, fields, is_task=item.kind == "task")
        if not self.outline.exact:
            self._read_title(node, item)
        item.number = f"{label.word} {label.number}" if label.word and label.number else label.number
        self._apply_markers(item, node, _DEFAULTS if parent is None else self.draft.items[parent])
        self._read_progress(item, node, steps)
        if label.errors or label.warnings or not 0 < len(item.title) <= MAX_TITLE_CHARACTERS:
            self._check(item, node)
        return item

    def _kind(self, node: Node) -> Literal["epic", "group", "task"]:
        declared: Literal["epic", "group"] | None = (node.label.markers or _NOTHING).get("kind")
        if declared or node not in self.groups:
            return declared or "task"
        return "epic" if node.kind == "heading" and node.level == 1 else "group"

    def _read_body(self, node: Node, steps: list[Node]) -> tuple[str, list[Field]]:
        outline, draft = self.outline, self.draft
        lines = descriptions.own_lines(outline, draft.row_sections.get(node, node), self.chosen)
        texts = descriptions.unticked(outline, lines, steps)
        text = descriptions.describe(outline, texts)
        prose = descriptions.prose(outline, texts)
        fields = [] if outline.exact else list(read_fields(prose))
        if row := draft.reading.rows.get(node):
            text = f"{row.description}\n\n{text}".strip()
            fields += row.fields
        else:
            fields += draft.reading.fields.get(node, ())
        draft.warnings += descriptions.stray_markers(prose)
        if node.kind == "item" and node in self.groups:
            draft.warnings += descriptions.stray_bullets(node, self.chosen)
        if size_in_bytes(text) > MAX_DESCRIPTION_BYTES:
            message = f"this description is over the limit of {MAX_DESCRIPTION_BYTES >> 20} MB; shorten it"
            draft.errors.append(Note(node.line, message))
        return text, fields

    def _apply_fields(self, index: int, label: Label, fields: list[Field], is_task: bool) -> None:
        for found in fields:
            if found.name == "after":
                self.draft.depends.append((index, found))
            elif is_task or found.name in ("priority", "skills") or self._is_status_of_group(found, index):
                apply_field(label, found, beads=self.draft.reading.backlog)
        named = [path for found in fields if found.name == "files" for path in paths_in(found.value)]
        if named and is_task:
            label.tag("files", named)
        elif named and not self.draft.reading.own_syntax and self.draft.nodes[index].level != 1:
            self.files_of_group[index] = named

    def _is_status_of_group(self, found: Field, index: int) -> bool:
        """A Status line below a group's first item, or under the file's title, is about something else."""
        node, reading = self.draft.nodes[index], self.draft.reading
        if found.name != "status" or reading.own_syntax or node.level == 1 or node.kind != "heading":
            return False
        first = next(child for child in node.children if child in self.chosen)
        return found.line < first.line or found in reading.fields.get(node, ())

    def _read_title(self, node: Node, item: PlanItem) -> None:
        label = node.label
        if sections.is_manual(label.title, task=item.kind == "task"):
            label.tag("assignee", "human")
        if item.kind != "task":
            if priority := sections.priority_of(label.title):
                label.tag("priority", priority)
            return
        if "files" in (label.tags or _NOTHING):
            return
        is_plain_bullet = node.kind == "item" and not node.has_box
        files = changed_by(label.title) if "." in label.title and not is_plain_bullet else []
        if self.files_of_group:
            # A task changes its phase's files, unless its title picks some of them or gives a path of its own.
            listed = next(filter(None, map(self.files_of_group.get, self.draft.lineage(item.parent))), [])
            picked = [path for path in listed if path.rpartition("/")[2] in files] + [it for it in files if "/" in it]
            files = picked or listed or files
        if files:
            label.tag("files", files)

    def _apply_markers(self, item: PlanItem, node: Node, above: PlanItem) -> None:
        """Items inherit their ancestors' markers. Skills and files add up; for other fields the nearest wins."""
        label = node.label
        own = label.markers or _NOTHING
        if label.tags:
            own = label.tags | own
        item.key = own.get("id")
        item.check = own.get("check")
        item.source_lines = tuple(own[FROM]) if FROM in own else above.source_lines
        item.stated = _stated(above.stated, *own) if own else above.stated
        for name in item.stated:
            value = getattr(above, name)
            if name in own and name in ("skills", "files"):
                value = _union(value, own[name], item.line)
            elif name in own:
                value = own[name]
            setattr(item, name, value)

    def _read_progress(self, item: PlanItem, node: Node, steps: list[Node]) -> None:
        label = node.label
        filed_as_done = node.parent in self.under_done_heading
        has_own_status = node.has_box or label.has_status
        marked_done = label.done or (label.ticked if has_own_status else node.parent in self.under_done_mark)
        if label.ticked is False:
            item.boxes = (node.line,)
        for box in self.draft.reading.boxes.get(node, ()):
            marked_done = marked_done or box.label.ticked or box.label.done
            # A group's box in a summary is never ticked, or tasks added to the group later would be read as done.
            if item.kind == "task" and box.has_box:
                self.draft.has_boxes = True
                if not box.label.ticked:
                    item.boxes += (box.line,)
        if item.kind != "task":
            if filed_as_done or (not self.outline.exact and sections.is_named(node, "done")):
                self.under_done_heading.add(node)
            if marked_done:
                self.under_done_mark.add(node)
                self._weigh_done_mark(node)
            return
        if node.parent in self.closed_by_heading:
            item.done = True
            item.boxes = ()
            self.draft.has_boxes |= node.has_box
            return
        item.done = bool(marked_done or filed_as_done)
        item.ticked = bool(label.ticked)
        if steps and not label.ticked:
            item.boxes += tuple(sorted(step.line for step in steps if not step.label.ticked))
            item.ticked = all(step.label.ticked for step in steps)
            item.done |= item.ticked
        if steps or node.has_box:
            self.draft.has_boxes = True

    def _weigh_done_mark(self, group: Node) -> None:
        """Decide whether a phase that is marked done, but has no ticked box, completes its tasks.

        Some authors track progress by phase and never tick a box. Either reading is a doubt.
        """
        if self.draft.reading.own_syntax or group.kind != "heading" or not group.label.is_labelled:
            return
        boxes = [box for box in descriptions.steps_of(group) if box in self.chosen]
        if any(box.label.ticked for box in boxes) or all("optional" in (box.label.tags or ()) for box in boxes):
            return
        phases = (node for node in group.parent.children if node.kind == "heading" and node.label.is_labelled)
        # A tick in front of every phase is only decoration.
        if not all(phase.label.text.startswith(TICKS) for phase in phases):
            self.closed_by_heading |= {group, *(node for node in ancestors(boxes) if node.start > group.start)}

    def _check(self, item: PlanItem, node: Node) -> None:
        label = node.label
        has_errors = label.errors and item.title not in self.loaded_titles
        if has_errors or not 0 < len(item.title) <= MAX_TITLE_CHARACTERS:
            self.draft.errors += (Note(node.line, problem) for problem in _problems(item, node))
        if label.warnings:
            self.draft.warnings += (Note(node.line, warning) for warning in label.warnings)


def _problems(item: PlanItem, node: Node) -> Iterator[str]:
    yield from node.label.errors
    if not item.title:
        yield f"this {node.kind} has no title; give it one or remove it"
    elif len(item.title) > MAX_TITLE_CHARACTERS:
        yield f"this title is over the limit of {MAX_TITLE_CHARACTERS:,} characters; move the rest to a paragraph below"


@lru_cache(maxsize=1024)
def _stated(inherited: frozenset[str], *own: str) -> frozenset[str]:
    """The names of the fields that an item or its ancestors set. Cached, since a set per item takes much memory."""
    return inherited | _SCOPED.intersection(own)


def _union(inherited: tuple[str, ...], own: list[str], line: int) -> tuple[str, ...]:
    names = tuple(dict.fromkeys((*inherited, *own)))
    if len(names) > MAX_NAMES:
        raise PlanError([Note(line, f"this item is over the limit of {MAX_NAMES:,} skills or files; split it")])
    return names
