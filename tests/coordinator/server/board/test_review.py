"""The report, the fleet and the review of a change, on work that real runs have made."""

import html
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from coordinator.render import markdown, patches
from tests.coordinator.server.board.test_pages import follow, text_of

STREAMS = Path(__file__).parents[2] / "agents" / "streams"
JOB = r"printf 'def f():\n    return \"<script>alert(%s)</script>\"\n' $T > file$T.py; echo '**bold** words'"


@pytest.fixture
def new_store(project):
    return lambda: str(project.repo / ".jetpack" / "jetpack.db")


@pytest.fixture
def clock():
    return None


@pytest.fixture
def db(new_store):
    return new_store()


@pytest.fixture
def admin(url, tab, jetpack):
    tab.goto(f"{url}/?token={jetpack.data.tokens.create('sam', 'admin')}")
    return tab


def version(page):
    return re.search(r'name="version" value="(\w+)"', page.text)[1]


@pytest.mark.long
def test_changes_are_reviewed_one_after_another_by_keyboard(admin, project, land):
    _, second, third = project.add("first", "second", "third")
    land(JOB, "--review human", code=5)
    admin.get_by_role("link", name="Review its change").first.click()
    expect(admin.locator(".patch .added .k").first).to_have_text("def")
    expect(admin.locator("#summary strong")).to_have_text("bold")
    admin.wait_for_load_state()  # The keys work once the page's script has run.
    admin.keyboard.press("j")
    expect(admin.locator("h1")).to_have_text("second")
    admin.wait_for_load_state()
    admin.locator(".patch .added th").last.click()
    admin.keyboard.type("no alerts, just jk")
    admin.reload()
    admin.get_by_role("button", name="Reject").click()
    expect(admin.locator("h1")).to_have_text("third")
    admin.set_viewport_size({"width": 360, "height": 700})
    assert admin.evaluate("document.documentElement.scrollWidth") == 360
    admin.add_init_script("""addEventListener("animationstart", ({ target }) => {
        if (target.value === "approve") window.rests = true;
    })""")
    admin.get_by_role("button", name="Approve").click()
    expect(admin.locator("h1")).to_have_text("first")
    expect(admin.get_by_role("alert")).to_contain_text("Approved “third”")
    admin.wait_for_function("() => window.rests")  # A second tap cannot approve this one unread.
    states = [(project.tasks.get(id).pending_change, project.tasks.get(id).note) for id in (second, third)]
    assert states == [(None, "file2.py:2: no alerts, just jk"), ("approved", "Approved")]


def test_a_decision_needs_the_admin_scope_and_applies_only_to_what_was_shown(visitor, project, land):
    [id] = project.add("task")
    land(JOB, "--review human", code=5)
    person, agent, page = visitor("admin"), visitor("write"), f"/board/tasks/{id}"
    form = {"version": version(person.get(f"{page}/change")), "decision": "approve"}
    assert agent.post(f"{page}/decision", data=form).status_code == 403
    project.jetpack.reject(id, "again")
    land(f"{JOB}; touch more", "--review human", code=5)
    assert person.post(f"{page}/decision", data=form).status_code == 409
    shown = person.get(f"{page}/change")
    assert re.search(r"rejected it \w+ ago: again .* 2 files, \+2 −0 .* Attempt 1 .* Attempt 2", text_of(shown))
    assert person.post(f"{page}/decision", data=form | {"version": version(shown)}).url.path == "/board/report"


def test_rejecting_landed_work_names_what_it_touches_first(visitor, project, land):
    [id] = project.add("base")
    project.add("built on it", dependencies=[id])
    land(JOB)
    person = visitor("admin")
    shown = person.get(f"/board/tasks/{id}/change")
    assert "built on it" in shown.text
    form = {"version": version(shown), "decision": "reject", "comments": "No", "revert": "on"}
    assert "built on rejected" in person.post(f"/board/tasks/{id}/decision", data=form).text
    assert project.tasks.get(id).pending_change == "revert"


