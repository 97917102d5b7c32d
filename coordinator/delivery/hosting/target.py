"""Finds where a branch is pushed and which repository its pull request is for, and checks that both can be reached."""

import re
from collections.abc import Collection
from typing import NamedTuple

from coordinator.git import commits, merged, sources
from coordinator.git.remote import NoAnswer
from coordinator.git.repository import Repository
from coordinator.git.sources import HEADS, REMOTES, Source
from coordinator.github.errors import GhError, NoGh, NotGitHub, NotLoggedIn, Offline, Unavailable
from coordinator.github.gh import Gh, Repo
from coordinator.render.words import count
from datalayer import Invalid
from datalayer.model.flags import named
from datalayer.registries.deliveries import PullRequest

NOT_GITHUB = "gh does not know {remote} as GitHub, so the branch is pushed there, and no pull request is opened."
ADDRESS = re.compile(r"(?:\w+://)?(?:[^@/]*@)?(?P<host>[^:/]+)[:/]")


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
    if earlier:
        there = Source.on(earlier.base_remote, earlier.base)
    else:
        there = sources.tracked(repository, base) or Source.on(remote, Source(base).name)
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
    # The remotes that point at the repository of the base. A branch that is pushed to any other is in a fork.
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
        found = gh.ask("repo", "view", _full_name(address), "--json", "url", repo=repo)
    except (Unavailable, NotLoggedIn):
        raise
    except GhError as error:
        raise Invalid(
            f"branches are pushed to {remote}, which gh does not find beside {repo.full_name}. Choose a remote with: "
            f"git config remote.pushDefault NAME ({error})"
        ) from None
    pushed_to = Repo.at(found["url"].word)
    return None if pushed_to == repo else pushed_to.owner


def require_reachable(repository: Repository, target: Target, failures: dict[str, NoAnswer]) -> None:
    """`failures` says why each remote failed that a fetch has just tried."""
    for name in (target.remote, str(target.base.remote)):
        error = failures.get(name)
        if error and error.is_outage:
            raise Offline(f"{name} cannot be reached. Try again later: {error}")
        if error:
            raise Invalid(f"--pr needs the remote {name}, which cannot be read. Mend that, and try again: {error}")
    if not repository.has(target.base.ref):
        branch, remote = target.base.branch, target.base.remote
        raise Invalid(f"{remote} has no branch {branch} to merge into. Push it first: git push {remote} {branch}")


def unpushed(repository: Repository, target: Target, heads: Collection[str]) -> list[str]:
    """A note on the user's commits that a pull request would publish, if there are any."""
    parts = [merged.delivered_part(repository, head, target.base.ref) for head in heads]
    lines = commits.listed(repository, heads, [target.base.ref, *filter(None, parts)])
    if not lines:
        return []
    how_many = count(len(lines), "commit")
    return [f"The pull request includes {how_many} of yours that {target.base.name} lacks: {named(lines)}."]
