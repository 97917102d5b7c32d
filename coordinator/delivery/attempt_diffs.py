"""What one attempt did itself, whether or not that has landed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from coordinator.delivery import diffs
from coordinator.delivery.diffs import ChangedFile
from coordinator.git.repository import DEFAULT_BRANCH, Repository
from datalayer import NotFound
from datalayer.engine.store import Store
from datalayer.model.changes import Change
from datalayer.tasks import changes, rows


class AttemptDiff(NamedTuple):
    change: Change
    continues: int | None
    """The attempt whose work it went on from, if that work is left out of `files` and `patch`."""
    files: list[ChangedFile]
    patch: str


def attempt_diff(store: Store, task_id: str, number: int, paths: Sequence[str] | None) -> AttemptDiff | None:
    """None if it has saved nothing. The patch is of `paths`, and is empty if they are None."""
    own = store.read(lambda tx: changes.of(tx, rows.get(tx, task_id).id))
    change = next((it for it in reversed(own) if it.attempt == number), None)
    if not (change and change.has_files and change.base and change.commit):
        return None
    repository = Repository.for_reading(Path.cwd(), change.branch or DEFAULT_BRANCH)
    if not repository.has(change.commit):
        raise NotFound(f"the work of attempt {number} is not in this clone, or git has cleared it away")
    old = change.base
    continues = None
    earlier = next((it for it in own if it.id == change.started_from), None)
    # On another base, the difference between the two would have other tasks' work in it.
    if earlier and earlier.commit and earlier.base == change.base and repository.has(earlier.commit):
        old = earlier.commit
        continues = earlier.attempt
    return AttemptDiff(change, continues, *diffs.between(repository, old, change.commit, paths))
