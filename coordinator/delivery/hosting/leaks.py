"""The last search for secrets, before a push.

A run searches each change as it lands. Nothing has searched what an earlier version landed, or what a person
committed on the integration branch, or on a base that is ahead of the remote's.
"""

from collections.abc import Sequence

from coordinator.git import added_secrets, commits
from coordinator.git.added_secrets import Secret
from coordinator.git.repository import Repository
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.tasks import changes

WITH_SECRET = "org = :org AND id IN (SELECT item_id FROM flags WHERE kind = 'secret')"


def unapproved(store: Store, repository: Repository, tip: str, known: Sequence[str]) -> list[Secret]:
    """Those that any commit up to `tip` has, and none of the `known` ones: the remote's base, and what it was sent."""
    approved = store.read(_approved_commits)

    def is_approved(secret: Secret) -> bool:
        return any(_adds(repository, commit, secret) for commit in approved)

    plain, merges = commits.history(repository, tip, known)
    return added_secrets.in_commits(repository, [*plain, *merges], known, is_approved)


def _approved_commits(tx: Transaction) -> list[str]:
    """A change that is flagged for a secret lands only once a person has approved it."""
    return [it.landed_as for own in changes.by_task(tx, WITH_SECRET).values() for it in own if it.landed_as]


def _adds(repository: Repository, commit: str, secret: Secret) -> bool:
    if not (repository.has(commit) and added_secrets.is_in(repository, commit, secret)):
        return False
    return not added_secrets.is_in(repository, f"{commit}^", secret)
