"""The routes for watching a server: its event stream, its metrics and its health."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from functools import partial

from pydantic import Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from coordinator import Coordinator
from coordinator.server import metrics
from coordinator.server.access import Caller
from coordinator.server.desk import Desk
from coordinator.server.operations.base import Given
from coordinator.server.operations.looking import counts
from coordinator.server.replies import caller_of, reply
from coordinator.server.rest import query
from coordinator.wire import record_json, timestamp
from datalayer import Event, JetpackError, StoreError

EVENTS_AT_ONCE = 500
HEARTBEAT_SECONDS = 15
HEALTH_SECONDS = 3


class Following(Given):
    after: int | None = Field(None, ge=0, description="An event's id, as is Last-Event-ID. Default: the newest.")
    follow: bool = Field(True, description="With false, the stream ends once it has caught up.")


def routes(desk: Desk, traffic: metrics.Traffic) -> Iterator[Route]:
    async def events(request: Request) -> Response:
        caller = await caller_of(desk, request)
        resumed = {"after": last} if (last := request.headers.get("last-event-id")) else {}
        given = Following.checked(query({**request.query_params, **resumed}.items(), Following))
        caller = caller.within(given.organisation_id)
        latest = await desk.read(caller, lambda jetpack: jetpack.data.events.latest())
        after = latest if given.after is None else min(given.after, latest)
        stream = _stream(desk, caller, after, follow=given.follow and request.method == "GET")
        return StreamingResponse(stream, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    async def figures(request: Request) -> Response:
        caller = (await caller_of(desk, request)).within(request.query_params.get("organisationId"))
        lines = [*metrics.task_lines(await desk.read(caller, counts)), *(() if caller.bound else traffic.lines())]
        return Response("".join(lines), media_type=metrics.CONTENT_TYPE)

    async def health(request: Request) -> Response:
        try:
            await asyncio.wait_for(desk.is_healthy(), HEALTH_SECONDS)
        except (TimeoutError, StoreError):  # Anyone may ask, so the reason, which names the store, is left out.
            raise StoreError("the store does not answer. Check it with: jetpack doctor") from None
        return reply({"status": "ok"})

    yield from (Route("/api/events", events), Route("/metrics", figures), Route("/healthz", health))


async def _stream(desk: Desk, caller: Caller, after: int, *, follow: bool) -> AsyncIterator[bytes]:
    yield b"retry: 1000\nid: %d\n\n" % after  # A client that is cut off before any event still resumes from here.
    while not desk.closing:
        try:
            events, after = await desk.read(caller, partial(_next_events, after))
        except JetpackError:  # The token was revoked, or the store is away. Connecting again tells which.
            return
        if events:
            yield b"".join(map(_message, events))
        if len(events) < EVENTS_AT_ONCE:
            if not follow:
                return
            if await desk.changed(after, HEARTBEAT_SECONDS) == after:
                yield b": still here\n\n"


def _next_events(after: int, jetpack: Coordinator) -> tuple[list[Event], int]:
    """Also how far the log has been read, which may be past the last event that the caller may see."""
    latest = jetpack.data.events.latest()
    events = jetpack.data.events.list(after=after, first=EVENTS_AT_ONCE)
    last = events[-1].id if events else after
    return events, last if len(events) == EVENTS_AT_ONCE else max(last, latest)


def _message(event: Event) -> bytes:
    return b"id: %d\ndata: %s\n\n" % (event.id, to_json(record_json(event) | {"time": timestamp(event.time)}))
