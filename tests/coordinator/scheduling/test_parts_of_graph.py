"""`status` and `why` read a part of a large store, and answer as if they had read it all."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from benchmarks.common import plan
from coordinator import TaskGraph
from coordinator.render.durations import format_minutes
from coordinator.reports.counts import Counts
from coordinator.reports.progress import why_stuck
from coordinator.scheduling import availability
from coordinator.service.operations import Service
from datalayer import JetpackError
from datalayer.engine.transaction import Transaction
from datalayer.model import hierarchy
from datalayer.model.terms import Terms

ODDITIES = [{}, {}, {}, {"optional": True}, {"assignee": "human"}, {"required_skills": ["rare"]}, {"lane": "far"}]


def tangle(jetpack, chance):
    """A few trees with edges between any of their items, partly worked on."""
    tasks = jetpack.data.tasks
    ids = []
    for number in range(24):
        parent = chance.choice([None, *ids[:8]])
        values = {"estimated_minutes": chance.randint(1, 50), **chance.choice(ODDITIES)}
        with suppress(JetpackError):  # It would form a cycle.
            needs = chance.sample(ids, min(len(ids), chance.choice([0, 0, 1, 2])))
            ids.append(tasks.create(f"T{number}", parent_id=parent, dependencies=needs, **values).id)
    for end in (jetpack.complete, jetpack.ask, jetpack.complete, None):
        claim = jetpack.next("ada", skills=["go"])
        if claim and end:
            end(claim, "words")


@pytest.mark.parametrize("seed", range(2))
def test_the_answers_are_those_of_the_whole_graph(jetpack, seed):
    counts = Counts()
    jetpack.glance(counts)
    tangle(jetpack, random.Random(seed))
    items = hierarchy.in_file_order(jetpack.list())
    open_items = [it for it in items if not it.closed]
    leaves = [it for it in open_items if it.claimable]
    obstacles = [it for it in leaves if why_stuck(it, {Terms("", ("go",), "default", None)})]
    held_back = availability.held_back(open_items, obstacles)
    causes = Counter(held_back[it.id].id for it in leaves if it.id in held_back)

    progress = jetpack.progress()
    stuck = progress.needs_person + progress.needs_agent
    assert progress.counts == Counter(it.status for it in items if it.claimable)
    assert [one.task.id for one in progress.needs_agent] == [
        it.id for it in obstacles if not availability.needs_person(it)
    ]
    assert stuck
    assert [one.holds_back for one in stuck] == [causes[one.task.id] for one in stuck]
    glance = jetpack.glance(counts)
    assert (glance.states, glance.held) == (jetpack.count_states(), progress.held)
    assert [one[:2] for one in glance.stuck] == [one[:2] for one in stuck]
    graph = TaskGraph(items)
    for task in leaves:
        waiting = len(graph.waiting_on(task.id))
        assert (f"{waiting} in all" if waiting else "Nothing waits on it") in " ".join(jetpack.why(task.id).reasons)


def test_slack_is_measured_against_a_critical_path_that_is_not_read(jetpack, load):
    ids = load("# One\n- a [estimate: 5m]\n- b [after: a] [estimate: 5m]\n- c [estimate: 50m]\n")
    assert f"It can slip by {format_minutes(40)} without" in jetpack.why(ids["b"]).reasons[-1]
    assert jetpack.why(ids["c"]).reasons[-1] == "It is on the critical path."


def test_the_rows_that_are_read_grow_only_with_the_groups(tmp_path, monkeypatch):
    read = []
    rows = Transaction.rows

    def counted(*arguments, **values):
        found = rows(*arguments, **values)
        read.append(len(found))
        return found

    (tmp_path / "plan.md").write_text(plan(2000))
    with Service.open(tmp_path / "jetpack.db") as jetpack:
        jetpack.load(tmp_path / "plan.md")
        jetpack.ask(jetpack.claim(jetpack.data.tasks.create("Alone").id, "ada"), "How?")
        counts = Counts()
        jetpack.glance(counts)
        monkeypatch.setattr(Transaction, "rows", counted)
        for question, most in (
            (jetpack.progress, 300),
            (jetpack.report, 300),
            (lambda: jetpack.why("1.1.1.3"), 1100),
            (lambda: jetpack.glance(counts), 20),
        ):
            read.clear()
            question()
            assert sum(read) <= most


def test_briefs_of_one_transaction_see_an_edit_between_them(jetpack, load):
    ids = load("# Old name\n- a\n- b\n")

    def briefs():
        first = jetpack.next("ada").brief
        jetpack.data.tasks.update(ids["Old name"], title="New name")
        return first, jetpack.next("ada").brief

    assert ["New name" in brief for brief in jetpack.atomically(briefs)] == [False, True]
