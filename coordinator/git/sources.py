"""The branches that work follows, and fetching them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from coordinator.git import config
from coordinator.git.remote import NoAnswer, Remote
from coordinator.git.repository import Repository

HEADS, REMOTES = "refs/heads/", "refs/remotes/"
FETCH_SECONDS = 30


class Source(NamedTuple):
    ref: str
    remote: str | None = None

    @classmethod
    def on(cls, remote: str, branch: str) -> Self:
        return cls(f"{REMOTES}{remote}/{branch}", remote)

    @property
    def name(self) -> str:
        return self.ref.split("/", 2)[-1]

    @property
    def branch(self) -> str:
        """Without its remote."""
        return self.name.removeprefix(f"{self.remote}/") if self.remote else self.name


def remotes(repository: Repository) -> dict[str, str]:
    """The address of each, as the user wrote it."""
    return config.named(repository.config, "remote", "url")


def named(repository: Repository, ref: str) -> Source:
    owners = [remote for remote in remotes(repository) if ref.startswith(f"{REMOTES}{remote}/")]
    return Source(ref, max(owners, key=len, default=None))


def upstream(repository: Repository, ref: str) -> Source | None:
    branch = ref.removeprefix(HEADS)
    remote = config.value_of(repository.config, f"branch.{branch}.remote")
    merge = config.value_of(repository.config, f"branch.{branch}.merge")
    if not (merge and merge.startswith(HEADS)):
        return None
    if remote == ".":
        return Source(merge)
    return Source.on(remote, merge.removeprefix(HEADS)) if remote and remote in remotes(repository) else None


def of_base(repository: Repository, ref: str) -> list[Source]:
    """Its upstream, if it has one, and then the base itself."""
    return [source for source in (upstream(repository, ref), named(repository, ref)) if source]


def tracked(repository: Repository, ref: str) -> Source | None:
    """The base's branch on a remote."""
    return next((source for source in of_base(repository, ref) if source.remote), None)


def push_remote(repository: Repository, ref: str) -> str | None:
    """Where git would push a branch that was cut from this one."""
    known = remotes(repository)
    branch = ref.removeprefix(HEADS)
    keys = f"branch.{branch}.pushremote", "remote.pushdefault"
    choices = [config.value_of(repository.config, key) for key in keys]
    there = tracked(repository, ref)
    theirs = there.remote if there else None
    # By custom, `upstream` is the project that `origin` is a fork of, and few may push there.
    choices += ["origin", theirs] if theirs == "upstream" else [theirs, "origin"]
    if len(known) == 1:
        choices += known
    return next((name for name in choices if name in known), None)


def fetch(
    repository: Repository,
    sources: Iterable[Source],
    is_halted: Callable[[], bool] = lambda: False,
    seconds: float = FETCH_SECONDS,
) -> dict[str, NoAnswer]:
    """One try for each remote. Returns why those failed that did."""
    branches = defaultdict(set)
    for source in sources:
        if source.remote:
            branches[source.remote].add(source.branch)
    failures = {}
    for name, wanted in branches.items():
        remote = Remote(repository, name)
        remote.limit = seconds
        remote.is_halted = is_halted
        try:
            with remote.alone():
                remote.fetch(*(f"{branch}*" for branch in sorted(wanted)))
        except NoAnswer as error:
            failures[name] = error
    return failures


def tips(repository: Repository, sources: Iterable[Source]) -> dict[Source, str]:
    """The commit of each that exists."""
    wanted = list(dict.fromkeys(sources))
    given = "".join(f"{source.ref}^{{commit}}\n{source.ref}^{{tree}}\n" for source in wanted)
    answers = repository.git("cat-file", "--batch-check=%(objectname)", given=given).splitlines()
    found = {}
    for source, commit, tree in zip(wanted, answers[::2], answers[1::2], strict=True):
        if not commit.endswith(" missing"):
            found[source] = commit
            repository.trees[commit] = tree
    return found


def independent(repository: Repository, commits: Iterable[str]) -> list[str]:
    """Those that no other of them contains, in the same order."""
    distinct = list(dict.fromkeys(commits))
    if len(distinct) < 2:
        return distinct
    kept = repository.git("merge-base", "--independent", *distinct).split()
    return [commit for commit in distinct if commit in kept]
