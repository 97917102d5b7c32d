"""Operations on claims: claim a task, renew or release it, and report the result."""

from datetime import timedelta
from typing import Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coordinator.scheduling.availability import Outlook
from coordinator.server import long_poll, protocol
from coordinator.server.operations.base import (
    Call,
    Fenced,
    Given,
    Name,
    Names,
    OneTask,
    Span,
    Words,
    one,
    operation,
    span,
)
from coordinator.service.operations import Service
from datalayer import Claim, Invalid, Proof
from datalayer.model import validation
from datalayer.model.records import DEFAULT_LEASE
from datalayer.model.terms import make_terms

MAX_WAIT = timedelta(hours=1)
NO_QUESTION = "A person is needed."


class NextRequest(Given):
    agent: Name | None = Field(None, description="A name for the log. Default: the caller's.")
    skills: Names = Field([], description="What you can do, with commas. With none, you take anything.")
    lane: Name = "default"
    plan: str | None = Field(None, description="Only from the plan with this id.")
    lease: Span = DEFAULT_LEASE.total_seconds()
    wait: Span = Field(0, description="How long to block while the reason is `waiting`: seconds, or such as 5m.")

    def home(self) -> tuple[str | None, str | None]:
        return self.plan, None


class Start(Fenced):
    agent: Name | None = None
    lease: Span = DEFAULT_LEASE.total_seconds()


class Completion(Fenced):
    result: Words = Field(description="What was done.")
    tests_first: bool = Field(False, description="In a run: you wrote only tests, which a later task is to pass.")


class Renewal(Fenced):
    lease: Span | None = None


class Release(Fenced):
    delay: Span | None = None


class Failure(Fenced):
    reason: Words = Field(description="What went wrong, for the next attempt.")


class Question(Fenced):
    reason: Words = Field(NO_QUESTION, description="What you need.")


class ClaimedTask(protocol.TaskJson):
    project: protocol.ProjectJson | None


class Next(TypedDict):
    task: ClaimedTask | None
    token: NotRequired[str]
    context: NotRequired[str]
    reason: NotRequired[Literal["waiting", "drained", "stuck"]]
    detail: NotRequired[str]


class Started(OneTask):
    token: NotRequired[str]


@operation("write", "GET /api/next", "POST /api/next")
async def get_next_task(call: Call, given: NextRequest) -> Next:
    """Claim the best ready task for 15 minutes. `context` is all that you need to do it. With no task, `reason` is
    `waiting` (ask again), `drained` (stop) or `stuck` (a person is needed)."""
    agent = call.caller.name if given.agent is None else given.agent
    terms = make_terms(agent, given.skills, given.lane, given.plan, span(given.lease), bearer=call.bearer)
    wait = span(given.wait)
    if not timedelta(0) <= wait <= MAX_WAIT:
        raise Invalid("the wait must be from 0 to 3600 seconds. Ask again when it is over")

    def take(jetpack: Service) -> Next | None:
        claim = jetpack.next_on(terms)
        return _claim_reply(jetpack, claim) if claim else None

    outcome: Next | Outlook | None = await call.write_batched(take)
    if outcome is None and wait:
        outcome = await long_poll.wait_for(call, terms, wait.total_seconds(), lambda: call.write_batched(take))
    if outcome is None:
        outcome = await call.read(lambda jetpack: jetpack.outlook_for(terms))
    if isinstance(outcome, Outlook):
        return {"task": None, "reason": outcome.reason, "detail": outcome.detail}
    # The client has disconnected. Release the task, or it would stay idle for the whole lease and use an attempt.
    if outcome["task"] and await call.disconnected():
        undelivered = Proof(outcome["task"]["id"], token=outcome["token"])
        await call.write_batched(lambda jetpack: jetpack.release(undelivered))
    return outcome


def _claim_reply(jetpack: Service, claim: Claim) -> Next:
    task = claim.task
    project = protocol.project_json(jetpack.data.projects.get(task.project), task.org) if task.project else None
    # AceProtocol agents carry out the body, so it must never be empty.
    claimed: ClaimedTask = {**one(jetpack, task)["task"], "body": task.description or task.title, "project": project}
    return {"task": claimed, "token": claim.token, "context": claim.brief}


@operation("write", "POST /api/tasks/{id}/complete")
async def complete_task(call: Call, given: Completion) -> OneTask:
    """Finish a task, with a short result. It is safe to repeat."""
    proof = call.proof(given)
    result = validation.required(given.result, "result")

    def complete(jetpack: Service) -> OneTask:
        return one(jetpack, jetpack.complete(proof, result, tests_first=given.tests_first))

    return await call.write_batched(complete)


@operation("write", "POST /api/tasks/{id}/start")
async def start_task(call: Call, given: Start) -> Started:
    """Mark a task as started. One that nobody holds is claimed first, and the reply has its token."""
    return await call.write_atomically(lambda jetpack: start(jetpack, call, given))


def start(jetpack: Service, call: Call, given: Start) -> Started:
    if given.token or jetpack.data.tasks.get(given.id).held:
        return {"task": one(jetpack, jetpack.start(call.proof(given)))["task"]}
    terms = make_terms(given.agent or call.caller.name, lease=span(given.lease), bearer=call.bearer)
    claim = jetpack.claim_on(terms, given.id)
    return {**one(jetpack, jetpack.start(claim)), "token": claim.token}


@operation("write", "POST /api/tasks/{id}/renew")
async def renew_lease(call: Call, given: Renewal) -> OneTask:
    """Keep a task that takes long: its lease starts again from now."""
    proof = call.proof(given)
    lease = None if given.lease is None else span(given.lease)
    return await call.write_batched(lambda jetpack: one(jetpack, jetpack.renew(proof, lease)))


@operation("write", "POST /api/tasks/{id}/release")
async def release_task(call: Call, given: Release) -> OneTask:
    """Hand a task back without using an attempt. With `delay`, nobody gets it for that long."""
    proof = call.proof(given)
    delay = None if given.delay is None else span(given.delay)
    return await call.write(lambda jetpack: one(jetpack, jetpack.release(proof, delay)))


@operation("write", "POST /api/tasks/{id}/fail")
async def fail_task(call: Call, given: Failure) -> OneTask:
    """Give up on this attempt. The task comes back after a backoff, until it is out of attempts."""
    proof = call.proof(given)
    return await call.write(lambda jetpack: one(jetpack, jetpack.fail(proof, given.reason)))


@operation("write", "POST /api/tasks/{id}/needs-human")
async def flag_needs_human(call: Call, given: Question) -> OneTask:
    """Park a task until a person answers, and end its lease."""
    proof = call.proof(given)
    return await call.write(lambda jetpack: one(jetpack, jetpack.park(proof, given.reason)))
