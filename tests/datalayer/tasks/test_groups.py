"""Dropped work never passes for done."""

import json

import pytest

from coordinator.compat.importers.formats import import_text
from coordinator.plans.load import NeedsConfirmation
from datalayer import HasDependents, Held, Proof

PHASES = "# Build [id: build]\n## Inner\n- a\n- b\n# Ship [after: build]\n- c\n"


def statuses(tasks, ids, *titles):
    return [tasks.get(ids[title]).status for title in titles]


@pytest.mark.parametrize("dependents", ["refuse", "release", "cascade"])
@pytest.mark.parametrize("optional", [False, True])
def test_a_task_whose_only_subtask_is_dropped_is_a_task_again(jetpack, tasks, load, dependents, optional):
    ids = load("- users [id: users]\n- sessions [after: users]\n")
    tasks.drop(tasks.create("index", parent_id=ids["users"], optional=optional).id, dependents=dependents)
    assert statuses(tasks, ids, "users", "sessions") == ["ready", "blocked"]
    jetpack.complete(jetpack.next("ada"), "done")
    assert statuses(tasks, ids, "users", "sessions") == ["completed", "ready"]


@pytest.mark.parametrize("status", ["pending", "needs_human", "failed", "completed", "dropped"])
def test_it_has_the_status_that_it_had(tasks, status):
    before = tasks.update(tasks.create("one").id, status=status)
    tasks.drop(tasks.create("part", parent_id=before.id).id)
    after = tasks.get(before.id)
    assert (after.claimable, after.status, after.result) == (True, status, before.result)


def test_a_dropped_subtask_that_comes_back_makes_it_a_group_unless_it_is_held(jetpack, tasks):
    parent, gate = tasks.create("one"), tasks.create("gate", place="inbox")
    child = tasks.drop(tasks.create("part", parent_id=parent.id).id)
    claim = jetpack.next("ada")
    with pytest.raises(Held):
        tasks.retry(child.id)
    jetpack.release(claim)
    tasks.update(parent.id, dependencies=[gate.id])
    assert (tasks.retry(child.id).status, tasks.get(parent.id).claimable) == ("blocked", False)


def test_a_group_of_dropped_work_releases_nothing_unasked(tasks, load):
    ids = load(PHASES)
    tasks.drop(ids["a"])
    for last_straw in (lambda: tasks.drop(ids["b"]), lambda: tasks.update(ids["b"], optional=True)):
        with pytest.raises(HasDependents, match="only dropped work"):
            last_straw()
    assert statuses(tasks, ids, "b", "Build", "c") == ["ready", "pending", "blocked"]


@pytest.mark.parametrize(("dependents", "fate"), [("release", "ready"), ("cascade", "dropped")])
def test_the_caller_may_choose(jetpack, tasks, load, dependents, fate):
    ids = load(PHASES)
    tasks.drop(ids["a"])
    tasks.drop(ids["b"], dependents=dependents)
    assert statuses(tasks, ids, "Inner", "Build", "c") == ["dropped", "dropped", fate]
    assert "completed" not in {event.kind for event in jetpack.data.events.list()}
    tasks.retry(ids["Build"])
    assert statuses(tasks, ids, "a", "b", "Build") == ["dropped", "ready", "pending"]


def test_a_group_with_some_work_done_is_done(jetpack, tasks, load):
    ids = load(PHASES)
    jetpack.complete(Proof(ids["a"]), "done")
    tasks.drop(ids["b"])
    assert statuses(tasks, ids, "Build", "c") == ["completed", "ready"]


def test_a_reload_that_leaves_only_dropped_work_needs_a_yes(tasks, load):
    ids = load(PHASES)
    tasks.drop(ids["a"])
    with pytest.raises(NeedsConfirmation, match=ids["Ship"]):
        load(PHASES.replace("- b\n", ""))
    load(PHASES.replace("- b\n", ""), yes=True)
    assert statuses(tasks, ids, "Build", "c") == ["dropped", "ready"]


def test_a_task_that_gains_and_loses_subtasks_in_the_file_is_offered_once(jetpack, load):
    for text in ("- [ ] one\n", "- [ ] one\n  - [ ] part\n", "- [ ] one\n"):
        load(text, yes=True)
    assert [task.title for task in jetpack.list("ready")] == ["one"]


def test_work_under_a_dropped_optional_subtask_makes_its_parent_a_group_again(tasks):
    parent = tasks.create("one")
    child = tasks.drop(tasks.create("perhaps", parent_id=parent.id, optional=True).id)
    tasks.create("after all", parent_id=child.id)
    assert not tasks.get(parent.id).claimable


def test_a_new_group_around_dropped_work_is_not_done(tasks, load):
    tasks.drop(load("- [ ] x\n- [ ] B\n")["x"])
    text = "- [ ] G\n  - [ ] x\n- [ ] B [after: G]\n"
    with pytest.raises(NeedsConfirmation):
        load(text)
    load(text, yes=True)
    assert {task.title for task in tasks.list("dropped")} == {"G", "x"}


@pytest.mark.parametrize("versions", [["A [id: a]\n  - [ ] x", "A [id: a]"], ["A", "A\n  - [ ] x", "A"]])
def test_a_task_that_loses_its_only_subtask_in_the_file_is_the_same_task(tasks, load, versions):
    ids = load(f"- [ ] {versions[0]}\n- [ ] Z\n")
    waiting = tasks.create("C", dependencies=[ids["A"]])
    for version in versions[1:]:
        now = load(f"- [ ] {version}\n- [ ] Z\n", yes=True)
    assert (now["A"], tasks.get(ids["A"]).status, tasks.get(waiting.id).status) == (ids["A"], "ready", "blocked")


def test_an_imported_task_whose_only_subtask_was_cancelled_is_a_task(jetpack, tasks):
    first = {"id": 1, "title": "one", "status": "pending", "subtasks": [{"id": 1, "title": "x", "status": "cancelled"}]}
    second = {"id": 2, "title": "two", "status": "pending", "dependencies": [1]}
    import_text(jetpack, json.dumps({"master": {"tasks": [first, second]}}), dry_run=False)
    found = {task.title: task.status for task in tasks.list(leaves_only=True)}
    assert found == {"one": "ready", "two": "blocked", "x": "dropped"}
