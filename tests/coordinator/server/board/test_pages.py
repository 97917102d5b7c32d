"""The pages and the actions over plain HTTP, as a browser without scripts uses them."""

import html
import re

import pytest

from benchmarks.common import flat_plan, plan
from coordinator.server.board.actions import ACTIONS
from coordinator.server.board.pages import PAGES
from tests.support.server import Api

PLAN = "# Shop\n## Store [id: store]\n- schema\n- index [assignee: human]\n## Web [after: store]\n- page [lane: ui]\n"
on_the_file = pytest.mark.parametrize("new_store", ["file"], indirect=True)


def words(response):
    assert response.is_success, response.text
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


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
    assert 'waits for bd-0001.1.1 "Store"' in words(person.get(f"/board/tasks/{ids['page']}"))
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
