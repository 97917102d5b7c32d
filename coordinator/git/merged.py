"""Which of the integration branch's commits its base has, however they were merged.

A merge keeps the commits, and a rebase keeps their trailers. A squash may keep only their effect on the files.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from coordinator.git import commits, incoming, trees
from coordinator.git.commits import Commit
from coordinator.git.repository import RETIRED, GitError, Repository, fields

DELIVERIES = "refs/jetpack/deliveries/"
"""Each names a commit on top of a delivered one. Its message has the branch's name, and then the keys that it holds."""
MOST_CANDIDATES = 100
RETIRES = "Jetpack-Retires: second parent"
STARTED_AGAIN = f"Start again from the merged work\n\n{RETIRES}\n"
"""A branch on a remote is never rewritten. It starts again with a merge that takes nothing from its earlier tip."""


class DeliveryRecord(NamedTuple):
    branch: str
    commit: str
    keys: list[str]


class Own(NamedTuple):
    """What a branch has beyond its base, oldest first."""

    commits: list[Commit]
    merges: list[Commit]


def key(commit: Commit) -> str:
    """What a commit is known by, also after it has been made again on another parent."""
    if names := commit.trailers(commits.ATTEMPT):
        return names[-1]
    added = incoming.added_by(commit)
    return added.commit if added else commit.id


def recording(repository: Repository, branch: str, commit: str, keys: Iterable[str]) -> str:
    """The input for `git update-ref --stdin` that records a delivery."""
    text = "\n".join([branch, "", *sorted(keys)]) + "\n"
    note = commits.create(repository, commit, repository.tree_of(commit), text)
    return f"update {DELIVERIES}{commit} {note.id}\n"


def deliveries(repository: Repository) -> list[DeliveryRecord]:
    listed = repository.git("for-each-ref", "--format=%(parent) %(contents)%00", DELIVERIES)
    return [DeliveryRecord(branch, commit, keys) for commit, branch, *keys in map(str.split, fields(listed))]


def contains(repository: Repository, head: str, commit: str) -> bool:
    """Whether `head` has the commit, or has at some time had all that it changes. Later edits make no difference."""
    base = repository.merge_base(head, commit)
    if base is None or base in (commit, head):
        return base == commit
    paths = {change.path for change in trees.diff(repository, base, commit)}
    for candidate in _touching(repository, f"{base}..{head}", paths):
        with suppress(GitError):
            if trees.merge(repository, base, candidate, commit) == (repository.tree_of(candidate), []):
                return True
    return False


def _touching(repository: Repository, within: str, paths: set[str]) -> list[str]:
    """The commits, oldest first, by which all the paths have been changed, and which change one of them."""
    log = repository.git("log", "--reverse", "-z", "--no-renames", "--name-only", "--format=%x01%H", within, "--")
    found = []
    untouched = set(paths)
    for entry in log.split("\1")[1:]:
        commit, *changed = (name.removeprefix("\n") for name in fields(entry))
        untouched.difference_update(changed)
        if not untouched and not paths.isdisjoint(changed):
            found.append(commit)
    return found[:MOST_CANDIDATES]


def own(repository: Repository, heads: Sequence[str], tip: str) -> Own:
    """The commits that only `tip` has, since its branch last started again."""
    found, merges = commits.history(repository, tip, heads)
    behind = [f"{commit.id}^2" for commit in merges if RETIRES in commit.message]
    behind += [since for commit in merges for since in commit.trailers(incoming.SINCE)]
    if behind:
        found, merges = commits.history(repository, tip, [*heads, *behind])
    old_landings = list(filter(_is_landing_of_format_1, merges))
    if old_landings:
        return _with_format_1(repository, [*heads, *behind], tip, old_landings[-1].id)
    return Own(found, [commit for commit in merges if RETIRES not in commit.message])


def _is_landing_of_format_1(merge: Commit) -> bool:
    """Format 1 landed a task by merging its job's own commits."""
    is_of_task = merge.subject.startswith("Merge bd-") and merge.trailers(commits.ATTEMPT)
    return bool(is_of_task and not merge.trailers(commits.TASK))


def landed_by_format_1(repository: Repository, tip: str) -> list[Commit]:
    ids = repository.git("rev-list", "--merges", "--topo-order", "--reverse", tip, "--").split()
    return list(filter(_is_landing_of_format_1, commits.read_all(repository, ids))) if ids else []


def _with_format_1(repository: Repository, heads: Sequence[str], tip: str, last_landing: str) -> Own:
    """Up to the last such landing, each merge counts as one commit."""
    ids = repository.git("rev-list", "--first-parent", "--reverse", last_landing, "--not", *heads, "--").split()
    later = own(repository, [*heads, last_landing], tip)
    return Own(commits.read_all(repository, ids) + later.commits, later.merges)


def edited_in(repository: Repository, merges: Sequence[Commit]) -> dict[str, Commit]:
    """The files that were resolved or mended in these merges, each with the last merge that did so."""
    if not merges:
        return {}
    by_id = {commit.id: commit for commit in merges}
    options = "--no-walk=unsorted", "--stdin", "--remerge-diff", "-z", "--no-renames", "--name-only"
    log = repository.git("log", *options, "--format=%x01%H", given="".join(f"{id}\n" for id in by_id))
    edited: dict[str, Commit] = {}
    for entry in log.split("\1")[1:]:
        id, *paths = (name.removeprefix("\n") for name in fields(entry))
        edited |= dict.fromkeys(filter(None, paths), by_id[id])
    return edited


