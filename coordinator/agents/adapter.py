"""What a run needs to know of an agent: how to start it, and how to read its stream.

No adapter overrides what the user's own rules forbid. Users who want that add the agent's flag themselves.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import ClassVar, NamedTuple

from coordinator.agents.events import AgentEvent, AgentResult
from coordinator.sandbox.enclosure import Enclosure
from coordinator.sandbox.home import UsersHome
from coordinator.sandbox.logins import Login
from coordinator.sandbox.needs import Needs

Version = tuple[int, int, int]


class Releases(NamedTuple):
    """The versions of a program that its adapter can drive."""

    name: str
    oldest: Version
    """The first that has every option that we pass."""
    install: str
    last_major: int | None = None
    """Only for a program that would ignore rules that it does not know. The others refuse an unknown option."""


class Invocation(NamedTuple):
    """One start of an agent's program."""

    folder: Path
    """Where it works."""
    writable: Sequence[Path]
    """Other folders that its commands must be able to write to."""
    private: Path
    """A folder for files that the adapter makes, such as a policy."""
    prompt: Path
    """This file is also its standard input."""
    allowed: Sequence[str]
    """Shell command lines that it may run, also with further arguments."""
    arguments: Sequence[str]
    """Further arguments that the user gave for the program."""
    environment: Mapping[str, str]
    session: str | None = None
    """The id of the session to resume, if any."""
    read_only: bool = False
    """It is only to read the files, and should be denied the tools that edit them."""
    most_dollars: float | None = None
    """A cap for this start alone, if the program takes one. It replaces any that `arguments` has."""
    version: Version | None = None
    """The program's, if it tells."""
    sandbox: Enclosure | None = None
    """Ours, if it runs in one. `environment` then names a private home, which a job may have changed."""

    @property
    def may_run_anything(self) -> bool:
        return bool(self.sandbox and self.sandbox.is_whole and not self.read_only)

    @property
    def users_home(self) -> UsersHome:
        return self.sandbox.sandbox.users_home if self.sandbox else UsersHome(self.environment)


class AgentCommand(NamedTuple):
    arguments: list[str]
    """Without the program."""
    environment: Mapping[str, str] = {}
    """Variables to add."""


class Adapter(ABC):
    """An instance serves one invocation."""

    program: ClassVar[str]
    needs: ClassVar[Needs] = Needs()
    relies_on_sandbox: ClassVar[bool] = False
    """It has no rules for its tools, so only a sandbox can keep it from editing."""
    releases: ClassVar[Releases | None] = None
    reports: ClassVar[frozenset[str]] = frozenset()
    """The fields of `Usage` that the agent reports."""
    covers_session: ClassVar[frozenset[str]] = frozenset()
    """The fields of `Usage` that it reports as totals for the whole session, including what came before a resume."""

    @classmethod
    def own_cap(cls, arguments: Sequence[str]) -> float:
        """The dollars to which the user's own arguments limit it."""
        return inf

    def further_needs(self, home: UsersHome, environment: Mapping[str, str], arguments: Sequence[str]) -> Needs:
        """Those that the user's settings add. A job can change the project's settings, so those add none."""
        return Needs()

    def further_logins(
        self, sandbox: Enclosure, environment: Mapping[str, str], version: Version | None
    ) -> list[Login]:
        """Those that are not a file of JSON."""
        return []

    @abstractmethod
    def command(self, invocation: Invocation) -> AgentCommand: ...

    @abstractmethod
    def read(self, line: str) -> Iterator[AgentEvent]:
        """Takes each line of its output and its errors, as they come. No line may make it raise."""

    @abstractmethod
    def result(self, status: int) -> AgentResult:
        """How it ended, once every line has been read. `status` is 0 if it gave its result and had to be killed."""
