"""The MCP tools, generated from the operations."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from types import NoneType
from typing import Any, get_args

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from coordinator.agents import relay
from coordinator.agents.relay import Assignment
from coordinator.server import errors
from coordinator.server.auth import Caller
from coordinator.server.mcp import truncation
from coordinator.server.operations import OPERATIONS, Operation
from coordinator.server.schemas import schema_of, without_nulls
from coordinator.server.store_pool import StorePool
from datalayer import NotFound, Refused, StoreError
from datalayer.model import validation

Reply = dict[str, Any]
Context = ServerRequestContext[Any, Any]
Disconnected = Callable[[], Awaitable[bool]]

ACE_PROTOCOL_TOOLS = (
    *("get_next_task", "complete_task", "create_task", "update_task", "list_tasks", "search_tasks"),
    *("reprioritize_task", "schedule_task", "triage_task", "flag_needs_human"),
    *("add_project", "list_projects", "update_project", "export_queue"),
)
TOOLS = {
    name: OPERATIONS[name]
    for name in (
        *ACE_PROTOCOL_TOOLS,
        "load_plan",
        "get_plan_request",
        "check_plan",
        "renew_lease",
        "fail_task",
        "queue_status",
        "get_task",
        "add_note",
        "get_diff",
        "get_report",
        "approve_task",
        "reject_task",
        "deliver_plan",
    )
}
# The tools of an agent that `jetpack run` started. It cannot claim or edit tasks, or answer for a person.
JOB_TOOLS = (
    *("complete_task", "fail_task", "flag_needs_human", "create_task", "add_note"),
    *("get_task", "list_tasks", "search_tasks", "queue_status", "list_projects", "get_diff"),
)
# The tools that overwrite data. The others only add to it, or change a task's status.
DESTRUCTIVE = ("update_task", "update_project", "load_plan", "reject_task")
LONG_LISTS = (
    *("list_projects", "queue_status", "load_plan", "get_diff", "get_report", "deliver_plan"),
    *("get_plan_request", "check_plan"),
)
# Over stdio these take paths, since the caller could read those files itself.
LOCAL_TOOLS = {
    "load_plan": OPERATIONS["load_local_plan"],
    "get_plan_request": OPERATIONS["get_local_plan_request"],
    "check_plan": OPERATIONS["check_local_plan"],
}
PAGE_SIZE = 25
INSTRUCTIONS = (
    "A queue of tasks that several agents share. Call get_next_task, do what its context says, then complete_task "
    "with a short result and the token, and repeat until there is no task. Call renew_lease during work that takes "
    "over 15 minutes. If you cannot finish, call fail_task, or flag_needs_human with your question."
)
JOB_INSTRUCTIONS = (
    "You have been given one task, {task}. When it is done, call complete_task with a short result, and end your "
    "turn. If you cannot finish, call fail_task, or flag_needs_human with your question. create_task leaves other "
    "work for later."
)


class Toolbox:
    """The MCP server and its tools.

    `local` is the single caller of a stdio server. It may load plans by path, and the server remembers its claim
    tokens. `job` is what it was assigned, if it is the job of a run. In a sandbox there is no `pool`, and the run
    answers each call.
    """

    def __init__(self, pool: StorePool | None, local: Caller | None = None, job: Assignment | None = None) -> None:
        self._pool, self._local, self._job = pool, local, job
        self._tools = TOOLS | (LOCAL_TOOLS if local else {})
        if job:
            self._tools = {name: TOOLS[name] for name in JOB_TOOLS if job.token or TOOLS[name].scope == "read"}
        self._tokens: dict[str, str] = {}
        self._in_flight: set[asyncio.Task[Reply]] = set()
        task_id = os.environ.get("JETPACK_TASK_ID")
        token = os.environ.get("JETPACK_TOKEN")
        if local and task_id and token:
            self._tokens[task_id] = token  # The claim that `jetpack run` made for this agent.
        self.server: Server[Any] = Server(
            "jetpack",
            version=version("jetpack-coordinator"),
            instructions=JOB_INSTRUCTIONS.format(task=job.task) if job else INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def run_on_stdio(self) -> None:
        async with stdio_server() as (incoming, outgoing):
            await self.server.run(incoming, outgoing, self.server.create_initialization_options())
        if self._pool:
            self._pool.begin_shutdown()
        await asyncio.gather(*self._in_flight)

    async def _list(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[self._describe(name, operation) for name, operation in self._tools.items()])

    def _describe(self, name: str, operation: Operation) -> types.Tool:
        schema = schema_of(operation.takes, without=("pattern", "minLength", "maxLength", "maximum", "examples"))
        properties = without_nulls(schema["properties"])
        schema["properties"] = properties
        properties.pop("force", None)
        if self._local:
            del properties["organisationId"]
        if "limit" in properties:
            del properties["limit"]["default"]
        if name in LONG_LISTS:
            properties["full"] = {"type": "boolean", "description": "Do not shorten the reply."}
        hints = types.ToolAnnotations(
            read_only_hint=operation.scope == "read",
            destructive_hint=name in DESTRUCTIVE,
            open_world_hint=name == "deliver_plan",
        )
        return types.Tool(name=name, description=operation.description, input_schema=schema, annotations=hints)

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        caller = self._local or context.request.scope["caller"]  # type: ignore[union-attr]
        if params.name not in self._tools:
            raise MCPError(
                types.INVALID_PARAMS, f"there is no tool {params.name!r:.80}. Use one of: {', '.join(self._tools)}"
            )
        cancelled = False

        async def disconnected() -> bool:
            return cancelled

        # The SDK cancels a call when its client disconnects. Shield it, so that it can release a task it has claimed.
        call = asyncio.create_task(self._reply(caller, params.name, params.arguments or {}, disconnected))
        self._in_flight.add(call)
        call.add_done_callback(self._in_flight.discard)
        try:
            reply = await asyncio.shield(call)
        finally:
            cancelled = True
        text = types.TextContent(text=truncation.as_text(reply))
        return types.CallToolResult(content=[text], structured_content=reply, is_error="error" in reply)

    async def answer_for_run(self, call: str) -> Reply:
        """The run's side of `_ask_run`."""
        assert self._local

        async def disconnected() -> bool:
            return False

        match json.loads(call):
            case [str(name), dict(sent)] if name in self._tools:
                return await self._reply(self._local, name, sent, disconnected)
        raise Refused("this job has no such tool")

    async def _reply(self, caller: Caller, name: str, sent: Reply, disconnected: Disconnected) -> Reply:
        try:
            if self._pool:
                return await self._answer(self._pool, caller, name, sent, disconnected)
            return await asyncio.to_thread(self._ask_run, name, sent)
        except Exception as error:
            return truncation.shortened(errors.explain(error)[1], "Correct these first.")

    def _ask_run(self, name: str, sent: Reply) -> Reply:
        if not self._job:
            raise Refused(
                "the store is hidden in this sandbox, and this server was not told of a job. Go on without it"
            )
        status, output, problem = relay.send([relay.TOOL_CALL], json.dumps([name, sent]))
        if status:
            raise StoreError(problem.removeprefix("jetpack: ").strip())
        return dict(json.loads(output))

    async def _answer(
        self, pool: StorePool, caller: Caller, name: str, sent: Reply, disconnected: Disconnected
    ) -> Reply:
        operation = self._tools[name]
        # Models send null for arguments that they mean to omit, so drop it unless the field is nullable.
        kinds = operation.takes.kinds()
        arguments = {key: one for key, one in sent.items() if one is not None or NoneType in get_args(kinds.get(key))}
        named = arguments.get("id", "")
        if self._job and "token" in kinds:
            self._job.require_own(named)
            arguments["token"] = self._job.token
        elif self._job and name == "create_task":
            arguments = {"parentId": self._job.plan, "follows": self._job.task} | arguments
        elif self._tokens and not arguments.get("token"):
            with suppress(NotFound, KeyError):
                arguments["token"] = self._tokens[validation.item_id(named)]

        def perform(**extra: Any) -> Awaitable[Reply]:
            return operation.perform(pool, caller, arguments | extra, disconnected)

        if "limit" in operation.takes.model_fields:
            format_task = truncation.slim if name == "export_queue" else truncation.row
            return await _page(perform, format_task, arguments.get("limit"))
        reply = await perform()
        if self._local and "token" in reply:
            self._tokens[reply["task"]["id"]] = reply["token"]
        return reply if arguments.get("full") is True else _abridged(name, reply)


