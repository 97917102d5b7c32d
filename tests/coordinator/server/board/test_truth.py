"""The board says what is so, and what it has done. Forms are sent as a browser without scripts would send them."""

import re

import pytest

from coordinator.delivery.following import last_look
from coordinator.delivery.following.findings import Look, Shown
from coordinator.delivery.following.rules import Checks
from coordinator.github.model import Check, Merging, Result
from datalayer.model.changes import Verdict
from datalayer.model.terms import make_terms
from datalayer.registries import deliveries
from tests.coordinator.server.board.test_consent import Forms, statuses
from tests.coordinator.server.board.test_pages import follow, listed, on_the_file, text_of
from tests.support.changes import land_change, propose_change
from tests.support.verdicts import a_night, judge


@pytest.fixture
def person(visitor):
    client = visitor("admin")

    def press(page, button, **typed):
        action, fields = Forms(client.get(page) if isinstance(page, str) else page).by_button[button]
        fields.pop("revert", None)  # A box that is not ticked is not sent.
        return client.post(action, data=fields | typed)

    client.press = press
    return client


def test_a_nights_doubts_are_cleared_one_after_another(person, jetpack):
    _, doubted, _ = a_night(jetpack)
    report = person.get("/board/report")
    assert "2 changes to decide" in report.text
    page = person.press(follow(person, report, "Go through them"), "Approve")
    assert (page.url.path, "Approved “Held”. The next run" in page.text) == (f"/board/tasks/{doubted}/change", True)
    report = person.press(page, "Keep it")
    for words in ("Kept “Doubted”", "2 that you have approved or kept", "1 change waits for jetpack run"):
        assert words in text_of(report)
    again = person.get("/board/report").text
    assert ("to decide" in again, "Kept “" in again) == (False, False)
    jetpack.reject(doubted, "After all, no")
    judge(jetpack, doubted, Verdict.TESTS_CHANGED, "it changes `test_sum`")
    assert "1 change to decide" in person.get("/board/report").text


@on_the_file
def test_rejected_code_is_named_until_it_is_reverted_and_a_stopped_revert_says_that_it_stays(person, jetpack, tasks):
    id = tasks.create("Wrong").id
    claim = jetpack.claim(id, "worker-1", gated=True)
    land_change(jetpack, claim, propose_change(jetpack, claim))
    jetpack.reject(id, "No")
    assert "Rejected code is still on the branch" in person.get("/board/report").text
    person.press(person.press("/board/report", "Revert it"), "Revert it")
    assert (tasks.get(id).pending_change, tasks.get(id).note) == ("revert", "No")
    jetpack.claim_pending_change(id, make_terms("worker-1", gated=True))
    asked = person.post(f"/board/tasks/{id}/stop", data={"attempt": "2", "seen": ""})
    assert ("stays on the branch" in asked.text, tasks.get(id).held) == (True, True)
    person.press(asked, "Stop the revert")
    assert {flag.kind for flag in jetpack.report().flags} == {"rejected_code", "not_reverted"}


@on_the_file
def test_a_paste_is_a_new_plan_when_asked_and_an_edit_under_its_old_heading(person, jetpack, tasks):
    def paste(text, **fields):
        return text_of(person.press(person.press("/board/plans", "Preview", text=text, **fields), "Load it"))

    text = "# Shop\n- Stock the shelves\n"
    paste(text, name="Monday")
    jetpack.complete(jetpack.next("ada"), "done")
    assert "Loaded “Tuesday” as a new plan" in paste(text, name="Tuesday", into="new")
    assert "an edit of “Tuesday”: 1 added" in paste("# SHOP\n- Stock the shelves\n- Open the door\n")
    tasks.drop("2")
    assert "Loaded “Friday” as a new plan" in paste("# SHOP\n- Stock the shelves\n- Open the door\n", name="Friday")
    assert (tasks.get("1").title, tasks.get("1").status) == ("Monday", "completed")


@on_the_file
def test_a_subtask_is_held_back_with_its_parent_and_says_that_it_reopens_one(person, jetpack, tasks):
    done = tasks.create("Done").id
    jetpack.complete(jetpack.next("ada"), "done")
    idea = tasks.create("Idea", place="inbox").id
    person.press(person.press(f"/board/tasks?parent={idea}", "Add", title="first"), "Add it")
    assert "Added “second” to the inbox" in person.press(f"/board/tasks?parent={idea}", "Add", title="second").text
    assert statuses(tasks) == {"Done": "completed", "first": "pending", "second": "pending"}
    assert "is finished. This reopens it" in person.press(f"/board/tasks?parent={done}", "Add", title="more").text


