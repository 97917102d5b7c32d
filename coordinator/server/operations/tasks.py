"""Creating tasks, changing them, and moving them about the queue."""

import re
from collections.abc import Callable
from typing import Any, Literal, NotRequired

from pydantic import BaseModel, Field

from coordinator.render.durations import parse_time
from coordinator.render.json import timestamp
from coordinator.render.words import stays_finished
from coordinator.server import protocol
from coordinator.server.operations import claims
from coordinator.server.operations.base import (
    Call,
    Fenced,
    Given,
    Name,
    Names,
    OfTask,
    OneTask,
    Text,
    Title,
    When,
    Words,
    one,
    operation,
)
from coordinator.service.operations import Service
from datalayer import IllegalTransition, Invalid, Task
from datalayer.model import validation
from datalayer.model.records import Tests

Priority = Literal["critical", "high", "medium", "low", "P0", "P1", "P2"]
Assignee = Literal["any", "llm", "human"]
Place = Literal["top", "bottom", "inbox"]
Dependents = Literal["refuse", "release", "cascade"]


class Values(Given):
    title: Title | None = None
    body: Text | None = Field(None, description="The agent's brief.")
    assignee: Assignee | None = None
    priority: Priority | None = None
    project_id: Name | None = None
    depends_on: list[str] | None = Field(None, description="The ids of tasks that must land first.")
    select_values: dict[str, Name] | None = Field(None, description="An option for each select list, by its name.")
    required_skills: Names | None = None
    lane: Name | None = None
    estimated_minutes: int | None = Field(None, ge=0, le=validation.MAX_NUMBER)
    files: list[Text] | None = Field(None, description="Two tasks that name one file are never leased at once.")
    max_attempts: int | None = Field(None, ge=1, le=validation.MAX_NUMBER)
    check: Words | None = Field(None, description="A command that must pass before a run counts it as done.")
    tests: Tests | None = Field(None, description="It may change old tests, or writes tests first for a later task.")
    model: Name | None = Field(None, description="The model that its agent starts with.")

    def ours(self) -> dict[str, Any]:
        """The fields that were sent. A null empties a field that can be empty, and leaves any other alone."""
        sent = {name: getattr(self, name) for name in Values.model_fields if name in self.model_fields_set}
        kept = {name: EMPTY.get(name) if value is None else value for name, value in sent.items()}
        named = (name for name in kept if name != "organisation_id" and (kept[name] is not None or name in EMPTY))
        return {protocol.OUR_FIELDS.get(name, name): kept[name] for name in named}


EMPTY: dict[str, Any] = {
    **dict.fromkeys(("project_id", "estimated_minutes", "max_attempts", "check", "tests", "model")),
    **dict.fromkeys(("depends_on", "required_skills", "files"), ()),
    "body": "",
    "select_values": {},
}


class Subtask(BaseModel, strict=True):
    title: Title
    body: Text | None = None
    assignee: Assignee | None = None


class Placed(Values):
    place: Place | None = Field(None, description="With none, it is ranked like any other task.")
    scheduled_for: When | None = None
    subtasks: list[Title | Subtask] | None = Field(
        None, max_length=protocol.MOST_SUBTASKS, description="Titles to add."
    )


class NewTask(Placed):
    title: Title
    status: Literal["inbox", "active", "scheduled"] | None = None
    parent_id: str | None = None
    follows: str | None = Field(None, description="An earlier task, whose result the brief then has.")

    def home(self) -> tuple[str | None, str | None]:
        return self.parent_id, self.project_id


class Update(Fenced, Placed):
    status: protocol.Status | None = None
    result: Words | None = Field(None, description="Needed with the status `done`.")
    reason: Words | None = Field(None, description="The question, with the status `needs_human`.")
    dependents: Dependents = Field("refuse", description="What becomes of them, with the status `trashed`.")


class Triage(OfTask):
    place: Place | None = None
    priority: Priority | None = None
    assignee: Assignee | None = None
    project_id: Name | None = None
    answer: Text | None = Field(None, description="For a task that needs a human. Its next brief has this.")
    share: bool = Field(True, description="Make the answer a note on the plan too.")


