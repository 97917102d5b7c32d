"""Finds where a pull request goes, pushes its branch, and keeps it up to date, with the user's own git and `gh`."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from coordinator.git import inert, merged, sources
from coordinator.git.remote import NoAnswer, Remote
from coordinator.git.repository import GitError, Repository, environment
from coordinator.git.sources import HEADS, REMOTES, Source
from coordinator.github.gh import Gh, GhError, NoGh, NotGitHub, NotLoggedIn, Offline, Repo, Unavailable
from coordinator.render.words import count
from datalayer import Invalid
from datalayer.model.flags import named
from datalayer.registries.deliveries import PullRequest

NOT_GITHUB = "gh does not know {remote} as GitHub, so the branch is pushed there, and no pull request is opened."
LOOK_SECONDS = 30
PUSH_SECONDS = 3600
"""The user's hooks may run all their tests."""
ADDRESS = re.compile(r"(?:\w+://)?(?:[^@/]*@)?(?P<host>[^:/]+)[:/]")
NO_CONNECTION = re.compile(
    r"could not resolve host|couldn't connect|failed to connect|connection (refused|reset|closed|timed out)"
    r"|timed out|gave no answer"
    r"|network is unreachable|no route to host|returned error: (5\d\d|429)|hung up unexpectedly",
    re.IGNORECASE,
)


class Overtaken(GitError):
    """Somebody has pushed to the branch since it was fetched."""


class Target(NamedTuple):
    remote: str
    """Where the branch is pushed."""
    base: Source
    repo: Repo | None = None
    """The repository of the base. None on a host that is not GitHub."""
    fork_owner: str | None = None


def find_target(repository: Repository, base: str, earlier: PullRequest | None) -> Target:
    """Raises `Invalid` for what would keep a pull request from being opened, and `Unavailable` if GitHub is."""
    if not base.startswith((HEADS, REMOTES)):
        raise Invalid("--pr needs a branch to merge into. Switch to one, or run with --base BRANCH")
    remote = earlier.remote if earlier else sources.push_remote(repository, base)
    addresses = sources.remotes(repository)
    if not remote or remote not in addresses:
        raise Invalid(f"--pr needs a remote to push to. Add one with: git remote add {remote or 'origin'} URL")
    tracked = next((it for it in sources.of_base(repository, base) if it.remote), None)
    there = tracked or Source.on(remote, Source(base).name)
    if earlier:
        there = Source.on(earlier.base_remote, earlier.base)
    try:
        gh = Gh(repository.top)
        repo = gh.repo(earlier.url.rpartition("/pull/")[0] if earlier and earlier.url else None)
    except NotGitHub:
        return Target(remote, there)
    except NoGh:
        # With no gh to ask, only the name of the host can show that it is not needed.
        found = ADDRESS.match(addresses[remote]) if ":" in addresses[remote] else None
        if not found or "github" in found["host"].lower():
            raise
        return Target(remote, there)
    homes = [name for name, address in addresses.items() if _full_name(address).lower() == repo.full_name.lower()]
    if homes and there.remote not in homes:
        there = Source.on(homes[0], there.branch)
    if remote in homes or len(addresses) == 1:
        return Target(remote, there, repo)
    return Target(remote, there, repo, _fork_owner(gh, repo, remote, addresses[remote]))


def _full_name(address: str) -> str:
    return "/".join(re.split("[:/]", address.rstrip("/").removesuffix(".git"))[-2:])


def _fork_owner(gh: Gh, repo: Repo, remote: str, address: str) -> str | None:
    """An address may hold a password, or an alias of ssh for its host, so gh is given only the name."""
    try:
        found = gh.json("repo", "view", _full_name(address), "--json", "url", repo=repo)
    except (Unavailable, NotLoggedIn):
        raise
    except GhError as error:
        raise Invalid(
            f"branches are pushed to {remote}, which gh does not find beside {repo.full_name}. Choose a remote with: "
            f"git config remote.pushDefault NAME ({error})"
        ) from None
    pushed_to = Repo.at(found["url"])
    return None if pushed_to == repo else pushed_to.owner


def require_reachable(repository: Repository, target: Target, failures: dict[str, NoAnswer]) -> None:
    """`failures` are those of a fetch just now."""
    for name in (target.remote, str(target.base.remote)):
        error = failures.get(name)
        if error and _is_outage(error):
            raise Offline(f"{name} cannot be reached. Try again later: {error}")
        if error:
            raise Invalid(f"--pr needs the remote {name}, which cannot be read. Mend that, and try again: {error}")
    if not repository.has(target.base.ref):
        branch, remote = target.base.branch, target.base.remote
        raise Invalid(f"{remote} has no branch {branch} to merge into. Push it first: git push {remote} {branch}")


def _is_outage(error: NoAnswer) -> bool:
    return not error.is_for_good and bool(NO_CONNECTION.search(str(error)))


def unpushed(repository: Repository, target: Target, heads: Collection[str]) -> list[str]:
    """A note on the user's commits that a pull request would publish, if there are any."""
    parts = [merged.delivered_part(repository, head, target.base.ref) for head in heads]
    lines = listed(repository, heads, [target.base.ref, *filter(None, parts)])
    if not lines:
        return []
    how_many = count(len(lines), "commit")
    return [f"The pull request includes {how_many} of yours that {target.base.name} lacks: {named(lines)}."]


def listed(repository: Repository, heads: Collection[str], without: Collection[str]) -> list[str]:
    log = repository.git("log", "--no-merges", "--format=%h %s", *heads, "--not", *without, "--")
    return [inert.line(line, 80) for line in log.split("\n") if line]


def push(repository: Repository, remote: str, branch: str, commit: str) -> None:
    """With the user's hooks. It only ever adds commits."""
    variables = environment() | {"LANGUAGE": "en"}
    if not (sys.stdin and sys.stdin.isatty()):
        variables["GIT_TERMINAL_PROMPT"] = "0"
    options = "-q", "--no-force", "--no-follow-tags"
    # A hook is told the local branch, and some look at its name.
    what = HEADS + branch if repository.resolve(HEADS + branch) == commit else commit
    command = ["git", "-c", f"remote.{remote}.mirror=false", "push", *options, "--", remote, f"{what}:{HEADS}{branch}"]
    try:
        Remote(repository, remote).push_large_files(commit)
        _run(command, repository, variables)
    except subprocess.TimeoutExpired:
        raise Offline(f"{branch} is made, but its push to {remote} did not end. Try again later") from None
    except NoAnswer as error:
        said = f"{branch} is made, but cannot be pushed to {remote}: {error}"
        if re.search(r"\((fetch first|non-fast-forward)\)|but expected", str(error)):
            raise Overtaken(said) from None
        if _is_outage(error):
            raise Offline(said) from None
        raise GitError(said) from None
    # git does this itself only in a clone that is set to fetch every branch.
    repository.answer("update-ref", Source.on(remote, branch).ref, commit)


def _run(command: list[str], repository: Repository, variables: dict[str, str]) -> None:
    # The output goes to a file, since a shared ssh connection may outlive the command and hold a pipe open.
    with tempfile.TemporaryFile() as output:
        done = subprocess.run(
            command, cwd=repository.top, env=variables, input=b"", stdout=output, stderr=output, timeout=PUSH_SECONDS
        )
        output.seek(0)
        lines = output.read().decode(errors="replace").splitlines()
    if done.returncode:
        raise NoAnswer(" ".join(word for line in lines if not line.startswith("hint:") for word in line.split()))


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
