"""Lets idle workers start on top of changes that have not landed, and calls them back if one of those does not."""

from collections.abc import Sequence
from typing import NamedTuple

from coordinator.runner.context import Run
from coordinator.runner.evidence import review
from coordinator.runner.model import PARENT_FAILED, PARENT_WAITS
from coordinator.runner.progress import Place, Progress
from coordinator.runner.settings import Crew
from coordinator.service.changes import KeepProof
from datalayer import Claim, Task
from datalayer.model.changes import WAITING, Change, Footing, Kind, NeedKind, State, footing

HANDED_IN = (Place.IN_QUEUE, Place.AWAITING_EVIDENCE, Place.GATHERING)


class Charged(NamedTuple):
    """A task that has used an attempt on top of changes that may yet turn out to be at fault."""

    before: Task
    parents: tuple[Change, ...]


class Ahead:
    """Only the loop's thread uses it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._tried: set[Footing] = set()
        """A task starts only once on the same changes, so it cannot use up its attempts on a bad one."""
        self._charged: list[Charged] = []
        self._in_vain: set[tuple[str, ...]] = set()
        """Crews, each with the changes on which it has just found nothing to start."""

    def claim(
        self, crew: Crew, worker: str, under_way: Sequence[Progress], keep_proof: KeepProof
    ) -> tuple[Claim, list[Change]] | None:
        settings = self._run.settings
        if not settings.ahead:
            return None
        held = [it.attempt.claim for it in under_way if self._can_be_built_on(it)]
        asked = crew.name, *(claim.token for claim in held)
        if not held or asked in self._in_vain:
            return None
        terms = settings.terms(crew)._replace(agent=worker)
        found = self._run.jetpack.claim_ahead(terms, held, settings.ahead, self._tried, keep_proof)
        if not found:
            self._in_vain.add(asked)
            return None
        claim, parents = found
        self._tried.add(footing(claim.task, parents))
        return found

    def look_again(self) -> None:
        self._in_vain.clear()

    def _can_be_built_on(self, progress: Progress) -> bool:
        change = progress.change
        if not change or progress.place not in HANDED_IN or progress.attempt.launcher.stopped:
            return False
        reviews = [need for need in change.needs if need.kind is NeedKind.REVIEW]
        is_for_person = not all(review.agent_for(progress.attempt, need) for need in reviews)
        return change.kind is Kind.WORK and (change.state is State.APPROVED or not is_for_person)

    def note_charge(self, before: Task, parents: Sequence[Change]) -> None:
        self._charged.append(Charged(before, tuple(parents)))

    def watch(self, under_way: Sequence[Progress]) -> None:
        """Calls back work whose parent was sent back. If the parent only waits, as for a person, an agent goes on, but
        a finished change leaves the run, which could otherwise never end."""
        held = {it.change.id for it in under_way if it.change}
        for progress in under_way:
            if progress.called_back:
                continue
            progress.parents, away = self._unlanded(progress.parents, held)
            if any(parent.state not in WAITING for parent in away):
                progress.called_back = PARENT_FAILED
            elif away and progress.place in HANDED_IN:
                progress.called_back = PARENT_WAITS
            if progress.called_back:
                progress.attempt.launcher.stop()
        self._refund_or_forget(held)

    def _unlanded(self, parents: Sequence[Change], held: set[int]) -> tuple[list[Change], list[Change]]:
        """The parents that have not landed, and those of them that the run no longer holds, as they now are."""
        ids = [parent.id for parent in parents if parent.id not in held]
        away = [it for it in self._run.jetpack.changes_by_id(ids) if not it.landed_at] if ids else []
        return [*(parent for parent in parents if parent.id in held), *away], away

    def _refund_or_forget(self, held: set[int]) -> None:
        undecided = []
        for before, parents in self._charged:
            unlanded, away = self._unlanded(parents, held)
            if any(parent.state not in WAITING for parent in away):
                self._run.jetpack.refund(before, "it had started on a change that did not land")
            elif unlanded:
                undecided.append(Charged(before, tuple(unlanded)))
        self._charged = undecided
