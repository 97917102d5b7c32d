import asyncio
import json
from pathlib import Path

import pytest

from tests.support.mcp_clients import call, over_http, over_stdio

SOURCE = "".join(f"- [ ] Secret number {number}\n" for number in range(300))
ANSWER = "---\nsource: tasks.md\n---\n- [ ] All [from: 1-300]\n"


def test_over_stdio_the_tools_take_paths_and_keep_their_replies_small(tmp_path):
    (source := tmp_path / "tasks.md").write_text(SOURCE)
    (answer := tmp_path / "answer.md").write_text(ANSWER)

    async def work():
        async with over_stdio(str(tmp_path / "jetpack.db")) as client:
            cut = await call(client, "get_plan_request", source=str(source))
            whole = await call(client, "get_plan_request", source=str(source), full=True)
            assert ("full=true" in cut["shortened"], "Secret number 299" in whole["request"]) == (True, True)
            assert (await call(client, "check_plan", source=str(source), path=str(answer)))["ok"]
            faulty = await call(client, "check_plan", source=str(source), markdown=ANSWER.replace("300", "2"))
            assert (faulty["ok"], max(len(json.dumps(it)) for it in (cut, faulty)) < 4000) == (False, True)

    asyncio.run(work())


@pytest.mark.parametrize("new_store", ["file"], indirect=True)
def test_over_http_no_file_of_the_servers_is_read(url, api):
    (source := Path("tasks.md").resolve()).write_text(SOURCE)
    answer = ANSWER.replace("tasks.md", str(source))

    async def work():
        async with over_http(url, api.token) as client:
            assert "sourceText" in (await call(client, "get_plan_request", source=str(source)))["error"]["message"]
            await call(client, "load_plan", markdown=answer)
            assert "Secret" not in (await call(client, "get_next_task"))["context"]

    asyncio.run(work())
    given = {"source": "tasks.md", "sourceText": "- [ ] Only this\n"}
    assert "   1| - [ ] Only this" in api("POST /api/plans/request", given)["request"]
    [fault] = api("POST /api/plans/check", given | {"markdown": ANSWER})["faults"]
    assert "lines 1-1" in fault["message"]


@pytest.mark.parametrize("new_store", ["file"], indirect=True)
def test_posted_text_is_an_edit_unless_it_is_said_to_be_new(api):
    text = "# Shelf\n- Lend\n- Remind\n"
    posts = [{"markdown": text, "name": "Mine"}, {"markdown": text + "- Fine\n"}, {"markdown": text, "new": True}]
    assert [api("POST /api/plans", it)["plan"]["id"] for it in posts] == ["bd-0001", "bd-0001", "bd-0002"]
