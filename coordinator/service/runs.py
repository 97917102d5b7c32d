"""What a run asks of the store, and records in it."""

import builtins
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from coordinator.service.coordinator import Coordinator
from datalayer import Claim, Proof, Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import Attempt, Pace
from datalayer.model.terms import Terms
from datalayer.tasks import attempts, claims, lifecycle, rows

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.scheduling.availability import Remaining
    from datalayer.registries.runs import LiveRun
    from planloader import Note

MOST_SHARED_FILES = 100


class RunOperations(Coordinator):
    def attempts(self, task_id: str) -> builtins.list[Attempt]:
        return self._store.read(lambda tx: attempts.of(tx, rows.get(tx, task_id).id))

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

        here = self._store.read(lambda tx: sources.select(tx, "repository = :here", here=self._store.repository))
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


def _is_file_name(path: str) -> bool:
    """Whether the store can hold it as one."""
    return len(path) <= 500 and path.isprintable()
