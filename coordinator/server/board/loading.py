"""The Load page: previews a pasted plan, and loads it if that would still do what the preview showed."""

import io

from fastapi import Response

from coordinator.plans.load import NeedsConfirmation
from coordinator.plans.load_report import LoadReport
from coordinator.render.svg import dependencies
from coordinator.render.svg.markup import showable
from coordinator.render.words import count
from coordinator.server.board import consent, forms
from coordinator.server.board.render import quoted
from coordinator.server.board.visit import Visit
from datalayer.model.hierarchy import without_dropped
from planloader import PlanError

NEW = "new"


def load(visit: Visit) -> Response:
    into = visit.get("into")
    loading = visit.get("step") == "load"
    try:
        report = _load(visit, into, yes=True, dry_run=True)
        is_unseen = loading and "seen" not in visit.given
        if is_unseen and not report.unconfirmed:
            return _done(visit, _load(visit, into, yes=True))
        like = report.similar
        # A load takes some edits as new plans, since it cannot ask. A preview is that question.
        if like and like.is_edit and not (into or report.reloaded):
            into = like.plan.id
            report = _load(visit, into, yes=True, dry_run=True)
        version = _version(visit, report)
        if loading and visit.get("seen") == version:
            loaded = _confirmed(visit, into, report)
            if loaded.unconfirmed:  # The button said that it confirms the doubts of the preview.
                visit.jetpack.confirm_reading(loaded.plan.id, report.unconfirmed)
            return _done(visit, loaded)
    except PlanError as error:
        return visit.page("load.html", 422, report=None, problems=error.problems)
    picture = dependencies.draw(without_dropped([report.plan, *report.tasks]), report.graph.critical_path())
    similar = like.plan if like else None
    if report.reloaded:
        similar = None if visit.get("into") else report.plan
    shown = {"picture": picture, "similar": similar, "version": version, "outdated": loading and not is_unseen}
    warnings = [note for note in report.warnings if note not in report.doubts]
    return visit.page("load.html", 409 if loading else 200, report=report, problems=warnings, **shown)


def confirm(visit: Visit) -> Response:
    """Accept the doubts that a plan's page has shown. Any that it has gained since stay open."""
    plan = visit.jetpack.data.tasks.get(visit.id)
    visit.jetpack.confirm_reading(plan.id, visit.given.get("keys", "").split())
    if visit.jetpack.unconfirmed(plan.id, []):
        return visit.done(f"{quoted(plan)} has been loaded again meanwhile, and has other doubts to confirm.")
    return visit.done(f"Confirmed the tasks of {quoted(plan)}. Agents may start on them.")


def _text(visit: Visit) -> str:
    """As the preview's form will hold it: with no colour codes."""
    return showable(visit.given.get("text", ""))


def _load(visit: Visit, into: str | None, *, yes: bool, dry_run: bool = False) -> LoadReport:
    text = io.BytesIO(_text(visit).encode())
    is_new = into == NEW
    name = visit.get("name")
    return visit.jetpack.load(text, name=name, into=None if is_new else into, new=is_new, dry_run=dry_run, yes=yes)


def _done(visit: Visit, report: LoadReport) -> Response:
    message = f"Loaded {quoted(report.plan)} as a new plan, with {count(report.changes['added'], 'task')}."
    if report.reloaded:
        changes = ", ".join(f"{number:,} {kind}" for kind, number in report.changes.items() if number)
        message = f"Loaded it as an edit of {quoted(report.plan)}: {changes or 'no tasks'}."
    return visit.done(message, f"/board/graph?plan={report.plan.id}")


def _version(visit: Visit, report: LoadReport) -> str:
    """A hash of what the load would do. It has new items by title, since other additions would change their ids."""
    changes = [(kind, task.title if kind == "added" else task.id, detail) for kind, task, detail in report.differences]
    target = report.plan.id if report.reloaded else visit.caller.org
    return forms.digest(repr((_text(visit), target, changes)))


def _confirmed(visit: Visit, into: str | None, report: LoadReport) -> LoadReport:
    if dropped := [task.id for kind, task, _ in report.differences if kind == "removed"]:
        heading = f"This drops {count(len(dropped), 'task')}"
        touched = {"No longer in the plan": dropped}
        # Agreeing to this also answers the load's own questions, which are among its warnings.
        asked = next((message for line, message in report.warnings if not line), "")
        consent.require(visit, consent.Unconfirmed(heading, {"Drop them and load": {}}, asked, touched=touched))
    try:
        return _load(visit, into, yes=bool(dropped))
    except NeedsConfirmation as error:
        consent.require(visit, consent.Unconfirmed("Load it anyway?", {"Load it anyway": {}}, str(error)))
        return _load(visit, into, yes=True)
