"""The board in a real Chromium."""

import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.common import flat_plan, plan
from coordinator.service.operations import Service
from tests.support.server import JETPACK, serving

EXAMPLE = Path(__file__).parents[4] / "examples" / "plan.md"
HOSTILE = "\"'></title></textarea></svg><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}&lt;"


@pytest.fixture
def new_store(tmp_path):
    """One store is enough: the browser's behaviour does not depend on it."""
    return lambda: str(tmp_path / "store.db")


def test_the_command_opens_a_board_on_which_a_fleet_is_seen_to_finish(tab, cli, tmp_path, monkeypatch):
    opener = tmp_path / "browser"
    opener.write_text('#!/bin/sh\necho "$1" > opened\n')
    opener.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(opener))
    agent = "import os, time\nprint('thinking', flush=True)\nwhile not os.path.exists('go'): time.sleep(0.05)"
    with subprocess.Popen([*JETPACK, "board", "--json"], stdout=subprocess.PIPE) as board:
        try:
            tab.goto(link := json.loads(board.stdout.readline())["url"])
            expect(tab.get_by_text("No tasks yet")).to_be_visible()
            assert (tab.url, tab.evaluate("document.cookie")) == (link.partition("?")[0], "")
            assert not (tmp_path / ".jetpack").exists()
            cli("load", "-", stdin="- first [id: a]\n- second [id: b]\n- last [after: a, b]\n")
            expect(tab.locator("#totals h1")).to_have_text("0 of 3 done")
            with subprocess.Popen([*JETPACK, "run", "-n", "2", "--", sys.executable, "-c", agent]) as fleet:
                try:
                    expect(tab.locator("#working .name")).to_have_text(["first", "second"])
                    lease = tab.locator(".lease").first
                    expect(lease).not_to_have_text(lease.inner_text())
                    tab.locator("#working .name").first.click()
                    expect(tab.locator("#log pre")).to_contain_text("thinking")
                    tab.get_by_role("link", name="Graph").click()
                    expect(tab.locator(".card.working")).to_have_count(2)
                finally:
                    (tmp_path / "go").touch()
                expect(tab.locator(".card.completed")).to_have_count(3)
            assert (fleet.returncode, (tmp_path / "opened").read_text().strip()) == (0, link)
        finally:
            board.send_signal(signal.SIGINT)
    expect(tab.locator(".offline")).to_be_visible()
    assert board.returncode == 0


def test_a_question_is_answered_while_the_page_changes_around_it(visit, jetpack, load, tasks):
    load(flat_plan(30))
    asked = jetpack.ask(jetpack.next("ada"), "Which port?")
    page = visit("/")
    expect(page).to_have_title("(1) Overview · jetpack")
    page.get_by_label("Answer").press_sequentially("Use 80")
    page.keyboard.press("ArrowLeft")
    page.evaluate("scrollTo(0, 150)")
    jetpack.complete(jetpack.next("bo"), "done")
    jetpack.ask(jetpack.next("bo"), "And which host?")
    expect(page.get_by_text("And which host?")).to_be_attached()
    assert page.evaluate("scrollY") == 150
    page.keyboard.type("08")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Which port?")).to_have_count(0)
    claim = jetpack.next("ada")
    assert (claim.task.id, "**Answer:** Use 8080" in claim.brief) == (asked.id, True)
    assert jetpack.data.events.list(asked.id)[-2].actor == "sam"


def test_a_draft_outlives_its_question_but_does_not_reopen_the_task(visit, jetpack, tasks):
    id = tasks.create("task").id
    jetpack.ask(jetpack.next("ada"), "Which port?")
    page = visit("/")
    page.get_by_label("Answer").fill("A long answer")
    tasks.retry(id, "someone was quicker")
    jetpack.complete(jetpack.next("ada"), "done")
    expect(page.locator("#time-left")).to_have_text("Finished")
    page.get_by_role("button", name="Answer").click()
    expect(page.get_by_role("alert")).to_contain_text("has moved on")
    expect(page.get_by_label("Answer")).to_have_value("A long answer")
    assert tasks.get(id).status == "completed"