async def _page(
    perform: Callable[..., Awaitable[Reply]], format_task: Callable[[Reply], Reply], limit: object
) -> Reply:
    """Fetch a page of tasks. Without an explicit limit, shrink it until it fits the reply budget."""
    size = PAGE_SIZE
    while True:
        page = await perform(limit=size if limit is None else limit)
        page["tasks"] = [format_task(task) for task in page["tasks"]]
        if limit is not None or size == 1 or truncation.fits(page):
            return page
        size = max(min(size, len(page["tasks"])) * 2 // 3, 1)


def _abridged(name: str, reply: Reply) -> Reply:
    reply |= {key: truncation.slim(reply[key]) for key in ("task", "plan") if reply.get(key)}
    if "context" in reply:  # The context repeats the body and the project. It is never cut: the agent needs all of it.
        task = {key: value for key, value in reply["task"].items() if key != "project"}
        return reply | {"task": truncation.shortened(task, "The context has all of it.", reply | {"task": None})}
    if name == "get_report" and "completed" in reply:
        reply |= {key: [truncation.row(task) for task in reply[key]] for key in ("completed", "needsYou")}
        reply["changes"] = truncation.doubts_first(reply["changes"])
    if name == "load_plan":
        reply["tasks"] = [truncation.row(task) for task in reply["tasks"]]
        del reply["reading"]["dependencies"]
    remedy = "Send full=true for all of it." if name in LONG_LISTS else "get_task or list_projects has all of it."
    return truncation.shortened(reply, remedy)
