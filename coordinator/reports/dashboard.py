"""The data for the board's overview and task pages. Its size does not grow with the store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain, islice
from math import ceil
from typing import NamedTuple

from coordinator.reports import runs
from coordinator.reports.counts import LOOSE, PLANS, Counts, Ids
from coordinator.reports.progress import awaits_person, why_stuck
from coordinator.scheduling import availability
from coordinator.scheduling.explain import Explanation, explain
from coordinator.scheduling.forecast import DEFAULT_AGENTS, Forecast
from coordinator.scheduling.graph import TaskGraph
from datalayer import Event, Task
from datalayer.engine.transaction import Transaction
from datalayer.model import hierarchy, validation
from datalayer.model.hierarchy import without_twins
from datalayer.model.records import Attempt
from datalayer.model.terms import Terms
from datalayer.model.transitions import QUEUED
from datalayer.queries import dashboard
from datalayer.registries import sources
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
# A worker that waits for a task is seen once a minute.
SEEN_WAITING = timedelta(minutes=2)
URGENCY = ("needs_human", "failed", "ready", "pending", "pending_retry")
NEWS = ("completed", "failed", "exhausted", "expired", "asked", "retried", "approved", "rejected", "split", "dropped")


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
    for_run: int
    """How many changes and reverts wait for a run, if none is alive."""
    unconfirmed: list[Task]
    """The open plans on which no agent starts until a person has confirmed their reading."""


class TimeLeft(NamedTuple):
    minutes: int
    simulated: bool
    """If not, `minutes` is only the work divided by the agents."""
    ends: dict[str, int]
    """The minutes until each open item is done."""
    critical: list[Task]
    waits: dict[str, list[Task]]
    """For each plan, the other plans and loose tasks that it is waiting for."""


class Overview(NamedTuple):
    plans: Branch
    loose: Branch
    left: TimeLeft
    held: list[tuple[Task, Attempt | None]]
    idle: list[tuple[str, datetime | None]]
    """The active agents that hold no task, and when each was last seen. A live run's workers are there right now."""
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
    more_dependents: int


def summary(tx: Transaction, counts: Counts) -> Summary:
    total = counts.by_state[PLANS] + counts.by_state[LOOSE]
    waiting = sum(len(ids) for sample, ids in counts.kinds(tx) if awaits_person(sample))
    plan_ids = _children(counts, PLANS, MOST_PLANS)
    found = rows.get_all(tx, plan_ids)
    plans = [found[id] for id in plan_ids]
    # A run is counted by its workers, since it also holds tasks that are only being checked. Other agents may share a
    # name, so they are counted by their names or by the tasks that they hold, whichever is more.
    others = {terms.agent for terms, _ in _active_agents(tx) if not terms.gated}
    alive = runs.alive(tx)
    workers = sum(run.workers for run in alive)
    agents = workers + max(len(others), total["working"] - dashboard.held_by_runs(tx))
    for_run = 0 if alive else sum(len(ids) for sample, ids in counts.kinds(tx) if _awaits_run(sample))
    doubted = [it.plan_id for it in sources.unconfirmed(tx) if it.plan_id in counts.open_children[PLANS]]
    unconfirmed = list(rows.get_all(tx, doubted[:MOST_PLANS]).values())
    needs_you = waiting + len(_unmet_requirements(tx, counts)) + len(unconfirmed)
    if for_run:
        needs_you += 1
    return Summary(tx.now, total, needs_you, plans, agents or DEFAULT_AGENTS, for_run, unconfirmed)


def _awaits_run(task: Task) -> bool:
    return task.pending_change is not None and task.status in QUEUED


