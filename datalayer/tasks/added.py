"""Tasks that the jobs of a run add. Each is flagged, and only so many are queued, so that a run always ends.

The flag of a queued task names, as its cause, the task whose job added it. Those links make a family, whose head is a
task that a person wrote or let out of the inbox.
"""

from collections.abc import Sequence
from datetime import timedelta

from datalayer.engine.transaction import Transaction
from datalayer.errors import Refused
from datalayer.model.flags import Flag
from datalayer.model.records import DEFAULT_ATTEMPTS, Task
from datalayer.model.states import state_of
from datalayer.tasks import edits, flags, rows

KIND = "added_by_agent"
MOST_GENERATIONS = 3
MOST_IN_FAMILY = 10
MOST_DELAY = timedelta(hours=1)


def newest(tx: Transaction) -> int:
    """The sequence number of the item that was made last."""
    return int(tx.column("SELECT value FROM counters WHERE name = 'items'")[0])


def admit(tx: Transaction, adder_id: str, after: int) -> list[Task]:
    """Flag the tasks that a job has made in this transaction, since `newest` gave `after`. Those that are past a bound
    go to the inbox, and are returned."""
    adder = rows.get(tx, adder_id)
    _refuse_splitting_others(tx, adder, after)
    line = _line(tx, adder.id)
    room = MOST_IN_FAMILY - _descendants(tx, line[-1])
    waiting = []
    for task in rows.select(tx, "seq > :after AND item_type = 'task' ORDER BY seq", after=after):
        _cap_attempts(tx, task, adder)
        why = f"the agent of {adder.id} added it"
        if task.closed or state_of(task) == "inbox":
            flags.add(tx, task.id, [Flag(KIND, why)])
        elif bound := _bound_passed(tx, task, line, room):
            flags.add(tx, task.id, [Flag(KIND, f"{why}, and it went to the inbox: {bound}")])
            edits.place(tx, task, "inbox", None, keep_priority=True)
            waiting.append(task)
        else:
            flags.add(tx, task.id, [Flag(KIND, why)], cause=adder.id)
            room -= 1
    return waiting


def _refuse_splitting_others(tx: Transaction, adder: Task, after: int) -> None:
    """A task that gets its first subtask is replaced by it. A job could so do away with a person's gate."""
    sql = "SELECT 1 FROM items WHERE parent_id = :id AND seq <= :after AND status <> 'dropped' LIMIT 1"
    parents = "seq <= :after AND item_type <> 'plan' AND id IN (SELECT parent_id FROM items WHERE seq > :after)"
    for parent in rows.select(tx, parents, after=after):
        if parent.id != adder.id and not tx.rows(sql, id=parent.id, after=after):
            raise Refused(f"a job cannot split {parent.id}, which is not its own task. Add yours beside it")


def _bound_passed(tx: Transaction, task: Task, line: Sequence[str], room: int) -> str | None:
    if len(line) > MOST_GENERATIONS:
        return f"{line[-1]} has led to {MOST_GENERATIONS} generations of added tasks already"
    if room <= 0:
        return f"{line[-1]} has led to {MOST_IN_FAMILY} added tasks already"
    if task.not_before and task.not_before > tx.now + MOST_DELAY:
        return f"the run would have waited for it until {task.not_before:%F %T} UTC"
    return None


def _cap_attempts(tx: Transaction, task: Task, adder: Task) -> None:
    """With no cap, one task that always fails would keep a run going."""
    if adder.max_attempts is None:
        return
    most = max(adder.max_attempts, DEFAULT_ATTEMPTS)
    if task.max_attempts is None or task.max_attempts > most:
        edits.change(tx, [task], {"max_attempts": most}, "an agent added it")


def _line(tx: Transaction, task_id: str) -> list[str]:
    """The task, the one whose job added it, and so on up to the head of the family."""
    line = [task_id]
    sql = "SELECT cause_id FROM flags WHERE item_id = :id AND kind = :kind AND cause_id IS NOT NULL"
    while causes := tx.column(sql, id=line[-1], kind=KIND):
        line.append(causes[0])
    return line


def _descendants(tx: Transaction, head: str) -> int:
    sql = "SELECT item_id FROM flags WHERE cause_id IN :ids AND kind = :kind"
    found = 0
    generation = [head]
    while generation:
        generation = tx.column(sql, ids=generation, kind=KIND)
        found += len(generation)
    return found
