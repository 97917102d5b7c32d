import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "plan.md"
on_the_file = pytest.mark.parametrize("new_store", ["file"], indirect=True)


def test_the_specifications_loop_drains_a_plan(api, jetpack):
    uploaded = api.post("/api/plans?dryRun=true", content=EXAMPLE.read_bytes()).json()
    assert (uploaded["changes"]["added"], jetpack.list()) == (16, [])
    assert (uploaded["reading"]["confidence"], uploaded["reading"]["doubts"]) == ("sure", [])
    api("POST /api/plans", {"markdown": EXAMPLE.read_text()})
    assert api("GET /api/forecast", agents=4)["minutes"] == uploaded["forecast"]["minutes"]
    graph = api("GET /api/graph", plan="1")
    assert (graph["criticalPath"], bool(graph["edges"])) == (uploaded["criticalPath"], True)
    assert len(api.titles(status="active")) == 16 < len(api.titles(headings=True))

    done = []
    while task := (reply := api("GET /api/next"))["task"]:
        assert (task["status"], bool(task["body"]), task["title"] in reply["context"]) == ("in_progress", True, True)
        done.append(api(f"POST /api/tasks/{task['id']}/complete", {"result": "ok"})["task"])
    assert (len({task["id"] for task in done}), reply["reason"]) == (16, "drained")
    assert {(task["status"], task["result"]) for task in done} == {("done", "ok")}


def test_a_task_comes_with_the_merged_context(api):
    api("PATCH /api/organisations/default", {"context": "Ship on Fridays"})
    project = api("POST /api/projects", {"name": "web/shop", "stack": "Python", "dontDo": "Force-push"})["project"]
    api.add("Cart", body="Build the cart", projectId=project["id"], unknown="ignored")
    reply = api("GET /api/next")
    assert (reply["task"]["project"], reply["task"]["projectId"]) == (project, "web/shop")
    assert all(text in reply["context"] for text in ("Ship on Fridays", "Python", "Force-push", "Build the cart"))
    renamed = api("PATCH /api/projects/web/shop", {"name": "shop", "stack": None})["project"]
    assert (renamed["id"], renamed["stack"], renamed["dontDo"]) == ("shop", "", "Force-push")
    api.add("Loose")
    (organisation,) = api("GET /api/board")["organisations"]
    columns = [organisation, *organisation["projects"]]
    assert [[task["title"] for task in column["tasks"]] for column in columns] == [["Loose"], ["Cart"]]
    api("DELETE /api/projects", id="shop")
    assert (api("GET /api/projects"), api.titles(projectId="")) == ({"projects": []}, ["Cart", "Loose"])


def test_an_expired_task_returns_at_its_rank_and_both_kinds_of_client_are_fenced(api, client, clock):
    first, _ = api.add("first"), api.add("second")
    stale, bob = api("GET /api/next"), client()
    assert bob.refused(f"POST /api/tasks/{first}/complete", {"result": "x", "agent": "ada"}) == (409, "held")
    assert bob.refused(f"POST /api/tasks/{first}/complete", {"result": "x", "force": True}) == (403, "forbidden")
    clock.advance(minutes=14)
    assert api.task(first)["status"] == "in_progress"
    clock.advance(minutes=1)
    assert bob("GET /api/next", agent="ada")["task"]["id"] == first
    for body in ({"result": "x"}, {"result": "x", "token": stale["token"]}):
        assert api.refused(f"POST /api/tasks/{first}/complete", body) == (409, "lease_lost")
        assert api.refused(f"PATCH /api/tasks/{first}", {**body, "status": "done"}) == (409, "lease_lost")
    for _ in range(2):
        assert bob(f"POST /api/tasks/{first}/complete", {"result": "mine"})["task"]["result"] == "mine"


