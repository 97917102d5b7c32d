"""Accounts for every box in the file. One that is no task, step, criterion or sample is a doubt."""

import re
from collections.abc import Iterator

from planloader.doubts.places import Places
from planloader.items.descriptions import steps_of
from planloader.plan import Doubt
from planloader.strategies.reading import about
from planloader.strategies.sections import kinds_of, title_over
from planloader.strategies.survey import is_criterion
from planloader.syntax.blocks import BULLET
from planloader.syntax.inline import undecorate, without_code
from planloader.syntax.outline import Node

# Wider than what is read as a box, and anywhere in a line. `list[x]` and links are none.
_LIKE_A_BOX = re.compile(
    r"(?<![\w\]])\\?[\[【［] ?[ xX~/✓✔✅✗✘❌-]\ufe0f? ?\\?[\]】］](?![(\[])|[☐☒⬜◻□🔲]|<input[^<>]{0,80}checkbox"
    rf"|^\s*+(?:{BULLET}\s++)?[*_]*+(?:\[(?:[^\]\dP]?|[xX]++)\]|\([ xX]\))[*_]*+\s"
)
_BOX_AS_CODE = re.compile(r"`\[[ xX]\]` ")
_PARTS = ("【", "［", "☐", "☒", "⬜", "◻", "□", "🔲", "checkbox", "( )", "(x)")
_UNCLEAR_BOX = re.compile(r"\[[>!?-]\]")
_NOT_READ = "has a box that is not read"
_FORMAT = re.compile(r"\b(?:format|legend)\b", re.I)


def unexplained(places: Places) -> Iterator[Doubt]:
    draft = places.draft
    lines = places.outline.lines
    stand_ins = {box.start for boxes in draft.reading.boxes.values() for box in boxes}
    has_done_task = any(item.done for item in draft.items)
    # If criteria are all that the author tracks, they may be the work.
    has_tracked_work = draft.has_boxes or draft.reading.survey.has_markers or not draft.reading.own_syntax
    for line in _lines_to_look_at(places):
        if line in stand_ins or line in places.criteria:
            continue
        text = lines[line]
        boxes = _LIKE_A_BOX.findall(without_code(undecorate(text)))
        if not (boxes or "]`" in text):
            continue
        node = places.node_at(line)
        holder = places.holder(line)
        if not boxes:
            if places.is_title(line, holder) and _BOX_AS_CODE.match(node.label.title):
                yield places.doubt(line, _NOT_READ)
            continue
        is_read = node.start == line and node.has_box and len(boxes) == 1
        if is_read and (holder in draft.tasks or places.is_title(line, holder)):
            continue
        if has_tracked_work and _is_no_work(places, node):
            if node.label.ticked and not has_done_task:
                yield places.doubt(line, "is ticked, but no task is read as done")
        elif is_read:
            yield places.doubt(line, "has a box but is read as description, so nobody will do it")
        elif _is_unread(places, line, node, holder):
            yield places.doubt(line, _NOT_READ)


def _lines_to_look_at(places: Places) -> list[int]:
    """Most brackets are an item's own box or markers, and have left its title."""
    outline = places.outline
    found = {line for line, text in enumerate(outline.lines) if "[" in text}
    if found:
        found -= {node.start for node in places.draft.nodes if "[" not in node.label.title and node.kind != "row"}
    return sorted(found.union(places.lines_with(_PARTS)) - outline.quoted - outline.unfilled)


def _is_unread(places: Places, line: int, node: Node, holder: int | None) -> bool:
    if places.is_title(line, holder):  # A heading's closing box is read, and is then no longer in its title.
        return bool(_LIKE_A_BOX.search(without_code(node.label.title)))
    return holder in places.draft.tasks or not _FORMAT.search(places.outline.lines[line])


def contradictions(places: Places) -> Iterator[Doubt]:
    """Boxes that say one thing where the reading says another."""
    draft = places.draft
    for index, (item, node) in enumerate(zip(draft.items, draft.nodes, strict=True)):
        if item.kind != "task":
            marks = (node, *draft.reading.boxes.get(node, ()))
            is_marked = any(mark.label.ticked or mark.label.done for mark in marks)
            if is_marked and _has_needed_work(places, index):
                yield about(node, "is marked done, but has tasks that are read as open")
        elif not item.done:
            if node.text[1:2] in ">!?-" and _UNCLEAR_BOX.match(node.text):
                yield about(node, "is read as open, but its box may mean that it is dropped or put off")
        elif node.label.ticked is False:
            yield about(node, "is read as done, but its box is not ticked")
        elif not all(step.label.ticked or "optional" in (step.label.tags or ()) for step in steps_of(node)):
            yield about(node, "is read as done, but has a box under it that is not ticked")
        elif not item.ticked and any(not mark.has_box for mark in draft.reading.boxes.get(node, ())):
            yield about(node, "is read as done by a mark in a summary, which may only promise it")


def steps_apart(places: Places) -> Iterator[Doubt]:
    """Boxes that markdown puts in a task, although a rule or a checkpoint sets them apart from it."""
    lines = places.outline.lines
    for task in places.draft.tasks.values():
        if task.kind != "heading" or not task.children:
            continue
        rules = (line for line in range(task.body, task.end) if lines[line].strip() == "---")
        end = next((line for line in rules if line not in places.outline.literal), task.end)
        for step in steps_of(task):
            if step.start > end or (step.parent is not task and "checkpoint" in step.parent.label.title.casefold()):
                yield about(step, "is read as a step of the task above, but may be work of its own")


def _has_needed_work(places: Places, group: int) -> bool:
    items = places.draft.items
    for index in range(group + 1, len(items)):
        item = items[index]
        if item.line > items[group].last_line:
            break
        if item.kind == "task" and not (item.done or item.optional):
            return True
    return False


def _is_no_work(places: Places, node: Node) -> bool:
    """Whether the file says outright that this is a criterion, a legend or out of scope."""
    if node.has_box and is_criterion(node):
        return True
    while node.kind != "root":
        title = title_over(places.outline, node)
        if title and not kinds_of(title).isdisjoint(("never_work", "ruled_out")):
            return True
        if title and title.casefold().startswith("definition of done"):
            return True
        node = node.parent
    return False
