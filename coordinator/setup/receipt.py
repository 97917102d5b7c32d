"""The receipt: what setup records in order to undo its changes exactly."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from coordinator.compat.claude_queue.state_folder import state_home
from datalayer import Invalid


@dataclass
class Receipt:
    folders: list[str] = field(default_factory=list)
    """The folders that setup created."""
    originals: dict[str, str] = field(default_factory=dict)
    """The original text of files that removing jetpack's part would not restore exactly, such as empty ones."""
    servers: dict[str, Any] = field(default_factory=dict)
    """The MCP server entry that setup wrote, by file. An entry that differs belongs to the user."""
    projects: dict[str, list[str]] = field(default_factory=dict)
    """The projects that each tool is set up in. Its files in the home folder are removed with the last one."""
    commands: dict[str, list[str]] = field(default_factory=dict)
    """Where each command was installed."""

    @staticmethod
    def path() -> Path:
        return (state_home() / "jetpack" / "setup.json").resolve()

    @classmethod
    def read(cls) -> Self:
        try:
            return cls(**json.loads(cls.path().read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (ValueError, TypeError):
            raise Invalid(f"{cls.path()} is damaged. Delete it") from None

    def text(self) -> str | None:
        """The receipt as JSON, or None if nothing is set up. Any folders that remain by then hold the user's files."""
        needed = self.originals or self.servers or self.projects or self.commands
        return json.dumps(asdict(self), indent=2) + "\n" if needed else None
