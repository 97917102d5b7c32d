"""Turn the carriers and their ancestors into plan items, and all other text into their descriptions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from textwrap import dedent
from typing import Any, Literal

from . import sections
from .boxes import with_box
from .carriers import Carrier
from .fields import Field, apply_field, paths_in, read_fields
from .inline import excerpt
from .limits import MAX_DESCRIPTION_BYTES, MAX_ITEMS, MAX_LEVELS, MAX_TITLE_CHARACTERS
from .markers import ends_in_marker
from .outline import Node, Outline
from .plan import Note, PlanError, PlanItem
from .text import size_in_bytes

_MANUAL = re.compile(
    r"(?:\w++ [-–—] |\w++: )?(?:user |perform |final )?manual(?:ly)? (?:verif|test|qa\b|check|smoke|validat)",
    re.I,
)
_RULE_OR_BLANK = re.compile(r"\s*+(?:-{3,}+\s*+)?")
_NOTHING: dict[str, Any] = {}
_DEFAULTS = PlanItem(title="", line=0)


@dataclass(slots=True)
class Draft:
    """A plan whose items have no dependencies yet."""

    outline: Outline
    carrier: Carrier
    items: list[PlanItem] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    """The node behind each item."""
    depends: list[tuple[int, Field]] = field(default_factory=list)
    """The Dependencies fields, by item."""
    description: str = ""
    has_boxes: bool = False
    errors: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)


def draft_items(outline: Outline, carrier: Carrier) -> Draft:
    return _Drafter(outline, carrier).run()


class _Drafter:
    def __init__(self, outline: Outline, carrier: Carrier) -> None:
        self.outline = outline
        self.draft = Draft(outline, carrier, warnings=outline.warnings)
        self.chosen = set(carrier.nodes)
        self.groups: set[Node] = set()
        for node in carrier.nodes:
            while (node := node.parent) not in self.groups:
                self.groups.add(node)
        self.chosen |= self.groups
        self.under_done_heading: set[Node] = set()
        self.under_done_mark: set[Node] = set()
        self.repeats: dict[Node, Node] = {}
        if carrier.rows:
            self._adopt_rows()

    def _adopt_rows(self) -> None:
        """Give each row its label, and the section that repeats its id to say more about it."""
        by_number = {
            node.label.number: node
            for node in self.outline.nodes
            if node.kind == "heading" and node not in self.chosen and node.label.role in (None, "task")
        }
        for node, row in self.draft.carrier.rows.items():
            node.label = row.label
            self.outline.omitted.update((row.table.start, row.table.start + 1))
            if row.label.number and (section := by_number.pop(row.label.number, None)):
                self.repeats[node] = section

    def run(self) -> Draft:
        draft = self.draft
        draft.nodes = [node for node in self.outline.nodes if node in self.chosen]
        if len(draft.nodes) > MAX_ITEMS:
            line = draft.nodes[MAX_ITEMS].line
            raise PlanError([Note(line, f"the plan is over the limit of {MAX_ITEMS:,} items; split it")])
        draft.description = self._description(self.outline.root, self._own_lines(self.outline.root), [])
        places: dict[Node, tuple[int | None, int]] = {self.outline.root: (None, 0)}
        for index, node in enumerate(draft.nodes):
            parent, depth = places[node.parent]
            if depth == MAX_LEVELS:
                message = f"this item is nested deeper than the limit of {MAX_LEVELS} levels"
                raise PlanError([*draft.errors, Note(node.line, message)])
            if node in self.groups:
                places[node] = index, depth + 1
            draft.items.append(self._item(index, node, parent))
        return draft

    def _item(self, index: int, node: Node, parent: int | None) -> PlanItem:
        label = node.label
        item = PlanItem(title=label.title, line=node.line, kind=self._kind(node), parent=parent)
        inner = self._inner_nodes(node) if node.children or node in self.repeats else []
        steps = [step for step in inner if step.label.ticked is not None] if item.kind == "task" else []
        lines = self._own_lines(node) if node.end > node.body else []
        if node in self.repeats:
            lines = self._own_lines(self.repeats[node])
        if lines or node.kind == "row":
            item.description = self._description(node, lines, steps)
            self._read_body(index, node, item, lines, inner)
        if not self.outline.exact:
            self._read_title(node, item)
        item.number = f"{label.word} {label.number}" if label.word and label.number else label.number
        self._inherit(item, node, _DEFAULTS if parent is None else self.draft.items[parent])
        self._read_progress(item, node, steps)
        self._check(item, node)
        return item

    def _kind(self, node: Node) -> Literal["epic", "group", "task"]:
        declared: Literal["epic", "group"] | None = (node.label.markers or _NOTHING).get("kind")
        if declared or node not in self.groups:
            return declared or "task"
        return "epic" if node.kind == "heading" and node.level == 1 else "group"

    def _inner_nodes(self, node: Node) -> list[Node]:
        """The nodes that are part of this one's description."""
        inner = [child for child in self.repeats.get(node, node).children if child not in self.chosen]
        for found in inner:
            inner += found.children
        return inner

    def _own_lines(self, node: Node) -> list[int]:
        lines: list[int] = []
        position = node.body
        for child in node.children:
            if child in self.chosen:
                lines += range(position, child.start)
                position = child.end
        lines += range(position, node.end)
        text, omitted = self.outline.lines, self.outline.omitted
        lines = [line for line in lines if line not in omitted]
        filled = (place for place, line in enumerate(lines) if not _RULE_OR_BLANK.fullmatch(text[line]))
        first = next(filled, len(lines))
        while len(lines) > first and _RULE_OR_BLANK.fullmatch(text[lines[-1]]):
            lines.pop()
        return lines[first:]

    def _description(self, node: Node, lines: list[int], steps: list[Node]) -> str:
        # Ticking a task's steps must not change what it says.
        boxed = {step.start for step in steps}
        source = self.outline.lines
        text = dedent(
            "\n".join(
                with_box(source[line], ticked=False) if line in boxed else source[line] for line in lines
            )
        )
        if self.outline.exact and all(source[line].lstrip().startswith(">") for line in lines):
            text = "\n".join(source[line].lstrip()[1:].removeprefix(" ") for line in lines)
        if row := self.draft.carrier.rows.get(node):
            text = f"{row.description}\n\n{text}".strip()
        if size_in_bytes(text) > MAX_DESCRIPTION_BYTES:
            message = f"this description is over the limit of {MAX_DESCRIPTION_BYTES >> 20} MB"
            self.draft.errors.append(Note(node.line, message))
        return text

    def _read_body(self, index: int, node: Node, item: PlanItem, lines: list[int], inner: list[Node]) -> None:
        source, literal = self.outline.lines, self.outline.literal
        prose = [(line + 1, source[line]) for line in lines if line not in literal]
        self._read_stray_markers(node, prose, inner)
        if self.outline.exact or (item.kind == "epic" and not node.label.is_labelled):
            return
        files: list[str] = []
        row = self.draft.carrier.rows.get(node)
        for found in [*read_fields(prose), *(row.fields if row else ())]:
            if found.name == "after":
                self.draft.depends.append((index, found))
            elif found.name == "files":
                files += paths_in(found.value)
            elif item.kind == "task" or found.name in ("priority", "skills"):
                apply_field(node.label, found, beads=self.draft.carrier.kind == "fields")
        if files and item.kind == "task":
            node.label.tag("files", files)

    def _read_stray_markers(self, node: Node, prose: list[tuple[int, str]], inner: list[Node]) -> None:
        """Markers in a description have no effect, and neither has a plain bullet among marked ones."""
        for line, text in prose:
            if ends_in_marker(text.rstrip()) and not text.lstrip().startswith(">"):
                message = "these markers are in a description and have no effect; put them after a title"
                self.draft.warnings.append(Note(line, message))
        if node.kind == "item" and any(
            child.label.ticked is None and child in self.chosen for child in node.children
        ):
            plain = next(
                (child for child in inner if child.parent is node and child.label.ticked is None), None
            )
            if plain and not self.outline.exact:
                message = (
                    "this bullet is description, unlike those beside it; give it a box to make it a task"
                )
                self.draft.warnings.append(Note(plain.line, message))

    def _read_title(self, node: Node, item: PlanItem) -> None:
        label = node.label
        if item.kind != "task":
            if priority := sections.priority_of(label.title):
                label.tag("priority", priority)
            return
        if "anual" in label.title.lower() and _MANUAL.match(label.title):
            label.tag("assignee", "human")
        is_plain_bullet = node.kind == "item" and label.ticked is None
        if "." in label.title and not is_plain_bullet and "files" not in (label.tags or _NOTHING):
            label.tag("files", list(paths_in(label.title)))

    def _inherit(self, item: PlanItem, node: Node, above: PlanItem) -> None:
        label = node.label
        own = label.markers or _NOTHING
        if label.tags:
            own = label.tags | own
        item.key = own.get("id")
        item.skills = _union(above.skills, own["skills"]) if "skills" in own else above.skills
        item.files = _union(above.files, own["files"]) if "files" in own else above.files
        item.priority = own.get("priority", above.priority)
        item.estimate = own.get("estimate", above.estimate)
        item.assignee = own.get("assignee", above.assignee)
        item.lane = own.get("lane", above.lane)
        item.optional = own.get("optional", above.optional)

    def _read_progress(self, item: PlanItem, node: Node, steps: list[Node]) -> None:
        label = node.label
        filed_as_done = node.parent in self.under_done_heading
        marked_done = (
            label.done or label.ticked or (label.ticked is None and node.parent in self.under_done_mark)
        )
        if label.ticked is False:
            item.boxes = (node.line,)
        if item.kind != "task":
            if filed_as_done or (not self.outline.exact and sections.is_done(label.title)):
                self.under_done_heading.add(node)
            if marked_done:
                self.under_done_mark.add(node)
            return
        item.done = bool(marked_done or filed_as_done)
        if steps and not label.ticked:
            item.boxes += tuple(sorted(step.line for step in steps if not step.label.ticked))
            item.done |= all(step.label.ticked for step in steps)
        if steps or label.ticked is not None:
            self.draft.has_boxes = True

    def _check(self, item: PlanItem, node: Node) -> None:
        label = node.label
        if label.errors or not 0 < len(item.title) <= MAX_TITLE_CHARACTERS:
            self.draft.errors += (Note(node.line, problem) for problem in _problems(item, node))
        if label.warnings:
            self.draft.warnings += (Note(node.line, warning) for warning in label.warnings)


def _problems(item: PlanItem, node: Node) -> Iterator[str]:
    yield from node.label.errors
    if not item.title:
        yield f"this {node.kind} has no title"
    elif len(item.title) > MAX_TITLE_CHARACTERS:
        yield f'the title "{excerpt(item.title)}" is over the limit of {MAX_TITLE_CHARACTERS:,} characters'


def _union(inherited: tuple[str, ...], own: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*inherited, *own)))