def test_the_next_claim_follows_a_drag_and_the_keyboard(visit, jetpack, load):
    ids = load("- a\n- b\n- c\n- d\n")
    page = visit("/board/queue")
    names = page.locator("#order .name")
    names.nth(3).drag_to(names.nth(0))
    expect(names).to_have_text(list("dabc"))
    assert jetpack.peek("ada").id == ids["d"]
    page.get_by_role("button", name="Move c").focus()
    for key in ("ArrowUp", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    expect(names).to_have_text(list("cdab"))
    page.keyboard.press("End")
    page.keyboard.press("ArrowUp")
    expect(names).to_have_text(list("dacb"))
    assert [jetpack.next("ada").task.title for _ in range(4)] == list("dacb")
    page.get_by_label("Search").fill("c")
    expect(names).to_have_text(["c"])


def test_a_task_is_added_edited_dropped_and_restored(visit, tasks):
    page = visit("/board/tasks")
    page.get_by_label("Title").fill("Write it")
    page.get_by_label("Description").fill("\nfirst\nsecond")
    page.get_by_label("Estimate").fill("soon")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("alert")).to_contain_text("is not a duration")
    page.get_by_label("Estimate").fill("1h30m")
    page.get_by_role("button", name="Add").click()
    page.get_by_role("heading", name="Edit").click()
    page.get_by_label("Skills").fill("python, sql")
    tasks.update("1", title="Renamed meanwhile", priority="high")
    expect(page.locator("h1")).to_have_text("Renamed meanwhile")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Title")).to_have_value("Renamed meanwhile")
    task = tasks.get("1")
    assert (task.priority, task.required_skills) == ("high", ["python", "sql"])
    assert (task.description, task.estimated_minutes) == ("\nfirst\nsecond", 90)
    page.get_by_role("heading", name="Drop").click()
    page.get_by_role("button", name="Drop it").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("#now .pill")).to_have_text("Ready")


def test_the_inbox_a_failure_and_a_persons_task_are_cleared_from_the_first_page(visit, jetpack, tasks):
    tasks.create("flaky", max_attempts=1)
    jetpack.fail(jetpack.next("ada"), "it broke")
    tasks.create("idea", place="inbox")
    tasks.create("sign", assignee="human")
    page = visit("/")
    for button in ("Retry", "Queue it", "Mark done"):
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("button", name=button)).to_have_count(0)
    assert {task.title: task.status for task in tasks.list()} == {
        "flaky": "ready",
        "idea": "ready",
        "sign": "completed",
    }


def test_a_second_tap_does_not_fall_on_the_item_that_moves_up(visit, tab, tasks):
    for title in ("Sign", "Pay", "Post"):
        tasks.create(title, assignee="human")
    tab.set_viewport_size({"width": 360, "height": 740})
    page = visit("/")
    box = page.get_by_role("button", name="Mark done").first.bounding_box()
    # The second tap is sent by the update itself, so a slow machine cannot make it late.
    page.evaluate(
        """([x, y]) => document.addEventListener("shown", () => {
            if (document.querySelectorAll(".need").length === 2) window.hit ??= document.elementFromPoint(x, y).tagName;
        })""",
        [box["x"] + 20, box["y"] + 10],
    )
    page.mouse.click(box["x"] + 20, box["y"] + 10)
    expect(page.get_by_role("alert")).to_have_text("Marked “Sign” as done.")
    assert page.evaluate("hit") == "FORM"
    page.get_by_role("button", name="Mark done").first.click()
    expect(page.get_by_role("alert")).to_have_text("Marked “Pay” as done.")


def test_stages_and_runs_arrive_live_and_leave_the_reader_alone(visit, jetpack, tasks, tmp_path):
    id = tasks.create("task").id
    claim = jetpack.next("worker-1", gated=True)
    log = tmp_path / ".jetpack" / "logs" / f"{id}-1.log"
    log.parent.mkdir(parents=True)
    log.write_text("early\n" * 200)
    jetpack.start(claim, log=str(log))
    page = visit("/")
    page.locator("#working .name").select_text()
    jetpack.record_run("one", "laptop", 1, ["The workers rest until noon."])
    expect(page.locator("#runs")).to_contain_text("rest until noon")
    jetpack.record_attempt(claim, phase="check")
    expect(page.locator("#working .tag")).to_have_text("check")
    jetpack.end_run("one", "drained")
    expect(page.locator("#runs")).to_contain_text("finished its work")
    assert page.evaluate("String(getSelection())") == "task"

    tail = visit(f"/board/tasks/{id}").locator("#log .tail")
    tail.evaluate("tail => tail.scrollTop = -500")
    log.write_text("early\n" * 200 + "late\n")
    tasks.update(id, title="renamed")
    expect(page.locator("h1")).to_have_text("renamed")
    assert "late" not in tail.inner_text()
    tail.evaluate("tail => tail.scrollTop = 0")
    expect(tail).to_contain_text("late")


