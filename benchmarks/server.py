"""200 clients drain 20,000 tasks over REST, beside an empty FastAPI route. Then 200 clients wait."""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from statistics import median

from benchmarks.common import JETPACK, environment, flat_plan, load, report
from coordinator import Coordinator

CLIENTS = 200
TASKS = 20_000
EMPTY_SERVER = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()

@app.get("/")
async def empty():
    return {}

uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", access_log=False, timeout_keep_alive=75)
"""


class Client:
    """A bare HTTP/1.1 client, so that the server is what is measured."""

    def __init__(self, port, token=""):
        self.port, self.token = port, token

    async def __aenter__(self):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self.writer.close()

    async def __call__(self, route, body=None):
        content = json.dumps(body) if body else ""
        headers = f"Host: localhost\r\nAuthorization: Bearer {self.token}\r\nContent-Length: {len(content)}"
        self.writer.write(f"{route} HTTP/1.1\r\n{headers}\r\n\r\n{content}".encode())
        head = await self.reader.readuntil(b"\r\n\r\n")
        reply = await self.reader.readexactly(int(head.split(b"content-length: ")[1].split(b"\r")[0]))
        assert head.startswith(b"HTTP/1.1 200"), reply
        return json.loads(reply)


@contextmanager
def server(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, str(port)], env=environment(), stdout=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                with socket.socket() as attempt:
                    if attempt.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


async def rate(port, token, work):
    """Requests a second. `work` returns how many it made."""

    async def one():
        async with Client(port, token) as client:
            return await work(client)

    started = time.perf_counter()
    return sum(await asyncio.gather(*(one() for _ in range(CLIENTS)))) / (time.perf_counter() - started)


async def ask_for_nothing(client):
    return len([await client("GET /") for _ in range(TASKS // CLIENTS)])


def draining(claimed):
    async def work(client):
        requests = 1
        while task := (reply := await client("GET /api/next"))["task"]:
            claimed.append(task["id"])
            await client(f"POST /api/tasks/{task['id']}/complete", {"result": "done", "token": reply["token"]})
            requests += 2
        return requests

    return work


async def latency(port, token, task_id):
    """The median seconds of a read and a write."""
    times = []
    async with Client(port, token) as client:
        for _ in range(500):
            started = time.perf_counter()
            await client(f"GET /api/tasks/{task_id}")
            await client(f"POST /api/tasks/{task_id}/renew")
            times.append(time.perf_counter() - started)
    return median(times)


async def while_waiting(port, token):
    async with Client(port, token) as client:
        gate = (await client("GET /api/next"))["task"]["id"]
        alone = await latency(port, token, gate)

        async def wait(waiter):
            return bool((await waiter("GET /api/next?wait=300"))["task"])

        waiting = asyncio.ensure_future(rate(port, token, wait))
        await asyncio.sleep(2)
        crowded = await latency(port, token, gate)
        assert not waiting.done()
        await client(f"POST /api/tasks/{gate}/complete", {"result": "done"})
        await waiting
        assert (await client("GET /api/status"))["counts"]["in_progress"] == CLIENTS
    return alone, crowded


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Coordinator.open(db := f"{folder}/jetpack.db") as jetpack,
        server(sys.executable, "-c", EMPTY_SERVER) as empty_port,
        server(JETPACK, "serve", "--db", db, "--port") as port,
    ):
        token, claimed = jetpack.data.tokens.create("bench", "write"), []
        load(jetpack, flat_plan(TASKS))
        before = asyncio.run(rate(empty_port, token, ask_for_nothing))
        ours = asyncio.run(rate(port, token, draining(claimed)))
        empty = (before + asyncio.run(rate(empty_port, token, ask_for_nothing))) / 2
        assert len(claimed) == len(set(claimed)) == TASKS
        assert jetpack.data.doctor() == []
        report("REST drain over an empty route", ours / empty, at_least=0.43, detail=f"{ours:.0f} and {empty:.0f}/s")

        load(jetpack, "- Gate [id: gate]\n" + flat_plan(1000, "[after: gate]"))
        alone, crowded = asyncio.run(while_waiting(port, token))
        detail = f"{crowded * 1000:.2f} and {alone * 1000:.2f} ms"
        report(f"a read and a write, {CLIENTS} waiting over none", crowded / alone, at_most=2, detail=detail)


if __name__ == "__main__":
    main()
