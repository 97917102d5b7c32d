"""The board's page of the fleet at work, and its actions."""

from fastapi import Response

from coordinator.runner.model import Stage
from coordinator.server.board import consent, logs
from coordinator.server.board.visit import Visit
from datalayer import Invalid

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
    return visit.page(
        "fleet.html",
        runs=jetpack.live_runs(),
        last_run=jetpack.last_run(),
        working=working,
        queued=queued,
        most=MOST_SHOWN,
        tasks=jetpack.find(it.task_id for it in shown),
        tails=tails,
        waiting=jetpack.waiting_for_review(),
        for_run=jetpack.waiting_for_run(),
    )


def note(visit: Visit) -> Response:
    jetpack = visit.jetpack
    now = bool(visit.get("now"))

    def steps() -> None:
        task = consent.current(visit)
        if now:
            visit.caller.require("admin")
        jetpack.note(task.id, visit.get("text") or "", now=now)

    jetpack.atomically(steps)
    return visit.back()


def stop(visit: Visit) -> Response:
    task = visit.jetpack.data.tasks.get(visit.id)
    visit.caller.require("admin")
    number = visit.get("attempt") or ""
    if not number.isdecimal():
        raise Invalid("the form does not say which attempt to stop. Load the page again")
    visit.jetpack.stop_attempt(task.id, int(number[:9]))
    return visit.back()
