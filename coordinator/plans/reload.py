"""Updates a stored plan from its edited file.

The file is compared with its previous version, not with the store, so edits made elsewhere survive unless the file
changed the same field. The comparison runs on a snapshot; only applying it needs the write lock.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from coordinator.plans import drafts
from coordinator.plans.kinship import Kinship
from coordinator.plans.origins import Origin, full_id, origin_of
from coordinator.plans.rewording import is_similar
from coordinator.render.words import stays_finished
from datalayer import Task
from datalayer.engine.transaction import Transaction
from datalayer.model import inheritance
from datalayer.model.transitions import HELD
from datalayer.registries import sources
from datalayer.registries.sources import Loaded
from datalayer.tasks import completion, dependencies, drops, edits, groups, lifecycle, ranks, review, rows, tree
from planloader import Note, Plan

WHY = "the plan file changed"
GONE = "removed from the plan file"
MOST_COMPARED = 50
MARKER_NAMES = {field: marker for marker, field in drafts.FIELD_OF_MARKER.items()}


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
    def __init__(self, tx: Transaction, root: Task, plan: Plan, kinship: Kinship, *, is_edit: bool) -> None:
        """With `is_edit`, the user has said that it is one, and tasks in doubt are taken for the old ones too."""
        self.root = root
        self._why_done = plan.why_done or drafts.TICKED
        self._stored = kinship.stored
        origins = kinship.origins
        pairs = kinship.pairs if is_edit else kinship.certain_pairs
        self._notes = kinship.notes() if is_edit else []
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
                wanted.rank = wanted.rank._replace(age=len(self.added))  # `tree.insert` expects consecutive ages.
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

        # Edges from new items to stored ones are added in `_rewire`, after items have moved and old edges are gone.
        new_ids = {task.id for task in self.added}
        self._new_edges = [
            (task.id, needs) for task in self.added for needs in task.dependencies if needs not in new_ids
        ]
        for task in self.added:
            task.dependencies = [needs for needs in task.dependencies if needs in new_ids]
        self._ticked = {id for id, item in zip(self.ids, plan.items, strict=True) if item.ticked}

    def has_new_tick(self) -> bool:
        """Whether the box of a stored task has been ticked since the last load or sync."""
        return any(it.now.leaf and it.wanted.id in self._ticked and not it.was.done for it in self._edited)

    def keep_order(self) -> None:
        """Keep the stored dependencies, for a file in which only ticks have changed.

        The reader orders tasks as if the ticked ones were not there, so a tick changes the edges that it finds. No
        stored edge is removed for that. New edges are added only if the author ticked a box, not if sync did.
        """
        if self.added or self._gone:
            return
        has_new_tick = any(it.now.leaf and it.now.done and not it.was.done for it in self._edited)
        for index, (was, now, wanted) in enumerate(self._edited):
            gained = now.dependencies if has_new_tick else ()
            kept = list(dict.fromkeys([*was.dependencies, *gained]))
            self._edited[index] = Edited(was, now._replace(dependencies=kept), wanted)

    def keep_wording(self) -> None:
        """For such a file too. The version that loaded it may have had fewer markers, and left them in the titles."""
        for index, (was, now, wanted) in enumerate(self._edited):
            kept = now._replace(title=was.title, check=was.check, tests=was.tests, model=was.model)
            self._edited[index] = Edited(was, kept, wanted)

    def _ids(self, tx: Transaction, plan: Plan, known: dict[int, Loaded]) -> tuple[list[str], set[int]]:
        """The id of every item, and the indexes of those left for a later load because they are under a held task. A
        new item among these takes the held task's id, so that its dependents wait for that task."""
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
                    next_number[parent] = tree.next_number(tx, parent)
                ids.append(f"{parent}.{next_number[parent]}")
                next_number[parent] += 1
                next_number[ids[index]] = 1
        return ids, {index for index, item in enumerate(plan.items) if item.parent in holder}

    def apply(self, tx: Transaction) -> tuple[list[Difference], list[Note]]:
        """Apply the changes, after `added` has been inserted. Each step handles its items in one batch, to save round
        trips. Steps that keep a group open run before those that may close it."""
        self._warnings = list(self._notes)
        was_open = {id for id, task in rows.get_all(tx, self._gone).items() if not task.closed}
        if self.added or self._edited:
            ranks.mark_stale(tx, [self.root.id])
        groups.allow_ungrouping(tx, [it.wanted.id for it in self._edited if it.now.leaf and not it.was.leaf])
        moved = [it.wanted for it in self._edited if it.was.parent != it.now.parent]
        for wanted in moved:
            tree.move_under(tx, wanted.id, str(wanted.parent_id))
        by_outsiders = rows.get_all(tx, (it.wanted.id for it in self._edited if it.now.by_outsider))
        restored = self._restore(tx)
        changed = self._change_fields(tx)
        self._rewire(tx)
        ticked = self._tick(tx)
        removed = self._remove(tx, was_open)
        _back_to_inbox(tx, by_outsiders, restored)
        sources.save_origins(tx, {it.wanted.id: it.now.dump() for it in self._edited})
        sources.move_lines(tx, self._lines)

        differences = [Difference("added", task) for task in self.added]
        for was, now, wanted in self._edited:
            what = list(changed[wanted.id])
            if was.parent != now.parent:
                what.append("moved")
            if was.dependencies != now.dependencies:
                what.append("dependencies")
            if wanted.id in ticked:
                what.append("ticked")
            if wanted.id in restored:
                differences.append(Difference("added", wanted, "restored"))
            elif what:
                differences.append(Difference("updated", wanted, ", ".join(what)))
        return differences + [Difference("removed", task) for task in removed], self._warnings

    def _restore(self, tx: Transaction) -> set[str]:
        back = rows.get_all(tx, (it.wanted.id for it in self._edited if it.was.removed))
        dropped = [task for task in back.values() if task.status == "dropped"]
        for id, drop in drops.latest(tx, [task for task in dropped if task.claimable]).items():
            if drop.why != GONE:
                dropped.remove(back[id])
                advice = f"was dropped before it left the file, and stays so. Bring it back with: jetpack retry {id}"
                self._warnings.append(Note(0, f'"{back[id].title}" ({id}) {advice}'))
        lifecycle.move(tx, [task for task in dropped if task.claimable], "retried", WHY, attempts=0)
        return {task.id for task in dropped}

    def _change_fields(self, tx: Transaction) -> dict[str, list[str]]:
        """Returns the fields that changed in each item, under their marker names."""
        stored = rows.get_all(tx, (it.wanted.id for it in self._edited))
        changed = {}
        for index, (was, now, wanted) in enumerate(self._edited):
            values = was.edits(now, wanted)
            # Whether a group is open may have changed with the edits before this one.
            task = rows.get(tx, wanted.id) if "optional" in values else stored[wanted.id]
            subtasks = list(_inheriting_subtasks(tx, task, [name for name in inheritance.ON_EDIT if name in values]))
            gaining_files = [task] if "files" in values else []
            gaining_files += [subtask for subtask, names in subtasks if "files" in names]
            if problem := _files_in_use(tx, gaining_files, wanted.files):
                self._warnings.append(Note(wanted.line or 0, f"{problem}; load again later"))
                del values["files"]
                self._edited[index] = Edited(was, now._replace(files=was.files), wanted)
            if task.claimable and task.status == "completed" and values.keys() & {"title", "description"}:
                self._warnings.append(Note(wanted.line or 0, stays_finished(task.id)))
            edits.change(tx, [task], values, WHY)
            for subtask, names in subtasks:
                edits.change(tx, [subtask], inheritance.inherited(task, (), values.keys() & names), WHY)
            if not (task.claimable or wanted.claimable) and task.item_type != wanted.item_type:
                rows.change(tx, [task], item_type=wanted.item_type)
            changed[task.id] = [MARKER_NAMES.get(name, name) for name in values]
        return changed

    def _rewire(self, tx: Transaction) -> None:
        """Add and remove edges to match the file. A removed item loses the edges that the file gave it, since they
        could form a cycle with the new ones."""
        declared = {it.wanted.id: (it.was.dependencies, it.now.dependencies) for it in self._edited}
        declared |= {id: (was.dependencies, []) for id, was in self._gone.items()}
        cut = []
        made = list(self._new_edges)
        for task in rows.get_all(tx, (id for id, (was, now) in declared.items() if was != now)).values():
            old, new = ({full_id(needs, task.id) for needs in kept} for kept in declared[task.id])
            cut += [(task.id, needs) for needs in (old - new).intersection(task.dependencies)]
            made += [(task.id, needs) for needs in (new - old).difference(task.dependencies)]
            tx.log(task.id, "edited", f"dependencies ({WHY})")
        dependencies.unlink(tx, cut)
        dependencies.link(tx, made)

    def _tick(self, tx: Transaction) -> set[str]:
        newly = rows.get_all(tx, (it.wanted.id for it in self._edited if it.now.done and not it.was.done))
        finished = [task for task in newly.values() if task.claimable and not task.closed]
        running = completion.held_by_run(tx, finished)
        # A tick does not complete a rejected task: the box may have been ticked in a delivery, before the rejection.
        rejected = review.rejected_among(tx, finished) - running
        finished = [task for task in finished if task.id not in running | rejected]
        completion.complete(tx, finished, self._why_done, "none")
        # The tick is still saved in the origin. Otherwise the next load would apply it, even if the run's check had
        # failed in the meantime.
        for id in sorted(running | rejected):
            task = newly[id]
            if id in rejected:
                why = "but was rejected, so it stays open"
            else:
                why = "but a run holds it, and completes it once its work is checked"
            self._warnings.append(Note(task.line or 0, f'"{task.title}" ({task.id}) is ticked, {why}'))
        for group in rows.get_all(tx, (task.id for task in newly.values() if not task.claimable)).values():
            if not group.closed:
                self._warnings.append(Note(0, f'"{group.title}" ({group.id}) is ticked, but has open subtasks'))
        return {task.id for task in finished}

    def _remove(self, tx: Transaction, was_open: set[str]) -> list[Task]:
        dropped: list[Task] = []
        # Dropping its subtasks may turn a group back into a task, which has left the file too.
        while to_drop := [
            it for it in rows.get_all(tx, self._gone).values() if it.claimable and not (it.closed or it.held)
        ]:
            for waiter in dependencies.dependents(tx, (task.id for task in to_drop)):
                if not waiter.closed:
                    self._warnings.append(Note(0, f"{waiter.id} waited on a removed task, and no longer does"))
            edits.drop_all(tx, to_drop, GONE)
            dropped += (task for task in to_drop if self._gone[task.id].leaf)
        gone = rows.get_all(tx, self._gone)
        former_groups = [gone[id] for id in was_open if not gone[id].claimable]
        finished = [group for group in former_groups if group.status == "completed"]
        rows.change(tx, finished, status="dropped")
        for group in finished:
            tx.log(group.id, "dropped", GONE)
        staying = [task for task in gone.values() if task.claimable and task.status != "dropped"]
        for task in (*staying, *(group for group in former_groups if not group.closed)):
            self._warnings.append(Note(0, self._why_it_stays(task)))
        # A held task is not marked as removed, so that a later load can still drop it.
        origins = {id: was._replace(dependencies=[], removed=not gone[id].held) for id, was in self._gone.items()}
        sources.save_origins(tx, {id: origin.dump() for id, origin in origins.items()})
        return dropped

    def _why_it_stays(self, task: Task) -> str:
        left = f'"{task.title}" ({task.id}) has left the file'
        if task.held:
            return f"{left}, but is held by {task.assigned_agent} and stays"
        if task.closed:
            return f"{left}, but is completed and stays{self._advice(task)}"
        return f"{left}, but is not empty and stays"

    def _advice(self, finished: Task) -> str:
        """A new task that looks like a finished one may be the same work, which only the author knows."""
        for task in self.added[:MOST_COMPARED]:
            if task.claimable and not task.closed and is_similar(finished.title, task.title):
                return f'. "{task.title}" is a new task; if it is the same work, run: jetpack done {task.id} -r same'
        return ""


