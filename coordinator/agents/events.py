"""What an agent's stream says, in the same words for every agent."""

from datetime import datetime
from typing import Literal, NamedTuple

from datalayer.model.records import Usage


class Activity(NamedTuple):
    """Something that it said or did, as plain text for a person. The first line serves as a summary."""

    text: str
    is_output: bool = False
    """A tool's output or the program's own notice, which goes to the log but is no action of the agent's."""


class SessionStarted(NamedTuple):
    id: str


class ToolRefused(NamedTuple):
    tool: str
    """With the command, if it was one."""


class AgentResult(NamedTuple):
    kind: Literal["finished", "limit", "login", "context", "loop", "cap", "spent", "error"]
    """"limit" is any refusal by the provider that passes with time: a usage or rate limit, an overload or an outage.
    "login" includes having no credit. "cap" is the agent's cap on turns, and "spent" is its cap on money."""
    text: str = ""
    resets_at: datetime | None = None
    from_service: bool = False
    """Whether an "error" is one that the model's service gave."""


# A `Usage` is the total so far, and replaces the one before it. An `AgentResult` says that the agent's turn is over.
AgentEvent = Activity | SessionStarted | ToolRefused | Usage | AgentResult
