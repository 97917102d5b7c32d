"""Operations on plans: load one, and get its graph or its forecast."""

import io
from typing import Any, cast

from pydantic import Field
from typing_extensions import TypedDict

from coordinator import TaskGraph
from coordinator.render import diagrams
from coordinator.render.json import critical_path_json, forecast_json, load_json
from coordinator.scheduling.forecast import DEFAULT_AGENTS
from coordinator.server import errors, protocol
from coordinator.server.operations.base import Call, Given, Name, Title, operation
from coordinator.service.operations import Service
from datalayer import Invalid
from datalayer.model import validation
from datalayer.model.hierarchy import in_file_order, without_dropped
from planloader.plan import Leaves, Order


class LoadRequest(Given):
    name: Title | None = Field(None, description="Default: its first heading.")
    dry_run: bool = Field(False, description="Write nothing.")
    into: str | None = Field(None, description="The id of the plan of which this is an edited version.")
    new: bool = Field(False, description="Another plan, even if it is like one that is loaded.")
    project_id: Name | None = None
    order: Order | None = None
    leaves: Leaves | None = None
    yes: bool = Field(False, description="Confirm a doubtful reading of the tasks, or a reload that drops many.")
    agents: int = Field(DEFAULT_AGENTS, ge=1, le=validation.MAX_NUMBER, description="The fleet to forecast for.")

    def home(self) -> tuple[str | None, str | None]:
        return self.into, self.project_id


class Upload(LoadRequest):
    markdown: str | bytes = Field(description="The plan.")


class UploadOrFile(LoadRequest):
    markdown: str | None = Field(None, description="The plan, or else:")
    path: str | None = Field(None, description="Its file. Loading it again applies its edits.")


class OfPlan(Given):
    plan: str | None = Field(None, description="The id of a plan or of a group. Default: everything.")

    def home(self) -> tuple[str | None, str | None]:
        return self.plan, None


class ForecastRequest(OfPlan):
    agents: int = Field(DEFAULT_AGENTS, ge=1, le=validation.MAX_NUMBER)


class CriticalPath(TypedDict):
    minutes: int
    tasks: list[str]


class LoadReply(TypedDict):
    plan: protocol.TaskJson
    tasks: list[protocol.TaskJson]
    changes: dict[str, int]
    criticalPath: CriticalPath
    forecast: dict[str, int]
    warnings: list[dict[str, Any]]
    reading: dict[str, Any]


class Graph(TypedDict):
    tasks: list[protocol.TaskJson]
    edges: list[dict[str, str]]
    criticalPath: CriticalPath


class Expected(TypedDict):
    agents: int
    minutes: int
    enoughAgents: int | None
    criticalPath: CriticalPath


async def _load(call: Call, given: LoadRequest, source: str | bytes, *, is_path: bool = False) -> LoadReply:
    options = given.model_dump(include={"name", "dry_run", "into", "new", "order", "leaves", "yes"})

    def work(jetpack: Service) -> LoadReply:
        content = source if isinstance(source, bytes) else source.encode(errors="surrogatepass")
        report = jetpack.load(str(source) if is_path else io.BytesIO(content), project=given.project_id, **options)
        plan, *tasks = protocol.tree_json([report.plan, *report.tasks])
        reply: dict[str, Any] = load_json(report, given.agents)
        reply |= {"plan": plan, "tasks": tasks}
        for note in (*reply["warnings"], *reply["reading"]["doubts"]):
            note["message"] = errors.with_fields(note["message"])
        return cast(LoadReply, reply)

    return await call.write(work)


@operation("write", "POST /api/plans")
async def load_plan(call: Call, given: Upload) -> LoadReply:
    """Turn a markdown plan into tasks, all or none. With `into`, apply its edits to a plan that was loaded before."""
    return await _load(call, given, given.markdown)


@operation("write")
async def load_local_plan(call: Call, given: UploadOrFile) -> LoadReply:
    """Turn a markdown plan into tasks, all or none. Give its `path` or its text."""
    if (given.markdown is None) == (given.path is None):
        raise Invalid("say what to load. Send either path or markdown")
    if given.path is not None:
        return await _load(call, given, validation.required(given.path, "path"), is_path=True)
    return await _load(call, given, given.markdown or "")


@operation("read", "GET /api/graph")
async def get_graph(call: Call, given: OfPlan) -> Graph:
    """Every item, the dependencies between them, and the critical path."""

    def work(jetpack: Service) -> Graph:
        tasks = without_dropped(in_file_order(jetpack.list(plan=given.plan)))
        return {
            "tasks": protocol.tree_json(tasks),
            "edges": [{"from": needs, "to": item} for needs, item in diagrams.edges(tasks)],
            "criticalPath": cast(CriticalPath, critical_path_json(TaskGraph(tasks))),
        }

    return await call.read(work)


@operation("read", "GET /api/forecast")
async def get_forecast(call: Call, given: ForecastRequest) -> Expected:
    """How long the open tasks would take a fleet of this size, and the size past which more agents stop helping."""

    def work(jetpack: Service) -> Expected:
        return cast(Expected, forecast_json(jetpack.forecast(given.plan), given.agents))

    return await call.read(work)