def test_a_rework_is_shown_apart_from_the_rejected_code_on_the_branch(visitor, project, land):
    [id] = project.add("task")
    land("echo wrong > debug.py")
    project.jetpack.reject(id, "Remove it")
    land("rm debug.py", "--review human", code=5)
    page = text_of(visitor("read").get(f"/board/tasks/{id}/change"))
    waiting = r"Waiting to land on jetpack/work 1 file, \+0 −1 .* deleted"
    assert re.search(rf"{waiting} .* On jetpack/work, with the rejected code of {id} 1 file, \+1 −0", page)


def test_a_doubtful_diff_begins_with_its_tests_and_each_attempt_has_its_own(visitor, project, land):
    project.commit({"a.py": "1\n", "long.txt": "line\n" * 50, "tests/test_a.py": "assert 1\nassert 2\n"})
    [id] = project.add("task")
    first = """echo 2 >a.py; echo 'assert 1' >tests/test_a.py; mv long.txt 'say "é".txt'; exit 1"""
    land(f"if grep -q 2 a.py; then echo later >b.py; else {first}; fi", "--review human --keep-work", code=5)
    person = visitor("read")

    def files(**query):
        page = person.get(f"/board/tasks/{id}/change", params=query)
        return list(map(html.unescape, re.findall('<code class="what">([^<]*)', page.text))), text_of(page)

    names, text = files()
    assert names == ["tests/test_a.py", "a.py", "b.py", 'say "é".txt']
    assert ("4 files, +2 −2" in text, "renamed from long.txt" in text, "not shown" in text) == (True, True, False)
    assert (files(attempt=1)[0], files(attempt=2)[0]) == (["tests/test_a.py", "a.py", 'say "é".txt'], ["b.py"])


@pytest.mark.long
def test_a_run_is_shown_with_its_budget_and_stopped_by_an_admin(visitor, project, claude):
    [id] = project.add("task")
    claude('act working; echo >"$OUT/began"; sleep 100')
    runner = project.start("--no-worktrees --preset claude --budget 7")
    project.written("began")
    person, agent = visitor("admin"), visitor("write")
    page = person.get("/")
    assert "Sandbox off Its jobs have all your rights. Budget $0.00 of $7.00" in text_of(page)
    [stop] = re.findall('action="(/board/runs/[^"]*)"', page.text)
    assert (agent.post(stop).status_code, stop in agent.get("/").text) == (403, False)
    assert "Stop after its jobs" not in person.post(stop).text
    assert project.tasks.get(id).held
    person.post(stop, data={"now": "1"})
    project.finish(runner, 130)
    assert "has ended meanwhile" in person.post(stop).text


def test_a_huge_or_binary_diff_is_cut_short_and_says_so(visitor, project, land):
    [id] = project.add("big")
    land(r"printf '\0' > a.bin; for n in 1 2 3 4 5 6 7; do seq 900 > long$n; done; seq 9999 | tr -d '\n' > b.js")
    person = visitor("read")
    page = person.get(f"/board/tasks/{id}/change").text
    assert all(words in page for words in ("binary file is not shown", "300 more lines", "3 more files", "… (cut)"))
    assert "<th>900</th>" in person.get(f"/board/tasks/{id}/change", params={"file": "long7"}).text


