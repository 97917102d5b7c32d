"""Whether the tasks are the work, all of it, and each part of it once."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from planloader.doubts.places import Places
from planloader.doubts.wording import at_most
from planloader.items.draft import Draft
from planloader.limits import MAX_ITEMS_FOR_PROSE
from planloader.order.stated import ABOUT_ORDER
from planloader.plan import Doubt, Note
from planloader.strategies.reading import about
from planloader.strategies.sections import is_named, kinds_of, sorts_tasks, title_over
from planloader.strategies.survey import descendants, section_of
from planloader.syntax.fields import is_field
from planloader.syntax.inline import excerpt, name_of
from planloader.syntax.labels import Label, read_label
from planloader.syntax.outline import Node

_LONG_WORD = re.compile(r"\w{4,}")
_RECAP = re.compile(r"\b(?:next steps?|progress|status|overview|order|milestones|phases|roadmap)\b")
_MAY_BE_WORK = "is read as description, but may be work"
_NOTHING = ("none", "n/a", "nothing", "tbd", "(none)", "nothing yet", "none yet")
_LONGEST_NOTHING = 12
_MOST_NOTES = 5


def weak_evidence(draft: Draft) -> Iterator[Doubt]:
    reading = draft.reading
    if not reading.is_explicit:
        first = next(iter(draft.tasks.values()))
        yield about(first, f"is read as the first task, but nothing says that these {reading.carrier} are the work")


def left_out(places: Places) -> Iterator[Doubt]:
    """What stands where tasks do, or is numbered as they are, and is none. Boxes are accounted for elsewhere."""
    if not places.passed_over:
        return
    reading = places.draft.reading
    pattern = _Pattern(places)
    for section, nodes in places.passed_over.items():
        for node in nodes:
            if node.has_box or node in reading.survey.repeats.of:
                continue
            # Our own syntax promises that an empty heading is description, and warns of the lists that it skips.
            if reading.own_syntax and (reading.survey.has_markers or not node.label.is_labelled):
                continue
            if pattern.fits(node, is_outermost=node is section):
                yield places.doubt(node.start, _MAY_BE_WORK)


class _Pattern:
    """How the items of a plan are numbered, and where they stand."""

    def __init__(self, places: Places) -> None:
        draft = places.draft
        self.places = places
        self.survey = draft.reading.survey
        self.numbers = {(node.label.role, node.label.number) for node in draft.nodes}
        ids = {number for _, number in self.numbers}
        self.other_rows = {row.node for row in self.survey.rows if _is_new(row.label, ids)}
        self.lists = {(node.parent, node.lead) for node in draft.tasks.values() if node.kind == "item"}
        headings = [node for node in draft.nodes if node.kind == "heading"]
        self.numbered_in = {node.parent for node in headings if node.label.is_labelled}
        self.headings_in = {node.parent for node in headings}
        tasks = [node for node in draft.tasks.values() if node.kind == "heading"]
        self.first_task = {(node.parent, node.level): node.start for node in reversed(tasks)}

    def fits(self, node: Node, *, is_outermost: bool) -> bool:
        label = node.label
        has_new_number = label.number is not None and (label.role, label.number) not in self.numbers
        if node.kind != "row" and label.role == "task" and has_new_number:
            return "-" not in (label.number or "") or not self.places.references.mentioned(label.number or "", 0)
        if node in self.survey.hidden or node in self.survey.asides:
            return False
        if node.kind == "row":
            return node in self.other_rows
        if node.kind == "item":
            return (node.parent, node.lead) in self.lists and not _is_remark(self.places, node)
        if label.is_labelled:
            is_chapter = self.survey.has_chapters and not label.role and node.parent not in self.numbered_in
            return has_new_number and not is_chapter and node in self.survey.numbered
        kinds = kinds_of(label.title)
        if not (is_outermost and node.level > 1 and kinds <= {"work", "column", "backlog"}):
            return False
        if ABOUT_ORDER.search(label.title):
            return False
        has_list = any(child.kind == "item" and not child.has_box for child in node.children)
        if has_list and (kinds or node.parent in self.headings_in):
            return True
        return node.start > self.first_task.get((node.parent, node.level), node.start)


def _is_new(row: Label, ids: set[str | None]) -> bool:
    """A row without an id of its own may only list the ids of tasks, as in a table of coverage."""
    if row.number:
        return row.number not in ids
    return row.title.replace(",", " ").partition(" ")[0] not in ids


def _is_remark(places: Places, item: Node) -> bool:
    return is_field(item.text) or item.text.startswith(("_", "*")) or title_over(places.outline, item) is not None


def unread_titles(places: Places) -> Iterator[Doubt]:
    """Lines such as "**Task 4: Tidy up**", which markdown makes neither a heading nor a list item."""
    outline = places.outline
    if not outline.prose or places.draft.reading.survey.has_markers:
        return
    numbers = {node.label.number for node in outline.nodes}
    for span in outline.prose:
        if span.start not in outline.quoted and places.node_at(span.start).start != span.start:
            label = read_label(places.plain(span.start), heading=True)
            if label.role == "task" and label.number and label.number not in numbers:
                yield places.doubt(span.start, _MAY_BE_WORK)


def repeated(draft: Draft) -> Iterator[Doubt]:
    """Tasks that may only go over other tasks again."""
    if draft.reading.survey.has_markers:
        return
    yield from _numbered_twice(draft)
    if len(draft.items) > MAX_ITEMS_FOR_PROSE:
        return
    is_own = draft.reading.own_syntax
    tasks = list(draft.tasks.values())
    phases = {node for node in draft.nodes if node.kind == "heading" and node.label.is_labelled and node.level > 1}
    in_phases = phases | descendants(phases, draft.nodes)
    titles = Counter(name_of(node.label.title) for node in draft.nodes if node.level > 1 or node.kind != "heading")
    sections: dict[Node, list[Node]] = {}
    for task in tasks:
        if task.label.role in ("phase", "story") and task.kind == "item":
            yield about(task, "is read as one task, but may stand for work that is set out elsewhere")
        elif task not in in_phases and task.kind == "item" and not task.label.number:
            sections.setdefault(section_of(task), []).append(task)
    for section, inside in sections.items():
        if len(inside) == len(tasks):
            continue
        is_recap = is_named(section, "summary") or (_RECAP.search(name_of(section.label.title)) and section.level > 1)
        is_named_twice = 2 * sum(titles[name_of(task.label.title)] > 1 for task in inside) > len(inside)
        is_apart = bool(phases) and (not is_own or inside[0].has_box or _echoes(inside, in_phases))
        if is_apart or is_named_twice or (is_recap and not sorts_tasks(section) and _echoes(inside, set(draft.nodes))):
            yield about(inside[0], "is read as a task, but its list may only repeat or check the others")


def remarks(draft: Draft) -> Iterator[Doubt]:
    """Plain bullets that our own syntax takes for tasks, where a reader of the file might not."""
    survey = draft.reading.survey
    if not draft.reading.own_syntax or survey.has_markers:
        return
    plain = [node for node in draft.tasks.values() if node.label.ticked is None]
    boxed = {node.parent for node in draft.nodes if node.has_box}
    has_open_box = any(node.label.ticked is False for node in draft.nodes)
    for node in draft.tasks.values():
        if len(node.label.title) <= _LONGEST_NOTHING and node.label.title.casefold().rstrip(".") in _NOTHING:
            yield about(node, "is read as a task, but may say that there is none")
    for node in plain:
        if ":" in node.text and is_named(node, "notes", "criteria", "background", "introduction"):
            yield about(node, "is read as a task, but may be a remark")
        elif has_open_box and node.parent not in boxed and not sorts_tasks(node.parent):
            yield about(node, "is read as a task, but has no box as the others have")


def put_off(places: Places) -> Iterator[Doubt]:
    draft = places.draft
    if draft.reading.own_syntax:
        return
    for index, node in enumerate(draft.nodes):
        is_open_section = node.kind == "heading" and node.level > 1 and index in places.unfinished
        if is_open_section and index not in draft.tasks and is_named(node, "later", "ruled_out", "never_work"):
            yield about(node, "has tasks that are read as open, but they may not be meant for now")


def _echoes(tasks: list[Node], others: set[Node]) -> bool:
    """Whether most of these tasks share a word with the others."""
    known = {word for node in others.difference(tasks) for word in _LONG_WORD.findall(node.label.text.lower())}
    return 2 * sum(not known.isdisjoint(_LONG_WORD.findall(task.label.text.lower())) for task in tasks) > len(tasks)


def _numbered_twice(draft: Draft) -> Iterator[Doubt]:
    seen = set()
    groups = {(node.parent, node.label.title): node for node in draft.nodes if node.children and node.kind == "item"}
    for node in draft.nodes:
        label = node.label
        if groups and groups.get((node.parent, label.title), node) is not node:
            yield about(node, "has the title of another item in its list, and may be the same work")
        if label.number:
            is_an_id = label.role == "task" and not label.word
            key = None if is_an_id else node.parent, label.role, label.number
            if key in seen:
                yield about(node, "has the number of an earlier item, and may be the same work")
            seen.add(key)
    headings = [node for node in draft.tasks.values() if node.kind == "heading" and node.label.role == "task"]
    for before, after in pairwise(headings):
        first, second = before.label.number or "", after.label.number or ""
        if first.isdecimal() and second.isdecimal() and int(second) not in (1, int(first) + 1) and first != second:
            yield about(after, "breaks the numbering, so a task may be missed or be only a sample")


def unclear_fences(places: Places) -> Iterator[Doubt]:
    """A fence inside one of the same length ends it early, and what follows is then read as part of the plan."""
    outline = places.outline
    lines = outline.lines
    starts = [node.start for node in places.draft.nodes] if outline.fences else []
    for fence, following in pairwise(outline.fences):
        opening, reopening = lines[fence.start].strip(), lines[following.start].strip()
        mark = lines[fence[-1]].strip()
        if reopening != mark:
            continue
        last = lines[fence[-1] - 1].strip()
        has_inner_opening = any(lines[line].lstrip().startswith(mark) for line in fence[1:-1])
        may_go_on = opening.removeprefix(mark).strip() in ("markdown", "md") or not last or last.endswith(":")
        has_item_between = bisect_left(starts, fence.stop) < bisect_left(starts, following.start)
        # Authors leave a blank line after a block, and none after its opening.
        runs_on = bool(lines[fence.stop].strip() and lines[following.start - 1].strip()) and opening == mark
        if has_item_between and (has_inner_opening or may_go_on or runs_on):
            yield Doubt(fence.stop, "", "this fence may open a block inside a sample, whose text is read as tasks")


def skipped_lists(places: Places) -> list[Note]:
    """In our own syntax a list item is a task, so one that is not deserves a warning, unless it is plainly a remark."""
    draft = places.draft
    if not draft.reading.own_syntax or not places.passed_over:
        return []
    notes = []
    has_only_boxes = all(node.has_box for node in draft.nodes if node.kind == "item")
    for section, nodes in places.passed_over.items():
        items = [node for node in nodes if node.kind == "item" and (node.has_box or node.parent.kind != "item")]
        if not items:
            continue
        name = draft.reading.survey.hidden.get(items[0])
        if name and not kinds_of(name).isdisjoint(("never_work", "ruled_out")):
            continue
        if name and has_only_boxes and not any(item.has_box for item in items):
            continue
        count = "1 list item" if len(items) == 1 else f"{len(items)} list items"
        title = name or section.label.title
        place = f' under "{excerpt(title)}"' if title else ""
        advice = "to make one a task, give it a marker such as [id: name]"
        notes.append(Note(items[0].line, f"skipped {count}{place}; {advice}"))
    return at_most(_MOST_NOTES, notes, "skipped {} more lists, on {}")
