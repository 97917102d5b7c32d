"""Reading the queue."""

from collections import Counter

from pydantic import Field
from typing_extensions import TypedDict

from coordinator import Coordinator
from coordinator.server import protocol
from coordinator.server.operations.base import Call, Given, Names, OfTask, OneTask, also, listed, one, operation
from coordinator.server.operations.tasks import Assignee
from datalayer.queries.pages import Filter, cursor_after

IN_VIEW: list[str] = [status for status in protocol.STAGES if status not in ("trashed", "archived")]
LONGEST_PAGE = 1000
MOST_NAMED = 100


class Paged(Given):
    limit: int = Field(100, ge=1, le=LONGEST_PAGE)
    cursor: str | None = Field(None, description="The `nextCursor` of the page before.")


class Filters(Paged):
    status: Names = Field(IN_VIEW, description=f"Any of {', '.join(protocol.STAGES)}. Default: all but the last two.")
    assignee: Assignee | None = None
    project_id: str | None = also("projectId", "project_id", "project", default=None, description="Empty for none.")
    lane: str | None = None
    within: str | None = also("within", "plan", default=None, description="Only this item and what is inside it.")
    headings: bool = Field(False, description="Also the plans, epics and groups that were loaded from markdown.")
    search: str | None = also("search", "q", default=None, description="Words that must all appear.")

    def home(self) -> tuple[str | None, str | None]:
        return self.within, self.project_id


class Search(Filters):
    search: str = also("q", "query", "search", min_length=1, description="Words that must all appear.")


class Columns(Given):
    limit: int = Field(LONGEST_PAGE, ge=1, le=LONGEST_PAGE, description="The most tasks for each project.")


class Tasks(TypedDict):
    tasks: list[protocol.TaskJson]
    nextCursor: str | None


class Column(protocol.ProjectJson, Tasks):
    pass


class Lane(protocol.OrganisationJson, Tasks):
    """An organisation. Its own `tasks` are those with no project."""

    projects: list[Column]


class Board(TypedDict):
    organisations: list[Lane]


class Shown(OneTask):
    context: str


class Held(TypedDict):
    id: str
    title: str
    why: str


class Standing(TypedDict):
    counts: dict[str, int]
    inProgress: list[Held]
    stuck: list[Held]


def _page(jetpack: Coordinator, wanted: Filter, cursor: str | None, most: int) -> Tasks:
    tasks, more = jetpack._page(wanted, cursor, most)
    return {"tasks": protocol.tasks_json(jetpack, tasks), "nextCursor": cursor_after(tasks[-1]) if more else None}


@operation("read", "GET /api/tasks")
async def list_tasks(call: Call, given: Filters) -> Tasks:
    """A page of tasks: the open ones in the order of claims, then the rest."""
    stages = protocol.stages(listed(given.status) or IN_VIEW)
    text = given.search or None
    wanted = Filter(stages, given.within, text, given.assignee, given.project_id, given.lane, given.headings)
    return await call.read(lambda jetpack: _page(jetpack, wanted, given.cursor, given.limit))


@operation("read", "GET /api/search")
async def search_tasks(call: Call, given: Search) -> Tasks:
    """A page of the tasks whose title, body or result holds every word, in any letter case."""
    return await list_tasks(call, given)


@operation("read")
async def export_queue(call: Call, given: Paged) -> Tasks:
    """Every item with all its fields, whatever its status, a page at a time. Follow `nextCursor` to the end."""
    everything = Filter(protocol.stages(protocol.STAGES))
    return await call.read(lambda jetpack: _page(jetpack, everything, given.cursor, given.limit))


@operation("read", "GET /api/tasks/{id}")
async def get_task(call: Call, given: OfTask) -> Shown:
    """One task and its merged context. This claims nothing."""

    def work(jetpack: Coordinator) -> Shown:
        return {**one(jetpack, jetpack.data.tasks.get(given.id)), "context": jetpack.brief(given.id)}

    return await call.read(work)


@operation("read", "GET /api/board")
async def get_board(call: Call, given: Columns) -> Board:
    """Organisations, their projects, and the tasks of each in order. A `nextCursor` goes on in `/api/tasks`."""

    def column(jetpack: Coordinator, project: str) -> Tasks:
        return _page(jetpack, Filter(protocol.stages(IN_VIEW), project=project, headings=False), None, given.limit)

    def work(jetpack: Coordinator) -> Board:
        lanes: list[Lane] = []
        for organisation in call.organisations(jetpack):
            there = jetpack._acting_as(organisation.name, call.caller.name)
            projects: list[Column] = [
                {**protocol.project_json(project, organisation.name), **column(there, project.name)}
                for project in there.data.projects.list()
            ]
            lanes.append({**protocol.organisation_json(organisation), "projects": projects, **column(there, "")})
        return {"organisations": lanes}

    return await call.read(work)


def counts(jetpack: Coordinator) -> dict[str, int]:
    """How many leaves have each status."""
    tally = Counter[str](dict.fromkeys(protocol.STAGES, 0))
    for stage, count in jetpack._stages().items():
        tally[protocol.STATUS_OF[stage]] += count
    return dict(tally)


@operation("read", "GET /api/status")
async def queue_status(call: Call, given: Given) -> Standing:
    """How many tasks have each status, who holds what, and what is stuck. Each list stops at 100."""

    def work(jetpack: Coordinator) -> Standing:
        progress = jetpack.progress()
        held = [(task, f"held by {task.assigned_agent}") for task in progress.held]
        stuck = [(each.task, each.reason) for each in progress.needs_person + progress.needs_agent]
        return {
            "counts": counts(jetpack),
            "inProgress": [{"id": task.id, "title": task.title, "why": why} for task, why in held[:MOST_NAMED]],
            "stuck": [{"id": task.id, "title": task.title, "why": why} for task, why in stuck[:MOST_NAMED]],
        }

    return await call.read(work)
