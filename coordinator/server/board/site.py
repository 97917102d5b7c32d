"""What happens around every page and action: who asks, whether they may, and how an error looks."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from coordinator import Coordinator
from coordinator.server.access import Caller, Forbidden, Unauthorised
from coordinator.server.board import entrance
from coordinator.server.board.rendering import render
from coordinator.server.board.visit import Visit
from coordinator.server.desk import Desk
from coordinator.tallies import Tallies
from datalayer import Invalid, JetpackError, NotFound, Refused, StoreError

Endpoint = Callable[[Request], Awaitable[Response]]
View = Callable[[Visit], Response]

QUIET_SECONDS = 15
MOST_FIELDS = 100
STATUSES = {Unauthorised: 401, Forbidden: 403, NotFound: 404, Refused: 409, StoreError: 503}


class Site:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._tallies: defaultdict[str, Tallies] = defaultdict(Tallies)

    async def prepare(self) -> None:
        """Count the tasks once, so that not even the first visitor waits for that."""
        tallies = self._tallies[self._desk.org]
        await self._desk.read(Caller("board", "read", self._desk.org), partial(tallies.read, work=lambda tx: None))

    def guarded(self, endpoint: Endpoint) -> Endpoint:
        async def answer(request: Request) -> Response:
            try:
                if request.method == "POST":
                    entrance.require_own_origin(request)
                response = await endpoint(request)
            except JetpackError as error:
                response = _problem(request, error)
            for name, value in entrance.HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer

    def showing(self, page: View) -> Endpoint:
        async def show(request: Request) -> Response:
            if secret := request.query_params.get("token"):
                await self._desk.identify(secret)
                return entrance.signed_in(request, secret, str(request.url.remove_query_params("token")))
            caller = await entrance.identify(self._desk, request)
            return await self._desk.read(caller, partial(self._run, page, request, caller, dict(request.query_params)))

        return self.guarded(show)

    def doing(self, action: View) -> Endpoint:
        async def do(request: Request) -> Response:
            caller = await entrance.identify(self._desk, request)
            caller.require("write")
            return await self._desk.write(caller, partial(self._run, action, request, caller, await _form(request)))

        return self.guarded(do)

    async def sign_in(self, request: Request) -> Response:
        form = await _form(request)
        await self._desk.identify(secret := form.get("token", "").strip())
        return entrance.signed_in(request, secret, form.get("page", "/"))

    async def changes(self, request: Request) -> Response:
        """Server-sent events that say only that something has changed. The page then fetches itself again."""
        caller = await entrance.identify(self._desk, request)
        seen = await self._desk.read(caller, lambda jetpack: jetpack.data.events.latest())

        async def stream(seen: int) -> AsyncIterator[str]:
            yield "retry: 1000\n\n"
            with suppress(JetpackError):  # The page finds out what is wrong when it connects again.
                while not self._desk.closing:
                    latest = await self._desk.changed(seen, QUIET_SECONDS)
                    news = await self._desk.read(caller, partial(_has_news, seen))
                    seen = latest
                    yield "data: changed\n\n" if news else ":\n\n"

        return StreamingResponse(stream(seen), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    def _run(
        self, view: View, request: Request, caller: Caller, given: dict[str, str], jetpack: Coordinator
    ) -> Response:
        # The desk may know a newer name for the organisation than the caller does.
        caller = caller._replace(org=jetpack._store._context.org)
        return view(Visit(jetpack, self._tallies[caller.org], caller, request, given))


def _has_news(after: int, jetpack: Coordinator) -> bool:
    return bool(jetpack.data.events.list(after=after, first=1))


async def _form(request: Request) -> dict[str, str]:
    try:
        pairs = parse_qsl((await request.body()).decode(), True, errors="strict", max_num_fields=MOST_FIELDS)
    except ValueError:
        raise Invalid("the form cannot be read. Load the page again") from None
    return {name: value.replace("\r\n", "\n") for name, value in pairs}


def _problem(request: Request, error: JetpackError) -> Response:
    status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400)
    if status != 401:
        return HTMLResponse(render("problem.html", message=str(error)), status)
    refused = request.method == "POST" or "token" in request.query_params
    page = str(request.url.remove_query_params("token")) if request.method == "GET" else "/"
    html = render("sign_in.html", message=str(error) if refused else "", page=entrance.own_page(page))
    return HTMLResponse(html, status, {"WWW-Authenticate": "Bearer"})
