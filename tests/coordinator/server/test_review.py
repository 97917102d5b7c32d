import asyncio

from tests.support.mcp_clients import call, over_stdio


def in_review(jetpack, tasks):
    claim = jetpack.claim(tasks.create("change").id, "worker-1", gated=True)
    return jetpack.await_review(claim, "look").id


def test_an_agents_token_can_note_and_read_but_only_an_admins_can_decide(client, api, jetpack, tasks):
    id, agent = in_review(jetpack, tasks), client("write")
    for route, body in (
        (f"POST /api/tasks/{id}/approve", {}),
        (f"POST /api/tasks/{id}/reject", {"comments": "no"}),
        (f"POST /api/tasks/{id}/notes", {"text": "x", "now": True}),
        ("POST /api/deliveries", {}),
    ):
        assert agent.refused(route, body) == (403, "forbidden")
    for route, body in ((f"POST /api/tasks/{id}/complete", {"result": "x"}), (f"POST /api/tasks/{id}/triage", {})):
        assert agent.refused(route, body)[0] == 409
    agent(f"POST /api/tasks/{id}/notes", {"text": "Use cents"})
    assert [task["id"] for task in client("read")("GET /api/report", since="1h")["needsYou"]] == [id]
    assert api(f"POST /api/tasks/{id}/approve")["task"]["pendingChange"] == "approved"
    assert api(f"POST /api/tasks/{id}/reject", {"comments": "After all, no"})["task"]["pendingChange"] is None
    brief = agent("GET /api/next")["context"]
    assert all(part in brief for part in ("Use cents", "After all, no"))


def test_over_stdio_only_a_server_that_a_person_made_admin_can_approve(project):
    store = str(project.repo / ".jetpack" / "jetpack.db")
    [id] = project.add("gate", assignee="human")

    async def approve(*arguments, **environment):
        async with over_stdio(store, *arguments, **environment) as client:
            return await call(client, "approve_task", id=id)

    assert asyncio.run(approve())["error"]["code"] == "forbidden"
    assert asyncio.run(approve("--admin", JETPACK_TASK_ID="bd-0009"))["error"]["code"] == "forbidden"
    assert asyncio.run(approve("--admin"))["task"]["status"] == "done"


def test_rewording_a_finished_task_says_that_it_stays_finished(api, jetpack, tasks):
    route = f"PATCH /api/tasks/{(id := tasks.create('task').id)}"
    assert "notice" not in api(route, {"title": "open"})
    jetpack.complete(jetpack.claim(id, "ada"), "done")
    assert "jetpack reject" in api(route, {"title": "finished"})["notice"]
    assert "notice" not in api(route, {"title": "finished"})