@pytest.mark.long
def test_what_is_typed_before_the_script_loads_or_before_a_reload_counts(visit, tab, url, tasks):
    tasks.create("other")
    page = visit("/board/tasks")
    page.get_by_label("Title").fill("Refunds")
    page.get_by_label("Check").fill("pytest -k 'a and b'")
    page.get_by_label("Tests").select_option("first")
    page.get_by_label("Model").fill("small")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("alert")).to_have_text("Added “Refunds”.")
    task = tasks.get("2")
    assert (task.check, task.tests, task.model) == ("pytest -k 'a and b'", "first", "small")
    page.get_by_role("heading", name="Edit").click()
    page.get_by_label("Check").fill("")
    page.get_by_label("Tests").select_option("")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_have_text("Saved.")
    task = tasks.get("2")
    assert (task.check, task.tests, task.model) == (None, None, "small")

    page.goto(f"{url}/board/plans")
    page.get_by_label("Markdown").fill("- \x1b[31mred\x1b[0m")
    page.reload()
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Load it").click()
    expect(page.get_by_role("alert")).to_contain_text("as a new plan, with 1 task")
    page.goto(f"{url}/board/plans")
    expect(page.get_by_label("Markdown")).to_have_value("")

    held = []
    page.route("**/board.js", lambda route: held.append(route))
    page.goto(f"{url}/board/queue", wait_until="commit")
    page.get_by_label("Search").fill("refunds")
    held[0].continue_()
    expect(page.locator("#order .name")).to_have_text(["Refunds"])


@pytest.mark.long
def test_a_pasted_plan_is_previewed_loaded_and_explored(visit, tasks, jetpack):
    page = visit("/")
    page.get_by_role("link", name="Load plan").click()
    page.get_by_label("Markdown").fill("- a [after: nothing]")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#problems")).to_contain_text("Line 1")
    page.get_by_label("Markdown").fill("- one task")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("button", name="Load it")).to_be_visible()
    page.get_by_label("Markdown").fill(EXAMPLE.read_text())
    expect(page.get_by_role("button", name="Load it")).to_be_hidden()
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".card")).to_have_count(16)
    assert tasks.list() == []
    page.get_by_role("button", name="Load it").click()

    page.locator("a.label", has_text="API").click()
    expect(page.locator(".card")).to_have_count(11)
    picture, canvas = page.locator(".picture"), page.locator(".canvas")
    before = picture.bounding_box()["width"]
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    assert picture.bounding_box()["width"] == pytest.approx(before * 1.25**3, abs=2)
    left = canvas.evaluate("canvas => canvas.scrollLeft")
    canvas.drag_to(canvas, source_position={"x": 600, "y": 200}, target_position={"x": 540, "y": 200})
    assert canvas.evaluate("canvas => canvas.scrollLeft") == pytest.approx(left + 60, abs=1)
    where = picture.bounding_box()
    jetpack.next("ada")
    expect(page.locator(".card.working")).to_have_count(1)
    assert (picture.bounding_box(), page.locator(".card").count()) == (where, 11)

    page.get_by_role("link", name="Timeline").click()
    page.get_by_label("Agents").fill("3")
    expect(page.locator("#caption")).to_contain_text("5h15m left with 3 agents")
    with page.expect_download() as saved:
        page.get_by_role("link", name="Save SVG").click()
    assert "5h15m left with 3 agents" in Path(saved.value.path()).read_text()


