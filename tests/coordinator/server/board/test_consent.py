"""An action applies to what the user saw. Forms are sent as a browser without scripts would send them."""

import re
from html.parser import HTMLParser

import pytest

from benchmarks.common import flat_plan
from tests.coordinator.server.board.test_pages import listed, on_the_file, text_of

CHAIN = "# Shop\n- a [id: a] [priority: high]\n- b [id: b] [after: a] [estimate: 5m]\n- c [after: b]\n- d\n"


class Forms(HTMLParser):
    """For each button's label, where its form goes and what it sends."""

    def __init__(self, response):
        super().__init__()
        self.by_button, self._within = {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self._within = tag, (given := dict(attributes))
        if tag == "form":
            self._action, self._fields = given.get("action"), {}
        elif tag in ("input", "textarea", "select"):
            self._name = given["name"]
            self._fields[self._name] = given.get("value", None if tag == "select" else "")
        elif tag == "option" and (self._fields[self._name] is None or "selected" in given):
            self._fields[self._name] = given.get("value")

    def handle_data(self, data):
        tag, given = self._within or (None, None)
        self._within = None
        if tag == "button":
            own = {given["name"]: given["value"]} if "name" in given else {}
            self.by_button[data] = self._action, self._fields | own
        elif tag == "textarea" or (tag == "option" and self._fields[self._name] is None):
            self._fields[self._name] = data.removeprefix("\n")


@pytest.fixture
def person(visitor):
    client = visitor()

    def press(page, button, **typed):
        action, fields = Forms(client.get(page) if isinstance(page, str) else page).by_button[button]
        return client.post(action, data=fields | typed)

    client.press = press
    return client


def statuses(tasks):
    return {task.title: task.status for task in tasks.list(leaves_only=True)}


@pytest.mark.parametrize("second", ["Drop the table?", "Keep it?"])
@on_the_file
def test_an_answer_is_not_given_to_a_later_question(person, jetpack, tasks, clock, second):
    id = tasks.create("task").id
    jetpack.ask(jetpack.next("ada"), "Keep it?")
    shown = person.get("/")
    assert "answer is empty" in person.press(shown, "Answer", answer="   ").text
    tasks.retry(id, "No")
    clock.advance(seconds=1)
    jetpack.ask(jetpack.next("ada"), second)
    refused = person.press(shown, "Answer", answer="Yes")
    assert (refused.status_code, tasks.get(id).status) == (409, "needs_human")
    assert f"It now asks {second} You wrote Yes" in text_of(refused)
    person.press(refused, "Send it for this question")
    assert (tasks.get(id).status, tasks.get(id).note) == ("ready", "Yes")


@pytest.mark.parametrize("button", ["Mark done", "Drop it", "To the bottom"])
@on_the_file
def test_no_form_acts_on_an_item_that_was_rewritten(person, jetpack, tasks, button):
    id = tasks.create("Sign the lease", assignee="human").id
    shown = person.get(f"/board/tasks/{id}")
    tasks.update(id, title="Cancel the lease")
    before = jetpack.data.events.latest()
    assert "has changed since you saw it Task Cancel the lease" in text_of(person.press(shown, button))
    assert jetpack.data.events.latest() == before


@on_the_file
def test_an_edit_does_not_overwrite_another_unseen(person, tasks):
    id = tasks.create("task").id
    shown = person.get(f"/board/tasks/{id}")
    tasks.update(id, title="renamed", description="theirs")
    asked = person.press(shown, "Save", description="mine\nin two lines")
    assert "Their description theirs Your description mine" in text_of(asked)
    assert tasks.get(id).description == "theirs"
    person.press(asked, "Replace theirs")
    assert (tasks.get(id).title, tasks.get(id).description) == ("renamed", "mine\nin two lines")


@on_the_file
def test_what_an_edit_of_a_group_would_touch_is_named_until_that_is_what_was_agreed(person, tasks, load):
    ids = load(CHAIN)
    asked = person.press(f"/board/tasks/{ids['Shop']}", "Save", estimated_minutes="2 hours")
    assert (listed(asked), "now 5m" in asked.text, tasks.get(ids["b"]).minutes) == (list("abcd"), True, 5)
    tasks.create("e", parent_id=ids["Shop"])
    asked = person.press(asked, "Change them")
    assert (listed(asked), tasks.get(ids["b"]).minutes) == (list("abcde"), 5)
    person.press(asked, "Change them")
    assert {task.minutes for task in tasks.list(leaves_only=True)} == {120}


@on_the_file
def test_a_first_subtask_is_confirmed_and_a_second_is_not(person, tasks):
    id = tasks.create("Write it").id
    asked = person.press("/board/tasks", "Add", title="part", parent="write it")
    assert ("own work leaves the queue" in asked.text, tasks.get(id).claimable) == (True, True)
    person.press(asked, "Add it")
    person.press(f"/board/tasks?parent={id}", "Add", title="other part")
    assert list(statuses(tasks)) == ["part", "other part"]


def test_what_is_dropped_together_is_named_and_restored_together(person, tasks, load):
    ids = load(CHAIN)
    tasks.drop(ids["d"])
    tasks.create("e", parent_id=ids["Shop"])
    before, page = statuses(tasks), f"/board/tasks/{ids['a']}"
    asked = person.press(person.press(page, "Drop it"), "Drop them too")
    assert (listed(asked), statuses(tasks)) == (["b", "c"], before)
    person.press(asked, "Drop")
    asked = person.press(page, "Restore")
    assert (listed(asked), statuses(tasks)["c"]) == (["b", "c"], "dropped")
    person.press(asked, "Restore them all")
    assert statuses(tasks) == before


@on_the_file
def test_reopening_shows_the_result_that_is_lost_and_what_must_wait_again(person, jetpack, tasks, load):
    ids = load(CHAIN)
    jetpack.complete(jetpack.next("ada"), "the tables")
    asked = person.press(f"/board/tasks/{ids['a']}", "Reopen")
    assert "Result the tables Has to wait 1 Ready b" in text_of(asked)
    assert tasks.get(ids["a"]).result == "the tables"
    person.press(asked, "Reopen it")
    assert tasks.get(ids["a"]).status == "ready"


def test_a_move_lands_or_says_why_not_and_never_queues_a_task(person, jetpack, tasks, load):
    ids = load(CHAIN)
    idea, before = tasks.create("idea", place="inbox", priority="low").id, jetpack.data.events.latest()
    for id, where in (("a", {"place": "bottom"}), ("a", {"behind": ids["d"]}), ("b", {"before": ids["a"]})):
        refused = person.post(f"/board/tasks/{ids[id]}/move", data=where)
        assert "stays ahead of what waits for it: “b”" in text_of(refused)
    assert (jetpack.data.events.latest(), tasks.get(ids["a"]).priority) == (before, "high")
    person.press(f"/board/tasks/{idea}", "To the top")
    assert (listed(person.get("/board/queue"))[0], tasks.get(idea).status) == ("idea", "pending")


@on_the_file
def test_loading_a_doubtful_preview_confirms_its_tasks(person, jetpack):
    preview = person.press("/board/plans", "Preview", text="- [ ] Dig\n## Notes\n- [ ] Ask about moles\n")
    assert "About the tasks" in text_of(preview)
    person.press(preview, "Confirm these tasks and load")
    assert (len(jetpack.doubts(None, ["default"])), jetpack.unconfirmed(None, ["default"])) == (1, [])


@on_the_file
def test_a_pasted_edit_is_known_as_one(person, jetpack, tasks):
    person.press(person.press("/board/plans", "Preview", text=CHAIN), "Load it")
    jetpack.complete(jetpack.next("ada"), "done")
    renamed = person.press("/board/plans", "Preview", text=CHAIN.replace("Shop", "Store"))
    assert "is like Shop . Loading it makes a second plan" in text_of(renamed)
    preview = person.press("/board/plans", "Preview", text=CHAIN + "- e\n")
    assert "looks like an edit of Shop" in text_of(preview)
    person.press(preview, "Load it")
    assert statuses(tasks) == {"a": "completed", "b": "ready", "c": "blocked", "d": "ready", "e": "ready"}
    assert len(tasks.list(leaves_only=True)) == 5


@on_the_file
def test_a_load_confirms_its_drops_and_does_only_what_was_previewed(person, jetpack, tasks, load):
    load(flat_plan(12))
    preview = person.press("/board/plans", "Preview", text=flat_plan(2))
    assert "--" not in text_of(preview)
    jetpack.complete(jetpack.claim(tasks.list(leaves_only=True)[-1].id, "ada"), "done")
    preview = person.press(preview, "Load it")
    assert "Nothing was loaded" in preview.text
    asked = person.press(preview, "Load it")
    assert (len(listed(asked)), tasks.list("dropped")) == (9, [])
    person.press(asked, "Drop them and load")
    assert len(tasks.list("dropped")) == 9


@on_the_file
def test_fields_take_what_a_person_would_type(person, tasks):
    first, second, _ = (tasks.create(title).id for title in ("Plan, then build", "Test the API", "Test the site"))
    for typed, minutes in {"45": 45, "30 min": 30, "1.5 hours": 90, "1 hr and 5 minutes": 65, "1h30": 90}.items():
        person.press(f"/board/tasks/{first}", "Save", estimated_minutes=typed)
        assert tasks.get(first).estimated_minutes == minutes
    assert "“a day” is not" in person.press(f"/board/tasks/{first}", "Save", estimated_minutes="a day").text
    assert "fits several" in person.press("/board/tasks", "Add", title="new", dependencies="test the").text
    person.press("/board/tasks", "Add", title="new", dependencies="plan, then build, the api")
    assert tasks.get("4").dependencies == [first, second]


@on_the_file
def test_a_note_is_for_the_attempt_that_was_shown(person, jetpack, tasks, clock):
    id = tasks.create("task").id
    claim, shown = jetpack.next("ada"), person.get("/board/fleet")
    jetpack.release(claim)
    clock.advance(seconds=1)
    claim = jetpack.next("bo")
    assert "You wrote Use cents" in text_of(person.press(shown, "Add to its next brief", text="Use cents"))
    shown = person.get("/board/fleet")
    assert person.press(shown, "Add to its next brief", text="Use euros").is_success
    jetpack.complete(claim, "done")
    assert "has moved on" in person.press(shown, "Add to its next brief", text="Too late").text
    assert [event.detail for event in jetpack.data.events.list(id) if event.kind == "noted"] == ["Use euros"]


@on_the_file
def test_an_answer_can_be_kept_from_the_rest_of_the_plan(person, jetpack, load):
    ids = load(CHAIN)
    for answer, private in (("Port 80", ""), ("A secret", "on")):
        jetpack.ask(jetpack.claim(ids["a"], "ada"), "Which?")
        shown = person.get("/")
        assert "Do not tell the plan’s other tasks" in shown.text
        person.press(shown, "Answer", answer=answer, private=private)
    assert ("Port 80" in jetpack.brief(ids["d"]), "A secret" in jetpack.brief(ids["d"])) == (True, False)


@on_the_file
def test_a_preview_gives_the_verdict_on_its_reading(person):
    assert "This reading is sure The tasks are read from" in text_of(
        person.press("/board/plans", "Preview", text=CHAIN)
    )
    guess = person.press("/board/plans", "Preview", text="# Shop\n- [ ] a\n- [ ] b\n  Depends on: the thing above\n")
    assert re.search("This reading is a guess .* Line 4:", text_of(guess))
