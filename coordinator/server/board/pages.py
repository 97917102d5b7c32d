"""What the board shows."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from coordinator import TaskGraph
from coordinator.render.svg import dependencies, markup, timeline
from coordinator.reports import history
from coordinator.scheduling.forecast import MOST_AGENTS
from coordinator.server.board import fleet, forms, logs, review, sessions
from coordinator.server.board.render import task_page
from coordinator.server.board.visit import Visit
from datalayer import Invalid, NotFound, Task
from datalayer.memory import without_collection
from datalayer.model import validation
from datalayer.model.hierarchy import in_file_order, without_dropped
from datalayer.model.pages import Filter
from datalayer.model.states import STATES
from datalayer.model.transitions import CLOSED

IN_A_LIST, IN_A_COLUMN = 100, 25
MOST_EVENTS = 200
COLUMNS = {
    "Waiting": ("blocked", "scheduled", "pending_retry"),
    "Ready": ("ready",),
    "Working": ("working",),
    "Parked": ("needs_human", "failed", "inbox"),
    "Done": ("completed",),
}
STATIC = {
    "board.css": (__package__, "static/board.css", "text/css"),
    "board.js": (__package__, "static/board.js", "text/javascript"),
    "live.js": (__package__, "static/live.js", "text/javascript"),
    "canvas.js": (__package__, "static/canvas.js", "text/javascript"),
    "reorder.js": (__package__, "static/reorder.js", "text/javascript"),
    "review.js": (__package__, "static/review.js", "text/javascript"),
    "review.css": (__package__, "static/review.css", "text/css"),
    "icon.svg": (__package__, "static/icon.svg", "image/svg+xml"),
    "picture.css": (markup.__package__, "picture.css", "text/css"),
}


def first(visit: Visit) -> Response:
    return visit.page("overview.html", seen=visit.jetpack.overview(visit.counts, visit.summary.agents))


@without_collection()
def graph(visit: Visit) -> Response:
    plan = visit.get("plan") or next((plan.id for plan in visit.summary.plans), "all")
    tasks = without_dropped(in_file_order(visit.jetpack.data.tasks.list(plan=None if plan == "all" else plan)))
    opened, folded = (set(visit.given.get(name, "").split(",")) - {""} for name in ("open", "fold"))
    critical = TaskGraph(tasks).critical_path()
    if visit.get("format") == "svg":
        return _download(dependencies.draw(tasks, critical, opened=opened, folded=folded), "graph")

    def link(task: Task, is_open: bool) -> str:
        if task.claimable:
            return task_page(task.id)
        to_open, to_fold = (
            (opened - {task.id}, folded | {task.id}) if is_open else (opened | {task.id}, folded - {task.id})
        )
        return visit.link(open=",".join(sorted(to_open)), fold=",".join(sorted(to_fold)))

    picture = dependencies.draw(tasks, critical, opened=opened, folded=folded, link=link)
    return visit.page("graph.html", picture=picture, plan=plan)


@without_collection()
def schedule(visit: Visit) -> Response:
    asked = visit.get("agents") or str(min(visit.summary.agents, MOST_AGENTS))
    if asked not in map(str, range(1, MOST_AGENTS + 1)):
        raise Invalid(f"the number of agents must be from 1 to {MOST_AGENTS}, not {asked!r:.20}")
    plan, agents = visit.get("plan"), int(asked)
    if visit.get("format") == "svg":
        return _download(timeline.draw(visit.jetpack.history(plan), plan, agents), "timeline")
    picture = timeline.draw(visit.jetpack.history(plan), plan, agents, lambda task: task_page(task.id))
    small = visit.summary.counts.total() <= 200 and visit.summary.agents <= 12 and agents <= 16
    return visit.page(
        "timeline.html", picture=picture, plan=plan, agents=agents, most_agents=16 if small else MOST_AGENTS
    )


def _download(picture: markup.Picture, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.svg"'}
    return Response(markup.document(picture), media_type="image/svg+xml", headers=headers)


def queue(visit: Visit) -> Response:
    chosen = visit.get("state")
    in_columns = visit.get("view") == "columns"
    # A search looks in what is closed too, since results are searched.
    default = [state for state in STATES if in_columns or visit.get("q") or state not in CLOSED]
    states = [validation.choice(chosen, "state", STATES)] if chosen else default

    def page(states: list[str], after: str | None, most: int) -> tuple[list[Task], str | None]:
        wanted = Filter(
            states, visit.get("plan"), visit.get("q"), visit.get("assignee"), lane=visit.get("lane"), leaves_only=True
        )
        return visit.jetpack.page(wanted, after, most) if states else ([], None)

    if not in_columns:
        tasks, after = page(states, visit.get("after"), IN_A_LIST)
        return visit.page("queue.html", columns=None, tasks=tasks, after=after)
    filtered = any(map(visit.get, ("q", "plan", "state", "assignee", "lane")))
    columns = []
    for name, own in COLUMNS.items():
        total = None if filtered else sum(visit.summary.counts[state] for state in own)
        columns.append((name, own, total, *page([state for state in own if state in states], None, IN_A_COLUMN)))
    return visit.page("queue.html", columns=columns)


def item(visit: Visit) -> Response:
    jetpack = visit.jetpack
    around = jetpack.details(visit.counts, visit.id)
    task, waits_for, reasons = around.why
    events = jetpack.data.events.list(task.id)
    tries = jetpack.attempts(task.id)
    logged = next((attempt for attempt in reversed(tries) if attempt.log), None)
    return visit.page(
        "task.html",
        task=task,
        around=around,
        waits_for=waits_for,
        reasons=[] if task.closed else reasons,
        brief=jetpack.brief(task.id) if task.claimable else None,
        attempts=tries[-MOST_EVENTS:],
        shown_as=history.SHOWN_AS,
        log=logged and (logged.log, logs.tail(logged)),
        events=[event for event in reversed(events) if event.kind != "renewed"][:MOST_EVENTS],
        values=forms.spelt(task),
    )


def new_task(visit: Visit) -> Response:
    return visit.page("add.html", values=dict.fromkeys(forms.READERS, ""))


def new_plan(visit: Visit) -> Response:
    return visit.page("load.html", report=None, problems=[])


def organisation(visit: Visit) -> Response:
    name = visit.jetpack.data.organisations.get(visit.caller.within(visit.get("name")).org).name
    sessions.remember(visit.request, response := RedirectResponse("/", 303), "org", name)
    return response


@cache
def _content(package: str, path: str) -> bytes:
    return files(package).joinpath(path).read_bytes()


async def static(request: Request) -> Response:
    if request.path_params["name"] not in STATIC:
        raise NotFound("the board has no such file")
    package, path, kind = STATIC[request.path_params["name"]]
    return Response(_content(package, path), media_type=kind)


PAGES: dict[str, Callable[[Visit], Response]] = {
    "/": first,
    "/board/report": review.report,
    "/board/fleet": fleet.watch,
    "/board/tasks/{id}/change": review.change,
    "/board/graph": graph,
    "/board/timeline": schedule,
    "/board/queue": queue,
    "/board/tasks": new_task,
    "/board/tasks/{id}": item,
    "/board/plans": new_plan,
    "/board/organisation": organisation,
}
