"""The one writer of `blockers` and `open_children`, and of the statuses that follow from them.

An item's `blockers` counts its unmet dependencies, plus one while its parent has any blockers. A group's
`open_children` counts the children that hold it up. A change travels on only where a count leaves or reaches
zero, so finishing a task costs the same in a group of ten and of ten thousand.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from datalayer.engine.transaction import Transaction
from datalayer.model.records import Task
from datalayer.model.transitions import CLOSED, QUEUED, Status
from datalayer.tasks import groups, rows

IDS_PER_UPDATE = 10_000  # A server may cap its replies.

SHIFT_BLOCKERS = """
UPDATE items SET blockers = blockers + :step, status = CASE
    WHEN status <> 'blocked' AND status <> CASE item_type WHEN 'task' THEN 'ready' ELSE 'pending' END THEN status
    WHEN blockers + :step > 0 THEN 'blocked'
    WHEN item_type = 'task' THEN 'ready'
    ELSE 'pending' END
WHERE id IN :ids
RETURNING id, item_type, leaf_status, status, blockers"""

# The last column is what the item should now be: an open group, a task again, or a closed group.
CHILD = "SELECT 1 FROM items child WHERE child.parent_id = items.id"
SHIFT_OPEN_CHILDREN = f"""
UPDATE items SET open_children = open_children + :step WHERE id IN :ids
RETURNING id, parent_id, optional, item_type, status, leaf_status, blockers, CASE
    WHEN open_children > 0 THEN 'open'
    WHEN EXISTS ({CHILD} AND child.optional = 0 AND child.status = 'completed') THEN 'completed'
    WHEN leaf_status IS NOT NULL AND NOT EXISTS ({CHILD} AND child.status <> 'dropped') THEN 'task'
    WHEN EXISTS ({CHILD} AND child.optional = 0) THEN 'dropped'
    ELSE 'completed' END"""


SET_GROUP_STATUS = """
UPDATE items SET status = :status, closed_at = :closed_at, archived = 0, updated_at = :now WHERE id = :id"""


# What closing :id would touch: its dependents, and its parent with the number of children that are open.
NEIGHBOURS = """
SELECT item_id, 0 FROM edges WHERE needs_id = :id
UNION ALL SELECT id, open_children FROM items WHERE id = (SELECT parent_id FROM items WHERE id = :id)"""
# Decrements a group that is expected to stay open. If concurrent completions have closed its other children, this
# violates NOT NULL, and the transaction is retried under the exclusive lock.
ONE_CHILD_FEWER = """
UPDATE items SET open_children = CASE WHEN open_children > 1 THEN open_children - 1 END WHERE id = :id"""


# For the log: what has happened to a group, and why.
GROUP_EVENTS = {
    "open": ("reopened", ""),
    "completed": ("completed", "its last task closed"),
    "dropped": ("dropped", "all its work was dropped"),
}


def shift_blockers(tx: Transaction, steps: Mapping[str, int]) -> None:
    while steps:
        flipped_groups = {}
        for step, ids in _by_step(steps):
            for item_id, item_type, leaf_status, status, blockers in tx.rows(SHIFT_BLOCKERS, step=step, ids=ids):
                if blockers not in (0, step):
                    continue
                if item_type != "task" or leaf_status:  # A task that was a group still has its dropped children.
                    flipped_groups[item_id] = 1 if blockers else -1
                if item_type == "task" and status in QUEUED:
                    tx.log(item_id, "blocked" if blockers else "unblocked")
        if not flipped_groups:
            return
        children = tx.rows("SELECT id, parent_id FROM items WHERE parent_id IN :ids", ids=list(flipped_groups))
        steps = {child: flipped_groups[parent] for child, parent in children}


def shift_open_children(tx: Transaction, steps: Mapping[str, int]) -> None:
    """Close and reopen groups to match, and pass that on. A step of zero only checks the group's status."""
    changed: dict[int, list[tuple[str, str | None]]] = {+1: [], -1: []}
    to_check: dict[str, int] = {}
    for step, ids in _by_step(steps):
        for id, parent, optional, *row in tx.rows(SHIFT_OPEN_CHILDREN, step=step, ids=ids):
            turn = _update_group(tx, id, step, *row)
            if turn and not optional:
                changed[turn].append((id, parent))
            elif turn is not None and parent:
                to_check[parent] = 0
    for turn, items in changed.items():
        hold_up(tx, items, turn)
    if to_check:
        shift_open_children(tx, to_check)


