"""The agents that `--preset` can name."""

from coordinator.fleet.agents.adapter import Adapter
from coordinator.fleet.agents.claude import Claude
from coordinator.fleet.agents.codex import Codex
from coordinator.fleet.agents.cursor import CursorAgent
from coordinator.fleet.agents.gemini import Gemini
from coordinator.fleet.agents.opencode import Opencode

ADAPTERS: dict[str, type[Adapter]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "cursor": CursorAgent,
    "opencode": Opencode,
}
