"""The branch that a delivery is written to, and what on it must be kept."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from coordinator.git import commits, incoming, merged, sources
from coordinator.git.merged import DeliveryRecord
from coordinator.git.repository import ATTEMPT_BRANCHES, Repository
from coordinator.git.sources import HEADS, Source
from datalayer import Invalid
from datalayer.model.changes import Change
from datalayer.model.flags import named
from datalayer.registries.deliveries import Incoming, PullRequest

FOLDER = "jetpack/"
MOST_OF_TITLE = 50


class Branch(NamedTuple):
    name: str
    local: str | None
    """The commit of the user's branch of this name."""
    kept: dict[str, str]
    """The commits to go on from, by the names of their branches. With none, the delivery starts afresh."""
    pushed: str | None = None
    """The last commit that jetpack has pushed to it."""


class Wish(NamedTuple):
    """What a branch is wanted for."""

    name: str | None
    title: str
    remote: str | None
    bases: Sequence[str]
    keys: Collection[str]
    """Those of the work that is to be delivered."""
    finished: Collection[str]
    """The branches of pull requests that are merged or closed."""


def of_request(repository: Repository, request: PullRequest) -> Branch:
    """If it has been deleted on the remote, it goes on from the last push."""
    there = Source.on(request.remote, request.head)
    theirs = repository.resolve(there.ref) or repository.resolve(f"{request.pushed}^{{commit}}")
    pushed = request.pushed if repository.has(request.pushed) else None
    return _published(repository, there, theirs)._replace(pushed=pushed)


def _published(repository: Repository, there: Source, theirs: str | None) -> Branch:
    """A branch that has been pushed. The local copy is kept too, if the user has commits of their own on it."""
    name = there.branch
    local = repository.resolve(HEADS + name)
    kept = {there.name: theirs} if theirs else {}
    if not local or (theirs and repository.is_ancestor(local, theirs)):
        return Branch(name, local, kept)
    is_delivery = any(it.commit == local for it in merged.deliveries(repository))
    was_rewritten_there = repository.answer("merge-base", "--fork-point", there.ref, local) == local
    if not (was_rewritten_there or (is_delivery and _current(repository) != name)):
        kept[name] = local
    return Branch(name, local, kept)


def _current(repository: Repository) -> str:
    return (repository.answer("symbolic-ref", "-q", "HEAD") or "").removeprefix(HEADS)


def choose(repository: Repository, wish: Wish) -> Branch:
    """For work with no open pull request. No branch is overwritten but an earlier delivery that nobody has used."""
    if wish.name:
        _require_valid(repository, wish.name)
    delivered = {delivery.branch for delivery in merged.deliveries(repository)}
    current = _current(repository) if delivered else None
    if current and current in delivered and wish.name in (None, current):
        branch = _if_usable(repository, current, wish, is_current=True)
        if branch:
            return branch
    for name in [wish.name] if wish.name else _names(wish.title):
        if branch := _if_usable(repository, name, wish, is_current=False):
            return branch
    raise Invalid(f"the branch {wish.name} exists, and delivering would overwrite it. Give --branch another name")


def beside(repository: Repository, branch: Branch) -> Branch:
    """Where a delivery goes while its own branch is checked out."""
    ours = {(it.branch, it.commit) for it in merged.deliveries(repository)}
    for name in (f"{branch.name}-{number}" for number in count(2)):
        local = repository.resolve(HEADS + name)
        if not local or ((name, local) in ours and not repository.is_checked_out(name)):
            break
    return branch._replace(name=name, local=local)


def _names(title: str) -> Iterator[str]:
    words = re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower())
    stem = FOLDER + ("-".join(words)[:MOST_OF_TITLE].rstrip("-") or "delivery")
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def _require_valid(repository: Repository, name: str) -> None:
    if name.startswith(("-", "@", ATTEMPT_BRANCHES)) or not repository.succeeds("check-ref-format", "--branch", name):
        raise Invalid(f"{name!r} cannot be the name of a branch. Give --branch another")


def _existing(repository: Repository, name: str, remote: str | None) -> tuple[str | None, str | None]:
    """The commits of the branch of this name, here and on the remote."""
    here = HEADS + name
    there = Source.on(remote, name).ref if remote else None
    listed = repository.git("for-each-ref", "--format=%(refname) %(objectname)", *filter(None, (here, there)))
    found = dict(line.split(" ") for line in listed.split("\n") if line)
    if inside := next((ref.removeprefix(HEADS) for ref in found if ref.startswith(f"{here}/")), None):
        raise Invalid(f"git cannot have a branch {name} beside {inside}. Give --branch another name")
    return found.get(here), found.get(there or "")


