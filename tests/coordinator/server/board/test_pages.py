"""The pages and the actions over plain HTTP, as a browser without scripts uses them."""

import html
import re
from datetime import timedelta

import pytest

from benchmarks.common import flat_plan, plan
from coordinator.render.svg import timeline
from coordinator.server.board.actions import ACTIONS
from coordinator.server.board.pages import PAGES
from tests.support.changes import propose_change
from tests.support.server import Api

PLAN = "# Shop\n## Store [id: store]\n- schema\n- index [assignee: human]\n## Web [after: store]\n- page [lane: ui]\n"
on_the_file = pytest.mark.parametrize("new_store", ["file"], indirect=True)


def text_of(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


def words(response):
    assert response.is_success, response.text
    return text_of(response)


def follow(person, response, label):
    return person.get(html.unescape(re.search(f'href="([^"]*)"[^>]*>(?:<title>)?{label}', response.text)[1]))


def listed(response):
    return re.findall(r'<a class="name"[^>]*>([^<]*)', response.text)


def paths(routes, id):
    return [path.format(id=id) for path in routes]


def test_every_page_works_on_every_store(visitor, jetpack, load, clock):
    person = visitor()
    assert "No tasks yet" in words(person.get("/"))
    assert all("Nothing to draw" in words(person.get(f"/board/{name}")) for name in ("graph", "timeline"))
    ids = load(PLAN)
    jetpack.fail(jetpack.next("ada"), "it broke")
    clock.advance(minutes=5)
    jetpack.complete(jetpack.next("bo"), "tables made")
    assert "1 of 3 done about 1h left with 2 agents" in words(person.get("/"))
    assert "1 task for an agent with lane ui" in words(person.get("/"))
    assert "1 of 3 tasks done" in words(person.get("/board/graph"))
    assert "1h left with 7 agents" in words(person.get("/board/timeline", params={"agents": 7, "plan": "1"}))
    assert listed(person.get("/board/queue")) == ["index", "page"]
    assert listed(person.get("/board/queue?view=columns")) == ["page", "index", "schema"]
    task = words(person.get(f"/board/tasks/{ids['schema']}"))
    assert all(part in task for part in ("Result tables made", "ada failed 0s it broke", "bo completed", "# Task bd-"))
    assert "waits for “Store”" in words(person.get(f"/board/tasks/{ids['page']}"))
    assert "Store 1/2" in words(person.get(f"/board/tasks/{ids['Store']}"))


@on_the_file
def test_the_queue_is_searched_filtered_and_paged(visitor, jetpack, load, tasks):
    person = visitor()
    ids = load(PLAN)
    jetpack.complete(jetpack.next("ada"), "used Postgres")
    for query, expected in {
        "q=POSTGRES": ["schema"],
        "state=blocked": ["page"],
        "assignee=human": ["index"],
        "lane=ui": ["page"],
        f"plan={ids['Store']}&view=columns": ["index", "schema"],
    }.items():
        assert listed(person.get(f"/board/queue?{query}")) == expected
    load(PLAN + flat_plan(130))
    first = person.get("/board/queue")
    second = person.get(html.unescape(re.search('href="([^"]*)">Next page', first.text)[1]))
    assert listed(first) + listed(second) == [task.title for task in jetpack.list(leaves_only=True) if not task.closed]


@on_the_file
def test_the_first_page_stays_small_however_much_there_is(visitor, jetpack, load):
    title = "'" * 1900
    load(plan(900).replace("Build the part", title) + "# Parked\n" + flat_plan(100).replace("Build", title))
    for number in range(80):
        claim = jetpack.next(f"{number}{title[:190]}")
        if number % 2 and claim:
            jetpack.ask(claim, title * 9)
    response = visitor().get("/")
    assert re.search(r"0 of 1,000 done at least .* and 28 more", words(response))
    assert len(response.content) < 300_000


@on_the_file
def test_nothing_is_shown_or_done_without_a_token(url, tasks, jetpack):
    id = tasks.create("secret plan").id
    with Api(url) as stranger:
        replies = [stranger.get(path) for path in [*paths(PAGES, id), "/board/changes", "/?token=jp_wrong"]]
        replies += [stranger.post(path, headers={"Origin": url}) for path in [*paths(ACTIONS, id), "/board/sign-in"]]
    assert {reply.status_code for reply in replies} == {401}
    assert not any("secret plan" in reply.text or "set-cookie" in reply.headers for reply in replies)


@on_the_file
def test_signing_in_leaves_the_token_in_a_guarded_cookie_and_nowhere_else(url, jetpack):
    token = jetpack.data.tokens.create("sam", "read")
    with Api(url) as client:
        reply = client.get("/board/queue", params={"q": "x", "token": token})
        assert (reply.status_code, reply.headers["location"]) == (303, "/board/queue?q=x")
        assert re.search(f"={token}; HttpOnly;.* SameSite=lax", reply.headers["set-cookie"])
        page = client.get("/")
        assert token not in page.text
        policy = page.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        for elsewhere in ("https://example.com/", "//example.com", "/\\example.com", "http://["):
            reply = client.post("/board/sign-in", data={"token": token, "page": elsewhere}, headers={"Origin": url})
            assert reply.headers["location"] == "/"
        client.post("/board/sign-out", headers={"Origin": url})
        assert client.get("/").status_code == 401
    with Api(url, token) as program:
        assert program.get("/").status_code == 200


@on_the_file
def test_a_write_needs_the_boards_own_origin(visitor, tasks, url):
    person = visitor()
    del person.headers["Origin"]
    others = [{}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}]
    for headers in others:
        assert person.post("/board/tasks", data={"title": "forged"}, headers=headers).status_code == 403
    assert person.post("/board/tasks", data={"title": "real"}, headers={"Origin": url}).is_success
    assert [task.title for task in tasks.list()] == ["real"]


