"""The two halves of `jetpack plan`, for an agent in a chat that writes the plan itself."""

from pathlib import Path
from typing import Any, cast

from pydantic import Field
from typing_extensions import TypedDict

from coordinator.plans.derived import commission, original, request
from coordinator.plans.derived.commission import Commission
from coordinator.scheduling.forecast import DEFAULT_AGENTS
from coordinator.server.operations.base import Call, Given, Text, Words, operation
from coordinator.service.operations import Service
from datalayer import Invalid
from datalayer.model import validation


class SourceAsText(Given):
    """The source is sent as text, since a remote caller may have no right to read the server's files."""

    source_text: Text | None = Field(None, description="The text to plan from.")
    source: Words = Field("source.md", description="Its file's name.")
    goal: Text | None = Field(None, description="What is wanted.")

    def commission(self) -> Commission:
        if self.source_text is None and self.goal is None:
            raise Invalid("this server reads no files. Send the source's text as sourceText, or else a goal")
        return commission.from_text(self.source_text, self.source, self.goal)


class AnswerAsText(SourceAsText):
    markdown: Text = Field(description="The plan.")


class SourceAsFile(Given):
    source: Words | None = Field(None, description="The file to plan from.")
    goal: Text | None = Field(None, description="What is wanted.")
    output: Words | None = Field(None, description="The plan's file.")

    def commission(self, jetpack: Service, answer: str | None = None) -> Commission:
        source, output = (it and validation.required(it, "path") for it in (self.source, self.output))
        return jetpack.commission(source, self.goal, output, answer)


class AnswerAsFile(SourceAsFile):
    path: Words | None = Field(None, description="The file that you wrote, or else:")
    markdown: Text | None = Field(None, description="Its text.")


class PlanRequest(TypedDict):
    request: str


class PlanCheck(TypedDict):
    ok: bool
    faults: list[dict[str, Any]]
    warnings: list[dict[str, Any]]
    leftOut: list[dict[str, Any]]
    deferred: list[dict[str, Any]]
    disputed: list[dict[str, Any]]
    nothingLeft: str | None
    before: dict[str, Any] | None
    after: dict[str, Any] | None


def _judge(jetpack: Service, made: Commission, answer: str | bytes) -> PlanCheck:
    return cast(PlanCheck, jetpack.judge_plan(made, answer, DEFAULT_AGENTS).json())


@operation("write", "POST /api/plans/request")
async def get_plan_request(call: Call, given: SourceAsText) -> PlanRequest:
    """How to turn prose, a plan or a goal into a plan with real dependencies. Follow it, then check the plan."""
    return await call.read(lambda _: PlanRequest(request=request.request(given.commission())))


@operation("write", "POST /api/plans/check")
async def check_plan(call: Call, given: AnswerAsText) -> PlanCheck:
    """Every fault of a plan that was written from a source or a goal. Load it once there is none."""
    return await call.read(lambda jetpack: _judge(jetpack, given.commission(), given.markdown))


@operation("read")
async def get_local_plan_request(call: Call, given: SourceAsFile) -> PlanRequest:
    """How to turn prose, a plan or a goal into a plan with real dependencies. Follow it, then call check_plan."""

    def work(jetpack: Service) -> PlanRequest:
        from coordinator.cli import project_file  # It is slow to import, and every job may start this server.

        made = given.commission(jetpack)
        made.require_free()
        made.verify = project_file.verify()
        return {"request": request.request(made)}

    return await call.read(work)


@operation("read")
async def check_local_plan(call: Call, given: AnswerAsFile) -> PlanCheck:
    """Every fault of a plan that was written from a source or a goal. Load it by its path once there is none."""
    if (given.markdown is None) == (given.path is None):
        raise Invalid("say what to check. Send either path or markdown")

    def work(jetpack: Service) -> PlanCheck:
        path = given.path and validation.required(given.path, "path")
        answer = original.read(Path(path), path) if path else given.markdown or ""
        return _judge(jetpack, given.commission(jetpack, path), answer)

    return await call.read(work)
