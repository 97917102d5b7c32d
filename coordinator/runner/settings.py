"""What a run is asked to do."""

import os
import shutil
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from coordinator.agents import versions
from coordinator.agents.registry import ADAPTERS
from coordinator.runner.bounds import Bounds
from coordinator.sandbox.grants import Grants
from datalayer import Invalid
from datalayer.model import validation
from datalayer.model.terms import Terms, make_terms

PROJECT_FILE = "jetpack.toml"
AUTO = "auto"
DEFAULT_AHEAD = 2
MAX_WORKERS = 256
DEFAULT_STALL = timedelta(minutes=20)


class Crew(NamedTuple):
    """Some number of like workers."""

    name: str
    command: tuple[str, ...]
    """With a preset, its program and the user's own arguments."""
    preset: str | None
    size: int
    skills: tuple[str, ...]
    lane: str
    models: tuple[str, ...] = ()
    """Its agent's, cheapest first."""
    model: str | None = None
    """The one that was chosen for a job."""

    @property
    def workers(self) -> list[str]:
        return [f"{self.name}-{number + 1}" for number in range(self.size)]


class Settings(NamedTuple):
    crews: list[Crew]
    plan: str | None
    lease: timedelta
    timeout: timedelta | None
    backoff: timedelta
    attempts: int | None
    verify: str | None
    setup: str | None
    branch: str | None
    """The integration branch, if each attempt gets a checkout of its own."""
    watch: bool
    verify_jobs: int | None = None
    batch: int = 1
    keep_work: bool | None = None
    """None leaves it to each crew: an agent can go on from earlier work, and a script may not expect any."""
    base_check: bool = True
    allow: Sequence[str] = ()
    stall: timedelta | None = None
    """None leaves it to each crew: an agent's stream is never silent for long, and a script may be."""
    bounds: Bounds = Bounds()
    notify: str | None = None
    review: str | None = None
    """Who reviews every change: "human" or a preset. With `AUTO`, only what is in doubt is reviewed."""
    reviewer: Crew | None = None
    """None if that is for a person."""
    evidence: bool = False
    tests: Sequence[str] = ()
    """Patterns for what counts as tests, in place of the usual names."""
    audit: bool = False
    ahead: int = 0
    """How many changes that have not landed a task may start on."""
    remote: str | None = None
    base: str | None = None
    """The branch that the work is for, if the user has named one."""
    pr: bool = False
    """Whether to deliver at the end, and follow the pull request."""
    grants: Grants | None = None
    """None if there is no sandbox."""

    @property
    def sandboxed(self) -> bool:
        return self.grants is not None

    @property
    def commands(self) -> list[str]:
        """The words of all that the run starts, but for its setup."""
        crews = [*self.crews, self.reviewer] if self.reviewer else self.crews
        return [self.verify or "", *self.allow, *(word for crew in crews for word in crew.command)]

    @property
    def has_agent(self) -> bool:
        """Whether it spends money on a known agent."""
        return self.reviewer is not None or any(crew.preset for crew in self.crews)

    @property
    def workers(self) -> int:
        return sum(crew.size for crew in self.crews)

    def asking(self, crew: Crew) -> dict[str, Any]:
        """What narrows a crew's claims."""
        return {"skills": crew.skills, "lane": crew.lane, "plan": self.plan}

    def terms(self, crew: Crew) -> Terms:
        terms = make_terms(crew.workers[0], lease=self.lease, gated=True, **self.asking(crew))
        return terms._replace(confirmed_only=self.has_agent)

    def stall_for(self, crew: Crew) -> timedelta | None:
        return DEFAULT_STALL if self.stall is None and crew.preset else self.stall

    def keeps_work(self, crew: Crew) -> bool:
        return crew.preset is not None if self.keep_work is None else self.keep_work

    @property
    def pause(self) -> timedelta:
        """How long a task that was handed back for later stays away. With no pause at all, the run would spin."""
        return max(self.backoff, timedelta(seconds=1))


def crew(name: str, command: Sequence[str], preset: str | None, size: int, skills: Sequence[str], lane: str) -> Crew:
    """With a preset, `command` holds further arguments for it."""
    words = [ADAPTERS[validation.choice(preset, "preset", ADAPTERS)].program, *command] if preset else list(command)
    if not words:
        raise Invalid(f"{name} has no command. Give it a command or a preset")
    if not 1 <= size <= MAX_WORKERS:
        raise Invalid(f"{name} has too many workers, or none. Give it from 1 to {MAX_WORKERS}")
    # Looking now means that a typing mistake claims nothing, and that a relative path holds in every checkout.
    program = shutil.which(validation.text(words[0], "command"))
    if program is None:
        raise Invalid(f"cannot start {words[0]}: there is no such program. Check the name, the PATH and its mode")
    if preset:
        versions.check(ADAPTERS[preset], os.path.abspath(program))
    name = validation.line(name, "worker's name", 100)
    lane = validation.line(lane, "lane")
    return Crew(
        name, (os.path.abspath(program), *words[1:]), preset or None, size, tuple(validation.skills(skills)), lane
    )


def model_names(values: Sequence[str]) -> tuple[str, ...]:
    """Each value may hold several, with commas."""
    names = [name.strip() for value in values for name in value.split(",") if name.strip()]
    return tuple(dict.fromkeys(map(validation.model, names)))
