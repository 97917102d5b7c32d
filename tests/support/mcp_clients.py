"""The official MCP client, over each transport."""

import json
import os
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.server import JETPACK


def over_stdio(db, *arguments, **environment):
    command, *start = JETPACK
    kept = {name: value for name, value in os.environ.items() if name == "JETPACK_DB_TOKEN"}
    arguments = [*start, "mcp", "--db", db, *arguments]
    return Client(StdioServerParameters(command=command, args=arguments, env=kept | environment))


@asynccontextmanager
async def over_http(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
    ):
        yield client


async def call(client, tool, /, **arguments):
    """The structured reply, which the text must repeat."""
    result = await client.call_tool(tool, arguments)
    assert json.loads(result.content[0].text) == result.structured_content
    assert result.is_error == ("error" in result.structured_content)
    return result.structured_content


async def drain(client):
    done = []
    while (reply := await call(client, "get_next_task", wait=30))["task"]:
        task = (await call(client, "complete_task", id=reply["task"]["id"], result="by MCP"))["task"]
        done.append(task["id"])
    assert reply["reason"] == "drained"
    return done