@on_the_file
def test_a_reader_is_offered_no_action_and_allowed_none_and_revoking_works_at_once(visitor, jetpack, tasks):
    id = tasks.create("idea", place="inbox").id
    reader, before = visitor("read"), jetpack.data.events.latest()
    for path in ("/", "/board/queue", f"/board/tasks/{id}"):
        assert re.findall('method="post" action="([^"]*)|data-move', reader.get(path).text) == ["/board/sign-out"]
    assert {reader.post(path, data={"title": "x", "text": "- x"}).status_code for path in paths(ACTIONS, id)} == {403}
    assert jetpack.data.events.latest() == before
    jetpack.data.tokens.revoke("visitor-1")
    assert reader.get("/").status_code == 401


@on_the_file
def test_an_organisation_sees_and_hears_only_its_own(visitor, jetpack, tasks, load):
    load("# Hidden plan\n- hidden task\n")
    id = jetpack.next("hidden agent").task.id
    jetpack.data.organisations.add("acme")
    theirs, roaming = visitor(org="acme"), visitor()
    theirs.post("/board/tasks", data={"title": "their task"})
    for path in [*paths(PAGES, id), *(f"/board/{page}?plan=1" for page in ("graph", "timeline", "queue"))]:
        assert "idden " not in re.sub("<[^>]*>", "", theirs.get(path).text)
    assert {theirs.post(path).status_code for path in paths(ACTIONS, id) if id in path} == {404}
    assert theirs.get("/board/organisation?name=default").status_code == 404
    assert listed(roaming.get("/board/organisation?name=acme")) == ["their task"]

    with theirs.stream("GET", "/board/changes?after=0") as stream:
        said = filter(None, stream.iter_lines())
        assert next(said).startswith("retry")
        assert next(said) == "data: changed", "it had missed its own task"
        tasks.create("hidden again")
        assert next(said) == ":"
        jetpack.data.organisations.rename("acme", "apex")
        assert next(said) == "data: changed"
        jetpack.data.organisations.add("acme")
        assert theirs.get("/board/organisation?name=acme").status_code == 404, "that is another one now"
        assert listed(theirs.get("/")) == ["their task"]
        jetpack.data.tokens.revoke("visitor-1")
        assert set(said) <= {":"}, "it ends, after a heartbeat at most"


