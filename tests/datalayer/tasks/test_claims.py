from contextlib import suppress
from datetime import timedelta

import pytest

from datalayer import Blocked, Held, IllegalTransition, Invalid, LeaseLost, NotALeaf, Proof, Refused


def test_a_claim_leases_the_task_for_fifteen_minutes(jetpack, tasks, clock):
    task = tasks.create("one")
    claim = jetpack.next("ada")
    assert claim.task == tasks.get(task.id)
    assert (claim.task.status, claim.task.assigned_agent) == ("claimed", "ada")
    assert claim.task.lease_until == clock.now + timedelta(minutes=15)
    assert jetpack.next("bob") is None
    assert jetpack.start(claim).status == "in_progress"
    assert jetpack.complete(claim, "did it") == tasks.get(task.id)
    assert (tasks.get(task.id).status, tasks.get(task.id).result) == ("completed", "did it")


def test_ownership_is_the_token_not_the_name(jetpack, tasks):
    tasks.create("one"), tasks.create("two")
    first, second = jetpack.next("worker"), jetpack.next("worker")
    assert first.task.id != second.task.id
    with pytest.raises(LeaseLost):
        jetpack.complete(Proof(first.task.id, "worker", second.token), "not mine")
    assert jetpack.complete(Proof(first.task.id, "anyone", first.token), "mine").assigned_agent == "worker"


@pytest.mark.parametrize("successor", ["bob", "ada"])
def test_a_stale_worker_can_do_nothing(jetpack, tasks, clock, successor):
    tasks.create("one")
    stale = jetpack.next("ada")
    clock.advance(minutes=16)
    fresh = jetpack.next(successor)
    assert (fresh.task.id, fresh.task.attempts) == (stale.task.id, 1)
    for act in (jetpack.renew, jetpack.start, jetpack.release):
        with pytest.raises(LeaseLost):
            act(stale)
    for act in (jetpack.complete, jetpack.fail, jetpack.ask, jetpack.split):
        with pytest.raises(LeaseLost):
            act(stale, "- words")
    jetpack.complete(fresh, "the one completion")
    with pytest.raises(LeaseLost):
        jetpack.complete(stale, "too late")
    assert tasks.get(stale.task.id).result == "the one completion"


def test_without_a_token_the_name_is_the_fence(jetpack, tasks, clock):
    task = tasks.create("one")
    jetpack.next("ada")
    with pytest.raises(Held):
        jetpack.complete(Proof(task.id, "bob"), "not mine")
    clock.advance(minutes=16)
    jetpack.next("bob")
    with pytest.raises(LeaseLost):
        jetpack.complete(Proof(task.id, "ada"), "no longer mine")
    assert jetpack.complete(Proof(task.id, "bob"), "mine").status == "completed"


def test_reads_show_expiry_settled_and_the_task_keeps_its_place(jetpack, tasks, clock):
    first, _ = tasks.create("one"), tasks.create("two")
    jetpack.next("ada", lease=timedelta(seconds=30))
    clock.advance(seconds=30)
    expired = tasks.get(first.id)
    assert (expired.status, expired.attempts, expired.assigned_agent, expired.lease_until) == ("ready", 1, None, None)
    assert jetpack.next("bob").task.id == first.id


@pytest.mark.parametrize("cap", [1, 3])
def test_a_late_holder_may_go_on_and_gets_its_attempt_back(jetpack, tasks, clock, cap):
    task = tasks.create("one", max_attempts=cap)
    claim = jetpack.next("ada")
    clock.advance(minutes=20)
    assert tasks.get(task.id).attempts == 1
    renewed = jetpack.renew(claim)
    assert (renewed.status, renewed.attempts, renewed.lease_until) == ("claimed", 0, clock.now + timedelta(minutes=15))
    clock.advance(minutes=20)
    assert jetpack.complete(claim, "late").attempts == 0


def test_a_late_holder_loses_to_a_new_dependency_or_a_taken_file(jetpack, tasks, clock):
    waits, shares = tasks.create("waits"), tasks.create("shares", files=["a.py"])
    claims = [jetpack.claim(task.id, "ada") for task in (waits, shares)]
    clock.advance(minutes=16)
    rival = tasks.create("rival", files=["./a.py"])
    jetpack.claim(rival.id, "bob")
    tasks.update(waits.id, add_dependencies=[rival.id])
    for claim in claims:
        with pytest.raises(LeaseLost):
            jetpack.complete(claim, "late")


@pytest.mark.parametrize("end", ["release", "fail", "ask", "drop", "split", "force"])
def test_a_token_dies_with_its_claim(jetpack, tasks, end):
    task = tasks.create("one")
    claim = jetpack.next("ada")
    {
        "release": lambda: jetpack.release(claim),
        "fail": lambda: jetpack.fail(claim, "no", timedelta(0)),
        "ask": lambda: jetpack.ask(claim, "how?"),
        "drop": lambda: tasks.drop(task.id),
        "split": lambda: jetpack.split(claim, "- part"),
        "force": lambda: jetpack.complete(Proof(task.id, "boss", force=True), "by hand"),
    }[end]()
    with pytest.raises(LeaseLost):
        jetpack.complete(claim, "too late")


