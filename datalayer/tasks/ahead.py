"""The one way in which a blocked task is handed out: to a run that holds every change that the task waits for."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.model.changes import WAITING, Change, Footing, Kind, footing
from datalayer.model.records import Claim, Task
from datalayer.model.terms import Terms
from datalayer.tasks import changes, dependencies, rows, selection


class Offer(NamedTuple):
    task: Task
    parents: list[Change]
    """Oldest first. They include those that its dependencies have themselves started on."""


def best(tx: Transaction, terms: Terms, held: Sequence[Claim], most: int, tried: Collection[Footing]) -> Offer | None:
    """The best task that would be ready if the tasks of these claims were complete, and needs at most `most`."""
    waiting = _waiting_changes(tx, held)
    if not waiting:
        return None
    terms = selection.with_registered_skills(tx, terms)
    blocked = _blocked_only_by(tx, _ending_with(tx, list(waiting)))
    for task, needed in sorted(blocked, key=lambda found: found[0].rank.key()):
        parents = _with_their_parents(tx, [waiting[task_id] for task_id in needed], list(waiting.values()))
        if not 0 < len(parents) <= most or footing(task, parents) in tried:
            continue
        if selection.suits(terms, task) and not selection.file_holder(tx, task):
            return Offer(task, parents)
    return None


def _waiting_changes(tx: Transaction, held: Sequence[Claim]) -> dict[str, Change]:
    """By task. A claim that no longer holds counts for nothing."""
    if not held:
        return {}
    tokens = {(claim.task.id, claim.token) for claim in held}
    sql = "SELECT id, token FROM items WHERE id IN :ids AND lease_until IS NOT NULL AND optional = 0"
    ids = [id for id, token in tx.rows(sql, ids=[id for id, _ in tokens]) if (id, token) in tokens]
    found = changes.select(tx, "item_id IN :ids", ids=ids) if ids else []
    return {change.task: change for change in found if change.state in WAITING and change.kind is Kind.WORK}


def _ending_with(tx: Transaction, task_ids: list[str]) -> dict[str, set[str]]:
    """These tasks and the groups that would close with them, each with those of the tasks that it is waiting for."""
    ending = {task_id: {task_id} for task_id in task_ids}
    items = list(rows.get_all(tx, task_ids).values())
    children: defaultdict[str, list[str]] = defaultdict(list)
    while items:
        item = items.pop()
        if not item.parent_id or item.optional:
            continue
        children[item.parent_id].append(item.id)
        [open_children] = tx.column("SELECT open_children FROM items WHERE id = :id", id=item.parent_id)
        if open_children == len(children[item.parent_id]):
            ending[item.parent_id] = set().union(*(ending[child] for child in children[item.parent_id]))
            items.append(rows.get(tx, item.parent_id))
    return {id: tasks for id, tasks in ending.items() if not rows.get(tx, id).optional}


def _blocked_only_by(tx: Transaction, ending: dict[str, set[str]]) -> list[tuple[Task, set[str]]]:
    """The blocked leaves that nothing else holds up, each with the tasks that it is waiting for."""
    needed: dict[str | None, set[str] | None] = {None: set()}
    leaves = []

    def visit(item: Task) -> None:
        """Its parent has been visited. A blocked parent counts as one of its blockers."""
        own = [ending[other] for other in item.dependencies if other in ending]
        above = needed[item.parent_id]
        needed[item.id] = None
        if above is not None and item.blockers == len(own) + bool(above):
            needed[item.id] = above.union(*own)
        if item.claimable and item.status == "blocked" and (tasks := needed[item.id]):
            leaves.append((item, tasks))

    for dependent in dependencies.dependents(tx, ending):
        for item in (*rows.ancestors(tx, dependent), dependent):
            if item.id not in needed:
                visit(item)
        if needed[dependent.id] and not dependent.claimable:
            for item in sorted(rows.subtree(tx, dependent), key=lambda it: it.depth):
                if item.id not in needed:
                    visit(item)
    return leaves


def _with_their_parents(tx: Transaction, direct: list[Change], waiting: list[Change]) -> list[Change]:
    """Empty if one of them stands on a change that has not landed and that the run does not hold."""
    ids = {id for change in direct for id in (change.id, *change.parents)}
    parents = [change for change in changes.get_all(tx, ids) if not change.landed_at]
    return parents if {it.id for it in parents} <= {it.id for it in waiting} else []
