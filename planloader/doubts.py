"""Where a reading rests on a guess that the author should check, and what it passed over."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from planloader.items.draft import CALLED_DONE, Draft
from planloader.limits import MAX_ITEMS_FOR_PROSE
from planloader.order.references import References
from planloader.order.stated import StatedOrder
from planloader.plan import Note
from planloader.strategies.reading import Evidence, about
from planloader.strategies.sections import is_named, kinds_of
from planloader.strategies.survey import is_criterion
from planloader.syntax.inline import excerpt
from planloader.syntax.outline import Node

_ALL_DONE = re.compile(
    r"\W*+All (?:\w++ ){0,2}(?:tasks|steps|phases) (?:are |have been )?(?:complete|done|implemented)"
)
_DONE_MARK = re.compile(r"[✅✓✔]|\b(?:DONE|COMPLETED?)\b")
_ONLY_DONE = re.compile(r"\W*+(?:status\W++)?(?:done|completed?|implemented|shipped)\b(?![ *]++[a-z`]|\W*+:)", re.I)
_LONGEST_LINE = 300
_MANY_TASKS = 5
_MOST_NOTES = 5
_MOST_STORIES = 100
_MOST_DOUBTS = 8


def fewest(doubts: list[Note]) -> list[Note]:
    """The first few doubts in line order, and one note that counts the rest."""
    return _at_most(_MOST_DOUBTS, sorted(set(doubts)), "{} more doubts, on lines {}")


def about_tasks(draft: Draft) -> Iterator[Note]:
    """The strategy's own doubts, weak evidence, and what looks like work but is in no task."""
    reading = draft.reading
    yield from reading.doubts
    if reading.own_syntax:
        return
    if reading.evidence < Evidence.STEPS:
        first = next(iter(draft.tasks.values()))
        yield Note(first.line, f"the tasks are read from {reading.carrier}, but nothing says that these are the work")
    yield from _claims_to_be_done(draft)
    numbers = {node.label.number for node in draft.nodes}
    rows = {row.node for row in reading.survey.rows if row.label.number not in numbers}
    lists = {node.parent for node in draft.tasks.values() if node.kind == "heading" and node.label.is_labelled}
    for section, nodes in _passed_over(draft).items():
        if work := [node for node in nodes if _looks_like_work(draft, node, rows, lists)]:
            what = "box" if work[0].has_box else work[0].kind.replace("item", "list item")
            place = f' under "{excerpt(section.label.title)}"' if section.label.title and section not in work else ""
            count = f"this {what}{place} is" if len(work) == 1 else f"this {what} and {len(work) - 1:,} more{place} are"
            yield Note(work[0].line, f"{count} read as description, but may be work")


def _claims_to_be_done(draft: Draft) -> Iterator[Note]:
    """Doubts about open tasks that the prose calls done. Prose never completes a task, but the work may be redone."""
    outline = draft.outline
    if not any(item.done for item in draft.items):
        prose = (line for span in outline.prose for line in span if line not in outline.literal)
        yield from islice((Note(line + 1, CALLED_DONE) for line in prose if _ALL_DONE.match(outline.lines[line])), 1)
    if len(draft.items) > MAX_ITEMS_FOR_PROSE:
        return
    references = References(draft, {})
    marks = (text for line, text in enumerate(outline.lines) if _DONE_MARK.search(text) and line not in outline.literal)
    named = {index for text in marks for index in references.mentioned(text[:_LONGEST_LINE], 0)}
    claimed = []
    for index, node in draft.tasks.items():
        # A task with a box or a status goes by that, whatever the prose says.
        if not (draft.items[index].done or node.has_box or node.label.has_status):
            says_so = any(_ONLY_DONE.match(text) for _, text in draft.reading.survey.opening(node))
            if says_so or index in named or _DONE_MARK.search(node.label.title):
                claimed.append(node)
    if claimed:
        yield about(claimed, "is read as open, but the file may say that it is done")


def _looks_like_work(draft: Draft, node: Node, rows: set[Node], lists: set[Node]) -> bool:
    """Whether a node that was not read as a task resembles one.

    `rows` are the unused rows of task tables, and `lists` are the sections whose numbered subheadings are tasks.
    """
    survey = draft.reading.survey
    is_named_work = draft.reading.evidence is Evidence.NAMED
    if node in survey.hidden or node in survey.repeats.of:
        return False
    if node.has_box:
        return bool(node.label.title) and not is_criterion(node)
    if node in survey.asides:
        return False
    if node.kind == "heading":
        if not (node.label.is_labelled or kinds_of(node.label.title)) and node.parent.level > 1:
            return node.parent in lists
        is_chapter = survey.has_chapters or is_named_work or node.parent.label.is_labelled
        return node.label.is_labelled and node in survey.numbered and bool(node.label.role or not is_chapter)
    return node in rows or (bool(node.ordinal) and not is_named_work and node.parent in survey.work_sections)


