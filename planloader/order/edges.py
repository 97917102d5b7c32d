"""Collects a plan's dependencies, singly or as a chain of steps."""

from functools import cached_property

from planloader.build.items import Draft
from planloader.limits import MAX_DEPENDENCIES
from planloader.order.cycles import ItemEdge, Strength
from planloader.plan import Note, PlanError

_MOST_PAIRS = 2_500


class Edges:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.found: dict[tuple[int, int], ItemEdge] = {}
        self.offered = 0

    def add(self, waiter: int, targets: list[int], line: int, strength: Strength) -> None:
        """A repeated edge keeps its first line and strength, so add the stronger ones first."""
        self.offered += len(targets)
        for target in targets:
            if (waiter, target) not in self.found:
                self.found[waiter, target] = ItemEdge(waiter, target, line, strength)
        if self.offered > MAX_DEPENDENCIES:
            message = f"the plan is over the limit of {MAX_DEPENDENCIES:,} dependencies; wait on groups instead"
            raise PlanError([Note(line, message)])

    @cached_property
    def required(self) -> list[bool]:
        """Whether each item is, or contains, a task that is not optional."""
        flags = [item.kind == "task" and not item.optional for item in self.draft.items]
        for index in reversed(range(len(flags))):
            if flags[index] and (parent := self.draft.items[index].parent) is not None:
                flags[parent] = True
        return flags

    def chain(self, steps: list[dict[int, int]], strength: Strength, exempt: set[int], gather: bool = False) -> None:
        """Make each step wait for the one before. A step maps parallel items to the lines to cite for their edges.

        Optional items do not block, so a step also waits for the latest required items. Items in `exempt` do not wait.
        With `gather`, the next item that does wait also waits for what they passed by.
        """
        previous: list[int] = []
        required: list[int] = []
        for step in steps:
            waiters = {index: line for index, line in step.items() if index not in exempt}
            if waiters and previous:
                self._join(waiters, list(dict.fromkeys(previous + required)), strength)
            if gather and not waiters:
                previous += step
            else:
                previous = list(step)
            required = [index for index in step if self.required[index]] or required

    def _join(self, waiters: dict[int, int], targets: list[int], strength: Strength) -> None:
        if len(waiters) > 1 and len(waiters) * len(targets) > max(_MOST_PAIRS, 2 * (len(waiters) + len(targets))):
            gate = next((index for index in waiters if self.required[index]), next(iter(waiters)))
            message = (
                f"{len(waiters):,} tasks each wait for {len(targets):,} others, so this one goes first and "
                "the rest wait for it; put each run under a numbered heading to avoid that"
            )
            self.draft.warnings.append(Note(self.draft.items[gate].line, message))
            self.add(gate, targets, waiters.pop(gate), strength)
            targets = [gate]
        for waiter, line in waiters.items():
            self.add(waiter, targets, line, strength)
