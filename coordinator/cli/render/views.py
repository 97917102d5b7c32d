"""How tasks, trees and forecasts look in the terminal."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from coordinator.cli.render.layout import Span, bar, heading, paint, row, width, wrap
from coordinator.cli.session import located, printable, say
from coordinator.render.durations import format_minutes
from coordinator.render.words import count, short
from datalayer import Task
from datalayer.model.hierarchy import without_twins
from datalayer.model.records import DEFAULT_MINUTES, PRIORITIES

if TYPE_CHECKING:
    from coordinator import TaskGraph
    from coordinator.scheduling.forecast import Forecast
    from datalayer.registries.runs import StoredRun

LOOKS = {
    "pending": ("·", "dim"),
    "blocked": ("○", "dim"),
    "ready": ("●", "cyan"),
    "claimed": ("▶", "blue"),
    "in_progress": ("▶", "blue"),
    "pending_retry": ("↻", "yellow"),
    "needs_human": ("?", "yellow"),
    "failed": ("✗", "red"),
    "completed": ("✓", "green"),
    "dropped": ("-", "dim"),
}
FLEET_SIZES = (1, 2, 4, 8)
MOST_LISTED = 12
MOST_TREE_ROWS = 400
MOST_WARNINGS = 200
NO_IDS: Mapping[str, str] = {}


def task_rows(tasks: Sequence[Task]) -> Iterator[str]:
    priorities = [PRIORITIES[task.rank.priority] if task.claimable else task.item_type for task in tasks]
    widths = [
        max(map(len, column), default=0) for column in ([t.id for t in tasks], [t.status for t in tasks], priorities)
    ]
    for task, priority in zip(tasks, priorities, strict=True):
        holder = f" ({task.assigned_agent})" if task.held else ""
        yield row(
            (task.id.ljust(widths[0]), "dim"),
            (task.status.ljust(widths[1]), LOOKS[task.status][1]),
            (priority.ljust(widths[2]), ""),
            last=task.title + holder,
        )


def tags(task: Task, dependencies: str | None = None) -> list[str]:
    said = [f"after {dependencies or ', '.join(map(short, task.dependencies))}"] if task.dependencies else []
    if not task.claimable:
        return [*said, "optional"] if task.optional else said
    facts = []
    if task.estimated_minutes is not None:
        facts.append(format_minutes(task.estimated_minutes))
    if task.priority != "medium":
        facts.append(task.priority)
    if task.required_skills:
        facts.append(f"skills {', '.join(task.required_skills)}")
    if task.lane != "default":
        facts.append(f"lane {task.lane}")
    if task.tests:
        facts.append("writes tests first" if task.tests == "first" else "may change tests")
    if task.model:
        facts.append(f"model {task.model}")
    if task.assignee == "human":
        facts.append("for a person")
    if task.optional:
        facts.append("optional")
    if task.held:
        facts.append(f"held by {task.assigned_agent}")
    return facts + said


def own_id(task: Task, own_ids: Mapping[str, str]) -> Span:
    return f"{own_ids[task.id]}: " if task.id in own_ids else "", "cyan"


def tree_lines(
    tasks: Sequence[Task], dependencies: Mapping[str, str] | None = None, own_ids: Mapping[str, str] = NO_IDS
) -> Iterator[str]:
    """`tasks` are in file order. `dependencies` gives, by task id, text to show in place of that task's own list."""
    last_child = {task.parent_id: task.id for task in tasks}
    rails: dict[str | None, str] = {}
    for task in tasks:
        if task.parent_id in rails:
            is_last = last_child[task.parent_id] == task.id
            branch = rails[task.parent_id] + ("└ " if is_last else "├ ")
            rails[task.id] = rails[task.parent_id] + ("  " if is_last else "│ ")
        else:
            branch = rails[task.id] = ""
        mark, colour = LOOKS[task.status]
        lead: tuple[Span, ...] = (
            (branch, "dim"),
            (f"{mark} " if task.claimable or task.closed else "", colour),
        )
        said = "; ".join(tags(task, (dependencies or {}).get(task.id)))
        yield from wrap(
            (f"{task.id} " if task.title else task.id, "dim"),
            own_id(task, own_ids),
            (task.title, "" if task.claimable else "bold"),
            (f"  [{said}]" if said else "", "dim"),
            lead=lead,
            hang=rails[task.id] + ("│   " if task.id in last_child else "    "),
        )


def outline(
    tasks: Sequence[Task],
    dependencies: Callable[[list[Task]], Mapping[str, str]] | None = None,
    own_ids: Mapping[str, str] = NO_IDS,
) -> Iterator[str]:
    """A tree of bounded length, with its legend: as many whole levels as fit, and the beginning of the next."""
    kept = {task.id for task in sorted(tasks, key=lambda task: task.depth)[:MOST_TREE_ROWS]}
    shown = [task for task in tasks if task.id in kept]
    yield from tree_lines(_title_once(shown), dependencies(shown) if dependencies else None, own_ids)
    if len(shown) < len(tasks):
        yield paint(f"and {len(tasks) - len(shown):,} more, which --json lists", "dim")
    yield ""
    yield from legend(tasks)


