"""Imports another tool's tasks. Every task is kept; edges that cannot be kept are reported as warnings."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import networkx as nx

from datalayer import Invalid, Task
from datalayer.engine.store import Store, Work
from datalayer.engine.transaction import Transaction
from datalayer.model import cycles, hierarchy, keyed_json, validation
from datalayer.model.records import plain_rank
from datalayer.model.transitions import CLOSED, Status
from datalayer.registries import organisations, sources
from datalayer.tasks import ranks, readiness, rows, tree


@dataclass(slots=True, kw_only=True)
class Foreign:
    name: str
    """Its id in the other tool. If several tasks share one, references mean the first."""
    identity: str
    """Together with `name`, identifies the task when it is imported again."""
    title: str
    line: int = 0
    description: str = ""
    status: Status = "ready"
    """ "blocked" means that the tool marked it so. If no dependency explains that, it is imported as "needs_human"."""
    note: str | None = None
    priority: str = "medium"
    estimated_minutes: int | None = None
    assignee: str = "any"
    created_at: datetime | None = None
    closed_at: datetime | None = None
    not_before: datetime | None = None
    parent: "Foreign | str | None" = None
    needs: list[str] = field(default_factory=list)


class Backlog(NamedTuple):
    """The tasks that are imported as one plan."""

    tool: str
    name: str
    tasks: list[Foreign]
    warnings: list[tuple[int, str]]
    description: str = ""


class ImportedBacklogs(NamedTuple):
    tasks: list[Task]
    """What was added, with any new plan."""
    unchanged: int
    warnings: list[tuple[int, str]]


def import_backlogs(store: Store, backlogs: list[Backlog], *, dry_run: bool) -> ImportedBacklogs:
    while True:
        job = store.read(lambda tx: _Import(tx, store.repository, backlogs))
        # A dry run needs to try the write only if tasks attach to stored ones: nothing else can be refused.
        if not job.added or (dry_run and not job.stored):
            break
        try:
            store.write(job.writer(store, dry_run=dry_run), keep=not dry_run)
            break
        except tree.WriteConflict:
            continue
    return ImportedBacklogs(job.added, job.unchanged, sorted(job.warnings))


class ImportKey(NamedTuple):
    """What an imported task is recognised by when its file is imported again."""

    tool: str
    name: str
    identity: str
    occurrence: int


class _Import:
    def __init__(self, tx: Transaction, repository: str, backlogs: list[Backlog]) -> None:
        organisations.require_organisation(tx)
        self.added: list[Task] = []
        self.unchanged = 0
        self.warnings = [warning for backlog in backlogs for warning in backlog.warnings]
        self._repository = repository
        self._known = sources.imported(tx, repository)
        self._keys: dict[str, str] = {}
        self._foreign: dict[str, Foreign] = {}
        self._parents: set[str] = set()
        """The open tasks that have subtasks."""
        self._numbers: dict[str | None, int] = {}
        self.stored: list[Task] = []
        for backlog in backlogs:
            self._add_backlog(tx, backlog)
        self._break_cycles()
        self._settle_statuses()

    def writer(self, store: Store, *, dry_run: bool) -> Work[None]:
        columns = {"imported_as": [self._keys.get(task.id) for task in self.added]}
        columns["leaf_status"] = ["ready" if task.id in self._parents else None for task in self.added]
        insert = tree.prepare(store, self.added, "imported", columns, dry_run=dry_run)

        def work(tx: Transaction) -> None:
            if len(sources.imported(tx, self._repository)) != len(self._known):
                raise tree.WriteConflict
            insert(tx)
            ranks.mark_stale(tx, (task.id for task in self.added if task.dependencies))

        return work

    def _warn(self, foreign: Foreign, message: str) -> None:
        self.warnings.append((foreign.line, f"{foreign.name}: {message}"))

    def _add_backlog(self, tx: Transaction, backlog: Backlog) -> None:
        seen: Counter[tuple[str, str]] = Counter()
        keys: dict[int, str] = {}
        by_name: dict[str, Foreign] = {}
        for foreign in backlog.tasks:
            seen[foreign.name, foreign.identity] += 1
            key = ImportKey(backlog.tool, foreign.name, foreign.identity, seen[foreign.name, foreign.identity])
            keys[id(foreign)] = keyed_json.dump(key)
            if foreign.name in by_name:
                self._warn(foreign, "this id is repeated. Every task is kept, and references mean the first")
            else:
                by_name[foreign.name] = foreign
        ids = {place: self._known[stored_key] for place, stored_key in keys.items() if stored_key in self._known}
        self.unchanged += len(ids)
        if len(ids) == len(backlog.tasks):
            return
        stored = rows.select(tx, ranks.CONNECTED, roots=list({validation.root_of(id) for id in ids.values()}))
        self.stored += stored
        placed = {task.id: task for task in stored}
        if ids:
            any_stored_id = next(iter(ids.values()))
            plan = placed[validation.root_of(any_stored_id)]
        else:
            plan = self._new_plan(tx, backlog)

        # Tools reuse ids, so a retitled task looks like a new one. It is imported as new, with a warning.
        missing = set(placed).difference(ids.values())
        unmatched = {
            json.loads(stored_key)["name"]: item_id for stored_key, item_id in self._known.items() if item_id in missing
        }
        new = []
        for foreign, parent in self._top_down(backlog.tasks, by_name):
            if id(foreign) not in ids:
                task = self._new_task(tx, foreign, placed[ids[id(parent)]] if parent else plan)
                ids[id(foreign)] = task.id
                placed[task.id] = task
                self._keys[task.id] = keys[id(foreign)]
                new.append((foreign, task))
                if same_name := unmatched.get(foreign.name):
                    self._warn(
                        foreign, f"{same_name} had this id, and may be the same task. If so, drop one of the two"
                    )
        for foreign, task in new:
            for name in dict.fromkeys(foreign.needs):
                if name in by_name:
                    task.dependencies.append(ids[id(by_name[name])])
                else:
                    self._warn(foreign, f"its dependency on {name} had to go: there is no such task")
        self._foreign.update((ids[id(foreign)], foreign) for foreign in backlog.tasks)

    def _top_down(self, tasks: list[Foreign], by_name: dict[str, Foreign]) -> Iterator[tuple[Foreign, Foreign | None]]:
        """Yield each task with its parent, parents first. A missing or circular parent is given as None."""
        children = defaultdict(list)
        tops: list[Foreign] = []
        others: list[Foreign] = []
        for foreign in tasks:
            parent = by_name.get(foreign.parent) if isinstance(foreign.parent, str) else foreign.parent
            children[id(parent)].append(foreign)
            if parent:
                others.append(foreign)
            else:
                tops.append(foreign)
        done = set()
        for top in (*tops, *others):
            pending: list[tuple[Foreign, Foreign | None, int]] = [(top, None, 1)]
            while pending:
                foreign, parent, depth = pending.pop()
                if id(foreign) in done:
                    continue
                if depth > validation.MAX_DEPTH:
                    parent, depth = None, 1
                if foreign.parent and not parent:
                    why = (
                        "it would be inside itself, or too deep"
                        if not isinstance(foreign.parent, str) or foreign.parent in by_name
                        else "there is no such task"
                    )
                    name = foreign.parent if isinstance(foreign.parent, str) else foreign.parent.name
                    self._warn(foreign, f"its edge to the parent {name} had to go: {why}")
                done.add(id(foreign))
                yield foreign, parent
                pending += [(child, foreign, depth + 1) for child in reversed(children[id(foreign)])]

    def _next_id(self, tx: Transaction, parent_id: str | None) -> str:
        if parent_id not in self._numbers:
            self._numbers[parent_id] = tree.next_number(tx, parent_id)
        number = self._numbers[parent_id]
        item_id = f"{parent_id}.{number}" if parent_id else validation.root_id(number)
        self._numbers.update({parent_id: number + 1, item_id: 1})
        return item_id

    def _new_plan(self, tx: Transaction, backlog: Backlog) -> Task:
        values = validation.clean({"title": backlog.name, "description": backlog.description})
        plan = tree.draft(tx, None, self._repository, values)
        plan.id = plan.plan_id = self._next_id(tx, None)
        plan.item_type = "plan"
        self.added.append(plan)
        return plan

    def _new_task(self, tx: Transaction, foreign: Foreign, parent: Task) -> Task:
        title = " ".join(foreign.title.split()) or f"(untitled {foreign.name})"
        description = foreign.description if len(title) <= validation.MAX_TITLE else f"{title}\n\n{foreign.description}"
        try:
            values = validation.clean({"title": title[: validation.MAX_TITLE], "description": description})
            note = foreign.note and validation.text(foreign.note, "note")
        except Invalid as error:
            raise Invalid(f"{foreign.name}: {error}") from None
        if parent.id in self._keys:
            parent.item_type = "epic" if parent.depth == 1 else "group"
        task = Task(
            id=self._next_id(tx, parent.id),
            parent_id=parent.id,
            plan_id=parent.plan_id,
            depth=parent.depth + 1,
            org=tx.org,
            repository=self._repository,
            status=foreign.status,
            result=(note or "closed before it was imported") if foreign.status == "completed" else None,
            note=None if foreign.status == "completed" else note,
            priority=foreign.priority,
            estimated_minutes=foreign.estimated_minutes,
            assignee=foreign.assignee,
            created_at=foreign.created_at or tx.now,
            updated_at=tx.now,
            closed_at=foreign.closed_at if foreign.status in CLOSED else None,
            not_before=foreign.not_before if foreign.status == "pending" else None,
            required_skills=[],
            dependencies=[],
            files=[],
            rank=parent.rank,
            **values,
        )
        task.rank = plain_rank(task)._replace(age=len(self.added))
        self.added.append(task)
        return task

    def _break_cycles(self) -> None:
        """Remove the dependencies that close cycles. The edges inside strongly connected components are taken out, and
        put back one at a time, in file order, unless that closes a cycle."""
        graph: nx.DiGraph[cycles.Node] = nx.DiGraph(list(cycles.arcs([*self.stored, *self.added])))
        part = {node: index for index, nodes in enumerate(nx.strongly_connected_components(graph)) for node in nodes}
        suspects = [
            (task, needs, (needs, "finish"), (task.id, "start"))
            for task in self.added
            for needs in task.dependencies
            if part[needs, "finish"] == part[task.id, "start"]
        ]
        graph.remove_edges_from((finish, start) for *_, finish, start in suspects)
        for task, needs, finish, start in suspects:
            if nx.has_path(graph, start, finish):
                task.dependencies.remove(needs)
                gone = f"its dependency on {self._foreign[needs].name} had to go: it closes a cycle"
                self._warn(self._foreign[task.id], gone)
            else:
                graph.add_edge(finish, start)

    def _settle_statuses(self) -> None:
        """Derive statuses by jetpack's rules: a group is open exactly while a task in it is, whatever the tool said."""
        for task in self.added:
            task.dependencies = hierarchy.in_id_order(task.dependencies)
        live: set[str | None] = set()
        for task in reversed(self.added):
            if task.id in self._foreign and not task.claimable and not task.closed:
                self._parents.add(task.id)
                if task.id not in live:  # All its subtasks were dropped, so it is a task again.
                    task.item_type = "task"
            if task.status != "dropped" or task.id in live:
                live.add(task.parent_id)
        readiness.derive([*self.stored, *self.added])
        for task in self.added:
            foreign = self._foreign.get(task.id)
            if not task.claimable:
                task.not_before = None
                if not task.closed:
                    task.closed_at = None
            if foreign and not task.claimable and task.closed != (foreign.status in CLOSED):
                state = "completed, since all inside it is closed" if task.closed else "open, since a task inside it is"
                self._warn(foreign, f"it is {state}")
            if foreign and task.claimable and foreign.status == "blocked" and not task.blockers:
                task.status = "needs_human"
                task.note = "It was marked as blocked, but waits on no open task."
