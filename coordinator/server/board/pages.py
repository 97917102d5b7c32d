"""What the board shows."""

from collections.abc import Callable

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from coordinator import TaskGraph
from coordinator.render.svg import dependencies, markup, timeline
from coordinator.reports.history import SHOWN_AS
from coordinator.scheduling.forecast import MOST_AGENTS
from coordinator.server.board import fleet, forms, logs, review, runs, sessions
from coordinator.server.board.render import task_page
from coordinator.server.board.visit import Visit
from datalayer import Invalid, NotFound, Task
from datalayer.memory import without_collection
from datalayer.model import validation
from datalayer.model.hierarchy import in_file_order, without_dropped, without_twins
from datalayer.model.pages import Filter
from datalayer.model.states import STATES
from datalayer.model.transitions import CLOSED

IN_A_LIST, IN_A_COLUMN = 100, 25
MOST_EVENTS = 200
MOST_STRETCH = 32
LISTS = {
    "plans": "Plans",
    "loose": "Loose tasks",
    "inside": "Inside",
    "needed-by": "Waiting for",
    "needs-you": "Needs you",
    "critical": "Critical path",
    "unserved": "No agent can take these",
}
COLUMNS = {
    "Waiting": ("blocked", "scheduled", "pending_retry"),
    "Ready": ("ready",),
    "Working": ("working",),
    "Parked": ("needs_human", "failed", "inbox"),
    "Done": ("completed",),
    "Dropped": ("dropped",),
}


def first(visit: Visit) -> Response:
    jetpack = visit.jetpack
    seen = jetpack.overview(visit.counts, visit.summary.agents, visit.unfolded)
    return visit.page(
        "overview.html",
        seen=seen,
        runs=runs.shown(visit),
        ahead=jetpack.ahead_of(task for task, _ in seen.held),
        standings=[standing for standing in jetpack.standings(None) if standing.state == "open"],
    )


@without_collection()
def graph(visit: Visit) -> Response:
    # A page that was opened with no plan asks for the one that it has `shown`, though another may be first by now.
    plan = visit.get("plan") or visit.get("shown") or next((plan.id for plan in visit.summary.plans), "all")
    tasks = without_dropped(in_file_order(visit.jetpack.data.tasks.list(plan=None if plan == "all" else plan)))
    opened, folded = (set(visit.given.get(name, "").split(",")) - {""} for name in ("open", "fold"))
    critical = TaskGraph(tasks).critical_path()
    if visit.get("format") == "svg":
        return _download(dependencies.draw(tasks, critical, opened=opened, folded=folded), "graph")

    def link(task: Task, is_open: bool) -> str:
        if task.claimable:
            return task_page(task.id)
        if is_open:
            to_open = opened - {task.id}
            to_fold = folded | {task.id}
        else:
            to_open = opened | {task.id}
            to_fold = folded - {task.id}
        return visit.link(plan=plan, shown=None, open=",".join(sorted(to_open)), fold=",".join(sorted(to_fold)))

    picture = dependencies.draw(tasks, critical, opened=opened, folded=folded, link=link)
    return visit.page("graph.html", picture=picture, plan=plan)


@without_collection()
def schedule(visit: Visit) -> Response:
    plan = visit.plan
    agents = _agents(visit)
    history = visit.jetpack.history(plan)
    if visit.get("format") == "svg":
        return _download(timeline.draw(history, plan, agents), "timeline")

    def clump_link(row: int, first: int, number: int) -> str:
        return visit.link("/board/timeline/bars", agents=agents, row=str(row), first=first, bars=number, stretch=None)

    stretch = min(visit.number("stretch") or 1, MOST_STRETCH)
    picture = timeline.draw(history, plan, agents, lambda task: task_page(task.id), clump_link, stretch)
    return visit.page(
        "timeline.html", picture=picture, plan=plan, agents=agents, most_agents=MOST_AGENTS, pace=history.pace
    )


@without_collection()
def clump(visit: Visit) -> Response:
    """List the tasks whose bars are so small that the timeline draws them as one."""
    rows = timeline.rows_of(visit.jetpack.history(visit.plan), _agents(visit))
    index = visit.number("row")
    if index >= len(rows):
        return _listed(visit, "On the timeline of nobody", [])
    start = visit.number("first")
    bars = rows[index].bars[start : start + visit.number("bars")]
    return _listed(visit, f"On the timeline of {rows[index].name}", [bar.task.id for bar in bars])


def _agents(visit: Visit) -> int:
    asked = visit.get("agents") or str(min(visit.summary.agents, MOST_AGENTS))
    if asked not in map(str, range(1, MOST_AGENTS + 1)):
        raise Invalid(f"the number of agents must be from 1 to {MOST_AGENTS}, not {asked!r:.20}")
    return int(asked)


def whole_list(visit: Visit) -> Response:
    """All of a list that another page cuts short."""
    name = validation.choice(visit.get("of") or "plans", "list", tuple(LISTS))
    ids = visit.jetpack.whole_list(visit.counts, name, visit.get("id"))
    about = visit.jetpack.data.tasks.get(visit.given["id"]) if visit.get("id") and name != "unserved" else None
    return _listed(visit, LISTS[name], ids, about)


