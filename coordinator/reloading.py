"""Brings a stored plan in line with its edited file.

The file is compared with what it said last time, not with the store, so whatever others have changed survives
unless the file changed that same field. The comparison is made on a snapshot; only its outcome needs the lock.
"""

from typing import Literal, NamedTuple

from coordinator import drafts
from coordinator.matching import match
from coordinator.origins import Origin, full_id, origin_of
from datalayer import Task, edges, edits, items, lifecycle, ranks, sources, trees
from datalayer.sources import Loaded
from datalayer.transaction import Transaction
from datalayer.transitions import HELD
from planloader import Note, Plan

WHY = "the plan file changed"
GONE = "removed from the plan file"


Change = Literal["added", "updated", "removed"]


class Difference(NamedTuple):
    kind: Change
    task: Task
    detail: str = ""


class Edited(NamedTuple):
    was: Origin
    now: Origin
    wanted: Task


class Reload:
    def __init__(self, tx: Transaction, root: Task, plan: Plan) -> None:
        self.root = root
        self._stored = sources.loaded(tx, root.id)[1:]
        origins = [Origin.load(item.origin) for item in self._stored]
        pairs = match(self._stored, origins, plan)
        self._notes: list[Note] = []
        self.ids, postponed = self._ids(tx, plan, {index: self._stored[old] for index, old in pairs.items()})

        self.added: list[Task] = []
        self.added_origins: list[str] = []
        self._edited: list[Edited] = []
        self._lines: list[tuple[Loaded, int | None]] = []
        for index, wanted in enumerate(drafts.draft(plan, root, self.ids, tx.now)):
            now = origin_of(wanted, plan.items[index])
            if index in postponed:
                continue
            if index not in pairs:
                self.added.append(wanted)
                self.added_origins.append(now.dump())
                continue
            self._lines.append((self._stored[pairs[index]], wanted.line))
            if now != origins[pairs[index]]:
                self._edited.append(Edited(origins[pairs[index]], now, wanted))
        kept = set(pairs.values())
        gone = [old for old, was in enumerate(origins) if old not in kept and not was.removed]
        self._gone = {self._stored[old].id: origins[old] for old in gone}
        self._lines += [(self._stored[old], None) for old in gone]

        # New items may need each other and old ones in any order, so their edges wait until all are in place.
        new_ids = {task.id for task in self.added}
        self._new_edges = [
            (task.id, needs) for task in self.added for needs in task.dependencies if needs not in new_ids
        ]
        for task in self.added:
            task.dependencies = [needs for needs in task.dependencies if needs in new_ids]

    def _ids(self, tx: Transaction, plan: Plan, known: dict[int, Loaded]) -> tuple[list[str], set[int]]:
        """The id of every item, and which items must wait because they lie under a held task. For a new one
        among these, the held task stands in."""
        ids: list[str] = []
        holder: dict[int | None, str] = {}
        next_number: dict[str, int] = {}
        for index, item in enumerate(plan.items):
            parent = self.root.id if item.parent is None else ids[item.parent]
            if item.parent in holder:
                holder[index] = holder[item.parent]
                ids.append(known[index].id if index in known else holder[index])
            elif index in known:
                ids.append(known[index].id)
                if item.kind != "task" and known[index].status in HELD:
                    holder[index] = ids[index]
                    advice = "its new subtasks are not loaded; load again once it is released or done"
                    self._notes.append(Note(item.line, f'"{item.title}" ({ids[index]}) is held, so {advice}'))
            else:
                if parent not in next_number:
                    next_number[parent] = trees.next_number(tx, parent)
                ids.append(f"{parent}.{next_number[parent]}")
                next_number[parent] += 1
                next_number[ids[index]] = 1
        return ids, {index for index, item in enumerate(plan.items) if item.parent in holder}

    def apply(self, tx: Transaction) -> tuple[list[Difference], list[Note]]:
        """The new items must have been inserted. What keeps a group open comes before what may close it."""
        self._warnings = list(self._notes)
        was_open = {id for id, task in items.get_all(tx, self._gone).items() if not task.closed}
        before = items.get_all(tx, (edited.wanted.id for edited in self._edited))
        details = [self._update(tx, edited) for edited in self._edited]
        edges.link(tx, self._new_edges)
        removed = self._remove(tx, was_open)
        rewired = [
            it.wanted.id
            for it in self._edited
            if (it.was.parent, it.was.dependencies) != (it.now.parent, it.now.dependencies)
        ]
        edges.refuse_cycles(tx, {*rewired, *(item_id for item_id, _ in self._new_edges)})
        sources.save_origins(tx, {edited.wanted.id: edited.now.dump() for edited in self._edited})
        if self.added:
            ranks.mark_stale(tx, [self.root.id])
        sources.move_lines(tx, self._lines)

        differences = [Difference("added", task) for task in self.added]
        for edited, detail in zip(self._edited, details, strict=True):
            if edited.was.removed and before[edited.wanted.id].status == "dropped":
                differences.append(Difference("added", edited.wanted, "restored"))
            elif detail:
                differences.append(Difference("updated", edited.wanted, ", ".join(detail)))
        return differences + [Difference("removed", task) for task in removed], self._warnings

    def _update(self, tx: Transaction, edited: Edited) -> list[str]:
        was, now, wanted = edited
        values = was.edits(now, wanted)
        changes = [name.removeprefix("required_").replace("estimated_minutes", "estimate") for name in values]
        if was.parent != now.parent:
            trees.move_under(tx, wanted.id, str(wanted.parent_id))
            changes.append("moved")
        task = items.get(tx, wanted.id)
        if not (task.claimable or wanted.claimable) and task.item_type != wanted.item_type:
            items.change(tx, [task], item_type=wanted.item_type)
        if was.dependencies != now.dependencies:
            values["dependencies"] = _rewired(task, was.dependencies, now.dependencies)
            changes.append("dependencies")
        if was.removed and task.claimable and task.status == "dropped":
            edits.retry(tx, task, None)
        if task.held and "files" in values and (busy := edits.files_in_use(tx, task, values["files"])):
            self._warnings.append(Note(wanted.line or 0, f"{task.id} is held, and {busy} is in use; load again later"))
            del values["files"]
            now.files[:] = was.files
        edits.change(tx, [task], values, WHY)
        if now.done and not was.done and task.claimable and now.leaf and not task.closed:
            lifecycle.move(tx, [items.get(tx, task.id)], "completed", drafts.TICKED, result=drafts.TICKED)
            changes.append("ticked")
        return changes

    def _remove(self, tx: Transaction, was_open: set[str]) -> list[Task]:
        gone = items.get_all(tx, self._gone)
        for task in gone.values():
            # Its edges would tie the order of the old file to the new one, and could close a cycle.
            edits.change(tx, [task], {"dependencies": _rewired(task, self._gone[task.id].dependencies, [])}, GONE)
            if task.held or (task.status == "completed" and task.claimable):
                state = f"held by {task.assigned_agent}" if task.held else "completed"
                self._warnings.append(
                    Note(0, f'"{task.title}" ({task.id}) has left the file, but is {state} and stays')
                )
        doomed = [
            task for task in items.get_all(tx, gone).values() if task.claimable and not (task.closed or task.held)
        ]
        for waiter in edges.dependents(tx, (task.id for task in doomed)):
            if not waiter.closed:
                self._warnings.append(Note(0, f"{waiter.id} waited on a removed task, and no longer does"))
        edits.drop_all(tx, doomed, GONE)
        groups = items.get_all(tx, (id for id in was_open if not gone[id].claimable))
        edits.drop_all(tx, [group for group in groups.values() if group.closed], GONE)
        # A held task is not marked as removed, so that a later load can still drop it.
        origins = {id: was._replace(dependencies=[], removed=not gone[id].held) for id, was in self._gone.items()}
        sources.save_origins(tx, {id: origin.dump() for id, origin in origins.items()})
        return doomed


def _rewired(task: Task, was: list[str], now: list[str]) -> list[str]:
    old, new = ({full_id(needs, task.id) for needs in kept} for kept in (was, now))
    return list(set(task.dependencies) - (old - new) | (new - old))
