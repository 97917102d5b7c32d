"""Operations on the work of runs: see it, approve or reject it, leave notes, and deliver it.

Agents have the write scope, so what is a person's to decide needs the admin scope.
"""

from datetime import UTC, datetime
from typing import Any, cast

from pydantic import Field
from typing_extensions import TypedDict

from coordinator.render.durations import parse_moment
from coordinator.render.json import record_json, report_json
from coordinator.server import protocol
from coordinator.server.operations.base import Call, Name, OfTask, OneTask, Text, When, Words, one, operation
from coordinator.server.operations.plans import OfPlan
from coordinator.service.operations import Service

MOST_DIFF = 2**20


class Approval(OfTask):
    comment: Text | None = None


class RejectRequest(OfTask):
    comments: Words = Field(description="What must change.")
    revert: bool = Field(False, description="The next run first takes its commit out.")


class NoteRequest(OfTask):
    text: Words = Field(description="What later agents should know.")
    now: bool = Field(False, description="Interrupt the attempts there. Needs the admin scope.")


class DiffRequest(OfTask):
    stat: bool = Field(False, description="Only the files.")


class ReportRequest(OfPlan):
    since: When | None = Field(None, description="A time in ISO 8601, or how long ago, such as 12h.")


class DeliverRequest(OfPlan):
    branch: Name | None = None
    squash: bool = Field(False, description="One commit in all.")
    pr: bool = Field(False, description="Push it, and open a pull request with gh.")


class Rejected(OneTask):
    added: str | None
    waiting: list[str]
    flagged: list[str]


class Noted(OneTask):
    interrupted: list[str]


class DiffReply(TypedDict):
    id: str
    commits: list[str]
    files: list[dict[str, Any]]
    diff: str
    parts: list[dict[str, Any]]
    cut: bool


class ReportReply(TypedDict):
    completed: list[protocol.TaskJson]
    needsYou: list[protocol.TaskJson]
    flags: list[dict[str, str]]
    usage: dict[str, float | None]
    branch: str | None
    rejected: list[dict[str, str | None]]
    waiting: list[dict[str, str | None]]
    notLanded: list[dict[str, str | None]]
    changes: list[dict[str, Any]]
    run: dict[str, Any] | None
    audits: list[dict[str, Any]]


class DeliveryReply(TypedDict):
    branch: str
    title: str
    body: str
    url: str | None
    notes: list[str]


@operation("admin", "POST /api/tasks/{id}/approve")
async def approve_task(call: Call, given: Approval) -> OneTask:
    """For a person: let a change that waits for review land, accept a task that changed nothing, or pass a gate."""
    return await call.write(lambda jetpack: one(jetpack, jetpack.approve(given.id, given.comment)))


@operation("admin", "POST /api/tasks/{id}/reject")
async def reject_task(call: Call, given: RejectRequest) -> Rejected:
    """For a person: send work back with comments, whether it has landed or not."""

    def work(jetpack: Service) -> Rejected:
        task, added, waiting, flagged = jetpack.reject(given.id, given.comments, revert=given.revert)
        return {
            **one(jetpack, task),
            "added": added.id if added else None,
            "waiting": [it.id for it in waiting],
            "flagged": [it.id for it in flagged],
        }

    return await call.write(work)


@operation("write", "POST /api/tasks/{id}/notes")
async def add_note(call: Call, given: NoteRequest) -> Noted:
    """Add a note to every later brief at or below a task, a group or a plan."""
    if given.now:
        call.caller.require("admin")

    def work(jetpack: Service) -> Noted:
        interrupted = [task.id for task in jetpack.note(given.id, given.text, now=given.now)]
        return {**one(jetpack, jetpack.data.tasks.get(given.id)), "interrupted": interrupted}

    return await call.write(work)


@operation("read", "GET /api/tasks/{id}/diff")
async def get_diff(call: Call, given: DiffRequest) -> DiffReply:
    """The change of a task, a group or a plan: landed, or waiting."""
    diff = await call.read(lambda jetpack: jetpack.diff(given.id, with_patch=not given.stat))
    # The parts' patches would repeat the whole, and replies to agents must stay small.
    parts = [{key: value for key, value in part.json().items() if key not in ("diff", "cut")} for part in diff.parts]
    cut = {"diff": diff.patch[:MOST_DIFF], "cut": diff.is_cut or len(diff.patch) > MOST_DIFF}
    return cast(DiffReply, diff.json() | cut | {"parts": parts})


@operation("read", "GET /api/report")
async def get_report(call: Call, given: ReportRequest) -> ReportReply:
    """What landed, what needs a person, what looks suspect, and what it cost."""
    since = parse_moment(given.since, datetime.now(UTC), past=True) if given.since is not None else None
    report = report_json(await call.read(lambda jetpack: jetpack.report(given.plan, since)))
    return cast(ReportReply, report | {key: protocol.tree_json(report[key]) for key in ("completed", "needsYou")})


@operation("admin", "POST /api/deliveries", status=201)
async def deliver_plan(call: Call, given: DeliverRequest) -> DeliveryReply:
    """For a person: make a checked branch for a pull request, in the repository that the server was started in."""
    options: dict[str, Any] = {"branch": given.branch, "squash": given.squash, "pr": given.pr}
    return cast(DeliveryReply, record_json(await call.write(lambda jetpack: jetpack.deliver(given.plan, **options))))
