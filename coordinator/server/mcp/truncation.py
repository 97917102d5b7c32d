"""Truncation of tool replies, so that they take little of a model's context."""

import json
from typing import Any

BUDGET_BYTES = 7800
ROW_FIELDS = ("id", "title", "status", "priority", "projectId", "assignee", "assignedAgent")
ROW_TITLE_LENGTH = 120
# Default values, which `slim` omits along with nulls and empty lists.
DEFAULTS = {"lane": "default", "organisationId": "default", "itemType": "task", "claimable": True, "maxAttempts": 3}
OMITTED_FIELDS = ("createdAt", "updatedAt", "depth", "line", "effectivePriority", "planId", "notBefore")
# Limits on (characters per string, items per list), tried in order until the reply fits.
LIMITS = ((2000, 100), (500, 30), (200, 15), (80, 8), (40, 4), (20, 2))
NEVER_TRUNCATED = ("id", "token", "nextCursor", "code", "leaseUntil", "scheduledFor", "projectId")


def as_text(reply: Any) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def fits(reply: Any) -> bool:
    """Whether a reply is within budget. It is sent twice, as data and as text, and may be ASCII-escaped."""
    return len(json.dumps([reply, as_text(reply)])) <= BUDGET_BYTES


def slim(task: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in task.items() if value and value != DEFAULTS.get(key) and key not in OMITTED_FIELDS
    }


def row(task: dict[str, Any]) -> dict[str, Any]:
    return {key: task[key] for key in ROW_FIELDS if task[key] and task[key] != "any"} | {
        "title": _truncate(task["title"], ROW_TITLE_LENGTH, 0)
    }


def doubts_first(changes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Only those in doubt keep what was said of them, and they are the last to be cut."""
    rows = []
    for change in sorted(changes, key=lambda change: not change["inDoubt"]):
        left_out = ("title",) if change["inDoubt"] else ("title", "agentSaid", "review")
        rows.append({key: value for key, value in change.items() if value and key not in left_out})
    return rows


def shortened(reply: dict[str, Any], remedy: str, beside: object = None) -> dict[str, Any]:
    """Truncate `reply` until it fits, adding `remedy` as a note. `beside` counts toward the budget but is not cut."""
    attempt = reply
    for characters, items in LIMITS:
        if fits([attempt, beside]):
            break
        attempt = _truncate(reply, characters, items) | {"shortened": remedy}
    return attempt


def _truncate(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, dict):
        return {
            key: part if key in NEVER_TRUNCATED else _truncate(part, characters, items) for key, part in value.items()
        }
    if isinstance(value, list):
        return [_truncate(part, characters, items) for part in value[:items]]
    return value[: characters - 1] + "…" if isinstance(value, str) and len(value) > characters else value
