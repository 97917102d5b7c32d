"""Reads beads' issues.jsonl."""

from collections import Counter
from typing import Any

from coordinator.compat.importers.values import listed, minutes, moment, other_fields, sections, text
from coordinator.plans.imports import Backlog, Foreign
from datalayer import Invalid
from datalayer.model.transitions import Status

PRIORITIES = {"0": "critical", "1": "high", "2": "medium", "3": "low", "4": "low"}
# Leases cannot be imported, so work in progress becomes ready. Any other status goes to the inbox.
STATUSES: dict[str, Status] = {
    "open": "ready",
    "in_progress": "ready",
    "hooked": "ready",
    "blocked": "blocked",
    "closed": "completed",
}
BLOCKING_EDGES = ("blocks", "waits-for", "conditional-blocks")
NON_TASK_TYPES = ("message", "agent", "role", "rig", "event")
NO_TIME = "0001-01-01T00:00:00Z"  # Go writes this for a time that was never set.
# `bd ready` offers none of these as work.
HELD_BACK_TYPES = ("molecule", "merge-request")
HELD_BACK_FLAGS = ("pinned", "is_template")
# Fields that are always imported, or are beads' own bookkeeping. Any other is copied into the description.
KNOWN_FIELDS = (
    *("id", "title", "description", "design", "acceptance_criteria", "notes", "comments", "issue_type", "status"),
    *("assignee", "labels", "priority", "dependencies"),
    *("created_at", "closed_at", "updated_at", "_type", "content_hash"),
    *("dependency_count", "dependent_count", "comment_count"),
)


def read(rows: list[tuple[int, dict[str, Any]]]) -> Backlog:
    backlog = Backlog("beads", "beads", [], [])
    skipped: Counter[str] = Counter()
    for line, row in rows:
        if kind := _skip_reason(row):
            skipped[kind] += 1
        elif not ("id" in row and "title" in row):
            raise Invalid(f"line {line} has no id or no title, so it is not a beads issue. Mend or remove it")
        else:
            backlog.tasks.append(_task(line, row, backlog.warnings))
    backlog.warnings.extend(
        (0, f"{number:,} {kind} lines are not tasks, and were skipped") for kind, number in skipped.items()
    )

    names = {task.name for task in backlog.tasks}
    for task in backlog.tasks:
        dotted = task.name.rpartition(".")[0]
        if task.parent is None and dotted in names:
            task.parent = dotted
    parents = {task.parent for task in backlog.tasks if isinstance(task.parent, str)}
    epics = {line for line, row in rows if row.get("issue_type") == "epic"}
    for task in backlog.tasks:
        if task.line in epics and task.name not in parents and task.status in ("ready", "blocked"):
            task.status = "pending"
            backlog.warnings.append((task.line, f"{task.name}: an epic with no children goes to the inbox"))
    return backlog


def _skip_reason(row: dict[str, Any]) -> str | None:
    if "_schema" in row:
        return "schema"
    if row.get("_type", "issue") != "issue":
        return text(row["_type"])
    if text(row.get("status")).lower() == "tombstone":
        return "tombstone"
    if row.get("ephemeral"):
        return "ephemeral"
    return text(row["issue_type"]) if row.get("issue_type") in NON_TASK_TYPES else None


def _has_terms(link: dict[str, Any]) -> bool:
    return text(link.get("metadata")) not in ("", "{}")


def _task(line: int, row: dict[str, Any], warnings: list[tuple[int, str]]) -> Foreign:
    name = text(row["id"])
    status = text(row.get("status")).lower() or "open"
    links = [link if isinstance(link, dict) else {"depends_on_id": link} for link in listed(row.get("dependencies"))]
    edges = [(text(link.get("type")).lower() or "blocks", text(link.get("depends_on_id"))) for link in links]
    parent, *other_parents = dict.fromkeys(target for kind, target in edges if kind == "parent-child") or [None]
    notes = [f"its edge to a second parent, {other}, had to go" for other in other_parents]
    notes += [
        f"it was to run if {target} fails, and now waits for it"
        for kind, target in edges
        if kind == "conditional-blocks"
    ]
    if status not in (*STATUSES, "deferred", "pinned"):
        notes.append(f"its status, {status}, is not known, so it goes to the inbox")
    priority = text(row.get("priority")).upper().removeprefix("P") or "2"
    if priority not in PRIORITIES:
        notes.append(f"its priority, {text(row['priority'])}, is not from 0 to 4, so it is medium")
    kinds = [*filter(row.get, HELD_BACK_FLAGS), *(kind for kind in HELD_BACK_TYPES if kind == row.get("issue_type"))]
    held_back = bool(kinds) and status != "closed"
    if held_back:
        notes.append(f"beads does not offer it as work ({kinds[0]}), so it goes to the inbox")
    deferred = moment(row.get("defer_until"))
    if text(row.get("defer_until")) not in ("", NO_TIME) and not deferred and status != "closed":
        notes.append("its defer_until is not a time, so it goes to the inbox")
        held_back = True
    warnings.extend((line, f"{name}: {note}") for note in notes)

    comments = (one if isinstance(one, dict) else {"text": one} for one in listed(row.get("comments")))
    facts = {
        "id": name,
        "type": row.get("issue_type"),
        "status": status,
        "assignee": row.get("assignee"),
        "labels": ", ".join(map(text, listed(row.get("labels")))),
    }
    annotations = [(kind, target) for kind, target in edges if kind not in BLOCKING_EDGES and target != parent]
    annotations += [(f"edge to {text(it.get('depends_on_id'))}", it["metadata"]) for it in links if _has_terms(it)]
    estimate = minutes(row.get("estimated_minutes"))
    taken = {
        "estimated_minutes": estimate,
        "defer_until": (deferred and not held_back) or row.get("defer_until") == NO_TIME,
        "close_reason": status == "closed",
    }
    return Foreign(
        name=name,
        identity=text(row.get("created_at") or row["title"]),
        line=line,
        title=text(row["title"]),
        description=sections(
            row.get("description"),
            **{part: row.get(part) for part in ("design", "acceptance_criteria", "notes")},
            comments=[f"- {text(one.get('author')) or 'someone'}: {text(one.get('text'))}" for one in comments],
            in_beads=[
                *(f"- {label}: {text(value)}" for label, value in (*facts.items(), *annotations) if value),
                *other_fields(row, [*KNOWN_FIELDS, *filter(taken.get, taken)]),
            ],
        ),
        status="pending" if held_back or (deferred and status != "closed") else STATUSES.get(status, "pending"),
        note=text(row.get("close_reason")) if status == "closed" else None,
        priority=PRIORITIES.get(priority, "medium"),
        estimated_minutes=estimate,
        assignee="human" if row.get("assignee") == "human" or row.get("issue_type") == "gate" else "any",
        created_at=moment(row.get("created_at")),
        closed_at=moment(row.get("closed_at")),
        not_before=None if held_back else deferred,
        parent=parent,
        needs=[target for kind, target in edges if kind in BLOCKING_EDGES],
    )