def test_renew_release_fail_and_ask(api, clock):
    id = api.add("task", requiredSkills=["sql"], lane="night")
    assert api("GET /api/next", lane="night", skills="go,c")["reason"] == "drained"
    token = api("POST /api/next", {"lane": "night", "skills": ["SQL"], "lease": 60})["token"]
    renewed = api(f"POST /api/tasks/{id}/renew", {"token": token, "lease": "2h"})["task"]
    assert renewed["leaseUntil"] == "2030-01-01T02:00:00.000Z"
    assert api(f"POST /api/tasks/{id}/release")["task"]["attempts"] == 0
    assert api(f"POST /api/tasks/{id}/start")["token"] != token
    failed = api(f"POST /api/tasks/{id}/fail", {"reason": "flaky"})["task"]
    assert (failed["status"], failed["state"], failed["attempts"]) == ("active", "pending_retry", 1)
    assert api(f"POST /api/tasks/{id}/needs-human", {"reason": "Which?"})["task"]["status"] == "needs_human"
    assert api("GET /api/next", lane="night")["reason"] == "stuck"
    assert [stuck["id"] for stuck in api("GET /api/status")["stuck"]] == [id]
    api(f"POST /api/tasks/{id}/triage", {"answer": "The blue one"})
    assert "The blue one" in api("GET /api/next", lane="night")["context"]


def test_place_triage_schedule_and_reprioritize(api, clock):
    a, b = api.add("a"), api.add("b")
    api.add("bottom", place="bottom"), api.add("top", place="top"), api.add("c")
    later, idea = api.add("later", scheduledFor="2030-01-01T01:00:00Z"), api.add("idea", place="inbox")
    assert api.titles(status="active") == ["top", "a", "b", "c", "bottom"]
    assert (api.task(later)["status"], api.task(later)["scheduledFor"]) == ("scheduled", "2030-01-01T01:00:00.000Z")
    api(f"POST /api/tasks/{idea}/triage", {"place": "bottom"})
    api(f"POST /api/tasks/{a}/reprioritize", {"after": b})
    api(f"POST /api/tasks/{idea}/reprioritize", {"before": b})
    assert api.titles(status="active") == ["top", "idea", "b", "a", "c", "bottom"]
    api(f"POST /api/tasks/{a}/schedule", {"scheduledFor": "2h"})
    api(f"POST /api/tasks/{b}/reprioritize", {"place": "bottom"})
    clock.advance(hours=1)
    assert api.titles(status="active") == ["later", "top", "idea", "c", "bottom", "b"]
    clock.advance(hours=1)
    assert api("GET /api/next")["task"]["id"] == a


def test_delete_is_soft(api):
    first = api.add("first")
    second = api.add("second", dependsOn=[first])
    assert api.refused(f"DELETE /api/tasks/{first}") == (409, "has_dependents")
    for _ in range(2):
        assert api(f"DELETE /api/tasks/{first}", dependents="release")["task"]["status"] == "trashed"
    assert (api.titles(), api.titles(status="trashed")) == (["second"], ["first"])
    api(f"POST /api/tasks/{first}/restore")
    assert api.task(second)["state"] == "blocked"
    api(f"POST /api/tasks/{first}/complete", {"result": "by hand"})
    assert api(f"DELETE /api/tasks/{first}")["task"]["status"] == "archived"
    assert api(f"POST /api/tasks/{first}/restore")["task"]["result"] == "by hand"
    for action, body in [
        ("start", {}),
        ("triage", {}),
        ("schedule", {"scheduledFor": "1h"}),
        ("reprioritize", {"place": "top"}),
    ]:
        assert api.refused(f"POST /api/tasks/{first}/{action}", body) == (409, "illegal_transition")


