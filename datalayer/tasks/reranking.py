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
    """The stale trees that it is for, as they were marked when they were read."""
    trees: set[str]
    """Those, and all that are connected to them."""
    changes: list[tuple[Rank, Rank]]
    faults: dict[str, str]
    """Why each of these trees could not be ranked."""


def rerank(store: Store) -> None:
    """The work is done on a snapshot, and stored only if nobody has edited those trees since. If somebody has, it is
    done again under the lock, so that a stream of edits cannot put it off for ever."""
    if not store.read(lambda tx: tx.head.stale):
        return
    with without_collection():
        ranking = _rank(*store.read(_read))
        store.write(lambda tx: _save(tx, ranking if _is_current(tx, ranking) else _rank(*_read(tx))))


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
    """The ranks of the open leaves, and the fault of each tree that has none. A fault of any kind is confined to the
    trees that are connected to it: they keep their old ranks, and claims go on."""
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
        members[tree := validation.root_of(item.id)].append(item)
        for other in map(validation.root_of, item.dependencies):
            neighbours[tree].add(other)
            neighbours[other].add(tree)
    while members:
        part, pending = [], [next(iter(members))]
        while pending:
            part += members.pop(tree := pending.pop(), [])
            pending += neighbours.pop(tree, ())
        yield part
