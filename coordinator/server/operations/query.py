"""Query operations: list, search and export tasks, and get the board and the status."""

from collections import Counter
from collections.abc import Mapping

from pydantic import Field
from typing_extensions import TypedDict

from coordinator.render.json import evidence_json
from coordinator.server import protocol
from coordinator.server.operations.base import Call, Given, Names, OfTask, OneTask, also, listed, one, operation
from coordinator.server.operations.tasks import Assignee
from coordinator.service.operations import Service
from datalayer.model.pages import Filter

DEFAULT_STATUSES: list[str] = [status for status in protocol.STATUSES if status not in ("trashed", "archived")]
MAX_PAGE_SIZE = 1000
MAX_LISTED = 100


class Paged(Given):
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)
    cursor: str | None = Field(None, description="The `nextCursor` of the page before.")


class Filters(Paged):
    status: Names = Field(
        DEFAULT_STATUSES, description=f"Any of {', '.join(protocol.STATUSES)}. Default: all but the last two."
    )
    assignee: Assignee | None = None
    project_id: str | None = also("projectId", "project", default=None, description="Empty for none.")
    lane: str | None = None
    within: str | None = Field(None, description="Only this item and what is inside it.")
    headings: bool = Field(False, description="Also the plans, epics and groups that were loaded from markdown.")
    search: str | None = also("search", "q", default=None, description="Words that must all appear.")

    def home(self) -> tuple[str | None, str | None]:
        return self.within, self.project_id


class Search(Filters):
    search: str = also("q", "search", min_length=1, description="Words that must all appear.")


class BoardRequest(Given):
    limit: int = Field(MAX_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE, description="The most tasks for each project.")


class TaskPage(TypedDict):
    tasks: list[protocol.TaskJson]
    nextCursor: str | None


class Column(protocol.ProjectJson, TaskPage):
    pass


class Lane(protocol.OrganisationJson, TaskPage):
    """An organisation. Its own `tasks` are those with no project."""

    projects: list[Column]


class Board(TypedDict):
    organisations: list[Lane]


class Shown(OneTask):
    context: str


class TaskReason(TypedDict):
    id: str
    title: str
    why: str


class QueueStatus(TypedDict):
    counts: dict[str, int]
    inProgress: list[TaskReason]
    stuck: list[TaskReason]


def _page(jetpack: Service, wanted: Filter, cursor: str | None, limit: int) -> TaskPage:
    page = jetpack.page(wanted, cursor, limit)
    return {"tasks": protocol.tasks_json(jetpack, page.tasks), "nextCursor": page.cursor}


@operation("read", "GET /api/tasks")
async def list_tasks(call: Call, given: Filters) -> TaskPage:
    """A page of tasks: the open ones in the order of claims, then the rest."""
    wanted = protocol.with_status(listed(given.status) or DEFAULT_STATUSES)._replace(
        within=given.within,
        text=given.search or None,
        assignee=given.assignee,
        project=given.project_id,
        lane=given.lane,
        headings=given.headings,
    )
    return await call.read(lambda jetpack: _page(jetpack, wanted, given.cursor, given.limit))


@operation("read", "GET /api/search")
async def search_tasks(call: Call, given: Search) -> TaskPage:
    """A page of the tasks whose title, body or result holds every word, in any letter case."""
    return await list_tasks(call, given)


@operation("read")
async def export_queue(call: Call, given: Paged) -> TaskPage:
    """Every item with all its fields, whatever its status, a page at a time. Follow `nextCursor` to the end."""
    everything = protocol.with_status(protocol.STATUSES)
    return await call.read(lambda jetpack: _page(jetpack, everything, given.cursor, given.limit))


@operation("read", "GET /api/tasks/{id}")
async def get_task(call: Call, given: OfTask) -> Shown:
    """One task and its merged context. This claims nothing."""

    def work(jetpack: Service) -> Shown:
        shown = one(jetpack, jetpack.data.tasks.get(given.id))
        judged = jetpack.judged(given.id)
        shown["task"]["evidence"] = evidence_json(judged.evidence if judged else None)
        return {**shown, "context": jetpack.brief(given.id)}

    return await call.read(work)


@operation("read", "GET /api/board")
async def get_board(call: Call, given: BoardRequest) -> Board:
    """Organisations, their projects, and the tasks of each in order. A `nextCursor` goes on in `/api/tasks`."""

    def column(jetpack: Service, project: str) -> TaskPage:
        return _page(
            jetpack, protocol.with_status(DEFAULT_STATUSES)._replace(project=project, headings=False), None, given.limit
        )

    def work(jetpack: Service) -> Board:
        lanes: list[Lane] = []
        for organisation in call.organisations(jetpack):
            scoped = jetpack.acting_as(organisation.name, call.caller.name)
            projects: list[Column] = [
                {**protocol.project_json(project, organisation.name), **column(scoped, project.name)}
                for project in scoped.data.projects.list()
            ]
            lanes.append({**protocol.organisation_json(organisation), "projects": projects, **column(scoped, "")})
        return {"organisations": lanes}

    return await call.read(work)


def by_status(states: Mapping[str, int]) -> dict[str, int]:
    """How many leaves have each status."""
    tally = Counter[str](dict.fromkeys(protocol.STATUSES, 0))
    for state, count in states.items():
        tally[protocol.STATUS_OF[state]] += count
    return dict(tally)


@operation("read", "GET /api/status")
async def queue_status(call: Call, given: Given) -> QueueStatus:
    """How many tasks have each status, who holds what, and what is stuck. Each list stops at 100."""

    def work(jetpack: Service) -> QueueStatus:
        glance = jetpack.glance(call.pool.counts[jetpack.org])
        held = [(task, f"held by {task.assigned_agent}") for task in glance.held]
        stuck = [(each.task, each.reason) for each in glance.stuck]
        return {
            "counts": by_status(glance.states),
            "inProgress": [{"id": task.id, "title": task.title, "why": why} for task, why in held[:MAX_LISTED]],
            "stuck": [{"id": task.id, "title": task.title, "why": why} for task, why in stuck[:MAX_LISTED]],
        }

    return await call.read(work)
