"""What a run records of a change, from its job's start to its landing."""

import builtins
import re
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from coordinator.secrets.masking import mask
from coordinator.service.coordinator import Coordinator
from datalayer import Claim, Proof, Task
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.terms import Terms
from datalayer.tasks import attempts, claims, lifecycle, rows

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.git.repository import Repository
    from datalayer.model.changes import Change, Evidence, Footing, Need
    from datalayer.model.flags import Flag

KeepProof = Callable[[Claim], None]
"""Writes a claim's token where a later run looks for those of dead ones. It is called before the claim commits, so that
no claim is ever without it. It may therefore also be called for a claim that is rolled back."""


class ChangeOperations(Coordinator):
    def changes(self, task_id: str) -> "builtins.list[Change]":
        from datalayer.tasks import changes

        return self._store.read(lambda tx: changes.of(tx, rows.get(tx, task_id).id))

    def changes_by_id(self, ids: Collection[int]) -> "builtins.list[Change]":
        from datalayer.tasks import changes

        return self._store.read(lambda tx: changes.get_all(tx, ids))

    def find_work_of_format_1(self, repository: "Repository") -> None:
        from coordinator.service import format_1

        format_1.find_landed(self._store, repository)
        format_1.find_finished(self._store, repository)

    def change_named(self, name: str) -> "Change | None":
        """None if an attempt in another store or organisation made it."""
        from datalayer.tasks import changes

        where = "item_id IN (SELECT id FROM items WHERE id = :id AND org = :org) AND name = :name"
        found = self._store.read(lambda tx: changes.select(tx, where, id=name.rpartition("-")[0], name=name))
        return found[0] if found else None

    def landed_files(self, task_id: str) -> builtins.list[str]:
        from datalayer.queries import context

        return self._store.read(lambda tx: context.landed_files(tx, [task_id]))[task_id]

    def add_change(self, claim: Claim | Proof, draft: "Change") -> "Change":
        from datalayer.tasks import changes

        def work(tx: Transaction) -> "Change":
            claims.prove(tx, claim)
            return changes.add(tx, draft)

        return self._store.write(work)

    def save_change(self, change: "Change", files: Sequence[str], found: "Sequence[Flag]") -> None:
        """Record what its job has made. It needs no claim, since a job may have ended its own, as by asking."""
        from datalayer.model.changes import State
        from datalayer.tasks import changes, flags

        def work(tx: Transaction) -> None:
            stored = changes.get(tx, change.id)
            result = change.result and _as_text(change.result)
            made = {"base": change.base, "commit": change.commit, "result": result, "unresolved": change.unresolved}
            # A note or a rejection may have outdated it while its job ran.
            changes.update(tx, [stored], **made, size=change.size, answers=stored.answers and change.answers)
            attempts.record(tx, change.task, change.attempt, files=list(map(mask, files)))
            flags.add(tx, change.task, _masked(found), change=change.id)
            if change.started_from and change.has_files and not change.unresolved:
                earlier = changes.get(tx, change.started_from)
                if earlier.state is State.UNFINISHED:
                    changes.update(tx, [earlier], state=State.REPLACED)

        self._store.write(work)

    def propose(self, claim: Claim | Proof, change: "Change", needs: "Sequence[Need]") -> "Change":
        """From here on the change needs no agent, and the task waits for it, whichever run goes on with it."""
        from datalayer.model.changes import State
        from datalayer.tasks import changes

        def work(tx: Transaction) -> "Change":
            task = claims.prove(tx, claim).task
            lifecycle.change(tx, [task], pending_change="revert" if task.pending_change == "revert" else "proposed")
            changes.update(tx, [change], state=State.PROPOSED, needs=needs)
            attempts.record(tx, task.id, phase="check")
            return changes.get(tx, change.id)

        return self._store.write(work)

    def set_needs(self, change: "Change", needs: "Sequence[Need]") -> None:
        from datalayer.tasks import changes

        self._store.write(lambda tx: changes.update(tx, [change], needs=needs))

    def evidence(self, change: "Change") -> "builtins.list[Evidence]":
        from datalayer.tasks import changes

        return self._store.read(lambda tx: changes.evidence_of(tx, change.id))

    def add_evidence(self, evidence: "Evidence") -> None:
        from datalayer.tasks import changes

        self._store.write(lambda tx: changes.add_evidence(tx, evidence._replace(detail=_as_text(evidence.detail))))

    def record_verdict(self, change: "Change", evidence: "Evidence", found: "Sequence[Flag]") -> "Change":
        from datalayer.tasks import changes, flags

        change = change._replace(shown=change.shown and _as_text(change.shown))

        def work(tx: Transaction) -> None:
            changes.update(tx, [change], verdict=change.verdict, shown=change.shown, needs=change.needs)
            changes.add_evidence(tx, evidence._replace(detail=_as_text(evidence.detail)))
            flags.add(tx, change.task, _masked(found), change=change.id)

        self._store.write(work)
        return change

    def checks_due(self, task_id: str, done: Collection[str] = ()) -> builtins.list[Task]:
        """The task if it has a check, and the groups with one that it ends. The tasks in `done` count as closed."""
        from datalayer.tasks import changes

        def read(tx: Transaction) -> builtins.list[Task]:
            task = rows.get(tx, task_id)
            groups = changes.ending_groups(tx, task, done)
            return [task, *groups] if task.check else groups

        return self._store.read(read)

    def await_review(self, claim: Claim, why: str) -> Task:
        """Park the task with its change, which keeps its files, until a person approves or rejects it."""
        why = mask(why)
        values: dict[str, Any] = {"note": why, "pending_change": "review", "result": None}
        question = f"May this change land?\n\n{why}"
        return self._holding(claim, lambda tx, hold: lifecycle.move(tx, [hold.task], "asked", question, **values))

    def record_approval(self, claim: Claim, change: "Change", reviewer: str, comment: str) -> Task:
        """A reviewing agent's."""
        from datalayer.model.changes import State
        from datalayer.tasks import changes

        def act(tx: Transaction, hold: claims.Hold) -> None:
            tx.log(hold.task.id, "approved", _as_text(f"{reviewer}: {comment}"))
            changes.update(tx, [change], state=State.APPROVED)
            lifecycle.change(tx, [hold.task], pending_change="approved")

        return self._holding(claim, act)

    def record_rejection(self, claim: Claim, change: "Change") -> Task:
        """A reviewing agent's."""
        from datalayer.model.changes import State
        from datalayer.tasks import changes

        return self._holding(claim, lambda tx, hold: changes.update(tx, [change], state=State.REJECTED))

    def begin_landing(self, claim: Claim, change: "Change", branch: str, checked_tree: str | None) -> Task:
        """Raises `Refused` unless the claim is held and the change may land on this branch."""
        from datalayer.tasks import changes

        def act(tx: Transaction, hold: claims.Hold) -> None:
            changes.require_fit_to_land(tx, hold.task, change.id, branch, checked_tree)
            attempts.record(tx, hold.task.id, phase="land")

        return self._holding(claim, act)

    def record_landing(self, change: "Change", commit: str | None) -> None:
        from datalayer.tasks import changes

        def work(tx: Transaction) -> None:
            changes.update(tx, [change], branch=change.branch)  # That of a change of format 1 is known only now.
            changes.record_landing(tx, change.id, commit)

        self._store.write(work)

    def complete_with_commit(self, claim: Claim, result: str, commit: str | None) -> Task:
        def work(tx: Transaction) -> Task:
            task = claims.complete(tx, claim, result)[0].task
            attempts.record(tx, task.id, commit=commit)
            rows.change(tx, [task], commit_id=commit)
            task.commit = commit
            return task

        result = mask(validation.required(result, "result"))
        return self._store.write(work)

    def flag(self, task_id: str, found: "Sequence[Flag]", change: "Change | None" = None) -> None:
        from datalayer.tasks import flags

        if found:
            self._store.write(lambda tx: flags.add(tx, task_id, _masked(found), change=change.id if change else None))

    def flags_of(self, change: "Change") -> "builtins.list[Flag]":
        from datalayer.tasks import flags

        where = "item_id = :id AND change_id = :change"
        return [
            it.flag for it in self._store.read(lambda tx: flags.select(tx, where, id=change.task, change=change.id))
        ]

    def waiting_for_run(self) -> builtins.list[Task]:
        from datalayer.queries import listing

        return self._store.read(listing.waiting_for_run)

    def make_way(self) -> builtins.list[Task]:
        """Send back the waiting changes that hold files which they cannot land before."""
        from datalayer.tasks import review

        if not self._store.read(review.in_the_way):
            return []
        return self._store.write(review.make_way)

    def claim_for_job(self, terms: Terms, keep_proof: KeepProof) -> Claim | None:
        claim = self._ranked(self._write_shared, lambda tx: _keeping(claims.take_best(tx, terms), keep_proof))
        return claim and self._briefed(claim)

    def claim_ahead(
        self,
        terms: Terms,
        held: Sequence[Claim],
        most: int,
        tried: "Collection[Footing]" = (),
        keep_proof: KeepProof | None = None,
    ) -> "tuple[Claim, builtins.list[Change]] | None":
        """Claim a task that waits only for the changes of these claims. Returns it with those that it starts on."""
        from datalayer.tasks import ahead

        def work(tx: Transaction) -> "tuple[Claim, builtins.list[Change]] | None":
            offer = ahead.best(tx, terms, held, most, tried)
            if not offer:
                return None
            claim = claims.take_ahead(tx, offer.task, terms, [it.task for it in offer.parents])
            _keeping(claim, keep_proof)
            return claim, offer.parents

        if not self._store.read(lambda tx: ahead.best(tx, terms, held, most, tried)):
            return None
        found = self._ranked(self._store.write, work)
        return (self._briefed(found[0]), found[1]) if found else None

    def claim_pending_change(self, task_id: str, terms: Terms, keep_proof: KeepProof | None = None) -> Claim | None:
        claim = self._store.write(lambda tx: _keeping(claims.take_pending_change(tx, task_id, terms), keep_proof))
        return claim and self._briefed(claim)


def _keeping(claim: Claim | None, keep_proof: KeepProof | None) -> Claim | None:
    if claim and keep_proof:
        keep_proof(claim)
    return claim


def _as_text(text: str) -> str:
    return re.sub(validation.NOT_TEXT, "\ufffd", mask(text))


def _masked(flags: "Sequence[Flag]") -> "list[Flag]":
    return [flag._replace(why=mask(flag.why), paths=tuple(map(mask, flag.paths))) for flag in flags]
