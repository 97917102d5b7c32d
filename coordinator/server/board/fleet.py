"""The board's page of the fleet at work, and its actions."""

from fastapi import Response

from coordinator.runner.model import Stage
from coordinator.server.board import consent, logs, runs
from coordinator.server.board.consent import Unconfirmed
from coordinator.server.board.render import quoted
from coordinator.server.board.visit import Visit
from datalayer import Invalid, NotFound, Task

MOST_SHOWN = 32
LOG_LINES = 40
QUEUED = (Stage.CHECK, Stage.LAND)


def watch(visit: Visit) -> Response:
    jetpack = visit.jetpack
    attempts = sorted(jetpack.under_way().values(), key=lambda it: (it.agent, it.started_at))
    queued = sorted(
        (it for it in attempts if it.branch and it.phase in QUEUED), key=lambda it: it.phase_at or it.started_at
    )
    working = [it for it in attempts if it not in queued]
    shown = [*working[:MOST_SHOWN], *queued[:MOST_SHOWN]]
    tails = {it.task_id: "\n".join((logs.tail(it) or "").splitlines()[-LOG_LINES:]) for it in shown}
    tasks = jetpack.find(it.task_id for it in shown)
    return visit.page(
        "fleet.html",
        runs=runs.shown(visit),
        ahead=jetpack.ahead_of(tasks.values()),
        working=working,
        queued=queued,
        most=MOST_SHOWN,
        tasks=tasks,
        tails=tails,
        waiting=jetpack.waiting_for_review(),
        for_run=jetpack.waiting_for_run(),
    )


def note(visit: Visit) -> Response:
    jetpack = visit.jetpack
    now = bool(visit.get("now"))

    def steps() -> tuple[Task, list[Task]]:
        task = consent.current(visit)
        if now:
            visit.caller.require("admin")
        return task, jetpack.note(task.id, visit.get("text") or "", now=now)

    task, interrupted = jetpack.atomically(steps)
    if interrupted:
        return visit.done(f"Interrupted {quoted(task)}. Its agent goes on with your note.")
    return visit.done(f"The note is in the next brief of {quoted(task)}. Its agent was not interrupted.")


def stop(visit: Visit) -> Response:
    jetpack = visit.jetpack
    jetpack.data.tasks.get(visit.id)
    visit.caller.require("admin")
    number = visit.get("attempt") or ""
    text = visit.get("text")
    if not number.isdecimal():
        raise Invalid("the form does not say which attempt to stop. Load the page again")

    def steps() -> Task:
        task = jetpack.data.tasks.get(visit.id)
        jetpack.stop_attempt(task.id, int(number[:9]))
        if text:
            jetpack.note(task.id, text)
        if task.pending_change == "revert":
            warning = f"The rejected code of {task.id} then stays on the branch, until you ask for a revert again."
            consent.require(visit, Unconfirmed("Stop this revert?", {"Stop the revert": {}}, warning))
        return task

    task = jetpack.atomically(steps)
    message = f"Stopped {quoted(task)}. It waits for you."
    if task.pending_change == "revert":
        message = f"Stopped the revert of {quoted(task)}. Its rejected code stays on the branch."
    return visit.done(f"{message} Your note is in its next brief." if text else message)


def stop_run(visit: Visit) -> Response:
    if not visit.jetpack.stored_run(visit.id):
        raise NotFound("there is no such run")
    visit.caller.require("admin")
    now = bool(visit.get("now"))
    visit.jetpack.stop_run(visit.id, now=now)
    if now:
        return visit.done("The run is stopping its jobs. Their work so far is kept.")
    return visit.done("The run starts no more tasks, and ends when its jobs have finished.")
