"""The board's actions. Each handles one form, in one transaction."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import Response
from fastapi.responses import RedirectResponse

from coordinator.server.board import consent, fleet, forms, loading, names, review
from coordinator.server.board.consent import Unconfirmed
from coordinator.server.board.render import task_page
from coordinator.server.board.visit import Visit
from datalayer import Invalid, Proof, Refused, Task
from datalayer.errors import HasDependents
from datalayer.model import inheritance


def add(visit: Visit) -> Response:
    if visit.get("seen") not in (None, visit.caller.org):
        raise Refused("you have switched to another organisation since this page was shown. Nothing was changed")
    jetpack = visit.jetpack
    inside = visit.get("parent")
    parent = names.ids_of(jetpack, [inside], None)[0] if inside else None
    place: Any = visit.get("place")
    values = {"title": ""} | _values(visit, parent)

    def steps() -> Task:
        create = partial(jetpack.data.tasks.create, parent_id=parent, place=place, follows=None, at=None, **values)
        task, touched = consent.attempt(visit, create)
        if touched:
            consent.require(visit, Unconfirmed("Adding it changes other items", {"Add it": {}}, touched=touched))
        return task

    added = jetpack.atomically(steps)
    return RedirectResponse(task_page(added.id), 303)


def edit(visit: Visit) -> Response:
    tasks = visit.jetpack.data.tasks
    values = _values(visit, visit.id)

    def steps() -> None:
        task = tasks.get(visit.id)
        if theirs := forms.overwritten(visit.given, task):
            quoted = {
                f"{whose} {forms.LABELS[name]}": text or "(empty)"
                for name in theirs
                for whose, text in (("Their", theirs[name]), ("Your", visit.given[name]))
            }
            replace = {f"was_{name}": forms.digest(value) for name, value in theirs.items()}
            raise Unconfirmed("Someone has changed this meanwhile", {"Replace theirs": replace}, quoted=quoted)
        _, touched = consent.attempt(visit, lambda: tasks.update(task.id, **values))
        if touched:
            fields = [name for name in values if name in inheritance.ON_EDIT]
            quoted = {f"New {forms.LABELS[name]}": visit.get(name) or "none" for name in fields}
            heading = "Saving this changes other items"
            consent.require(visit, Unconfirmed(heading, {"Change them": {}}, "", quoted, touched, fields))

    visit.jetpack.atomically(steps)
    return visit.back()


def _values(visit: Visit, near: str | None) -> dict[str, Any]:
    values = forms.changed(visit.given)
    if "dependencies" in values:
        values["dependencies"] = names.ids_of(visit.jetpack, values["dependencies"], near)
    return values


def move(visit: Visit) -> Response:
    side = next((side for side in ("before", "behind") if visit.get(side)), None)

    def steps() -> None:
        task = consent.current(visit)
        if visit.get("place") == "inbox":
            visit.jetpack.data.tasks.update(task.id, place="inbox")
        else:
            visit.jetpack.move(task.id, side or visit.get("place") or "", side and visit.get(side))

    visit.jetpack.atomically(steps)
    return visit.back()


def retry(visit: Visit) -> Response:
    """Put a task back in the queue. The buttons that answer, retry, queue, reopen and restore all do this."""
    jetpack = visit.jetpack
    tasks = jetpack.data.tasks
    answer = visit.get("answer")

    def steps() -> None:
        task = consent.current(visit)
        if task.status == "needs_human" and "answer" in visit.given and not answer:
            raise Invalid("the answer is empty. Give a few words")
        others = jetpack.dropped_with(task) if task.status == "dropped" and visit.get("with") == "others" else []

        def queue() -> Task:
            queued = tasks.retry(task.id, answer, share=not visit.get("private"))
            for id in others:
                if tasks.get(id).status == "dropped":
                    tasks.retry(id)
            return queued

        _, touched = consent.attempt(visit, queue)
        if task.status == "completed":
            text = "It goes back to the queue, and its result is cleared."
            result = {"Result": task.result or "none"}
            consent.require(visit, Unconfirmed("Reopen this task?", {"Reopen it": {}}, text, result, touched))
        elif touched and task.closed:
            buttons = {"Restore them all": {}, "Only this one": {"with": ""}} if others else {"Restore it": {}}
            consent.require(visit, Unconfirmed("Restoring it changes other items", buttons, touched=touched))

    jetpack.atomically(steps)
    return visit.back()


def complete(visit: Visit) -> Response:
    name = visit.caller.name
    result = visit.get("result") or f"marked as done by {name}"
    visit.jetpack.atomically(
        lambda: visit.jetpack.complete(Proof(consent.current(visit).id, name, bearer=name), result)
    )
    return visit.back()


def drop(visit: Visit) -> Response:
    jetpack = visit.jetpack
    dependents: Any = visit.get("dependents") or "refuse"

    def steps() -> None:
        task = consent.current(visit)
        close = partial(jetpack.data.tasks.drop, task.id, dependents=dependents, reason=visit.get("reason") or "")
        _, touched = consent.attempt(visit, close)
        if touched:
            consent.require(visit, Unconfirmed("Dropping it changes other items", {"Drop": {}}, touched=touched))

    try:
        jetpack.atomically(steps)
    except HasDependents as error:
        buttons = {"Let them go ahead": {"dependents": "release"}, "Drop them too": {"dependents": "cascade"}}
        raise Unconfirmed("Others wait for it", buttons, str(error)) from None
    return visit.back()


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
    "/board/plans": loading.load,
}