def _listed(visit: Visit, heading: str, ids: list[str], about: Task | None = None) -> Response:
    start = min(visit.number("from"), max(len(ids) - 1, 0))
    rows = visit.jetpack.branches(visit.counts, list(dict.fromkeys(ids[start : start + IN_A_LIST])))
    paging = {"start": start, "step": IN_A_LIST, "total": len(ids)}
    return visit.page("list.html", heading=heading, about=about, rows=rows, **paging)


def _download(picture: markup.Picture, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.svg"'}
    return Response(markup.document(picture), media_type="image/svg+xml", headers=headers)


def queue(visit: Visit) -> Response:
    chosen = visit.get("state")
    in_columns = visit.get("view") == "columns"
    # A search looks in what is closed too, since results are searched.
    default = [state for state in STATES if in_columns or visit.get("q") or state not in CLOSED]
    states = [validation.choice(chosen, "state", STATES)] if chosen else default

    def matching(states: list[str]) -> Filter:
        return Filter(
            states,
            visit.plan,
            visit.get("q"),
            visit.get("assignee"),
            lane=visit.get("lane"),
            leaves_only=bool(in_columns or chosen or not visit.get("q")),  # A group has no status of its own.
            labels=True,
            latest_first=set(states) <= set(CLOSED),
        )

    def page(states: list[str], after: str | None, most: int) -> tuple[list[Task], str | None]:
        tasks, cursor = visit.jetpack.page(matching(states), after, most)
        return without_twins(tasks), cursor

    if not in_columns:
        tasks, after = page(states, visit.get("after"), IN_A_LIST)
        return visit.page("queue.html", columns=None, tasks=tasks, after=after)
    filtered = any(map(visit.get, ("q", "plan", "state", "assignee", "lane")))
    columns = []
    for name, own in COLUMNS.items():
        if wanted := [state for state in own if state in states]:
            tasks, more = page(wanted, None, IN_A_COLUMN)
            total = len(tasks)
            if more and filtered:
                total = visit.jetpack.count_matching(matching(wanted))
            elif more:
                total = sum(visit.summary.counts[state] for state in own)
            if tasks or chosen or name != "Dropped":
                columns.append((name, wanted, total, tasks, more))
    return visit.page("queue.html", columns=columns)


def item(visit: Visit) -> Response:
    jetpack = visit.jetpack
    around = jetpack.details(visit.counts, visit.id, visit.unfolded)
    task, waits_for, reasons = around.why
    events = [event for event in reversed(jetpack.data.events.list(task.id)) if event.kind != "renewed"]
    most = len(events) if visit.get("history") else MOST_EVENTS
    tries = jetpack.attempts(task.id)
    logged = next((attempt for attempt in reversed(tries) if attempt.log), None)
    return visit.page(
        "task.html",
        task=task,
        awaited=jetpack.awaited(task),
        judged=jetpack.judged(task.id),
        around=around,
        unconfirmed=jetpack.unconfirmed(task.id, []) if task.item_type == "plan" else [],
        ahead=jetpack.ahead_of([task]),
        made={change.attempt: change for change in jetpack.changes(task.id) if change.has_files},
        standings=[] if task.parent_id else jetpack.standings(task.id),
        waits_for=waits_for,
        reasons=[] if task.closed else [visit.say(it) for it in reasons if not it.startswith("Last note")],
        brief=jetpack.brief(task.id) if task.claimable else None,
        attempts=tries[-most:],
        more_attempts=len(tries[:-most]),
        shown_as=SHOWN_AS,
        log=logged and (logged.log, logs.tail(logged)),
        events=events[:most],
        more_events=len(events[most:]),
        values=forms.spelt(task),
    )


def new_task(visit: Visit) -> Response:
    parent = visit.jetpack.data.tasks.get(visit.given["parent"]) if visit.get("parent") else None
    return visit.page("add.html", values=dict.fromkeys(forms.READERS, ""), parent=parent)


def new_plan(visit: Visit) -> Response:
    return visit.page("load.html", report=None, problems=[])


def organisation(visit: Visit) -> Response:
    name = visit.jetpack.data.organisations.get(visit.caller.within(visit.get("name")).org).name
    response = RedirectResponse("/", 303)
    sessions.remember(visit.request, response, "org", name)
    return response


async def missing(request: Request) -> Response:
    raise NotFound("the board has no such page")


PAGES: dict[str, Callable[[Visit], Response]] = {
    "/": first,
    "/board/report": review.report,
    "/board/fleet": fleet.watch,
    "/board/tasks/{id}/change": review.change,
    "/board/graph": graph,
    "/board/timeline": schedule,
    "/board/timeline/bars": clump,
    "/board/queue": queue,
    "/board/list": whole_list,
    "/board/tasks": new_task,
    "/board/tasks/{id}": item,
    "/board/plans": new_plan,
    "/board/organisation": organisation,
}
