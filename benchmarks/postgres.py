"""Eight processes on one PostgreSQL: claim plus complete against Procrastinate's fetch_job plus finish_job.

The same processes drain both queues in short turns, so that a machine whose speed drifts slows both alike.
"""

import asyncio
import logging
import time

import procrastinate
from procrastinate.jobs import Status

from benchmarks.common import flat_plan, load, report
from coordinator import Coordinator
from tests.support.postgres import Postgres
from tests.support.processes import race, together

PROCESSES, JOBS, TURNS, TURN_SECONDS = 8, 10_000, 10, 0.5

logging.getLogger("procrastinate").setLevel(logging.ERROR)


def their_app(url):
    return procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url, min_size=1, max_size=1))


async def fill_theirs(url):
    async with their_app(url).open_async() as app:
        await app.schema_manager.apply_schema_async()
        await app.configure_task("job").batch_defer_async(*[{}] * JOBS)
        await app.connector.execute_query_async("ANALYZE procrastinate_jobs")


async def take_turns(number, our_url, their_url):
    async with their_app(their_url).open_async() as app:
        jobs, worker = app.job_manager, await app.job_manager.register_worker()

        async def ours():
            jetpack.complete(jetpack.next(f"agent-{number}"), "done")

        async def theirs():
            await jobs.finish_job(await jobs.fetch_job(queues=None, worker_id=worker), Status.SUCCEEDED, False)

        done = {ours: 0, theirs: 0}
        with Coordinator.open(our_url) as jetpack:
            for cycle in [ours, theirs] * TURNS:
                together()
                end, most = time.monotonic() + TURN_SECONDS, JOBS // PROCESSES
                while time.monotonic() < end and done[cycle] < most:
                    await cycle()
                    done[cycle] += 1
        return done[ours], done[theirs]


def worker(*arguments):
    return asyncio.run(take_turns(*arguments))


if __name__ == "__main__":
    with Postgres() as server:
        our_url, their_url = server.new_store(), server.new_store()
        with Coordinator.open(our_url) as jetpack:
            load(jetpack, flat_plan(JOBS))
        asyncio.run(fill_theirs(their_url))
        counts = race(PROCESSES, worker, our_url, their_url)
    ours, theirs = (sum(done) / (TURNS * TURN_SECONDS) for done in zip(*counts, strict=True))
    report("our rate over Procrastinate's", ours / theirs, at_least=1, detail=f"{ours:.0f} and {theirs:.0f} a second")
