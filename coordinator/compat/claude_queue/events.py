"""The types of hook events and their replies."""

from typing import Any

Event = dict[str, Any]
Reply = dict[str, Any] | None


def block(reason: str) -> dict[str, Any]:
    return {"decision": "block", "reason": reason}
