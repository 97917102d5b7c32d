"""What a person says of work: approving it, sending it back, and notes for those who come later."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.errors import IllegalTransition, Refused
from datalayer.model import changes as rules
from datalayer.model import hierarchy, transitions
from datalayer.model.changes import PERSON, WAITING, Change, Evidence, Need, NeedKind, Scope, State
from datalayer.model.flags import Flag
from datalayer.model.records import Attempt, Task, from_millis
from datalayer.tasks import (
    attempts,
    changes,
    completion,
    dependencies,
    edits,
    flags,
    lifecycle,
    placement,
    rows,
    selection,
)

Awaited = Literal["review", "gate", "no_change"]
MOST_TITLE = 100
MOST_RESULT = 2000
BY_PERSON = Need(NeedKind.REVIEW, Scope.TASK, PERSON)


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
    if task.status == "needs_human" and last and (last.outcome, last.ending) == ("asked", attempts.IDLE):
        return "no_change"
    return None


def approve(tx: Transaction, task: Task, comment: str | None) -> None:
    hierarchy.require_leaf(task)
    made = attempts.of(tx, task.id)
    what = awaited(task, made[-1] if made else None)
    if not what:
        remedy = "Answer it with: jetpack retry {} -r ANSWER" if task.status == "needs_human" else "See: jetpack why {}"
        state = "approved already" if task.pending_change == "approved" else f"{task.status}, and waits for no approval"
        raise IllegalTransition(f"{task.id} is {state}. {remedy.format(task.id)}")
    if any(attempt.agent == tx.actor and attempt.phase for attempt in made):
        raise Refused(f"{tx.actor} worked on {task.id}, so someone else must approve it")
    tx.log(task.id, "approved", comment or "")
    if what == "review":
        _approve_change(tx, task, comment or "")
        lifecycle.move(tx, [task], "retried", pending_change="approved", note=comment or "Approved")
    else:
        result = comment or ("Approved" if what == "gate" else "Accepted, with no change")
        completion.complete(tx, [task], result, "none", tx.actor)


def _approve_change(tx: Transaction, task: Task, comment: str) -> None:
    for change in changes.of(tx, task.id):
        if change.state is not State.PROPOSED:
            continue
        changes.add_evidence(tx, Evidence(change.id, BY_PERSON, None, True, comment))
        changes.update(tx, [change], state=State.APPROVED)
        if change.unresolved:
            # The change lacks some of the earlier work, whose branch must therefore outlive its landing.
            changes.update(tx, [change], unresolved=(), started_from=None)


def note(tx: Transaction, item: Task, text: str, *, now: bool) -> list[Task]:
    """Returns the tasks whose attempts it has interrupted."""
    tx.log(item.id, "noted", text)
    if not now:
        return []
    below = [task for task in rows.subtree(tx, item) if task.pending_change in (None, "proposed")]
    return _interrupt(tx, below, "It was interrupted for a note. Go on, with that in mind.")


def _interrupt(tx: Transaction, tasks: Sequence[Task], why: str) -> list[Task]:
    """Take tasks from the runs that hold them. Those runs stop the jobs and keep their work."""
    held = [task for task in tasks if task.held]
    running = completion.held_by_run(tx, held)
    interrupted = [task for task in held if task.id in running]
    for task in interrupted:
        tx.log(task.id, "interrupted")
        changes.outdate(tx, task)
        pending = None if task.pending_change == "proposed" else task.pending_change
        lifecycle.move(tx, [task], "released", why, note=why, pending_change=pending)
    return interrupted


def in_the_way(tx: Transaction) -> list[Task]:
    """Waiting changes that hold the file of a ready task, and cannot land first since they are blocked again."""
    holders = rows.get_all(tx, sorted(set(selection.behind_pending_changes(tx).values())))
    return [task for task in holders.values() if task.blockers]


def make_way(tx: Transaction) -> list[Task]:
    """Otherwise each could wait for the other for ever. Their work stays on its branch."""
    why = "It waits for other work again, which needs its files. Bring its change up to date."
    found = in_the_way(tx)
    for task in found:
        tx.log(task.id, "interrupted", why)
        changes.outdate(tx, task)
        if task.status == "needs_human":
            lifecycle.move(tx, [task], "retried", note=why)
        else:
            lifecycle.change(tx, [task], pending_change=None, note=why, token=None)
    return found


def reject(tx: Transaction, task: Task, comments: str, *, revert: bool) -> Rejection:
    hierarchy.require_leaf(task)
    own = changes.of(tx, task.id)
    commits = [str(change.landed_as) for change in rules.on_branch(own)]
    was_done = task.status == "completed"
    is_gate = task.assignee == "human" and (was_done or task.status == "ready")
    if not (is_gate or was_done or (attempts.of(tx, task.id) and not task.closed)):
        raise IllegalTransition(f"{task.id} is {task.status}, with no work to send back. Use: jetpack note, or edit")
    if revert and not commits:
        raise IllegalTransition(f"{task.id} has no commit on the branch, so there is nothing to revert")
    later = built_on(tx, task)
    tx.log(task.id, "rejected", comments)
    if was_done and not is_gate:
        tx.log(task.id, "withdrawn", _earlier_work(task, commits, revert=revert))
    _reject_changes(tx, own, comments, revert=revert)
    flags.remove(tx, task.id, "tools_refused")
    pending = "revert" if revert or task.pending_change == "revert" else None
    if task.status not in transitions.QUEUED:
        lifecycle.move(tx, [task], "released" if task.held else "retried", pending_change=None)
    # A lease that has only expired keeps its token, with which a late holder would go on and land the work.
    lifecycle.change(tx, [task], note=comments, attempts=0, pending_change=pending, token=None)
    added = _work_for_gate(tx, task, comments) if is_gate else None
    placement.to_top(tx, rows.get(tx, (added or task).id))
    waiting = [it for it in _read_again(tx, later) if not it.closed and it.blockers]
    _interrupt(tx, waiting, f"It was interrupted, since {task.id}, which it builds on, was rejected.")
    make_way(tx)
    flagged = [it for it in _read_again(tx, later) if it.status == "completed" or it.holds_files]
    for it in flagged:
        flags.add(tx, it.id, [Flag("built_on_rejected", f"it builds on {task.id}, which was rejected")], cause=task.id)
    return Rejection(rows.get(tx, task.id), added, [it for it in waiting if not it.held], flagged)


def _read_again(tx: Transaction, tasks: Sequence[Task]) -> list[Task]:
    return sorted(rows.get_all(tx, [task.id for task in tasks]).values(), key=lambda task: task.rank.age)


def _reject_changes(tx: Transaction, own: Sequence[Change], comments: str, *, revert: bool) -> None:
    """Rejecting a change that waits says nothing about what the task landed before. Any other rejection does."""
    rejected = [change for change in own if change.is_unlanded_work]
    if revert or not any(change.state in WAITING for change in rejected):
        last = rules.last_landed(own)
        rejected += [change for change in own if change.is_on_branch or change is last]
    changes.update(tx, rejected, state=State.REJECTED)
    for change in rejected:
        changes.add_evidence(tx, Evidence(change.id, BY_PERSON, None, False, comments))


def rejected_among(tx: Transaction, tasks: Sequence[Task]) -> set[str]:
    ids = [task.id for task in tasks if task.note is not None]
    if not ids:
        return set()
    return set(tx.column("SELECT item_id FROM events WHERE item_id IN :ids AND kind = 'rejected'", ids=ids))


def rejection_times(tx: Transaction, task_id: str) -> list[datetime]:
    sql = "SELECT happened_at FROM events WHERE item_id = :id AND kind = 'rejected'"
    return list(map(from_millis, tx.column(sql, id=task_id)))


def still_rejected(tx: Transaction, ids: Sequence[str]) -> set[str]:
    """Those of these tasks that have not been completed again since they were last rejected."""
    sql = "SELECT item_id, kind FROM events WHERE item_id IN :ids AND kind IN ('rejected', 'completed') ORDER BY id"
    latest: dict[str, str] = dict(tx.rows(sql, ids=list(ids))) if ids else {}
    return {task_id for task_id, kind in latest.items() if kind == "rejected"}


def _earlier_work(task: Task, commits: list[str], *, revert: bool) -> str:
    named = ", ".join(commit[:12] for commit in commits)
    if revert:
        code = f"Its code, in {named}, was to be reverted."
    elif commits:
        code = f"Its code is still on the branch, in {named}. Mend it there."
    else:
        code = "It has no commit on the branch."
    result = task.result or ""
    if len(result) > MOST_RESULT:
        result = f"…{result[-MOST_RESULT:]}"
    return f"{code} Its result was:\n{result}"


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
    seen: set[str] = set()
    frontier = [task] if task.status == "completed" else []
    while frontier:
        needed = {leaf.id for leaf in frontier}
        needed |= {group.id for leaf in frontier if not leaf.optional for group in rows.ancestors(tx, leaf)}
        items = dependencies.dependents(tx, needed - seen) if needed - seen else []
        seen |= needed
        new = {it.id: it for item in items for it in rows.subtree(tx, item) if it.claimable and it.id not in found}
        found |= new
        frontier = [it for it in new.values() if it.status == "completed"]
    return list(found.values())
