"""Reads a repository's issues, with their sub-issues and blockers, through any version of gh."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple

from coordinator.github.answers import Answer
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
        self._rows: dict[int, Answer | None] = {}
        self._issues: dict[int, Issue] = {}

    def has(self, link: Link) -> bool:
        """Whether a link is to an issue of this repository."""
        return self._is_ours(link.repo)

    def _is_ours(self, repo: Repo) -> bool:
        return repo.full_name.lower() == self.repo.full_name.lower()

    def may_write(self, issue: Issue) -> bool:
        return self._gh.can_write(self.repo, issue.author)

    def labelled(self, label: str) -> list[int]:
        """The numbers of the open issues that have a label."""
        quoted = '"' + label.replace('"', '""') + '"'  # gh reads the option as a row of CSV.
        rows = list(self._ask("list", "--state", "open", "--label", quoted, "-L", str(MOST_FOUND)))
        if len(rows) >= MOST_FOUND:
            rows = list(self._ask("list", "--state", "open", "-L", str(MOST_OPEN)))
        self._rows |= {row["number"].number: row for row in rows}
        return sorted({row["number"].number for row in rows if _is_open(row) and has_label(_labels(row), label)})

    def read(self, number: int) -> Issue | None:
        """None if it does not exist, is a pull request, or has been moved to another repository."""
        if number not in self._issues:
            row = self._row(number)
            if row is None or row["number"].number != number or not self._is_here(row["url"].word):
                return None
            self._issues[number] = self._issue(row)
        return self._issues[number]

    def _is_here(self, url: str) -> bool:
        return url.rpartition("/")[0].endswith("/issues") and self._is_ours(Repo.at(url))

    def _row(self, number: int) -> Answer | None:
        if number not in self._rows:
            with _unless_missing():
                self._rows[number] = self._ask("view", str(number))
        return self._rows.setdefault(number, None)

    def _ask(self, *arguments: str) -> Answer:
        try:
            return self._gh.ask("issue", *arguments, "-R", self.repo.full_name, "--json", self._fields, repo=self.repo)
        except GhError as error:
            if self._fields == FIELDS or not LACKS_FIELD.search(error.said):
                raise
        self._fields = FIELDS
        return self._ask(*arguments)

    def _issue(self, row: Answer) -> Issue:
        return Issue(
            number=row["number"].number,
            title=row.get("title").text,
            body=row.get("body").text,
            url=row["url"].word,
            author=_login(row.get("author")),
            state=self._state(row),
            labels=_labels(row),
            children=list(self._links(row, "subIssues")),
            blockers=list(self._links(row, "blockedBy")),
        )

    def _state(self, row: Answer) -> State:
        if _is_open(row):
            return State.OPEN
        if "stateReason" in row:
            reason = row.get("stateReason")
        else:
            reason = self._gh.ask("api", self._path(row), repo=self.repo).get("state_reason")
        return State.GIVEN_UP if reason.text.upper() in ("NOT_PLANNED", "DUPLICATE") else State.DONE

    def _links(self, row: Answer, field: str) -> Iterator[Link]:
        given = row.get(field)
        nodes = list(given.get("nodes"))
        if not given or given["totalCount"].number > len(nodes):
            with _unless_missing():  # The host does not have this kind of link.
                pages = self._gh.pages(f"{self._path(row)}/{REST_OF_LINKS[field]}", repo=self.repo)
                nodes = [node for page in pages for node in page]
        for node in nodes:
            url = node.get("html_url") or node["url"]
            yield Link(Repo.at(url.word), node["number"].number, _is_open(node))

    def _path(self, row: Answer) -> str:
        return f"repos/{self.repo.full_name}/issues/{row['number'].number}"


def has_label(labels: list[str], label: str) -> bool:
    return label.casefold() in map(str.casefold, labels)


@contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except GhError as error:
        if isinstance(error, Unavailable) or not MISSING.search(error.said):
            raise


def _is_open(row: Answer) -> bool:
    return row["state"].word.upper() == "OPEN"


def _labels(row: Answer) -> list[str]:
    return [label["name"].text for label in row.get("labels")]


def _login(author: Answer) -> str | None:
    if author.get("is_bot") or not author.get("login"):
        return None
    return author["login"].word
