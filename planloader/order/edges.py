"""Collects a plan's dependencies, singly or as a chain of steps."""

from collections import defaultdict
from functools import cached_property

from planloader.items.draft import Draft
from planloader.limits import MAX_DEPENDENCIES
from planloader.order.cycles import ItemEdge, Strength
from planloader.plan import Note, PlanError

_MOST_PAIRS = 2_500


class Edges:
    def __init__(self, draft: Draft, past_done: bool) -> None:
        self.draft = draft
        self.past_done = past_done
        """Whether a step of a chain also waits for the last unfinished step, since finished ones block nothing."""
        self.found: dict[tuple[int, int], ItemEdge] = {}
        self.offered = 0

    def add(self, waiter: int, targets: list[int], line: int, strength: Strength) -> None:
        """A repeated edge keeps its first line and strength, so add the stronger ones first."""
        self.offered += len(targets)
        for target in targets:
            self.found.setdefault((waiter, target), ItemEdge(waiter, target, line, strength))
        if self.offered > MAX_DEPENDENCIES:
            message = f"the plan is over the limit of {MAX_DEPENDENCIES:,} dependencies; wait on groups instead"
            raise PlanError([Note(line, message)])

    def add_missing(self, wanted: dict[int, dict[int, int]]) -> None:
        """Make items wait for earlier ones that they do not yet wait for by any path.

        `wanted` maps each waiter to its targets, and each target to the line that asks for the edge.
        """
        if not wanted:
            return
        items = self.draft.items
        direct = defaultdict(list)
        for waiter, target in self.found:
            direct[waiter].append(target)
        # For each item, a bit set of the items that must have finished when it starts, and when it finishes.
        at_start, at_finish = [0] * len(items), [0] * len(items)
        for index, item in enumerate(items):
            done = 0 if item.parent is None else at_start[item.parent]
            for target in direct[index]:
                done |= at_finish[target]
            around = set(self.draft.lineage(index))
            for target, line in sorted(wanted.get(index, {}).items(), reverse=True):
                if target < index and target not in around and not done >> target & 1:
                    self.add(index, [target], line, Strength.WORDED)
                    done |= at_finish[target]
            at_start[index] = done
            for holder in around:
                at_finish[holder] |= done | 1 << index

    @cached_property
    def required(self) -> list[bool]:
        """Whether each item is, or contains, a task that is not optional."""
        return self._with_groups([item.kind == "task" and not item.optional for item in self.draft.items])

    @cached_property
    def _unfinished(self) -> list[bool]:
        return self._with_groups([it.kind == "task" and not (it.optional or it.done) for it in self.draft.items])

    def _with_groups(self, flags: list[bool]) -> list[bool]:
        for index in reversed(range(len(flags))):
            parent = self.draft.items[index].parent
            if flags[index] and parent is not None:
                flags[parent] = True
        return flags

    def chain(self, steps: list[dict[int, int]], strength: Strength, exempt: set[int], gather: bool = False) -> None:
        """Make each step wait for the one before. A step maps parallel items to the lines to cite for their edges.

        Optional and finished items do not block, so a step also waits for the latest required and unfinished ones.
        Items in `exempt` do not wait. With `gather`, the next item that does wait also waits for the exempt ones.
        """
        if len(steps) < 2:
            return
        previous: list[int] = []
        required: list[int] = []
        unfinished: list[int] = []
        for step in steps:
            waiters = {index: line for index, line in step.items() if index not in exempt} if exempt else dict(step)
            if waiters and previous:
                self._join(waiters, list(dict.fromkeys(previous + required + unfinished)), strength)
            blocking = list(filter(self.required.__getitem__, step))
            still_open = list(filter(self._unfinished.__getitem__, step)) if self.past_done else []
            if gather and not waiters:
                previous += step
                required += blocking
                unfinished += still_open
            else:
                previous = list(step)
                required = blocking or required
                unfinished = still_open or unfinished

    def _join(self, waiters: dict[int, int], targets: list[int], strength: Strength) -> None:
        if len(waiters) > 1 and len(waiters) * len(targets) > max(_MOST_PAIRS, 2 * (len(waiters) + len(targets))):
            gate = next((index for index in waiters if self.required[index]), next(iter(waiters)))
            message = (
                f"{len(waiters):,} tasks each wait for {len(targets):,} others, so this one goes first and "
                "the rest wait for it; put each run under a numbered heading to avoid that"
            )
            self.draft.warnings.append(Note(self.draft.items[gate].line, message))
            gate_line = waiters.pop(gate)
            self.add(gate, targets, gate_line, strength)
            targets = [gate]
        for waiter, line in waiters.items():
            self.add(waiter, targets, line, strength)
