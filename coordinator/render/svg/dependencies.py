"""Draws the dependency graph."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from markupsafe import Markup

from coordinator.render.durations import format_minutes
from coordinator.render.svg import markup
from coordinator.render.svg.folding import MAX_LINES, Folding
from coordinator.render.svg.layout import Frame, Layout, lay_out
from coordinator.render.svg.markup import Picture, tag
from coordinator.render.words import count, short, state_word
from datalayer import Task
from datalayer.model.states import STATES, state_of

# A folded group shows the first of these states that any of its tasks has.
STATE_PRECEDENCE = (
    "failed",
    "needs_human",
    "working",
    "pending_retry",
    "ready",
    "inbox",
    "scheduled",
    "blocked",
    "completed",
)

Link = Callable[[Task, bool], str | None]
"""Returns an item's URL, given the item and whether it is drawn open."""


def draw(
    tasks: Sequence[Task],
    critical: Sequence[str],
    *,
    opened: Collection[str] = (),
    folded: Collection[str] = (),
    link: Link = lambda task, is_open: None,
) -> Picture:
    """Draw the graph of `tasks`, which must be in file order."""
    if not tasks:
        return Picture("No tasks yet", "", 0, 0, Markup())
    critical = critical if len(critical) > 1 else ()  # A single task is not highlighted as a path.
    view = Folding(tasks, critical, opened, folded)
    parents = {task.id: view.parent(task) for task in view.shown}
    tree = tuple((id, parent if parent in view.boxes else None) for id, parent in parents.items())
    layout = lay_out(tree, tuple(view.lines)[:MAX_LINES])
    backdrops, labels, cards = [], [], []
    for task in view.shown:
        frame = layout.frames[task.id]
        is_open = task.id in view.boxes
        item = _item(task, view, frame, link(task, is_open))
        if is_open:
            backdrops.append(tag("rect", class_="box", rx=14, **frame._asdict()))
            labels.append(item)
        else:
            cards.append(item)
    layers = backdrops, _lines(view, layout), labels, cards
    states = {state_of(task) if task.claimable else _group_state(view.counts[task.id]) for task in view.shown}
    return Picture(
        tasks[0].title if view.top or len(tasks) == 1 else "All tasks",
        _caption(tasks, view, critical),
        layout.width,
        layout.height,
        markup.joined(tag("g", *layer) for layer in layers),
        frozenset(states | {"critical"} if critical else states),
        whole=not view.left_out,
    )


def _caption(tasks: Sequence[Task], view: Folding, critical: Sequence[str]) -> str:
    counts = view.counts[None]
    on_path = set(critical)
    parts = [f"{counts['completed']:,} of {count(counts.total(), 'task')} done"]
    if critical:
        path = [task for task in tasks if task.id in on_path]
        # Omit the duration once work on the path has started: the estimates would overstate what is left.
        length = "" if any(task.held for task in path) else f", {format_minutes(sum(task.minutes for task in path))}"
        parts.append(f"critical path of {count(len(path), 'task')}{length}")
    if left_out := view.left_out.total():
        parts.append(f"{count(left_out, 'item')} not drawn")
    if len(view.lines) > MAX_LINES:
        parts.append(f"{count(len(view.lines) - MAX_LINES, 'line')} not drawn")
    return " · ".join(parts)


def _lines(view: Folding, layout: Layout) -> Iterator[Markup]:
    def kind(line: tuple[str, str]) -> str:
        edges = view.lines[line]
        if view.critical_edges.intersection(edges):
            return "critical"
        return "plain" if any(map(view.holds, edges)) else "met"

    kinds = {line: kind(line) for line in layout.paths}
    for line in sorted(kinds, key=lambda line: ("met", "plain", "critical").index(kinds[line])):
        tip = {"marker_start" if line in layout.backward else "marker_end": f"url(#tip-{kinds[line]})"}
        yield tag(
            "path", class_=f"line {kinds[line]}", d=str(layout.paths[line]), data_from=line[0], data_to=line[1], **tip
        )


def _group_state(counts: Counter[str]) -> str:
    return next((state for state in STATE_PRECEDENCE if counts[state]), "dropped")


def _item(task: Task, view: Folding, frame: Frame, href: str | None) -> Markup:
    counts = view.counts[task.id]
    critical = task.id in view.critical
    state = state_of(task) if task.claimable else _group_state(counts)
    tally = ", ".join(f"{counts[state]:,} {word.lower()}" for state, word in STATES.items() if counts[state])
    said = tally or (state_word(task) if task.claimable else STATES[state]).lower()
    if critical:
        said += ", on the critical path"
    tooltip = f"{task.id} {task.title[:300]} ({said})"
    if task.id in view.boxes:
        kind = "label"
        inside = _label(task, counts, frame, view.left_out[task.id])
    else:
        kind = f"card {state} critical" if critical else f"card {state}"
        inside = _card(task, state, counts, frame)
    place = f"translate({frame.x} {frame.y})"
    return tag(
        "a" if href else "g",
        tag("title", tooltip),
        *inside,
        id=f"at-{task.id}",
        class_=kind,
        href=href,
        data_inside=" ".join(view.lineage(task.id)[1:]) or None,
        transform=place,
    )


def _label(group: Task, counts: Counter[str], frame: Frame, left_out: int) -> Iterator[Markup]:
    done = f"{counts['completed']:,}/{counts.total():,}"
    if left_out:
        done += f" · {left_out:,} not drawn"
    title = markup.shorten(group.title, frame.width - 52 - markup.text_width(done, 12), 14)
    yield tag("rect", class_="reach", width=frame.width, height=34)
    yield markup.icon("fold", 9, 12)
    yield tag("text", title, tag("tspan", done, class_="small", dx=8), x=29, y=24.5)


def _card(task: Task, state: str, counts: Counter[str], frame: Frame) -> Iterator[Markup]:
    width, height = frame.width, frame.height
    if not task.claimable:
        yield tag("rect", class_="beneath", x=5, y=4, width=width - 10, height=height, rx=9)
    yield tag("rect", class_="face", width=width, height=height, rx=9)
    yield tag("rect", class_="tint", width=width, height=height, rx=9)
    lines = list(markup.wrap(task.title, width - 36, 13))
    top, bottom = (20, 51) if len(lines) > 1 else (26.5, 44)
    yield markup.icon(state, 9, top - 12.5)
    for index, line in enumerate(lines):
        yield tag("text", line, class_="name" if task.claimable else "name group", x=31, y=top + 15 * index)
    if task.claimable:
        yield tag("text", markup.shorten(_subtitle(task, state), width - 34, 11), class_="small", x=31, y=bottom)
    else:
        done = f"{counts['completed']:,}/{counts.total():,}"
        yield markup.bar(counts, 31, bottom - 6, max(width - 46 - markup.text_width(done, 11), 20), 5)
        yield tag("text", done, class_="small end", x=width - 9, y=bottom)


def _subtitle(task: Task, state: str) -> str:
    who = task.assigned_agent
    if not who and task.assignee == "human" and not task.closed:
        who = "person"
    word = None if state in ("completed", "blocked") else state_word(task).lower()
    estimate = None if task.estimated_minutes is None or task.closed else format_minutes(task.minutes)
    return " · ".join(filter(None, (who or word, estimate, short(task.id))))