def _update_group(
    tx: Transaction, id: str, step: int, item_type: str, status: Status, leaf_status: Status, blockers: int, wanted: str
) -> int | None:
    """Returns +1 if the item has opened, -1 if it has closed, 0 for any other change, and None for none."""
    was_closed = status in CLOSED
    if status == "dropped" and step <= 0 and item_type != "task":  # `drop_all` closes groups before their tasks.
        return None
    if wanted == "task":
        if item_type == "task":
            return None
        groups.make_task(tx, rows.get(tx, id), leaf_status)
        return _turn(was_closed, leaf_status in CLOSED)
    if item_type == "task":  # One of its dropped subtasks is back.
        groups.make_group(tx, rows.get(tx, id))
    should_be_closed = wanted != "open"
    if was_closed == should_be_closed and (status, wanted) != ("completed", "dropped"):
        return None
    status = groups.open_status(blockers) if wanted == "open" else cast(Status, wanted)
    tx.run(SET_GROUP_STATUS, id=id, status=status, closed_at=None if wanted == "open" else tx.millis)
    tx.log(id, *GROUP_EVENTS[wanted])
    if wanted == "dropped":
        tx.defer(groups.refuse_release, [id])
    return _turn(was_closed, status in CLOSED)


def _turn(was_closed: bool, is_closed: bool) -> int:
    if was_closed == is_closed:
        return 0
    return -1 if is_closed else +1


def hold_up(tx: Transaction, items: Sequence[tuple[str, str | None]], step: int) -> None:
    """These items, each given with its parent, have begun (+1) or ceased (-1) to hold others up."""
    if not items:
        return
    parents = steps_for((parent for _, parent in items if parent), step)
    first_id, first_parent = items[0]
    neighbours = tx.looked_ahead.pop(first_id, None)
    if neighbours is None:
        dependents = tx.column("SELECT item_id FROM edges WHERE needs_id IN :ids", ids=[id for id, _ in items])
    else:
        dependents = [id for id, _ in neighbours if id not in parents]
    shift_blockers(tx, steps_for(dependents, step))
    if neighbours and any(open_children > 1 for _, open_children in neighbours):
        tx.run(ONE_CHILD_FEWER, id=first_parent)
    else:
        shift_open_children(tx, parents)


def look_ahead(tx: Transaction, task_id: str) -> None:
    """Fetch, along with the next query, what `hold_up` will need if this task closes. That saves most completions
    a round trip to the server."""
    tx.looked_ahead[task_id] = tx.later(NEIGHBOURS, id=task_id)


def steps_for(ids: Iterable[str], step: int) -> dict[str, int]:
    return {item_id: step * times for item_id, times in Counter(ids).items()}


def _by_step(steps: Mapping[str, int]) -> Iterator[tuple[int, list[str]]]:
    ids_by_step = defaultdict(list)
    for item_id, step in steps.items():
        ids_by_step[step].append(item_id)
    for step, ids in ids_by_step.items():
        for start in range(0, len(ids), IDS_PER_UPDATE):
            yield step, ids[start : start + IDS_PER_UPDATE]


def derive(tasks: Sequence[Task]) -> Counter[str]:
    """Recompute blockers and statuses from scratch in these records, and return each group's count of open children.

    Parents and dependencies that are not among `tasks` are ignored.
    """
    top_down = sorted(tasks, key=lambda task: task.depth)
    open_children: Counter[str] = Counter()
    work: defaultdict[str | None, set[Status]] = defaultdict(set)
    holding_up = set()
    for task in reversed(top_down):
        if not task.claimable and open_children[task.id]:
            task.status = "pending"
        elif not (task.claimable or task.closed):
            task.status = "dropped" if work[task.id] == {"dropped"} else "completed"
        if not task.optional:
            work[task.parent_id].add(task.status)
        if task.holds_up:
            holding_up.add(task.id)
            if task.parent_id:
                open_children[task.parent_id] += 1
    blocked: set[str | None] = set()
    for task in top_down:
        task.blockers = len(holding_up.intersection(task.dependencies))
        if task.parent_id in blocked:
            task.blockers += 1
        if task.blockers:
            blocked.add(task.id)
        if task.status in QUEUED:
            task.status = "blocked" if task.blockers else "ready"
        elif not task.claimable and not task.closed:
            task.status = groups.open_status(task.blockers)
    return open_children