@on_the_file
@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ("GET /board/tasks/nonsense", 404, "is not an id"),
        ("GET /board/timeline?agents=9999999", 400, "from 1 to 64"),
        ("GET /board/queue?state=odd", 400, "not a known state"),
        ("GET /board/queue?q=%00", 400, "not text"),
        ("GET /board/static/site.py", 404, "no such file"),
        ("POST /board/tasks description=only", 400, "title is empty"),
        ("POST /board/tasks title=%ff", 400, "cannot be read"),
        ("POST /board/tasks title=x&estimated_minutes=soon", 400, "not a duration"),
        ("POST /board/tasks/1.1.1/edit dependencies=1.1.2", 409, "cycle"),
        ("POST /board/tasks/1.1.1/drop reason=x", 409, "is needed by"),
        ("POST /board/tasks/1.1.1.1/retry status=needs_human&answer=late", 409, "has moved on"),
        ("POST /board/plans text=-+a+[after:+nothing]&step=load", 422, "Line 1"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(visitor, jetpack, load, request_, status, cause):
    load(PLAN)
    person, before = visitor(), jetpack.data.events.latest()
    method, path, *body = request_.split()
    reply = person.request(method, path, content="".join(body))
    assert (reply.status_code, cause in reply.text, jetpack.data.events.latest()) == (status, True, before)
    assert " --" not in reply.text, "a page has no flags"


@on_the_file
def test_only_a_log_that_a_run_could_have_written_is_shown(visitor, jetpack, tasks, tmp_path):
    id, person = tasks.create("task").id, visitor("read")
    claim, logs = jetpack.next("ada"), tmp_path / ".jetpack" / "logs"
    logs.mkdir(parents=True)
    for private in (tmp_path / f"{id}-1.log", logs / "bd-0009-1.log"):
        private.write_text("private")
    (logs / f"{id}-2.log").symlink_to(tmp_path / f"{id}-1.log")
    for path in (tmp_path / f"{id}-1.log", logs / "bd-0009-1.log", logs / f"{id}-2.log", logs / f"{id}-3.log"):
        jetpack.start(claim, log=str(path))
        page = words(person.get(f"/board/tasks/{id}"))
        assert ("private" in page, "is not a log" in page) == (False, True)
    path.write_bytes(b"first" + b"." * 100_000 + b"\x1b[31mlast\x1b[0m \xff")
    page = words(person.get(f"/board/tasks/{id}"))
    assert ("first." in page, ".last \ufffd" in page) == (False, True)


@on_the_file
def test_a_cut_list_leads_to_the_rest(visitor, jetpack, tasks, load, clock):
    person = visitor()
    ids = load(flat_plan(110))
    whole = follow(person, person.get("/"), "and 70 more")
    assert len(listed(whole)[1:] + listed(follow(person, whole, "Next page"))[1:]) == 110
    bars = follow(person, person.get("/board/timeline?agents=1"), "110 tasks")
    assert listed(bars)[:2] == list(ids)[-110:-108]
    assert "110 tasks" not in person.get("/board/timeline?agents=1&stretch=4").text
    for number in range(22):
        tasks.create("idea", parent_id=tasks.create(f"plan {number}").id, place="inbox")
    assert "plan 21" in listed(follow(person, person.get("/"), "and 3 more plans"))
    assert follow(person, person.get("/"), "and 10 more").text.count("Queue it") == 22
    assert ">plan 21</option>" in person.get("/board/graph").text
    finished = list(ids)[-30:][::-1]
    for title in finished:
        clock.advance(seconds=1)
        jetpack.complete(jetpack.claim(ids[title], "ada"), "done")
    assert listed(person.get("/board/queue?view=columns&state=completed")) == finished[::-1][:25]


def test_the_search_finds_ids_skills_and_groups_and_closed_tasks_are_paged(visitor, tasks, load, monkeypatch):
    person, ids = visitor(), load(PLAN + "- port [skills: Rust]\n")
    for query, expected in {
        ids["page"]: "page",
        "1.1.1.2": "index",
        "rust": "port",
        "web": "Web",
        "shop": "Shop",
    }.items():
        assert listed(person.get("/board/queue", params={"q": query})) == [expected]
    tasks.drop(ids["Web"])
    assert listed(person.get("/board/queue?view=columns&state=dropped")) == ["port", "page"]
    monkeypatch.setattr("coordinator.server.board.pages.IN_A_LIST", 1)
    assert listed(follow(person, person.get("/board/queue?state=dropped"), "Next page")) == ["page"]


@on_the_file
def test_workers_go_with_their_run_and_skills_alone_need_nobody(visitor, jetpack, load):
    person = visitor()
    load("- a [skills: rust]\n- b [skills: go]\n")
    assert "Needs you Nothing just now" in words(person.get("/"))
    jetpack.record_run("run", "host", 1, [])
    jetpack.complete(jetpack.next("worker-1", skills=["rust"], gated=True), "done")
    assert all(part in words(person.get("/")) for part in ("no task: worker-1", "with 1 agent", "with skills go"))
    jetpack.end_run("run", "drained")
    assert all(part in words(person.get("/")) for part in ("No agent is running", "4 agents, once", "Nothing just now"))


@on_the_file
def test_a_failure_shows_its_end_without_colour_codes(visitor, jetpack, tasks):
    id = tasks.create("task", max_attempts=1).id
    jetpack.fail(
        jetpack.next("ada"), "It exited\n" + "\x1b[32mPASSED one of many tests\x1b[0m\n" * 80 + "KeyError: 'user'"
    )
    person = visitor()
    for path, times in (("/", 1), (f"/board/tasks/{id}", 3)):
        page = words(person.get(path))
        assert '"what-failed">It exited<' in person.get(path).text, "the first line is outside the box that scrolls"
        assert (page.count("KeyError: 'user'") >= times, "[32m" in page, "[0m" in page) == (True, False, False)


@on_the_file
def test_the_chosen_plan_is_kept_from_page_to_page(visitor, jetpack, tasks):
    person, previous = visitor(), []
    tasks.create("only", parent_id=tasks.create("First").id)
    second = tasks.create("Second").id
    for number in range(12):
        previous = [tasks.create(f"step {number}", parent_id=second, dependencies=previous).id]
    assert listed(follow(person, person.get("/"), "and 2 more")) == [f"step {number}" for number in range(12)]
    graph = person.get(f"/board/graph?plan={second}")
    assert all(" selected>Second" in follow(person, graph, page).text for page in ("Timeline", "Queue", "Report"))
    assert " selected>Since 3h" in person.get("/board/report?since=3h").text


@on_the_file
def test_the_timeline_tells_agents_apart_and_shows_seconds_and_people(visitor, jetpack, tasks, load, clock):
    person, ids = visitor(), load("- a\n- b\n- sign [assignee: human]\n")
    claims = [jetpack.next(f"claude-backend-on-the-big-host-{n}", lease=timedelta(hours=1)) for n in (1, 2)]
    clock.advance(seconds=20)
    jetpack.complete(claims[0], "done")
    person.post(f"/board/tasks/{ids['sign']}/complete")
    page = words(person.get("/board/timeline"))
    assert all(part in page for part in ("claude…ost-1", "claude…ost-2", "a (done, 20s)", "sign (done, marked"))


@on_the_file
def test_a_mistyped_token_keeps_the_shared_address(url, jetpack):
    shared, token = "/board/queue?q=a&state=ready", jetpack.data.tokens.create("sam", "read")
    with Api(url, follow_redirects=True) as client:
        client.headers["Origin"] = url
        reply = client.get(shared)
        for typed in ("wrong", token):
            assert "<form" in client.get(reply.url).text, "a reload gives the form again"
            action, page = map(
                html.unescape, re.search('action="(.*?)".*"page" value="(.*?)"', reply.text, re.S).groups()
            )
            reply = client.post(action, data={"token": typed, "page": page})
        assert (reply.url, "can only read" in reply.text) == (url + shared, True)
        assert "no such page" in text_of(client.get("/board/tasks/1/edit"))


def test_a_run_counts_as_its_workers_and_as_none_once_it_is_dead(visitor, jetpack, load, clock):
    person = visitor()
    load(flat_plan(5))
    jetpack.record_run("run", "host", 2, ["The workers rest until noon"])
    for phase in ("check", "check", "work"):
        jetpack.record_attempt(jetpack.next("worker-1", gated=True), phase=phase)
    page = words(person.get("/"))
    assert all(part in page for part in ("left with 2 agents", "rest until noon", "1.1 check")), page
    clock.advance(seconds=30)
    page = words(person.get("/"))
    assert all(part in page for part in ("once they start", "has stopped answering"))


def test_a_change_that_waits_is_not_called_a_question_and_a_decision_is_news(visitor, jetpack, tasks):
    person, ids = visitor(), [tasks.create(title).id for title in ("good", "bad")]
    for id in ids:
        claim = jetpack.claim(id, "ada", gated=True)
        propose_change(jetpack, claim)
        jetpack.await_review(claim, "It has **two** parts")
    for path in ("/", "/board/report", "/board/queue", "/board/graph"):
        assert "question" not in words(person.get(path)).lower(), path
    assert all("<strong>two</strong>" in person.get(path).text for path in ("/", "/board/report", "/board/tasks/1"))
    jetpack.approve(ids[0])
    jetpack.reject(ids[1], "No")
    assert re.search(r"Lately \S+ rejected bad 0s ago \S+ approved good 0s ago ada asked", words(person.get("/")))
    assert "To land good" in words(person.get("/board/queue"))


@on_the_file
def test_the_forecast_gives_no_worker_two_places_while_another_has_none(jetpack, load, clock):
    load(flat_plan(6))
    for names in (["worker-2"], ["worker-1", "worker-1"]):
        claims = [jetpack.next(name) for name in names]
        clock.advance(seconds=10)
        for claim in claims:
            jetpack.complete(claim, "done")
    rows = timeline.rows_of(jetpack.history(None), 2)
    assert [row.name for row in rows if row.bars[-1].state == "forecast"] == ["worker-1", "worker-2"]
