"""Cycles and ranks: what no transaction may store, and what may not stop the claims."""

import pytest

from coordinator import Coordinator
from datalayer import Cycle
from datalayer.model import graph
from datalayer.tasks import dependencies, ranks, reranking, tree

GROUPS = "# P\n## Backend\n- api\n## Frontend\n- page\n"


def test_a_reload_that_closes_a_cycle_between_new_tasks_is_refused(jetpack, tasks, load):
    ids = load(GROUPS)
    tasks.update(ids["Frontend"], dependencies=[ids["Backend"]])
    before = jetpack.list()
    for dry_run in (True, False):
        with pytest.raises(Cycle):
            load(GROUPS.replace("- api", "- api\n- assets [after: bundle]") + "- bundle\n", dry_run=dry_run)
    assert (jetpack.list(), jetpack.next("ada").task.title) == (before, "api")


def test_no_transaction_commits_a_cycle_whoever_writes_it(jetpack, tasks, load):
    ids = load("# One [id: one]\n- a\n# Two [after: one]\n- b\n")

    def two_new_tasks(tx):
        first, second = (tree.draft(tx, None, "", {"title": "new"}) for _ in range(2))
        second.id = "bd-0099"
        first.dependencies, second.dependencies = [second.id], [first.id]
        tree.insert(tx, [first, second])

    for work in (
        lambda tx: dependencies.link(tx, [(ids["a"], ids["b"])]),
        lambda tx: tree.move_under(tx, ids["Two"], ids["One"]),
        two_new_tasks,
    ):
        with pytest.raises(Cycle):
            jetpack._store.write(work)


def test_a_stored_cycle_stops_no_claim_and_can_be_undone(jetpack, tasks, load):
    ids = load("- a [id: a]\n- b [after: a]\n- c\n")

    def as_format_1_could(tx):
        dependencies.link(tx, [(ids["a"], ids["b"])])
        tx.waive(dependencies.refuse_cycles)

    jetpack._store.write(as_format_1_could)
    first = tasks.create("first of two", priority="low")
    tasks.create("second", dependencies=[first.id], priority="critical")
    assert [jetpack.next("ada").task.title for _ in range(2)] == ["first of two", "c"]
    assert [event.kind for event in jetpack.data.events.list("1")][-1] == "unranked"
    assert "cycle" in jetpack.data.doctor()[0]
    tasks.update(ids["a"], dependencies=[])
    assert jetpack.next("ada").task.title == "a"


def test_any_fault_in_ranking_one_tree_leaves_the_others_ranked(jetpack, tasks, monkeypatch):
    cursed, low = tasks.create("cursed"), tasks.create("low", priority="low")
    tasks.create("after it", dependencies=[cursed.id])
    tasks.create("urgent", dependencies=[low.id], priority="critical")
    real = graph.DependencyGraph.ranks
    with monkeypatch.context() as patch:
        patch.setattr(graph.DependencyGraph, "ranks", lambda self: 1 / 0 if cursed.id in self._items else real(self))
        assert [jetpack.next("ada").task.title for _ in range(2)] == ["low", "cursed"]
    jetpack._store.write(lambda tx: ranks.mark_stale(tx, [cursed.id]))


@pytest.mark.parametrize("edit", [{"priority": "critical"}, {"place": "top"}, {"estimated_minutes": 900}])
@pytest.mark.parametrize("title", ["b", "alone"])
def test_ranking_does_not_overwrite_an_edit_that_is_made_meanwhile(
    db, jetpack, tasks, load, clock, monkeypatch, edit, title
):
    ids = load("- a [id: a] [estimate: 1h]\n- b\n- alone [id: alone]\n- c [after: alone] [estimate: 1m]\n")
    tasks.update(ids["c"], dependencies=[ids["a"], ids["b"]])
    edits, compute = [edit], reranking.compute

    def edited_meanwhile(items):
        while edits:
            with Coordinator.open(db, clock=clock) as other:
                other.data.tasks.update(ids[title], **edits.pop())
        return compute(items)

    monkeypatch.setattr(reranking, "compute", edited_meanwhile)
    assert (jetpack.next("ada").task.title, jetpack.data.doctor()) == (title, [])
