"""The board's actions. Each handles one form with one call to the service."""

import io
from collections.abc import Callable
from typing import Any

from fastapi import Response
from fastapi.responses import RedirectResponse

from coordinator.render.svg import dependencies
from coordinator.server.board import fleet, forms, review
from coordinator.server.board.render import task_page
from coordinator.server.board.visit import Visit
from datalayer import Proof
from datalayer.model.hierarchy import without_dropped
from planloader import PlanError


def add(visit: Visit) -> Response:
    place: Any = visit.get("place")
    values = {"title": ""} | forms.changed(visit.given)
    task = visit.jetpack.data.tasks.create(parent_id=visit.get("parent"), place=place, follows=None, at=None, **values)
    return RedirectResponse(task_page(task.id), 303)


def edit(visit: Visit) -> Response:
    visit.jetpack.data.tasks.update(visit.id, **forms.changed(visit.given))
    return visit.back()


def move(visit: Visit) -> Response:
    place: Any = visit.get("place")
    visit.jetpack.data.tasks.update(visit.id, place=place, before=visit.get("before"), behind=visit.get("behind"))
    return visit.back()


def retry(visit: Visit) -> Response:
    visit.jetpack.retry_if(visit.id, visit.get("status"), visit.get("answer"))
    return visit.back()


def complete(visit: Visit) -> Response:
    name = visit.caller.name
    visit.jetpack.complete(Proof(visit.id, name, bearer=name), visit.get("result") or f"marked as done by {name}")
    return visit.back()


def drop(visit: Visit) -> Response:
    dependents: Any = visit.get("dependents") or "refuse"
    visit.jetpack.data.tasks.drop(visit.id, dependents=dependents, reason=visit.get("reason") or "")
    return visit.back()


def load(visit: Visit) -> Response:
    preview = visit.get("step") != "load"
    text = io.BytesIO(visit.given.get("text", "").encode())
    try:
        # The preview shows what a reload would drop, so submitting it counts as confirmation.
        report = visit.jetpack.load(
            text, name=visit.get("name"), into=visit.get("into"), dry_run=preview, yes=not preview
        )
    except PlanError as error:
        return visit.page("load.html", 422, report=None, problems=error.problems)
    if not preview:
        return RedirectResponse(f"/board/graph?plan={report.plan.id}", 303)
    picture = dependencies.draw(without_dropped([report.plan, *report.tasks]), report.graph.critical_path())
    warnings = [note for note in report.warnings if note not in report.doubts]
    return visit.page("load.html", report=report, problems=warnings, picture=picture)


ACTIONS: dict[str, Callable[[Visit], Response]] = {
    "/board/tasks": add,
    "/board/tasks/{id}/edit": edit,
    "/board/tasks/{id}/move": move,
    "/board/tasks/{id}/retry": retry,
    "/board/tasks/{id}/complete": complete,
    "/board/tasks/{id}/drop": drop,
    "/board/tasks/{id}/decision": review.decide,
    "/board/tasks/{id}/note": fleet.note,
    "/board/tasks/{id}/stop": fleet.stop,
    "/board/plans": load,
}
