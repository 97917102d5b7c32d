"""The pull requests of the mock GitHub, with their checks, threads and reviews, and how its API shows them."""

import subprocess
from dataclasses import dataclass, field
from itertools import count

from tests.support.github_graphql import connection

WHEN = "2030-01-01T00:00:00Z"
_numbers = count(1)


def user(login):
    if login is None:
        return None
    kind = "Bot" if login.endswith("[bot]") else "User"
    return {"__typename": kind, "id": f"U_{login}", "login": login.removesuffix("[bot]"), "name": login}


@dataclass
class Check:
    name: str
    conclusion: str | None = "SUCCESS"
    """None while it runs."""
    log: str = ""
    is_status: bool = False
    """Whether it comes from a CI other than Actions, which has only a link."""
    id: int = field(default_factory=lambda: next(_numbers))

    def link(self, repository):
        return f"http://ci.invalid/{self.id}" if self.is_status else f"{repository.url}/actions/runs/1/job/{self.id}"

    def record(self, repository):
        """As the REST API has it."""
        word = self.conclusion and self.conclusion.lower()
        if self.is_status:
            return {"context": self.name, "state": word or "pending", "target_url": self.link(repository)}
        status = "completed" if word else "in_progress"
        return {"name": self.name, "status": status, "conclusion": word, "html_url": self.link(repository)}

    def node(self, repository):
        if self.is_status:
            state = self.conclusion or "PENDING"
            own = {"context": self.name, "state": state, "targetUrl": self.link(repository), "createdAt": WHEN}
            return {"__typename": "StatusContext", "description": self.log, **own}
        return {
            "__typename": "CheckRun",
            "name": self.name,
            "status": "COMPLETED" if self.conclusion else "IN_PROGRESS",
            "conclusion": self.conclusion,
            "detailsUrl": self.link(repository),
            "startedAt": WHEN,
            "completedAt": WHEN,
            "checkSuite": {"workflowRun": {"event": "pull_request", "workflow": {"name": "CI"}}},
        }


@dataclass
class Comment:
    """A review too, if it has such a state as CHANGES_REQUESTED."""

    author: str | None
    body: str
    state: str = "SUBMITTED"
    id: str = field(default_factory=lambda: f"C_{next(_numbers)}")

    def node(self, pull):
        return {
            **vars(self),
            "author": user(self.author),
            "authorAssociation": "MEMBER",  # It says nothing about permission.
            "viewerDidAuthor": self.author == pull.repository.hub.login,
            "diffHunk": "@@ -0,0 +1 @@\n+the line",
            "createdAt": WHEN,
            "submittedAt": WHEN,
            "url": f"{pull.url}#{self.id}",
        }


@dataclass
class Thread:
    path: str
    comments: list
    line: int | None = 1
    startLine: int | None = None
    isResolved: bool = False
    id: str = field(default_factory=lambda: f"T_{next(_numbers)}")

    def node(self, pull):
        comments = connection([it.node(pull) for it in self.comments])
        rest = {"originalLine": self.line or 1, "isOutdated": self.line is None, "viewerCanReply": True}
        return {**vars(self), **rest, "comments": comments}


class Pull:
    def __init__(self, repository, source, given):
        self.repository = repository
        self.source = source
        """The repository that has its branch."""
        self.number = repository.next_number()
        self.id = f"PR_{repository.owner}_{self.number}"
        self.url = f"{repository.url}/pull/{self.number}"
        self.branch = given["headRefName"].split(":")[-1]
        self.base = given["baseRefName"]
        self.title = given["title"]
        self.body = given.get("body", "")
        self.is_draft = given.get("draft", False)
        self.state = "OPEN"
        self.must_be_up_to_date = False
        self.merge_commit = None
        self.threads, self.reviews, self.comments = [], [], []
        self._head = None

    @property
    def head(self):
        if self.state == "OPEN" or not self._head:
            self._head = self.source.tip(self.branch)
        return self._head

    def add_thread(self, path, *said, **place):
        """`said` has pairs of a login and a text."""
        self.threads.append(Thread(path, [Comment(*it) for it in said], **place))
        return self.threads[-1]

    def _merged_tree(self):
        """None if it conflicts."""
        if self.source is not self.repository:
            self.repository.git("fetch", "-q", str(self.source.path), self.branch)
        try:
            return self.repository.git("merge-tree", "--write-tree", self.base, self.head)
        except subprocess.CalledProcessError:
            return None

    def merge(self, *, squash=True, delete_branch=True):
        git = self.repository.git
        parents = ["-p", self.base] if squash else ["-p", self.base, "-p", self.head]
        self.merge_commit = git("commit-tree", self._merged_tree(), *parents, "-m", f"{self.title} (#{self.number})")
        git("update-ref", f"refs/heads/{self.base}", self.merge_commit)
        self.state = "MERGED"
        if delete_branch:
            self.source.git("branch", "-D", self.branch)

    def _merge_state(self):
        if self.state != "OPEN":
            return "UNKNOWN"
        if not self._merged_tree():
            return "DIRTY"
        if self.must_be_up_to_date and self.repository.git("rev-list", f"{self.head}..{self.base}"):
            return "BEHIND"
        return "CLEAN"

    def _commits(self, **_):
        hub = self.repository.hub
        checks = [it.node(self.repository) for it in hub.checks_of(self.head)]
        rollup = {"contexts": connection(checks, hub.page_size)} if checks else None
        return {"totalCount": 1, "nodes": [{"commit": {"oid": self.head, "statusCheckRollup": rollup}}]}

    def node(self):
        size = self.repository.hub.page_size
        return {
            "__typename": "PullRequest",
            **{name: getattr(self, name) for name in ("id", "number", "url", "title", "body", "state")},
            "closed": self.state != "OPEN",
            "isDraft": self.is_draft,
            "author": user(self.repository.hub.login),
            "baseRefName": self.base,
            "headRefName": self.branch,
            "headRefOid": lambda: self.head,
            "headRepository": self.source.node,
            "headRepositoryOwner": user(self.source.owner),
            "isCrossRepository": self.source is not self.repository,
            "mergeable": lambda: {"DIRTY": "CONFLICTING", "UNKNOWN": "UNKNOWN"}.get(self._merge_state(), "MERGEABLE"),
            "mergeStateStatus": self._merge_state,
            "mergeCommit": self.merge_commit and {"oid": self.merge_commit},
            "mergedAt": self.merge_commit and WHEN,
            "commits": self._commits,
            "reviewThreads": connection([it.node(self) for it in self.threads], size),
            "reviews": connection([it.node(self) for it in self.reviews], size),
            "comments": connection([it.node(self) for it in self.comments], size),
        }
