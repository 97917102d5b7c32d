"""Makes a reply small enough for a model to read."""

import json
from typing import Any

BUDGET_BYTES = 7800
ROW = ("id", "title", "status", "priority", "projectId", "assignee", "assignedAgent")
ROW_TITLE = 120
# What a task has unless it says otherwise. With nulls and empty lists, these are left out.
USUAL = {"lane": "default", "organisationId": "default", "itemType": "task", "claimable": True, "maxAttempts": 3}
NEVER_TOLD = ("createdAt", "updatedAt", "depth", "line", "effectivePriority", "planId", "notBefore")
# The most characters of a text and items of a list, tried in turn.
CUTS = ((2000, 100), (500, 30), (200, 15), (80, 8), (40, 4), (20, 2))
KEPT_WHOLE = ("id", "token", "nextCursor", "code", "leaseUntil", "scheduledFor", "projectId")


def as_text(reply: Any) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def fits(reply: Any) -> bool:
    """A reply travels twice, as data and as text, and a client may escape all that is not ASCII."""
    return len(json.dumps([reply, as_text(reply)])) <= BUDGET_BYTES


def slim(task: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in task.items() if value and value != USUAL.get(key) and key not in NEVER_TOLD}


def row(task: dict[str, Any]) -> dict[str, Any]:
    return {key: task[key] for key in ROW if task[key] and task[key] != "any"} | {
        "title": _cut(task["title"], ROW_TITLE, 0)
    }


def shortened(reply: dict[str, Any], remedy: str, beside: object = None) -> dict[str, Any]:
    """`beside` travels with it, and is left whole."""
    attempt = reply
    for characters, items in CUTS:
        if fits([attempt, beside]):
            break
        attempt = _cut(reply, characters, items) | {"shortened": remedy}
    return attempt


def _cut(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, dict):
        return {key: part if key in KEPT_WHOLE else _cut(part, characters, items) for key, part in value.items()}
    if isinstance(value, list):
        return [_cut(part, characters, items) for part in value[:items]]
    return value[: characters - 1] + "…" if isinstance(value, str) and len(value) > characters else value
