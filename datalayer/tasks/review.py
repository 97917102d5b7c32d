"""What a person says of work: approving it, sending it back, and notes for those who come later."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.errors import IllegalTransition, Refused
from datalayer.model import hierarchy, transitions
from datalayer.model.records import Attempt, Task
from datalayer.tasks import attempts, completion, dependencies, edits, lifecycle, placement, rows, selection

Awaited = Literal["review", "gate", "no_change"]
MOST_TITLE = 100
MOST_RESULT = 2000


class Rejection(NamedTuple):
    task: Task
    added: Task | None
    """For a person's gate, the work that it now waits for."""
    waiting: list[Task]
    """The open tasks that wait for it again."""
    flagged: list[Task]
    """The finished tasks that were built on it."""


def awaited(task: Task, last: Attempt | None) -> Awaited | None:
    """What an approval would accept. `last` is the task's latest attempt."""
    if task.pending_change == "review":
        return "review"
    if task.assignee == "human" and task.status == "ready":
        return "gate"
    parked_by_run = task.status == "needs_human" and last and last.outcome == "asked"
    return "no_change" if parked_by_run and last and last.phase == "screen" else None


def approve(tx: Transaction, task: Task, comment: str | None) -> None:
    hierarchy.require_leaf(task)
    made = attempts.of(tx, task.id)
    if not (what := awaited(task, next(reversed(made), None))):
        remedy = "Answer it with: jetpack retry {} -r ANSWER" if task.status == "needs_human" else "See: jetpack why {}"
        state = "approved already" if task.pending_change == "approved" else f"{task.status}, and waits for no approval"
        raise IllegalTransition(f"{task.id} is {state}. {remedy.format(task.id)}")
    if any(attempt.agent == tx.actor and attempt.phase for attempt in made):
        raise Refused(f"{tx.actor} worked on {task.id}, so someone else must approve it")
    tx.log(task.id, "approved", comment or "")
    if what == "review":
        lifecycle.move(tx, [task], "retried", pending_change="approved", note=comment or "Approved")
    else:
        result = comment or ("Approved" if what == "gate" else "Accepted, with no change")
        completion.complete(tx, [task], result, "none", tx.actor)


def note(tx: Transaction, item: Task, text: str, *, now: bool) -> list[Task]:
    """Returns the tasks whose attempts it has interrupted."""
    tx.log(item.id, "noted", text)
    below = [task for task in rows.subtree(tx, item) if not task.pending_change] if now else []
    return _interrupt(tx, below, "It was interrupted for a note. Go on, with that in mind.")


def _interrupt(tx: Transaction, tasks: Sequence[Task], why: str) -> list[Task]:
    """Take tasks from the runs that hold them. Those runs stop the jobs and keep their work."""
    held = [task for task in tasks if task.held]
    running = completion.held_by_run(tx, held)
    for task in (held := [task for task in held if task.id in running]):
        tx.log(task.id, "interrupted")
        lifecycle.move(tx, [task], "released", why, note=why)
    return held


def in_the_way(tx: Transaction) -> list[Task]:
    """Waiting changes that hold the file of a ready task, and cannot land first since they are blocked again."""
    holders = rows.get_all(tx, sorted(set(selection.behind_pending_changes(tx).values())))
    return [task for task in holders.values() if task.blockers]


def make_way(tx: Transaction) -> list[Task]:
    """Otherwise each could wait for the other for ever. Their work stays on its branch."""
    why = "It waits for other work again, which needs its files. Bring its change up to date."
    for task in (found := in_the_way(tx)):
        tx.log(task.id, "interrupted", why)
        if task.status == "needs_human":
            lifecycle.move(tx, [task], "retried", note=why)
        else:
            lifecycle.change(tx, [task], pending_change=None, note=why, token=None)
    return found


def standing_commits(made: Sequence[Attempt]) -> list[str]:
    """The commits that a task's attempts have landed and not reverted, oldest first."""
    found: list[str] = []
    for attempt in made:
        if attempt.commit and attempt.outcome == "completed":
            found.append(attempt.commit)
        elif attempt.phase == "reverted":
            found.clear()
    return found