def test_repeating_a_completion_changes_nothing(jetpack, tasks):
    tasks.create("one")
    claim = jetpack.next("ada")
    first, events = jetpack.complete(claim, "first"), jetpack.data.events.latest()
    assert jetpack.complete(claim, "second") == first
    assert jetpack.data.events.latest() == events


def test_complete_and_next_asks_the_same_again_and_may_be_repeated(jetpack, tasks, clock):
    for title, lane, skills in [("a", "ops", ["go"]), ("b", "default", []), ("c", "ops", ["js"]), ("d", "ops", [])]:
        tasks.create(title, lane=lane, required_skills=skills)
    tasks.create("e", lane="ops")
    first = jetpack.next("ada", skills=["go"], lane="ops", lease=timedelta(hours=1))
    second = jetpack.complete_and_next(first, "done")
    assert (second.task.title, second.task.lease_until) == ("d", clock.now + timedelta(hours=1))
    assert jetpack.complete_and_next(first, "done").token == second.token
    assert jetpack.complete_and_next(jetpack.complete_and_next(second, "done"), "done") is None


@pytest.mark.parametrize("result", ["", " \n", "nul\0", "x" * (2**20 + 1)], ids=["empty", "blank", "nul", "huge"])
def test_completion_needs_a_result(jetpack, tasks, result):
    task = tasks.create("one")
    with pytest.raises(Invalid):
        jetpack.complete(jetpack.next("ada"), result)
    assert tasks.get(task.id).held


def test_failures_back_off_with_jitter_and_count_with_expiries_toward_the_cap(jetpack, tasks, clock):
    task = tasks.create("bad", max_attempts=4)
    dependent = tasks.create("dependent", dependencies=[task.id])
    for seconds in (10, 20):
        failed = jetpack.fail(jetpack.next("ada"), "broken")
        assert failed.status == "pending_retry"
        assert 0.8 * seconds <= (failed.not_before - clock.now).total_seconds() <= 1.2 * seconds
        assert jetpack.next("ada") is None
        clock.advance(seconds=1.3 * seconds)
    jetpack.next("ada")
    clock.advance(minutes=16)
    assert jetpack.fail(jetpack.next("ada"), "still broken").status == "failed"
    clock.advance(days=1)
    assert (jetpack.next("ada"), tasks.get(dependent.id).status) == (None, "blocked")
    assert (tasks.retry(task.id).status, tasks.get(task.id).attempts) == ("ready", 0)


def test_tasks_that_fail_together_do_not_return_together(jetpack, tasks):
    ids = [tasks.create("bad").id for _ in range(6)]
    assert len({jetpack.fail(jetpack.claim(id, "ada"), "no").not_before for id in ids}) > 1


def test_a_task_with_no_cap_is_never_given_up(jetpack, tasks, clock):
    task = tasks.create("stubborn", max_attempts=None)
    for _ in range(5):
        jetpack.next("ada")
        clock.advance(minutes=16)
    assert (tasks.get(task.id).status, tasks.get(task.id).attempts) == ("ready", 5)


def test_releasing_with_a_delay_uses_no_attempt(jetpack, tasks, clock):
    tasks.create("rate limited")
    for _ in range(4):
        assert jetpack.release(jetpack.next("ada"), timedelta(minutes=5)).attempts == 0
        assert jetpack.next("ada") is None
        clock.advance(minutes=5)
    assert jetpack.release(jetpack.next("ada")).status == "ready"


def test_a_question_parks_the_task_with_no_lease(jetpack, tasks, clock):
    task = tasks.create("one")
    parked = jetpack.ask(jetpack.next("ada"), "Which colour?")
    clock.advance(days=1)
    assert (parked.status, parked.lease_until, jetpack.next("ada")) == ("needs_human", None, None)
    tasks.retry(task.id, "Green")
    assert "**Question:** Which colour?\n\n**Answer:** Green" in jetpack.next("bob").brief


def test_a_person_completes_a_ready_task_and_needs_force_for_anything_else(jetpack, tasks):
    first = tasks.create("first", assignee="human")
    second = tasks.create("second", dependencies=[first.id])
    with pytest.raises(Blocked):
        jetpack.complete(Proof(second.id), "early")
    with pytest.raises(IllegalTransition):
        jetpack.fail(Proof(first.id), "not held")
    jetpack.complete(Proof(second.id, force=True), "early")
    assert [event.kind for event in jetpack.data.events.list(second.id)][-2:] == ["forced", "completed"]
    assert jetpack.complete(Proof(first.id), "approved").assigned_agent == "person"