def _back_to_inbox(tx: Transaction, before: dict[str, Task], restored: set[str]) -> None:
    """An outsider's task must be read again once its text has changed."""
    for task in rows.get_all(tx, before).values():
        was = before[task.id]
        is_new = task.id in restored or (was.title, was.description) != (task.title, task.description)
        if is_new and task.claimable and not task.closed:
            edits.place(tx, task, "inbox", None, keep_priority=True)


def _inheriting_subtasks(tx: Transaction, parent: Task, fields: list[str]) -> Iterator[tuple[Task, list[str]]]:
    """The open subtasks that are not in the file, each with those of `fields` that it inherits from `parent`."""
    if fields and not parent.claimable:
        where = "parent_id = :id AND origin IS NULL AND closed_at IS NULL"
        for stated, *row in tx.rows(f"SELECT stated, {rows.TASK} FROM items WHERE {where}", id=parent.id):
            child = rows.to_task(row)
            names = list(inheritance.inherited(parent, inheritance.stated_by(child, parent, stated), fields))
            yield child, names
            yield from _inheriting_subtasks(tx, child, names)


def _files_in_use(tx: Transaction, tasks: list[Task], paths: list[str]) -> str | None:
    """The file conflict that prevents giving `paths` to all these tasks, if there is one."""
    held = [task for task in tasks if task.holds_files]
    if paths and len(held) > 1:
        return f"{held[0].id} and {held[1].id} are both held, so they cannot share {paths[0]}"
    busy = edits.files_in_use(tx, held[0], paths) if held else None
    return f"{held[0].id} is held and {busy} is in use" if busy else None
