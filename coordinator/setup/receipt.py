"""What setup must remember in order to undo exactly, and cannot tell from the files themselves."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from coordinator.compat.claude_queue.state_folder import state_home
from datalayer import Invalid


@dataclass
class Receipt:
    folders: list[str] = field(default_factory=list)
    """Those that setup made."""
    originals: dict[str, str] = field(default_factory=dict)
    """Files that would not be quite the same with our part taken out again, such as one that was empty."""
    servers: dict[str, Any] = field(default_factory=dict)
    """The entry that setup wrote in each file. Any other is the user's."""
    projects: dict[str, list[str]] = field(default_factory=dict)
    """Where each tool is set up. What they share goes with the last of them."""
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
        """None once nothing is set up. A folder that is left by then has become the user's."""
        needed = self.originals or self.servers or self.projects or self.commands
        return json.dumps(asdict(self), indent=2) + "\n" if needed else None
