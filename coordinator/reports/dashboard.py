"""All that a person coming back wants to know, in a size that does not grow with the store."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, islice
from math import ceil
from typing import NamedTuple

from coordinator import Coordinator, TaskGraph
from coordinator.reports.counts import LOOSE, PLANS, Tallies
from coordinator.reports.progress import awaits_person, why_stuck
from coordinator.scheduling import availability
from coordinator.scheduling.explain import Explanation, explain
from coordinator.scheduling.forecast import DEFAULT_AGENTS, Forecast
from datalayer import Event, Task
from datalayer.engine.transaction import Transaction
from datalayer.model import hierarchy, validation
from datalayer.queries import dashboard
from datalayer.registries.agents import sightings
from datalayer.tasks import rows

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
    """How many are at work, or failing that a usual number."""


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
    """What no known agent offers, how many tasks need it, and one of them."""
    news: list[tuple[Event, Task]]


class Around(NamedTuple):
    why: Explanation
    ancestors: list[Task]
    branch: Branch
    dependents: list[Task]


def summary(tx: Transaction, tallies: Tallies) -> Summary:
    counts = tallies.counts[PLANS] + tallies.counts[LOOSE]
    waiting = sum(len(ids) for sample, ids in tallies.kinds(tx) if awaits_person(sample))
    plans = rows.get_all(tx, ids := _children(tallies, PLANS, MOST_PLANS))
    agents = max(len(_seen_lately(tx)), counts["working"]) or DEFAULT_AGENTS
    return Summary(tx.now, counts, waiting + len(_for_nobody(tx, tallies)), [plans[id] for id in ids], agents)


def overview(tx: Transaction, tallies: Tallies, agents: int) -> Overview:
    kinds = tallies.kinds(tx)
    waiting = sorted((kind for kind in kinds if awaits_person(kind[0])), key=lambda kind: URGENCY.index(kind[0].status))
    needed = list(islice(chain.from_iterable(ids for _, ids in waiting), MOST_NEEDS))
    holding = list(islice(chain.from_iterable(ids for sample, ids in kinds if sample.held), MOST_HELD))
    news = dashboard.news(tx, NEWS, MOST_NEWS)
    found = rows.get_all(tx, {*needed, *holding, *(str(event.item_id) for event in news)})
    held = sorted((found[id] for id in holding), key=lambda task: (task.assigned_agent, task.rank.age))
    idle = _seen_lately(tx).difference(task.assigned_agent for task in held) if len(held) < MOST_HELD else set()
    plans, loose = _branches(tx, tallies, [PLANS, LOOSE])
    return Overview(
        plans=plans,
        loose=loose,
        left=_time_left(tx, tallies, agents),
        held=held,
        idle=sorted(idle)[:MOST_NEEDS],
        for_person=sorted((found[id] for id in needed), key=lambda task: (URGENCY.index(task.status), task.rank.key())),
        more_for_person=sum(len(ids) for _, ids in waiting) - len(needed),
        for_nobody=_for_nobody(tx, tallies)[:MOST_NEEDS],
        news=[(event, found[str(event.item_id)]) for event in news],
    )


def around(jetpack: Coordinator, tallies: Tallies, item_id: str) -> Around:
    def counted(tx: Transaction) -> tuple[Task, Branch, int]:
        task = rows.get(tx, item_id)
        plan = tallies.counts.get(validation.root_of(task.id), Counter())
        return task, replace(_branches(tx, tallies, [task.id])[0], task=task), plan.total()

    def explained(tx: Transaction) -> Around:
        why = explain(tx, task.id, thorough=size <= MOST_EXPLAINED)
        return Around(why, rows.ancestors(tx, task), branch, dashboard.dependents(tx, task.id, MOST_CHILDREN))

    task, branch, size = tallies.read(jetpack, counted)
    return jetpack._ranked(jetpack._store.read, explained)


def _branches(tx: Transaction, tallies: Tallies, tops: list[str]) -> list[Branch]:
    """The trees under `tops`, a level at a time and what is open first, until there are enough rows."""

    def branch(id: str) -> Branch:
        children = len(tallies.open_children.get(id, ())) + len(tallies.closed_children.get(id, ()))
        return Branch(id, None, +tallies.counts.get(id, Counter()), tallies.minutes[id], more=children)

    every = [branch(id) for id in tops]
    for parent in every:
        ids = _children(tallies, parent.id, MOST_PLANS if parent.id in (PLANS, LOOSE) else MOST_CHILDREN)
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


def _children(tallies: Tallies, id: str, most: int) -> list[str]:
    opened, closed = tallies.open_children.get(id, {}), tallies.closed_children.get(id, {})
    return list(islice(chain(opened, reversed(closed)), most))


def _seen_lately(tx: Transaction) -> set[str]:
    return {terms.agent for terms, seen in sightings(tx) if tx.now - seen <= availability.SEEN_LATELY}


def _for_nobody(tx: Transaction, tallies: Tallies) -> list[tuple[str, int, str]]:
    agents = availability.fleet(tx, within=None)
    numbers: Counter[str] = Counter()
    first: dict[str, str] = {}
    for sample, ids in tallies.kinds(tx):
        if not availability.needs_person(sample) and (reason := why_stuck(sample, agents)):
            numbers[reason] += len(ids)
            first.setdefault(reason, next(iter(ids)))
    return [(reason, number, first[reason]) for reason, number in numbers.most_common()]


def _time_left(tx: Transaction, tallies: Tallies, agents: int) -> TimeLeft:
    # A plan that is complete may still hold optional work.
    plans = {validation.root_of(sample.id) for sample, _ in tallies.kinds(tx) if sample.parent_id}
    loose = tallies.open_children[LOOSE]
    if len(loose) + sum(tallies.counts[id].total() for id in plans) > MOST_SIMULATED:
        return TimeLeft(ceil((tallies.minutes[PLANS] + tallies.minutes[LOOSE]) / agents), False, {}, [])
    tasks = {task.id: task for task in rows.select(tx, f"{rows.SUBTREE} ORDER BY seq", ids=[*plans, *loose])}
    graph = TaskGraph(tasks.values())
    ends: dict[str, int] = {}
    for task, _, end in Forecast(graph, tx.now).schedule(agents):
        id: str | None = task.id
        while id:
            ends[id] = max(ends.get(id, 0), ceil(round(end, 6)))
            id = tasks[id].parent_id
    return TimeLeft(max(ends.values(), default=0), True, ends, [tasks[id] for id in graph.critical_path()])
