"""What each agent did, and what the forecast has it do next."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from heapq import heappop, heappush
from itertools import accumulate
from itertools import count as numbers
from typing import NamedTuple

from markupsafe import Markup

from coordinator.render.durations import format_minutes
from coordinator.render.svg import markup
from coordinator.render.svg.axis import AXIS, NAMES, WIDTH, Axis, duration
from coordinator.render.svg.markup import Picture, tag
from coordinator.render.words import count
from coordinator.reports.history import MOST_ATTEMPTS, SHOWN_AS, History
from coordinator.scheduling.forecast import Forecast
from coordinator.scheduling.graph import TaskGraph
from datalayer import Task
from datalayer.model.states import STATES

MOST_ROWS = 72
FLEET_SIZES = (1, 2, 4, 8, 16)
THINNEST = 18
"""Narrower bars are drawn together as one."""
NAMED = 110
"""A narrower bar has no room for its name, so zooming in draws the axis longer."""
TROUBLE = ("failed", "needs_human")
PERSON = "a person"
WIDEST_NAMES = 160
MARK = 28
"""The width of a task that was marked done, which has a time but no length."""


class Bar(NamedTuple):
    start: float
    """In minutes from now."""
    end: float
    state: str
    task: Task
    is_mark: bool = False


class AgentRow(NamedTuple):
    name: str
    bars: list[Bar]


Link = Callable[[Task], str | None]
ClumpLink = Callable[[int, int, int], str | None]
"""Gives the address of bars that are drawn as one, from their row, the first one's place in it, and their number."""


def rows_of(history: History, agents: int, forecast: Forecast | None = None) -> list[AgentRow]:
    forecast = forecast or Forecast(TaskGraph([*history.tasks, *history.awaited]), history.now, history.pace)
    return _with_future(_past(history), _marked_done(history), forecast.schedule(agents), agents)


def draw(
    history: History,
    root: str | None,
    agents: int,
    link: Link = lambda task: None,
    clump_link: ClumpLink = lambda row, first, number: None,
    stretch: int = 1,
) -> Picture:
    """`stretch` makes the axis so many times as long."""
    now, tasks = history.now, history.tasks
    title = min(tasks, key=lambda task: task.depth).title if root and tasks else "Timeline"
    graph = TaskGraph([*tasks, *history.awaited])
    forecast = Forecast(graph, now, history.pace)
    critical = graph.critical_path()
    rows = rows_of(history, agents, forecast)
    minutes = forecast.minutes(agents)
    caption = f"{format_minutes(minutes)} left with {count(agents, 'agent')}" if minutes else "No work is left"
    if others := [task.title for task in history.awaited if not task.parent_id]:
        caption += f", with what it waits for in {', '.join(f'“{title:.40}”' for title in others[:3])}"
    enough = forecast.enough_agents() if minutes else None
    if enough:
        caption += f" · more than {enough} will not help"
    if len(rows) > MOST_ROWS:
        caption += f" · {count(len(rows) - MOST_ROWS, 'row')} not drawn"
    if len(history.attempts) >= MOST_ATTEMPTS:
        caption += f" · only the latest {MOST_ATTEMPTS:,} attempts"
    whole = len(rows) <= MOST_ROWS and len(history.attempts) < MOST_ATTEMPTS
    rows = rows[:MOST_ROWS]
    if not rows:
        return Picture(title, caption, 0, 0, Markup())
    worked = ((bar.start, min(bar.end, 0)) for row in rows for bar in row.bars if bar.state != "forecast")
    left = min(max(NAMES, *(markup.text_width(row.name, 14) + 22 for row in rows)), WIDEST_NAMES)
    axis = Axis(worked, minutes, left, WIDTH * stretch)
    pitch = 56 if len(rows) <= 12 else 30
    height = AXIS + pitch * len(rows)
    on_path = set(critical if len(critical) > 1 else ())
    drawn = (
        tag(
            "g",
            *_row(row, axis, pitch - 8, on_path, link, partial(clump_link, index)),
            transform=f"translate(0 {AXIS + index * pitch + 4})",
        )
        for index, row in enumerate(rows)
    )
    present = {kind for row in rows for bar in row.bars for kind in _kinds(bar, on_path)}
    body = [tag("g", *axis.draw(height)), tag("g", *drawn)]
    pinned = [tag("rect", class_="paper", x=-20, y=AXIS - 4, width=left + 16, height=height - AXIS + 10)]
    for index, row in enumerate(rows):
        name = _label(row.name, [row.name for row in rows], left - 20)
        y = AXIS + (index + 0.5) * pitch + 4.5
        pinned.append(tag("text", tag("title", row.name), name, class_="strong", x=0, y=y))
    if minutes:
        sizes = sorted({*FLEET_SIZES, agents})
        pinned.append(tag("g", *_fleets(forecast, sizes, agents), transform=f"translate(0 {height + 30})"))
        height += 58 + 24 * len(sizes)
    body.append(tag("g", *pinned, class_="pinned"))
    return Picture(title, caption, axis.right, height, markup.joined(body), frozenset(present), whole)