def about_assumed_order(draft: Draft, assumed: list[int]) -> Iterator[Note]:
    if assumed:
        count = "this task waits" if len(assumed) == 1 else f"this task and {len(assumed) - 1:,} more wait"
        yield Note(draft.items[assumed[0]].line, f"{count} for the one before, only because no order is given")


def about_free_tasks(draft: Draft, stated: StatedOrder) -> Iterator[Note]:
    """Tasks that may run together although the file does not say so, or although they change the same file."""
    if _is_written_for_us(draft):
        return
    items = draft.items
    awaited = {edge.target for item in items for edge in item.after}
    # Tasks are compared within the nearest group that waits for something, or that something waits for.
    scopes: dict[int | None, int | None] = {None: None}
    tasks = defaultdict(list)
    exempt = set(stated.any_order)
    for index, item in enumerate(items):
        if item.kind == "task":
            tasks[item.parent].append(index)
            continue
        scopes[index] = index if item.after or index in awaited else scopes[item.parent]
        if item.parent in exempt or is_named(draft.nodes[index], "done"):
            exempt.add(index)
    said = stated.placed.union(stated.together)
    sizes: Counter[int | None] = Counter()
    starts: dict[int | None, list[int]] = defaultdict(list)
    for parent in tasks.keys() - exempt:
        sizes[scopes[parent]] += len(tasks[parent])
        unordered = [index for index in tasks[parent] if not (items[index].after or index in said)]
        starts[scopes[parent]] += [index for index in unordered if not draft.nodes[index].label.parallel]
    free = {scope: indexes for scope, indexes in starts.items() if len(indexes) > 1}
    if sum(sizes[scope] for scope in free) >= _MANY_TASKS:
        count = sum(map(len, free.values()))
        first = min(map(min, free.values()))
        yield Note(items[first].line, f"{count:,} tasks may run beside others, only because no order is given")
    yield from _stories_that_meet(draft)


def _is_written_for_us(draft: Draft) -> bool:
    """Whether the author uses our markers enough to know that an item without `after` waits for nothing."""
    if not (draft.reading.own_syntax and draft.reading.survey.has_markers):
        return False
    markers = [node.label.markers for node in draft.nodes if node.label.markers]
    is_plain = len(draft.outline.prose) <= 1
    return draft.outline.exact or is_plain or 2 * len(markers) >= len(draft.nodes) or any("after" in m for m in markers)


def _stories_that_meet(draft: Draft) -> Iterator[Note]:
    """Doubts about user stories that may run in parallel, as plan templates assume, but that change the same file."""
    items = draft.items
    stories = [index for index, node in enumerate(draft.nodes) if node.label.story and node.parent.label.story is None]
    earlier: dict[int, set[int | str]] = {}
    last_to_change: dict[str, int] = {}
    for story in stories[:_MOST_STORIES]:
        targets = [edge.target for edge in items[story].after if isinstance(edge.target, int)]
        earlier[story] = {story, *targets, *(other for target in targets for other in earlier.get(target, ()))}
        inside = items[story : bisect_right(items, draft.nodes[story].end, key=attrgetter("line"))]
        for path in [path for item in inside for path in item.files]:
            other = last_to_change.get(path, story)
            last_to_change[path] = story
            if other not in earlier[story] and items[other].parent == items[story].parent:
                earlier[story].add(other)
                message = f'"{excerpt(items[story].title)}" may run beside "{excerpt(items[other].title)}"'
                yield Note(items[story].line, f"{message}, but both change {excerpt(path)}")


def skipped_lists(draft: Draft) -> list[Note]:
    """In our own syntax a list item is a task, so one that is not deserves a warning, unless it is plainly a remark."""
    if not draft.reading.own_syntax:
        return []
    notes = []
    has_only_boxes = all(node.has_box for node in draft.nodes if node.kind == "item")
    for section, nodes in _passed_over(draft).items():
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
    return _at_most(_MOST_NOTES, notes, "skipped {} more lists, on lines {}")


def _passed_over(draft: Draft) -> dict[Node, list[Node]]:
    """The nodes that are neither items nor inside a task, by the outermost such heading, or else by their group."""
    if len(draft.nodes) == len(draft.outline.nodes):
        return {}
    chosen = set(draft.nodes)
    in_task = {*draft.tasks.values(), *draft.row_sections.values()}
    sections: dict[Node, Node] = {}
    found = defaultdict(list)
    for node in draft.outline.nodes:
        if node.parent in in_task:
            in_task.add(node)
        elif node not in chosen and node not in in_task:
            sections[node] = sections.get(node.parent, node if node.kind == "heading" else node.parent)
            found[sections[node]].append(node)
    return found


def _at_most(most: int, notes: list[Note], summary: str) -> list[Note]:
    if len(notes) <= most:
        return notes
    rest = sorted(note.line for note in notes[most - 1 :])
    return [*notes[: most - 1], Note(rest[0], summary.format(len(rest), excerpt(", ".join(map(str, rest)))))]
