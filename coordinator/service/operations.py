"""The operations that the fronts need beyond the public API. They may change in any release."""

import builtins
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from coordinator.service.audits import AuditOperations
from coordinator.service.board import BoardOperations
from coordinator.service.changes import ChangeOperations
from coordinator.service.following import FollowOperations
from coordinator.service.runs import RunOperations
from coordinator.service.tests_first import TestsFirstOperations
from coordinator.service.views import ViewOperations
from datalayer import Claim, IllegalTransition, Proof, Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.states import state_of
from datalayer.model.terms import Terms
from datalayer.registries import organisations
from datalayer.tasks import claims, rows, selection

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.plans.derived.check import Judgement
    from coordinator.plans.derived.commission import Commission
    from coordinator.plans.imports import Backlog, ImportedBacklogs
    from coordinator.scheduling.availability import Outlook
    from datalayer.compat.claude_queue import Messages, QueueClient
    from datalayer.compat.laneq.directives import Directives
    from datalayer.compat.laneq.importer import Added
    from datalayer.tasks.review import Awaited

T = TypeVar("T")
AWAITING_TRIAGE = ("inbox", "scheduled", "needs_human", "failed")


class Service(
    RunOperations,
    ChangeOperations,
    FollowOperations,
    AuditOperations,
    TestsFirstOperations,
    ViewOperations,
    BoardOperations,
):
    """What a front holds. It is a front's only way to the store."""

    # The connection

    @property
    def org(self) -> str:
        return self._store.org

    @property
    def store_name(self) -> str:
        """Where the store is, without any secret."""
        return self._store.driver.name

    @property
    def repository(self) -> str:
        """The name by which the store knows the repository that this process is in."""
        return self._store.repository

    def acting_as(self, org: str, actor: str) -> Self:
        """For a server, whose callers share a connection. Close only the original."""
        return type(self)(self._store.acting_as(org, actor))

    def atomically(self, steps: Callable[[], T]) -> T:
        """Make one transaction of all the operations that `steps` calls on this connection."""
        return self._store.atomically(steps)

    def stop_reconnecting(self) -> None:
        self._store.giving_up.set()

    def organisation_of(self, item_id: str | None, project: str | None) -> str:
        return self._store.read(lambda tx: organisations.organisation_of(tx, item_id, project))

    # Derived plans

    def commission(self, source: str | None, goal: str | None, output: str | None, answer: str | None) -> "Commission":
        """Reads files here, so it is only for a caller who could."""
        from coordinator.plans.derived.finding import from_files

        return from_files(self._store, source, goal, output, answer)

    def judge_plan(self, commission: "Commission", answer: bytes | str, agents: int) -> "Judgement":
        from coordinator.plans.derived.check import judge

        return judge(self._store, commission, answer, agents)

    # Claims

    def next_on(self, terms: Terms) -> Claim | None:
        return self._take(terms)

    def claim_on(self, terms: Terms, task_id: str) -> Claim:
        return self._claim_named(task_id, terms)

    def complete_and_continue(self, claim: Claim | Proof, result: str) -> "Claim | Outlook":
        """`complete_and_next`, which also says why there is no next task."""
        following, terms = self._complete_and_next(claim, result)
        return following or self._outlook(terms)

    def outlook_for(self, terms: Terms) -> "Outlook":
        return self._outlook(terms)

    def with_registered_skills(self, terms: Terms) -> Terms:
        return self._store.read(lambda tx: selection.with_registered_skills(tx, terms))

    def park(self, proof: Proof, question: str) -> Task:
        """`ask`, which anyone may do to a task that nobody holds."""
        validation.required(question, "question")
        return self._store.write(lambda tx: claims.park(tx, proof, question))

    def adding(self, job_task: str | None, steps: Callable[[], Task]) -> tuple[Task, builtins.list[Task]]:
        """Run steps that add tasks. If the job of a task asks for that, the new ones are flagged and bounded.

        Returns the task that the steps give, and those of a job's tasks that wait in the inbox.
        """
        if job_task is None:
            return steps(), []
        from datalayer.tasks import added

        def bounded() -> tuple[Task, builtins.list[Task]]:
            before = self._store.write(added.newest)
            task = steps()
            waiting = self._store.write(lambda tx: added.admit(tx, job_task, before))
            return self.data.tasks.get(task.id), waiting

        return self.atomically(bounded)

    def resolve_ids(self, names: Iterable[str], near: str | None) -> builtins.list[str]:
        """jetpack's ids for these names, which may also be a plan's own. The plan of `near` is the one that counts."""
        from datalayer.queries import own_ids

        return [self._store.read(partial(own_ids.resolve, name=name, near=near)) for name in names]

    # What a person does

    def built_on(self, task: Task) -> builtins.list[Task]:
        """The other tasks that rejecting this one would touch."""
        from datalayer.tasks import review

        return self._store.read(lambda tx: review.built_on(tx, task))

    def awaited(self, task: Task) -> "Awaited | None":
        """What an approval of this task would accept."""
        from datalayer.tasks import review

        return review.awaited(task, next(reversed(self.attempts(task.id)), None))

    def waiting_for_review(self) -> builtins.list[Task]:
        from datalayer.queries import listing

        return self._store.read(listing.waiting_for_review)

    def triage(self, item_id: str, answer: str | None, *, share: bool = True, **values: Any) -> Task:
        """Queue a task that waits for a person or for its time, or all such tasks of a group, and then edit it."""
        tasks = self.data.tasks

        def steps() -> Task:
            item = tasks.get(item_id)
            if item.closed or item.held:
                raise IllegalTransition(f"{item.id} is {item.status}, so it is past triage")
            for leaf in [item] if item.claimable else tasks.list(plan=item.id, leaves_only=True):
                if state_of(leaf) in AWAITING_TRIAGE and (leaf is item or not leaf.pending_change):
                    tasks.retry(leaf.id, answer, share=share)
            return tasks.update(item.id, **values)

        return self.atomically(steps)

    def remove(self, item_id: str, dependents: Any) -> Task:
        """Drop an open item, or archive a completed one. `restore` undoes either."""
        tasks = self.data.tasks

        def steps() -> Task:
            item = tasks.get(item_id)
            if not item.closed:
                return tasks.drop(item.id, dependents=dependents)
            if item.status == "completed" and not item.archived:
                return tasks.update(item.id, archived=True)
            return item

        return self.atomically(steps)

    def restore(self, item_id: str, answer: str | None, *, share: bool = True) -> Task:
        """Take an item out of the archive, or else queue it again."""
        tasks = self.data.tasks

        def steps() -> Task:
            if tasks.get(item_id).archived:
                return tasks.update(item_id, archived=False)
            return tasks.retry(item_id, answer, share=share)

        return self.atomically(steps)

    def move(self, task_id: str, where: str, neighbour_id: str | None) -> None:
        from datalayer.tasks import moving

        self._store.write(lambda tx: moving.move(tx, rows.get(tx, task_id), where, neighbour_id))

    def effects_of(self, steps: Callable[[], T]) -> tuple[T, builtins.list[tuple[str | None, str]]]:
        """The result of the steps, and the item and the kind of each event that they cause. Inside `atomically`, a
        caller can still undo them by raising."""

        def logged() -> tuple[T, builtins.list[tuple[str | None, str]]]:
            earlier = len(self._store.read(Transaction.logged_so_far))
            return steps(), self._store.read(Transaction.logged_so_far)[earlier:]

        return self.atomically(logged)

    def dropped_with(self, item: Task) -> builtins.list[str]:
        from datalayer.queries import dashboard

        return self._store.read(lambda tx: dashboard.dropped_with(tx, item))

    def find(self, ids: Iterable[str]) -> dict[str, Task]:
        """Those of these items that exist."""
        wanted = [*ids]
        found = self._store.read(lambda tx: rows.select(tx, "id IN :ids AND org = :org", ids=wanted)) if wanted else []
        return {task.id: task for task in found}

    # Other tools

    def import_backlogs(self, backlogs: "builtins.list[Backlog]", *, dry_run: bool) -> "ImportedBacklogs":
        from coordinator.plans.imports import import_backlogs

        return import_backlogs(self._store, backlogs, dry_run=dry_run)

    def import_laneq(self, path: str, *, dry_run: bool) -> "Added":
        from datalayer.compat.laneq.importer import import_file

        return import_file(self._store, path, dry_run=dry_run)

    def directives(self) -> "Directives":
        from datalayer.compat.laneq.directives import Directives

        return Directives(self._store)

    def messages(self, client: "QueueClient") -> "Messages":
        from datalayer.compat.claude_queue import Messages

        return Messages(self._store, client)
