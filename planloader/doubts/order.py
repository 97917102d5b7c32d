"""Where tasks wait, or do not, only because the file says nothing."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import attrgetter

from planloader.items.draft import Draft
from planloader.order.stated import StatedOrder
from planloader.plan import Note
from planloader.strategies.sections import is_named
from planloader.syntax.inline import excerpt

_MANY_TASKS = 5
_MOST_STORIES = 100


def about_assumed_order(draft: Draft, assumed: list[int]) -> Iterator[Note]:
    assumed = [index for index in assumed if not draft.items[index].done]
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
