"""The store as a server sees it: many callers on a few connections, none of which blocks the event loop."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Self, TypeVar

from coordinator.server.auth import Caller, Unauthorised
from coordinator.server.batches import Batches, Work
from coordinator.service.operations import Service
from datalayer import StoreError
from datalayer.errors import Interrupted
from datalayer.registries.tokens import Scope, new_secret

T = TypeVar("T")

CONNECTIONS = 4
WATCH_SECONDS = 0.25


class StorePool:
    """`org` is the organisation of a caller that is bound to none and names none."""

    def __init__(self, open_store: Callable[[], Service], org: str = "default") -> None:
        self.org = org
        self.closing = False
        self._open_store = open_store
        self._opened: list[Service] = []
        self._own = threading.local()
        self._workers = ThreadPoolExecutor(CONNECTIONS, "jetpack")
        self._batcher = ThreadPoolExecutor(1, "jetpack-batch")
        self._watcher = ThreadPoolExecutor(1, "jetpack-watch")
        self._aside = ThreadPoolExecutor(1, "jetpack-aside")
        self._admitted: dict[str, Caller] = {}
        self._known: dict[str, Caller] = {}
        self._batches = Batches(partial(self._run, self._batcher))
        self._outage = (0.0, "")
        self._watching: asyncio.Task[None] | None = None
        self._latest = 0

    def __enter__(self) -> Self:
        self._workers.submit(self._connection).result()  # A wrong address is reported before anything is served.
        return self

    def __exit__(self, *_: object) -> None:
        self.close_soon()
        for threads in (self._workers, self._batcher, self._watcher, self._aside):
            threads.shutdown(cancel_futures=True)
        for jetpack in self._opened:
            jetpack.close()

    def close_soon(self) -> None:
        """Waits and streams end, and nothing waits any longer for a store that is away."""
        self.closing = True
        for jetpack in self._opened:
            jetpack.stop_reconnecting()

    def admit(self, caller: Caller) -> str:
        """A secret that lives only as long as this process."""
        self._admitted[secret := new_secret()] = caller
        return secret

    async def identify(self, secret: str, *, from_memory: bool = False) -> Caller:
        """Memory will do if `read` or `write` is sure to follow, since they look again."""
        if caller := self._admitted.get(secret) or (self._known.get(secret) if from_memory else None):
            return caller
        return await self._run(self._workers, lambda jetpack: self._look_up(jetpack, secret))

    async def read(self, caller: Caller, work: Work[T]) -> T:
        return await self._run(self._workers, self._for(caller, "read", work))

    async def write(self, caller: Caller, work: Work[T]) -> T:
        return await self._run(self._workers, self._for(caller, "write", work))

    def write_briefly(self, caller: Caller, work: Work[T]) -> Awaitable[T]:
        """For claims and completions, which are committed in batches."""
        return self._batches.add(self._for(caller, "write", work))

    async def read_aside(self, caller: Caller, work: Work[T]) -> T:
        """For streams and waiting clients, which every event wakes. They share a connection, and hold up no request."""
        return await self._run(self._aside, self._for(caller, "read", work))

    async def check_store(self) -> None:
        """Not in the pool, where a few slow requests would pass for a fault."""
        await self._run(self._watcher, lambda jetpack: jetpack.data.now())

    async def changed(self, after: int, timeout: float) -> int:
        """The id of the newest event, once that is past `after` or the time is up. One thread looks for everyone."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self._latest <= after and not self.closing:
                    if self._watching is None or self._watching.done():
                        self._watching = asyncio.create_task(self._watch())
                    await asyncio.shield(self._watching)
        return max(self._latest, after)

    async def _watch(self) -> None:
        def newest(jetpack: Service) -> int:
            events = jetpack.data.events
            return events.latest() if events.wait(self._latest, WATCH_SECONDS) else self._latest

        try:
            self._latest = await self._run(self._watcher, newest)
        except StoreError:  # Whoever is waiting hears of it when they next ask the store.
            await asyncio.sleep(WATCH_SECONDS)

    def _connection(self) -> Service:
        if not hasattr(self._own, "jetpack"):
            self._own.jetpack = self._open_store()
            self._opened.append(self._own.jetpack)
        jetpack: Service = self._own.jetpack
        return jetpack

    async def _run(self, threads: ThreadPoolExecutor, work: Work[T]) -> T:
        """Work waits a minute for a store that is away. What has queued behind it fails with it."""
        asked = time.monotonic()

        def in_turn() -> T:
            given_up, why = self._outage
            if given_up > asked:
                raise StoreError(why)
            self._own.callers = {}
            try:
                return work(self._connection())
            except Interrupted as error:
                self._outage = time.monotonic(), str(error)
                raise

        return await asyncio.get_running_loop().run_in_executor(threads, in_turn)

    def _look_up(self, jetpack: Service, secret: str) -> Caller:
        if (token := jetpack.data.tokens.find(secret)) is None:
            self._known.pop(secret, None)
            raise Unauthorised
        self._known[secret] = caller = Caller(token.name, token.scope, token.org or self.org, bool(token.org), secret)
        return caller

    def _for(self, caller: Caller, scope: Scope, work: Work[T]) -> Work[T]:
        def checked(jetpack: Service) -> T:
            if caller not in self._own.callers:  # Once will do for a batch: all of it was asked before it began.
                now = self._look_up(jetpack, caller.secret) if caller.secret else caller
                # A bound token follows its organisation to a new name.
                self._own.callers[caller] = now, jetpack.acting_as(now.org if now.bound else caller.org, now.name)
            now, view = self._own.callers[caller]
            now.require(scope)
            return work(view)

        return checked
