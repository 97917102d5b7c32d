"""Long polling for tasks.

Clients that want the same kind of task share a queue, and only the first in it polls the store.
"""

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


class _WaitQueue:
    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.outlook = Outlook("waiting", "others are ahead in the line")


_queues: WeakValueDictionary[object, _WaitQueue] = WeakValueDictionary()


async def wait_for(call: Call, terms: Terms, seconds: float, take: Callable[[], Awaitable[T | None]]) -> T | Outlook:
    """Call `take` until it claims a task. Return the outlook instead if time runs out or waiting cannot help.

    The deadline never cancels `take`: a claim that the client does not receive would block the task until its lease
    ends.
    """
    deadline = time.monotonic() + seconds
    org, declared = await call.read(lambda jetpack: (jetpack.org, jetpack.with_registered_skills(terms)))
    queue = _queues.setdefault((call.pool, org, declared.skills, terms.lane, terms.plan, terms.owner), _WaitQueue())
    try:
        async with asyncio.timeout(seconds):
            await queue.lock.acquire()
    except TimeoutError:
        return queue.outlook
    try:
        seen = 0
        next_outlook = 0.0
        while not (call.pool.closing or await call.disconnected()):
            taken = await take()
            if taken:
                return taken
            started = time.monotonic()
            if started >= next_outlook:
                queue.outlook = await call.read_background(lambda jetpack: jetpack.outlook_for(terms))
                # The outlook is slow on a large plan, so spend at most about a tenth of the time on it.
                next_outlook = time.monotonic() + 10 * (time.monotonic() - started)
            left = deadline - time.monotonic()
            if queue.outlook.reason != "waiting" or left <= 0:
                break
            seen = await call.pool.changed(seen, min(left, RECHECK_SECONDS))
        return queue.outlook
    finally:
        queue.lock.release()
