"""The one writer of `blockers` and `open_children`, and of the statuses that follow from them.

An item's `blockers` counts its unmet dependencies, plus one while its parent has any blockers. A group's
`open_children` counts the children that hold it up. A change travels on only where a count leaves or reaches
zero, so finishing a task costs the same in a group of ten and of ten thousand.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from datalayer.engine.transaction import Transaction
from datalayer.model.records import Task
from datalayer.model.transitions import CLOSED, QUEUED, Status

IDS_PER_UPDATE = 10_000  # A server may cap its replies.

SHIFT_BLOCKERS = """
UPDATE items SET blockers = blockers + :step, status = CASE
    WHEN status <> 'blocked' AND status <> CASE item_type WHEN 'task' THEN 'ready' ELSE 'pending' END THEN status
    WHEN blockers + :step > 0 THEN 'blocked'
    WHEN item_type = 'task' THEN 'ready'
    ELSE 'pending' END
WHERE id IN :ids
RETURNING id, item_type, status, blockers"""

SHIFT_OPEN_CHILDREN = """
UPDATE items SET open_children = open_children + :step WHERE id IN :ids
RETURNING id, parent_id, optional, status, blockers, open_children"""


SET_GROUP_STATUS = """
UPDATE items SET status = :status, closed_at = :closed_at, archived = 0, updated_at = :now WHERE id = :id"""


# What closing :id would touch: its dependents, and its parent with the number of children that are open.
NEIGHBOURS = """
SELECT item_id, 0 FROM edges WHERE needs_id = :id
UNION ALL SELECT id, open_children FROM items WHERE id = (SELECT parent_id FROM items WHERE id = :id)"""
# If others have finished the group's other children meanwhile, the NULL is refused and the work runs again.
ONE_CHILD_FEWER = """
UPDATE items SET open_children = CASE WHEN open_children > 1 THEN open_children - 1 END WHERE id = :id"""


def group_status(open_children: int, blockers: int) -> Status:
    return "completed" if not open_children else "blocked" if blockers else "pending"


def shift_blockers(tx: Transaction, steps: Mapping[str, int]) -> None:
    while steps:
        flipped_groups = {}
        for step, ids in _by_step(steps):
            for item_id, item_type, status, blockers in tx.rows(SHIFT_BLOCKERS, step=step, ids=ids):
                if blockers not in (0, step):
                    continue
                if item_type != "task":
                    flipped_groups[item_id] = 1 if blockers else -1
                elif status in QUEUED:
                    tx.log(item_id, "blocked" if blockers else "unblocked")
        if not flipped_groups:
            return
        children = tx.rows("SELECT id, parent_id FROM items WHERE parent_id IN :ids", ids=list(flipped_groups))
        steps = {child: flipped_groups[parent] for child, parent in children}


def shift_open_children(tx: Transaction, steps: Mapping[str, int]) -> None:
    """Close and reopen groups to match, and pass that on. A step of zero only checks the group's status."""
    closed: list[tuple[str, str | None]] = []
    reopened: list[tuple[str, str | None]] = []
    for step, ids in _by_step(steps):
        for group, parent, optional, status, blockers, count in tx.rows(SHIFT_OPEN_CHILDREN, step=step, ids=ids):
            if (status in CLOSED) == (count == 0):
                continue
            closed_at = None if count else tx.millis
            tx.run(SET_GROUP_STATUS, id=group, status=group_status(count, blockers), closed_at=closed_at)
            tx.log(group, "reopened" if count else "completed", "" if count else "its last task closed")
            if not optional:
                (reopened if count else closed).append((group, parent))
    hold_up(tx, reopened, +1)
    hold_up(tx, closed, -1)


def hold_up(tx: Transaction, items: Sequence[tuple[str, str | None]], step: int) -> None:
    """These items, each given with its parent, have begun (+1) or ceased (-1) to hold others up."""
    if not items:
        return
    parents = steps_for((parent for _, parent in items if parent), step)
    if (neighbours := tx.looked_ahead.pop(items[0][0], None)) is None:
        dependents = tx.column("SELECT item_id FROM edges WHERE needs_id IN :ids", ids=[id for id, _ in items])
    else:
        dependents = [id for id, _ in neighbours if id not in parents]
    shift_blockers(tx, steps_for(dependents, step))
    if neighbours and any(open_children > 1 for _, open_children in neighbours):
        tx.run(ONE_CHILD_FEWER, id=items[0][1])
    else:
        shift_open_children(tx, parents)


def look_ahead(tx: Transaction, task_id: str) -> None:
    """For a task that may be about to close. What `hold_up` would ask comes back with the next query, and the
    usual completion needs no round trip between that and its commit."""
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
    """Work out the same from scratch, in these records, and return each group's open children.

    Parents and dependencies that are not among `tasks` count for nothing.
    """
    top_down = sorted(tasks, key=lambda task: task.depth)
    open_children: Counter[str] = Counter()
    holding_up = set()
    for task in reversed(top_down):
        if not task.claimable and (task.status != "dropped" or open_children[task.id]):
            task.status = group_status(open_children[task.id], 0)
        if task.holds_up:
            holding_up.add(task.id)
            if task.parent_id:
                open_children[task.parent_id] += 1
    blocked: set[str | None] = set()
    for task in top_down:
        task.blockers = len(holding_up.intersection(task.dependencies)) + (task.parent_id in blocked)
        if task.blockers:
            blocked.add(task.id)
        if task.status in QUEUED:
            task.status = "blocked" if task.blockers else "ready"
        elif not task.claimable and not task.closed:
            task.status = group_status(1, task.blockers)
    return open_children