@pytest.mark.long
def test_a_real_agents_recorded_work_is_watched_noted_and_stopped(admin, project, claude):
    [id] = project.add("task")
    shutil.copy(STREAMS / "claude" / "work.txt", project.out / "stream")
    claude("""grep -v '"type": *"result"' "$OUT/stream"; act "round $N"; touch half; sleep 100""")
    admin.get_by_role("link", name="Fleet").click()
    expect(admin.locator("#runs h1")).to_have_text("No run is alive")
    runner = project.start("--worktrees --preset claude")
    expect(admin.locator("#runs h1")).to_have_text("A run is alive")
    expect(admin.locator("#agents .activity")).to_have_text("Bash: round 1")
    expect(admin.locator("#agents pre")).to_contain_text("Write: ")
    expect(admin.locator("#agents pre")).not_to_contain_text('"type"')
    admin.get_by_text("Send a note, or stop it").click()
    admin.get_by_label("Note").fill("Use cents")
    admin.keyboard.press("Control+Enter")
    expect(admin.locator("#agents .activity")).to_have_text("Bash: round 2")
    assert "Use cents" in project.written("prompt1.2")
    admin.get_by_text("Send a note, or stop it").click()
    admin.get_by_label("Note").fill("Ask me first")
    admin.get_by_role("button", name="Stop", exact=True).click()
    expect(admin.locator(".attempt")).to_have_count(0)
    project.finish(runner, 5)
    expect(admin.locator("#runs h1")).to_have_text("No run is alive")
    assert (project.tasks.get(id).status, "half" in project.jetpack.diff(id).patch) == ("needs_human", True)
    assert "Ask me first" in project.jetpack.brief(id)
    admin.goto(admin.url.replace("fleet", f"tasks/{id}"))
    expect(admin.locator("#now .pill")).to_have_text("Stopped")
    expect(admin.locator("#attempts .what")).to_contain_text(["was interrupted", "was stopped by you · 1 file"])


def test_a_task_that_changed_nothing_leads_to_its_approval_and_a_plans_flag_to_its_task(visitor, project, claude):
    plan = project.tasks.create("plan").id
    [id] = project.add("idle", parent_id=plan)
    claude("finish")
    project.run("--worktrees --preset claude", code=5)
    person = visitor("admin")
    assert follow(person, person.get(f"/board/tasks/{plan}/change"), "idle").url.path == f"/board/tasks/{id}/change"
    form = {"version": version(follow(person, person.get("/"), "Approve")), "decision": "approve"}
    person.post(f"/board/tasks/{id}/decision", data=form)
    assert project.tasks.get(id).status == "completed"


def test_a_rest_is_shown_and_a_stale_stop_is_refused(visitor, project, claude, cli):
    [id] = project.add("task")
    claude("limit 9000")
    runner, person = project.start("--no-worktrees --preset claude"), visitor("admin")
    project.until(lambda: "rest until" in person.get("/board/fleet").text and not project.tasks.get(id).held)
    assert "rest until" in cli("status").out
    claim = project.jetpack.next("ada")
    assert person.post(f"/board/tasks/{id}/stop", data={"attempt": "1"}).status_code == 409
    project.jetpack.release(claim)
    runner.terminate()
    project.finish(runner, 130)


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <img src=x onerror=alert(1)>",
        "![x](https://example.invalid/a.png)",
        "[x](javascript:alert(1)) [y](JaVa&#115;cript:1) <data:text/html,x> [z](//x.invalid) [r]\n\n[r]: vbscript:1",
        '```"><script>\n```\n| a |\n|--:|\n| b |',
    ],
)
def test_markdown_can_do_nothing(text):
    tags = re.findall(r"<(\w+)([^>]*)>", markdown.to_html(text))
    assert {name for name, _ in tags}.isdisjoint({"script", "img"})
    assert all(re.fullmatch(r'( class="[^"]*"| href="https://[^"]*" rel="[^"]*"| /)?', rest) for _, rest in tags)


def test_a_patchs_lines_keep_their_numbers_whatever_is_in_them():
    patch = (
        "diff --git a/a b.py b/a b.py\n--- a/a b.py\t\n+++ b/a b.py\t\n@@ -5,2 +7,4 @@ f\n \n-'''\n+a\rb\x0c\n+\n+<i>\n"
    )
    [file] = patches.parse(patch, 100)
    numbers = [(line.kind, line.number) for line in file.lines[1:]]
    assert numbers == [("same", 7), ("removed", 6), ("added", 8), ("added", 9), ("added", 10)]
    assert (file.path, file.lines[-1].html.striptags()) == ("a b.py", "<i>")
