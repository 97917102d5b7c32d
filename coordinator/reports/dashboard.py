"""The data for the board's overview and task pages. Its size does not grow with the store."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, islice
from math import ceil
from typing import NamedTuple

from coordinator.reports.counts import LOOSE, PLANS, Counts
from coordinator.reports.progress import awaits_person, why_stuck
from coordinator.scheduling import availability
from coordinator.scheduling.explain import Explanation, explain
from coordinator.scheduling.forecast import DEFAULT_AGENTS, Forecast
from coordinator.scheduling.graph import TaskGraph
from datalayer import Event, Task
from datalayer.engine.transaction import Transaction
from datalayer.model import hierarchy, validation
from datalayer.queries import dashboard
from datalayer.registries.agents import sightings
from datalayer.tasks import attempts, rows

MOST_ROWS = 160
MOST_CHILDREN = 40
MOST_PLANS = 20
MOST_HELD = 32
MOST_NEEDS = 12
MOST_NEWS = 8
MOST_SIMULATED = 800
MOST_EXPLAINED = 5000
URGENCY = ("needs_human", "failed", "ready", "pending", "pending_retry")
NEWS = ("completed", "failed", "exhausted", "expired", "asked", "retried", "split", "dropped")


@dataclass
class Branch:
    id: str
    task: Task | None
    counts: Counter[str]
    minutes: int
    """The work that is left in it."""
    inside: list["Branch"] = field(default_factory=list)
    more: int = 0
    """How many of its children are not in `inside`."""


class Summary(NamedTuple):
    """What every page shows."""

    now: datetime
    counts: Counter[str]
    needs_you: int
    plans: list[Task]
    agents: int
    """How many agents are active, or `DEFAULT_AGENTS` if none is."""


class TimeLeft(NamedTuple):
    minutes: int
    simulated: bool
    """If not, `minutes` is only the work divided by the agents."""
    ends: dict[str, int]
    """The minutes until each open item is done."""
    critical: list[Task]


class Overview(NamedTuple):
    plans: Branch
    loose: Branch
    left: TimeLeft
    held: list[Task]
    idle: list[str]
    for_person: list[Task]
    more_for_person: int
    for_nobody: list[tuple[str, int, str]]
    """Each requirement that no known agent meets, how many tasks have it, and the id of one of them."""
    news: list[tuple[Event, Task]]


class Details(NamedTuple):
    """What the page of one item shows."""

    why: Explanation
    ancestors: list[Task]
    branch: Branch
    dependents: list[Task]


def summary(tx: Transaction, counts: Counts) -> Summary:
    total = counts.by_state[PLANS] + counts.by_state[LOOSE]
    waiting = sum(len(ids) for sample, ids in counts.kinds(tx) if awaits_person(sample))
    plans = rows.get_all(tx, ids := _children(counts, PLANS, MOST_PLANS))
    agents = max(len(_active_agents(tx)), total["working"]) or DEFAULT_AGENTS
    return Summary(tx.now, total, waiting + len(_unmet_requirements(tx, counts)), [plans[id] for id in ids], agents)


def overview(tx: Transaction, counts: Counts, agents: int) -> Overview:
    kinds = counts.kinds(tx)
    waiting = sorted((kind for kind in kinds if awaits_person(kind[0])), key=lambda kind: URGENCY.index(kind[0].status))
    needed = list(islice(chain.from_iterable(ids for _, ids in waiting), MOST_NEEDS))
    holding = list(islice(chain.from_iterable(ids for sample, ids in kinds if sample.held), MOST_HELD))
    news = dashboard.news(tx, NEWS, MOST_NEWS)
    found = rows.get_all(tx, {*needed, *holding, *(str(event.item_id) for event in news)})
    held = sorted((found[id] for id in holding), key=lambda task: (task.assigned_agent, task.rank.age))
    idle = _active_agents(tx).difference(task.assigned_agent for task in held) if len(held) < MOST_HELD else set()
    plans, loose = _branches(tx, counts, [PLANS, LOOSE])
    return Overview(
        plans=plans,
        loose=loose,
        left=_time_left(tx, counts, agents),
        held=held,
        idle=sorted(idle)[:MOST_NEEDS],
        for_person=sorted((found[id] for id in needed), key=lambda task: (URGENCY.index(task.status), task.rank.key())),
        more_for_person=sum(len(ids) for _, ids in waiting) - len(needed),
        for_nobody=_unmet_requirements(tx, counts)[:MOST_NEEDS],
        news=[(event, found[str(event.item_id)]) for event in news],
    )


def branch_of(tx: Transaction, counts: Counts, item_id: str) -> tuple[Branch, int]:
    """What is inside an item, and how many tasks its whole plan has."""
    task = rows.get(tx, item_id)
    plan = counts.by_state.get(validation.root_of(task.id), Counter())
    return replace(_branches(tx, counts, [task.id])[0], task=task), plan.total()


def details(tx: Transaction, branch: Branch, plan_size: int) -> Details:
    why = explain(tx, branch.id, thorough=plan_size <= MOST_EXPLAINED)
    return Details(why, rows.ancestors(tx, why.task), branch, dashboard.dependents(tx, branch.id, MOST_CHILDREN))


def _branches(tx: Transaction, counts: Counts, tops: list[str]) -> list[Branch]:
    """The trees under `tops`, expanded breadth first and open items first, up to `MOST_ROWS` rows."""

    def branch(id: str) -> Branch:
        children = len(counts.open_children.get(id, ())) + len(counts.closed_children.get(id, ()))
        return Branch(id, None, +counts.by_state.get(id, Counter()), counts.minutes[id], more=children)

    every = [branch(id) for id in tops]
    for parent in every:
        ids = _children(counts, parent.id, MOST_PLANS if parent.id in (PLANS, LOOSE) else MOST_CHILDREN)
        if len(every) + len(ids) <= MOST_ROWS:
            parent.inside, parent.more = [branch(id) for id in ids], parent.more - len(ids)
            every += parent.inside
    found = rows.get_all(tx, (row.id for row in every[len(tops) :]))
    place = {task.id: index for index, task in enumerate(hierarchy.in_file_order(found.values()))}
    for row in every:
        row.task = found.get(row.id)
        if row.id not in (PLANS, LOOSE):
            row.inside.sort(key=lambda child: place[child.id])
    return every[: len(tops)]


def _children(counts: Counts, id: str, most: int) -> list[str]:
    opened, closed = counts.open_children.get(id, {}), counts.closed_children.get(id, {})
    return list(islice(chain(opened, reversed(closed)), most))


def _active_agents(tx: Transaction) -> set[str]:
    return {terms.agent for terms, seen in sightings(tx) if tx.now - seen <= availability.SEEN_LATELY}


def _unmet_requirements(tx: Transaction, counts: Counts) -> list[tuple[str, int, str]]:
    agents = availability.fleet(tx, within=None)
    numbers: Counter[str] = Counter()
    first: dict[str, str] = {}
    for sample, ids in counts.kinds(tx):
        if not availability.needs_person(sample) and (reason := why_stuck(sample, agents)):
            numbers[reason] += len(ids)
            first.setdefault(reason, next(iter(ids)))
    return [(reason, number, first[reason]) for reason, number in numbers.most_common()]


def _time_left(tx: Transaction, counts: Counts, agents: int) -> TimeLeft:
    # A plan that is complete may still hold optional work.
    plans = {validation.root_of(sample.id) for sample, _ in counts.kinds(tx) if sample.parent_id}
    loose = counts.open_children[LOOSE]
    if len(loose) + sum(counts.by_state[id].total() for id in plans) > MOST_SIMULATED:
        return TimeLeft(
            ceil((counts.minutes[PLANS] + counts.minutes[LOOSE]) * attempts.pace(tx).scale / agents), False, {}, []
        )
    tasks = {task.id: task for task in rows.select(tx, f"{rows.SUBTREE} ORDER BY seq", ids=[*plans, *loose])}
    graph = TaskGraph(tasks.values())
    ends: dict[str, int] = {}
    for task, _, end in Forecast(graph, tx.now, attempts.pace(tx)).schedule(agents):
        id: str | None = task.id
        while id:
            ends[id] = max(ends.get(id, 0), ceil(round(end, 6)))
            id = tasks[id].parent_id
    return TimeLeft(max(ends.values(), default=0), True, ends, [tasks[id] for id in graph.critical_path()])