def overview(tx: Transaction, counts: Counts, agents: int, unfolded: Sequence[str]) -> Overview:
    kinds = counts.kinds(tx)
    waiting = _for_person(tx, counts)
    needed = list(islice(chain.from_iterable(waiting), MOST_NEEDS))
    holding = list(islice(chain.from_iterable(ids for sample, ids in kinds if sample.held), MOST_HELD))
    news = dashboard.news(tx, NEWS, MOST_NEWS)
    found = rows.get_all(tx, {*needed, *holding, *(str(event.item_id) for event in news)})
    held = sorted((found[id] for id in holding), key=lambda task: (task.assigned_agent, task.rank.age))
    under_way = attempts.under_way(tx) if held else {}
    busy = {task.assigned_agent for task in held}
    acted = {event.actor: event.time for event in reversed(news)}
    idle = {
        terms.agent: None if terms.gated else max(seen, acted.get(terms.agent, seen))
        for terms, seen in _active_agents(tx)
        if terms.agent not in busy
    }
    named = {task.id for task in without_twins(found.values())}
    plans, loose = _branches(tx, counts, [PLANS, LOOSE], unfolded)
    return Overview(
        plans=plans,
        loose=loose,
        left=_time_left(tx, counts, agents),
        held=[(task, under_way.get(task.id)) for task in held],
        idle=sorted(idle.items()) if len(held) < MOST_HELD else [],
        for_person=sorted((found[id] for id in needed), key=lambda task: (URGENCY.index(task.status), task.rank.key())),
        more_for_person=sum(map(len, waiting)) - len(needed),
        for_nobody=[(why, sum(map(len, ids)), next(iter(ids[0]))) for why, ids in _unmet_requirements(tx, counts)],
        news=[(event, found[str(event.item_id)]) for event in news if event.item_id in named],
    )


def branch_of(tx: Transaction, counts: Counts, item_id: str, unfolded: Sequence[str]) -> tuple[Branch, int]:
    """What is inside an item, and how many tasks its whole plan has."""
    task = rows.get(tx, item_id)
    plan = counts.by_state.get(validation.root_of(task.id), Counter())
    return replace(_branches(tx, counts, [task.id], unfolded)[0], task=task), plan.total()


def details(tx: Transaction, branch: Branch, plan_size: int) -> Details:
    why = explain(tx, branch.id, thorough=plan_size <= MOST_EXPLAINED)
    dependents = dashboard.dependents(tx, [branch.id])
    shown = dependents[:MOST_CHILDREN]
    found = rows.get_all(tx, shown)
    return Details(why, rows.ancestors(tx, why.task), branch, [found[id] for id in shown], len(dependents) - len(shown))


def whole_list(tx: Transaction, counts: Counts, name: str, item_id: str | None) -> list[str]:
    """The ids in one of the lists that the pages cut short. Some are about an item."""
    id = rows.get(tx, item_id).id if item_id else ""
    if name == "needs-you":
        return list(chain.from_iterable(_for_person(tx, counts)))
    if name == "unserved":
        alike = (kinds for _, kinds in _unmet_requirements(tx, counts) if not id or any(id in ids for ids in kinds))
        return [id for kinds in alike for ids in kinds for id in ids]
    if name == "critical":
        return [task.id for task in _time_left(tx, counts, DEFAULT_AGENTS).critical]
    if name == "needed-by":
        return dashboard.dependents(tx, [id])
    return _children(counts, id if name == "inside" else name, None)


def branches_of(tx: Transaction, counts: Counts, ids: Sequence[str]) -> list[Branch]:
    found = rows.get_all(tx, ids)
    return [replace(_branch(counts, id), task=found[id]) for id in ids]


def _branch(counts: Counts, id: str) -> Branch:
    children = len(counts.open_children.get(id, ())) + len(counts.closed_children.get(id, ()))
    return Branch(id, None, +counts.by_state.get(id, Counter()), counts.minutes[id], more=children)


def _branches(tx: Transaction, counts: Counts, tops: list[str], unfolded: Sequence[str]) -> list[Branch]:
    """The trees under `tops`, expanded breadth first and open items first, up to `MOST_ROWS` rows. What the user has
    `unfolded` comes on top of those."""
    every = [_branch(counts, id) for id in tops]
    room = MOST_ROWS
    for parent in every:
        ids = _children(counts, parent.id, MOST_PLANS if parent.id in (PLANS, LOOSE) else MOST_CHILDREN)
        if len(every) + len(ids) > room:
            if parent.id not in unfolded:
                continue
            room += len(ids)
        parent.inside = [_branch(counts, id) for id in ids]
        parent.more -= len(ids)
        every += parent.inside
    found = rows.get_all(tx, (row.id for row in every[len(tops) :]))
    place = {task.id: index for index, task in enumerate(hierarchy.in_file_order(found.values()))}
    for row in every:
        row.task = found.get(row.id)
        if row.id not in (PLANS, LOOSE):
            row.inside.sort(key=lambda child: place[child.id])
    return every[: len(tops)]


