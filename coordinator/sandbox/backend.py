"""What a means of confinement must offer."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from coordinator.sandbox.policy import Policy

# With these capabilities, root can still unpack an archive or start a server as another user. None leads out.
ROOT_KEEPS = {"CHOWN": 0, "DAC_OVERRIDE": 1, "FOWNER": 3, "KILL": 5, "SETGID": 6, "SETUID": 7, "NET_BIND_SERVICE": 10}


class Unavailable(Exception):
    """It says why a back end cannot work on this machine."""


class Backend(NamedTuple):
    name: str
    prefix: Callable[[Policy, Path], list[str]]
    """The words that go before a command, to run it under a policy and in a folder."""
    gaps: str = ""
    """A warning of what it cannot keep of the policy."""

    @property
    def is_whole(self) -> bool:
        return not self.gaps
