"""The file that a plan is derived from: its lines, its version, and the tasks that the reader finds in it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from datalayer import Invalid, NotFound
from planloader import Plan, PlanError, PlanItem, parse_plan
from planloader.syntax.boxes import with_box
from planloader.syntax.outline import read_outline
from planloader.syntax.text import decode

MOST_BYTES = 500_000  # More than this fits in no model's context.
_ID = re.compile(r"[^\W_]++(?:[._-][^\W_]++)*+")


def read(path: Path, name: str) -> bytes:
    """Read an ordinary file. A pipe or a device is refused, since it may never end."""
    try:
        if not path.is_file():
            raise NotFound(f"cannot read {name}: there is no such file. Check the path")
        with path.open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise NotFound(f"cannot read {name}: {error.strerror}. Check the path") from None


def text_of(content: bytes | str, name: str) -> str:
    if len(content) > MOST_BYTES:
        raise Invalid(f"{name} is over the limit of {MOST_BYTES // 1000} KB. Split it")
    try:
        return decode(content)
    except PlanError:
        raise Invalid(f"{name} is not UTF-8 text. Save it as UTF-8") from None


def version_of(text: str) -> str:
    """A hash that ignores ticks and trailing spaces. It changes if a line moves, since plans cite line numbers."""
    return sha256("\n".join(map(_unticked, text.rstrip().split("\n"))).encode()).hexdigest()[:12]


def _unticked(line: str) -> str:
    return re.sub(r"\[[xX]\]", "[ ]", with_box(line, ticked=False)).rstrip()


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _id_of(task: PlanItem) -> str | None:
    """Such as T003 or "Task 2". A bare number is only a place in a list."""
    return task.key or (task.number if any(map(str.isalpha, task.number or "")) else None)


class Original:
    def __init__(self, content: bytes | str, name: str) -> None:
        self.name = name
        self.text = text_of(content, name)
        self.lines = self.text.removesuffix("\n").split("\n")
        self.version = version_of(self.text)

    def numbers(self, ranges: Iterable[Sequence[int]]) -> set[int]:
        """The lines in these ranges that exist and are not blank."""
        spans = (range(max(first, 1), min(last, len(self.lines)) + 1) for first, last in ranges)
        return {line for span in spans for line in span if self.lines[line - 1].strip()}

    def wording(self, numbers: Iterable[int]) -> set[str]:
        """What these lines say, wherever they stand and whether or not they are ticked."""
        return {_unticked(self.lines[line - 1]).strip() for line in numbers}

    def span(self, task: PlanItem) -> set[int]:
        last = task.last_line
        if self.reading and self.reading.strategy == "todos":  # The reader knows only where an entry of YAML begins.
            indent = _indent(self.lines[task.line - 1])
            while last < len(self.lines) and _indent(self.lines[last]) > indent:
                last += 1
        return self.numbers([(task.line, last)])

    @cached_property
    def boxes(self) -> dict[int, bool]:
        """Whether each box is ticked, by its line."""
        return {node.line: bool(node.label.ticked) for node in read_outline(self.text).nodes if node.has_box}

    @cached_property
    def reading(self) -> Plan | None:
        """The file read as a plan, or None if it is not one, as with prose."""
        try:
            return parse_plan(self.text)
        except PlanError:
            return None

    @cached_property
    def items(self) -> list[PlanItem]:
        """The items that the derived plan must cover. If the file does not load, these are its innermost boxes."""
        if self.reading:
            return self.reading.items
        boxes = (node for node in read_outline(self.text).nodes if node.has_box and node.label.title)
        return [
            PlanItem(title=box.label.title, line=box.line, last_line=box.end, done=bool(box.label.ticked))
            for box in boxes
            if not any(child.has_box for child in box.children)
        ]

    @cached_property
    def tasks(self) -> dict[int, PlanItem]:
        """The items that are tasks, by their indexes in `items`."""
        return {index: item for index, item in enumerate(self.items) if item.kind == "task"}

    @cached_property
    def ticks(self) -> dict[int, bool]:
        """The tasks whose state is literal, with whether each is ticked.

        A task with no box has no entry. Nor has one with an open box that the reader takes as done for another reason.
        """
        found = {}
        for index, task in self.tasks.items():
            boxes = {self.boxes[line] for line in self.span(task) if line in self.boxes}
            if self.boxes.get(task.line) or task.ticked:
                found[index] = True
            elif not task.done and (False in boxes or task.boxes):
                found[index] = False
        return found

    @cached_property
    def literal(self) -> set[int]:
        """The tasks that are no guess: all if the reader is sure of them, and otherwise those with a box or an id."""
        if self.reading and not self.reading.task_doubts:
            return set(self.tasks)
        return {index for index, task in self.tasks.items() if task.line in self.boxes or _id_of(task)}

    @cached_property
    def with_literal_order(self) -> list[PlanItem]:
        """The items, with only the dependencies that a marker gives, or a line that names an id and is not in doubt."""
        doubted = {note.line for note in self.reading.order_doubts} if self.reading else set()
        edges = (edge for item in self.items for edge in item.after if edge.stated and isinstance(edge.target, int))
        lines = {it.line for it in edges if self._names(it.line, self.items[int(it.target)], doubted)}
        return [replace(item, after=[edge for edge in item.after if edge.line in lines]) for item in self.items]

    def _names(self, line: int, target: PlanItem, doubted: set[int]) -> bool:
        text = "".join(self.lines[line - 1 : line]).casefold()
        ids = {label.casefold().split()[-1] for label in (target.key, target.number) if label}
        return "[after" in text or (line not in doubted and not ids.isdisjoint(_ID.findall(text)))

    def tasks_on(self, numbers: Iterable[int]) -> set[int]:
        return {self._task_at[line] for line in numbers if line in self._task_at}

    @cached_property
    def _task_at(self) -> dict[int, int]:
        return {line: index for index, task in self.tasks.items() for line in self.span(task)}
