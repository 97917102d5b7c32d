"""Issues for the mock GitHub, through GraphQL for a new gh and through REST for an old one."""

from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from tests.support.github import NOT_FOUND, REPOSITORY
from tests.support.github_graphql import Refusal, connection
from tests.support.github_pulls import user
from tests.support.github_server import Response

MOST_FOUND = 1000


@dataclass
class Issue:
    url: str
    number: int
    title: str
    body: str = ""
    author: str | None = "me"
    closed_as: str | None = None
    labels: list = field(default_factory=list)
    children: list = field(default_factory=list)
    blockers: list = field(default_factory=list)

    @property
    def state(self):
        return "CLOSED" if self.closed_as else "OPEN"

    def node(self):
        return {
            "__typename": "Issue",
            "id": self.url,
            **{name: getattr(self, name) for name in ("number", "title", "body", "url", "state")},
            "stateReason": self.closed_as,
            "author": self.author and user(self.author),
            "labels": connection([{"name": name} for name in self.labels]),
            "subIssues": lambda **paging: connection([it.node() for it in self.children])(**paging),
            "blockedBy": lambda **paging: connection([it.node() for it in self.blockers])(**paging),
        }

    def rest(self):
        reason = self.closed_as and self.closed_as.lower()
        return {"number": self.number, "html_url": self.url, "state": self.state.lower(), "state_reason": reason}


class Issues(dict):
    """Those of the mock's own repository, by number."""

    def __init__(self, hub):
        self._hub = hub
        hub.repository.fields |= {"issueOrPullRequest": self._one, "issue": self._one, "issues": self._open}
        hub.root["search"] = self._search
        hub.routes[rf"GET {REPOSITORY}/issues/(\d+)"] = lambda request, name, number: self[int(number)].rest()
        hub.routes[rf"GET {REPOSITORY}/issues/(\d+)/(sub_issues|dependencies/blocked_by)"] = self._links

    def add(self, number, title, body="", **more):
        self[number] = Issue(f"{self._hub.repository.url}/issues/{number}", number, title, body, **more)
        return self[number]

    def elsewhere(self, number, **more):
        return Issue(self._hub.repository.url.replace("me/repo", f"other/lib/issues/{number}"), number, "Far", **more)

    def _one(self, number):
        for pull in self._hub.pulls:
            if pull.number == number:
                return pull.node()
        if number not in self:
            raise Refusal(f"Could not resolve to an issue or pull request with the number of {number}.", "NOT_FOUND")
        return self[number].node()

    def _open(self, **paging):
        return connection([it.node() for it in self.values() if it.state == "OPEN"])(**paging)

    def _search(self, query, first=None, last=None, after=None, **_):
        def is_asked(label):
            return any(f"label:{form.lower()}" in query.lower() for form in (label, f'"{label}"'))

        found = [it.node() for it in self.values() if it.state == "OPEN" and any(map(is_asked, it.labels))]
        return connection(found[:MOST_FOUND])(first=first or last, after=after) | {"issueCount": len(found)}

    def _links(self, request, name, number, kind):
        if int(number) not in self:
            return NOT_FOUND
        links = self[int(number)].children if kind == "sub_issues" else self[int(number)].blockers
        page, size = int(dict(parse_qsl(request.query)).get("page", 1)), self._hub.page_size
        following = f'<http://api.github.localhost{request.path}?page={page + 1}>; rel="next"'
        headers = (("Link", following),) if links[page * size :] else ()
        return Response([it.rest() for it in links[(page - 1) * size : page * size]], headers=headers)