def test_subtasks_and_select_lists(api):
    api("POST /api/select-lists", {"name": "size", "options": ["S", "L"]}, expect=201)
    assert api.refused("POST /api/tasks", {"title": "x", "selectValues": {"size": "XL"}}) == (400, "invalid")
    assert api.refused("POST /api/tasks", {"title": "x", "subtasks": ["fine", " "]}) == (400, "invalid")
    api.add("earlier")
    parent = api.add("parent", subtasks=["one", {"title": "two", "body": "2"}], selectValues={"size": "S"}, place="top")
    assert api.titles() == ["one", "two", "earlier", "parent"]
    assert (api.task(parent)["subtasks"], api.task(parent)["selectValues"]) == (
        [f"{parent}.1", f"{parent}.2"],
        {"size": "S"},
    )
    api("PATCH /api/select-lists/size", {"options": ["M"]})
    api(f"PATCH /api/tasks/{parent}.2", {"priority": "high"})
    whole = api.task(parent)
    assert api(f"PATCH /api/tasks/{parent}", whole)["task"] | {"evidence": None} == whole
    assert api.task(f"{parent}.2")["priority"] == "high"
    assert api.refused(f"POST /api/tasks/{parent}/complete", {"result": "x"}) == (409, "not_a_leaf")
    for _ in range(2):
        api(f"POST /api/tasks/{api('GET /api/next')['task']['id']}/complete", {"result": "ok"})
    assert api.task(parent)["status"] == "done"


@on_the_file
def test_fields_that_a_user_would_guess_are_not_lost(api):
    api("POST /api/projects", {"name": "shop"})
    first = api.add("first", place="inbox", subtasks=["one", "two"])
    task = api.task(api.add("second", projectId="shop", dependsOn=[first]))
    assert (task["projectId"], task["dependsOn"], api.titles(status="inbox")) == ("shop", [first], ["one", "two"])
    api(f"POST /api/tasks/{first}/triage")
    assert api.titles(status="inbox") == []
    assert api(f"PATCH /api/tasks/{first}.1", {"status": "needs_human", "reason": "Why?"})["task"]["note"] == "Why?"
    api(f"PATCH /api/tasks/{first}", {"status": "trashed", "dependents": "cascade"})
    assert api.titles() == []
    assert api.post("/api/plans", files={"file": b"- framed\n"}).status_code == 400
    assert api.post("/api/plans", content=b'{"markdown": "- plain"}').json()["tasks"][0]["title"] == "plain"


@on_the_file
def test_a_refusal_names_a_remedy_that_a_client_has(api, client):
    api("POST /api/projects", {"name": "a. B --c"})
    held, person = api.add("held"), api.add("person", assignee="human")
    group, blocked = api.add("group", subtasks=["one"], place="inbox"), api.add("blocked", dependsOn=[held])
    client()(f"POST /api/tasks/{held}/start")
    for route, body, cause in [
        (f"POST /api/tasks/{held}/complete", {}, "bd-0001 is held by token-1, not by ada"),
        (f"POST /api/tasks/{held}/schedule", {"scheduledFor": "1h"}, "bd-0001 is held by token-1"),
        ("POST /api/tasks", {"parentId": held}, "bd-0001 is held by token-1, who alone can add to it"),
        (f"POST /api/tasks/{person}/start", {}, "bd-0002 is for a person"),
        (f"POST /api/tasks/{group}/start", {}, "bd-0003 is not a leaf, and finishes with its last task"),
        (f"POST /api/tasks/{group}.1/complete", {}, "bd-0003.1 is pending, and nobody holds it"),
        (f"POST /api/tasks/{blocked}/complete", {}, "bd-0004 is blocked"),
        (f"DELETE /api/tasks/{held}", {}, "bd-0001 is needed by bd-0004"),
        ("PATCH /api/tasks/99", {}, "there is no item bd-0099"),
        ("POST /api/projects", {"name": "a. B --c"}, "the project 'a. B --c' exists"),
    ]:
        error = api.request(*route.split(), json={"result": "x", "title": "x", **body}).json()["error"]
        assert (error["message"], "hint" in error) == (cause, True)
    assert api("POST /api/plans", {"markdown": "- a", "into": held}, expect=400)["error"]["message"].endswith("`into`")
    message = api("POST /api/next", {"lease": []}, expect=400)["error"]["message"]
    assert message.startswith("lease: Input should be a valid number, or a valid string.")


