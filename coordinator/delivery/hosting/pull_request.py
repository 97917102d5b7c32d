"""Opens a pull request with the user's own `gh`, and keeps it up to date."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from coordinator.delivery.hosting.target import Target
from coordinator.git.repository import Repository
from coordinator.github.gh import Gh, GhError, Repo, Unavailable
from datalayer.registries.deliveries import PullRequest

LOOK_SECONDS = 30


class View(NamedTuple):
    """A pull request as GitHub has it now."""

    request: PullRequest
    head: str | None
    merged_as: str | None


def look(repository: Repository, request: PullRequest) -> View:
    repo = Repo.at(str(request.url))
    wanted = "--json", "state,baseRefName,headRefOid,mergeCommit"
    found = Gh(repository.top, LOOK_SECONDS).json(
        "pr", "view", str(request.number), "-R", repo.full_name, *wanted, repo=repo
    )
    now = request._replace(state=found["state"].lower(), base=found["baseRefName"])
    return View(now, found["headRefOid"], (found["mergeCommit"] or {}).get("oid"))


class Text(NamedTuple):
    title: str
    body: str
    is_draft: bool


def publish(
    repository: Repository, target: Target, request: PullRequest, text: Text, note: Callable[[str], None]
) -> PullRequest:
    """Opens the pull request of a branch that has been pushed, or brings the open one up to date."""
    repo = target.repo
    assert repo
    gh = Gh(repository.top)

    def pr(*arguments: str, given: str = "") -> str:
        return gh.run("pr", *arguments, "-R", repo.full_name, repo=repo, given=given)

    if not request.url:
        found = _open_one(gh, repo, target, request.head)
        if not found:
            return _create(pr, target, request, text, note)
        request = request._replace(url=found["url"], number=found["number"], is_draft=bool(found["isDraft"]))
    _rewrite(gh, repo, request, text.body)
    # Only a change is passed on, so what a person has chosen on GitHub meanwhile stands.
    if text.is_draft != request.is_draft:
        try:
            pr("ready", str(request.number), *(["--undo"] if text.is_draft else []))
        except Unavailable:
            raise
        except GhError as error:
            note(f"The pull request could not be made {'a draft' if text.is_draft else 'ready'}: {error}")
            return request
    return request._replace(is_draft=text.is_draft)


def _rewrite(gh: Gh, repo: Repo, request: PullRequest, body: str) -> None:
    try:
        gh.run("pr", "edit", str(request.number), "-R", repo.full_name, "--body-file", "-", repo=repo, given=body)
    except GhError as error:
        # An old gh asks about classic projects as it edits, which GitHub no longer has. Its token may lack a scope too.
        if not re.search(r"projectCards|Projects \(classic\)|required scopes", error.said):
            raise
        path = f"repos/{repo.full_name}/pulls/{request.number}"
        gh.run("api", "-X", "PATCH", path, "-F", "body=@-", repo=repo, given=body)


def _open_one(gh: Gh, repo: Repo, target: Target, branch: str) -> dict[str, Any] | None:
    """The user may have opened it, or a delivery that died before it could tell the store."""
    wanted = "--json", "number,url,state,isDraft,headRepositoryOwner"
    listed = gh.json("pr", "list", "-R", repo.full_name, "--head", branch, *wanted, repo=repo)
    owner = (target.fork_owner or repo.owner).lower()
    ours = [it for it in listed if (it["headRepositoryOwner"] or {}).get("login", "").lower() == owner]
    return next((it for it in ours if it["state"] == "OPEN"), None)


def _create(
    pr: Callable[..., str], target: Target, request: PullRequest, text: Text, note: Callable[[str], None]
) -> PullRequest:
    head = f"{target.fork_owner}:{request.head}" if target.fork_owner else request.head
    options = ["--head", head, "--base", request.base, "--title", text.title, "--body-file", "-"]
    try:
        said = pr("create", *options, *(["--draft"] if text.is_draft else []), given=text.body)
    except GhError as error:
        if not (text.is_draft and re.search("draft pull requests are not supported", error.said, re.IGNORECASE)):
            raise
        note("Tasks are still open, but this repository has no draft pull requests.")
        return _create(pr, target, request, text._replace(is_draft=False), note)
    found = re.findall(r"(https?://\S+/pull/(\d+))", said)
    if not found:
        raise GhError(f"{request.head} is pushed, but gh did not say where its pull request is")
    return request._replace(url=found[-1][0], number=int(found[-1][1]), is_draft=text.is_draft)
