"""Why an item waits, and why it ranks where it does."""

from collections.abc import Iterator
from typing import NamedTuple

from coordinator.render.durations import format_minutes
from coordinator.scheduling import availability
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.changes import last_work
from datalayer.model.graph import DependencyGraph
from datalayer.model.ordering import advantage
from datalayer.model.records import PRIORITIES, Vertex
from datalayer.queries import dashboard, listing, neighbours, tallies
from datalayer.tasks import changes, ranks, rows, selection, tests_first

MOST_NAMED = 10


class Explanation(NamedTuple):
    task: Task
    waits_for: list[Task]
    """Its unmet dependencies, and those of the groups around it."""
    reasons: list[str]


def explain(tx: Transaction, item_id: str, *, thorough: bool = True) -> Explanation:
    """With `thorough`, it reads all that this one waits on or that waits on it, and explains its rank too."""
    task = rows.get(tx, item_id)
    if task.closed:
        ended = f"It is {task.status}." + (f" Result: {task.result}" if task.result else "")
        return Explanation(task, [], [ended, *_waiting_tests(tx, task)])
    lineage = task, *reversed(rows.ancestors(tx, task))
    needed = rows.get_all(tx, {needs for item in lineage for needs in item.dependencies})
    unmet = [(item, needed[needs]) for item in lineage for needs in item.dependencies if needed[needs].holds_up]
    earlier = {item.id: item for item in neighbours.before(tx, [task.id])} if thorough else {}
    reasons = [*_waiting(task, unmet), *_stuck(tx, task, earlier)]
    if task.claimable:
        reasons += [*_ahead(tx, task), *_state(tx, task), *_position(tx, task)]
        if thorough:
            reasons += _rank(tx, task, earlier)
    elif thorough:
        left = tallies.required_leaves(tx, task.id)
        reasons.append(f"It is not claimable itself. It completes with the last of its open tasks ({left:,} left).")
    return Explanation(task, [needed for _, needed in unmet], reasons)


def _waiting_tests(tx: Transaction, item: Task) -> Iterator[str]:
    """A plan closes while they wait, since the task that is to pass them may be in a plan that depends on it."""
    for change in tests_first.waiting(tx, item.id):
        yield f"The work of {change.task} has not landed: {tests_first.advice(tx, change)}"


def _name(task: Task) -> str:
    return f'{task.id} "{task.title}"'


def _waiting(task: Task, unmet: list[tuple[Task, Task]]) -> Iterator[str]:
    for item, needed in unmet[:MOST_NAMED]:
        who = "It waits" if item is task else f"It is inside {_name(item)}, which waits"
        if needed.held:
            state = f"held by {needed.assigned_agent}"
        elif needed.claimable:
            state = needed.status
        else:
            state = "open"
        yield f"{who} for {_name(needed)} ({state})."
    if len(unmet) > MOST_NAMED:
        yield f"It waits for {len(unmet) - MOST_NAMED:,} more."


def _stuck(tx: Transaction, task: Task, earlier: dict[str, Vertex]) -> Iterator[str]:
    parked = [earlier[id] for id in listing.awaiting_people(tx, list(earlier), availability.WAITS_FOR_PERSON)]
    causes = availability.held_back([item for item in earlier.values() if not item.closed], parked) if parked else {}
    if task.id in causes:
        cause = rows.get(tx, causes[task.id].id)
        yield f"That will not clear by itself: {_name(cause)} is {availability.needs_person(cause)}."
    agents = availability.fleet(tx, within=None)
    if not agents or not task.claimable or availability.needs_person(task):
        return
    if need := availability.obstacle(task, agents):
        yield f"It is {need}." if task.pending_change else f"It is {need}, and no known agent is one."


def _ahead(tx: Transaction, task: Task) -> Iterator[str]:
    change = last_work(changes.of(tx, task.id)) if task.held or task.pending_change else None
    if change and (parents := [it.task for it in changes.get_all(tx, change.parents) if not it.landed_at]):
        yield f"It has started ahead, on top of {', '.join(parents)}, and lands only after that work does."


def _state(tx: Transaction, task: Task) -> Iterator[str]:
    if task.held:
        yield f"It is held by {task.assigned_agent} until {task.lease_until:%F %T} UTC."
    elif task.not_before:
        yield f"It is not offered before {task.not_before:%F %T} UTC."
    elif reason := availability.needs_person(task):
        if task.pending_change:
            remedy = f"approve {task.id}, or reject"
        elif reason == "for a person":
            remedy = f"done {task.id} -r RESULT"
        else:
            remedy = f"retry {task.id}"
        yield f"It is {reason}. Move it on with: jetpack {remedy}"
    elif conflict := selection.file_holder(tx, task):
        yield f"It touches {conflict[0]}, which {conflict[1]} is working on."
    if task.note:
        yield f"Last note: {task.note}"


def _position(tx: Transaction, task: Task) -> Iterator[str]:
    if task.status != "ready" or task.assignee == "human":
        return
    before, total, ahead = dashboard.position(tx, task)
    yield f"It is number {before + 1:,} of {total:,} ready in the {task.lane} lane."
    if ahead:
        yield f"Just ahead is {_name(ahead)}, which {advantage(ahead.rank, task.rank)}."


def _rank(tx: Transaction, task: Task, earlier: dict[str, Vertex]) -> Iterator[str]:
    extent = neighbours.extent(tx, task.id)
    if extent.critical_minutes is None:
        items = {it.id: it for it in rows.vertices(tx, ranks.CONNECTED, roots=[validation.root_of(task.id)])}
    else:
        items = earlier | {it.id: it for it in neighbours.after(tx, [task.id])}
    graph = DependencyGraph(items.values())
    rank = graph.ranks()[task.id]
    waiting = sorted((items[id] for id in graph.waiting_on(task.id)), key=lambda it: it.rank.key())
    priority = PRIORITIES[rank.priority]
    if priority == task.priority:
        yield f"Its priority is {priority}."
    else:
        source = rows.get(tx, next(other.id for other in waiting if other.priority == priority))
        yield f"Its priority is {task.priority}, but it inherits {priority} from {_name(source)}, which waits on it."
    if rank.placement:
        whose = "It" if rank.placement == task.placement else "A task that waits on it"
        yield f"{whose} was placed toward the {'top' if rank.placement < 0 else 'bottom'}."
    if waiting:
        yield (
            f"The longest chain that it starts takes {format_minutes(rank.chain_minutes)}. "
            f"Tasks waiting on it: {rank.fan_out:,} directly, {len(waiting):,} in all."
        )
    else:
        yield "Nothing waits on it."
    if extent.items > 1:
        # The critical path may lie outside the part of the graph that was read.
        beyond = max((extent.critical_minutes or 0) - graph.critical_minutes(), 0)
        if slack := graph.slack(task.id) + beyond:
            yield f"It can slip by {format_minutes(slack)} without delaying the rest."
        else:
            yield "It is on the critical path."
