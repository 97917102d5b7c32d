"""Commands that show a plan's status: `tree`, `status`, `why`, `graph` and `forecast`."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from math import ceil
from typing import Annotated, Any, Literal

from typer import Argument, Option

from coordinator.cli.options import Id, Plan
from coordinator.cli.render import views
from coordinator.cli.render.layout import bar, fit, heading, paint, width, wrap
from coordinator.cli.render.views import run_links
from coordinator.cli.session import EMPTY, Session, printable
from coordinator.render import diagrams
from coordinator.render.durations import format_clock, format_minutes
from coordinator.render.json import attempt_json, forecast_json, live_run_json, run_json
from coordinator.render.runs import how_it_stands, went_wrong
from coordinator.render.words import count, ending
from coordinator.reports.progress import Progress, Stuck
from coordinator.scheduling.forecast import DEFAULT_AGENTS, Forecast
from datalayer import Task
from datalayer.model.hierarchy import in_file_order, without_dropped
from datalayer.model.records import Attempt
from datalayer.registries.runs import StoredRun

Root = Annotated[str | None, Argument(metavar="[ID]", help="Only this plan or group.")]
MAX_SECTIONS = 60


def _items(session: Session, root: str | None, *, dropped: bool = False) -> list[Task]:
    tasks = in_file_order(session.open().list(plan=root))
    if dropped:
        return tasks
    kept = without_dropped(tasks)
    if root and not kept:  # An item that was asked for by name is shown even if it was dropped.
        return tasks[:1]
    return kept


def tree(
    session: Session,
    id: Root = None,
    plan: Plan = None,
    dropped: Annotated[bool, Option("--all", help="Also what was dropped.")] = False,
) -> None:
    """Show plans as trees, with each task's status.

    \b
    Example:
      jetpack tree 1.2
    """
    tasks = _items(session, id or plan, dropped=dropped)
    session.answer(tasks, lambda: [*views.tree_lines(tasks), "", *views.legend(tasks)] if tasks else [])
    if not tasks:
        session.say_none(EMPTY)


def status(session: Session, id: Root = None, plan: Plan = None) -> None:
    """Show progress, who holds what, and what is stuck.

    \b
    Example:
      jetpack status
    """
    jetpack = session.open()
    progress = jetpack.progress(id or plan)
    under_way = jetpack.under_way()
    attempts = {task.id: under_way[task.id] for task in progress.held if task.id in under_way}

    def stuck(found: list[Stuck]) -> list[dict[str, Any]]:
        return [{"task": task, "reason": reason, "holdsBack": held} for task, reason, held in found]

    runs = jetpack.live_runs()
    last = jetpack.last_run(id or plan)
    data = {
        "runs": list(map(live_run_json, runs)),
        "lastRun": run_json(last) if last else None,
        "counts": progress.counts,
        "sections": [{"item": item, "counts": counts} for item, counts in progress.sections],
        "held": progress.held,
        "attempts": [
            {"id": id, **attempt_json(it), "phaseSince": it.phase_at, "activity": it.activity}
            for id, it in attempts.items()
        ],
        "needsPerson": stuck(progress.needs_person),
        "needsAgent": stuck(progress.needs_agent),
    }
    session.answer(
        data, lambda: [*_status_lines(progress, attempts), *_run_lines(runs, last)] if progress.counts else []
    )
    if not progress.counts:
        session.say_none(EMPTY)


def _status_lines(progress: Progress, attempts: dict[str, Attempt]) -> Iterator[str]:
    sections = [(f"{'  ' * item.depth}{item.id}", item.title, counts) for item, counts in progress.sections]
    for label, title, counts in sections[:MAX_SECTIONS]:
        yield _progress_row(f"{label} {title}", counts)
    if progress.loose:
        yield _progress_row("Loose tasks", progress.loose)
    if len(sections) > MAX_SECTIONS:
        yield paint(f"and {len(sections) - MAX_SECTIONS:,} more; name one with: jetpack status ID", "dim")
    yield ""
    yield from views.tally(progress.counts)
    if progress.held:
        yield from heading("Working")
    for task in progress.held:
        left = ceil(((task.lease_until or progress.now) - progress.now).total_seconds() / 60)
        attempt = attempts.get(task.id)
        stage = _stage(attempt, progress.now)
        aside = f"  [{task.assigned_agent}; {stage}lease ends in {format_minutes(left)}]"
        yield from wrap(task.title, (aside, "blue"), lead=((f"  {task.id}  ", "dim"),))
        if attempt and attempt.activity:
            yield paint(fit(f"{' ' * len(task.id)}    {attempt.activity}", width()).rstrip(), "dim")
    yield from _needs_person(progress.needs_person)
    if for_run := [one.task for one in progress.needs_agent if one.task.pending_change]:
        yield from heading("For a run to land or revert", "if none is under way: jetpack run")
        yield from views.short_list(for_run)
    if for_agent := [one for one in progress.needs_agent if not one.task.pending_change]:
        yield from heading("No known agent can take these", "start one, or: jetpack agent add")
    for reason, number in Counter(one.reason for one in for_agent).most_common(views.MOST_LISTED):
        first = next(one.task.id for one in for_agent if one.reason == reason)
        example = f"  [{first}, …]" if number > 1 else f"  [{first}]"
        yield from wrap(f"{count(number, 'task')} {reason}", (example, "dim"), lead=(("  ", ""),))


def _run_lines(runs: list[StoredRun], last: StoredRun | None) -> Iterator[str]:
    indent = (("  ", ""),)
    for run in runs:
        facts = f"{count(run.workers, 'worker')}, since {format_clock(run.started_at)}"
        yield from heading(f"A run on {run.host}", f"{facts}; end it with: jetpack stop")
        for notice in run.notices:
            yield from wrap((notice, "yellow"), lead=indent)
        yield from run_links(run)
    if last and last.ending and not runs:
        yield from heading("No run is under way")
        yield from wrap((how_it_stands(last), "yellow" if went_wrong(last) else ""), lead=indent)
        yield from run_links(last)


def _stage(attempt: Attempt | None, now: datetime) -> str:
    def age(since: datetime) -> str:
        seconds = max(int((now - since).total_seconds()), 0)
        return f"{seconds}s" if seconds < 120 else format_minutes(seconds // 60)

    if not (attempt and attempt.phase and attempt.phase_at):
        return ""
    return f"stage {attempt.phase} for {age(attempt.phase_at)}, {age(attempt.started_at)} in all; "


def _progress_row(label: str, counts: Counter[str]) -> str:
    total = counts.total() - counts["dropped"]
    done = f"{counts['completed']:,}/{total:,}"
    return f"{fit(label, min(width(), 90) - 32)}  {bar(counts['completed'] / (total or 1), 14, 'green')}  {done}"


def _needs_person(found: list[Stuck]) -> Iterator[str]:
    if found:
        parked = any(stuck.task.status != "ready" and not stuck.task.pending_change for stuck in found)
        yield from heading("Needs you", "answer, or try again, with: jetpack retry ID -r TEXT" if parked else "")
    for task, reason, holds_back in sorted(found, key=lambda one: -one.holds_back)[: views.MOST_LISTED]:
        aside = f"  [{reason}; holds back {holds_back:,}]" if holds_back else f"  [{reason}]"
        yield from wrap(task.title, (aside, "yellow"), lead=((f"  {task.id}  ", "dim"),))
        note = f"When it is done: jetpack done {task.id} -r RESULT" if task.status == "ready" else task.note
        if note:
            indent = ((" " * (len(task.id) + 4), ""),)
            yield from wrap(ending(note, 400), lead=indent)
            if task.pending_change:
                yield from wrap(f"See it with: jetpack diff {task.id}. Then approve or reject it.", lead=indent)
    if len(found) > views.MOST_LISTED:
        yield paint(f"  and {len(found) - views.MOST_LISTED:,} more", "dim")


def why(session: Session, id: Id) -> None:
    """Explain what a task waits for, and its rank.

    \b
    Example:
      jetpack why 1.2.1
    """
    task, waits_for, reasons = session.open().why(id)

    def lines() -> Iterator[str]:
        yield from wrap(
            (task.title, "bold"),
            (f"  [{task.status}]", views.LOOKS[task.status][1]),
            lead=((f"{task.id}  ", "dim"),),
        )
        for reason in reasons:
            yield from wrap(reason[:2000], lead=(("  - ", "dim"),))

    session.answer({"task": task, "waitsFor": waits_for, "reasons": reasons}, lines)


def graph(
    session: Session,
    id: Root = None,
    plan: Plan = None,
    format: Annotated[Literal["mermaid", "dot", "svg"], Option("--format", help="The format to print.")] = "mermaid",
) -> None:
    """Print the dependency graph.

    The critical path is drawn thick.

    \b
    Examples:
      jetpack graph --format svg > plan.svg
      jetpack graph 1.2 --format dot | dot -Tpdf > api.pdf
    """
    from coordinator import TaskGraph

    tasks = _items(session, id or plan)
    critical = TaskGraph(tasks).critical_path()
    if format == "svg":
        from coordinator.render.svg import dependencies, markup

        diagram = markup.document(dependencies.draw(tasks, critical))
    else:
        diagram = printable("\n".join(getattr(diagrams, format)(tasks, critical)))
    edges = [{"from": needs, "to": item} for needs, item in diagrams.edges(tasks)]
    data = {"format": format, "diagram": diagram, "tasks": tasks, "edges": edges, "criticalPath": critical}
    session.answer(data, lambda: [diagram])


def forecast(
    session: Session,
    id: Root = None,
    plan: Plan = None,
    agents: Annotated[
        int, Option("--agents", metavar="N", min=1, help="How many agents the forecast assumes.")
    ] = DEFAULT_AGENTS,
    format: Annotated[Literal["text", "svg"], Option("--format", help="With svg, draw a timeline.")] = "text",
) -> None:
    """Forecast how long the open tasks will take.

    \b
    Examples:
      jetpack forecast --agents 6
      jetpack forecast --format svg > timeline.svg
    """
    from coordinator import TaskGraph

    jetpack = session.open()
    tasks = jetpack.list(plan=id or plan)
    awaited = jetpack.awaited_elsewhere(tasks)
    tasks += awaited
    analysis = TaskGraph(tasks)
    expected = Forecast(analysis, jetpack.data.now(), jetpack.pace())
    data = forecast_json(expected, agents)
    if format == "svg":
        from coordinator.render.svg import markup, timeline

        diagram = markup.document(timeline.draw(jetpack.history(id or plan), id or plan, agents))
        data["diagram"] = diagram
        return session.answer(data, lambda: [diagram])

    def lines() -> Iterator[str]:
        yield f"{format_minutes(expected.minutes(agents))} of work is left for {count(agents, 'agent')}."
        if awaited:
            yield f"That includes what it waits for in {', '.join(it.id for it in awaited if not it.parent_id)}."
        yield from views.critical_path(analysis, {task.id: task for task in tasks})
        yield from views.forecast_lines(expected, agents, tasks)

    return session.answer(data, lines)