@on_the_file
def test_a_plan_that_waits_for_another_has_one_time_left(person, jetpack, tasks, load, cli, db):
    load("# First\n- long [estimate: 30h]\n")
    second = tasks.create("Second").id
    tasks.create("short", parent_id=second, estimated_minutes=20, dependencies=["1"])
    assert "30h20m left It waits for First" in text_of(person.get("/"))
    assert "30h20m left with 4 agents, with what it waits for in “First”" in person.get("/board/timeline?plan=2").text
    assert cli("forecast", "2", "--db", db).out.startswith("30h20m of work")


@on_the_file
def test_numbers_and_quotes_name_tasks_and_counts_are_whole(person, jetpack, tasks, load):
    load("# Years\n" + "".join(f"- year {number}\n" for number in range(30)))
    year, one = (tasks.create(title).id for title in ("2024", "1"))
    assert "both an id and a title" in person.press("/board/tasks", "Add", title="new", dependencies="1").text
    person.press("/board/tasks", "Add", title="new", dependencies='2024, "1"')
    assert tasks.get("4").dependencies == [year, one]
    assert listed(person.get("/board/queue", params={"q": "“ear 29”"})) == ["year 29"]
    for query in ({"plan": "1"}, {"q": "year"}):
        assert "Ready 30 " in text_of(person.get("/board/queue", params={"view": "columns", **query}))


@on_the_file
def test_the_costs_add_up(person, jetpack, tasks):
    plan = tasks.create("Plan").id
    for parent, cost in ((plan, 0.91), (None, 0.13)):
        claim = jetpack.claim(tasks.create("task", parent_id=parent).id, "worker-1")
        jetpack.record_attempt(claim, phase="work", cost_usd=cost)
    assert re.search(r"\$0.91 Tasks outside any plan \$0.13 In all \$1.04", text_of(person.get("/board/report")))


def test_a_pull_request_is_shown_as_last_seen_and_a_strangers_words_stay_out_of_the_store(person, jetpack, tasks):
    store = jetpack._store
    url = "https://example.invalid/pull/7"
    request = deliveries.PullRequest(tasks.create("task").id, "origin", "jetpack/x", "origin", "main", "c0ffee", url, 7)
    store.write(lambda tx: deliveries.save_pull_request(tx, request))
    assert "Nothing has looked at it yet" in person.get("/board/report").text
    checks = [Check("unit", Result.PASSED), Check("lint", Result.FAILED, link="javascript:alert(1)")]
    comments = [Shown("1", "passer-by", False, "a.py:3", "STRANGER <b>**x**</b>", "javascript:alert(2)")]
    look = Look(url, "open", "c0ffee", Merging.POSSIBLE, Checks.RED, checks, True, [], [], [], [], [], comments, [], [])
    before = jetpack.pulse()
    last_look.keep(store, request, look)
    assert jetpack.pulse() != before
    page = person.get("/board/report")
    assert re.search(r"Failing: lint\. .* failed lint passed unit .* passer-by .* STRANGER <b>\*\*x", text_of(page))
    assert "javascript:" not in page.text
    assert "STRANGER" not in str(store.read(lambda tx: tx.rows("SELECT * FROM looks")))


@on_the_file
def test_a_guessed_reading_is_confirmed_on_its_plans_page(person, jetpack, load):
    load("# Garden\n- [ ] Dig\n## Notes\n- [ ] Ask about moles\n")
    page = follow(person, person.get("/"), "Garden")
    assert "Garden its tasks are a guess" in text_of(person.get("/"))
    assert "has other doubts" in person.press(page, "Confirm these tasks", keys="stale").text
    assert "Agents may start" in person.press(page, "Confirm these tasks").text
    assert (jetpack.unconfirmed("1", []), "Nothing just now" in person.get("/").text) == ([], True)


@pytest.mark.parametrize(
    ("title", "button"), [("Shop", "Restore it"), ("a", "Only this one"), ("a", "Restore them all")]
)
@on_the_file
def test_a_restore_leaves_out_what_an_earlier_drop_closed(person, tasks, load, title, button):
    ids = load("# Shop\n- a\n- b\n- unwanted\n")
    tasks.drop(ids["unwanted"])
    tasks.drop("1")
    person.press(person.press(f"/board/tasks/{ids[title]}", "Restore"), button)
    other = "dropped" if button == "Only this one" else "ready"
    assert statuses(tasks) == {"a": "ready", "b": other, "unwanted": "dropped"}


@on_the_file
def test_another_plan_with_the_same_heading_and_routine_tasks_is_not_an_edit(person, jetpack, tasks):
    for own in ("Add refunds", "Add coupons"):
        text = f"# Implementation Plan\n- {own}\n- Write tests\n- Update docs\n"
        person.press(person.press("/board/plans", "Preview", text=text), "Load it")
        assert len(tasks.list("ready", leaves_only=True)) == 3
        while claim := jetpack.next("ada"):
            jetpack.complete(claim, "done")
