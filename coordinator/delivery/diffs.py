"""The change of a task, a group or a plan: what has landed, and what waits."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.checkouts import last_run
from coordinator.git import commits
from coordinator.git.commits import Commit
from coordinator.git.repository import DEFAULT_BRANCH, Repository, fields
from coordinator.render.json import record_json
from datalayer import NotFound, Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model.records import Attempt
from datalayer.queries import listing
from datalayer.tasks import attempts, review, rows


class ChangedFile(NamedTuple):
    path: str
    added: int | None
    """Lines. None for a binary file."""
    removed: int | None


class Diff(NamedTuple):
    id: str
    commits: list[str]
    files: list[ChangedFile]
    patch: str

    def json(self) -> dict[str, Any]:
        return {"id": self.id, "commits": self.commits, "files": list(map(record_json, self.files)), "diff": self.patch}


def _work(tx: Transaction, item_id: str) -> tuple[Task, str | None, list[str], list[str]]:
    """The item, its integration branch, its landed commits, and those that wait, each in order."""
    item, (where, arguments), by_task = (
        rows.get(tx, item_id),
        listing.scope(tx, item_id),
        defaultdict[str, list[Attempt]](list),
    )
    made = sorted(attempts.of_runs(tx, where, **arguments), key=lambda it: it.ended_at or tx.now)
    for attempt in made:
        by_task[attempt.task_id].append(attempt)
    landed = {commit for own in by_task.values() for commit in review.standing_commits(own)}
    pending = [task.id for task in rows.subtree(tx, item) if task.pending_change in ("review", "approved")]
    waiting = [next(it.commit for it in reversed(by_task[id]) if it.commit) for id in pending]
    branch = next((it.branch for it in reversed(made) if it.branch), None)
    return item, branch, [it.commit for it in made if it.commit in landed and it.outcome == "completed"], waiting


def diff(store: Store, item_id: str, *, with_patch: bool, paths: Sequence[str] = ()) -> Diff:
    item, branch, landed, waiting = store.read(lambda tx: _work(tx, item_id))
    repository = Repository.for_reading(Path.cwd(), branch or DEFAULT_BRANCH)
    is_unfinished = item.claimable and not item.closed and not waiting
    if branch and (is_unfinished or not all(map(repository.has, [*landed, *waiting]))):
        repository = last_run.up_to_date(repository)
    if is_unfinished:
        kept = repository.kept_branches(item.id).items()
        waiting = [commit for branch, commit in kept if branch.rpartition(f"{item.id}-")[2].isdigit()][-1:]
    for commit in (ids := [*landed, *waiting]):
        if not repository.has(commit):
            raise NotFound(
                f"the commit {commit[:12]} of {item.id} is not in this clone. Fetch it, or look where it was made"
            )
    ranges = _ranges(repository, [commits.read(repository, id) for id in ids])
    options = "diff-tree", "-r", "-M", "--no-ext-diff", "--ignore-submodules=none"
    counts = [
        line
        for old, new in ranges
        for line in fields(repository.git(*options, "--no-renames", "-z", "--numstat", old, new))
    ]
    files = [
        ChangedFile(_text(path), *(int(number) if number.isdigit() else None for number in (added, removed)))
        for added, removed, path in (line.split("\t", 2) for line in counts)
    ]
    only = [f":(top,literal){path}" for path in paths]
    patches = (repository.git(*options, "-p", old, new, "--", *only, whole=True) for old, new in ranges if with_patch)
    return Diff(item.id, ids, files, _text("".join(patches)))


def _ranges(repository: Repository, changes: list[Commit]) -> list[tuple[str, str]]:
    """One for all of them, unless they cannot be told apart from other work that lies between."""
    try:
        return [(changes[0].parent, commits.combine(repository, changes[0].parent, changes))] if changes else []
    except commits.Conflict:
        return [(change.parent, change.id) for change in changes]


def _text(output: str) -> str:
    return output.encode(errors="surrogateescape").decode(errors="replace")
