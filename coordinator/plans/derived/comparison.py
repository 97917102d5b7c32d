"""Compares a derived plan with its original.

Only what is literal in the original can make a fault: its boxes, ids and markers. Where the plan differs from what the
reader merely guessed, the user gets a warning.
"""

from collections.abc import Iterator, Sequence

from coordinator.plans.derived import markers, order
from coordinator.plans.derived.earlier import EarlierTask, name_of, quoted, successor
from coordinator.plans.derived.original import Original
from coordinator.plans.rewording import is_reworded
from planloader import Note, Plan, PlanItem
from planloader.syntax.derived import LeftOut, Lines, Remark, write_lines
from planloader.syntax.inline import excerpt


class Comparison:
    def __init__(
        self,
        original: Original,
        plan: Plan,
        left_out: Sequence[LeftOut],
        remarks: Sequence[Remark],
        earlier: Sequence[EarlierTask],
    ) -> None:
        self._original, self._plan, self._left_out, self._remarks = original, plan, left_out, remarks
        self._tasks = {index: item for index, item in enumerate(plan.items) if item.kind == "task"}
        self._lines = {index: original.numbers(task.source_lines) for index, task in self._tasks.items()}
        self._covers = {index: original.tasks_on(lines) for index, lines in self._lines.items()}
        finished = ((successor(was, plan), was) for was in earlier if was.done)
        self._finished = {index: was for index, was in finished if index is not None and index in self._tasks}
        self._closed = {index for index, task in self._tasks.items() if task.done or index in self._finished}
        self._disputed = original.numbers(span for it in remarks if it.kind == "disputed" for span in it.source_lines)
        disputed_tasks = original.tasks_on(self._disputed)
        self._ticks = {index: tick for index, tick in original.ticks.items() if index not in disputed_tasks}
        """The source's tasks whose boxes bind the plan, with whether each is ticked."""

    def faults(self) -> Iterator[Note]:
        for item in self._plan.items:
            if item.parent is None or item.source_lines != self._plan.items[item.parent].source_lines:
                yield from self._bad_ranges(item.line, item.source_lines)
        for entry in self._left_out:
            yield from self._bad_ranges(entry.line, entry.source_lines)
            if not any(map(str.isalpha, entry.reason)):
                yield Note(entry.line, "say why these lines are left out, after their numbers")
        for remark in self._remarks:
            yield from self._bad_ranges(remark.line, remark.source_lines)
            if remark.kind == "disputed" and not remark.source_lines:
                yield Note(remark.line, 'begin with the lines of the source, as in "Disputed: 12 (the reason)"')
        for index in self._unaccounted() & self._original.literal:
            line = self._original.items[index].line
            remedy = f'put it in a task\'s [from: ...], or add a line "Left out: {line} (the reason)"'
            yield Note(0, f"no task covers {self._theirs(index)}; {remedy}")
        yield from self._lost_ticks()
        yield from self._invented_ticks()
        yield from self._passed_on()
        for task, other, why in self._unordered(self._original.with_literal_order):
            remedy = "take [optional] off that" if other.optional else f"add [after: {excerpt(name_of(other))}]"
            yield Note(task.line, f"{quoted(task)} must wait for {quoted(other)}, since {why}; {remedy}")
        yield from self._markers()

    def warnings(self) -> Iterator[Note]:
        original = self._original
        for index in sorted(self._unaccounted() - original.literal):
            if not original.items[index].done:
                yield Note(0, f"no task covers {self._theirs(index)}, which may be work")
        for index, task in self._tasks.items():
            if not task.source_lines:
                yield Note(task.line, f"{quoted(task)} comes from no line of the source")
            elif index not in self._finished and self._disputed.isdisjoint(self._lines[index]):
                yield from self._other_guess(index)
        for task, other, why in self._unordered(original.items):
            yield Note(task.line, f"{quoted(task)} does not wait for {quoted(other)}, though it seems that {why}")

    def _other_guess(self, index: int) -> Iterator[Note]:
        task = self._tasks[index]
        covered = self._covers[index]
        differing = [it for it in sorted(covered - self._ticks.keys()) if self._original.items[it].done != task.done]
        if differing:
            ours, theirs = ("ticked", "open") if task.done else ("open", "done")
            yield Note(task.line, f"{quoted(task)} is {ours}, though {self._theirs(differing[0])} seems {theirs}")
        elif task.done and not covered and not self._boxes(index):
            yield Note(task.line, f"{quoted(task)} is ticked, though its lines of the source have no tick")

    def _bad_ranges(self, line: int, ranges: Lines) -> Iterator[Note]:
        count = len(self._original.lines)
        for first, last in ranges:
            if not 1 <= first <= last <= count:
                message = f"is no range of the source, which has lines 1-{count}; correct it"
                yield Note(line, f"{write_lines(((first, last),))} {message}")
            elif not self._original.numbers([(first, last)]):
                yield Note(line, f"the source is blank at {write_lines(((first, last),))}; give the task's own lines")

    def _theirs(self, index: int) -> str:
        task = self._original.items[index]
        return f"line {task.line} of the source ({quoted(task)})"

    def _unaccounted(self) -> set[int]:
        original = self._original
        ranges = [span for it in self._left_out for span in it.source_lines]
        ranges += [span for it in self._remarks if it.kind == "deferred" for span in it.source_lines]
        rest = original.tasks.keys() - original.tasks_on(original.numbers(ranges)).union(*self._covers.values())
        if any(it.kind == "nothing left" for it in self._remarks):
            # That line speaks for every task but one whose box is plainly open.
            return {index for index in rest if self._ticks.get(index) is False}
        return rest

    def _covered_by(self, tasks: set[int]) -> set[int]:
        """The tasks of the original that these tasks of the plan carry out."""
        return set().union(*(self._covers[index] for index in tasks))

    def _boxes(self, index: int) -> set[bool]:
        """Whether each undisputed box on a task's lines of the source is ticked."""
        boxes = self._original.boxes
        return {boxes[line] for line in self._lines[index] - self._disputed if line in boxes}

    def _lost_ticks(self) -> Iterator[Note]:
        in_closed = self._covered_by(self._closed)
        for index in self._tasks.keys() - self._closed:
            task = self._tasks[index]
            done = {it for it in self._covers[index] if self._ticks.get(it)}
            has_more = bool(self._covers[index] - done)
            remedy = "give that a ticked task of its own" if has_more else "write it as [x]"
            for lost in done - in_closed if has_more else done:
                dispute = _or_dispute(self._original.items[lost].line)
                yield Note(task.line, f"{quoted(task)} is open, but {self._theirs(lost)} is done; {remedy}, {dispute}")

    def _invented_ticks(self) -> Iterator[Note]:
        original = self._original
        in_open = self._covered_by(self._tasks.keys() - self._closed)
        for index in self._closed - self._finished.keys():
            task = self._tasks[index]
            if not task.source_lines:
                yield Note(task.line, f"{quoted(task)} is ticked, but comes from no line; write it as [ ]")
            unticked = {it for it in self._covers[index] if self._ticks.get(it) is False}
            # The tick is right if this covers only ticked steps of a task, and an open task covers the others.
            if self._boxes(index) == {True}:
                unticked -= in_open
            lines = [original.items[it].line for it in unticked]
            if not self._covers[index]:
                lines += [line for line in self._lines[index] - self._disputed if original.boxes.get(line) is False]
            if lines:
                why = f"{quoted(task)} is ticked, but line {min(lines)} of the source is not"
                yield Note(task.line, f"{why}; write it as [ ], {_or_dispute(min(lines))}")

    def _passed_on(self) -> Iterator[Note]:
        """Find new work that was put into a finished task, where it would count as done and be ticked unworked."""
        original = self._original
        for index, was in self._finished.items():
            old = was.wording
            if not old:
                continue
            for other in self._covers[index]:
                task = original.tasks[other]
                now = original.wording(original.span(task) & self._lines[index])
                if not (task.done or now & old or any(is_reworded(one, two) for one in old for two in now)):
                    remedy = "give that a task with a new id, unless the source ticks it"
                    message = f"{quoted(was)} is finished, and did not include {self._theirs(other)}; {remedy}"
                    yield Note(self._tasks[index].line, message)

    def _markers(self) -> Iterator[Note]:
        covers = {index: it for index, it in self._covers.items() if index not in self._closed}
        for index, theirs, marker in markers.lost(self._original.items, self._plan.items, covers):
            task = self._tasks[index]
            yield Note(task.line, f"{self._theirs(theirs)} has {marker}; give that to {quoted(task)} or its heading")

    def _unordered(self, theirs: list[PlanItem]) -> Iterator[tuple[PlanItem, PlanItem, str]]:
        """Each task that does not wait for another though `theirs` says so, with that other and the reason."""
        covers = {index: set() if index in self._finished else it for index, it in self._covers.items()}
        for waiter, target, later, first in order.missing(theirs, self._plan.items, covers):
            why = f"the source puts line {theirs[later].line} after {self._theirs(first)}"
            yield self._tasks[waiter], self._tasks[target], why


def _or_dispute(line: int) -> str:
    return f'or add a line "Disputed: {line} (the reason)"'
