"""What a hook is given, and what it answers."""

from typing import Any

Event = dict[str, Any]
Reply = dict[str, Any] | None


def block(reason: str) -> dict[str, Any]:
    return {"decision": "block", "reason": reason}