def reject(tx: Transaction, task: Task, comments: str, *, revert: bool) -> Rejection:
    hierarchy.require_leaf(task)
    made, was_done = attempts.of(tx, task.id), task.status == "completed"
    commits = standing_commits(made)
    is_gate = task.assignee == "human" and (was_done or task.status == "ready")
    if not (is_gate or was_done or (made and not task.closed)):
        raise IllegalTransition(f"{task.id} is {task.status}, with no work to send back. Use: jetpack note, or edit")
    if revert and not commits:
        raise IllegalTransition(f"{task.id} has no commit on the branch, so there is nothing to revert")
    later = built_on(tx, task)
    tx.log(task.id, "rejected", comments)
    if was_done and not is_gate:
        tx.log(task.id, "withdrawn", _earlier_work(task, commits, revert=revert))
    pending = "revert" if revert or task.pending_change == "revert" else None
    if task.status not in transitions.QUEUED:
        lifecycle.move(tx, [task], "released" if task.held else "retried", pending_change=None)
    # A lease that has only expired keeps its token, with which a late holder would go on and land the work.
    lifecycle.change(tx, [task], note=comments, attempts=0, pending_change=pending, token=None)
    added = _work_for_gate(tx, task, comments) if is_gate else None
    placement.to_top(tx, rows.get(tx, (added or task).id))
    later = sorted(rows.get_all(tx, [it.id for it in later]).values(), key=lambda it: it.rank.age)
    waiting = [it for it in later if not it.closed and it.blockers]
    _interrupt(tx, waiting, f"It was interrupted, since {task.id}, which it builds on, was rejected.")
    make_way(tx)
    later = sorted(rows.get_all(tx, [it.id for it in later]).values(), key=lambda it: it.rank.age)
    flagged = [it for it in later if it.status == "completed" or it.holds_files]
    for it in flagged:
        tx.log(it.id, "flagged", f"built_on_rejected: it builds on {task.id}, which was rejected")
    return Rejection(rows.get(tx, task.id), added, [it for it in waiting if not it.held], flagged)


def rejected_among(tx: Transaction, tasks: Sequence[Task]) -> set[str]:
    ids = [task.id for task in tasks if task.note is not None]
    return set(
        tx.column("SELECT item_id FROM events WHERE item_id IN :ids AND kind = 'rejected'", ids=ids) if ids else ()
    )


def _earlier_work(task: Task, commits: list[str], *, revert: bool) -> str:
    result, named = task.result or "", ", ".join(commit[:12] for commit in commits)
    code = (
        f"Its code is still on the branch, in {named}. Mend it there." if commits else "It has no commit on the branch."
    )
    result = result if len(result) <= MOST_RESULT else f"…{result[-MOST_RESULT:]}"
    return f"{f'Its code, in {named}, was to be reverted.' if revert else code} Its result was:\n{result}"


def _work_for_gate(tx: Transaction, gate: Task, comments: str) -> Task:
    values = {
        "title": f"Address the comments on: {gate.title[:MOST_TITLE]}",
        "description": comments,
        "dependencies": gate.dependencies,
        "assignee": "any",
        "lane": gate.lane,
        "project": gate.project,
    }
    added = edits.create(tx, gate.parent_id, gate.repository, values)
    edits.change(tx, [rows.get(tx, gate.id)], {"dependencies": [*gate.dependencies, added.id]}, "it was rejected")
    return added


def built_on(tx: Transaction, task: Task) -> list[Task]:
    """The leaves that wait on a completed task or on a group around it, and so on past those that are finished."""
    found: dict[str, Task] = {}
    seen, frontier = set[str](), [task] * (task.status == "completed")
    while frontier:
        needed = {it.id for leaf in frontier for it in (leaf, *([] if leaf.optional else rows.ancestors(tx, leaf)))}
        items = dependencies.dependents(tx, needed - seen) if needed - seen else []
        seen |= needed
        new = {it.id: it for item in items for it in rows.subtree(tx, item) if it.claimable and it.id not in found}
        found |= new
        frontier = [it for it in new.values() if it.status == "completed"]
    return list(found.values())