def test_an_update_is_all_or_nothing_and_can_reach_every_status(api):
    id = api.add("task", body="text")
    assert api.refused(f"PATCH /api/tasks/{id}", {"title": "new", "dependsOn": [id]}) == (409, "cycle")
    assert api.refused(f"PATCH /api/tasks/{id}", {"title": "new", "status": "done"}) == (400, "invalid")
    assert api.task(id)["title"] == "task"
    extras = {"scheduled": {"scheduledFor": "1h"}, "done": {"result": "ok", "force": True}}
    for status in "inbox scheduled active in_progress active needs_human done archived active trashed active".split():  # noqa: SIM905
        task = api(f"PATCH /api/tasks/{id}", {"status": status, **extras.get(status, {})})["task"]
        assert task["status"] == status
        assert api(f"PATCH /api/tasks/{id}", task)["task"] == task
    assert api(f"PATCH /api/tasks/{id}", {"body": None, "title": None})["task"]["body"] == ""


def test_filters_search_and_paging(api, tasks):
    for number in range(7):
        tasks.create(f"Größe {number}", assignee="human" if number % 2 else "llm", description="100%_\\")
    assert api.titles(assignee="human") == ["Größe 1", "Größe 3", "Größe 5"]
    assert api.titles(search="GRÖßE 3 %_\\") == ["Größe 3"]
    for odd in ['"', "'", "*", "[", "(", "a OR b", "NEAR(", "%%", "\\\\", "😀"]:
        assert api("GET /api/search", q=odd) == {"tasks": [], "nextCursor": None}
    page = api("GET /api/search", q="größe", limit=3)
    seen = [task["title"] for task in page["tasks"]]
    tasks.drop(page["tasks"][-1]["id"])
    while page["nextCursor"]:
        page = api("GET /api/tasks", limit=3, cursor=page["nextCursor"])
        seen += [task["title"] for task in page["tasks"]]
    assert seen == [f"Größe {number}" for number in range(7)]


def test_bad_input_is_refused_in_our_words(api):
    id = api.add("task")
    bodies = [
        b"{",
        b"[]",
        b"null",
        b"\xff",
        b"[" * 9999,
        b'{"title": 5}',
        b'{"title": "\\u0000"}',
        b'{"title": "\\ud800"}',
    ]
    fields = {"estimatedMinutes": 10**30, "scheduledFor": "0001-01-01T00:00+23:00", "place": "x", "files": [None]}
    for body in [*bodies, *(json.dumps({"title": "x", name: value}) for name, value in fields.items())]:
        response = api.post("/api/tasks", content=body)
        assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid"), body
    for route, refusal in {
        "GET /api/tasks/99": (404, "not_found"),
        "GET /api/tasks/%00": (404, "not_found"),
        "GET /api/projects/%00": (400, "invalid"),
        "GET /api/nothing": (404, "not_found"),
        "PUT /api/tasks": (405, "wrong_method"),
        "GET /mcp": (405, "wrong_method"),
        "GET /api/search?q=%00": (400, "invalid"),
        "GET /api/search": (400, "invalid"),
        "GET /api/tasks?cursor=9": (400, "invalid"),
        "GET /api/tasks?status=open": (400, "invalid"),
        "GET /api/tasks?organisationId=none": (404, "not_found"),
        "GET /api/next?lease=nan": (400, "invalid"),
        "GET /api/next?wait=2h": (400, "invalid"),
        "GET /api/events?after=x": (400, "invalid"),
        "GET /api/events?organisationId=none": (404, "not_found"),
        "GET /metrics?organisationId=none": (404, "not_found"),
        f"POST /api/tasks/{id}/complete": (400, "invalid"),
        f"POST /api/tasks/{id}/release": (409, "illegal_transition"),
        "POST /api/plans": (400, "invalid_plan"),
    }.items():
        assert api.refused(route) == refusal, route
    problems = api.post("/api/plans", content="- a\n- b [after: c]").json()["error"]["problems"]
    assert ([problem["line"] for problem in problems], api.titles(status="active")) == ([2], ["task"])
    assert api.post("/api/tasks", content='\ufeff{"title": "marked"}').status_code == 201


