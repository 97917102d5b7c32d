"""What happened while nobody was watching: what landed, what needs a person, what looks suspect, and the cost."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from coordinator.reports.progress import Stuck, progress
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import Attempt, Usage, to_millis
from datalayer.queries import events, listing
from datalayer.tasks import attempts, review


class TaskFlag(NamedTuple):
    id: str
    kind: str
    detail: str


class Report(NamedTuple):
    completed: list[Task]
    """In the order of completion."""
    needs_you: list[Stuck]
    to_approve: dict[str, review.Awaited]
    """Those of `needs_you` that wait for an approval, and not for an answer."""
    flags: list[TaskFlag]
    usage: Usage
    by_task: dict[str, Usage]
    by_plan: dict[str, Usage]
    seconds_by_plan: dict[str, float]
    """How long its attempts have taken, added up."""
    unpriced: int
    """How many attempts of agents have no cost, and so are missing from the sum."""
    counts: Counter[str]
    """All leaves by status, whenever they reached it."""
    branch: str | None


def usage_by_task(made: Sequence[Attempt]) -> dict[str, Usage]:
    grouped = defaultdict(list)
    for attempt in made:
        grouped[attempt.task_id].append(attempt.usage)
    return {task_id: Usage.total(usages) for task_id, usages in grouped.items()}


def usage(tx: Transaction, root: str | None) -> Usage:
    where, arguments = listing.scope(tx, root)
    return Usage.total(attempt.usage for attempt in attempts.of_runs(tx, where, **arguments))


def report(tx: Transaction, root: str | None, since: datetime | None) -> Report:
    """What waits for a person is listed however long it has waited."""

    def is_recent(time: datetime | None) -> bool:
        return not (since and time) or to_millis(time) >= to_millis(since)

    where, arguments = listing.scope(tx, root)
    every = attempts.of_runs(tx, where, **arguments)
    made, latest = [it for it in every if is_recent(it.ended_at)], {it.task_id: it for it in every}
    in_scope = f"item_id IN (SELECT id FROM items WHERE {where} AND status <> 'dropped')"
    logged = events.select(tx, f"kind IN ('flagged', 'rejected') AND {in_scope} ORDER BY id", **arguments)
    # What was flagged before a rejection is about work that a person has looked at.
    rejected = {event.item_id: event.id for event in logged if event.kind == "rejected"}
    flags = [
        TaskFlag(str(event.item_id), *event.detail.split(": ", 1))
        for event in logged
        if event.id > rejected.get(event.item_id, 0) and is_recent(event.time)
    ]
    done = [task for task in listing.listing(tx, root, ["completed"], item_type="task") if is_recent(task.closed_at)]
    state, by_task, plans = progress(tx, root), usage_by_task(made), defaultdict(list)
    for task_id, spent in by_task.items():
        if (plan := validation.root_of(task_id)) != task_id:
            plans[plan].append(spent)
    seconds = dict.fromkeys(plans, 0.0)
    for attempt in (it for it in made if "." in it.task_id):
        seconds[validation.root_of(attempt.task_id)] += (
            (attempt.ended_at or tx.now) - attempt.started_at
        ).total_seconds()
    awaited = {it.task.id: review.awaited(it.task, latest.get(it.task.id)) for it in state.needs_person}
    return Report(
        completed=sorted(done, key=lambda task: task.closed_at or task.updated_at),
        needs_you=sorted(state.needs_person, key=lambda stuck: -stuck.holds_back),
        to_approve={task_id: what for task_id, what in awaited.items() if what},
        flags=list(dict.fromkeys(flags)),
        usage=Usage.total(by_task.values()),
        by_task=by_task,
        by_plan={plan: Usage.total(usages) for plan, usages in plans.items()},
        seconds_by_plan=seconds,
        unpriced=sum(bool(it.preset and it.ended_at) and it.cost_usd is None for it in made),
        counts=state.counts,
        branch=next((it.branch for it in reversed(every) if it.branch), None),
    )
