"""Brings stale ranks up to date."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.memory import without_collection
from datalayer.model import validation
from datalayer.model.graph import DependencyGraph
from datalayer.model.ordering import Rank
from datalayer.model.records import Vertex
from datalayer.tasks import ranks, rows


class Ranking(NamedTuple):
    marks: dict[str, int]
    """The mark of each stale tree when it was read."""
    trees: set[str]
    """The stale trees and all trees connected to them."""
    changes: list[tuple[Rank, Rank]]
    faults: dict[str, str]
    """Why each of these trees could not be ranked."""


def rerank(store: Store) -> None:
    """Recompute stale ranks on a snapshot, and save them if those trees have not been edited since. Otherwise recompute
    under the write lock, so that constant edits cannot starve the ranking."""
    if not store.read(lambda tx: tx.head.stale):
        return
    with without_collection():
        ranking = _rank(*store.read(_read))

        def work(tx: Transaction) -> None:
            current = ranking if _is_current(tx, ranking) else _rank(*_read(tx))
            _save(tx, current)

        store.write(work)


def rerank_within(tx: Transaction) -> None:
    """Recompute stale ranks inside this transaction, for work that must see the order after its own changes."""
    marks, items = _read(tx)
    if marks:
        _save(tx, _rank(marks, items))


def _marks(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows("SELECT tree_id, mark FROM stale_ranks"))


def _read(tx: Transaction) -> tuple[dict[str, int], list[Vertex]]:
    marks = _marks(tx)
    return marks, rows.vertices(tx, ranks.CONNECTED, roots=list(marks)) if marks else []


def _is_current(tx: Transaction, ranking: Ranking) -> bool:
    return {tree: mark for tree, mark in _marks(tx).items() if tree in ranking.trees} == ranking.marks


def _rank(marks: dict[str, int], items: list[Vertex]) -> Ranking:
    ranked, faults = compute(items)
    changes = [(item.rank, ranked[item.id]) for item in items if item.id in ranked]
    return Ranking(marks, {*marks, *(item.id for item in items if not item.parent_id)}, changes, faults)


def _save(tx: Transaction, ranking: Ranking) -> None:
    ranks.save_all(tx, ranking.changes)
    tx.run("DELETE FROM stale_ranks WHERE tree_id IN :trees", trees=list(ranking.marks))
    if ranking.faults:
        for tree, org in tx.rows("SELECT id, org FROM items WHERE id IN :ids", ids=list(ranking.faults)):
            tx.log(tree, "unranked", f"{ranking.faults[tree]}. See: jetpack doctor", org=org)


def compute(items: list[Vertex]) -> tuple[dict[str, Rank], dict[str, str]]:
    """The ranks of the open leaves, and the error for each tree that could not be ranked. An error affects only the
    trees connected to it: they keep their old ranks, and claims go on."""
    try:
        return DependencyGraph(items).ranks(), {}
    except Exception as error:
        parts = list(_connected_parts(items))
        if len(parts) == 1:
            return {}, {validation.root_of(items[0].id): str(error)}
    ranked: dict[str, Rank] = {}
    faults: dict[str, str] = {}
    for its_ranks, its_faults in map(compute, parts):
        ranked |= its_ranks
        faults |= its_faults
    return ranked, faults


def _connected_parts(items: list[Vertex]) -> Iterator[list[Vertex]]:
    members, neighbours = defaultdict(list), defaultdict(set)
    for item in items:
        tree = validation.root_of(item.id)
        members[tree].append(item)
        for other in map(validation.root_of, item.dependencies):
            neighbours[tree].add(other)
            neighbours[other].add(tree)
    while members:
        part = []
        pending = [next(iter(members))]
        while pending:
            tree = pending.pop()
            part += members.pop(tree, [])
            pending += neighbours.pop(tree, ())
        yield part
