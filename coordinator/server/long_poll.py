"""Clients that wait for work. Those that want the same kind stand in one line, and only its head asks the store."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from coordinator.scheduling.availability import Outlook
from coordinator.server.operations.base import Call
from coordinator.service.coordinator import RECHECK_SECONDS
from datalayer.model.terms import Terms

T = TypeVar("T")


class _Line:
    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.outlook = Outlook("waiting", "others are ahead in the line")


_lines: WeakValueDictionary[object, _Line] = WeakValueDictionary()


async def wait_for(call: Call, terms: Terms, seconds: float, take: Callable[[], Awaitable[T | None]]) -> T | Outlook:
    """The deadline never cuts `take` short, since a claim that nobody hears of lies idle until it expires."""
    deadline = time.monotonic() + seconds
    org, declared = await call.read(lambda jetpack: (jetpack.org, jetpack.with_registered_skills(terms)))
    line = _lines.setdefault((call.pool, org, declared.skills, terms.lane, terms.plan, terms.owner), _Line())
    try:
        async with asyncio.timeout(seconds):
            await line.turn.acquire()
    except TimeoutError:
        return line.outlook
    try:
        seen, look_again = 0, 0.0
        while not (call.pool.closing or await call.gone()):
            if taken := await take():
                return taken
            if (started := time.monotonic()) >= look_again:
                line.outlook = await call.read_aside(lambda jetpack: jetpack.outlook_for(terms))
                # On a large plan the outlook is slow, and must not crowd out the claims.
                look_again = time.monotonic() + 10 * (time.monotonic() - started)
            if line.outlook.reason != "waiting" or (left := deadline - time.monotonic()) <= 0:
                break
            seen = await call.pool.changed(seen, min(left, RECHECK_SECONDS))
        return line.outlook
    finally:
        line.turn.release()
