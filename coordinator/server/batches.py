"""Write batches (group commit): concurrent writes share one transaction, and so one disk flush."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from coordinator.service.operations import Service
from datalayer import StoreError

T = TypeVar("T")
Work = Callable[[Service], T]
Outcome = tuple[Any, Exception | None]

# The time limit of a batch. It holds the store's write lock, which other processes wait for.
BATCH_SECONDS = 0.02


class _Job(NamedTuple):
    work: Work[Any]
    reply: "asyncio.Future[Any]"


class Batches:
    """Runs one batch at a time while the next one queues up. No result is returned before its commit."""

    def __init__(self, run: Callable[[Work[list[Outcome]]], Awaitable[list[Outcome]]]) -> None:
        self._run = run
        self._queued: list[_Job] = []
        self._running: asyncio.Task[None] | None = None

    def add(self, work: Work[T]) -> Awaitable[T]:
        job = _Job(work, asyncio.get_running_loop().create_future())
        self._queued.append(job)
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._drain())
        return job.reply

    async def _drain(self) -> None:
        while jobs := [job for job in self._queued if not job.reply.cancelled()]:
            self._queued.clear()
            try:
                outcomes = await self._run(partial(run_batch, [job.work for job in jobs]))
            except Exception as error:
                outcomes = [(None, error)] * len(jobs)
            self._queued[:0] = jobs[len(outcomes) :]
            for job, (result, failure) in zip(jobs, outcomes, strict=False):
                if job.reply.cancelled():
                    continue
                if failure:
                    job.reply.set_exception(failure)
                else:
                    job.reply.set_result(result)


def run_batch(works: list[Work[Any]], jetpack: Service) -> list[Outcome]:
    """Run as many jobs as fit in `BATCH_SECONDS` in one transaction, and return their outcomes.

    If a job raises, the transaction is rolled back and each job tried so far is run again on its own. Jobs without an
    outcome are left for the next batch.
    """
    tried = 1

    def batch() -> list[Outcome]:
        nonlocal tried
        deadline = time.monotonic() + BATCH_SECONDS
        outcomes: list[Outcome] = []
        while len(outcomes) < len(works) and time.monotonic() < deadline:
            tried = len(outcomes) + 1
            outcomes.append((works[len(outcomes)](jetpack), None))
        return outcomes

    if len(works) > 1:
        try:
            return jetpack.atomically(batch)
        except StoreError:
            raise  # The commit may have succeeded, so running the jobs again could apply them twice.
        except Exception:
            pass
    outcomes: list[Outcome] = []
    for work in works[:tried]:
        try:
            outcomes.append((work(jetpack), None))
        except StoreError as error:  # Stop here, or each remaining job would wait for the store in turn.
            return [*outcomes, (None, error)]
        except Exception as error:
            outcomes.append((None, error))
    return outcomes
