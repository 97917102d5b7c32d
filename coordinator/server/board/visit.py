"""A visit: one request to the board, with the context that pages and actions need."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from coordinator.reports import dashboard
from coordinator.reports.counts import PLANS, Counts
from coordinator.server.auth import Caller
from coordinator.server.board import messages, sessions
from coordinator.server.board.render import render
from coordinator.service.operations import Service
from datalayer import Invalid, Task
from datalayer.model import validation

MOST_OFFERED = 500
MOST_UNFOLDED = 50


@dataclass
class Visit:
    jetpack: Service
    counts: Counts
    caller: Caller
    request: Request
    given: dict[str, str]
    """The query parameters of a GET, or the form fields of a POST."""
    last_event: int
    """The id of the newest event before the page was built. The page listens for later ones."""
    pulse: str
    """The same for what changes with no event."""

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    def get(self, name: str) -> str | None:
        return self.given.get(name, "").strip() or None

    def number(self, name: str) -> int:
        text = self.get(name) or "0"
        if not re.fullmatch("[0-9]{1,9}", text):
            raise Invalid(f"{name} must be a whole number, not {text!r:.20}")
        return int(text)

    def link(self, path: str = "", **changes: object) -> str:
        """The URL of `path` (default: this page) with the current query, updated by `changes`."""
        query = urlencode({name: value for name, value in (self.given | changes).items() if value}, safe=",")
        path = path or self.request.url.path
        return f"{path}?{query}" if query else path

    @cached_property
    def summary(self) -> dashboard.Summary:
        return self.jetpack.summary(self.counts)

    @property
    def may_write(self) -> bool:
        return self.caller.scope != "read"

    @property
    def may_decide(self) -> bool:
        return self.caller.scope == "admin"

    @property
    def plan(self) -> str | None:
        """The id of the plan or group that was picked, if one was."""
        return None if self.get("plan") == "all" else self.get("plan")

    @property
    def unfolded(self) -> list[str]:
        return self.given.get("unfold", "").split(",")[-MOST_UNFOLDED:]

    def plans(self, chosen: str | None = None) -> list[Task]:
        """What a picker offers: the newest plans, and the item that is `chosen`."""
        ids = sorted(self.jetpack.whole_list(self.counts, PLANS), key=validation.last_number)[-MOST_OFFERED:]
        found = self.jetpack.find(ids)
        plans = sorted((found[id] for id in ids if id in found), key=lambda plan: plan.closed)
        if chosen and chosen not in found:
            item = self.jetpack.data.tasks.get(chosen)
            if item.id not in found:  # `chosen` may be a short form of an id that is listed.
                plans.append(item)
        return plans

    def say(self, message: str) -> Markup:
        return messages.reword(self.jetpack, message)

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        organisations = [] if self.caller.bound else [org.name for org in self.jetpack.data.organisations.list()]
        if self.caller.org not in organisations:  # The caller is bound, or its organisation was removed.
            organisations.append(self.caller.org)
        shared = {"visit": self, "summary": self.summary, "may_write": self.may_write}
        html = render(template, organisations=organisations, told=sessions.told(self.request), **shared, **values)
        response = HTMLResponse(html, status)
        sessions.forget_told(self.request, response)
        return response

    @property
    def came_from(self) -> str:
        return sessions.own_page(self.get("back") or self.request.headers.get("referer"))

    def done(self, message: str, then: str | None = None) -> Response:
        """End an action: say what it did, on the page `then` or on the one that it came from."""
        response = RedirectResponse(then or self.came_from, 303)
        sessions.tell(self.request, response, message)
        return response
