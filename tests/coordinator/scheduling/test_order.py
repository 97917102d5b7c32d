from datetime import timedelta

import pytest

from datalayer import Invalid
from datalayer.tasks import reranking


def drained(jetpack, **asking):
    titles = []
    while claim := jetpack.next("ada", **asking):
        titles.append(jetpack.complete(claim, "done").title)
    return titles


def test_plain_tasks_are_first_in_first_out_within_a_priority(jetpack, tasks):
    for title, priority in [("a", "low"), ("b", "P1"), ("c", "high"), ("d", "medium"), ("e", "P0")]:
        tasks.create(title, priority=priority)
    tasks.create("f", parent_id=tasks.create("group").id)
    assert [task.title for task in jetpack.list(leaves_only=True)] == drained(jetpack) == list("ecbdfa")


def test_the_longest_chain_goes_first_then_fan_out_then_depth(jetpack, load):
    load("""
        - old [estimate: 20m]
        - deep [estimate: 20m] [after: finished]
        - [x] finished
        - wide [estimate: 10m]
        - w1 [estimate: 10m] [after: wide]
        - w2 [estimate: 10m] [after: wide]
        - long [estimate: 1m]
        - tail [estimate: 1h] [after: long]
    """)
    assert drained(jetpack) == ["long", "tail", "wide", "deep", "old", "w1", "w2"]


def test_a_blocker_inherits_priority_however_indirectly_and_gives_it_back(jetpack, tasks):
    tasks.create("middling")
    group = tasks.create("group", priority="low")
    blocker = tasks.create("blocker", priority="low")
    tasks.create("between", parent_id=group.id, dependencies=[blocker.id])
    urgent = tasks.create("urgent", priority="critical", dependencies=[group.id])
    assert jetpack.peek("ada").title == "blocker"
    tasks.update(urgent.id, priority="low")
    assert jetpack.peek("ada").title == "middling"
    tasks.update(urgent.id, place="top")
    assert jetpack.peek("ada").title == "blocker"
    tasks.drop(urgent.id)
    assert drained(jetpack) == ["middling", "blocker", "between"]


def test_top_goes_first_and_bottom_last_in_the_order_sent(jetpack, tasks):
    tasks.create("high", priority="high"), tasks.create("low", priority="low")
    tasks.create("last of the high", priority="high", place="bottom")
    tasks.create("bottom 1", place="bottom"), tasks.create("bottom 2", place="bottom", estimated_minutes=600)
    assert tasks.create("top 1", place="top", estimated_minutes=600).priority == "high"
    tasks.create("top 2", place="top"), tasks.create("plain")
    assert drained(jetpack) == ["top 2", "top 1", "high", "last of the high", "plain", "low", "bottom 1", "bottom 2"]


def test_a_task_can_be_placed_next_to_any_other(jetpack, tasks):
    ids = {title: tasks.create(title).id for title in "abcd"} | {"z": tasks.create("z", place="bottom").id}
    ids["x"] = tasks.create("x", priority="low").id

    def after_moving(title, **where):
        tasks.update(ids[title], **{side: ids[other] for side, other in where.items()})
        return "".join(task.title for task in jetpack.list())

    assert after_moving("x", before="c") == "abxcdz"
    assert after_moving("a", behind="d") == "bxcdaz"
    assert after_moving("b", behind="z") == "xcdazb"
    assert after_moving("c", before="x") == "cxdazb"
    assert tasks.get(ids["x"]).priority == "medium"


def test_a_task_scheduled_for_the_top_gets_there_when_it_is_due(jetpack, tasks, clock):
    tasks.create("scheduled", place="top", at=timedelta(hours=1))
    tasks.create("critical", priority="critical", place="top")
    assert jetpack.peek("ada").title == "critical"
    clock.advance(hours=1)
    assert drained(jetpack) == ["scheduled", "critical"]


def test_an_agent_gets_only_tasks_whose_skills_it_has_all_of(jetpack, tasks):
    for title, skills in [("both", ["Go", "SQL"]), ("js", ["js"]), ("sql", ["sql"]), ("none", []), ("go", ["GO"])]:
        tasks.create(title, required_skills=skills)
    jetpack.data.agents.add("ada", ["sql"])
    assert jetpack.peek("ada").title == "sql"
    assert drained(jetpack, skills=["go"]) == ["none", "go"]
    assert drained(jetpack, skills=["sQl", "go"]) == ["both", "sql"]
    assert jetpack.next("ada") is None
    assert jetpack.next("undeclared").task.title == "js"


def test_lanes_plans_owners_and_people_keep_tasks_apart(jetpack, tasks, load):
    tasks.create("manual", assignee="human"), tasks.create("reserved", owner="session-1")
    tasks.create("ops", lane="ops"), tasks.create("loose")
    ids = load("# Plan\n- planned\n")
    with pytest.raises(Invalid, match="not a plan"):
        jetpack.next("ada", plan=ids["Plan"])
    assert drained(jetpack, plan=load.report.plan.id) == ["planned"]
    assert drained(jetpack) == ["loose"]
    assert drained(jetpack, lane="ops") == ["ops"]
    assert drained(jetpack, owner="session-1") == ["reserved"]


def test_a_chain_added_call_by_call_is_ranked_once_by_the_next_claim(jetpack, tasks, monkeypatch):
    graphs, compute = [], reranking.compute
    monkeypatch.setattr(reranking, "compute", lambda items: graphs.append(len(items)) or compute(items))
    tasks.create("apart", estimated_minutes=60)
    previous = []
    for title in "abc":
        previous = [tasks.create(title, dependencies=previous).id]
    assert drained(jetpack) == ["a", "b", "apart", "c"]
    assert graphs == [3]
