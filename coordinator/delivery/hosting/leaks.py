"""The last search for secrets, before a push.

A run searches each change as it lands. Nothing has searched what an earlier version landed, or what a person
committed on the integration branch, or on a base that is ahead of the remote's.
"""

from collections.abc import Sequence

from coordinator.git import added_secrets, commits, replay, trees
from coordinator.git.added_secrets import Secret
from coordinator.git.commits import Commit
from coordinator.git.repository import Repository
from coordinator.git.trees import ABSENT, FileChange
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.tasks import changes

WITH_SECRET = "org = :org AND id IN (SELECT item_id FROM flags WHERE kind = 'secret')"


def unapproved(store: Store, repository: Repository, tip: str, known: Sequence[str]) -> list[Secret]:
    """Those that any commit up to `tip` has, and none of the `known` ones: the remote's base, and what it was sent."""
    approved = store.read(_approved_commits)

    def is_allowed(secret: Secret) -> bool:
        if any(added_secrets.is_in(repository, commit, secret) for commit in known[1:]):
            return True
        return any(_adds(repository, commit, secret) for commit in approved)

    plain, merges = commits.history(repository, tip, known)
    new = [*plain, *merges]
    in_files = added_secrets.find(repository, known[0], _every_version(repository, known[0], new), is_allowed)
    in_messages = [secret for commit in new for secret in added_secrets.in_message(commit)]
    return [*in_files, *in_messages]


def _approved_commits(tx: Transaction) -> list[str]:
    """A change that is flagged for a secret lands only once a person has approved it."""
    return [it.landed_as for own in changes.by_task(tx, WITH_SECRET).values() for it in own if it.landed_as]


def _adds(repository: Repository, commit: str, secret: Secret) -> bool:
    if not (repository.has(commit) and added_secrets.is_in(repository, commit, secret)):
        return False
    return not added_secrets.is_in(repository, f"{commit}^", secret)


def _every_version(repository: Repository, base: str, new: Sequence[Commit]) -> list[FileChange]:
    """Each is compared with the base's file. A secret that a later commit takes out is published all the same."""
    pairs = [(commit.parent, commit.id) for commit in new if commit.parent]
    written = {(it.path, it.new) for own in trees.diff_each(repository, pairs) for it in own if it.new.mode != ABSENT}
    files = trees.listing(repository, base)
    found = [FileChange(path, replay.entry_in(repository, files, path), entry) for path, entry in sorted(written)]
    return [change for change in found if change.old != change.new]
