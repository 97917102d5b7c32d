"""Moves a task in the queue by drag and drop. If ranking would put it elsewhere, the move is refused."""

from datalayer.engine.transaction import Transaction
from datalayer.errors import Refused
from datalayer.model import hierarchy, validation
from datalayer.model.records import Task, plain_rank
from datalayer.tasks import dependencies, groups, placement, reranking, rows


def move(tx: Transaction, task: Task, where: str, neighbour_id: str | None) -> None:
    """`where` is "top" or "bottom", or with a neighbour "before" or "behind". The task keeps its status."""
    hierarchy.require_leaf(task)
    if task.closed:
        raise Refused(f"{task.id} is {task.status}, so it has no place in the queue")
    if neighbour_id:
        placement.next_to(tx, task, rows.get(tx, neighbour_id), before=where == "before")
    elif validation.choice(where, "place", ("top", "bottom")) == "top":
        placement.to_top(tx, task)
    else:
        placement.to_bottom(tx, task, keep_priority=False)
    reranking.rerank_within(tx)
    task = rows.get(tx, task.id)
    if neighbour_id:
        neighbour = rows.get(tx, neighbour_id)
        ahead, behind = (task, neighbour) if where == "before" else (neighbour, task)
        if ahead.rank.key() > behind.rank.key():
            raise _refusal(tx, task, behind)
    elif where == "bottom" and task.rank[:2] != plain_rank(task)[:2]:
        raise _refusal(tx, task, task)


def _refusal(tx: Transaction, moved: Task, kept_up: Task) -> Refused:
    needed = [kept_up.id, *(group.id for group in rows.ancestors(tx, kept_up))]
    waiting = [task for task in dependencies.dependents(tx, needed) if not task.closed]
    who = "It" if kept_up.id == moved.id else kept_up.id
    why = f"{who} stays ahead of what waits for it: {groups.names(waiting)}. " if waiting else ""
    return Refused(f"{moved.id} cannot go there. {why}Nothing was changed")
