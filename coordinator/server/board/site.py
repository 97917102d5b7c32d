"""The board's site: wraps pages and actions with authentication, authorisation and error pages."""

import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from coordinator.reports.counts import Counts
from coordinator.server import errors
from coordinator.server.auth import Caller
from coordinator.server.board import sessions
from coordinator.server.board.consent import Unconfirmed
from coordinator.server.board.render import compile_templates, render, sentence
from coordinator.server.board.visit import Visit
from coordinator.server.store_pool import StorePool
from coordinator.service.operations import Service
from datalayer import Invalid, JetpackError, NotFound, Refused

Endpoint = Callable[[Request], Awaitable[Response]]
View = Callable[[Visit], Response]

HEARTBEAT_SECONDS = 15
PULSE_SECONDS = 0.3
MAX_FORM_FIELDS = 100


class Site:
    def __init__(self, pool: StorePool) -> None:
        self._pool = pool
        self._counts: defaultdict[str, Counts] = defaultdict(Counts)
        self._pulses: dict[str, tuple[float, str]] = {}
        """By organisation, with when it was taken. All streams share it."""

    async def prepare(self) -> None:
        """Warm the task counts and compile the templates, so that the first request is fast."""
        counts = self._counts[self._pool.org]
        await self._pool.read(Caller("board", "read", self._pool.org), lambda jetpack: jetpack.summary(counts))
        compile_templates()

    def guarded(self, endpoint: Endpoint) -> Endpoint:
        """Wrap an endpoint with the CSRF check, error pages and security headers."""

        async def answer(request: Request) -> Response:
            try:
                if request.method == "POST":
                    sessions.require_own_origin(request)
                response = await endpoint(request)
            except JetpackError as error:
                response = _error_page(request, error)
            for name, value in sessions.HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer

    def page_endpoint(self, page: View) -> Endpoint:
        async def show(request: Request) -> Response:
            if secret := request.query_params.get("token"):
                await self._pool.identify(secret)
                return self._signed_in(request, secret, str(request.url.remove_query_params("token")))
            caller = await sessions.identify(self._pool, request)
            return await self._pool.read(caller, partial(self._run, page, request, caller, None))

        return self.guarded(show)

    def action_endpoint(self, action: View) -> Endpoint:
        async def do(request: Request) -> Response:
            caller = await sessions.identify(self._pool, request)
            caller.require("write")
            return await self._pool.write(caller, partial(self._run, action, request, caller, await request.body()))

        return self.guarded(do)

    async def sign_in(self, request: Request) -> Response:
        form = _form(await request.body())
        secret = form.get("token", "").strip()
        await self._pool.identify(secret)
        return self._signed_in(request, secret, form.get("page", "/"))

    def _signed_in(self, request: Request, secret: str, page: str) -> Response:
        return sessions.signed_in(request, self._pool.cookies.get(secret, secret), page)

    async def changes(self, request: Request) -> Response:
        """A server-sent event stream that signals each change, without details. The page then refetches itself.

        Most changes are events, which wake it. Stages, rests and runs have none, so it also takes their pulse.
        """
        caller = await sessions.identify(self._pool, request)
        seen = await self._pool.read(caller, lambda jetpack: jetpack.data.events.latest())
        after = request.query_params.get("after", "")
        if re.fullmatch("[0-9]{1,18}", after):
            seen = min(seen, int(after))

        async def stream(seen: int, shown: str | None) -> AsyncIterator[str]:
            yield "retry: 1000\n\n"
            sent_at = time.monotonic()
            with suppress(JetpackError):  # The page gets the error when it reconnects.
                while not self._pool.closing:
                    latest = await self._pool.changed(seen, PULSE_SECONDS)
                    after = seen if latest > seen else None
                    has_events, pulse = await self._pool.read_background(caller, partial(self._look, after))
                    has_changed = has_events or shown not in (None, pulse)
                    seen, shown = latest, pulse
                    if has_changed or after is not None or time.monotonic() - sent_at >= HEARTBEAT_SECONDS:
                        yield "data: changed\n\n" if has_changed else ":\n\n"
                        sent_at = time.monotonic()

        events = stream(seen, request.query_params.get("pulse"))
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    def _look(self, after: int | None, jetpack: Service) -> tuple[bool, str]:
        """Whether this organisation has an event after that one, and its pulse."""
        has_events = after is not None and bool(jetpack.data.events.list(after=after, first=1))
        taken_at, pulse = self._pulses.get(jetpack.org, (0, ""))
        if not pulse or time.monotonic() - taken_at >= PULSE_SECONDS / 2:
            pulse = jetpack.pulse()
            self._pulses[jetpack.org] = time.monotonic(), pulse
        return has_events, pulse

    def _run(self, view: View, request: Request, caller: Caller, body: bytes | None, jetpack: Service) -> Response:
        given = dict(request.query_params) if body is None else _form(body)
        caller = caller._replace(org=jetpack.org)  # The organisation may have been renamed since the token lookup.
        pulse = jetpack.pulse() if body is None else ""
        visit = Visit(jetpack, self._counts[caller.org], caller, request, given, jetpack.data.events.latest(), pulse)
        try:
            return view(visit)
        except Unconfirmed as asked:
            return asked.page(visit)
        except (Invalid, NotFound, Refused) as error:
            return _problem(request, error, visit.say(str(error)))


def _form(body: bytes) -> dict[str, str]:
    try:
        pairs = parse_qsl(body.decode(), True, errors="strict", max_num_fields=MAX_FORM_FIELDS)
    except ValueError:
        raise Invalid("the form cannot be read. Load the page again") from None
    return {name: value.replace("\r\n", "\n") for name, value in pairs}


def _problem(request: Request, error: JetpackError, message: str) -> Response:
    back = sessions.own_page(request.headers.get("referer") if request.method == "POST" else None)
    return HTMLResponse(render("problem.html", message=message, back=back), errors.explain(error)[0])


def _error_page(request: Request, error: JetpackError) -> Response:
    status, _ = errors.explain(error)
    if status != 401:
        return _problem(request, error, sentence(errors.without_command(error)))
    refused = request.method == "POST" or "token" in request.query_params
    if request.method == "GET":
        page = str(request.url.remove_query_params("token"))
    else:
        page = request.query_params.get("page") or request.headers.get("referer", "/")
    html = render("sign_in.html", refused=refused, page=sessions.own_page(page))
    return HTMLResponse(html, status, {"WWW-Authenticate": "Bearer"})
