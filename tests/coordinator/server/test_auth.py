import asyncio
import re
import signal
import ssl
import subprocess

import pytest

from coordinator import Coordinator
from coordinator.server.http.rest import paths
from coordinator.server.mcp.tools import TOOLS
from tests.support.mcp_clients import call, over_http
from tests.support.server import Api, server_process, serving

on_the_file = pytest.mark.parametrize("new_store", ["file"], indirect=True)
PUBLIC = ["/api/openapi.json", "/.well-known/agent-tasks.json", "/llms.txt", "/healthz"]
NOT_FOUND = (404, "not_found")
# Arguments that are valid for every operation, so that only authorisation can refuse a request.
ARGUMENTS = {
    **dict.fromkeys(("title", "name", "result", "reason", "text"), "made"),
    **{"options": [], "scheduledFor": "1h", "place": "top", "markdown": "- made", "q": "e", "follow": False},
}


def routes(api):
    described = api("GET /api/openapi.json")["paths"]
    return [(method.upper(), path) for path in described for method in described[path] if path not in PUBLIC]


def needed(method, path):
    if method == "GET" and path != "/api/next":
        return "read"
    return "admin" if "/organisations" in path or path.endswith(("approve", "reject", "deliveries")) else "write"


def send(api, method, path, id, **extra):
    arguments = {**ARGUMENTS, "id": id, **extra}
    where = {"params": arguments | {"after": 0}} if method in ("GET", "DELETE") else {"json": arguments}
    return api.request(method, path.replace("{id}", id), **where)


@on_the_file
def test_every_route_and_tool_needs_its_scope(url, api, client, jetpack):
    revoked = client("read", name="gone")
    revoked("GET /api/tasks")
    jetpack.data.tokens.revoke("gone")
    scopes = {scope: client(scope) for scope in ("read", "write", "admin")}
    with Api(url) as nobody, Api(url, "jp_wrong") as stranger:
        assert all(nobody.get(path).is_success for path in PUBLIC)
        for method, path in [*routes(api), ("POST", "/mcp")]:
            for caller in (nobody, stranger, revoked):
                response = send(caller, method, path, "1")
                assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path
    for method, path in routes(api):
        allowed = [scope for scope, caller in scopes.items() if send(caller, method, path, "1").status_code != 403]
        assert allowed == [*scopes][[*scopes].index(needed(method, path)) :], (method, path)

    async def forbidden(token):
        async with over_http(url, token) as mcp:
            replies = {name: await call(mcp, name, id="1", **ARGUMENTS) for name in TOOLS}
        return {name for name, reply in replies.items() if reply.get("error", {}).get("code") == "forbidden"}

    reading = {"list_tasks", "search_tasks", "list_projects", "export_queue", "queue_status", "get_task"}
    reading |= {"get_diff", "get_report"}
    assert asyncio.run(forbidden(scopes["read"].token)) == TOOLS.keys() - reading
    assert asyncio.run(forbidden(scopes["write"].token)) == {"approve_task", "reject_task", "deliver_plan"}


@pytest.mark.parametrize("new_store", ["file", pytest.param("postgres", marks=pytest.mark.long)], indirect=True)
def test_a_bound_token_sees_and_changes_nothing_of_another_organisation(url, api, client, jetpack):
    for name in ("hidden", "mine"):
        api("POST /api/organisations", {"name": name, "context": "secret" if name == "hidden" else ""})
    theirs = client("admin", "hidden")
    theirs("POST /api/projects", {"name": "hidden", "stack": "secret"})
    theirs("POST /api/select-lists", {"name": "hidden", "options": ["secret"]})
    theirs("POST /api/plans", {"markdown": "- secret one\n- secret two", "projectId": "hidden"})
    token = theirs("GET /api/next")["token"]
    mine = client("admin", "mine")
    own = mine.add("own")

    def their_records():
        return [record for record in jetpack.data.export() if "hidden" in (record.get("org"), record.get("name"))]

    before = their_records()
    references = ("parentId", "follows", "before", "plan", "within", "into")
    tries = [("{}", {"token": token}), (own, {"dependsOn": ["{}"]}), *((own, {name: "{}"}) for name in references)]
    tries += [(own, {name: "{name}"}) for name in ("organisationId", "projectId")]
    tries += [(own, {"markdown": "- made [after: {}]"})]
    tries += [("{name}", {}), (own, {"selectValues": {"hidden": "x"}})]

    def filled_in(value, id, name):
        if isinstance(value, list):
            return [filled_in(value[0], id, name)]
        return value.format(id, name=name) if isinstance(value, str) else value

    for method, path in routes(api):
        operation = paths().get(path, {}).get(method)
        for target, extra in tries:
            is_ignored = operation and not extra.keys() <= operation.takes.kinds().keys()
            if target == own and (method == "DELETE" or is_ignored):
                continue
            real, absent = (
                send(
                    mine,
                    method,
                    path,
                    filled_in(target, *of),
                    **{key: filled_in(one, *of) for key, one in extra.items()},
                )
                for of in [("bd-0001.1", "hidden"), ("bd-0901.1", "absent")]
            )
            assert ("secret" in real.text, real.status_code < 500) == (False, True), (method, path, extra)
            if real.is_error and absent.is_error and "{id}" in path:
                assert real.text == absent.text.replace("0901", "0001").replace("absent", "hidden")

    async def through_tools():
        async with over_http(url, mine.token) as mcp:
            tried = ({"id": "1.1", "token": token}, {"id": "hidden"}, {"id": own, "organisationId": "hidden"})
            return [await call(mcp, name, **ARGUMENTS, **arguments) for name in TOOLS for arguments in tried]

    assert "secret" not in str(asyncio.run(through_tools()))
    assert (their_records(), len(before) > 8) == (before, True)
    assert not re.search("hidden|bd-0001", mine.get("/api/events?after=0&follow=false").text)
    assert [one["id"] for one in mine("GET /api/board")["organisations"]] == ["mine"]
    assert "requests" not in mine.get("/metrics").text


