"""Group commit: writes that arrive together share one transaction, and so one disk flush."""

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

# Other processes wait for the store's lock while a batch is under way.
BATCH_SECONDS = 0.02


class _Job(NamedTuple):
    work: Work[Any]
    reply: "asyncio.Future[Any]"


class Batches:
    """One runs at a time, and the next gathers meanwhile. Nobody is answered before the commit."""

    def __init__(self, run: Callable[[Work[list[Outcome]]], Awaitable[list[Outcome]]]) -> None:
        self._run = run
        self._queued: list[_Job] = []
        self._running: asyncio.Task[None] | None = None

    def add(self, work: Work[T]) -> Awaitable[T]:
        self._queued.append(job := _Job(work, asyncio.get_running_loop().create_future()))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._work_through_queue())
        return job.reply

    async def _work_through_queue(self) -> None:
        while jobs := [job for job in self._queued if not job.reply.cancelled()]:
            self._queued.clear()
            try:
                outcomes = await self._run(partial(together, [job.work for job in jobs]))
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


def together(works: list[Work[Any]], jetpack: Service) -> list[Outcome]:
    """Do as many as there is time for. If one fails, nothing is kept, and those that were tried run apart."""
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
            raise  # The commit may have got through, so nothing may be done again.
        except Exception:
            pass
    outcomes: list[Outcome] = []
    for work in works[:tried]:
        try:
            outcomes.append((work(jetpack), None))
        except StoreError as error:  # The rest must not each wait for the store in turn.
            return [*outcomes, (None, error)]
        except Exception as error:
            outcomes.append((None, error))
    return outcomes