def _label(name: str, names: list[str], room: float) -> str:
    """A name that is too long keeps the part that tells it from the others."""
    short = markup.shorten(name, room, 14)
    alike = {other for other in names if markup.shorten(other, room, 14) == short} - {name}
    if not alike:
        return short
    shared = max(end for other in alike for end in range(len(name) + 1) if other.startswith(name[:end]))
    return markup.shorten(f"{name[:6]}…{name[max(shared - 4, 6) :]}", room, 14)


def _fleets(forecast: Forecast, sizes: list[int], chosen: int) -> Iterator[Markup]:
    """A bar chart of the time left for each size of fleet."""
    yield tag("text", "Time left, by the size of the fleet", class_="strong", x=0, y=12)
    longest = max(map(forecast.minutes, sizes))
    for index, size in enumerate(sizes):
        minutes = forecast.minutes(size)
        y = 28 + 24 * index
        kind = "strong" if size == chosen else "caption"
        width = max(210 * minutes / longest, 2)
        yield tag("text", count(size, "agent"), class_=kind, x=0, y=y + 12)
        shape = "share working" if size == chosen else "track"
        yield tag("rect", class_=shape, x=NAMES, y=y + 2, width=width, height=12, rx=3)
        yield tag("text", format_minutes(minutes), class_=kind, x=NAMES + width + 8, y=y + 12)


def _past(history: History) -> list[AgentRow]:
    """Rows of the attempts so far. An agent whose attempts overlap gets several rows.

    They overlap when agents share a name, or when a run's worker starts a task while its last change is being checked.
    """
    rows: defaultdict[str, list[list[Bar]]] = defaultdict(list)
    now = history.now
    tasks = {task.id: task for task in history.tasks}
    for attempt in history.attempts:
        start, end = (
            min((time - now).total_seconds() / 60, 0) for time in (attempt.started_at, attempt.ended_at or now)
        )
        own = rows[attempt.agent]
        free = next((bars for bars in own if bars[-1].end <= start and bars[-1].state != "working"), None)
        if free is None:
            free = []
            own.append(free)
        free.append(Bar(start, end, SHOWN_AS[attempt.outcome], tasks[attempt.task_id]))
    return [AgentRow(name, bars) for name in sorted(rows) for bars in rows[name]]


def _marked_done(history: History) -> list[Bar]:
    """What a person finished without claiming it, so that it has no attempt."""
    worked = {attempt.task_id for attempt in history.attempts if attempt.outcome == "completed"}
    since = history.attempts[0].started_at if len(history.attempts) >= MOST_ATTEMPTS else None
    marks = []
    for task in history.tasks:
        by_hand = task.claimable and task.id not in worked and (task.assignee == "human" or task.assigned_agent)
        if by_hand and task.status == "completed" and task.closed_at and (since is None or task.closed_at >= since):
            time = min((task.closed_at - history.now).total_seconds() / 60, 0)
            marks.append(Bar(time, time, "completed", task, is_mark=True))
    return sorted(marks, key=lambda bar: bar.end)


def _with_future(
    past: list[AgentRow], marks: list[Bar], schedule: Sequence[tuple[Task, float, float]], agents: int
) -> list[AgentRow]:
    """Add the forecast's bars. They go to agents that are working, then to those that worked last, then to new ones."""
    holders = {row.bars[-1].task.id: row for row in past if row.bars[-1].state == "working"}
    resting = sorted((row for row in past if row.bars[-1].state != "working"), key=lambda row: -row.bars[-1].end)
    first_rows = {row.name: row for row in reversed([*holders.values(), *resting])}
    resting.sort(key=lambda row: first_rows[row.name] is not row)  # Each agent's first row comes before any second.
    fleet = [*holders.values(), *resting][: max(agents, len(holders))]
    names = {row.name for row in past}
    numbered = (f"agent {number}" for number in numbers(1))
    new_names = (name for name in numbered if name not in names)
    hired: list[AgentRow] = []
    people = [AgentRow(PERSON, marks)] if marks else []
    free = list(range(len(holders), len(fleet)))
    busy: list[tuple[float, int]] = []
    seat = {id: index for index, id in enumerate(holders)}
    for task, start, end in schedule:
        while busy and busy[0][0] <= start + 1e-6:
            _, index = heappop(busy)
            heappush(free, index)
        if task.id in holders:
            bars = holders[task.id].bars
            bars[-1] = bars[-1]._replace(end=end)
            heappush(busy, (end, seat[task.id]))
        elif task.assignee == "human":
            row = next((row for row in people[:MOST_ROWS] if row.bars[-1].end <= start + 1e-6), None)
            if row is None:
                row = AgentRow(PERSON, [])
                people.append(row)
            row.bars.append(Bar(start, end, "forecast", task))
        else:
            if not free:
                free.append(len(fleet))
                hired.append(AgentRow(next(new_names), []))
                fleet.append(hired[-1])
            index = heappop(free)
            heappush(busy, (end, index))
            fleet[index].bars.append(Bar(start, end, "forecast", task))
    return past + hired + people


