"""The store pool: concurrent calls, disconnected clients and an unreachable store."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from mcp.types import CallToolRequestParams

from coordinator.server import batches
from coordinator.server.auth import Caller
from coordinator.server.http import monitoring
from coordinator.server.mcp.tools import Toolbox
from coordinator.server.operations import OPERATIONS
from coordinator.server.store_pool import CONNECTIONS, StorePool
from coordinator.service.operations import Service
from datalayer import NotFound, StoreError
from datalayer.errors import Interrupted
from tests.support.server import serving

on_the_file = pytest.mark.parametrize("new_store", ["file"], indirect=True)
ADA = Caller("ada", "write", "default")


@pytest.fixture
def pool(db, clock):
    with StorePool(lambda: Service.open(db, clock=clock)) as opened:
        yield opened


def test_one_refusal_neither_spoils_nor_repeats_the_rest_of_its_batch(pool, tasks, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_SECONDS", 60)

    def add(number):
        needs = ["99"] if number in (2, 3) else []
        return pool.write_batched(ADA, lambda jetpack: jetpack.data.tasks.create(str(number), dependencies=needs).title)

    async def work():
        return await asyncio.gather(*map(add, range(7)), return_exceptions=True)

    outcomes = [each if isinstance(each, str) else type(each) for each in asyncio.run(work())]
    assert outcomes == ["0", "1", NotFound, NotFound, "4", "5", "6"]
    assert [task.title for task in tasks.list()] == [*"01456"]


@on_the_file
def test_a_claim_whose_client_has_gone_is_handed_back(pool, jetpack, tasks):
    task = tasks.create("task")

    async def disconnected():
        return True

    async def work():
        await OPERATIONS["get_next_task"].perform(pool, ADA, {}, disconnected)
        tools, held_up = Toolbox(pool, ADA), threading.Event()
        ahead = pool.write_batched(ADA, lambda jetpack: held_up.wait(30))
        call = asyncio.create_task(tools._call(None, CallToolRequestParams(name="get_next_task")))
        await asyncio.sleep(0)
        call.cancel()
        await asyncio.wait([call])
        held_up.set()
        await asyncio.gather(ahead, *tools._in_flight)

    asyncio.run(work())
    assert [event.kind for event in jetpack.data.events.list(task.id)][-4:] == ["claimed", "released"] * 2
    assert (tasks.get(task.id).status, tasks.get(task.id).attempts) == ("ready", 0)


@on_the_file
def test_work_that_queued_during_an_outage_does_not_wait_it_out_again(pool):
    tried, all_asked = [], threading.Event()

    def away(jetpack):
        tried.append(all_asked.wait(30))
        raise Interrupted("it is away")

    async def work():
        reads = asyncio.gather(*(pool.read(ADA, away) for _ in range(20)), return_exceptions=True)
        asyncio.get_running_loop().call_soon(all_asked.set)
        assert all(isinstance(outcome, StoreError) for outcome in await reads)
        assert await pool.read(ADA, lambda jetpack: jetpack.list()) == []

    asyncio.run(work())
    assert len(tried) <= CONNECTIONS


@on_the_file
def test_streams_hold_up_no_request_and_slow_requests_are_not_ill_health(pool):
    async def beside(slow, quick):
        finish = threading.Event()
        busy = asyncio.gather(*(slow(ADA, lambda jetpack: finish.wait(30)) for _ in range(2 * CONNECTIONS)))
        await asyncio.wait_for(asyncio.create_task(quick), 20)
        finish.set()
        await busy

    asyncio.run(beside(pool.read_background, pool.read(ADA, lambda jetpack: None)))
    asyncio.run(beside(pool.read, pool.check_store()))


@on_the_file
def test_a_stream_has_a_heartbeat_while_only_others_are_busy(api, client, tasks, monkeypatch):
    monkeypatch.setattr(monitoring, "HEARTBEAT_SECONDS", 0.3)
    api("POST /api/organisations", {"name": "quiet"})
    heard = threading.Event()

    def keep_busy():
        return any(tasks.create("noise") and heard.wait(0.02) for _ in range(500))

    with client(org="quiet").stream("GET", "/api/events") as stream, ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        line = next(line for line in stream.iter_lines() if line.startswith((":", "data")))
        heard.set()
        assert (line, busy.result()) == (": still here", True)


@on_the_file
def test_a_body_that_breaks_off_leaves_no_traceback(db, jetpack, capfd):
    token = jetpack.data.tokens.create("ada", "write")
    with serving(db) as url:
        for path in ("/mcp", "/api/tasks"):
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as link:
                head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
                link.sendall(f"{head}Expect: 100-continue\r\nContent-Length: 9\r\n\r\n".encode())
                assert b" 100 " in link.recv(100)
    assert capfd.readouterr().err == ""


@on_the_file
def test_closing_does_not_wait_for_a_store_that_is_away(pool):
    tried = threading.Event()

    def away(tx):
        tried.set()
        raise Interrupted("it is away")

    async def work():
        reading = asyncio.create_task(pool.read(ADA, lambda jetpack: jetpack._store.read(away)))
        await asyncio.to_thread(tried.wait, 30)
        pool.begin_shutdown()
        with pytest.raises(StoreError):
            await asyncio.wait_for(reading, 20)

    asyncio.run(work())