class Schedule(OfTask):
    scheduled_for: When


class Order(OfTask):
    place: Literal["top", "bottom"] | None = None
    before: str | None = Field(None, description="The id of another task.")
    after: str | None = Field(None, description="The id of another task.")
    priority: Priority | None = None


class Removal(OfTask):
    dependents: Dependents = "refuse"


class Return(OfTask):
    answer: Text | None = None
    share: bool = Field(True, description="Make the answer a note on the plan too.")


class Updated(OneTask):
    notice: NotRequired[str]


async def _edit(call: Call, given: OfTask, steps: Callable[[Service, Task], object]) -> OneTask:
    def work(jetpack: Service) -> OneTask:
        steps(jetpack, jetpack.data.tasks.get(given.id))
        return one(jetpack, jetpack.data.tasks.get(given.id))

    return await call.write_atomically(work)


def _landing(place: Place | None, scheduled_for: str | None) -> dict[str, Any]:
    if scheduled_for is None:
        return {"place": place}
    return {"place": place or "top", "at": parse_time(scheduled_for)}


@operation("write", "POST /api/tasks", status=201)
async def create_task(call: Call, given: NewTask) -> OneTask:
    """Add a task. One with `scheduledFor` goes to the top at that time. One with subtasks is done when they are."""
    if given.status == "scheduled" and given.scheduled_for is None:
        raise Invalid("a scheduled task needs a time. Send scheduledFor")
    landing = _landing("inbox" if given.status == "inbox" else given.place, given.scheduled_for)

    def create(jetpack: Service) -> Task:
        own = {} if given.subtasks else landing
        values = given.ours()
        if given.depends_on:
            values["dependencies"] = jetpack.resolve_ids(given.depends_on, given.parent_id)
        task = jetpack.data.tasks.create(parent_id=given.parent_id, follows=given.follows, **values, **own)
        added = _add_subtasks(jetpack, task, given.subtasks or [])
        if landing["place"] == "top" and "at" not in landing:
            added.reverse()  # Each goes above the one before it, so the first must go last.
        for subtask in added:
            jetpack.data.tasks.update(subtask.id, **landing)
        return jetpack.data.tasks.get(task.id)

    def work(jetpack: Service) -> OneTask:
        task, _ = jetpack.adding(call.caller.job_task, lambda: create(jetpack))
        return one(jetpack, task)

    return await call.write_atomically(work)


def _add_subtasks(jetpack: Service, parent: Task, subtasks: list[str | Subtask]) -> list[Task]:
    children = set(jetpack.children([parent]).get(parent.id, []))
    new = [each for each in subtasks if not (isinstance(each, str) and each in children)]
    if any(isinstance(each, str) and re.fullmatch(r"bd-[0-9.]+", each) for each in new):
        raise Invalid("a task keeps its parent for good. Give new subtasks by title, or name the task in dependsOn")
    sent = ({"title": each} if isinstance(each, str) else each.model_dump(exclude_none=True) for each in new)
    return [jetpack.data.tasks.create(parent_id=parent.id, **Values.checked(each).ours()) for each in sent]


@operation("write", "PATCH /api/tasks/{id}")
async def update_task(call: Call, given: Update) -> Updated:
    """Change the fields that you send, all or none; null empties one. A change of status is fenced like its own
    operation."""

    def work(jetpack: Service) -> Updated:
        before = jetpack.data.tasks.get(given.id)
        steps(jetpack, before)
        after = jetpack.data.tasks.get(given.id)
        is_reworded = (before.title, before.description) != (after.title, after.description)
        if is_reworded and after.claimable and before.status == after.status == "completed":
            return {**one(jetpack, after), "notice": stays_finished(after.id)}
        return {"task": one(jetpack, after)["task"]}

    def steps(jetpack: Service, task: Task) -> None:
        tasks = jetpack.data.tasks
        # A client may send a whole task back. What it has not changed must not reach a group's subtasks.
        tasks.update(task.id, **{name: new for name, new in given.ours().items() if new != getattr(task, name)})
        _add_subtasks(jetpack, task, given.subtasks or [])
        was_scheduled = protocol.status(task) == "scheduled"
        if given.status not in (None, protocol.status(task)):
            _change_status(jetpack, call, given, task)
            if given.status == "done" and given.result and task.status == "completed":  # It was only archived.
                tasks.update(task.id, result=given.result)
        elif was_scheduled and given.scheduled_for is None and "scheduled_for" in given.model_fields_set:
            tasks.retry(task.id)
        elif given.result not in (None, task.result):
            if not task.closed:
                raise IllegalTransition(f"{task.id} is not done, so it has no result. Send the status done as well")
            tasks.update(task.id, result=given.result)
        new_time = None if was_scheduled and given.scheduled_for == timestamp(task.not_before) else given.scheduled_for
        tasks.update(task.id, **_landing(given.place, new_time))

    return await call.write_atomically(work)


