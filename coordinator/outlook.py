"""Why there is nothing to claim, and whether waiting would help."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from datalayer import Task, lookups, queue, registries
from datalayer.records import Terms
from datalayer.transaction import Transaction
from datalayer.transitions import OPEN

SEEN_LATELY = timedelta(minutes=15)


class Outlook(NamedTuple):
    reason: Literal["waiting", "drained", "stuck"]
    detail: str


def fleet(tx: Transaction, within: timedelta | None = SEEN_LATELY) -> set[Terms]:
    """The kinds of work that known agents ask for."""
    recent = (terms for terms, seen in registries.sightings(tx) if within is None or tx.now - seen <= within)
    return {Terms("", terms.skills, terms.lane, terms.plan, owner=terms.owner) for terms in recent}


def needs_person(task: Task) -> str | None:
    if task.status == "failed":
        return "out of attempts"
    if task.status == "needs_human":
        return "waiting for an answer"
    if task.status == "pending" and task.not_before is None:
        return "in the inbox"
    return "for a person" if task.assignee == "human" else None


def needs_agent(task: Task) -> str:
    """What an agent must bring to be given this task."""
    needs = [f"skills {', '.join(task.required_skills)}"] if task.required_skills else []
    needs += [f"lane {task.lane}"] * (task.lane != "default") + [f"owner {task.owner}"] * bool(task.owner)
    return f"for an agent with {' and '.join(needs)}" if needs else "for an agent in the default lane"


def obstacle(task: Task, agents: set[Terms]) -> str | None:
    """What keeps an open leaf from getting done by itself, its dependencies aside."""
    if task.held:
        return None
    return needs_person(task) or (None if any(queue.suits(terms, task) for terms in agents) else needs_agent(task))


def held_back(open_items: Sequence[Task], obstacles: Sequence[Task]) -> dict[str, Task]:
    """Each item that cannot start because of one of `obstacles`, with that one."""
    by_id = {task.id: task for task in open_items}
    starts_after: defaultdict[tuple[str | None, str], list[Task]] = defaultdict(list)
    for task in open_items:
        starts_after[task.parent_id, "start"].append(task)
        for needs in task.dependencies:
            starts_after[needs, "finish"].append(task)
    causes: dict[tuple[str, str], Task] = {}
    frontier = [(task, "finish", task) for task in reversed(obstacles)]
    while frontier:
        item, end, cause = frontier.pop()
        if (item.id, end) in causes or item.held:
            continue
        causes[item.id, end] = cause
        if end == "start":
            frontier.append((item, "finish", cause))
        elif item.optional:
            continue
        elif item.parent_id in by_id:
            frontier.append((by_id[item.parent_id], "finish", cause))
        frontier += [(later, "start", cause) for later in starts_after[item.id, end]]
    return {item_id: cause for (item_id, end), cause in causes.items() if end == "start"}


def outlook(tx: Transaction, terms: Terms) -> Outlook:
    terms = queue.with_registered_skills(tx, terms)
    mine: Counter[str] = Counter()
    others: Counter[str] = Counter()
    moving = blocked = False
    for task, count in lookups.census(tx, terms.plan):
        if queue.suits(terms, task):
            mine[_state(task)] += count
            blocked |= bool(task.blockers)
            moving |= task.held or not (task.blockers or needs_person(task))
        else:
            others["for a person" if task.assignee == "human" else needs_agent(task)] += count
    if not mine:
        return Outlook("drained", f"none is left for this agent; {_tally(others)}" if others else "no task is left")
    if moving or not blocked:
        return Outlook("waiting" if moving else "stuck", _tally(mine))

    # Only now does the answer depend on what the blocked tasks wait for.
    open_items = lookups.listing(tx, None, OPEN)
    agents = fleet(tx) | {terms}
    obstacles = [task for task in open_items if task.claimable and obstacle(task, agents)]
    causes = held_back(open_items, obstacles)
    hoped_for = [task for task in open_items if task.claimable and queue.suits(terms, task) and not needs_person(task)]
    if any(task.id not in causes for task in hoped_for):
        return Outlook("waiting", _tally(mine))
    culprits = list({causes[task.id].id: causes[task.id] for task in hoped_for}.values())
    named = [f"{task.id} is {obstacle(task, agents)}" for task in culprits[:3]] + ["and more"] * (len(culprits) > 3)
    return Outlook("stuck", "; ".join([_tally(mine), *named]))


def _state(task: Task) -> str:
    words = {"ready": "waiting for a file", "pending": "scheduled", "pending_retry": "waiting to be retried"}
    return "held" if task.held else needs_person(task) or words.get(task.status, task.status)


def _tally(counts: Counter[str]) -> str:
    kinds = [f"{count:,} {'task is' if count == 1 else 'tasks are'} {state}" for state, count in counts.most_common(5)]
    return ", ".join(kinds + ["and more"] * (len(counts) > 5))
