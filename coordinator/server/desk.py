"""The store as a server sees it: many callers on a few connections, none of which blocks the event loop."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from coordinator import Coordinator
from coordinator.server.access import Caller, Unauthorised
from datalayer import StoreError
from datalayer.tokens import Scope, new_secret

T = TypeVar("T")
Work = Callable[[Coordinator], T]

CONNECTIONS = 4
# Other processes wait for the store's lock while a batch is under way.
BATCH_SECONDS = 0.02
WATCH_SECONDS = 0.25


class _Job(NamedTuple):
    work: Work[Any]
    reply: "asyncio.Future[Any]"


class Desk:
    """`org` is the organisation of a caller that is bound to none and names none."""

    def __init__(self, open_store: Callable[[], Coordinator], org: str = "default") -> None:
        self.org = org
        self.closing = False
        self._open_store = open_store
        self._opened: list[Coordinator] = []
        self._own = threading.local()
        self._pool = ThreadPoolExecutor(CONNECTIONS, "jetpack")
        self._batcher = ThreadPoolExecutor(1, "jetpack-batch")
        self._watcher = ThreadPoolExecutor(1, "jetpack-watch")
        self._admitted: dict[str, Caller] = {}
        self._known: dict[str, Caller] = {}
        self._queued: deque[_Job] = deque()
        self._batching: asyncio.Task[None] | None = None
        self._watching: asyncio.Future[None] | None = None
        self._latest = 0

    def __enter__(self) -> Self:
        self._pool.submit(self._connection).result()  # A wrong address is reported before anything is served.
        return self

    def __exit__(self, *_: object) -> None:
        self.closing = True
        for threads in (self._pool, self._batcher, self._watcher):
            threads.shutdown(cancel_futures=True)
        for jetpack in self._opened:
            jetpack.close()

    def admit(self, caller: Caller) -> str:
        """A secret that lives only as long as this process."""
        self._admitted[secret := new_secret()] = caller
        return secret

    async def identify(self, secret: str, *, from_memory: bool = False) -> Caller:
        """Memory will do if `read` or `write` is sure to follow, since they look again."""
        if caller := self._admitted.get(secret) or (self._known.get(secret) if from_memory else None):
            return caller
        return await self._run(self._pool, lambda jetpack: self._look_up(jetpack, secret))

    async def read(self, caller: Caller, work: Work[T]) -> T:
        return await self._run(self._pool, self._for(caller, "read", work))

    async def write(self, caller: Caller, work: Work[T]) -> T:
        return await self._run(self._pool, self._for(caller, "write", work))

    async def write_briefly(self, caller: Caller, work: Work[T]) -> T:
        """For claims and completions. Those that arrive together share one transaction, and so one disk flush."""
        job = _Job(self._for(caller, "write", work), asyncio.get_running_loop().create_future())
        self._queued.append(job)
        if self._batching is None or self._batching.done():
            self._batching = asyncio.create_task(self._work_through_queue())
        result: T = await job.reply
        return result

    async def is_healthy(self) -> bool:
        await self._run(self._pool, lambda jetpack: jetpack.data.now())
        return True

    async def changed(self, after: int, timeout: float) -> int:
        """The id of the newest event, once that is past `after` or the time is up. One thread looks for everyone."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self._latest <= after and not self.closing:
                    if self._watching is None or self._watching.done():
                        self._watching = asyncio.ensure_future(self._run(self._watcher, self._watch))
                    await asyncio.shield(self._watching)
        return max(self._latest, after)

    def _watch(self, jetpack: Coordinator) -> None:
        try:
            if jetpack.data.events.wait(self._latest, WATCH_SECONDS):
                self._latest = jetpack.data.events.latest()
        except StoreError:  # Whoever is waiting hears of it when they next ask the store.
            time.sleep(WATCH_SECONDS)

    def _connection(self) -> Coordinator:
        if not hasattr(self._own, "jetpack"):
            self._own.jetpack = self._open_store()
            self._opened.append(self._own.jetpack)
        jetpack: Coordinator = self._own.jetpack
        return jetpack

    async def _run(self, threads: ThreadPoolExecutor, work: Work[T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(threads, lambda: work(self._connection()))

    def _look_up(self, jetpack: Coordinator, secret: str) -> Caller:
        if (token := jetpack.data.tokens.find(secret)) is None:
            self._known.pop(secret, None)
            raise Unauthorised
        self._known[secret] = caller = Caller(token.name, token.scope, token.org or self.org, bool(token.org), secret)
        return caller

    def _for(self, caller: Caller, scope: Scope, work: Work[T]) -> Work[T]:
        def checked(jetpack: Coordinator) -> T:
            now = self._look_up(jetpack, caller.secret) if caller.secret else caller
            now.require(scope)
            # A bound token follows its organisation to a new name.
            return work(jetpack._acting_as(now.org if now.bound else caller.org, now.name))

        return checked

    async def _work_through_queue(self) -> None:
        while jobs := [job for job in self._queued if not job.reply.cancelled()]:
            self._queued.clear()
            try:
                outcomes = await self._run(self._batcher, partial(_together, [job.work for job in jobs]))
            except Exception as error:
                outcomes = [(None, error)] * len(jobs)
            self._queued.extendleft(reversed(jobs[len(outcomes) :]))
            for job, (result, failure) in zip(jobs, outcomes, strict=False):
                if not job.reply.cancelled():
                    job.reply.set_exception(failure) if failure else job.reply.set_result(result)


def _together(works: list[Work[Any]], jetpack: Coordinator) -> list[tuple[Any, Exception | None]]:
    """Do as many as there is time for. If one fails, nothing is kept, and those that were tried run apart."""
    tried = 1

    def batch() -> list[tuple[Any, Exception | None]]:
        nonlocal tried
        deadline = time.monotonic() + BATCH_SECONDS
        outcomes: list[tuple[Any, Exception | None]] = []
        while len(outcomes) < len(works) and time.monotonic() < deadline:
            tried = len(outcomes) + 1
            outcomes.append((works[len(outcomes)](jetpack), None))
        return outcomes

    if len(works) > 1:
        try:
            return jetpack._jointly(batch)
        except StoreError:
            raise  # The commit may have got through, so nothing may be done again.
        except Exception:
            pass
    return [_alone(work, jetpack) for work in works[:tried]]


def _alone(work: Work[Any], jetpack: Coordinator) -> tuple[Any, Exception | None]:
    try:
        return work(jetpack), None
    except Exception as error:
        return None, error
