"""What the store holds, as plain values. Changing one changes nothing in the store."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from datalayer.model.ordering import Rank
from datalayer.model.transitions import CLOSED, HELD, Status

PRIORITIES = ("critical", "high", "medium", "low")
DEFAULT_MINUTES = 30
DEFAULT_ATTEMPTS = 3
DEFAULT_LEASE = timedelta(minutes=15)
DEFAULT_BACKOFF = timedelta(seconds=10)

ItemType = Literal["plan", "epic", "group", "task"]
PendingChange = Literal["proposed", "review", "approved", "revert"]
Tests = Literal["change", "first"]


def to_millis(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def from_millis(millis: int) -> datetime:
    return datetime.fromtimestamp(millis / 1000, UTC)


@dataclass(slots=True, kw_only=True)
class Task:
    """One item of the tree. Only a leaf, whose `item_type` is "task", can be claimed."""

    id: str
    title: str
    created_at: datetime
    updated_at: datetime
    required_skills: list[str]
    dependencies: list[str]
    files: list[str]
    rank: Rank
    description: str = ""
    item_type: ItemType = "task"
    status: Status = "ready"
    parent_id: str | None = None
    plan_id: str | None = None
    depth: int = 0
    priority: str = "medium"
    placement: int = 0
    """Below zero is toward the top of its priority, above zero toward the bottom."""
    estimated_minutes: int | None = None
    lane: str = "default"
    assignee: str = "any"
    optional: bool = False
    check: str | None = None
    """A command that must pass before it is done. On a group, it must pass when the group ends."""
    tests: Tests | None = None
    """It is meant to "change" what old tests assert, or writes its tests "first", for a later task to pass."""
    model: str | None = None
    """The model that its agent starts with."""
    org: str = "default"
    project: str | None = None
    repository: str = ""
    follows: str | None = None
    owner: str | None = None
    line: int | None = None
    assigned_agent: str | None = None
    claimed_at: datetime | None = None
    lease_until: datetime | None = None
    not_before: datetime | None = None
    closed_at: datetime | None = None
    attempts: int = 0
    """How many have been used up, by failure or expiry."""
    max_attempts: int | None = DEFAULT_ATTEMPTS
    result: str | None = None
    note: str | None = None
    """The latest reason for failure, question or answer."""
    archived: bool = False
    gates: tuple[str, ...] = ()
    """Those of its dependencies that only hold it back, and change no task's rank."""
    select_values: dict[str, str] = field(default_factory=dict)
    """The option that it has from each of the organisation's select lists."""
    blockers: int = 0
    """Its unmet dependencies, plus one if its parent has any blockers."""
    commit: str | None = None
    """The commit that a run landed it with."""
    pending_change: PendingChange | None = None
    """What its change waits for: a run, a review, or a run to revert it. No agent can claim it meanwhile."""

    @property
    def claimable(self) -> bool:
        return self.item_type == "task"

    @property
    def closed(self) -> bool:
        return self.status in CLOSED

    @property
    def held(self) -> bool:
        return self.status in HELD

    @property
    def holds_files(self) -> bool:
        return self.held or self.pending_change in ("review", "approved")

    @property
    def holds_up(self) -> bool:
        """Whether its group and its dependents must wait for it."""
        return not self.optional and self.status not in CLOSED

    @property
    def minutes(self) -> int:
        """The estimate, or the default that stands in for a missing one."""
        return DEFAULT_MINUTES if self.estimated_minutes is None else self.estimated_minutes


def plain_rank(task: Task) -> Rank:
    """The rank of a task that waits on nothing, and that nothing waits on."""
    return Rank(PRIORITIES.index(task.priority), task.placement, task.minutes, 0, 0, task.rank.age)


class Claim:
    """A lease on `task`. Whoever has `token` may report on it."""

    def __init__(self, task: Task, token: str, brief: str | Callable[[], str]) -> None:
        self.task = task
        self.token = token
        self._brief = brief

    @property
    def brief(self) -> str:
        """Put together when it is first read, so that a caller that needs none does not pay for one."""
        if callable(self._brief):
            self._brief = self._brief()
        return self._brief

    def __reduce__(self) -> tuple[type["Claim"], tuple[Task, str, str]]:
        return Claim, (self.task, self.token, self.brief)

    def __repr__(self) -> str:
        return f"<Claim on {self.task.id} by {self.task.assigned_agent}>"


class Proof(NamedTuple):
    """The right to act on a task, for a caller that does not have its `Claim`."""

    task_id: str
    agent: str | None = None
    token: str | None = None
    force: bool = False
    bearer: str | None = None
    """The name of the API token that the caller showed. It takes the place of `agent` in the fence."""


class Usage(NamedTuple):
    """What an agent's work has cost. What it has not reported is None."""

    cost_usd: float | None = None
    input_tokens: int | None = None
    """Cached ones included."""
    output_tokens: int | None = None

    @property
    def tokens(self) -> int | None:
        unknown = self.input_tokens is None and self.output_tokens is None
        return None if unknown else (self.input_tokens or 0) + (self.output_tokens or 0)

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        cost, *tokens = map(_sum, zip(cls(), *usages, strict=True))
        return cls(None if cost is None else round(cost, 6), *tokens)


def _sum(values: Iterable[Any]) -> Any:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


class Attempt(NamedTuple):
    """One claim on a task, from its grant to its end. What nobody has reported is None."""

    task_id: str
    number: int
    agent: str
    started_at: datetime
    ended_at: datetime | None
    phase: str | None
    """The stage of a run that it has reached."""
    phase_at: datetime | None
    outcome: str | None
    """The move that ended it, such as "completed" or "expired", or "split"."""
    session: str | None
    """The agent's own name for its conversation."""
    cost_usd: float | None
    input_tokens: int | None
    output_tokens: int | None
    commit: str | None
    log: str | None
    detail: str | None
    """Why it ended, unless it was completed."""
    branch: str | None
    """The integration branch."""
    activity: str | None
    """What its job last did."""
    preset: str | None
    session_usage: Usage
    """The agent's last totals for `session`, which it may report again after a resume."""
    files: list[str]
    """Those that its change touches, or the first thousand."""
    ending: str | None = None
    """Why a run ended it, which says more than `outcome`: a conflict and a usage limit both release the task."""
    last_words: str | None = None
    """The message with which its agent ended its turn. That may say more than the task's result."""
    model: str | None = None
    """The one that its run chose for the agent. If it only took up a waiting change, the one that made that."""
    is_refunded: bool = False
    """Its failure turned out not to be the task's fault."""

    @property
    def usage(self) -> Usage:
        return Usage(self.cost_usd, self.input_tokens, self.output_tokens)


def attempt_name(task_id: str, claimed_at: datetime) -> str:
    """What its log, its branch and its commit's trailer are called."""
    return f"{task_id}-{to_millis(claimed_at)}"


class Pace(NamedTuple):
    """How long the tasks of runs have really taken."""

    scale: float = 1
    """The time that jobs took over their estimates."""
    check_minutes: float = 0
    """From the end of a job until its task was complete."""
    ahead: int = 0
    """How many changes that had not landed the latest run let a task start on."""


class Vertex(NamedTuple):
    """What a graph needs of a `Task`. Reading only this makes a large plan several times quicker to rank."""

    id: str
    parent_id: str | None
    depth: int
    claimable: bool
    closed: bool
    held: bool
    optional: bool
    priority: str
    placement: int
    minutes: int
    dependencies: Sequence[str]
    gates: Sequence[str]
    rank: Rank
