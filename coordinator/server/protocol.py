"""The mapping between jetpack's records and AceProtocol's statuses and field names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from coordinator.render.json import record_json, task_json
from coordinator.service.operations import Service
from datalayer import Organisation, Project, Task
from datalayer.model import validation
from datalayer.model.pages import Filter
from datalayer.model.states import state_of

Status = Literal["inbox", "active", "in_progress", "needs_human", "scheduled", "done", "trashed", "archived"]
# The states that each status stands for. An archived item is "archived" whatever its state.
STATUSES: dict[Status, tuple[str, ...]] = {
    "inbox": ("inbox",),
    "active": ("ready", "blocked", "pending_retry"),
    "in_progress": ("working",),
    "needs_human": ("needs_human", "failed"),
    "scheduled": ("scheduled",),
    "done": ("completed",),
    "trashed": ("dropped",),
    "archived": ("archived",),
}
STATUS_OF = {state: status for status, states in STATUSES.items() for state in states}
OUR_FIELDS = {"body": "description", "depends_on": "dependencies", "project_id": "project"}
PROTOCOL_KEYS = {
    "description": "body",
    "dependencies": "dependsOn",
    "project": "projectId",
    "org": "organisationId",
    "status": "state",
}
MOST_SUBTASKS = 100


class TaskJson(TypedDict):
    """A task. It also has the other fields of `jetpack show --json`."""

    id: str
    title: str
    body: str
    status: Status
    state: str
    assignee: Literal["any", "llm", "human"]
    priority: str
    result: str | None
    projectId: str | None
    organisationId: str
    parentId: str | None
    subtasks: list[str]
    subtaskCount: int
    selectValues: dict[str, str]
    scheduledFor: str | None
    dependsOn: list[str]
    claimable: bool
    assignedAgent: str | None
    leaseUntil: str | None
    evidence: NotRequired[dict[str, str] | None]


class ProjectJson(TypedDict):
    id: str
    name: str
    organisationId: str
    workingDir: str
    stack: str
    commands: str
    repo: str
    persona: str
    dontDo: str
    definitionOfDone: str
    instructions: str


class OrganisationJson(TypedDict):
    id: str
    name: str
    context: str


def status(task: Task) -> Status:
    return "archived" if task.archived else STATUS_OF[state_of(task)]


def with_status(statuses: Iterable[str]) -> Filter:
    chosen = [validation.choice(name, "status", STATUSES) for name in statuses]
    return Filter([state for name in chosen for state in STATUSES[name]], archived="archived" in chosen)


def tasks_json(jetpack: Service, tasks: Sequence[Task]) -> list[TaskJson]:
    children = jetpack.children(tasks)
    return [_task_json(task, children.get(task.id, [])) for task in tasks]


def tree_json(tree: Sequence[Task]) -> list[TaskJson]:
    """Like `tasks_json`, without a query: `tree` must include the children of each item."""
    children = defaultdict(list)
    for task in tree:
        children[task.parent_id].append(task.id)
    return [_task_json(task, children.get(task.id, [])) for task in tree]


def _task_json(task: Task, children: list[str]) -> TaskJson:
    fields: dict[str, Any] = task_json(task)
    for ours, theirs in PROTOCOL_KEYS.items():
        fields[theirs] = fields.pop(ours)
    fields["status"] = status(task)
    fields["scheduledFor"] = fields["notBefore"] if fields["status"] == "scheduled" else None
    fields["subtasks"] = children[:MOST_SUBTASKS]
    fields["subtaskCount"] = len(children)
    return cast(TaskJson, fields)


def project_json(project: Project, org: str) -> ProjectJson:
    return cast(ProjectJson, {"id": project.name, **record_json(project), "organisationId": org})


def organisation_json(organisation: Organisation) -> OrganisationJson:
    return {"id": organisation.name, "name": organisation.name, "context": organisation.context}
