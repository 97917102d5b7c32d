"""Rules about the tree that need only the records."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from datalayer.errors import NotALeaf
from datalayer.model.records import Task


def in_id_order(ids: list[str]) -> list[str]:
    return ids if len(ids) < 2 else sorted(ids, key=_numbers)


@lru_cache(maxsize=4096)  # Tasks that are near each other tend to wait on the same ones.
def _numbers(item_id: str) -> list[int]:
    return list(map(int, item_id[3:].split(".")))


def in_file_order(tasks: Iterable[Task]) -> list[Task]:
    """Each item followed by what is inside it. Siblings that are not in a file come last, oldest first."""
    by_id = {task.id: task for task in tasks}
    children: dict[str | None, list[Task]] = {}
    for task in sorted(by_id.values(), key=lambda task: (task.line is None, task.line, task.rank.age), reverse=True):
        children.setdefault(task.parent_id if task.parent_id in by_id else None, []).append(task)
    ordered = []
    pending = children.get(None, [])
    while pending:
        task = pending.pop()
        ordered.append(task)
        pending += children.get(task.id, ())
    return ordered


def without_dropped(ordered: Sequence[Task]) -> list[Task]:
    """Of items in file order, the tasks that were not dropped, and the groups that hold them."""
    kept, parents = [], set()
    for task in reversed(ordered):
        is_kept = task.status != "dropped" if task.claimable else task.id in parents
        if is_kept:
            kept.append(task)
            parents.add(task.parent_id)
    return kept[::-1]


def without_twins(tasks: Iterable[Task]) -> list[Task]:
    """A plan is often named after its only epic. This leaves out a group that has the title of its parent."""
    by_id: dict[str | None, Task] = {task.id: task for task in tasks}
    return [
        task
        for task in by_id.values()
        if task.claimable or task.parent_id not in by_id or by_id[task.parent_id].title != task.title
    ]


def require_leaf(task: Task) -> None:
    if not task.claimable:
        raise NotALeaf(f"{task.id} is not a leaf, and finishes with its last task. See: jetpack tree {task.id}")