def unmerged(repository: Repository, head: str, tip: str) -> list[Commit]:
    """The commits up to `tip` that `head` lacks, oldest first."""
    return lacking(repository, [head], tip, own(repository, [head], tip)).commits


def has_unmerged(repository: Repository) -> bool:
    """Whether the branch has work that neither the user's branch has, nor its upstream."""
    tip = repository.resolve(repository.ref)
    if not tip or repository.is_ancestor(tip, "HEAD"):
        return False
    heads = ["HEAD", *filter(None, [repository.resolve("HEAD@{upstream}")])]
    return bool(lacking(repository, heads, tip, own(repository, heads, tip)).commits)


def lacking(repository: Repository, heads: Sequence[str], tip: str, ours: Own) -> Own:
    """What is left of `ours` without all that one of the heads has in another form."""
    merged: set[str] = set()
    for head in heads if ours.commits else ():
        if not ours.merges and repository.is_ancestor(head, tip):
            continue  # It has not moved since the work began.
        if contains(repository, head, tip):
            return Own([], [])
        merged |= _merged_keys(repository, head, ours.commits)
    left = [commit for commit in ours.commits if key(commit) not in merged]
    return Own(left, [commit for commit in ours.merges if key(commit) not in merged])


def _merged_keys(repository: Repository, head: str, ours: Sequence[Commit]) -> set[str]:
    """The keys of what `head` has, as trailers or the records of deliveries show."""
    merged = names_in(repository, head, f"^{ours[0].id}")
    keys = set(map(key, ours))
    # The last delivery of a branch holds the most, and spares looking for those before it.
    recorded = sorted(deliveries(repository), key=lambda it: len(it.keys), reverse=True)
    for delivery in recorded:
        if keys.intersection(delivery.keys) - merged and _was_merged(repository, head, delivery):
            merged.update(delivery.keys)
    # A delivery also has the commits that the user had not pushed.
    by_people = [commit.id for commit in ours if key(commit) == commit.id and commit.id not in merged]
    for delivery in recorded if by_people else ():
        if repository.is_ancestor(by_people[0], delivery.commit) and has_delivery(repository, head, delivery.commit):
            merged.update(repository.git("rev-list", delivery.commit, f"^{head}", "--").split())
    for commit in ours:
        added = incoming.added_by(commit)
        if added and key(commit) not in merged and contains(repository, head, added.commit):
            merged.add(key(commit))
    return merged


def has_delivery(repository: Repository, head: str, commit: str) -> bool:
    """Whether `head` has all of a delivered branch, in any form."""
    names = names_in(repository, commit, f"^{head}")
    if names and names <= names_in(repository, head, f"^{commit}"):
        return True
    recorded = deliveries(repository)
    delivery = next((it for it in recorded if it.commit == commit), None)
    if not delivery:
        return contains(repository, head, commit)
    # The commit that GitHub has named as its merge is recorded with the same keys.
    same = [it.commit for it in recorded if it.branch == delivery.branch and set(delivery.keys) <= set(it.keys)]
    return any(repository.is_ancestor(it, head) for it in same) or _was_merged(repository, head, delivery)


def delivered_part(repository: Repository, branch: str, upstream: str) -> str | None:
    """The last of a branch's unpushed commits that its upstream has in another form, from a squashed delivery."""
    if repository.is_ancestor(branch, upstream) or repository.is_ancestor(upstream, branch):
        return None
    found = None
    for delivery in deliveries(repository):
        shared = repository.merge_base(branch, delivery.commit)
        if not shared or repository.is_ancestor(shared, found or upstream) or repository.is_ancestor(shared, upstream):
            continue
        if has_delivery(repository, upstream, delivery.commit):
            found = shared
    return found


def _was_merged(repository: Repository, head: str, delivery: DeliveryRecord) -> bool:
    if contains(repository, head, delivery.commit):
        return True
    # Somebody may have added to the delivered branch before they merged it.
    branches = f"refs/heads/{delivery.branch}", f"refs/remotes/*/{delivery.branch}"
    tips = repository.git("for-each-ref", "--format=%(objectname)", f"--contains={delivery.commit}", *branches)
    return any(contains(repository, head, tip) for tip in set(tips.split()) - {delivery.commit})


def names_in(repository: Repository, *revisions: str) -> set[str]:
    """The names of the changes that these commits have landed."""
    messages = repository.git("log", "--format=%B", "-F", f"--grep={commits.ATTEMPT}", *revisions, "--")
    return set(re.findall(rf"(?m)^\s*{commits.ATTEMPT}(\S+)", messages))


def ever_landed(repository: Repository, branch: str) -> set[str]:
    """The names of the changes that are on an integration branch, or have gone from there to the user's."""
    # A pattern without a wildcard would stand for a folder, so the last letter of the name is made one.
    on_remotes = f"--remotes=*/{branch[:-1]}[{branch[-1]}]"
    tips = "HEAD", f"refs/heads/{branch}", on_remotes, f"--glob={RETIRED}*", f"--glob={DELIVERIES}*"
    return names_in(repository, "--ignore-missing", *tips)
