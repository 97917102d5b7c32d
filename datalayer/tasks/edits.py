"""Edits to items: creating, changing, placing, dropping, retrying and archiving them."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from datalayer.engine.transaction import Transaction
from datalayer.errors import HasDependents, Held, IllegalTransition, Invalid
from datalayer.model import hierarchy, inheritance, transitions, validation
from datalayer.model.paths import overlap
from datalayer.model.records import Task
from datalayer.registries import organisations, projects, select_lists
from datalayer.tasks import (
    completion,
    dependencies,
    drops,
    groups,
    own_markers,
    placement,
    ranks,
    readiness,
    rows,
    tree,
)
from datalayer.tasks.lifecycle import move

Place = Literal["top", "bottom", "inbox"]
Dependents = Literal["refuse", "release", "cascade"]
RANKED_BY = frozenset({"priority", "estimated_minutes", "optional", "gates"})
MOST_QUOTED = 500


def create(tx: Transaction, parent_id: str | None, repository: str, values: Mapping[str, Any]) -> Task:
    parent = rows.get(tx, parent_id) if parent_id else None
    if values.get("follows"):
        rows.get(tx, values["follows"])
    organisations.require_organisation(tx)
    projects.require_project(tx, values.get("project"))
    select_lists.require_options(tx, values.get("select_values", {}))
    task = tree.draft(tx, parent, repository, values)
    # Check before inserting that the dependencies exist, or the task could depend on its own id.
    rows.get_all(tx, task.dependencies)
    tree.insert(tx, [task], columns={"stated": [inheritance.dump_stated(values) if parent else None]})
    return rows.get(tx, task.id) if parent or task.dependencies else task


def held_back_as(tx: Transaction, parent: Task) -> tuple[Place | None, datetime | None]:
    """The place and the time for a new subtask. Work that a person has held back does not start by being split."""
    # This spares reading the whole of a large group.
    going = "parent_id = :id AND item_type = 'task' AND closed_at IS NULL AND status <> 'pending'"
    if parent.item_type == "plan" or tx.column(f"SELECT id FROM items WHERE {going} LIMIT 1", id=parent.id):
        return None, None
    leaves = [task for task in rows.subtree(tx, parent) if task.claimable and not task.closed]
    if not leaves or any(leaf.status != "pending" for leaf in leaves):
        return None, None
    times = [leaf.not_before for leaf in leaves if leaf.not_before]
    return (None, min(times)) if times else ("inbox", None)


def change(tx: Transaction, tasks: Sequence[Task], values: Mapping[str, Any], why: str = "") -> None:
    """Set fields of these items, and not of what is inside them."""
    projects.require_project(tx, values.get("project"))
    for task in tasks:
        differing = {name: value for name, value in values.items() if not inheritance.same(getattr(task, name), value)}
        if differing:
            own_markers.require_may_edit(tx, task, differing)
            newly_selected = dict(differing.get("select_values", {}).items() - task.select_values.items())
            select_lists.require_options(tx, newly_selected)
            names = ", ".join(differing).replace("_", " ")
            tx.log(task.id, "edited", f"{names} ({why})" if why else names)
            _change(tx, task, differing)


def _change(tx: Transaction, task: Task, values: dict[str, Any]) -> None:
    held_up = task.holds_up
    needs = values.pop("dependencies", None)
    gates = values.get("gates", task.gates)
    if needs is not None and gates:
        values["gates"] = tuple(gate for gate in gates if gate in needs)
    if "required_skills" in values:
        values["skill_key"] = validation.skill_key(values["required_skills"])
    if "priority" in values:
        values["placement"] = 0
    rows.change(tx, [task], **values)
    if "files" in values:
        _replace_files(tx, task)
    if task.holds_up != held_up:
        readiness.hold_up(tx, [(task.id, task.parent_id)], -1 if held_up else +1)
    elif "optional" in values and task.parent_id:
        readiness.shift_open_children(tx, {task.parent_id: 0})
    if not RANKED_BY.isdisjoint(values):
        ranks.refresh(tx, task)
    if "gates" in values:
        ranks.mark_stale(tx, task.dependencies)
    if needs is not None:
        dependencies.unlink(tx, [(task.id, old) for old in set(task.dependencies).difference(needs)])
        dependencies.link(tx, [(task.id, new) for new in set(needs).difference(task.dependencies)])


def files_in_use(tx: Transaction, task: Task, paths: Sequence[str]) -> str | None:
    """A path that another task holds, and that overlaps one of `paths`."""
    others = "org = :org AND repository = :repository AND held = 1 AND item_id <> :id"
    held = tx.column(f"SELECT path FROM files WHERE {others}", repository=task.repository, id=task.id)
    return next((theirs for theirs in held if any(overlap(theirs, path) for path in paths)), None)


def _replace_files(tx: Transaction, task: Task) -> None:
    if task.holds_files and (busy := files_in_use(tx, task, task.files)):
        raise Held(f"{task.id} is held, and so is another task that touches {busy}. Edit it once one is done")
    tx.run("DELETE FROM files WHERE item_id = :id", id=task.id)
    tx.insert(tree.file_rows([task]))


def change_tree(tx: Transaction, item: Task, values: Mapping[str, Any]) -> None:
    """Change an item, and pass the inheritable fields on to the open items inside it."""
    if passed_down := {name: values[name] for name in inheritance.ON_EDIT if name in values}:
        change(tx, [task for task in rows.subtree(tx, item) if task.id != item.id and not task.closed], passed_down)
    change(tx, [item], values)


def place(
    tx: Transaction, task: Task, where: Place | None, at: datetime | timedelta | None, *, keep_priority: bool
) -> None:
    """Put a leaf at an end of the order, in the inbox, or on a schedule."""
    hierarchy.require_leaf(task)
    if task.closed:
        raise IllegalTransition(f"{task.id} is {task.status}, so it has no place. First: jetpack retry {task.id}")
    if task.held and (where == "inbox" or at is not None):
        raise Held(f"{task.id} is held by {task.assigned_agent}. Release it first: jetpack release {task.id} --force")
    if where == "inbox" and at is not None:
        raise Invalid("a task is either in the inbox or scheduled. Give one of the two")
    if at is not None:
        time = validation.moment(at, tx.now)
        move(tx, [task], "postponed", f"until {time:%F %T %Z}", not_before=time, top_when_due=where == "top")
        if time > tx.now and where == "top":
            return
    if where == "inbox":
        move(tx, [task], "postponed", "to the inbox")
    elif task.status == "pending" and (task.not_before or tx.now) <= tx.now:
        move(tx, [task], "activated")
    if where == "top":
        placement.to_top(tx, task)
    elif where == "bottom":
        placement.to_bottom(tx, task, keep_priority=keep_priority)


def drop(tx: Transaction, item: Task, dependents: Dependents, why: str) -> None:
    to_drop = _open_inside(tx, [item])
    if not to_drop:
        raise IllegalTransition(f"{item.id} is already {item.status}. See: jetpack show {item.id}")
    while to_drop:
        frontier = list(to_drop.values())
        while frontier and dependents != "release":
            needed = (task.id for task in frontier if task.holds_up)
            waiting = [
                task for task in dependencies.dependents(tx, needed) if not task.closed and task.id not in to_drop
            ]
            if waiting and dependents == "refuse":
                raise HasDependents(
                    f"{item.id} is needed by {groups.names(waiting)}. "
                    "Use --release to let them go ahead, or --cascade to drop them too"
                )
            added = _open_inside(tx, waiting)
            to_drop |= added
            frontier = list(added.values())
        drop_all(tx, list(to_drop.values()), why)
        # This may leave enclosing groups with only dropped work. `dependents` applies to their dependents too.
        if dependents == "refuse":
            return
        emptied = tx.waive(groups.refuse_release)
        if dependents != "cascade":
            return
        to_drop = _open_inside(tx, groups.open_dependents(tx, emptied))


def _open_inside(tx: Transaction, items: Sequence[Task]) -> dict[str, Task]:
    return {task.id: task for item in items for task in rows.subtree(tx, item) if not task.closed}


def drop_all(tx: Transaction, to_drop: Sequence[Task], why: str) -> None:
    """Drop open items. Every open item under a group in `to_drop` must be in it too."""
    closing = [task for task in to_drop if not task.claimable]
    rows.change(tx, closing, status="dropped", closed_at=tx.now)
    move(tx, [task for task in to_drop if task.claimable], "dropped", why)
    for group in closing:
        tx.log(group.id, "dropped", why)
    readiness.hold_up(tx, [(group.id, group.parent_id) for group in closing if not group.optional], -1)
    readiness.shift_open_children(tx, {it.parent_id: 0 for it in closing if it.optional and it.parent_id})


def retry(tx: Transaction, item: Task, answer: str | None, *, share: bool = True) -> None:
    """Queue a leaf again. For a group, those of its leaves that are parked, or that were dropped with it.

    With `share`, the answer to a question is also a note on the plan.
    """
    if item.pending_change == "review":
        raise IllegalTransition(
            f"{item.id} waits for a review. Use: jetpack approve {item.id}, or: jetpack reject {item.id} -r COMMENTS"
        )
    wanted = ("dropped",) if item.status == "dropped" else transitions.PARKED
    inside = {task.id: task for task in rows.subtree(tx, item) if task.claimable and task.pending_change != "review"}
    leaves = [
        task for task in inside.values() if (task is item or task.status in wanted) and task.parent_id not in inside
    ]
    if item.status == "dropped" and not item.claimable:
        leaves = drops.closed_with(tx, item, leaves)
    if not leaves:
        raise IllegalTransition(f"nothing in {item.id} is failed or parked. Name the task to retry")
    asked = [task.note for task in leaves if task.status == "needs_human" and task.parent_id and task.note]
    if answer and share and asked:
        question = " ".join(" / ".join(asked).split())
        if len(question) > MOST_QUOTED:
            question = f"{question[:MOST_QUOTED]}…"
        tx.log(validation.root_of(item.id), "noted", f"{item.id} asked: {question}\nThe answer: {answer}")
    given_up = [task for task in leaves if task.closed or task.status == "failed"]
    if answer:
        move(tx, leaves, "retried", answer, note=answer)
    else:
        move(tx, leaves, "retried")
    rows.change(tx, given_up, attempts=0)


def force_status(tx: Transaction, task: Task, status: str, result: str | None) -> None:
    """Take whichever move of the table leads to `status`, without asking who holds the task."""
    if status == task.status:
        return
    if status == "dropped":
        drop(tx, task, "refuse", "by an update")
        return
    candidates = ("started", "completed", "released", "retried", "exhausted", "asked", "postponed")
    target = "ready" if status == "blocked" else status
    moves = [name for name in candidates if transitions.leads(name, task.status, target)]
    hierarchy.require_leaf(task)
    if not moves or (status == "blocked" and not task.blockers):
        raise IllegalTransition(f"{task.id} cannot go from {task.status} to {status}. See: jetpack why {task.id}")
    tx.log(task.id, "forced", f"from {task.status} to {status}")
    if moves[0] == "retried":
        retry(tx, task, None)
    elif status == "completed":
        completion.complete(tx, [task], result or f"marked as completed by {tx.actor}", "force")
    else:
        move(tx, [task], moves[0])


def archive(tx: Transaction, item: Task, archived: bool) -> None:
    tasks = rows.select(tx, rows.SUBTREE, ids=[item.id])
    if archived and not all(task.closed for task in tasks):
        raise IllegalTransition(f"{item.id} is not all closed. Finish or drop it before archiving it")
    rows.change(tx, tasks, archived=archived)
    tx.log(item.id, "archived" if archived else "unarchived")