def _change_status(jetpack: Service, call: Call, given: Update, task: Task) -> None:
    tasks = jetpack.data.tasks
    proof = call.proof(given)
    if task.archived:
        task = tasks.update(task.id, archived=False)
    if given.status == "scheduled" and given.scheduled_for is None:
        raise Invalid("a scheduled task needs a time. Send scheduledFor")
    ways: dict[str | None, Callable[[], object]] = {
        "inbox": lambda: tasks.update(task.id, place="inbox"),
        "active": lambda: jetpack.release(proof) if task.held else tasks.retry(task.id),
        "in_progress": lambda: claims.start(jetpack, call, claims.Start.checked(given.model_dump())),
        "needs_human": lambda: jetpack.park(proof, given.reason or claims.NO_QUESTION),
        "done": lambda: jetpack.complete(proof, given.result or ""),
        "trashed": lambda: tasks.drop(task.id, dependents=given.dependents),
        "archived": lambda: tasks.update(task.id, archived=True),
    }
    if given.status not in ("scheduled", protocol.status(task)):
        ways[given.status]()


@operation("write", "DELETE /api/tasks/{id}")
async def delete_task(call: Call, given: Removal) -> OneTask:
    """Trash a task, or archive one that is done. Nothing is erased, and `restore` brings it back."""
    return await _edit(call, given, lambda jetpack, task: jetpack.remove(task.id, given.dependents))


@operation("write", "POST /api/tasks/{id}/restore")
async def restore_task(call: Call, given: Return) -> OneTask:
    """Take a task out of the archive, or queue again one that is trashed, done or waiting for a person."""
    return await _edit(call, given, lambda jetpack, task: jetpack.restore(task.id, given.answer, share=given.share))


@operation("write", "POST /api/tasks/{id}/triage")
async def triage_task(call: Call, given: Triage) -> OneTask:
    """Make a task active: one from the inbox, a scheduled one, or one that needs a human. Its subtasks too."""
    values = Values.checked(given.model_dump(exclude_none=True)).ours() | {"place": given.place}
    return await _edit(
        call, given, lambda jetpack, task: jetpack.triage(task.id, given.answer, share=given.share, **values)
    )


@operation("write", "POST /api/tasks/{id}/schedule")
async def schedule_task(call: Call, given: Schedule) -> OneTask:
    """Hold a task back until a time, when it goes to the top."""
    landing = _landing(None, given.scheduled_for)
    return await _edit(call, given, lambda jetpack, task: jetpack.data.tasks.update(task.id, **landing))


@operation("write", "POST /api/tasks/{id}/reprioritize")
async def reprioritize_task(call: Call, given: Order) -> OneTask:
    """Move a task in the one global order. Give one of `place`, `before` and `after`, or a `priority`."""
    ways = sum(map(bool, (given.place, given.before, given.after)))
    if ways > 1 or not (ways or given.priority):
        raise Invalid("say where the task goes. Send one of place (top or bottom), before and after, or a priority")
    values: dict[str, Any] = {"place": given.place, "before": given.before, "behind": given.after}
    if given.priority:
        values["priority"] = given.priority
    return await _edit(call, given, lambda jetpack, task: jetpack.data.tasks.update(task.id, **values))
