"""How far the work is, who holds what, and what is stuck."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from coordinator.scheduling import availability
from datalayer import Task
from datalayer.compat.claude_queue import SESSION_LANE
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.terms import Terms
from datalayer.queries import neighbours, tallies
from datalayer.tasks import rows

if TYPE_CHECKING:
    from coordinator.reports.counts import Counts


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


class Glance(NamedTuple):
    states: Counter[str]
    """Leaves by state. The archived ones are counted apart, as "archived"."""
    held: list[Task]
    stuck: list[Stuck]
    """Those that need a person, and then those that need an agent. What they hold back is not counted."""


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
    agents = availability.fleet(tx, within=None)
    plans = {terms.plan for terms in agents if terms.plan}
    leaves = tallies.leaves(tx, root, plans)
    parents = tallies.parents(tx, root)
    counts: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    total: Counter[str] = Counter()
    children = Counter(it.parent_id for it in parents if it.item_type != "task")
    for parent_id, status, number in leaves.counts:
        counts[parent_id][status] += number
        total[status] += number
        children[parent_id] += number
    loose = counts[None].copy()
    for parent in parents:
        counts[parent.parent_id].update(counts[parent.id])

    samples = [sample for sample in leaves.samples if _is_listed(sample, agents)]
    listed = tallies.in_file_order(tx, tallies.like(tx, root, plans, samples))
    stuck = _with_what_they_hold_back(tx, root, _stuck(listed, agents))
    return Progress(
        now=tx.now,
        counts=total,
        sections=[(task, counts[task.id]) for task in _sections(tx, parents, children)],
        loose=loose,
        held=[task for task in listed if task.held],
        needs_person=_for_person(stuck),
        needs_agent=_for_agent(stuck),
    )


def glance(tx: Transaction, counts: "Counts") -> Glance:
    """For a server, whose running counts save it a look at every task."""
    agents = availability.fleet(tx, within=None)
    ids = [id for sample, alike in counts.kinds(tx) if _is_listed(sample, agents) for id in alike]
    listed = tallies.in_file_order(tx, list(rows.get_all(tx, ids).values()))
    stuck = _stuck(listed, agents)
    held = [task for task in listed if task.held]
    return Glance(counts.states(), held, _for_person(stuck) + _for_agent(stuck))


def _is_listed(task: Task, agents: set[Terms]) -> bool:
    return task.held or why_stuck(task, agents) is not None


def _stuck(tasks: list[Task], agents: set[Terms]) -> list[Stuck]:
    return [Stuck(task, reason, 0) for task in tasks if (reason := why_stuck(task, agents))]


def _for_person(stuck: list[Stuck]) -> list[Stuck]:
    return [one for one in stuck if awaits_person(one.task)]


def _for_agent(stuck: list[Stuck]) -> list[Stuck]:
    return [one for one in stuck if not availability.needs_person(one.task)]


def _with_what_they_hold_back(tx: Transaction, root: str | None, stuck: list[Stuck]) -> list[Stuck]:
    if not stuck:
        return []
    top = root and validation.item_id(root)
    later = neighbours.after(tx, [one.task.id for one in stuck])
    open_items = {it.id: it for it in later if not it.closed and (not top or f"{it.id}.".startswith(f"{top}."))}
    found = availability.held_back(list(open_items.values()), [open_items[one.task.id] for one in stuck])
    causes = Counter(cause.id for id, cause in found.items() if open_items[id].claimable)
    return [one._replace(holds_back=causes[one.task.id]) for one in stuck]


def _sections(tx: Transaction, parents: list[tallies.Parent], children: Counter[str | None]) -> list[Task]:
    groups = [it for it in parents if it.item_type != "task"]
    ids = {it.id for it in parents}
    tops = {it.id for it in groups if it.parent_id not in ids}
    tops |= {it.id for it in groups if it.parent_id in tops and children[it.parent_id] == 1}
    shown = [it.id for it in groups if tops & {it.id, it.parent_id} and it.status != "dropped"]
    return tallies.in_file_order(tx, list(rows.get_all(tx, shown).values()))
