"""A pool of store connections, each on its own thread, so that no query blocks the event loop."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Self, TypeVar

from coordinator.reports.counts import Counts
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
    """Runs work for authenticated callers. `org` is the default organisation of unbound tokens."""

    def __init__(self, open_store: Callable[[], Service], org: str = "default") -> None:
        self.org = org
        self.closing = False
        self._open_store = open_store
        self._opened: list[Service] = []
        self._local = threading.local()
        self._workers = ThreadPoolExecutor(CONNECTIONS, "jetpack")
        self._batcher = ThreadPoolExecutor(1, "jetpack-batch")
        self._watcher = ThreadPoolExecutor(1, "jetpack-watch")
        self._background = ThreadPoolExecutor(1, "jetpack-aside")
        self._temporary_tokens: dict[str, Caller] = {}
        self.cookies: dict[str, str] = {}
        """For each temporary token, the secret that a browser gets as its cookie when it signs in with that token."""
        self.counts: defaultdict[str, Counts] = defaultdict(Counts)
        """By organisation."""
        self._cached_callers: dict[str, Caller] = {}
        self._batches = Batches(partial(self._run, self._batcher))
        self._outage = (0.0, "")
        self._watching: asyncio.Task[None] | None = None
        self._latest = 0

    def __enter__(self) -> Self:
        self._workers.submit(self._connection).result()  # Connect early, so that a bad address fails at startup.
        return self

    def __exit__(self, *_: object) -> None:
        self.begin_shutdown()
        for threads in (self._workers, self._batcher, self._watcher, self._background):
            threads.shutdown(cancel_futures=True)
        for jetpack in self._opened:
            jetpack.close()

    def begin_shutdown(self) -> None:
        """Begin shutting down: end long polls and streams, and stop reconnecting to the store."""
        self.closing = True
        for jetpack in self._opened:
            jetpack.stop_reconnecting()

    def issue_temporary_token(self, caller: Caller, cookie: str) -> str:
        """Issue a token for `caller` that is not stored, and so is valid only in this process. A browser that signs in
        with it gets `cookie`, which the next process may honour too."""
        secret = new_secret()
        self._temporary_tokens |= {secret: caller, cookie: caller}
        self.cookies[secret] = cookie
        return secret

    async def identify(self, secret: str, *, allow_cached: bool = False) -> Caller:
        """The caller that a token belongs to.

        With `allow_cached`, the token may have been revoked since it was cached. That is safe if a read or a write
        follows, because those check the token against the store.
        """
        caller = self._temporary_tokens.get(secret)
        if caller is None and allow_cached:
            caller = self._cached_callers.get(secret)
        if caller:
            return caller
        return await self._run(self._workers, lambda jetpack: self._look_up(jetpack, secret))

    async def read(self, caller: Caller, work: Work[T]) -> T:
        return await self._run(self._workers, self._authorised(caller, "read", work))

    async def write(self, caller: Caller, work: Work[T]) -> T:
        return await self._run(self._workers, self._authorised(caller, "write", work))

    def write_batched(self, caller: Caller, work: Work[T]) -> Awaitable[T]:
        """Like `write`, but shares a transaction with concurrent calls. For short writes, such as claims."""
        return self._batches.add(self._authorised(caller, "write", work))

    async def read_background(self, caller: Caller, work: Work[T]) -> T:
        """Like `read`, for streams and long polls.

        Every event wakes all of them, so they share a separate connection, where they cannot delay ordinary requests.
        """
        return await self._run(self._background, self._authorised(caller, "read", work))

    async def check_store(self) -> None:
        """Ping the store. This bypasses the workers, so that a few slow requests do not look like an outage."""
        await self._run(self._watcher, lambda jetpack: jetpack.data.now())

    async def changed(self, after: int, timeout: float) -> int:
        """Wait for an event later than `after`, or the timeout, and return the newest event id.

        All waiters share one polling thread.
        """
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
            has_new = events.wait(self._latest, WATCH_SECONDS)
            return events.latest() if has_new else self._latest

        try:
            self._latest = await self._run(self._watcher, newest)
        except StoreError:  # Waiters get the error from their own next query.
            await asyncio.sleep(WATCH_SECONDS)

    def _connection(self) -> Service:
        if not hasattr(self._local, "jetpack"):
            self._local.jetpack = self._open_store()
            self._opened.append(self._local.jetpack)
        jetpack: Service = self._local.jetpack
        return jetpack

    async def _run(self, threads: ThreadPoolExecutor, work: Work[T]) -> T:
        """Run `work` on one of `threads`.

        Reconnecting to an unreachable store can take a minute. If it fails, the work that was queued meanwhile fails at
        once, instead of each job waiting its own minute.
        """
        queued_at = time.monotonic()

        def run() -> T:
            failed_at, why = self._outage
            if failed_at > queued_at:
                raise StoreError(why)
            self._local.callers = {}
            try:
                return work(self._connection())
            except Interrupted as error:
                self._outage = time.monotonic(), str(error)
                raise

        return await asyncio.get_running_loop().run_in_executor(threads, run)

    def _look_up(self, jetpack: Service, secret: str) -> Caller:
        token = jetpack.data.tokens.find(secret)
        if token is None:
            self._cached_callers.pop(secret, None)
            raise Unauthorised
        caller = Caller(token.name, token.scope, token.org or self.org, bool(token.org), secret)
        self._cached_callers[secret] = caller
        return caller

    def _authorised(self, caller: Caller, scope: Scope, work: Work[T]) -> Work[T]:
        """Wrap `work` to check the caller's token and scope, and to run as that caller."""

        def checked(jetpack: Service) -> T:
            # Check each token once per batch. Every request in it arrived before the batch began, so none can miss an
            # earlier revocation.
            if caller not in self._local.callers:
                current = self._look_up(jetpack, caller.secret) if caller.secret else caller
                # A bound token takes its organisation from the store, since it may have been renamed.
                self._local.callers[caller] = (
                    current,
                    jetpack.acting_as(current.org if current.bound else caller.org, current.name),
                )
            current, view = self._local.callers[caller]
            current.require(scope)
            return work(view)

        return checked
