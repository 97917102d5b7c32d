"""The Load page: previews a pasted plan, and loads it if that would still do what the preview showed."""

import io

from fastapi import Response
from fastapi.responses import RedirectResponse

from coordinator.plans.load import NeedsConfirmation
from coordinator.plans.load_report import LoadReport
from coordinator.render.svg import dependencies
from coordinator.render.words import count
from coordinator.server.board import consent, forms
from coordinator.server.board.visit import Visit
from datalayer import Task
from datalayer.model.hierarchy import without_dropped
from planloader import PlanError

MOST_COMPARED = 500
NEW = "new"
UNNAMED = "Plan"
"""The title that pasted text gets if it has no heading. Such text may be an edit of a plan with any title."""


def load(visit: Visit) -> Response:
    into = None if visit.get("into") == NEW else visit.get("into")
    loading = visit.get("step") == "load"
    try:
        report = _load(visit, into, yes=True, dry_run=True)
        if loading and "seen" not in visit.given and not report.unconfirmed:
            return _to_graph(_load(visit, into, yes=True))
        similar, is_edit = (None, False) if report.reloaded else _most_like(visit, report)
        if similar and is_edit and not visit.get("into"):
            into = similar.id
            report = _load(visit, into, yes=True, dry_run=True)
        version = _version(visit, report)
        if loading and visit.get("seen") == version:
            loaded = _confirmed(visit, into, report)
            if loaded.unconfirmed:  # The button said that it confirms the doubts of the preview.
                visit.jetpack.confirm_reading(loaded.plan.id, report.unconfirmed)
            return _to_graph(loaded)
    except PlanError as error:
        return visit.page("load.html", 422, report=None, problems=error.problems)
    picture = dependencies.draw(without_dropped([report.plan, *report.tasks]), report.graph.critical_path())
    shown = {"picture": picture, "similar": similar, "version": version, "outdated": loading and "seen" in visit.given}
    warnings = [note for note in report.warnings if note not in report.doubts]
    return visit.page("load.html", 409 if loading else 200, report=report, problems=warnings, **shown)


def _load(visit: Visit, into: str | None, *, yes: bool, dry_run: bool = False) -> LoadReport:
    text = io.BytesIO(visit.given.get("text", "").encode())
    return visit.jetpack.load(text, name=visit.get("name"), into=into, dry_run=dry_run, yes=yes)


def _to_graph(report: LoadReport) -> Response:
    return RedirectResponse(f"/board/graph?plan={report.plan.id}", 303)


def _most_like(visit: Visit, report: LoadReport) -> tuple[Task | None, bool]:
    """The stored plan that this text resembles, and whether it is surely an edit of it. Pasted text has no path to
    tell that by."""
    titles = list(dict.fromkeys(task.title for task in report.tasks if task.claimable))[:MOST_COMPARED]
    plans = visit.jetpack.plans_with(report.plan.title, titles)
    names = {report.plan.title} | {plan.title for plan, _ in plans if report.plan.title == UNNAMED}
    alike = [
        (plan, plan.title in names and 4 * shared >= len(titles))
        for plan, shared in sorted(plans, key=lambda pair: -pair[1])
        if plan.title == report.plan.title or 2 * shared >= len(titles)
    ]
    return max(alike, key=lambda pair: pair[1], default=(None, False))


def _version(visit: Visit, report: LoadReport) -> str:
    """A hash of what the load would do. It has new items by title, since other additions would change their ids."""
    changes = [(kind, task.title if kind == "added" else task.id, detail) for kind, task, detail in report.differences]
    target = report.plan.id if report.reloaded else visit.caller.org
    return forms.digest(repr((visit.given.get("text"), target, changes)))


def _confirmed(visit: Visit, into: str | None, report: LoadReport) -> LoadReport:
    if dropped := [task.id for kind, task, _ in report.differences if kind == "removed"]:
        heading = f"This drops {count(len(dropped), 'task')}"
        touched = {"No longer in the plan": dropped}
        consent.require(visit, consent.Unconfirmed(heading, {"Drop them and load": {}}, touched=touched))
    try:
        return _load(visit, into, yes=bool(dropped))
    except NeedsConfirmation as error:
        consent.require(visit, consent.Unconfirmed("Load it anyway?", {"Load it anyway": {}}, str(error)))
        return _load(visit, into, yes=True)
