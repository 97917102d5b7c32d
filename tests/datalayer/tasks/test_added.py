"""The bounds on the tasks that jobs add."""

from datetime import timedelta

import pytest

from datalayer import Proof, Refused


def add(jetpack, adder, **values):
    task, _ = jetpack.adding(adder, lambda: jetpack.data.tasks.create("Found", **values))
    return task


def labelled(jetpack):
    return [flag.id for flag in jetpack.report().flags if flag.kind == "added_by_agent"]


def test_the_fourth_generation_waits_and_a_person_who_releases_it_begins_a_new_family(jetpack, tasks):
    line = [tasks.create("Mine")]
    for _ in range(4):
        line.append(add(jetpack, line[-1].id))
    assert [task.status for task in line] == ["ready"] * 4 + ["pending"]
    assert labelled(jetpack) == [task.id for task in line[1:]]
    tasks.retry(line[-1].id)
    assert add(jetpack, line[-1].id).status == "ready"


def test_a_family_has_ten_queued_tasks_whether_they_are_added_or_split_off(jetpack, tasks):
    head, other = tasks.create("Mine"), tasks.create("Also mine")
    child = add(jetpack, head.id)
    add(jetpack, head.id, place="inbox")
    proof = Proof(child.id, token=jetpack.claim(child.id, "worker").token)
    parts = "".join(f"- Part {number}\n" for number in range(11))
    _, waiting = jetpack.adding(child.id, lambda: jetpack.split(proof, parts))
    assert [(task.title, tasks.get(task.id).status) for task in waiting] == [(f"Part {n}", "pending") for n in (9, 10)]
    assert (add(jetpack, head.id).status, add(jetpack, other.id).status) == ("pending", "ready")
    assert len(labelled(jetpack)) == 15


def test_an_added_task_cannot_keep_a_run_waiting_or_retrying(jetpack, tasks):
    head = tasks.create("Mine", max_attempts=5)
    assert [add(jetpack, head.id, max_attempts=cap).max_attempts for cap in (None, 1000, 1)] == [5, 5, 1]
    soon, late = (add(jetpack, head.id, at=timedelta(minutes=minutes)) for minutes in (10, 600))
    assert (bool(soon.not_before), late.status, late.not_before) == (True, "pending", None)


def test_a_job_adds_to_a_group_but_does_not_turn_anothers_task_into_one(jetpack, tasks, load):
    ids = load("# Plan\n- Mine\n- Sign off [assignee: human]\n")
    gate = tasks.get(ids["Sign off"])
    with pytest.raises(Refused, match="not its own"):
        add(jetpack, ids["Mine"], parent_id=gate.id, assignee="any")
    assert tasks.get(gate.id).claimable
    assert add(jetpack, ids["Mine"], parent_id=gate.parent_id).status == "ready"


def test_what_a_person_adds_is_neither_labelled_nor_bounded(jetpack):
    assert {add(jetpack, None).status for _ in range(11)} == {"ready"}
    assert labelled(jetpack) == []
