"""Monitoring routes: the event stream, metrics and the health check."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from functools import partial

from pydantic import Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from coordinator.render.json import record_json, timestamp
from coordinator.server.auth import Caller
from coordinator.server.http import metrics
from coordinator.server.http.replies import caller_of, reply
from coordinator.server.http.rest import query
from coordinator.server.operations.base import Given
from coordinator.server.operations.query import by_status
from coordinator.server.store_pool import StorePool
from coordinator.service.operations import Service
from datalayer import Event, JetpackError, StoreError

EVENTS_PER_READ = 500
HEARTBEAT_SECONDS = 15
HEALTH_SECONDS = 3


class EventsRequest(Given):
    after: int | None = Field(None, ge=0, description="An event's id, as is Last-Event-ID. Default: the newest.")
    follow: bool = Field(True, description="With false, the stream ends once it has caught up.")


def routes(pool: StorePool, traffic: metrics.Traffic) -> Iterator[Route]:
    async def authenticate(request: Request) -> Caller:
        caller = await caller_of(pool, request)
        named = Given.checked(dict(request.query_params)).organisation_id
        if named is not None:
            caller = caller.within(named)
            await pool.read(caller, lambda jetpack: jetpack.data.organisations.get(named))
        return caller

    async def events(request: Request) -> Response:
        caller = await authenticate(request)
        parameters = dict(request.query_params)
        if last := request.headers.get("last-event-id"):
            parameters["after"] = last
        given = EventsRequest.checked(query(parameters.items(), EventsRequest))
        latest = await pool.read(caller, lambda jetpack: jetpack.data.events.latest())
        after = latest if given.after is None else min(given.after, latest)
        stream = _stream(pool, caller, after, follow=given.follow and request.method == "GET")
        return StreamingResponse(stream, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    async def get_metrics(request: Request) -> Response:
        caller = await authenticate(request)
        states = await pool.read(caller, Service.count_states)
        lines = list(metrics.task_lines(by_status(states)))
        if not caller.bound:
            lines += traffic.lines()
        return Response("".join(lines), media_type=metrics.CONTENT_TYPE)

    async def health(request: Request) -> Response:
        try:
            await asyncio.wait_for(pool.check_store(), HEALTH_SECONDS)
        except (TimeoutError, StoreError):  # This route is public, so omit the cause, which names the store.
            raise StoreError("the store does not answer. Check it with: jetpack doctor") from None
        return reply({"status": "ok"})

    yield from (Route("/api/events", events), Route("/metrics", get_metrics), Route("/healthz", health))


async def _stream(pool: StorePool, caller: Caller, after: int, *, follow: bool) -> AsyncIterator[bytes]:
    # Send an id first, so that a client that is disconnected before any event resumes from here.
    yield b"retry: 1000\nid: %d\n\n" % after
    last_sent = time.monotonic()
    latest = after
    while not pool.closing:
        try:
            events = await pool.read_background(caller, partial(_next_events, after))
        except JetpackError:  # The token was revoked or the store is down. The client gets the error on reconnecting.
            return
        # Heartbeats go by elapsed time: other organisations' events can keep the wait below from timing out.
        if events or time.monotonic() - last_sent >= HEARTBEAT_SECONDS:
            yield b"".join(map(_message, events)) or b": still here\n\n"
            last_sent = time.monotonic()
        if events:
            after = events[-1].id
        if len(events) < EVENTS_PER_READ:
            if not follow:
                return
            after = max(after, latest)  # Skip past events that belong to other organisations.
            latest = await pool.changed(after, last_sent + HEARTBEAT_SECONDS - time.monotonic())


def _next_events(after: int, jetpack: Service) -> list[Event]:
    return jetpack.data.events.list(after=after, first=EVENTS_PER_READ)


def _message(event: Event) -> bytes:
    return b"id: %d\ndata: %s\n\n" % (event.id, to_json(record_json(event) | {"time": timestamp(event.time)}))
