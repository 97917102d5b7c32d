"""The operations on tasks. Each is one transaction."""

import builtins
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.errors import Held, IllegalTransition
from datalayer.model import transitions, validation
from datalayer.model.records import DEFAULT_LEASE, Claim, Task
from datalayer.model.terms import make_terms
from datalayer.queries import listing
from datalayer.tasks import claims, edits, placement, rows

RULES_FOR_DEPENDENTS: tuple[edits.Dependents, ...] = get_args(edits.Dependents)


class Tasks:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(
        self,
        title: str,
        *,
        parent_id: str | None = None,
        follows: str | None = None,
        place: Literal["top", "bottom", "inbox"] | None = None,
        at: datetime | timedelta | None = None,
        **values: Any,
    ) -> Task:
        """`values` are any of: description, priority, required_skills, dependencies, estimated_minutes, lane,
        assignee, files, optional, check, tests, model, project, owner, max_attempts, gates and select_values."""
        values = validation.clean({"title": title, **values}) | {"follows": follows and validation.item_id(follows)}
        place = _place(place)

        def work(tx: Transaction) -> Task:
            where, when = place, at
            if parent_id and place is None and at is None:
                where, when = edits.held_back_as(tx, rows.get(tx, parent_id))
            task = edits.create(tx, parent_id, self._store.repository, values)
            edits.place(tx, task, where, when, keep_priority="priority" in values)
            return task

        return self._store.write(work)

    def get(self, item_id: str) -> Task:
        return self._store.read(lambda tx: rows.get(tx, item_id))

    def list(
        self,
        status: str | Iterable[str] | None = None,
        *,
        plan: str | None = None,
        lane: str | None = None,
        project: str | None = None,
        leaves_only: bool = False,
        archived: bool = False,
    ) -> builtins.list[Task]:
        """Open leaves in claim order, then open groups, then what is closed. `plan` may name any group."""
        wanted = [status] if isinstance(status, str) else status or transitions.STATUSES
        statuses = [validation.choice(name, "status", transitions.STATUSES) for name in wanted]
        equal = {
            "lane": lane and validation.line(lane, "lane"),
            "project": project and validation.line(project, "project"),
            "item_type": "task" if leaves_only else None,
            "archived": None if archived else 0,
        }
        return self._store.read(lambda tx: listing.listing(tx, plan, statuses, **equal))

    def search(self, text: str, limit: int = 50) -> builtins.list[Task]:
        """Items whose title, description or result holds every word, in any letter case. Titles come first."""
        return self._store.read(lambda tx: listing.search(tx, text, validation.number(limit, "limit", 1)))

    def thread(self, item_id: str) -> builtins.list[Task]:
        """Every task that `follows` links to this one, oldest first."""
        return self._store.read(lambda tx: rows.select(tx, listing.THREAD, id=rows.get(tx, item_id).id))

    def claim(
        self, task_id: str, agent: str, *, skills: Iterable[str] = (), lease: timedelta = DEFAULT_LEASE
    ) -> Claim | None:
        """None if another agent won the task or one of its files. The brief is the task's own text alone."""
        terms = make_terms(agent, skills, lease=lease)
        try:
            return self._store.write(lambda tx: claims.take(tx, task_id, terms))
        except (Held, IllegalTransition):
            if self.get(task_id).status in ("pending", "dropped"):
                raise
            return None

    def update(
        self,
        item_id: str,
        *,
        status: str | None = None,
        result: str | None = None,
        place: Literal["top", "bottom", "inbox"] | None = None,
        at: datetime | timedelta | None = None,
        before: str | None = None,
        behind: str | None = None,
        add_dependencies: Iterable[str] = (),
        remove_dependencies: Iterable[str] = (),
        archived: bool | None = None,
        **values: Any,
    ) -> Task:
        """Change `title` or any of the `values` of `create`. A `status` is forced, and logged as forced.
        `before` and `behind` place the task next to another in the order."""
        values = validation.clean(values)
        status = status and validation.choice(status, "status", transitions.STATUSES)
        if result is not None:
            result = validation.required(result, "result")
        place = _place(place)
        added = validation.item_ids(add_dependencies)
        removed = validation.item_ids(remove_dependencies)

        def work(tx: Transaction) -> Task:
            def item() -> Task:  # Each step may change what the next one sees.
                return rows.get(tx, item_id)

            edits.change_tree(tx, item(), values)
            if added or removed:
                needs = [needs for needs in (*item().dependencies, *added) if needs not in removed]
                edits.change_tree(tx, item(), {"dependencies": needs})
            if status:
                edits.force_status(tx, item(), status, result)
            if result:
                edits.change(tx, [item()], {"result": result})
            if place or at is not None:
                edits.place(tx, item(), place, at, keep_priority="priority" in values)
            if neighbour := before or behind:
                placement.next_to(tx, item(), rows.get(tx, neighbour), before=bool(before))
            if archived is not None:
                edits.archive(tx, item(), archived)
            return item()

        return self._store.write(work)

    def drop(
        self,
        item_id: str,
        *,
        dependents: edits.Dependents = "refuse",
        reason: str = "",
    ) -> Task:
        """Close an item and everything open inside it. `retry` restores it."""
        rule = validation.choice(dependents, "rule for dependents", RULES_FOR_DEPENDENTS)
        reason = validation.text(reason, "reason")

        def work(tx: Transaction) -> Task:
            edits.drop(tx, rows.get(tx, item_id), rule, reason)
            return rows.get(tx, item_id)

        return self._store.write(work)

    def retry(self, item_id: str, answer: str | None = None, *, share: bool = True) -> Task:
        """Queue a task again now, whether it is parked, failed, waiting for its time, or closed.
        With `share`, the answer to a question is also a note on the task's plan."""
        answer = answer and validation.text(answer, "answer")

        def work(tx: Transaction) -> Task:
            edits.retry(tx, rows.get(tx, item_id), answer, share=share)
            return rows.get(tx, item_id)

        return self._store.write(work)

    def reap(self) -> builtins.list[Task]:
        """Settle expired leases now, and return their tasks. Any other operation would settle them too."""
        settled = "id IN :ids AND org = :org ORDER BY seq"
        return self._store.write(lambda tx: rows.select(tx, settled, ids=tx.expired))


def _place(place: Any) -> Any:
    return place and validation.choice(place, "place", ("top", "bottom", "inbox"))