def _if_usable(repository: Repository, name: str, wish: Wish, *, is_current: bool) -> Branch | None:
    """A branch that does not exist, or one that holds an earlier delivery."""

    def holds_this_work(commit: str) -> bool:
        last = last_delivery(repository, name, commit, wish.bases)
        keys = set(last.keys if last else ())
        # Another clone's delivery has left no record here. Trailers show it, but any branch with the work has those.
        if not wish.name and name != repository.branch:
            keys |= merged.names_in(repository, commit, "--not", *wish.bases)
        return not keys.isdisjoint(wish.keys)

    local, theirs = _existing(repository, name, wish.remote)
    if wish.remote and theirs:
        is_finished = name in wish.finished and not wish.name
        if is_finished or not holds_this_work(theirs):
            return None
        return _published(repository, Source.on(wish.remote, name), theirs)
    if not local:
        return Branch(name, None, {})
    if is_current:
        return Branch(name, local, {name: local}) if holds_this_work(local) else None
    is_delivery = any((it.branch, it.commit) == (name, local) for it in merged.deliveries(repository))
    if not is_delivery or repository.is_checked_out(name):
        return None
    if any(merged.contains(repository, base, local) for base in wish.bases):
        return None
    return Branch(name, local, {})


def last_delivery(repository: Repository, name: str, head: str, bases: Sequence[str]) -> DeliveryRecord | None:
    """The newest delivery to the branch of this name that `head` has, and the bases do not."""
    recorded = {it.commit: it for it in merged.deliveries(repository) if it.branch == name}
    if not recorded:
        return None
    history = repository.git("rev-list", "--topo-order", head, "--not", *bases, "--").split()
    return next((recorded[commit] for commit in history if commit in recorded), None)


def delivered_keys(repository: Repository, branch: Branch, bases: Sequence[str]) -> set[str]:
    """The keys of the work that is on the branch. Another clone may have delivered it, so trailers count too."""
    keys: set[str] = set()
    heads = list(branch.kept.values())
    # What somebody has rewritten still counts as delivered. What they have only reset is delivered again.
    if heads and branch.pushed and not repository.is_ancestor(heads[0], branch.pushed):
        heads.append(branch.pushed)
    for head in heads:
        last = last_delivery(repository, branch.name, head, bases)
        keys.update(last.keys if last else ())
    if heads:
        keys |= merged.names_in(repository, *heads, "--not", *bases)
    return keys


def added_to(repository: Repository, branch: Branch, name: str, bases: Sequence[str], tip: str) -> Incoming | None:
    """What people have done to one of the kept branches, unless the integration branch at `tip` has taken it in."""
    head = branch.kept[name]
    ours = merged.own(repository, bases, tip).commits
    taken = [added for added in map(incoming.added_by, ours) if added and repository.has(added.commit)]
    if any(added.commit == head for added in taken):
        return None
    if delivered_keys(repository, branch, bases).isdisjoint(map(merged.key, ours)):
        return Incoming(name, head, is_base=False)  # The integration branch has been deleted and cut again.
    last = last_delivery(repository, branch.name, head, bases)
    if (last and last.commit == head) or (branch.pushed and repository.is_ancestor(head, branch.pushed)):
        return None
    # Only what came after these is new: what was last taken in or pushed, and the last delivery.
    seen = [added.commit for added in taken if added.name == name][-1:]
    if branch.pushed and name != branch.name and (not seen or repository.is_ancestor(seen[0], branch.pushed)):
        seen = [branch.pushed]
    if last:
        seen.append(last.commit)
    seen += [added.commit for added in taken if repository.is_ancestor(added.commit, head)]
    return Incoming(name, head, tuple(sources.independent(repository, seen)), is_base=False)


def record_merge(repository: Repository, request: PullRequest, head: str | None, merged_as: str | None) -> None:
    """GitHub has said which commit holds the work, which git cannot always tell after a squash."""
    if not (merged_as and repository.has(merged_as)) or repository.is_ancestor(request.pushed, merged_as):
        return
    # A push may have come too late for the merge, or jetpack may have died before it recorded its last one.
    merged_head = request.pushed
    if head and repository.merge_base(head, request.pushed) in (head, request.pushed):
        merged_head = head
    last = last_delivery(repository, request.head, merged_head, [merged_as])
    if not last:
        return
    ours = merged.own(repository, [merged_as], repository.ref).commits if repository.has(repository.ref) else []
    taken = [it for it in ours if (added := incoming.added_by(it)) and added.name == request.name]
    keys = [*last.keys, *map(merged.key, taken)]
    repository.git("update-ref", "--stdin", given=merged.recording(repository, request.head, merged_as, keys))


def delivered_commit(repository: Repository, head: str, change: Change) -> str | None:
    """The commit that has a landed change on the delivered branch at `head`."""
    if commit := repository.find(commits.ATTEMPT + change.name, "--ignore-missing", head):
        return commit
    # A change has no commit of its own if the branch had all that it did.
    is_included = any(it.commit == head and change.name in it.keys for it in merged.deliveries(repository))
    return head if is_included else None


def unpushed(repository: Repository, branch: Branch, bases: Collection[str]) -> list[str]:
    """A note on the commits that the user has made on their copy of the branch, if there are any."""
    if branch.name not in branch.kept:
        return []
    elsewhere = [commit for name, commit in branch.kept.items() if name != branch.name]
    local = branch.kept[branch.name]
    last = last_delivery(repository, branch.name, local, [*bases])
    listed = commits.listed(repository, [local], [*bases, *elsewhere, *([last.commit] if last else [])])
    return [f"The pull request includes what you committed on {branch.name}: {named(listed)}."] if listed else []
