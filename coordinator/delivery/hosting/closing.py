"""Which GitHub issues a pull request closes: those that are done, and whose work it holds."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from coordinator.plans import issues_wanted
from coordinator.plans.issues_wanted import Stored, number_of
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.registries import sources
from datalayer.tasks import rows


def references(
    tx: Transaction, plans: Collection[str], delivered: Collection[str], undelivered: Collection[str], repo: str | None
) -> list[str]:
    """Such as `#7`, or `owner/name#7` if the pull request's `repo` is another."""
    found = []
    for source in sources.select(tx, "plan_id IN :ids", ids=list(plans)):
        kept = issues_wanted.remembered(source)
        if not kept:
            continue
        plan = _Plan(tx, source.plan_id, kept.closable, undelivered)
        prefix = kept.repository if repo and repo.lower() != kept.repository.lower() else ""
        found += [f"{prefix}#{number}" for number in sorted(plan.closed_by(set(delivered)))]
    return list(dict.fromkeys(found))


class _Plan:
    def __init__(self, tx: Transaction, plan_id: str, closable: list[int], undelivered: Collection[str]) -> None:
        self._closable = set(closable)
        self._undelivered = undelivered
        self._loaded = {it.task.id: it for it in issues_wanted.stored(tx, plan_id).values()}
        self._children: defaultdict[str | None, list[Task]] = defaultdict(list)
        for task in rows.subtree(tx, rows.get(tx, plan_id)):
            has_left = task.id in self._loaded and self._loaded[task.id].origin.removed
            if not has_left:
                self._children[task.parent_id].append(task)

    def closed_by(self, delivered: set[str]) -> Iterator[int]:
        for item in self._loaded.values():
            number = number_of(item.origin.key)
            if number is None or number not in self._closable or item.origin.removed:
                continue
            if self._is_done(item) and any(task.id in delivered for task in self._within(item.task)):
                yield number

    def _within(self, task: Task) -> Iterator[Task]:
        yield task
        for child in self._children[task.id]:
            yield from self._within(child)

    def _is_done(self, item: Stored) -> bool:
        if item.origin.done:  # It is closed on GitHub.
            return True
        tasks = list(self._within(item.task))
        if any(task.status != "completed" or task.id in self._undelivered for task in tasks if not task.optional):
            return False
        number = number_of(item.origin.key)
        if number is None:
            return True
        if item.origin.leaf:  # One that was completed with no change is for a person to close.
            return number in self._closable and any(task.commit for task in tasks)
        inside = [self._loaded[child.id] for child in self._children[item.task.id] if child.id in self._loaded]
        has_all = number in self._closable or all(it.origin.done for it in inside)
        return has_all and all(map(self._is_done, inside))
