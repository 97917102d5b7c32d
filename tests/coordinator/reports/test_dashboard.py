"""The running counts must always be those that reading everything gives."""

import random
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta

import pytest

from benchmarks.common import flat_plan
from coordinator.reports import dashboard
from coordinator.reports.counts import LOOSE, PLANS, Counts
from datalayer import JetpackError
from datalayer.model.states import state_of
from datalayer.queries import changes

PLAN = "# One [id: one]\n## Inner\n- a\n- b [estimate: 5m]\n# Two [after: one]\n- c\n- d [skills: rust]\n"
REARRANGED = "# Two\n- c\n- a\n## Inner\n- b [estimate: 9m]\n- d\n  - [ ] e\n"


def check(jetpack, running):
    by_id = {task.id: task for task in jetpack.data.tasks.list()}
    counts, minutes, children = defaultdict(Counter), Counter(), defaultdict(set)
    for task in by_id.values():
        lineage = [task]
        while lineage[-1].parent_id in by_id:
            lineage.append(by_id[lineage[-1].parent_id])
        groups = [item.parent_id or (LOOSE if item.claimable else PLANS) for item in lineage]
        children[groups[0], task.closed].add(task.id)
        for group in groups if task.claimable else ():
            counts[group][state_of(task)] += 1
            minutes[group] += 0 if task.closed else task.minutes
    kinds = running.read(jetpack._store, running.kinds)
    assert {group: +found for group, found in running.by_state.items() if any(found.values())} == counts
    assert running.minutes == minutes
    kept = {False: running.open_children, True: running.closed_children}
    assert {(group, closed): set(ids) for closed in kept for group, ids in kept[closed].items() if ids} == children
    assert {id: (sample.status, sample.required_skills) for sample, ids in kinds for id in ids} == {
        id: (task.status, task.required_skills) for id, task in by_id.items() if task.claimable and not task.closed
    }


def test_the_counts_follow_any_change(jetpack, tasks, load, clock):
    chance, running = random.Random(8), Counts()
    load(PLAN)

    def some():
        return chance.choice(tasks.list(archived=True)).id

    def work(finish):
        return lambda: (claim := jetpack.next("ada")) and finish(claim, "words")

    changes = [
        *map(work, (jetpack.complete, jetpack.complete, jetpack.fail, jetpack.ask, lambda *_: None)),
        work(lambda claim, _: jetpack.split(claim, "- half\n- other half\n")),
        lambda: clock.advance(minutes=20),
        lambda: load(chance.choice([PLAN, REARRANGED]), yes=True),
        lambda: tasks.create("loose", place=chance.choice([None, "inbox"])),
        lambda: tasks.create("inside", parent_id=some()),
        lambda: tasks.update(some(), add_dependencies=[some()]),
        lambda: tasks.update(some(), estimated_minutes=chance.randrange(90), required_skills=["go"]),
        lambda: tasks.update(some(), at=timedelta(minutes=5)),
        lambda: tasks.update(tasks.drop(some(), dependents="cascade").id, archived=chance.random() < 0.5),
        lambda: tasks.update(some(), archived=False),
        lambda: tasks.retry(some()),
    ]
    for step in range(150):
        with suppress(JetpackError):
            chance.choice(changes)()
        if step % 2:
            check(jetpack, running)


def test_a_second_look_reads_only_what_has_changed(jetpack, load, monkeypatch):
    monkeypatch.setattr(changes, "ROWS_PER_REPLY", 7)
    running = Counts()
    check(jetpack, running)
    load(flat_plan(20))
    check(jetpack, running)
    monkeypatch.setattr(changes, "everything", lambda tx: pytest.fail("everything was read again"))
    jetpack.complete(jetpack.next("ada"), "done")
    check(jetpack, running)


def test_an_organisation_inherits_no_counts_from_an_earlier_one_of_its_name(jetpack):
    organisations, theirs, running = jetpack.data.organisations, jetpack.acting_as("acme", "ada"), Counts()
    organisations.add("acme")
    theirs.data.tasks.create("secret")
    jetpack.data.tasks.create("ours")
    check(theirs, running)
    organisations.rename("acme", "older")
    organisations.add("acme")
    assert theirs.summary(running).counts == {}


def test_a_place_in_the_order_is_explained_with_or_without_reading_the_plan(jetpack, load, monkeypatch):
    ids = load("- a [estimate: 1h]\n- b [priority: high]\n- c\n- d [lane: other]\n- e [assignee: human]\n")
    place = [
        "It is number 3 of 3 ready in the default lane.",
        f'Just ahead is {ids["a"]} "a", which has a longer chain of work behind it.',
    ]
    assert jetpack.details(Counts(), ids["c"]).why.reasons[:3] == [*place, "Its priority is medium."]
    monkeypatch.setattr(dashboard, "MOST_EXPLAINED", 4)
    assert jetpack.details(Counts(), ids["c"]).why.reasons == place


def test_the_overview_agrees_with_status_and_forecast(jetpack, tasks, load):
    load(PLAN + "- sign [assignee: human]\n# Three\n- approve [assignee: human]\n- e\n")
    tasks.create("idea", place="inbox")
    jetpack.ask(jetpack.next("ada", skills=["python"]), "which?")
    jetpack.next("bo", skills=["python"])
    running, status = Counts(), jetpack.progress()
    seen = jetpack.overview(running, 2)
    assert [task.title for task in seen.for_person] == ["a", "approve", "idea"]
    assert {task.id for task in seen.for_person} == {stuck.task.id for stuck in status.needs_person}
    assert seen.for_nobody == [("for an agent with skills rust", 1, status.needs_agent[0].task.id)]
    assert ([task for task, _ in seen.held], seen.idle) == (status.held, [("ada", jetpack.data.now())])
    assert seen.left.minutes == jetpack.forecast().minutes(2)
