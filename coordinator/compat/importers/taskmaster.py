"""Reads Task Master's tasks.json. Each tag becomes a plan."""

from collections.abc import Collection, Iterator
from typing import Any

from coordinator.compat.importers.values import listed, other_fields, sections, text
from coordinator.plans.imports import Backlog, Foreign
from datalayer import Invalid
from datalayer.model.records import PRIORITIES
from datalayer.model.transitions import CLOSED, Status

# Any other status, "deferred" among them, means the inbox.
STATUSES: dict[str, Status] = {
    "pending": "ready",
    "in-progress": "ready",
    "blocked": "blocked",
    "review": "needs_human",
    "done": "completed",
    "completed": "completed",
    "cancelled": "dropped",
}
# Fields that are imported, or are Task Master's own bookkeeping. Any other is copied into the description.
KNOWN_FIELDS = (
    *("id", "title", "description", "details", "acceptanceCriteria", "testStrategy", "relevantFiles", "status"),
    *("priority", "dependencies", "subtasks", "parentId", "parentTaskId", "createdAt", "updatedAt"),
)


def tags(document: Any) -> dict[str, dict[str, Any]]:
    """The objects in a document that have a list of tasks, by tag. Empty if it is not Task Master's."""
    if not isinstance(document, dict):
        return {}
    found = {"master": document} if isinstance(document.get("tasks"), list) else {}
    found |= {tag: body for tag, body in document.items() if isinstance(body, dict)} | found
    return {tag: body for tag, body in found.items() if isinstance(body.get("tasks"), list)}


def read(document: Any) -> list[Backlog]:
    found = tags(document)
    backlogs = [_backlog(text(tag) or "untagged", body, found) for tag, body in found.items()]
    if found.get("master") is not document:
        unread = (text(name) for name, value in document.items() if name not in found and text(value))
        backlogs[0].warnings.extend((0, f"{name} has no list of tasks, and was skipped") for name in unread)
    return backlogs


def _backlog(tag: str, body: dict[str, Any], all_tags: Collection[str]) -> Backlog:
    backlog = Backlog("taskmaster", tag, [], [], sections("", in_task_master=other_fields(body, ["tasks", *all_tags])))
    backlog.tasks.extend(_tasks(backlog, body["tasks"], None))
    # In Task Master a cancelled task blocks its dependents, but in jetpack a dropped one releases them. Park the
    # dependents for a person to decide.
    cancelled = {task.name for task in backlog.tasks if task.status == "dropped"}
    questions: dict[int, str] = {}
    for task in backlog.tasks:
        unmet = ", ".join(name for name in task.needs if name in cancelled)
        question = f"It depends on {unmet}, which was cancelled." if unmet else questions.get(id(task.parent))
        if question and task.status not in CLOSED:
            questions[id(task)] = question
            task.status = "needs_human"
            task.note = question
            backlog.warnings.append((0, f"{task.name}: parked for a person. {question}"))
    return backlog


def _tasks(backlog: Backlog, rows: list[Any], parent: Foreign | None) -> Iterator[Foreign]:
    tag = backlog.name
    for position, row in enumerate(rows, start=1):
        if not isinstance(row, dict):
            raise Invalid(f"entry {position} of {parent.name if parent else tag} is not a task. Mend or remove it")
        source_status = text(row.get("status")).lower() or "pending"
        status = STATUSES.get(source_status, "pending")
        if parent and parent.status in ("dropped", "pending") and status not in CLOSED:
            status = parent.status
        priority = text(row.get("priority")).lower()
        default_priority = parent.priority if parent else "medium"
        task = Foreign(
            name=_name(tag, row.get("id", position), parent),
            identity=f"{parent.identity if parent else ''}/{text(row.get('title'))}",
            title=text(row.get("title")),
            description=sections(
                row.get("description"),
                details=row.get("details"),
                acceptance_criteria=row.get("acceptanceCriteria"),
                test_strategy=row.get("testStrategy"),
                relevant_files=row.get("relevantFiles"),
                in_task_master=other_fields(row, KNOWN_FIELDS),
            ),
            status=status,
            note="It was in review." if status == "needs_human" else None,
            priority=priority if priority in PRIORITIES else default_priority,
            parent=parent,
            needs=[_name(tag, needs, parent) for needs in listed(row.get("dependencies"))],
        )
        if source_status not in (*STATUSES, "deferred"):
            backlog.warnings.append(
                (0, f"{task.name}: its status, {source_status}, is not known, so it goes to the inbox")
            )
        if priority not in (*PRIORITIES, ""):
            backlog.warnings.append(
                (0, f"{task.name}: its priority, {priority}, is not known, so it is {task.priority}")
            )
        yield task
        yield from _tasks(backlog, listed(row.get("subtasks")), task)


def _name(tag: str, reference: Any, parent: Foreign | None) -> str:
    """The full name for an id. Within a subtask, a bare number refers to a sibling and a dotted one is absolute."""
    return f"{parent.name}.{text(reference)}" if parent and "." not in text(reference) else f"{tag}:{text(reference)}"
