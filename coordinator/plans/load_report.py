"""The report of what a load changed, or would change in a dry run."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, get_args

from coordinator.plans.pasted import Likeness
from coordinator.plans.reload import Change, Difference
from coordinator.scheduling.forecast import Forecast
from coordinator.scheduling.graph import TaskGraph
from datalayer import Task
from planloader import Note
from planloader.plan import Confidence


class Edge(NamedTuple):
    item: str
    needs: str
    line: int
    """The line of the file that gave rise to it."""
    stated: bool


class LoadReport(NamedTuple):
    plan: Task
    tasks: list[Task]
    """Every item below the plan, in file order."""
    reloaded: bool
    changes: dict[str, int]
    """How many leaves were added, updated, removed and unchanged."""
    differences: list[Difference]
    warnings: list[Note]
    carrier: str
    """The markdown construct that the tasks were read from, in words."""
    edges: list[Edge]
    graph: TaskGraph
    forecast: Forecast
    task_doubts: list[Note]
    """Where it is a guess what the tasks are, or which are done."""
    order_doubts: list[Note]
    own_ids: dict[str, str]
    """The id or the number that the file gives an item, such as T003."""
    unconfirmed: Sequence[str] = ()
    """The keys of the doubts about tasks that the user has not accepted. No agent starts while there are any."""
    chain: int = 0
    """How many open tasks it has, if they all run in turn and `jetpack plan` has not looked at them."""
    similar: Likeness | None = None
    """For text with no path and no `into`: the stored plan that it resembles."""

    @property
    def doubts(self) -> list[Note]:
        return [*self.task_doubts, *self.order_doubts]

    @property
    def confidence(self) -> Confidence:
        return "guess" if self.doubts else "sure"


def count_changes(leaves: int, differences: list[Difference]) -> dict[str, int]:
    kinds = Counter(difference.kind for difference in differences if difference.task.claimable)
    changes = {kind: kinds[kind] for kind in get_args(Change)}
    return changes | {"unchanged": leaves - kinds["added"] - kinds["updated"]}