def test_hostile_text_stays_text_and_no_page_is_wider_than_a_phone(visit, tab, jetpack, tasks, tmp_path):
    text = HOSTILE + "W" * 90
    group = tasks.create(text, description=text)
    done, asked, held, _ = (
        tasks.create(text, description=text, parent_id=group.id, required_skills=[text], files=[f"{number}{text}"])
        for number in range(4)
    )
    jetpack.complete(jetpack.claim(done.id, text), text)
    jetpack.ask(jetpack.claim(asked.id, text), text)
    log = tmp_path / ".jetpack" / "logs" / f"{held.id}-1.log"
    log.parent.mkdir(parents=True)
    log.write_text(text)
    jetpack.start(jetpack.claim(held.id, text), log=str(log))
    tab.set_viewport_size({"width": 360, "height": 740})
    pages = ["/", "/board/graph", "/board/timeline", "/board/queue", "/board/queue?view=columns"]
    for path in [*pages, *(f"/board/tasks/{task.id}" for task in (group, done, asked, held))]:
        page = visit(path)
        assert HOSTILE in page.locator("main").text_content(), path
        assert page.locator("main :is(img, script)").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    expect(page.locator("#log pre")).to_have_text(text)
    expect(page.get_by_label("Description")).to_have_value(text)


def test_a_token_signs_in_by_hand_and_another_sites_form_does_nothing(url, tab, jetpack, tasks):
    tab.goto(f"{url}/board/queue")
    tab.get_by_label("Token").fill(jetpack.data.tokens.create("sam", "write"))
    tab.keyboard.press("Enter")
    expect(tab).to_have_title("Queue · jetpack")
    # Another port is the same site, so the browser sends the cookie along. Playwright plays that server.
    form = f'<form method=post action="{url}/board/tasks"><button name=title value=forged>Go</button></form>'
    other = re.sub(r"\d+$", lambda port: str(int(port[0]) ^ 1), url)
    tab.route(f"{other}/**", lambda route: route.fulfill(content_type="text/html", body=form))
    tab.goto(other)
    with tab.expect_response(f"{url}/board/tasks") as reply:
        tab.get_by_role("button").click()
    assert (reply.value.status, tasks.list()) == (403, [])


@pytest.mark.long
def test_a_draft_keeps_the_version_that_it_began_with(visit, jetpack, tasks):
    id = tasks.create("task").id
    jetpack.ask(jetpack.next("ada"), "Keep it?")
    page = visit("/")
    page.get_by_label("Answer").fill("Yes")
    tasks.retry(id, "No")
    jetpack.ask(jetpack.next("ada"), "Drop the table?")
    expect(page.get_by_text("Drop the table?")).to_be_visible()
    page.get_by_role("button", name="Answer").click()
    expect(page.get_by_role("dialog")).to_contain_text("The question has changed")
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_label("Answer")).to_have_value("Yes")
    assert tasks.get(id).status == "needs_human"
    page.get_by_role("button", name="Answer").click()
    page.get_by_role("button", name="Send it for this question").click()
    expect(page.get_by_label("Answer")).to_have_count(0)

    visit(f"/board/tasks/{id}").get_by_role("heading", name="Edit").click()
    page.get_by_label("Title").press_sequentially("x")
    page.keyboard.press("Backspace")
    tasks.update(id, title="renamed")
    expect(page.get_by_label("Title")).to_have_value("renamed")
    page.get_by_label("Estimate").fill("45")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#facts")).to_contain_text("45m")
    expect(page.get_by_role("alert")).to_have_text("Saved.")
    assert tasks.get(id).title == "renamed"


@pytest.mark.long
def test_a_picker_keeps_its_plan_and_an_age_ticks(visit, jetpack, tasks):
    first, second = (tasks.create("task", parent_id=tasks.create(name).id) for name in "AB")
    page = visit("/board/timeline")
    for name in "AB":
        page.get_by_label("Plan").select_option(label=name)
        expect(page.locator("h1")).to_have_text(name)
    jetpack.complete(jetpack.claim(first.id, "ada"), "done")
    expect(page.locator("option")).to_have_text(["All plans", "B", "A"])
    expect(page.get_by_label("Plan")).to_have_value(second.parent_id)
    visit("/board/graph")
    tasks.create("task", parent_id=tasks.create("C").id)
    jetpack.complete(jetpack.claim(second.id, "ada"), "done")
    expect(page.locator(".card.completed")).to_have_count(1)
    expect(page.locator("h1")).to_have_text("B")
    jetpack.next("ada")
    expect(visit("/").locator(".held")).to_contain_text(re.compile("for [1-9]s"))  # The store's clock stands still.


