import asyncio
import io
import json
import subprocess
from pathlib import Path

import pytest
from mcp.shared.exceptions import MCPError

from coordinator import Coordinator
from tests.support.mcp_clients import call, drain, over_http, over_stdio
from tests.support.server import JETPACK, Api, server_process

EXAMPLE = Path(__file__).parents[3] / "examples" / "plan.md"
on_the_file = pytest.mark.parametrize("new_store", ["file"], indirect=True)
SPECIFIED = """get_next_task complete_task create_task update_task list_tasks search_tasks reprioritize_task
    schedule_task triage_task flag_needs_human add_project list_projects update_project export_queue"""


@on_the_file
def test_the_client_drains_a_plan_over_http(url, api):
    async def work():
        async with over_http(url, api.token) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} > set(SPECIFIED.split())
            assert (await call(client, "load_plan", path=str(EXAMPLE)))["error"]["code"] == "invalid"
            await call(client, "load_plan", markdown=EXAMPLE.read_text())
            return await drain(client)

    assert len(set(asyncio.run(work()))) == 16


def test_the_client_drains_a_plan_over_stdio(tmp_path):
    db = tmp_path / "store" / "jetpack.db"

    async def work():
        async with over_stdio(str(db)) as client:
            assert ((await call(client, "list_tasks"))["tasks"], db.exists()) == ([], False)
            assert (await call(client, "load_plan", path=str(EXAMPLE)))["changes"]["added"] == 16
            assert (await call(client, "load_plan", path=str(EXAMPLE)))["changes"]["unchanged"] == 16
            return await drain(client)

    assert len(set(asyncio.run(work()))) == 16


