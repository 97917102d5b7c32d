"""Merges commits from outside into the integration branch: those of its base, and what others add to a delivery.

The base becomes a second parent. A delivered branch does not, since it has copies of the branch's own commits.
"""

from collections.abc import Sequence

from coordinator.git import commits, replay, trees
from coordinator.git.commits import BRINGS, Commit
from coordinator.git.repository import Repository
from coordinator.git.trees import Merge
from datalayer.registries.deliveries import Incoming

SINCE = "Jetpack-Since: "
"""A commit that both sides counted as having. On a merge of the base, those up to it are no longer the branch's own."""
BASE, ADDED = "base", "added"


def trailers(incoming: Incoming) -> list[str]:
    kind = BASE if incoming.is_base else ADDED
    return [f"{BRINGS}{kind} {incoming.commit} {incoming.name}", *(SINCE + commit for commit in incoming.since)]


def brought_by(commit: Commit) -> Incoming | None:
    for trailer in commit.trailers(BRINGS):
        words = trailer.split(" ")
        if len(words) == 3:
            return Incoming(words[2], words[1], is_base=words[0] == BASE)
    return None


def added_by(commit: Commit) -> Incoming | None:
    """What the commit has taken in from a delivered branch."""
    brought = brought_by(commit)
    return brought if brought and not brought.is_base else None


def merge(repository: Repository, tip: str, incoming: Incoming) -> Merge:
    sides = [tip, incoming.commit]
    if incoming.since:
        sides = [_commit(repository, [side, *incoming.since], repository.tree_of(side), "Side\n") for side in sides]
    return trees.merge_commits(repository, *sides)


def draft(repository: Repository, tip: str, incoming: Incoming, merged: Merge) -> str:
    """What an agent's work on a merge is measured from, so that the edits of others never count as its own. A file
    that conflicts has their version there."""
    theirs = trees.listing(repository, incoming.commit) if merged.conflicts else {}
    edits = {path: replay.entry_in(repository, theirs, path) for path in merged.conflicts if path != "."}
    tree = trees.edit(repository, merged.tree, edits)
    return create(repository, tip, incoming, tree, f"Draft the merge of {incoming.name}\n")


def before_own_edits(repository: Repository, landed: Commit) -> str:
    """The commit to compare a landed one with. For a merge, that has all that git could merge by itself."""
    brought = brought_by(landed)
    if not (brought and repository.has(brought.commit)):
        return landed.parent
    brought = brought._replace(since=tuple(filter(repository.has, landed.trailers(SINCE))))
    return draft(repository, landed.parent, brought, merge(repository, landed.parent, brought))


def create(repository: Repository, tip: str, incoming: Incoming, tree: str, text: str) -> str:
    return _commit(repository, [tip, incoming.commit] if incoming.is_base else [tip], tree, text)


def land(repository: Repository, work: Commit, onto: str, tree: str, text: str) -> str:
    """The commit by which any change lands with this tree. It is `onto` if there is nothing to add."""
    if brought := brought_by(work):
        return create(repository, onto, brought, tree, text)
    if tree == repository.tree_of(onto):
        return onto
    return commits.create(repository, onto, tree, text).id


def _commit(repository: Repository, parents: Sequence[str], tree: str, text: str) -> str:
    options = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    commit = repository.git("commit-tree", *options, tree, given=text)
    repository.note_commit(commit, tree, parents)
    return commit
