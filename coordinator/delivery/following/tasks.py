"""The store's half of a look at a pull request: how far its tasks have come, and adding and withdrawing them."""

from collections.abc import Mapping, Sequence
from typing import Any

from coordinator.delivery.following import texts
from coordinator.delivery.following.rules import FOR_PERSON, Known, Stage, Work
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.changes import Change
from datalayer.model.transitions import PARKED
from datalayer.registries import feedback
from datalayer.registries.deliveries import PullRequest
from datalayer.tasks import attempts, changes, edits, lifecycle, rows

LONGEST_PATH = 500


def finished_parts(tx: Transaction, item_id: str) -> list[Task]:
    """The task itself, or those that its agent has split it into."""
    return [it for it in rows.subtree(tx, rows.get(tx, item_id)) if it.claimable and it.status == "completed"]


def landed(tx: Transaction, url: str) -> list[Change]:
    """The last landed change of each finished task that is not settled yet."""
    found = []
    for record in feedback.of(tx, url):
        if record.is_settled:
            continue
        for task in finished_parts(tx, record.item_id):
            found += [change for change in changes.of(tx, task.id) if change.landed_as][-1:]
    return found


def known(tx: Transaction, url: str, delivered: Mapping[str, str | None]) -> list[Known]:
    """`delivered` has the commit that each task has on the pull request."""
    found = []
    for record in feedback.of(tx, url):
        task = rows.get(tx, record.item_id)
        if task.status == "dropped":
            stage = Stage.DROPPED
        elif task.closed:
            is_missing = any(it.commit and not delivered.get(it.id) for it in finished_parts(tx, task.id))
            stage = Stage.UNDELIVERED if is_missing and not record.is_settled else Stage.DONE
        elif task.claimable and not attempts.of(tx, task.id):
            stage = Stage.UNTOUCHED
        else:
            stage = Stage.PARKED if task.status in PARKED else Stage.OPEN
        found.append(Known(record, stage))
    return found


def withdraw(tx: Transaction, item_id: str) -> None:
    edits.drop(tx, rows.get(tx, item_id), "release", "the pull request no longer asks for it")
    feedback.forget(tx, item_id)


def add(
    tx: Transaction,
    request: PullRequest,
    works: Sequence[Work],
    logs: Mapping[str, str | None],
    lane: str | None,
) -> list[Task]:
    """Of what GitHub has said, only a title, a description and a file's name go into a task."""
    assert request.url
    delivered = rows.get(tx, request.item_id)
    # A task with a child would become a group, so those for a lone task go beside it.
    parent, follows = (delivered.parent_id, delivered.id) if delivered.claimable else (delivered.id, None)
    added = []
    last_of_matrix: dict[str, str] = {}
    for work in works:
        draft = texts.draft(work, request.url, request.base, logs.get(work.subject))
        values: dict[str, Any] = {"title": draft.title, "description": draft.description, "files": _files(work)}
        values |= {"lane": lane or delivered.lane, "assignee": "any", "tests": None}
        # The jobs of a matrix mostly fail for one reason, so each agent is to see what the one before it did.
        matrix = work.subject.partition(" (")[0] if work.check and work.cause not in FOR_PERSON else None
        if matrix in last_of_matrix:
            values["dependencies"] = [last_of_matrix[matrix]]
        task = edits.create(tx, parent, delivered.repository, validation.clean(values) | {"follows": follows})
        if matrix:
            last_of_matrix[matrix] = task.id
        if draft.question:
            question = draft.question.replace("{id}", task.id)
            lifecycle.move(tx, [task], "asked", question, note=question)
        feedback.add(tx, request.url, task.id, work.cause, work.subject, work.covers)
        added.append(task)
    return added


def _files(work: Work) -> list[str]:
    """Tasks that name one file take turns."""
    if work.thread and work.thread.path.isprintable() and len(work.thread.path) <= LONGEST_PATH:
        return [work.thread.path]
    return []
