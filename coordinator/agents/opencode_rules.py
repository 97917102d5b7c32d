"""What opencode may do. Versions 1 and 2 take their rules in different variables, and each ignores the other's."""

import json
from contextlib import suppress
from typing import Any

from coordinator.agents.adapter import Invocation
from coordinator.agents.allowed import simple_commands
from coordinator.setup import json_settings
from datalayer import Invalid

PERMISSION = "OPENCODE_PERMISSION"
SETTINGS = "OPENCODE_CONFIG_CONTENT"


def for_version_1(invocation: Invocation) -> dict[str, str]:
    if invocation.may_run_anything:
        return {}
    # The last rule that matches wins, and one spelt like a rule of the user's would take that one's place.
    rules = {"**": "deny"}
    for pattern in _patterns(invocation):
        rules |= {pattern: "allow", f"{pattern} **": "allow"}
    permissions = {"bash": rules}
    if invocation.read_only:
        permissions["edit"] = {"**": "deny"}
    return {PERMISSION: json.dumps(_given(invocation, PERMISSION) | permissions)}


def for_version_2(invocation: Invocation) -> dict[str, str]:
    """An agent's own permissions would override ours, so what is forbidden is a policy, which they cannot lift."""
    if invocation.may_run_anything:
        return {}
    commands = [f"{pattern} *" for pattern in _patterns(invocation)]
    permissions = [{"action": "shell", "resource": command, "effect": "allow"} for command in commands]
    policies = [_policy("shell:*", "deny"), *(_policy(f"shell:{command}", "allow") for command in commands)]
    if invocation.read_only:
        policies.append(_policy("edit:*", "deny"))
    # Version 1 asks before it leaves its folder, and version 2 does not.
    policies.append(_policy("external_directory:*", "deny"))
    settings = _given(invocation, SETTINGS)
    for key, ours in (("permissions", permissions), ("policies", policies)):
        theirs = settings.get(key)
        settings[key] = [*ours, *theirs] if isinstance(theirs, list) else ours
    return {SETTINGS: json.dumps(settings)}


def _policy(resource: str, effect: str) -> dict[str, str]:
    return {"action": "tool.use", "resource": resource, "effect": effect}


def _patterns(invocation: Invocation) -> list[str]:
    """A star cannot be escaped."""
    return [command.replace("*", "?") for command in simple_commands(invocation.allowed)]


def _given(invocation: Invocation, variable: str) -> dict[str, Any]:
    """What the user has put in the variable."""
    with suppress(ValueError, TypeError, Invalid):
        return dict(json_settings.parse(invocation.environment.get(variable, "")))
    return {}
