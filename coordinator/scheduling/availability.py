"""Why there is nothing to claim, and whether waiting would help."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from coordinator.render.words import stopped_by
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.graph import Item
from datalayer.model.states import state_of
from datalayer.model.terms import Terms
from datalayer.model.transitions import OPEN
from datalayer.queries import listing
from datalayer.registries.agents import sightings
from datalayer.tasks import rows, selection, tests_first

SEEN_LATELY = timedelta(minutes=15)
MOST_REASONS = 20
# Why a task in each of these states cannot be claimed.
WAITS_FOR_PERSON = {"failed": "out of attempts", "needs_human": "waiting for an answer", "inbox": "in the inbox"}
WAITS_FOR_OTHER = {"ready": "waiting for a file", "pending_retry": "waiting to be retried"}


class Outlook(NamedTuple):
    reason: Literal["waiting", "drained", "stuck"]
    detail: str


def fleet(tx: Transaction, within: timedelta | None = SEEN_LATELY) -> set[Terms]:
    """The distinct claim terms of known agents, without their names."""
    recent = (terms for terms, seen in sightings(tx) if within is None or tx.now - seen <= within)
    return {Terms("", terms.skills, terms.lane, terms.plan, owner=terms.owner) for terms in recent}


def needs_person(task: Task) -> str | None:
    if task.pending_change == "review":
        return "waiting for a review"
    if state_of(task) == "needs_human" and stopped_by(task.note):
        return "stopped"
    if reason := WAITS_FOR_PERSON.get(state_of(task)):
        return reason
    return "for a person" if task.assignee == "human" else None


def needs_agent(task: Task) -> str:
    """Describes the skills, lane and owner that an agent needs for this task."""
    if task.pending_change:
        return f"for a run with worktrees, to {'revert' if task.pending_change == 'revert' else 'land'} its change"
    needs = []
    if task.required_skills:
        needs.append(f"skills {', '.join(task.required_skills)}")
    if task.lane != "default":
        needs.append(f"lane {task.lane}")
    if task.owner:
        needs.append(f"owner {task.owner}")
    return f"for an agent with {' and '.join(needs)}" if needs else "outside the lane or the plan that was asked for"


def obstacle(task: Task, agents: set[Terms]) -> str | None:
    """Why none of `agents` will do this open leaf, ignoring its dependencies."""
    if task.held:
        return None
    if reason := needs_person(task):
        return reason
    if any(selection.suits(terms, task) for terms in agents):
        return None
    if any(validation.root_of(task.id) in terms.unconfirmed for terms in agents):
        return "in a plan whose reading is not confirmed"
    return needs_agent(task)


def held_back(open_items: Sequence[Item], obstacles: Sequence[Item]) -> dict[str, Item]:
    """Maps each item that cannot start because of one of `obstacles` to that obstacle."""
    by_id = {task.id: task for task in open_items}
    starts_after: defaultdict[tuple[str | None, str], list[Item]] = defaultdict(list)
    for task in open_items:
        starts_after[task.parent_id, "start"].append(task)
        for needs in task.dependencies:
            starts_after[needs, "finish"].append(task)
    causes: dict[tuple[str, str], Item] = {}
    frontier = [(task, "finish", task) for task in reversed(obstacles)]
    while frontier:
        item, end, cause = frontier.pop()
        if (item.id, end) in causes or (item.held and item is not cause):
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


def _causes(open_items: Sequence[Task], obstacles: Sequence[Task], behind: dict[str, str]) -> dict[str, Task]:
    """Like `held_back`, but a task that waits for a file of a pending change is held back by that change's task.

    `behind` maps the id of each such task to the id of the task with the change.
    """
    by_id = {task.id: task for task in open_items}
    direct = {id: by_id[id] for id in behind} | held_back(open_items, [*obstacles, *map(by_id.__getitem__, behind)])
    return {id: by_id[behind.get(cause.id, cause.id)] for id, cause in direct.items()}


def outlook(tx: Transaction, terms: Terms) -> Outlook:
    terms = selection.with_registered_skills(tx, terms)
    mine: Counter[str] = Counter()
    others: Counter[str] = Counter()
    moving = blocked = False
    for task, count in listing.census(tx, terms.plan):
        if selection.suits(terms, task):
            mine[_state(task)] += count
            if task.blockers:
                blocked = True
            if task.held or not (task.blockers or needs_person(task)):
                moving = True
        else:
            others["for a person" if task.assignee == "human" else needs_agent(task)] += count
    if not mine:
        return Outlook(
            "drained", f"none is left for this agent; {_describe_counts(others)}" if others else "no task is left"
        )
    behind = selection.behind_pending_changes(tx)
    if (moving or not blocked) and not behind:
        return Outlook("waiting" if moving else "stuck", _describe_counts(mine))

    # The counts do not decide it, so read the graph to see what the blocked tasks wait for.
    open_items = listing.listing(tx, None, OPEN)
    agents = fleet(tx) | {terms}
    obstacles = [task for task in open_items if task.claimable and obstacle(task, agents)]
    causes = _causes(open_items, obstacles, behind)
    candidates = [
        task for task in open_items if task.claimable and selection.suits(terms, task) and not needs_person(task)
    ]
    if any(task.id not in causes for task in candidates):
        return Outlook("waiting", _describe_counts(mine))
    root_causes = list({causes[task.id].id: causes[task.id] for task in candidates}.values())
    named = [f"{task.id} is {obstacle(task, agents)}" for task in root_causes[:3]]
    if len(root_causes) > 3:
        named.append("and more")
    return Outlook("stuck", "; ".join([_describe_counts(mine), *named]))


class Remaining(NamedTuple):
    state: Literal["drained", "moving", "for others", "stuck"]
    reasons: list[str]


def remaining_for(tx: Transaction, workers: Sequence[Terms]) -> Remaining:
    """The state of all open work in these workers' plan and lanes, including work that they cannot take."""
    lanes = {terms.lane for terms in workers}
    kinds = [task for task, _ in listing.census(tx, workers[0].plan) if task.lane in lanes]
    if not kinds:
        return _left_of_tests(tx, workers[0].plan, lanes)
    ours = {selection.with_registered_skills(tx, terms) for terms in workers}
    behind = selection.behind_pending_changes(tx)

    def moves(task: Task) -> bool:
        return _under_way(task) or (task.status == "ready" and not obstacle(task, ours) and task.id not in behind)

    if not behind and any(map(moves, kinds)):
        return Remaining("moving", [])
    open_items = listing.listing(tx, None, OPEN)
    leaves = [task for task in open_items if task.claimable]
    remaining = [
        task for task in leaves if task.lane in lanes and workers[0].plan in (None, validation.root_of(task.id))
    ]
    waited_on = held_back(open_items, [task for task in leaves if _under_way(task)])
    if any(task.id in waited_on or moves(task) for task in remaining):
        return Remaining("moving", [])
    obstacles = [task for task in leaves if obstacle(task, ours)]
    causes = _causes(open_items, obstacles, behind)
    root_causes = list({cause.id: cause for cause in (causes.get(task.id, task) for task in remaining)}.values())
    reasons = [
        f'{task.id} "{task.title}" is {obstacle(task, ours) or task.status}' for task in root_causes[:MOST_REASONS]
    ]
    if len(root_causes) > MOST_REASONS:
        reasons.append(f"and {len(root_causes) - MOST_REASONS:,} more; see: jetpack status")
    known = fleet(tx)
    for_others = any(task.status == "ready" and not obstacle(task, known) for task in root_causes)
    return Remaining("for others" if for_others else "stuck", reasons)


def _left_of_tests(tx: Transaction, plan: str | None, lanes: set[str]) -> Remaining:
    """Work is not finished while tests that were written first still wait."""
    reasons = []
    for change in tests_first.waiting(tx, plan):
        writer = rows.get(tx, change.task)
        if writer.lane in lanes:
            reasons.append(f'{writer.id} "{writer.title}": {tests_first.advice(tx, change)}')
    return Remaining("stuck" if reasons else "drained", reasons)


def _under_way(task: Task) -> bool:
    return task.held or task.not_before is not None


def _state(task: Task) -> str:
    if task.held:
        return "held"
    state = state_of(task)
    return needs_person(task) or WAITS_FOR_OTHER.get(state, state)


def _describe_counts(counts: Counter[str]) -> str:
    kinds = [f"{count:,} {'task is' if count == 1 else 'tasks are'} {state}" for state, count in counts.most_common(5)]
    if len(counts) > 5:
        kinds.append("and more")
    return ", ".join(kinds)