def _kinds(bar: Bar, critical: set[str]) -> list[str]:
    if bar.end > 0 and bar.task.id in critical:
        return [bar.state, "critical"]
    return [bar.state]


def _row(
    row: AgentRow, axis: Axis, height: float, critical: set[str], link: Link, more: Callable[[int, int], str | None]
) -> Iterator[Markup]:
    clumps = _clumps(row.bars, axis)
    starts = accumulate(map(len, clumps), initial=0)
    # Trouble and marks are drawn last, so that however brief they were, nothing covers their sign.
    for bars, first in sorted(zip(clumps, starts, strict=False), key=lambda it: _is_sign(it[0][0])):
        bar = bars[0]
        left = axis.x(bar.start)
        width = max(axis.x(bars[-1].end) - left - 2, 2)
        if bar.is_mark:
            left = max(left - MARK, axis.left)
            width = width + MARK - 2
        if len(bars) > 1:
            label = said = count(len(bars), "task")
            href = more(first, len(bars))
            kinds = [bar.state, "clump"]
        else:
            took = "marked so by hand" if bar.is_mark else duration(bar.end - bar.start)
            said = f"{bar.task.id} {bar.task.title[:300]} ({(STATES | markup.SAMPLES)[bar.state].lower()}, {took})"
            label = bar.task.title
            href = link(bar.task)
            kinds = _kinds(bar, critical)
            if width < NAMED and not bar.is_mark:
                kinds.append("cramped")
        inside = [tag("title", said), *_bar(bar.state, label, width, height)]
        urgent = [own for own in bars if "critical" in _kinds(own, critical)]
        if len(bars) > 1 and urgent:
            ticks = dict.fromkeys(
                f"M{axis.x(own.start) - left:.0f} {height - 4}H{axis.x(own.end) - left + 1:.0f}" for own in urgent
            )
            inside.append(tag("path", class_="line critical", d="".join(ticks)))
        place = f"translate({left + 1:.1f} 0)"
        yield tag("a" if href else "g", *inside, class_=f"span {' '.join(kinds)}", href=href, transform=place)


def _is_sign(bar: Bar) -> bool:
    return bar.is_mark or bar.state in TROUBLE


def _clumps(bars: list[Bar], axis: Axis) -> list[list[Bar]]:
    """Group neighbouring bars of one state that are too thin to draw apart."""
    clumps: list[list[Bar]] = []
    was_thin, right = False, 0.0
    for bar in bars:
        left = axis.x(bar.start)
        thin = axis.x(bar.end) - left < THINNEST
        widest_gap = MARK if bar.is_mark else THINNEST / 2
        if thin and was_thin and clumps[-1][0].state == bar.state and left - right < widest_gap:
            clumps[-1].append(bar)
        else:
            clumps.append([bar])
        was_thin = thin
        right = axis.x(bar.end)
    return clumps


def _bar(state: str, label: str, width: float, height: float) -> Iterator[Markup]:
    yield tag("rect", class_="face", width=width, height=height, rx=min(width / 4, 6))
    yield tag("rect", class_="tint", width=width, height=height, rx=min(width / 4, 6))
    left = 7.0
    if state in STATES and (width >= 20 or state in TROUBLE):
        yield markup.icon(state, min(6, width / 2 - 8), height / 2 - 8)
        left = 27
    room = width - left - 4
    if room >= 36:
        lines = list(markup.wrap(label, room, 12)) if height > 30 else [markup.shorten(label, room, 12)]
        for index, line in enumerate(lines):
            yield tag("text", line, class_="name", x=left, y=height / 2 + 11.5 - 7 * len(lines) + 14 * index)