@pytest.mark.long
def test_a_board_that_is_started_again_is_live_again(tab, cli):
    @contextmanager
    def board(port):
        with subprocess.Popen([*JETPACK, "board", "--json", "--no-open", "--port", port], stdout=subprocess.PIPE) as it:
            try:
                yield json.loads(it.stdout.readline())["url"]
            finally:
                it.send_signal(signal.SIGINT)

    cli("add", "task")
    with board("0") as link:
        tab.goto(link.replace("?", "board/timeline?"))
        expect(tab.locator(".online")).to_be_visible()
    tab.get_by_label("Agents").fill("40")
    expect(tab.get_by_role("alert")).to_contain_text("cannot be reached")
    with board(str(urlsplit(link).port)):
        expect(tab.locator("#caption")).to_contain_text("with 40 agents")
        expect(tab.locator(".online")).to_be_visible()
        expect(tab.get_by_role("alert")).to_be_hidden()
        assert tab.goto(link).status == 401, "a link still ends with its process"


@pytest.mark.long
def test_a_large_plan_can_be_opened_up_everywhere(visit, tab, load):
    load(plan(200))
    page = visit("/")
    last = page.locator(".tree details").last
    last.locator("summary").click()
    expect(last.locator(".name")).to_have_count(21)

    visit("/board/queue").locator(".grip").first.hover()
    page.mouse.down()
    page.mouse.move(300, 710)
    expect(page.locator("#order > li").nth(40)).to_be_in_viewport()
    page.keyboard.press("Escape")
    page.mouse.up()

    visit("/board/timeline?agents=1")
    bars = page.locator(".span").count()
    page.get_by_label("Zoom in").click()
    expect(page.locator(".span").nth(bars)).to_be_attached()


def test_the_graph_lights_a_groups_lines_and_is_found_again_as_it_was_left(visit, tab, load):
    load(EXAMPLE.read_text() + "\n## Later [after: api]\n- Tidy up\n")
    tab.set_viewport_size({"width": 360, "height": 640})
    page = visit("/board/graph")
    for part in (".legend", ".zoom"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.get_by_label("Zoom in").click()
    card = page.locator(".card", has_text="Tidy up")
    card.hover()
    expect(page.locator(".line[data-lit]").first).to_be_attached()
    where = card.bounding_box()
    card.click()
    expect(page.locator("h1")).to_have_text("Tidy up")
    page.go_back()
    expect(page.locator(".online")).to_be_visible()
    assert card.bounding_box() == pytest.approx(where, abs=1)


@pytest.mark.long
def test_over_https_the_cookie_is_secure_and_the_board_is_live(browser, db, clock, jetpack, tasks):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run(make.split(), check=True, capture_output=True)
    with (
        serving(db, clock, certificate="cert", key="key") as url,
        browser.new_context(ignore_https_errors=True) as context,  # The certificate is self-signed.
    ):
        page = context.new_page()
        page.goto(f"{url}/?token={jetpack.data.tokens.create('sam', 'write')}")
        assert [(it["secure"], it["httpOnly"]) for it in context.cookies()] == [(True, True)]
        tasks.create("idea", place="inbox")
        page.get_by_role("button", name="Queue it").click()
        expect(page.locator("#count-ready")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert context.cookies() == []


@pytest.mark.long
def test_the_board_is_live_on_postgresql(tab, postgres):
    with Service.open(db := postgres.new_store()) as jetpack, serving(db) as url:
        jetpack.data.tasks.create("task")
        tab.goto(f"{url}/?token={jetpack.data.tokens.create('sam', 'write')}")
        expect(tab.locator(".online")).to_be_visible()
        claim = jetpack.next("ada")  # A claim and a completion wake no listener, unlike a question.
        expect(tab.locator("#working")).to_contain_text("ada for")
        jetpack.ask(claim, "Which port?")
        tab.get_by_label("Answer").fill("80")
        tab.get_by_role("button", name="Answer").click()
        expect(tab.locator("#count-ready")).to_be_visible()
        jetpack.complete(jetpack.next("ada"), "done")
        expect(tab.locator("#time-left")).to_have_text("Finished")