def _title_once(tasks: list[Task]) -> list[Task]:
    """A plan is often named after its first epic. If that is all there is to it, one line stands for both."""
    if len(tasks) < 2 or len(without_twins(tasks[:2])) == 2:
        return tasks
    plan, epic, *rest = tasks
    if tags(epic) or any(task.parent_id == plan.id for task in rest):
        return [replace(plan, title=""), epic, *rest]
    return [plan, *(replace(task, parent_id=plan.id) if task.parent_id == epic.id else task for task in rest)]


def warn(file: str, warnings: Sequence[tuple[int, str]]) -> None:
    for line, message in warnings[:MOST_WARNINGS]:
        say(located(file, line, f"warning: {message}"))
    if len(warnings) > MOST_WARNINGS:
        say(f"and {len(warnings) - MOST_WARNINGS:,} more warnings, which --json lists")


def run_links(run: "StoredRun") -> Iterator[str]:
    """They are not wrapped, so that they can be copied."""
    if run.pull_request:
        yield printable(f"  Pull request: {run.pull_request}")
    if run.about.log and os.path.exists(run.about.log):
        yield printable(f"  Log: {os.path.relpath(run.about.log)}")


def legend(tasks: Sequence[Task]) -> Iterator[str]:
    return tally(Counter(task.status for task in tasks if task.claimable))


def tally(counts: Counter[str]) -> Iterator[str]:
    """The number of tasks in each status, wrapped to the terminal between entries."""
    line: list[str] = []
    used = 0
    for status, (mark, colour) in LOOKS.items():
        if counts[status]:
            words = f" {counts[status]:,} {status}"
            if used + len(mark + words) > width():
                yield "   ".join(line)
                line, used = [], 0
            line.append(paint(mark, colour) + words)
            used += len(mark + words) + 3
    yield "   ".join(line)


def short_list(tasks: Sequence[Task], own_ids: Mapping[str, str] = NO_IDS, *, minutes: bool = False) -> Iterator[str]:
    shown = tasks if len(tasks) <= MOST_LISTED + 1 else tasks[:MOST_LISTED]
    widest = max((len(task.id) for task in shown), default=0)
    for task in shown:
        time = f"{format_minutes(task.minutes):>5}  " if minutes else ""
        yield from wrap(own_id(task, own_ids), task.title, lead=((f"  {task.id.ljust(widest)}  {time}", "dim"),))
    if len(shown) < len(tasks):
        yield paint(f"  and {len(tasks) - len(shown):,} more", "dim")


def checks(tasks: Sequence[Task]) -> Iterator[str]:
    """Each command is shown whole and unwrapped, since the user is about to let it run."""
    checked = [task for task in tasks if task.check and not task.closed]
    if not checked:
        return
    yield from heading("Checks", "a run will execute these commands")
    shown = checked[:MOST_TREE_ROWS]
    widest = max(len(task.id) for task in shown)
    for task in shown:
        command = printable(str(task.check)).replace("\n", "\n" + " " * (widest + 4))
        yield f"  {paint(task.id.ljust(widest), 'dim')}  {command}"
    if len(shown) < len(checked):
        yield paint(f"  and {len(checked) - len(shown):,} more, which --json lists", "dim")


def critical_path(graph: "TaskGraph", by_id: Mapping[str, Task], own_ids: Mapping[str, str] = NO_IDS) -> Iterator[str]:
    if path := [by_id[id] for id in graph.critical_path()]:
        yield from heading("Critical path", f"{format_minutes(graph.critical_minutes())}, {count(len(path), 'task')}")
        yield from short_list(path, own_ids, minutes=True)


def forecast_lines(forecast: "Forecast", agents: int | None, tasks: Sequence[Task]) -> Iterator[str]:
    leaves = [task for task in tasks if task.claimable and not task.closed]
    if not leaves:
        return
    yield from heading("Forecast")
    slowest = forecast.minutes(1) or 1
    for size in sorted({*FLEET_SIZES, agents or 1}):
        minutes = forecast.minutes(size)
        fleet = f"{size:>3} {'agent ' if size == 1 else 'agents'}"
        yield f"{fleet}  {format_minutes(minutes):>9}  {bar(min(minutes / slowest, 1), 20, 'cyan')}"
    if enough := forecast.enough_agents():
        least = format_minutes(forecast.minutes(enough))
        end = f"More than {count(enough, 'agent')} will not help: {least} is the least."
    else:
        end = "More than 64 agents would still help."
    if unestimated := sum(1 for task in leaves if task.estimated_minutes is None):
        end += f" A task with no estimate counts as {DEFAULT_MINUTES}m ({unestimated:,} of {len(leaves):,})."
    yield from wrap((end, "dim"), lead=(("  ", ""),))
