"""The board's actions. Each handles one form, in one transaction."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from fastapi import Response

from coordinator.render.words import stopped_by
from coordinator.server.board import consent, decisions, fleet, forms, loading, names
from coordinator.server.board.consent import Unconfirmed
from coordinator.server.board.render import quoted, task_page
from coordinator.server.board.visit import Visit
from datalayer import Invalid, Proof, Refused, Task
from datalayer.errors import HasDependents
from datalayer.model import inheritance
from datalayer.model.states import state_of


def add(visit: Visit) -> Response:
    if visit.get("seen") not in (None, visit.caller.org):
        raise Refused("you have switched to another organisation since this page was shown. Nothing was changed")
    jetpack = visit.jetpack
    inside = visit.get("parent")
    parent = names.ids_of(jetpack, [inside], None)[0] if inside else None
    values = {"title": ""} | _values(visit, parent)

    def steps() -> Task:
        around = jetpack.data.tasks.get(parent) if parent else None
        place: Any = visit.get("place")
        create = partial(
            jetpack.data.tasks.create, parent_id=parent, place=place or None, follows=None, at=None, **values
        )
        task, touched = consent.attempt(visit, create)
        if touched:
            text = ""
            if around and around.closed and not jetpack.data.tasks.get(around.id).closed:
                text = f"{around.id} is {'finished' if around.status == 'completed' else 'dropped'}. This reopens it."
            consent.require(visit, Unconfirmed("Adding it changes other items", {"Add it": {}}, text, touched=touched))
        return jetpack.data.tasks.get(task.id)

    added = jetpack.atomically(steps)
    where = " to the inbox" if state_of(added) == "inbox" else ""
    return visit.done(f"Added {quoted(added)}{where}.", task_page(added.id))


def edit(visit: Visit) -> Response:
    tasks = visit.jetpack.data.tasks
    values = _values(visit, visit.id, tasks.get(visit.id).dependencies)

    def steps() -> None:
        task = tasks.get(visit.id)
        if theirs := forms.overwritten(visit.given, task):
            texts = {
                f"{whose} {forms.LABELS[name]}": text or "(empty)"
                for name in theirs
                for whose, text in (("Their", theirs[name]), ("Your", visit.given[name]))
            }
            replace = {f"was_{name}": forms.digest(value) for name, value in theirs.items()}
            raise Unconfirmed("Someone has changed this meanwhile", {"Replace theirs": replace}, quoted=texts)
        _, touched = consent.attempt(visit, lambda: tasks.update(task.id, **values))
        if touched:
            fields = [name for name in values if name in inheritance.ON_EDIT]
            texts = {f"New {forms.LABELS[name]}": visit.get(name) or "none" for name in fields}
            heading = "Saving this changes other items"
            consent.require(visit, Unconfirmed(heading, {"Change them": {}}, "", texts, touched, fields))

    visit.jetpack.atomically(steps)
    task = tasks.get(visit.id)
    is_finished = task.claimable and task.status == "completed"
    return visit.done("Saved. It stays finished until you reopen it." if is_finished else "Saved.")


def _values(visit: Visit, near: str | None, waits_for: Sequence[str] = ()) -> dict[str, Any]:
    values = forms.changed(visit.given)
    if "dependencies" in values:
        values["dependencies"] = names.ids_of(visit.jetpack, values["dependencies"], near, waits_for)
    return values


def move(visit: Visit) -> Response:
    side = next((side for side in ("before", "behind") if visit.get(side)), None)

    def steps() -> Task:
        task = consent.current(visit)
        if visit.get("place") == "inbox":
            visit.jetpack.data.tasks.update(task.id, place="inbox")
        else:
            visit.jetpack.move(task.id, side or visit.get("place") or "", side and visit.get(side))
        return task

    before = visit.jetpack.atomically(steps)
    task = visit.jetpack.data.tasks.get(before.id)
    where = {"top": " to the top", "bottom": " to the bottom", "inbox": " to the inbox"}.get(
        visit.get("place") or "", ""
    )
    message = f"Moved {quoted(task)}{where}."
    if task.priority != before.priority:
        message += f" Its priority went from {before.priority} to {task.priority}, like its neighbour’s."
    return visit.done(message)


def retry(visit: Visit) -> Response:
    """Put a task back in the queue. The buttons that answer, retry, queue, reopen and restore all do this."""
    jetpack = visit.jetpack
    tasks = jetpack.data.tasks
    answer = visit.get("answer")

    def steps() -> Task:
        task = consent.current(visit)
        is_question = task.status == "needs_human" and not stopped_by(task.note)
        if is_question and "answer" in visit.given and not answer:
            raise Invalid("the answer is empty. Give a few words")
        others = jetpack.dropped_with(task) if task.status == "dropped" and visit.get("with") == "others" else []

        outside: list[str] = []  # Those of `others` that do not come back with the item itself.

        def queue() -> Task:
            queued = tasks.retry(task.id, answer, share=not visit.get("private"))
            for id in others:
                if tasks.get(id).status == "dropped":
                    tasks.retry(id)
                    outside.append(id)
            return queued

        _, touched = consent.attempt(visit, queue)
        if task.status == "completed":
            text = "It goes back to the queue, and its result is cleared."
            result = {"Result": task.result or "none"}
            consent.require(visit, Unconfirmed("Reopen this task?", {"Reopen it": {}}, text, result, touched))
        elif touched and task.closed and visit.get("with") != "nothing":  # That is less than the user was shown.
            buttons = {"Restore them all": {}, "Only this one": {"with": "nothing"}} if outside else {"Restore it": {}}
            consent.require(visit, Unconfirmed("Restoring it changes other items", buttons, touched=touched))
        return task

    task = jetpack.atomically(steps)
    did = {"needs_human": "Answered", "completed": "Reopened", "dropped": "Restored"}.get(task.status, "Queued")
    return visit.done(f"{'Queued' if stopped_by(task.note) and not task.closed else did} {quoted(task)}.")


def complete(visit: Visit) -> Response:
    name = visit.caller.name
    result = visit.get("result") or f"marked as done by {name}"
    task = visit.jetpack.atomically(
        lambda: visit.jetpack.complete(Proof(consent.current(visit).id, name, bearer=name), result)
    )
    return visit.done(f"Marked {quoted(task)} as done.")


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
    return visit.done(f"Dropped {quoted(jetpack.data.tasks.get(visit.id))}.")


ACTIONS: dict[str, Callable[[Visit], Response]] = {
    "/board/tasks": add,
    "/board/tasks/{id}/edit": edit,
    "/board/tasks/{id}/move": move,
    "/board/tasks/{id}/retry": retry,
    "/board/tasks/{id}/complete": complete,
    "/board/tasks/{id}/drop": drop,
    "/board/tasks/{id}/decision": decisions.decide,
    "/board/tasks/{id}/revert": decisions.revert,
    "/board/tasks/{id}/note": fleet.note,
    "/board/tasks/{id}/stop": fleet.stop,
    "/board/tasks/{id}/confirm": loading.confirm,
    "/board/runs/{id}/stop": fleet.stop_run,
    "/board/plans": loading.load,
}
