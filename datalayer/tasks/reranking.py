"""Brings stale ranks up to date."""

from collections.abc import Callable, Mapping
from functools import partial

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model.ordering import Rank
from datalayer.model.records import Task
from datalayer.tasks.ranks import connected, save

Ranker = Callable[[list[Task]], Mapping[str, Rank]]
SAVES_PER_WRITE = 2000


def _marks(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows("SELECT root_id, mark FROM stale_ranks"))


def rerank(store: Store, ranker: Ranker) -> None:
    """Rank every stale tree on a snapshot, so that the write lock is held only to store what differs."""

    def read(tx: Transaction) -> tuple[dict[str, int], list[Task]]:
        stale = _marks(tx) if tx.head.stale else {}
        return stale, connected(tx, stale) if stale else []

    def write(tx: Transaction, start: int) -> None:
        if not seen.keys() <= _marks(tx).keys():
            return  # Another process has ranked them since, from a snapshot that is no older.
        save(tx, changed[start : start + SAVES_PER_WRITE])
        if start + SAVES_PER_WRITE > len(changed):
            # A tree that was edited again in the meantime has a later mark, and stays stale.
            tx.run("DELETE FROM stale_ranks WHERE mark <= :mark", mark=max(seen.values()))

    seen, tasks = store.read(read)
    if seen:
        ranked = ranker(tasks)
        changed = [ranked[task.id] for task in tasks if ranked.get(task.id, task.rank) != task.rank]
        for start in range(0, len(changed) + 1, SAVES_PER_WRITE):
            store.write(partial(write, start=start))