@on_the_file
def test_bodies_are_limited_whether_or_not_they_give_their_length(api):
    padded = b'{"title": "x"}'.ljust(2 * 2**20)
    assert api.post("/api/tasks", content=padded).status_code == 201
    for path in ("/api/tasks", "/mcp"):
        for content in (padded + b" ", iter([padded, b" "])):
            response = api.post(path, content=content)
            assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")
    assert api.post("/api/plans?agents=0", content=padded + b" ").status_code == 400
    assert api.patch("/api/projects/plans", content=padded + b" ").status_code == 413
    assert api.post("/api/plans", content=b" " * (50 * 2**20 + 1)).status_code == 413


@on_the_file
def test_next_is_never_cached_and_head_claims_nothing(api):
    id = api.add("task")
    assert (api.head("/api/next").status_code, api.head("/api/tasks").status_code) == (405, 200)
    assert api.task(id)["status"] == "active"
    assert api.get("/api/next").headers["cache-control"] == "no-store"


def test_waiting_clients_each_get_one_task_and_hold_nobody_up(api, jetpack, tasks):
    gate = tasks.create("gate")
    waited_for = {tasks.create("task", dependencies=[gate.id]).id for _ in range(6)}
    claim = jetpack.next("other")
    assert api("GET /api/next", wait=0.05)["reason"] == "waiting"
    with ThreadPoolExecutor(6) as pool:
        waits = [pool.submit(api, "GET /api/next", wait="1m") for _ in waited_for]
        assert (len(api.titles()), any(wait.done() for wait in waits)) == (7, False)
        jetpack.complete(claim, "open")
        assert {wait.result()["task"]["id"] for wait in waits} == waited_for
    assert api("GET /api/next", wait="1m", lane="empty")["reason"] == "drained"


def events(lines):
    return (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def test_the_event_stream_is_live_and_resumes(api, tasks):
    tasks.create("before")
    with api.stream("GET", "/api/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        live = tasks.create("live")
        seen = next(events(stream.iter_lines()))
    assert (seen["itemId"], seen["actor"]) == (live.id, "person")
    missed = [tasks.create("missed").id for _ in range(3)]
    resumed = api.get("/api/events?follow=false&after=0", headers={"Last-Event-ID": str(seen["id"])})
    assert [event["itemId"] for event in events(resumed.iter_lines())] == missed


@on_the_file
def test_metrics_and_discovery(api):
    api.add("task")
    lines = api.get("/metrics").text.splitlines()
    assert {'jetpack_tasks{status="active"} 1', 'jetpack_requests_total{operation="create_task",code="201"} 1'} < {
        *lines
    }
    discovery = api("GET /.well-known/agent-tasks.json")["x-discovery"]
    assert api(f"GET {discovery['openapi_uri']}")["openapi"].startswith("3.1")
    assert "GET /api/next" in api.get(discovery["llms_txt_uri"]).text


@on_the_file
@pytest.mark.parametrize("name", ["dry-run", "dryrun", "DryRun", "DRY_RUN"])
def test_a_misspelt_dry_run_is_refused_and_loads_nothing(api, jetpack, name):
    by_query = api.post(f"/api/plans?{name}=true", content=EXAMPLE.read_bytes())
    by_body = api.post("/api/plans", json={"markdown": EXAMPLE.read_text(), name: True})
    for answer in (by_query, by_body):
        assert (answer.status_code, "Call it dryRun" in answer.json()["error"]["message"]) == (400, True)
    assert jetpack.list() == []
