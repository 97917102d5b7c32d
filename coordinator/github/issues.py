"""Reads a repository's issues, with their sub-issues and blockers, through any version of gh."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from coordinator.github.errors import GhError, Unavailable
from coordinator.github.gh import Gh, Repo

FIELDS = "number,title,body,state,labels,author,url"
NEWER_FIELDS = "stateReason,subIssues,blockedBy"
"""An old gh lacks these, and so does an old GitHub Enterprise."""
LACKS_FIELD = re.compile(r"Unknown JSON field|doesn't exist on type")
MISSING = re.compile(r"Could not resolve to an? (issue|Issue)|HTTP 4(04|10)")
REST_OF_LINKS = {"subIssues": "sub_issues", "blockedBy": "dependencies/blocked_by"}
MOST_FOUND = 1000
"""Where GitHub's search stops, without saying so."""
MOST_OPEN = 1_000_000


class State(StrEnum):
    OPEN = "open"
    DONE = "done"
    GIVEN_UP = "given up"
    """Closed as not planned, or as a duplicate."""


class Link(NamedTuple):
    repo: Repo
    number: int
    is_open: bool


class Issue(NamedTuple):
    number: int
    title: str
    body: str
    url: str
    author: str | None
    """None if the account has been deleted."""
    state: State
    labels: list[str]
    children: list[Link]
    blockers: list[Link]


class IssueReader:
    def __init__(self, gh: Gh, repo: Repo) -> None:
        self._gh = gh
        self.repo = repo
        self._fields = f"{FIELDS},{NEWER_FIELDS}"
        self._rows: dict[int, dict[str, Any] | None] = {}
        self._issues: dict[int, Issue] = {}

    def has(self, link: Link) -> bool:
        """Whether a link is to an issue of this repository."""
        return link.repo.full_name.lower() == self.repo.full_name.lower()

    def may_write(self, issue: Issue) -> bool:
        return self._gh.can_write(self.repo, issue.author)

    def labelled(self, label: str) -> list[int]:
        """The numbers of the open issues that have a label."""
        quoted = '"' + label.replace('"', '""') + '"'  # gh reads the option as a row of CSV.
        rows = self._ask("list", "--state", "open", "--label", quoted, "-L", str(MOST_FOUND))
        if len(rows) >= MOST_FOUND:
            rows = self._ask("list", "--state", "open", "-L", str(MOST_OPEN))
        self._rows |= {row["number"]: row for row in rows}
        return sorted({row["number"] for row in rows if row["state"] == "OPEN" and has_label(_labels(row), label)})

    def read(self, number: int) -> Issue | None:
        """None if it does not exist, is a pull request, or has been moved to another repository."""
        if number not in self._issues:
            row = self._row(number)
            if not row or row["number"] != number or not self._is_here(row["url"]):
                return None
            self._issues[number] = self._issue(row)
        return self._issues[number]

    def _is_here(self, url: str) -> bool:
        return url.rpartition("/")[0].endswith("/issues") and self.has(Link(Repo.at(url), 0, True))

    def _row(self, number: int) -> dict[str, Any] | None:
        if number not in self._rows:
            try:
                self._rows[number] = self._ask("view", str(number))
            except GhError as error:
                if isinstance(error, Unavailable) or not MISSING.search(error.said):
                    raise
                self._rows[number] = None
        return self._rows[number]

    def _ask(self, *arguments: str) -> Any:
        try:
            return self._gh.json("issue", *arguments, "-R", self.repo.full_name, "--json", self._fields, repo=self.repo)
        except GhError as error:
            if self._fields == FIELDS or not LACKS_FIELD.search(error.said):
                raise
        self._fields = FIELDS
        return self._ask(*arguments)

    def _issue(self, row: dict[str, Any]) -> Issue:
        return Issue(
            number=row["number"],
            title=row["title"] or "",
            body=row["body"] or "",
            url=row["url"],
            author=_login(row["author"]),
            state=self._state(row),
            labels=_labels(row),
            children=list(self._links(row, "subIssues")),
            blockers=list(self._links(row, "blockedBy")),
        )

    def _state(self, row: dict[str, Any]) -> State:
        if row["state"] == "OPEN":
            return State.OPEN
        if "stateReason" in row:
            reason = row["stateReason"]
        else:
            reason = self._gh.json("api", self._path(row), repo=self.repo).get("state_reason")
        return State.GIVEN_UP if (reason or "").upper() in ("NOT_PLANNED", "DUPLICATE") else State.DONE

    def _links(self, row: dict[str, Any], field: str) -> Iterator[Link]:
        given = row.get(field)
        if given and given["totalCount"] <= len(given["nodes"] or ()):
            nodes = given["nodes"] or ()
        else:
            nodes = self._all(f"{self._path(row)}/{REST_OF_LINKS[field]}")
        for node in filter(None, nodes):  # One in a repository that the user cannot see is null.
            yield Link(Repo.at(node.get("html_url") or node["url"]), node["number"], node["state"].upper() == "OPEN")

    def _all(self, path: str) -> list[dict[str, Any]]:
        try:
            return [node for page in self._gh.pages(path, repo=self.repo) for node in page]
        except GhError as error:
            if isinstance(error, Unavailable) or not MISSING.search(error.said):
                raise
            return []  # The host does not have this kind of link.

    def _path(self, row: dict[str, Any]) -> str:
        return f"repos/{self.repo.full_name}/issues/{row['number']}"


def has_label(labels: list[str], label: str) -> bool:
    return label.casefold() in map(str.casefold, labels)


def _labels(row: dict[str, Any]) -> list[str]:
    return [label["name"] for label in row["labels"] or ()]


def _login(author: dict[str, Any] | None) -> str | None:
    if not author or author.get("is_bot"):
        return None
    return author.get("login") or None
