"""The open work in other plans that a plan must wait for. A forecast that left it out would be too short."""

from collections.abc import Iterable

from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import Task
from datalayer.tasks import rows


def awaited(tx: Transaction, tasks: Iterable[Task]) -> list[Task]:
    """What `tasks` wait for outside their plan, what that waits for in turn, and the groups around all of it."""
    own = {task.id: task for task in tasks}
    plans = set(map(validation.root_of, own))
    found: dict[str, Task] = {}
    followed: set[str] = set()
    waiting = list(own.values())
    while waiting:
        needs = {id for task in waiting if not task.closed for id in task.dependencies} - followed
        followed |= needs
        outside = sorted(id for id in needs if validation.root_of(id) not in plans)
        waiting = []
        for item in rows.get_all(tx, outside).values():
            if item.holds_up:
                more = [it for it in (*rows.ancestors(tx, item), *rows.subtree(tx, item)) if it.id not in found]
                found |= {it.id: it for it in more}
                waiting += more
    return list(found.values())
