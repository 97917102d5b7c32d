"""The agents that `--preset` can name."""

from coordinator.agents.adapter import Adapter
from coordinator.agents.claude import Claude
from coordinator.agents.codex import Codex
from coordinator.agents.cursor import CursorAgent
from coordinator.agents.gemini import Gemini
from coordinator.agents.opencode import Opencode

ADAPTERS: dict[str, type[Adapter]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "cursor": CursorAgent,
    "opencode": Opencode,
}
