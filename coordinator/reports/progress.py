"""How far the work is, who holds what, and what is stuck."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

from coordinator.scheduling import availability
from datalayer import Task
from datalayer.compat.claude_queue import SESSION_LANE
from datalayer.engine.transaction import Transaction
from datalayer.model import hierarchy
from datalayer.model.terms import Terms
from datalayer.model.transitions import STATUSES
from datalayer.queries import listing


class Stuck(NamedTuple):
    task: Task
    reason: str
    holds_back: int
    """How many tasks cannot start because of it. Each is counted for one cause."""


class Progress(NamedTuple):
    now: datetime
    counts: Counter[str]
    """Leaves by status."""
    sections: list[tuple[Task, Counter[str]]]
    """Each plan and its epics, with the same counts. Under a plan's only epic, its groups too."""
    loose: Counter[str]
    held: list[Task]
    needs_person: list[Stuck]
    needs_agent: list[Stuck]
    """Open leaves that no known agent can take."""


def why_stuck(task: Task, agents: set[Terms]) -> str | None:
    """Why no agent will take this task. While no agent is known, only special requirements are reported."""
    if task.owner and task.lane == SESSION_LANE:  # A queued message is for its own session, not for an agent.
        return availability.needs_person(task)
    special = task.required_skills or task.lane != "default" or availability.needs_person(task)
    return availability.obstacle(task, agents) if agents or special else None


def awaits_person(task: Task) -> bool:
    """Whether the task is waiting for a person and for nothing else."""
    return not task.held and task.status != "blocked" and availability.needs_person(task) is not None


def progress(tx: Transaction, root: str | None) -> Progress:
    tree = hierarchy.in_file_order(listing.listing(tx, root, STATUSES, archived=0))
    counts: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    children = Counter(task.parent_id for task in tree)
    for task in reversed(tree):
        if task.claimable:
            counts[task.parent_id][task.status] += 1
        if task.id in counts:
            counts[task.parent_id].update(counts[task.id])
    tops = {task.id for task in tree if not task.claimable and (task.parent_id is None or task is tree[0])}
    tops |= {task.id for task in tree if task.parent_id in tops and children[task.parent_id] == 1}
    sections = [
        task for task in tree if not task.claimable and tops & {task.id, task.parent_id} and task.status != "dropped"
    ]

    agents = availability.fleet(tx, within=None)
    open_items = [task for task in tree if not task.closed]
    reasons = {}
    for task in open_items:
        reason = why_stuck(task, agents) if task.claimable else None
        if reason:
            reasons[task.id] = reason
    obstacles = [task for task in open_items if task.id in reasons]
    leaves = {task.id for task in open_items if task.claimable}
    causes = Counter(cause.id for id, cause in availability.held_back(open_items, obstacles).items() if id in leaves)
    stuck = [Stuck(task, reasons[task.id], causes[task.id]) for task in obstacles]
    return Progress(
        now=tx.now,
        counts=Counter(task.status for task in tree if task.claimable),
        sections=[(task, counts[task.id]) for task in sections],
        loose=Counter(task.status for task in tree if task.claimable and task.parent_id is None),
        held=[task for task in tree if task.held],
        needs_person=[one for one in stuck if awaits_person(one.task)],
        needs_agent=[one for one in stuck if not availability.needs_person(one.task)],
    )