def _children(counts: Counts, id: str, most: int | None) -> list[str]:
    opened, closed = counts.open_children.get(id, {}), counts.closed_children.get(id, {})
    return list(islice(chain(opened, reversed(closed)), most))


def _for_person(tx: Transaction, counts: Counts) -> list[Ids]:
    waiting = (kind for kind in counts.kinds(tx) if awaits_person(kind[0]))
    return [ids for _, ids in sorted(waiting, key=lambda kind: URGENCY.index(kind[0].status))]


def _active_agents(tx: Transaction) -> list[tuple[Terms, datetime]]:
    """A run's workers count only while the run is live. Other agents never sign off, so they count if seen lately."""
    seen = sightings(tx)
    workers = {terms.agent: (terms, time) for terms, time in seen if terms.gated and tx.now - time <= SEEN_WAITING}
    latest = sorted(workers.values(), key=lambda it: it[1], reverse=True)
    places = sum(run.workers for run in runs.alive(tx))
    others = [(terms, time) for terms, time in seen if not terms.gated and tx.now - time <= availability.SEEN_LATELY]
    return latest[:places] + others


def _unmet_requirements(tx: Transaction, counts: Counts) -> list[tuple[str, list[Ids]]]:
    """What the active agents cannot take, by reason. With none active, what a plain `jetpack run` could not."""
    agents = {terms._replace(agent="") for terms, _ in _active_agents(tx)} or {Terms("")}
    unmet: dict[str, list[Ids]] = {}
    for sample, ids in counts.kinds(tx):
        if availability.needs_person(sample) or sample.pending_change:
            continue
        if reason := why_stuck(sample, agents):
            unmet.setdefault(reason, []).append(ids)
    return sorted(unmet.items(), key=lambda pair: -sum(map(len, pair[1])))


def _time_left(tx: Transaction, counts: Counts, agents: int) -> TimeLeft:
    # A plan that is complete may still hold optional work.
    plans = {validation.root_of(sample.id) for sample, _ in counts.kinds(tx) if sample.parent_id}
    loose = counts.open_children[LOOSE]
    if len(loose) + sum(counts.by_state[id].total() for id in plans) > MOST_SIMULATED:
        work = (counts.minutes[PLANS] + counts.minutes[LOOSE]) * attempts.pace(tx).scale
        return TimeLeft(ceil(work / agents), simulated=False, ends={}, critical=[], waits={})
    tasks = {task.id: task for task in rows.select(tx, f"{rows.SUBTREE} ORDER BY seq", ids=[*plans, *loose])}
    graph = TaskGraph(tasks.values())
    ends: dict[str, int] = {}
    for task, _, end in Forecast(graph, tx.now, attempts.pace(tx)).schedule(agents):
        id: str | None = task.id
        while id:
            ends[id] = max(ends.get(id, 0), ceil(round(end, 6)))
            id = tasks[id].parent_id
    return TimeLeft(
        max(ends.values(), default=0), True, ends, [tasks[id] for id in graph.critical_path()], _waits(tasks)
    )


def _waits(tasks: dict[str, Task]) -> dict[str, list[Task]]:
    found: dict[str, dict[str, Task]] = {}
    for task in tasks.values():
        plan = validation.root_of(task.id)
        for needs in task.dependencies:
            other = validation.root_of(needs)
            if other != plan and not task.closed and needs in tasks and tasks[needs].holds_up:
                found.setdefault(plan, {})[other] = tasks[other]
    return {plan: list(others.values()) for plan, others in found.items()}
