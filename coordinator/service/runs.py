"""What a run asks of the store, and records in it."""

import builtins
import re
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from coordinator.secrets.masking import mask
from coordinator.service.coordinator import Coordinator
from datalayer import Claim, Proof, Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.records import Attempt, Pace, Usage
from datalayer.model.terms import Terms
from datalayer.tasks import attempts, claims, lifecycle, rows

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.plans.confirmation import Unconfirmed
    from coordinator.scheduling.availability import Remaining
    from datalayer.registries.runs import About, StoredRun
    from planloader import Note

MOST_SHARED_FILES = 100
MOST_DETAIL = 1000


class RunOperations(Coordinator):
    def attempts(self, task_id: str) -> builtins.list[Attempt]:
        return self._store.read(lambda tx: attempts.of(tx, rows.get(tx, task_id).id))

    def remaining_for(self, workers: Sequence[Terms]) -> "Remaining":
        from coordinator.scheduling.availability import remaining_for

        return self._store.read(lambda tx: remaining_for(tx, workers))

    def record_attempt(self, claim: Claim | Proof, **values: Any) -> Task:
        """Note the stage, session, usage or commit of the attempt that is under way."""
        return self._holding(claim, lambda tx, hold: attempts.record(tx, hold.task.id, **values))

    def hand_back(
        self, claim: Claim | Proof, why: str, conflicts: Sequence[str] = (), *, keep_change: bool = True
    ) -> Task:
        """`release`, with a reason for the next brief. The task gains the files that it had `conflicts` in, so that it
        takes turns with others that did. Without `keep_change`, it is for an agent again."""
        from datalayer.tasks import edits

        why = mask(why)
        values: dict[str, Any] = {}
        if why:
            values["note"] = why
        if not keep_change:
            values["pending_change"] = None

        def act(tx: Transaction, hold: claims.Hold) -> None:
            lifecycle.move(tx, [hold.task], "released", why, **values)
            files = [*hold.task.files, *(path for path in conflicts[:MOST_SHARED_FILES] if _is_file_name(path))]
            edits.change(tx, [hold.task], {"files": validation.files(files)}, "it conflicted there")

        return self._holding(claim, act)

    def record_progress(self, task_id: str, number: int, **values: Any) -> None:
        """What a job has done and spent. It needs no claim, since an agent reports its cost after it has asked."""
        self._store.write(lambda tx: attempts.record(tx, task_id, number, **values))

    def give_up(self, claim: Claim, reason: str) -> Task:
        """Use an attempt, as `fail` does, and park the task for a person."""
        reason = mask(reason)

        def act(tx: Transaction, hold: claims.Hold) -> None:
            lifecycle.move(tx, [hold.task], "asked", reason, note=reason, attempts=hold.task.attempts + 1, result=None)

        return self._holding(claim, act)

    def was_edited(self, attempt: Attempt) -> bool:
        return self._store.read(lambda tx: attempts.was_edited(tx, attempt))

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

    def record_run(
        self, id: str, host: str, workers: int, notices: builtins.list[str], about: "About | None" = None
    ) -> None:
        from datalayer.registries import runs

        known = about or runs.About()
        self._store.write(lambda tx: runs.save(tx, id, host, workers, notices, known, self._store.repository))

    def record_spending(self, run_id: str, spent: Usage) -> None:
        from datalayer.registries import runs

        self._store.write(lambda tx: runs.set_spent(tx, run_id, spent))

    def record_pull_request(self, run_id: str, url: str) -> None:
        from datalayer.registries import runs

        self._store.write(lambda tx: runs.set_pull_request(tx, run_id, url))

    def end_run(self, id: str, ending: str, detail: str = "") -> None:
        from datalayer.registries import runs

        detail = re.sub(validation.NOT_TEXT, "\ufffd", mask(detail))[:MOST_DETAIL]
        self._store.write(lambda tx: runs.end(tx, id, ending, detail))

    def bury_run(self, id: str) -> None:
        from datalayer.registries import runs

        self._store.write(lambda tx: runs.bury(tx, id))

    def stored_run(self, id: str) -> "StoredRun | None":
        from datalayer.registries import runs

        return self._store.read(lambda tx: runs.get(tx, id))

    def live_runs(self) -> "builtins.list[StoredRun]":
        from coordinator.reports import runs

        return self._store.read(runs.alive)

    def last_run(self, root: str | None = None) -> "StoredRun | None":
        from coordinator.reports import runs

        return self._store.read(lambda tx: runs.latest(tx, root, self._store.repository))

    def doubts(self, root: str | None, lanes: builtins.list[str]) -> "builtins.list[tuple[str, builtins.list[Note]]]":
        """The file or id of each plan that was read by guess and has open tasks in these lanes, with its doubts."""
        from coordinator.plans.readings import open_doubts

        found = self._store.read(lambda tx: open_doubts(tx, root, lanes))
        return [(source.path or source.plan_id, doubts) for source, doubts in found]

    def chains(self, root: str | None, lanes: builtins.list[str]) -> builtins.list[tuple[str, int]]:
        """The file of each plan whose open tasks all run in turn, with their number."""
        from coordinator.plans import chains

        return self._store.read(lambda tx: chains.among_open(tx, root, lanes))

    def unconfirmed(self, root: str | None, lanes: builtins.list[str]) -> "builtins.list[Unconfirmed]":
        from coordinator.plans import confirmation

        return self._store.read(lambda tx: confirmation.awaited(tx, root, lanes))

    def confirm_reading(self, plan_id: str, keys: Sequence[str]) -> None:
        from coordinator.plans import confirmation

        self._store.write(lambda tx: confirmation.confirm(tx, plan_id, keys))

    def pace(self) -> Pace:
        return self._store.read(attempts.pace)

    def under_way(self) -> dict[str, Attempt]:
        """The attempt on each held task."""
        return self._store.read(attempts.under_way)

    def ended_by(self, claim: Claim) -> str | None:
        return self._store.read(lambda tx: claims.ended_by(tx, claim))

    def rejection_times(self, task_id: str) -> list[datetime]:
        """When a person has sent the task's work back."""
        from datalayer.tasks import review

        return self._store.read(lambda tx: review.rejection_times(tx, task_id))

    def refund(self, before: Task, why: str = "the command failed on every task") -> None:
        self._store.write(lambda tx: claims.refund(tx, before, why))

    def refund_expiry(self, attempt: Attempt) -> None:
        self._store.write(lambda tx: claims.refund_expiry(tx, attempt))


def _is_file_name(path: str) -> bool:
    """Whether the store can hold it as one."""
    return len(path) <= 500 and path.isprintable()
