"""What a person does to items: create, change, drop and retry."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from datalayer.engine.transaction import Transaction
from datalayer.errors import HasDependents, Held, IllegalTransition, Invalid
from datalayer.model import hierarchy, transitions, validation
from datalayer.model.records import Task
from datalayer.registries import organisations, projects, select_lists
from datalayer.tasks import dependencies, placement, ranks, readiness, rows, tree
from datalayer.tasks.lifecycle import move

Place = Literal["top", "bottom", "inbox"]
Dependents = Literal["refuse", "release", "cascade"]
RANKED_BY = frozenset({"priority", "estimated_minutes", "optional", "gates"})


def create(tx: Transaction, parent_id: str | None, repository: str, values: Mapping[str, Any]) -> Task:
    parent = rows.get(tx, parent_id) if parent_id else None
    if values.get("follows"):
        rows.get(tx, values["follows"])
    organisations.require_organisation(tx)
    projects.require_project(tx, values.get("project"))
    select_lists.require_options(tx, values.get("select_values", {}))
    task = tree.draft(tx, parent, repository, values)
    # A new id cannot be named as a dependency, but a caller may guess it.
    rows.get_all(tx, task.dependencies)
    tree.insert(tx, [task])
    if parent and task.dependencies:
        dependencies.refuse_cycles(tx, [task.id])
    return rows.get(tx, task.id) if parent or task.dependencies else task


def change(tx: Transaction, tasks: Sequence[Task], values: Mapping[str, Any], why: str = "") -> None:
    """Set fields of these items alone. After changing dependencies, the caller must `refuse_cycles`."""
    projects.require_project(tx, values.get("project"))
    for task in tasks:
        differing = {name: value for name, value in values.items() if not _same(getattr(task, name), value)}
        if differing:
            select_lists.require_options(
                tx, dict(differing.get("select_values", {}).items() - task.select_values.items())
            )
            tx.log(task.id, "edited", ", ".join(differing).replace("_", " ") + (why and f" ({why})"))
            _change(tx, task, differing)


def _same(old: Any, new: Any) -> bool:
    return bool(set(old) == set(new) if isinstance(old, list) else old == new)


def _change(tx: Transaction, task: Task, values: dict[str, Any]) -> None:
    held_up = task.holds_up
    needs = values.pop("dependencies", None)
    if needs is not None and (gates := values.get("gates", task.gates)):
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
    if not RANKED_BY.isdisjoint(values):
        ranks.refresh(tx, task)
    if "gates" in values:
        ranks.mark_stale(tx, task.dependencies)
    if needs is not None:
        dependencies.unlink(tx, [(task.id, old) for old in set(task.dependencies).difference(needs)])
        dependencies.link(tx, [(task.id, new) for new in set(needs).difference(task.dependencies)])


def files_in_use(tx: Transaction, task: Task, paths: Sequence[str]) -> str | None:
    """One of `paths` that another leased task has."""
    others = "org = :org AND repository = :repository AND held = 1 AND path IN :paths AND item_id <> :id"
    busy = tx.column(
        f"SELECT path FROM files WHERE {others}", repository=task.repository, paths=list(paths), id=task.id
    )
    return next(iter(busy), None)


def _replace_files(tx: Transaction, task: Task) -> None:
    if task.held and (busy := files_in_use(tx, task, task.files)):
        raise Held(f"{task.id} is held, and so is another task that touches {busy}. Edit it once one is done")
    tx.run("DELETE FROM files WHERE item_id = :id", id=task.id)
    tx.insert(tree.file_rows([task]))


def change_tree(tx: Transaction, item: Task, values: Mapping[str, Any]) -> None:
    """As with the markers on a heading, what is said of a group also applies to the open items inside it."""
    passed_down = {name: values[name] for name in (*tree.INHERITED, "estimated_minutes") if name in values}
    if passed_down:
        change(
            tx,
            [task for task in rows.subtree(tx, item) if task.id != item.id and not task.closed],
            passed_down,
        )
    change(tx, [item], values)
    if "dependencies" in values:
        dependencies.refuse_cycles(tx, [item.id])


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
    doomed = {task.id: task for task in rows.subtree(tx, item) if not task.closed}
    if not doomed:
        raise IllegalTransition(f"{item.id} is already {item.status}. See: jetpack show {item.id}")
    frontier = list(doomed.values())
    while frontier and dependents != "release":
        needed = (task.id for task in frontier if task.holds_up)
        waiting = [task for task in dependencies.dependents(tx, needed) if not task.closed and task.id not in doomed]
        if waiting and dependents == "refuse":
            names = ", ".join(task.id for task in waiting[:10]) + (", and more" if len(waiting) > 10 else "")
            raise HasDependents(
                f"{item.id} is needed by {names}. Use --release to let them go ahead, or --cascade to drop them too"
            )
        frontier = [task for group in waiting for task in rows.subtree(tx, group) if not task.closed]
        doomed.update((task.id, task) for task in frontier)
    drop_all(tx, list(doomed.values()), why)


def drop_all(tx: Transaction, doomed: Sequence[Task], why: str) -> None:
    """Every open leaf under a group in `doomed` must be in it too."""
    move(tx, [task for task in doomed if task.claimable], "dropped", why)
    groups = [task for task in doomed if not task.claimable]
    rows.change(tx, groups, status="dropped", closed_at=tx.now)
    for group in groups:
        tx.log(group.id, "dropped", why)


def retry(tx: Transaction, item: Task, answer: str | None) -> None:
    """Queue a leaf again. For a group, those of its leaves that are parked, or that were dropped with it."""
    wanted = ("dropped",) if item.status == "dropped" else transitions.PARKED
    leaves = [task for task in rows.subtree(tx, item) if task is item or task.status in wanted]
    leaves = [task for task in leaves if task.claimable]
    if not leaves:
        raise IllegalTransition(f"nothing in {item.id} is failed or parked. Name the task to retry")
    given_up = [task for task in leaves if task.closed or task.status == "failed"]
    move(tx, leaves, "retried", answer or "", **({"note": answer} if answer else {}))
    rows.change(tx, given_up, attempts=0)


def force_status(tx: Transaction, task: Task, status: str, result: str | None) -> None:
    """Take whichever move of the table leads to `status`, without asking who holds the task."""
    if status == task.status:
        return None
    if status == "dropped":
        return drop(tx, task, "refuse", "by an update")
    candidates = ("started", "completed", "released", "retried", "exhausted", "asked", "postponed")
    target = "ready" if status == "blocked" else status
    moves = [name for name in candidates if transitions.leads(name, task.status, target)]
    hierarchy.require_leaf(task)
    if not moves or (status == "blocked" and not task.blockers):
        raise IllegalTransition(f"{task.id} cannot go from {task.status} to {status}. See: jetpack why {task.id}")
    tx.log(task.id, "forced", f"from {task.status} to {status}")
    if moves[0] == "retried":
        return retry(tx, task, None)
    if status == "completed":
        result = result or f"marked as completed by {tx.actor}"
        return move(tx, [task], "completed", result=result, token=None)
    return move(tx, [task], moves[0])


def archive(tx: Transaction, item: Task, archived: bool) -> None:
    tasks = rows.subtree(tx, item)
    if archived and not all(task.closed for task in tasks):
        raise IllegalTransition(f"{item.id} is not all closed. Finish or drop it before archiving it")
    rows.change(tx, tasks, archived=archived)
    tx.log(item.id, "archived" if archived else "unarchived")