def test_an_unbound_token_finds_the_organisation_and_a_bound_one_follows_a_rename(api, client):
    api("POST /api/organisations", {"name": "acme"}, expect=201)
    api("POST /api/projects", {"name": "shop", "organisationId": "acme"})
    id, bound = api.add("theirs", projectId="shop"), client(org="acme")
    assert (api.task(id)["organisationId"], api("GET /api/next")["reason"]) == ("acme", "drained")
    assert api.refused("POST /api/tasks", {"title": "x", "dependsOn": [id]}) == NOT_FOUND
    stale = {method: client("admin", "acme") for method in ("GET", "PATCH", "DELETE")}
    assert all(one.titles() == ["theirs"] for one in [bound, *stale.values()])
    api("PATCH /api/organisations/acme", {"name": "apex"})
    api("POST /api/organisations", {"name": "acme", "context": "secret"})
    assert [one.refused(f"{method} /api/organisations/acme", {}) for method, one in stale.items()] == [NOT_FOUND] * 3
    assert bound("GET /api/next", organisationId="apex")["task"]["organisationId"] == "apex"
    assert api.refused("DELETE /api/organisations/apex") == (409, "refused")
    api("POST /api/organisations", {"name": "empty"})
    doomed = client(org="empty")
    api("DELETE /api/organisations/empty")
    assert doomed.refused("GET /api/tasks") == (401, "unauthorized")


@on_the_file
def test_host_and_origin_are_checked_on_every_route(db, api, url):
    for method, path in [*routes(api), *(("GET", path) for path in [*PUBLIC, "/", "/none"]), ("POST", "/mcp")]:
        assert api.request(method, path, headers={"Host": "elsewhere.test"}).status_code == 421
        assert api.request(method, path, headers={"Origin": "http://elsewhere.test"}).status_code == 403
    with serving(db, allowed_hosts=["Queue.test"]) as other, Api(other) as anyone:
        for headers, status in [
            ({"Host": "queue.test:443", "Origin": "https://queue.test:443"}, 200),
            ({"Origin": "https://queue.test"}, 200),
            ({"Origin": other}, 200),
            ({"Origin": url}, 403),
            ({"Origin": "null"}, 403),
            ({"Host": "localhost"}, 200),
            ({"Host": "localhost.elsewhere.test"}, 421),
            ({"Host": "["}, 421),
        ]:
            assert anyone.get("/healthz", headers=headers).status_code == status, headers


def test_tokens_from_the_command_line_are_stored_as_hashes(cli, tmp_path):
    cli("org", "add", "acme")
    secret = cli("token", "create", "ci", "--scope", "read").out
    assert re.fullmatch(r"jp_[0-9a-f]{48}\n", secret)
    cli("token", "create", "theirs", "--org", "acme")
    assert cli("token", "create", "ci", "--json", code=1).json["error"]["code"] == "exists"
    listed = [(token["name"], token["scope"], token["org"]) for token in cli("token", "list", "--json").json]
    assert listed == [("ci", "read", None), ("theirs", "write", "acme")]
    assert not any(secret.strip().encode() in file.read_bytes() for file in (tmp_path / ".jetpack").iterdir())
    cli("token", "revoke", "ci")
    assert "ci" not in cli("token", "list").out


def test_https_and_a_prompt_exit_with_a_stream_open(cli, tmp_path):
    db = str(tmp_path / "jetpack.db")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    with Coordinator.open(db) as jetpack:
        token = jetpack.data.tokens.create("ci", "read")
    assert "certificate" in cli("serve", "--cert", "key", code=1).err
    with (
        server_process(db, "--cert", "cert", "--key", "key") as (url, process),
        Api(url, token, verify=ssl.create_default_context(cafile="cert")) as api,
    ):
        assert "already in use" in cli("serve", "--port", url.rpartition(":")[2], code=1).err
        with api.stream("GET", "/api/events") as stream:
            process.send_signal(signal.SIGINT)
            assert stream.read().startswith(b"retry:")
        api.close()
        assert (url[:6], process.wait(30)) == ("https:", 0)
