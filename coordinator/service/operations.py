"""The operations that the fronts need beyond the public API. They may change in any release."""

import builtins
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from coordinator.service.coordinator import Coordinator
from datalayer import Claim, IllegalTransition, Proof, Refused, Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import Attempt, Pace, Usage
from datalayer.model.states import state_of
from datalayer.model.terms import Terms
from datalayer.registries import organisations
from datalayer.tasks import attempts, claims, lifecycle, rows, selection

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.plans.derived.check import Judgement
    from coordinator.plans.derived.commission import Commission
    from coordinator.plans.imports import Backlog, ImportedBacklogs
    from coordinator.reports.counts import Counts
    from coordinator.reports.dashboard import Branch, Details, Overview, Summary
    from coordinator.reports.history import History
    from coordinator.scheduling.availability import Outlook, Remaining
    from datalayer.compat.claude_queue import Messages, QueueClient
    from datalayer.compat.laneq.directives import Directives
    from datalayer.compat.laneq.importer import Added
    from datalayer.model.pages import Filter, Page
    from datalayer.registries.runs import LiveRun
    from planloader import Note

T = TypeVar("T")
MOST_SHARED_FILES = 100
AWAITING_TRIAGE = ("inbox", "scheduled", "needs_human", "failed")


class Service(Coordinator):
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
        from coordinator.plans.derived.commission import from_files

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

    # Runs

    def remaining_for(self, workers: Sequence[Terms]) -> "Remaining":
        from coordinator.scheduling.availability import remaining_for

        return self._store.read(lambda tx: remaining_for(tx, workers))

    def record_attempt(self, claim: Claim | Proof, **values: Any) -> Task:
        """Note the stage, session, usage or commit of the attempt that is under way."""
        return self._holding(claim, lambda tx, hold: attempts.record(tx, hold.task.id, **values))

    def complete_with_commit(self, claim: Claim, result: str, commit: str | None) -> Task:
        def work(tx: Transaction) -> Task:
            task = claims.complete(tx, claim, result)[0].task
            attempts.record(tx, task.id, commit=commit)
            rows.change(tx, [task], commit_id=commit)
            task.commit = commit
            return task

        validation.required(result, "result")
        return self._store.write(work)

    def hand_back(
        self, claim: Claim | Proof, why: str, conflicts: Sequence[str] = (), *, keep_change: bool = True
    ) -> Task:
        """`release`, with a reason for the next brief. The task gains the files that it had `conflicts` in, so that it
        takes turns with others that did. Without `keep_change`, it is for an agent again."""
        from datalayer.tasks import edits

        values: dict[str, Any] = ({"note": why} if why else {}) | ({} if keep_change else {"pending_change": None})

        def act(tx: Transaction, hold: claims.Hold) -> None:
            lifecycle.move(tx, [hold.task], "released", why, **values)
            files = [*hold.task.files, *(path for path in conflicts[:MOST_SHARED_FILES] if _is_file_name(path))]
            edits.change(tx, [hold.task], {"files": validation.files(files)}, "it conflicted there")

        return self._holding(claim, act)

    def flag(self, task_id: str, flags: Sequence[tuple[str, str]]) -> None:
        """Log things about a task's change that a person should look at, each a kind and a detail."""

        def work(tx: Transaction) -> None:
            for kind, detail in flags:
                tx.log(task_id, "flagged", re.sub(validation.NOT_TEXT, "\ufffd", f"{kind}: {detail}"))

        if flags:
            self._store.write(work)

    def record_progress(self, task_id: str, number: int, **values: Any) -> None:
        """What a job has done and spent. It needs no claim, since an agent reports its cost after it has asked."""
        self._store.write(lambda tx: attempts.record(tx, task_id, number, **values))

    def await_review(self, claim: Claim, why: str) -> Task:
        """Park the task with its change, which keeps its files, until a person approves or rejects it."""
        values: dict[str, Any] = {"note": why, "pending_change": "review", "result": None}
        question = f"May this change land?\n\n{why}"
        return self._holding(claim, lambda tx, hold: lifecycle.move(tx, [hold.task], "asked", question, **values))

    def record_approval(self, claim: Claim, reviewer: str, comment: str) -> Task:
        """A reviewing agent's, so that the change is not reviewed again if this run dies."""

        def act(tx: Transaction, hold: claims.Hold) -> None:
            tx.log(hold.task.id, "approved", f"{reviewer}: {comment}")
            lifecycle.change(tx, [hold.task], pending_change="approved")

        return self._holding(claim, act)

    def waiting_for_run(self) -> builtins.list[Task]:
        from datalayer.queries import listing

        return self._store.read(listing.waiting_for_run)

    def make_way(self) -> builtins.list[Task]:
        """Send back the waiting changes that hold files which they cannot land before."""
        from datalayer.tasks import review

        return self._store.write(review.make_way) if self._store.read(review.in_the_way) else []

    def claim_pending_change(self, task_id: str, terms: Terms) -> Claim | None:
        claim = self._store.write(lambda tx: claims.take_pending_change(tx, task_id, terms))
        return claim and self._briefed(claim)

    def landed_commits(self, task: Task) -> builtins.list[str]:
        from datalayer.tasks import review

        return review.standing_commits(self.attempts(task.id))

    def give_up(self, claim: Claim, reason: str) -> Task:
        """Use an attempt, as `fail` does, and park the task for a person."""

        def act(tx: Transaction, hold: claims.Hold) -> None:
            lifecycle.move(tx, [hold.task], "asked", reason, note=reason, attempts=hold.task.attempts + 1, result=None)

        return self._holding(claim, act)

    def outdated(self, attempt: Attempt) -> bool:
        """Whether, since the attempt began, its work was rejected or interrupted, or anyone but its own job has
        changed the task's title or description."""
        for event in (it for it in self.data.events.list(attempt.task_id) if it.time >= attempt.started_at):
            fields = event.detail.partition(" (")[0].split(", ") if event.kind == "edited" else ()
            is_new_text = event.actor != attempt.agent and not {"title", "description"}.isdisjoint(fields)
            if is_new_text or event.kind in ("rejected", "interrupted"):
                return True
        return False

    def waiting_for_person(self, root: str | None) -> builtins.list[Task]:
        from datalayer.queries import listing

        return self._store.read(lambda tx: listing.waiting_for_person(tx, root))

    def lineage(self, task_id: str) -> builtins.list[str]:
        """The ids of the groups around a task, nearest first."""
        return [it.id for it in reversed(self._store.read(lambda tx: rows.ancestors(tx, rows.get(tx, task_id))))]

    def prerequisites(self, task: Task) -> builtins.list[Task]:
        """Those that its brief names."""
        from datalayer.queries import context

        return self._store.read(lambda tx: context.prerequisites(tx, task, rows.ancestors(tx, task)))

    def plan_files(self) -> builtins.list[str]:
        """The paths, within this repository, of the plans that were loaded from it."""
        from datalayer.registries import sources

        here = self._store.read(lambda tx: sources.select(tx, "repository = :here", here=self.repository))
        return [source.path for source in here if source.path]

    def record_run(self, id: str, host: str, workers: int, notices: builtins.list[str]) -> None:
        from datalayer.registries import runs

        self._store.write(lambda tx: runs.save(tx, id, host, workers, notices))

    def end_run(self, id: str) -> None:
        from datalayer.registries import runs

        self._store.write(lambda tx: runs.remove(tx, id))

    def live_runs(self) -> "builtins.list[LiveRun]":
        from datalayer.registries import runs

        return self._store.read(runs.live)

    def doubts(self, root: str | None, lanes: builtins.list[str]) -> "builtins.list[tuple[str, builtins.list[Note]]]":
        """The file or id of each plan that was read by guess and has open tasks in these lanes, with its doubts."""
        from coordinator.plans.readings import open_doubts

        found = self._store.read(lambda tx: open_doubts(tx, root, lanes))
        return [(source.path or source.plan_id, doubts) for source, doubts in found]

    def pace(self) -> Pace:
        return self._store.read(attempts.pace)

    def under_way(self) -> dict[str, Attempt]:
        """The attempt on each held task."""
        return self._store.read(attempts.under_way)

    def ended_by(self, claim: Claim) -> str | None:
        return self._store.read(lambda tx: claims.ended_by(tx, claim))

    def refund(self, before: Task) -> None:
        self._store.write(lambda tx: claims.refund(tx, before))

    # What a person does

    def stop_attempt(self, task_id: str, number: int) -> Task:
        """Take a task from its holder, and park it, or it would be claimed again at once. A run keeps its work."""

        def work(tx: Transaction) -> Task:
            task = rows.get(tx, task_id)
            if not task.held or attempts.of(tx, task.id)[-1].number != number:
                raise Refused("that attempt has ended meanwhile. Nothing was changed")
            why = f"{tx.actor} stopped it. How should it go on?"
            lifecycle.move(tx, [task], "asked", why, note=why)
            return task

        return self._store.write(work)

    def built_on(self, task: Task) -> builtins.list[Task]:
        """The other tasks that rejecting this one would touch."""
        from datalayer.tasks import review

        return self._store.read(lambda tx: review.built_on(tx, task))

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
            return tasks.update(item.id, archived=True) if item.status == "completed" and not item.archived else item

        return self.atomically(steps)

    def restore(self, item_id: str, answer: str | None, *, share: bool = True) -> Task:
        """Take an item out of the archive, or else queue it again."""
        tasks = self.data.tasks
        return self.atomically(
            lambda: (
                tasks.update(item_id, archived=False)
                if tasks.get(item_id).archived
                else tasks.retry(item_id, answer, share=share)
            )
        )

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

    def plans_with(self, name: str, titles: Sequence[str]) -> builtins.list[tuple[Task, int]]:
        from datalayer.queries import dashboard

        return self._store.read(lambda tx: dashboard.plans_with(tx, name, titles))

    def find(self, ids: Iterable[str]) -> dict[str, Task]:
        """Those of these items that exist."""
        wanted = [*ids]
        found = self._store.read(lambda tx: rows.select(tx, "id IN :ids AND org = :org", ids=wanted)) if wanted else []
        return {task.id: task for task in found}

    # Lists and reports

    def rerank(self) -> None:
        self._rerank()

    def page(self, wanted: "Filter", after: str | None, most: int) -> "Page":
        from datalayer.queries import pages

        self._rerank()
        return self._store.read(lambda tx: pages.page(tx, wanted, after, most))

    def children(self, tasks: Iterable[Task]) -> dict[str, builtins.list[str]]:
        from datalayer.queries import listing

        groups = [task.id for task in tasks if not task.claimable]
        return self._store.read(lambda tx: listing.children(tx, groups)) if groups else {}

    def count_states(self) -> dict[str, int]:
        from datalayer.queries import pages

        return self._store.read(pages.count_states)

    def attempts(self, task_id: str) -> builtins.list[Attempt]:
        return self._store.read(lambda tx: attempts.of(tx, rows.get(tx, task_id).id))

    def usage(self, root: str | None) -> Usage:
        """Of all attempts at or below an item."""
        from coordinator.reports.report import usage

        return self._store.read(lambda tx: usage(tx, root))

    def history(self, root: str | None) -> "History":
        from coordinator.reports.history import history

        return self._store.read(lambda tx: history(tx, root))

    def summary(self, counts: "Counts") -> "Summary":
        from coordinator.reports.dashboard import summary

        return counts.read(self._store, lambda tx: summary(tx, counts))

    def overview(self, counts: "Counts", agents: int, unfolded: Sequence[str] = ()) -> "Overview":
        from coordinator.reports.dashboard import overview

        return counts.read(self._store, lambda tx: overview(tx, counts, agents, unfolded))

    def details(self, counts: "Counts", item_id: str, unfolded: Sequence[str] = ()) -> "Details":
        from coordinator.reports.dashboard import branch_of, details

        branch, plan_size = counts.read(self._store, lambda tx: branch_of(tx, counts, item_id, unfolded))
        return self._ranked(self._store.read, lambda tx: details(tx, branch, plan_size))

    def whole_list(self, counts: "Counts", name: str, item_id: str | None = None) -> builtins.list[str]:
        from coordinator.reports.dashboard import whole_list

        return counts.read(self._store, lambda tx: whole_list(tx, counts, name, item_id))

    def branches(self, counts: "Counts", ids: Sequence[str]) -> "builtins.list[Branch]":
        from coordinator.reports.dashboard import branches_of

        return counts.read(self._store, lambda tx: branches_of(tx, counts, ids))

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


def _is_file_name(path: str) -> bool:
    """Whether the store can hold it as one."""
    return len(path) <= 500 and path.isprintable()