def test_a_gated_claim_is_completed_only_by_whoever_made_it(jetpack, tasks):
    task = tasks.create("one")
    claim = jetpack.next("runner", gated=True)
    reported = jetpack.complete(Proof(task.id, token=claim.token), "the agent's word")
    assert (reported.status, reported.result) == ("claimed", "the agent's word")
    assert jetpack.complete(claim, reported.result).status == "completed"


def test_a_named_claim_says_why_it_is_refused(jetpack, tasks):
    group = tasks.create("group")
    leaf = tasks.create("leaf", parent_id=group.id, required_skills=["go"])
    blocked, manual = tasks.create("blocked", dependencies=[group.id]), tasks.create("manual", assignee="human")
    for task, refusal in [(group, NotALeaf), (blocked, Blocked), (manual, Refused), (leaf, Refused)]:
        with pytest.raises(refusal):
            jetpack.claim(task.id, "ada", skills=["js"])
    assert tasks.claim(leaf.id, "ada").task.id == leaf.id
    assert tasks.claim(leaf.id, "bob") is None


def test_tasks_that_name_one_file_are_never_leased_together(jetpack, tasks, clock):
    for title, files in [("a", ["src/x.py", "y"]), ("b", ["./src//x.py"]), ("c", ["src\\x.py"]), ("d", ["z"])]:
        tasks.create(title, files=files)
    first, other = jetpack.next("ada"), jetpack.next("bob", lease=timedelta(hours=1))
    assert (first.task.title, other.task.title, jetpack.next("cy")) == ("a", "d", None)
    with pytest.raises(Held):
        tasks.update(other.task.id, files=["y"])
    assert jetpack.complete_and_next(first, "done").task.title == "b"
    clock.advance(minutes=16)
    assert jetpack.claim("3", "cy").task.title == "c"


def test_a_named_claim_is_refused_while_another_task_has_its_file(jetpack, tasks):
    first, second = (tasks.create(title, files=["x.py"]) for title in "ab")
    jetpack.claim(first.id, "ada")
    with pytest.raises(Held, match=f"x.py, which {first.id} is working on"):
        jetpack.claim(second.id, "bob")


def test_a_folder_conflicts_with_what_is_in_it_and_nothing_else(jetpack, tasks):
    paths = ["src/", "src", "src/a.py", "src/deep/é.py", "src-old", "src0", "sr_", "src.py", "lib/src", "./"]
    ids = [tasks.create(path, files=[path]).id for path in paths]
    for path, free in [
        ("src/", {"src-old", "src0", "sr_", "src.py", "lib/src"}),
        ("src/deep/é.py", {"src/a.py", "src-old", "src0", "sr_", "src.py", "lib/src"}),
        ("sr_", {*paths} - {"sr_", "./"}),
        ("./", set()),
    ]:
        holder = jetpack.claim(ids[paths.index(path)], "ada")
        granted = set()
        for id in ids:
            with suppress(Held):
                granted.add(jetpack.release(jetpack.claim(id, "bob")).title)
        assert granted == free
        assert getattr(jetpack.peek("bob"), "title", None) == next((it for it in paths if it in free), None)
        jetpack.release(holder)


def test_a_held_task_cannot_gain_a_folder_that_is_in_use(jetpack, tasks):
    first, second = (tasks.create("task", files=[path]).id for path in ("src/a.py", "docs"))
    jetpack.claim(first, "ada"), jetpack.claim(second, "bob")
    for id, path in [(second, "src/"), (first, "docs/a.md")]:
        with pytest.raises(Held):
            tasks.update(id, files=[path])
    assert tasks.update(first, files=["src"]).files == ["src"]


def test_split_replaces_a_held_task_by_its_subtasks(jetpack, tasks):
    task = tasks.create("big", priority="high", required_skills=["go"], lane="ops")
    dependent = tasks.create("dependent", dependencies=[task.id], lane="ops")
    claim = jetpack.next("ada", lane="ops")
    with pytest.raises(Held):
        tasks.create("intruder", parent_id=task.id)
    group = jetpack.split(claim, "- second [after: first]\n- first\n")
    assert (group.item_type, group.lease_until) == ("group", None)
    first = jetpack.next("ada", lane="ops")
    assert (first.task.title, first.task.priority, first.task.required_skills) == ("first", "high", ["go"])
    assert jetpack.complete_and_next(jetpack.complete_and_next(first, "1"), "2").task.id == dependent.id


def test_a_refused_split_keeps_the_lease(jetpack, tasks):
    task = tasks.create("big")
    dependent = tasks.create("dependent", dependencies=[task.id])
    claim = jetpack.next("ada")
    with pytest.raises(Invalid, match="cycle"):
        jetpack.split(claim, f"- part [after: {dependent.id}]")
    assert jetpack.complete(claim, "whole").claimable


def test_reap_names_what_expired(jetpack, tasks, clock):
    task = tasks.create("one")
    jetpack.next("ada")
    assert tasks.reap() == []
    clock.advance(minutes=15)
    assert [(one.id, one.status) for one in tasks.reap()] == [(task.id, "ready")]
