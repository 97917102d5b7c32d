"""Tests that were written before their code: which wait, and which tasks could still pass them."""

from collections import defaultdict

from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.changes import Change, State, Verdict
from datalayer.model.records import Task
from datalayer.model.states import state_of
from datalayer.model.tests_first import SHOWN, Prospect, Situation
from datalayer.tasks import changes, edits, rows

# The first condition is the one that has an index.
WAITS = f"""tests_first = 1 AND state = '{State.TESTS_WAITING}' AND EXISTS (
    SELECT 1 FROM items WHERE items.id = item_id AND org = :org AND status = 'completed' AND archived = 0)"""
WAITING_TREES = """
SELECT DISTINCT waiter.root_id FROM items needed JOIN edges ON needs_id = needed.id
    JOIN items waiter ON waiter.id = edges.item_id WHERE needed.id >= :root AND needed.id < :root || '/'"""
ON_ITS_WAY = """
SELECT item_id FROM attempts WHERE ended_at IS NULL AND phase IN ('check', 'review', 'land')
    AND item_id IN (SELECT id FROM items WHERE lease_until IS NOT NULL AND pending_change IS NOT NULL)"""


def is_in_use(tx: Transaction) -> bool:
    return bool(tx.rows("SELECT 1 FROM changes WHERE tests_first = 1 LIMIT 1"))


def waiting(tx: Transaction, root: str | None = None) -> list[Change]:
    found = changes.select(tx, WAITS)
    if not (found and root):
        return found
    inside = {task.id for task in rows.subtree(tx, rows.get(tx, root))}
    return [change for change in found if change.task in inside]


def situation(tx: Transaction, task_id: str, branch: str) -> Situation:
    on_its_way = set(tx.column(ON_ITS_WAY))
    graphs: dict[str, _Graph] = {}

    def prospect(writer: str) -> Prospect:
        root = validation.root_of(writer)
        if root not in graphs:
            graphs[root] = _Graph(tx, root)
        return graphs[root].prospect(writer, task_id, on_its_way)

    found = {}
    for change in waiting(tx):
        if change.branch == branch:
            chances = prospect(change.task)
            if chances.is_heir or validation.root_of(change.task) == validation.root_of(task_id):
                found[change] = chances
    own = prospect(task_id)
    roots = {validation.root_of(id) for id in (task_id, *(change.task for change in found))}
    around = (task for root in roots for task in graphs[root].items.values())
    return Situation(found, own, frozenset(task.id for task in around if task.status == "completed"))


def has_heir_left(tx: Transaction, writer: str) -> bool:
    graph = _Graph(tx, validation.root_of(writer))
    return any(_may_pass_tests(graph.items[heir]) for heir in graph.heirs(writer))


def advice(tx: Transaction, change: Change) -> str:
    writer = change.task
    if has_heir_left(tx, writer):
        return SHOWN
    return (
        f'its tests wait, and no open task is to pass them. Add one: jetpack add "Pass the tests" --after {writer}. '
        f"To give them up: jetpack retry {writer} && jetpack drop {writer}"
    )


def set_aside(tx: Transaction, change: Change) -> None:
    """The change becomes the work of its task without landing."""
    earlier = [it for it in changes.of(tx, change.task) if it.id < change.id and it.is_unlanded_work]
    changes.update(tx, earlier, state=State.REPLACED)
    changes.update(tx, [change], state=State.TESTS_WAITING, tests_first=True, verdict=Verdict.UNPROVED, shown=SHOWN)


def send_back(tx: Transaction, writer: str, why: str) -> Task | None:
    """Have waiting tests written again. None if that is under way already."""
    task = rows.get(tx, writer)
    if task.status != "completed":
        return None
    edits.retry(tx, task, why, share=False)
    graph = _Graph(tx, validation.root_of(writer))
    # An heir that depends on the writer only through finished tasks would go ahead without the tests.
    for heir in map(graph.items.__getitem__, sorted(graph.heirs(writer))):
        if heir.claimable and not (heir.closed or heir.blockers or heir.pending_change):
            edits.change(tx, [heir], {"dependencies": [*heir.dependencies, writer]}, "it needs that task's tests")
    return rows.get(tx, writer)


def _may_pass_tests(task: Task) -> bool:
    is_for_agent = task.claimable and not task.closed and task.assignee != "human" and state_of(task) != "inbox"
    return is_for_agent and task.tests != "first"


class _Graph:
    """A tree, and every tree that waits for it."""

    def __init__(self, tx: Transaction, root: str) -> None:
        self.items: dict[str, Task] = {}
        roots = [root]
        for tree in roots:
            self.items |= {task.id: task for task in rows.select(tx, rows.TREE, root=tree)}
            roots += [other for other in tx.column(WAITING_TREES, root=tree) if other not in roots]
        self._children = defaultdict(list)
        self._waiters = defaultdict(list)
        for task in self.items.values():
            self._children[task.parent_id].append(task.id)
            for needs in task.dependencies:
                self._waiters[needs].append(task.id)

    def heirs(self, writer: str) -> set[str]:
        """With the groups that wait."""
        found: set[str] = set()
        passed: set[str] = set()
        frontier = [writer]
        while frontier:
            item = self.items[frontier.pop()]
            if item.id in passed:
                continue
            passed.add(item.id)
            if item.parent_id and not item.optional:
                frontier.append(item.parent_id)
            later = [*self._waiters[item.id]]
            while later:
                heir = later.pop()
                if heir not in found:
                    found.add(heir)
                    frontier.append(heir)
                    later += self._children[heir]
        return found

    def prospect(self, writer: str, asker: str, on_its_way: set[str]) -> Prospect:
        heirs = self.heirs(writer)
        near = heirs | {id for id in self.items if validation.root_of(id) == validation.root_of(writer)}
        others = (heirs if asker in heirs else near) - on_its_way - {asker}
        return Prospect(
            is_heir=asker in heirs,
            has_hope=any(_may_pass_tests(self.items[id]) for id in others),
            is_contested=bool(near & on_its_way - {asker}),
        )
