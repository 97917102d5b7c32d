"""Opens a pull request with the user's own `gh`, and keeps it up to date."""

import re
from collections.abc import Callable
from typing import NamedTuple

from coordinator.delivery.errors import Overtaken
from coordinator.git.repository import Repository
from coordinator.github.errors import GhError
from coordinator.github.gh import Gh, Repo
from coordinator.github.pulls import state_of
from datalayer.registries.deliveries import PullRequest

LOOK_SECONDS = 30


class View(NamedTuple):
    """A pull request as GitHub has it now."""

    request: PullRequest
    head: str | None
    merged_as: str | None


def view(repository: Repository, request: PullRequest) -> View:
    repo = Repo.at(str(request.url))
    gh = Gh(repository.top, LOOK_SECONDS)
    wanted = "--json", "state,baseRefName,headRefOid,mergeCommit"
    found = gh.ask("pr", "view", str(request.number), "-R", repo.full_name, *wanted, repo=repo)
    now = request._replace(state=state_of(found), base=found["baseRefName"].text)
    return View(now, found["headRefOid"].word, found.get("mergeCommit").get("oid").text or None)


class Text(NamedTuple):
    title: str
    body: str
    is_draft: bool


class Host:
    """The repository on GitHub that pull requests go to."""

    def __init__(self, repository: Repository, repo: Repo, fork_owner: str | None) -> None:
        self._gh = Gh(repository.top)
        self._repo = repo
        self._fork_owner = fork_owner

    def _pr(self, *arguments: str, given: str = "") -> str:
        return self._gh.run("pr", *arguments, "-R", self._repo.full_name, repo=self._repo, given=given)

    def find_open(self, request: PullRequest) -> PullRequest | None:
        """The user may have opened one for the branch, or a delivery that died before it could tell the store."""
        repo = self._repo
        owner = (self._fork_owner or repo.owner).lower()
        wanted = "--json", "number,url,state,isDraft,headRepositoryOwner"
        for found in self._gh.ask("pr", "list", "-R", repo.full_name, "--head", request.head, *wanted, repo=repo):
            its_owner = found.get("headRepositoryOwner").get("login").text
            if its_owner.lower() == owner and state_of(found) == "open":
                url, number = found["url"].word, found["number"].number
                return request._replace(url=url, number=number, is_draft=bool(found["isDraft"]))
        return None

    def create(self, request: PullRequest, text: Text, note: Callable[[str], None]) -> PullRequest:
        head = f"{self._fork_owner}:{request.head}" if self._fork_owner else request.head
        options = ["--head", head, "--base", request.base, "--title", text.title, "--body-file", "-"]
        if text.is_draft:
            options.append("--draft")
        try:
            said = self._pr("create", *options, given=text.body)
        except GhError as error:
            if "already exists" in error.said:
                raise Overtaken(f"another pull request was opened for {request.head} meanwhile") from None
            if not (text.is_draft and "draft pull requests are not supported" in error.said.lower()):
                raise
            note("Tasks are still open, but this repository has no draft pull requests.")
            return self.create(request, text._replace(is_draft=False), note)
        addresses = re.findall(r"(https?://\S+/pull/(\d+))", said)
        if not addresses:
            raise GhError(f"{request.head} is pushed, but gh did not say where its pull request is")
        url, number = addresses[-1]
        return request._replace(url=url, number=int(number), is_draft=text.is_draft)

    def describe(self, request: PullRequest, body: str) -> None:
        try:
            self._pr("edit", str(request.number), "--body-file", "-", given=body)
        except GhError as error:
            # As it edits, an old gh asks about classic projects, which GitHub no longer has or the token may not read.
            if not re.search(r"projectCards|Projects \(classic\)|required scopes", error.said):
                raise
            path = f"repos/{self._repo.full_name}/pulls/{request.number}"
            self._gh.run("api", "-X", "PATCH", path, "-F", "body=@-", repo=self._repo, given=body)

    def set_draft(self, request: PullRequest, *, is_draft: bool) -> None:
        options = ["--undo"] if is_draft else []
        self._pr("ready", str(request.number), *options)