def test_a_stdio_server_writes_only_messages_and_ends_with_its_input(cli):
    cli("add", "held"), cli("next")
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    calls = [("initialize", hello), ("tools/call", {"name": "get_next_task", "arguments": {"wait": 600}}), ("ping", {})]
    with subprocess.Popen([*JETPACK, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for id, (method, params) in enumerate(calls):
            message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            print(json.dumps(message), file=process.stdin, flush=True)
        assert [json.loads(process.stdout.readline())["id"] for _ in range(2)] == [0, 2]
        rest = process.communicate(timeout=30)[0]
    assert ({json.loads(line)["id"] for line in rest.splitlines()} <= {1}, process.returncode) == (True, 0)


def test_a_stdio_server_is_fenced_by_the_tokens_that_it_remembers(tmp_path):
    db = str(tmp_path / "jetpack.db")

    async def work(jetpack):
        gated = jetpack.next("runner", gated=True)
        async with over_stdio(
            db, "--agent", "same", JETPACK_TASK_ID=gated.task.id, JETPACK_TOKEN=gated.token
        ) as client:
            reported = (await call(client, "complete_task", id="1", result="mine"))["task"]
            assert (reported["status"], reported["result"]) == ("in_progress", "mine")
            id = (await call(client, "get_next_task"))["task"]["id"]
            jetpack.data.tasks.update(id, status="ready")
            jetpack.next("same")
            error = (await call(client, "complete_task", id=id, result="stale"))["error"]
            assert (error["code"], "take the next" in error["hint"]) == ("lease_lost", True)

    with Coordinator.open(db) as jetpack:
        jetpack.data.tasks.create("gated"), jetpack.data.tasks.create("plain")
        asyncio.run(work(jetpack))


@on_the_file
def test_every_tool(url, api):
    async def work():
        async with over_http(url, api.token) as client:

            async def status(tool, **arguments):
                return (await call(client, tool, **arguments))["task"]["status"]

            await call(client, "add_project", name="shop")
            await call(client, "update_project", id="shop", stack="Go")
            assert (await call(client, "list_projects"))["projects"][0]["stack"] == "Go"
            assert await status("create_task", title="Cart", place="inbox", projectId="shop") == "inbox"
            assert await status("schedule_task", id="1", scheduledFor="1h") == "scheduled"
            assert await status("triage_task", id="1") == "active"
            assert await status("update_task", id="1", body="With coupons") == "active"
            assert await status("reprioritize_task", id="1", place="top") == "active"
            assert "Go" in (await call(client, "get_next_task", skills=None, lane=None, wait=None))["context"]
            assert await status("renew_lease", id="1") == "in_progress"
            assert await status("fail_task", id="1", reason="no") == "active"
            assert await status("flag_needs_human", id="1", reason="Why?") == "needs_human"
            assert await status("get_task", id="1") == "needs_human"
            assert (await call(client, "queue_status"))["counts"]["needs_human"] == 1
            assert len((await call(client, "search_tasks", q="coupons"))["tasks"]) == 1
            assert (await call(client, "export_queue"))["tasks"][0]["body"] == "With coupons"
            assert "title: Field required" in (await call(client, "create_task"))["error"]["message"]

    asyncio.run(work())


@on_the_file
def test_default_replies_stay_under_8_kb_at_10_000_tasks_and_paging_loses_nothing(url, api, jetpack):
    title = 'Ünï "quoted" 😀 ' * 8
    plan = "".join(f"- {title}{number} [assignee: {'human' if number % 2 else 'any'}]\n" for number in range(10_000))
    jetpack.load(io.BytesIO(plan.encode()))
    for number in range(60):
        jetpack.data.projects.add(f"project {number}", instructions="long " * 500)
        jetpack.next("agent")
    small = "".join(f"- {title}{number}\n" for number in range(300))
    calls = {
        **{tool: {} for tool in ("list_tasks", "export_queue", "queue_status", "list_projects", "get_next_task")},
        "search_tasks": {"q": "quoted"},
        "load_plan": {"markdown": small, "dryRun": True},
        "create_task": {"title": "x", "body": "long " * 5000},
        "update_task": {"id": "1.5", "body": "long " * 400},
    }

    async def work():
        async with over_http(url, api.token) as client:
            for tool, arguments in [*calls.items(), ("get_task", {"id": "1"}), ("get_task", {"id": "1.5"})]:
                result = await client.call_tool(tool, arguments)
                assert not result.is_error
                assert len(json.dumps(result.model_dump(mode="json", exclude_none=True))) < 8192, tool
            assert len((await call(client, "list_projects", full=True))["projects"]) == 60
            first = await call(client, "export_queue")
            both = first["tasks"] + (await call(client, "export_queue", cursor=first["nextCursor"]))["tasks"]
            assert [task["title"] for task in both] == api.titles(limit=len(both))

    asyncio.run(work())


@pytest.mark.parametrize("new_store", ["file", "postgres"], indirect=True)
def test_command_line_rest_and_mcp_workers_never_share_a_task(db):
    with Coordinator.open(db) as jetpack:
        ids = [task.id for task in jetpack.load(io.BytesIO(b"- task\n" * 150)).tasks]
        token = jetpack.data.tokens.create("shared", "write")

    def by_command(*arguments):
        return json.loads(subprocess.run([*JETPACK, *arguments, "--db", db, "--json"], capture_output=True).stdout)

    def command_line(claim):
        done = []
        while claim["task"]:
            done.append(claim["task"]["id"])
            claim = by_command("done", done[-1], "-r", "by command", "--token", claim["token"], "--next")
        return done

    def rest(url):
        done = []
        with Api(url, token) as api:
            while task := (reply := api("GET /api/next"))["task"]:
                api(f"POST /api/tasks/{task['id']}/complete", {"result": "by REST", "token": reply["token"]})
                done.append(task["id"])
        return done

    async def race(url):
        async with over_stdio(db) as local, over_http(url, token) as remote:
            threads = [(command_line, by_command("next")), (rest, url), (rest, url)]
            return await asyncio.gather(drain(local), drain(remote), *(asyncio.to_thread(*each) for each in threads))

    with server_process(db) as (url, _):
        shares = asyncio.run(race(url))
    assert (sorted(id for share in shares for id in share), all(shares)) == (sorted(ids), True)


@pytest.mark.parametrize("new_store", ["file"], indirect=True)
def test_an_unknown_tool_is_an_error_of_the_protocol(url, api):
    async def work():
        async with over_http(url, api.token) as client:
            with pytest.raises(MCPError, match="get_next_task") as raised:
                await client.call_tool("nonsense", {})
            assert raised.value.code == -32602

    asyncio.run(work())
